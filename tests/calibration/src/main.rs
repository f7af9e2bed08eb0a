//! Prints the timing model's accuracy against published measurements. `docs/time-estimates.md` explains the method.

mod case;
mod edits;
mod fit;
mod plot;
mod rebuild;
mod row;
mod score;
mod specs;
mod suite;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Parser;
use gemm_runtime::profile::Regime;
use gemm_sim::Fitted;
use rayon::prelude::*;

use crate::case::{Case, Use};
use crate::fit::Fitter;
use crate::score::Scored;
use crate::suite::Suite;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// In place of a family's name, for the fit that leaves none out. The model ships with this one.
const NONE: &str = "none";

/// Score the timing model against published measurements, each family with a fit that left it out
#[derive(Parser)]
struct Args {
    /// The architecture: atlas-a2 or ascend-950
    #[arg(long, default_value = "atlas-a2")]
    arch: String,
    /// Score the shipped model on rows that played no part in it instead, and print the totals only
    #[arg(long, conflicts_with_all = ["refit", "shipped", "measurements", "quick", "rows", "plot"])]
    unseen: bool,
    /// Improve the fits in fits.csv first, by so many rounds. Each takes a few minutes
    #[arg(long, value_name = "ROUNDS", conflicts_with = "measurements", value_parser = clap::value_parser!(u32).range(1..))]
    refit: Option<u32>,
    /// Score the parameters that the model ships with, which were fitted to every family
    #[arg(long)]
    shipped: bool,
    /// Score the shipped parameters on other rows, with the columns of measurements.csv
    #[arg(long, value_name = "FILE.csv")]
    measurements: Option<PathBuf>,
    /// Score only the rows that are quick enough for the fits
    #[arg(long)]
    quick: bool,
    /// Also list each row, and each pair that is out of order
    #[arg(long)]
    rows: bool,
    /// Draw predicted against measured time
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let suite = Suite::named(&args.arch)?;
    if args.unseen {
        return report_unseen(suite);
    }
    let mut cases = match &args.measurements {
        Some(path) => rebuild::cases(&row::read(&fs::read_to_string(path)?)?)?,
        None => suite.seen_cases()?,
    };
    cases.retain(|case| !args.quick || case.measured.suits_fits);
    if let Some(rounds) = args.refit {
        refit(suite, &cases, rounds)?;
    }
    let held_out = !args.shipped && args.measurements.is_none();
    let fits = suite.fits()?;
    let scored = score(&cases, |family| match held_out {
        true => suite.calibration().with(fits.get(family).unwrap_or(&fits[NONE])),
        false => suite.calibration().shipped,
    })?;
    let [timed, ordered, opaque] = [Use::Time, Use::Order, Use::Opaque].map(|usage| of_use(&scored, usage));

    let how = if held_out { "each family scored by a fit that left it out" } else { "with the shipped parameters" };
    report(&format!("Known kernels, {how}"), &timed, args.rows)?;
    let of_regime = |&regime| timed.iter().copied().filter(|each| each.regime == Some(regime)).collect();
    let regimes: Vec<Vec<_>> = Regime::all().iter().map(of_regime).collect();
    let names = Regime::all().iter().map(|regime| regime.name());
    writeln!(
        io::stdout(),
        "The same products by regime:\n\n{}",
        score::table_of(names.zip(regimes.iter().map(Vec::as_slice)))
    )?;
    report("Known kernels whose times give only an order", &ordered, args.rows)?;
    report("Matmul API kernels, whose instructions are unknown; no fit uses them", &opaque, args.rows)?;
    if let Some(path) = args.plot {
        fs::write(path, plot::draw(&timed, &opaque)?)?;
    }
    Ok(())
}

/// `fitted` gives the parameters for a family.
fn score(cases: &[Case], fitted: impl Fn(&str) -> Fitted + Sync) -> Result<Vec<Scored<'_>>> {
    let predicted = cases.par_iter().with_max_len(1).map(|case| (case, case.predict(fitted(&case.measured.family))));
    predicted
        .map(|(case, found)| found.map(|(predicted_us, regime)| Scored { row: &case.measured, predicted_us, regime }))
        .collect()
}

fn of_use<'a>(scored: &[Scored<'a>], usage: Use) -> Vec<Scored<'a>> {
    scored.iter().copied().filter(|each| each.row.usage == usage).collect()
}

