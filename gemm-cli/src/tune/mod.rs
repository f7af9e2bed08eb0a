//! `ascend-gemm tune`: the fastest kernel for a shape, or a table of them.

mod file;
mod model;

use std::collections::HashSet;
use std::path::PathBuf;

use gemm_dsl::TuningTable;
use gemm_runtime::internal::{NamedProblem, batch_invariant_table, tunable};
use gemm_runtime::tune::{Trial, TuneOptions, Tuned, tune};
use gemm_runtime::{Device, ErrorKind, Result};
use serde_json::{Value, json};

use self::file::TunedFile;
use self::model::ModelArgs;
use crate::bad_input;
use crate::options::{DeviceArgs, SpecArgs};
use crate::shapes::ShapesArgs;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm tune linear.toml --shape 8x256x7168 --out router.toml
  ascend-gemm tune experts.toml --shape 512x4096x7168 --groups 100,0,412 --soc 910B4 --out tuned.toml
  ascend-gemm tune linear.toml --shapes layers.csv --device npu:0 --out table.toml
  ascend-gemm tune --model Qwen3-32B-W8A8 --tp 4 --m 1..512 --out tables";

/// Search for the fastest tiles and policy, for one shape or for a list
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The kernel's spec or a tuning table, a TOML file
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath, required_unless_present = "model")]
    spec: Option<PathBuf>,
    #[command(flatten)]
    shapes: ShapesArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// Write the winner here as a spec file; for several shapes, as a table that dispatches by shape. With --model, a
    /// folder for the tables
    #[arg(long, value_name = "TUNED.toml")]
    out: Option<PathBuf>,
    /// Keep a row's bits independent of the batch, in the winners and in the rest of a table
    #[arg(long)]
    batch_invariant: bool,
    /// Estimate with the operands already in L2
    #[arg(long)]
    warm: bool,
    #[command(flatten)]
    device: DeviceArgs,
    /// The number of blocks that launches will use [default: the cube cores that have work]
    #[arg(long, value_name = "N")]
    blocks: Option<u32>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    fn options(&self) -> TuneOptions {
        TuneOptions::new().blocks(self.blocks).warm(self.warm).batch_invariant(self.batch_invariant).progress(true)
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Some(spec) = &args.spec else { return model::run(&args) };
    let given = SpecArgs { spec: spec.clone() }.read_table()?;
    let known = if args.batch_invariant { batch_invariant_table(&given)? } else { given.clone() };
    let rows = args.shapes.problems(known.fallback())?;
    let problems = distinct(&known, rows.clone())?;
    let mut file = args.out.as_deref().map(|path| TunedFile::new(path, spec, &args, &known)).transpose()?;
    let device = args.device.open_for(known.fallback())?;
    let options = args.options();
    check_all(&device, &known, &rows, options)?;
    let is_retuned = |shape| problems.iter().any(|each| each.problem.shape() == shape);
    let is_table = args.shapes.is_list() || problems.len() > 1 || known.entries().any(|(shape, _)| !is_retuned(shape));
    if file.is_some() && (is_table || given.entries().len() > 0) {
        note_changes(&given, &known, is_retuned);
    }

    let (mut reports, mut failures) = (Vec::new(), 0);
    for NamedProblem { name, problem } in &problems {
        let label = name.as_ref().map_or(problem.to_string(), |name| format!("{} ({problem})", name.escape_debug()));
        let tuned = match tune(&device, known.spec_for(problem.shape()), problem, options) {
            Ok(tuned) => tuned,
            Err(error) if error.kind() == ErrorKind::Input && problems.len() > 1 => {
                note!("error: {label}: {error}");
                failures += 1;
                continue;
            }
            Err(error) => return Err(error.context(&label)),
        };
        let saved = file.as_mut().map(|file| file.save(&device, problem, tuned.best().spec(), problems.len()));
        if args.json {
            reports.push(json!({
                "name": name,
                "shape": problem.shape(),
                "estimated_us": tuned.best().estimated_us(),
                "measured_us": tuned.best().measured_us(),
                "given": { "estimated_us": tuned.given().estimated_us(), "measured_us": tuned.given().measured_us() },
                "bound_us": tuned.bound().us(),
                "estimates": tuned.estimates(),
                "attributes": tuned.best().spec().to_attributes(),
            }));
        } else {
            say!("{label} on {}: {}\n{}", device.soc(), summary(&tuned), tuned.best().spec().to_attributes());
        }
        saved.transpose()?;
    }

    if failures > 0 {
        return Err(bad_input(format!("{failures} of {} shapes could not be tuned", problems.len())));
    }
    if args.json {
        let mut report = if is_table { json!({ "shapes": reports }) } else { reports.pop().unwrap_or(Value::Null) };
        report["kernel"] = known.fallback().name().into();
        report["device"] = device.name().to_string().into();
        report["soc"] = device.soc().to_string().into();
        say!("{report:#}");
    }
    Ok(())
}

/// One problem for each shape, and no more than a table has room for.
fn distinct(known: &TuningTable, problems: Vec<NamedProblem>) -> Result<Vec<NamedProblem>> {
    let mut distinct: Vec<NamedProblem> = Vec::new();
    let mut shapes: HashSet<_> = known.entries().map(|(shape, _)| shape).collect();
    for named in problems {
        let problem = &named.problem;
        match distinct.iter().find(|earlier| earlier.problem.shape() == problem.shape()) {
            Some(earlier) if earlier.problem == *problem => note!("note: {problem} is listed again, and tuned once"),
            Some(earlier) => {
                note!("note: a launch is dispatched by m, n and k, so {problem} gets the kernel of {}", earlier.problem)
            }
            None if shapes.insert(problem.shape()) && shapes.len() > TuningTable::MAX_ENTRIES => {
                return Err(bad_input(format!("a table has at most {} entries", TuningTable::MAX_ENTRIES)));
            }
            None => distinct.push(named),
        }
    }
    if distinct.is_empty() {
        return Err(bad_input("there is nothing to tune: give --shape MxNxK or --shapes FILE.csv"));
    }
    Ok(distinct)
}

/// Finds a bad row before the first is tuned.
fn check_all(device: &Device, known: &TuningTable, rows: &[NamedProblem], options: TuneOptions) -> Result<()> {
    let mut seen = HashSet::new();
    rows.iter().map(|row| &row.problem).filter(|problem| seen.insert(*problem)).try_for_each(|problem| {
        tunable(device, known.spec_for(problem.shape()), problem, options).map_err(|error| error.context(problem))
    })
}

/// Says what `--batch-invariant` changes in a table besides the shapes that are tuned.
fn note_changes(given: &TuningTable, known: &TuningTable, is_retuned: impl Fn([usize; 3]) -> bool) {
    if given.fallback() != known.fallback() {
        note!("note: the fallback is changed to one that adds along k in order");
    }
    for (([m, n, k], before), (shape, after)) in given.entries().zip(known.entries()) {
        if before != after && !is_retuned(shape) {
            note!("note: the entry for {m}x{n}x{k} is changed to one that adds as the fallback does; tune it again");
        }
    }
}

fn summary(tuned: &Tuned) -> String {
    let time = |trial: &Trial| trial.measured_us().unwrap_or(trial.estimated_us());
    let (best, given) = (time(tuned.best()), time(tuned.given()));
    let how = if tuned.best().measured_us().is_some() { "measured" } else { "estimated" };
    format!(
        "{how} {best:.1} us, from {given:.1} us ({:.2}x); the bound is {:.1} us. {} candidates, no hazards",
        given / best,
        tuned.bound().us(),
        tuned.estimates()
    )
}
