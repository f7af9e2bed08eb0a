//! The accuracy table.

use std::fmt::Write;

use gemm_runtime::profile::Regime;

use crate::case::Measurement;

/// Two kernels for one problem make a pair if one was measured to take this much longer.
const APART: f64 = 1.1;

/// A row, with the model's figure for it.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub row: &'a Measurement,
    pub predicted_us: f64,
    pub regime: Option<Regime>,
}

impl Scored<'_> {
    /// In percent of the measurement.
    pub fn error(&self) -> f64 {
        100.0 * (self.predicted_us / self.row.us - 1.0)
    }
}

/// Errors are in percent. All but the bias are absolute.
pub struct Summary {
    pub rows: usize,
    pub median: f64,
    pub p90: f64,
    pub worst: f64,
    pub bias: f64,
    pub pairs: usize,
    pub ordered: usize,
}

impl Summary {
    pub fn new(scored: &[Scored<'_>]) -> Self {
        let errors = || scored.iter().map(Scored::error);
        let size = |share| quantile(errors().map(f64::abs).collect(), share);
        Self {
            rows: scored.len(),
            median: size(0.5),
            p90: size(0.9),
            worst: size(1.0),
            bias: quantile(errors().collect(), 0.5),
            pairs: pairs(scored).count(),
            ordered: pairs(scored).filter(|(fast, slow)| fast.predicted_us < slow.predicted_us).count(),
        }
    }
}

/// The faster kernel comes first.
pub fn pairs<'a>(scored: &[Scored<'a>]) -> impl Iterator<Item = (Scored<'a>, Scored<'a>)> {
    let all = scored.iter().flat_map(|&fast| scored.iter().map(move |&slow| (fast, slow)));
    let are_rivals = |one: &Measurement, other: &Measurement| one.contest.is_some() && one.contest == other.contest;
    all.filter(move |(fast, slow)| are_rivals(fast.row, slow.row) && slow.row.us > APART * fast.row.us)
}

/// Interpolates between ranks.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = share * (values.len() - 1) as f64;
    let (low, high) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
    low + (high - low) * rank.fract()
}

/// A Markdown table with a line for each family, and one for all of them.
pub fn table(scored: &[Scored<'_>]) -> String {
    let families = scored.chunk_by(|a, b| a.row.family == b.row.family).map(|rows| (rows[0].row.family.as_str(), rows));
    table_of(families.chain([("**all**", scored)]))
}

/// The same with a line for each of these sets, unless it is empty.
pub fn table_of<'a>(sets: impl Iterator<Item = (&'a str, &'a [Scored<'a>])>) -> String {
    let mut text =
        String::from("| Kernels | Rows | Median error | 90th percentile | Worst | Bias | Pairs in order |\n");
    text += "|---|--:|--:|--:|--:|--:|--:|\n";
    for (name, rows) in sets.filter(|(_, rows)| !rows.is_empty()) {
        let Summary { rows, median, p90, worst, bias, pairs, ordered } = Summary::new(rows);
        let order = if pairs == 0 { String::new() } else { format!("{ordered} of {pairs}") };
        let _ = writeln!(text, "| {name} | {rows} | {median:.1}% | {p90:.1}% | {worst:.1}% | {bias:+.1}% | {order} |");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row;

    #[test]
    fn errors_and_pairs_are_counted_as_stated() {
        let rows = row::read(crate::suite::A2.described).unwrap();
        let rows: Vec<_> =
            rows.iter().filter(|row| row.id.ends_with("-1152x8192")).map(row::Row::measurement).collect();
        // Measured: 1215.6, 681.1, 700.3 and 581.9, so the middle two make no pair. A tie is not the right order.
        let predicted = [1215.6, 681.1 * 1.2, 700.3 * 0.9, 700.3 * 0.9];
        let scored: Vec<_> =
            rows.iter().zip(predicted).map(|(row, predicted_us)| Scored { row, predicted_us, regime: None }).collect();
        assert!(
            table(&scored).ends_with("| **all** | 4 | 9.2% | 17.0% | 20.0% | +4.2% | 4 of 5 |\n"),
            "{}",
            table(&scored)
        );
    }
}
