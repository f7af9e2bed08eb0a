//! Published times that played no part in the model. Only totals come out of here, so that the rows stay unseen.

use std::fmt::Write;

use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, SimulatorOptions};
use rayon::prelude::*;
use serde::Deserialize;

use crate::Result;
use crate::score::quantile;

const ROWS: &str = include_str!("../unseen.csv");

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Use {
    Time,
    Order,
}

/// A line of `unseen.csv`, whose README explains the columns.
#[derive(Deserialize)]
struct Row {
    id: String,
    r#use: Use,
    soc: String,
    m: usize,
    n: usize,
    k: usize,
    groups: String,
    blocks: Option<u32>,
    warm: bool,
    spec: String,
    total_us: f64,
}

impl Row {
    fn launch(&self) -> Result<(KernelSpec, SimulatorOptions, Problem)> {
        let mut problem = Problem::new(self.m, self.n, self.k);
        if !self.groups.is_empty() {
            problem = problem.with_groups(&self.groups.split(';').map(str::parse).collect::<Result<Vec<_>, _>>()?);
        }
        let spec = KernelSpec::from_toml(&self.spec.replace("\\n", "\n"))?;
        Ok((spec, SimulatorOptions::new().soc(self.soc.parse()?), problem))
    }

    /// Absolute, in percent of the measurement.
    fn error(&self) -> Result<f64> {
        let (spec, chip, problem) = self.launch()?;
        let options = ProfileOptions::new().blocks(self.blocks).warm(self.warm);
        let estimated_us = profile(&Device::simulator_with(chip)?.load(&spec)?, &problem, options)?.estimated_us();
        Ok(100.0 * (estimated_us / self.total_us - 1.0).abs())
    }
}

fn read() -> Result<Vec<Row>> {
    Ok(csv::Reader::from_reader(ROWS.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

/// A Markdown table of the shipped model's error.
pub fn totals() -> Result<String> {
    let score = |row: &Row| Ok((row.r#use, row.error().map_err(|error| format!("{}: {error}", row.id))?));
    Ok(table(&read()?.par_iter().map(score).collect::<Result<Vec<_>>>()?))
}

fn table(errors: &[(Use, f64)]) -> String {
    let mut text = String::from("| Rows | Count | Median error | 90th percentile |\n|---|--:|--:|--:|\n");
    for (name, uses) in [("`time`", &[Use::Time][..]), ("`time` and `order`", &[Use::Time, Use::Order])] {
        let errors: Vec<_> = errors.iter().filter(|(kind, _)| uses.contains(kind)).map(|&(_, error)| error).collect();
        let [median, p90] = [0.5, 0.9].map(|share| quantile(errors.clone(), share));
        let _ = writeln!(text, "| {name} | {} | {median:.1}% | {p90:.1}% |", errors.len());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_describes_a_valid_kernel() {
        let rows = read().unwrap();
        assert_eq!((rows.len(), rows.iter().filter(|row| row.r#use == Use::Time).count()), (150, 82));
        for row in rows {
            let (spec, ..) = row.launch().unwrap_or_else(|error| panic!("{}: {error}", row.id));
            assert!(gemm_codegen::generate(&spec).is_ok(), "{}", row.id);
        }
    }

    #[test]
    fn the_headline_leaves_out_rows_that_give_only_an_order() {
        let text = table(&[(Use::Time, 10.0), (Use::Order, 90.0), (Use::Time, 20.0)]);
        assert!(
            text.ends_with("| `time` | 2 | 15.0% | 19.0% |\n| `time` and `order` | 3 | 20.0% | 76.0% |\n"),
            "{text}"
        );
    }
}