/// Only totals, so that the rows stay unseen.
fn report_unseen(suite: &Suite) -> Result<()> {
    let cases = specs::cases(&specs::read(suite.unseen)?, suite)?;
    let scored = score(&cases, |_| suite.calibration().shipped)?;
    let timed = of_use(&scored, Use::Time);
    let table = score::table_of([("**`time`**", &timed[..]), ("`time` and `order`", &scored[..])].into_iter());
    Ok(write!(io::stdout(), "Rows that played no part in the model:\n\n{table}")?)
}

fn report(title: &str, scored: &[Scored<'_>], list: bool) -> io::Result<()> {
    if scored.is_empty() {
        return Ok(());
    }
    let mut out = io::stdout().lock();
    writeln!(out, "{title}:\n\n{}", score::table(scored))?;
    if list {
        for each in scored {
            let (id, measured, predicted) = (&each.row.id, each.row.us, each.predicted_us);
            writeln!(out, "{id:28} measured {measured:9.1} us, estimated {predicted:9.1} us, {:+6.1}%", each.error())?;
        }
        for (fast, slow) in score::pairs(scored).filter(|(fast, slow)| fast.predicted_us >= slow.predicted_us) {
            writeln!(out, "out of order: {} was measured faster than {}", fast.row.id, slow.row.id)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn refit(suite: &Suite, cases: &[Case], rounds: u32) -> Result<()> {
    let fitter = Fitter::new(suite.calibration(), cases, &suite.fits()?[NONE], rounds)?;
    let known = cases.iter().map(|case| &case.measured).filter(|row| row.usage != Use::Opaque);
    let mut families: Vec<_> = known.map(|row| row.family.as_str()).collect();
    families.dedup();
    let names: Vec<_> = suite.calibration().free.iter().map(|parameter| parameter.name).collect();
    let mut text = format!("left_out,{}\n", names.join(","));
    let fits = families.into_iter().map(|family| (family, fitter.without(family)));
    for (family, values) in std::iter::once((NONE, fitter.best())).chain(fits) {
        text +=
            &format!("{family},{}\n", values.iter().map(|value| format!("{value:.3}")).collect::<Vec<_>>().join(","));
    }
    Ok(fs::write(suite.fits_file(), text)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::score::Summary;

    #[test]
    fn the_model_ships_with_the_fit_to_every_family() {
        for suite in suite::ALL {
            assert_eq!(suite.calibration().shipped, suite.calibration().with(&suite.fits().unwrap()[NONE]));
        }
    }

    #[test]
    fn the_short_rows_stay_within_the_documented_error() {
        let is_short = |row: &row::Row| row.measurement().usage == Use::Time && row.total_us < 280.0;
        let rows: Vec<_> = row::read(suite::A2.described).unwrap().into_iter().filter(is_short).collect();
        let cases = rebuild::cases(&rows).unwrap();
        let scored = score(&cases, |_| suite::A2.calibration().shipped).unwrap();
        let Summary { rows, median, p90, .. } = Summary::new(&scored);
        assert!(rows >= 25 && median <= 10.0 && p90 <= 25.0, "{}", score::table(&scored));
    }

    /// One for each of the cube's rates, a short launch, and a misaligned store with and without UB. Limits are in percent.
    #[test]
    fn some_rows_of_the_950_stay_near_their_measurements() {
        let limits = [
            ("basic-s1", 3.0),
            ("pto-mxfp8-8192", 8.0),
            ("tut-pingpong", 8.0),
            ("samples-swat", 10.0),
            ("fix-gm-2048x2038x256", 15.0),
            ("fix-ub-2048x2038x256", 15.0),
        ];
        let mut rows = specs::read(suite::A950.seen).unwrap();
        let limit = |id: &str| limits.iter().find(|limit| limit.0 == id).map(|limit| limit.1);
        rows.retain(|row| limit(&row.id).is_some());
        let cases = specs::cases(&rows, &suite::A950).unwrap();
        let scored = score(&cases, |_| suite::A950.calibration().shipped).unwrap();
        assert_eq!(scored.len(), limits.len());
        for each in scored {
            assert!(Some(each.error().abs()) <= limit(&each.row.id), "{}: {:+.1}%", each.row.id, each.error());
        }
    }
}
