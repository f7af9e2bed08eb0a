//! Prints the timing model's accuracy against published measurements. `docs/time-estimates.md` explains the method.

mod fit;
mod plot;
mod rebuild;
mod row;
mod score;
mod unseen;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Parser;
use gemm_sim::Fitted;
use rayon::prelude::*;

use crate::fit::Fitter;
use crate::rebuild::Case;
use crate::score::Scored;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const MEASUREMENTS: &str = include_str!("../measurements.csv");
const FITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fits.csv");
/// In place of a family's name, for the fit that leaves none out. The model ships with this one.
const NONE: &str = "none";

/// Score the timing model against published measurements, each family with a fit that left it out
#[derive(Parser)]
struct Args {
    /// Score the shipped model on rows that played no part in it instead, and print the totals only
    #[arg(long, exclusive = true)]
    unseen: bool,
    /// Fit the parameters again first, and rewrite fits.csv. This takes several minutes
    #[arg(long, conflicts_with = "measurements")]
    refit: bool,
    /// Score the parameters that the model ships with, which were fitted to every family
    #[arg(long)]
    shipped: bool,
    /// Score the shipped parameters on other rows, with the columns of measurements.csv
    #[arg(long, value_name = "FILE.csv")]
    measurements: Option<PathBuf>,
    /// Also list each row, and each pair that is out of order
    #[arg(long)]
    rows: bool,
    /// Draw predicted against measured time
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.unseen {
        return Ok(write!(io::stdout(), "Rows that played no part in the model:\n\n{}", unseen::totals()?)?);
    }
    let text = args.measurements.as_ref().map_or(Ok(MEASUREMENTS.into()), fs::read_to_string)?;
    let cases = row::read(&text)?.into_par_iter().map(Case::new).collect::<Result<Vec<_>>>()?;
    if args.refit {
        refit(&cases)?;
    }
    let held_out = !args.shipped && args.measurements.is_none();
    let fits = read_fits()?;
    let fitted = |case: &Case| match held_out {
        true => fits[if case.row.is_known() { &case.row.family } else { NONE }],
        false => Fitted::default(),
    };
    let scored = cases.par_iter().map(|case| Ok(Scored { row: &case.row, predicted_us: case.predict(fitted(case))? }));
    let (known, unknown): (Vec<_>, Vec<_>) =
        scored.collect::<Result<Vec<_>>>()?.iter().partition(|each| each.row.is_known());

    let how = if held_out { "each family scored by a fit that left it out" } else { "with the shipped parameters" };
    report(&format!("Known kernels, {how}"), &known, args.rows)?;
    report("Matmul API kernels, whose instructions are unknown; no fit uses them", &unknown, args.rows)?;
    if let Some(path) = args.plot {
        fs::write(path, plot::draw(&known, &unknown)?)?;
    }
    Ok(())
}

fn report(title: &str, scored: &[Scored<'_>], list: bool) -> io::Result<()> {
    if scored.is_empty() {
        return Ok(());
    }
    let mut out = io::stdout().lock();
    writeln!(out, "{title}:\n\n{}", score::table(scored))?;
    if list {
        for each in scored {
            let (id, measured, predicted) = (&each.row.id, each.row.total_us, each.predicted_us);
            writeln!(out, "{id:28} measured {measured:9.1} us, estimated {predicted:9.1} us, {:+6.1}%", each.error())?;
        }
        for (fast, slow) in score::pairs(scored).filter(|(fast, slow)| fast.predicted_us >= slow.predicted_us) {
            writeln!(out, "out of order: {} was measured faster than {}", fast.row.id, slow.row.id)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn refit(cases: &[Case]) -> Result<()> {
    let fitter = Fitter::new(cases)?;
    let mut families: Vec<_> = cases.iter().filter(|case| case.row.is_known()).map(|case| &*case.row.family).collect();
    families.dedup();
    let mut text = format!("left_out,{}\n", fit::NAMES.join(","));
    for family in std::iter::once(NONE).chain(families) {
        text += &format!("{family},{}\n", fitter.fit(family)?.map(|value| format!("{value:.3}")).join(","));
    }
    Ok(fs::write(FITS, text)?)
}

/// The parameters of each fit, by the family that it left out.
fn read_fits() -> Result<BTreeMap<String, Fitted>> {
    let lines = csv::Reader::from_path(FITS)?.into_deserialize();
    lines.map(|line| Ok(line.map(|(family, values)| (family, fit::parameters(values)))?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::Summary;

    #[test]
    fn the_model_ships_with_the_fit_to_every_family() {
        assert_eq!(Fitted::default(), read_fits().unwrap()[NONE]);
    }

    #[test]
    fn the_short_rows_stay_within_the_documented_error() {
        let rows =
            row::read(MEASUREMENTS).unwrap().into_par_iter().filter(|row| row.is_known() && row.total_us < 280.0);
        let cases = rows.map(Case::new).collect::<Result<Vec<_>>>().unwrap();
        let score =
            |case| Case::predict(case, Fitted::default()).map(|predicted_us| Scored { row: &case.row, predicted_us });
        let scored = cases.par_iter().map(score).collect::<Result<Vec<_>>>().unwrap();
        let Summary { rows, median, p90, .. } = Summary::new(&scored);
        assert!(rows >= 25 && median <= 10.0 && p90 <= 25.0, "{}", score::table(&scored));
    }
}
