//! `ascend-gemm tune`: the fastest kernel for a shape, or a table of them.

use std::path::PathBuf;

use gemm_dsl::TuningTable;
use gemm_runtime::Result;
use gemm_runtime::internal::NamedProblem;
use gemm_runtime::tune::{Trial, TuneOptions, Tuned, tune};
use serde_json::{Value, json};

use crate::bad_input;
use crate::options::{DeviceArgs, SpecArgs};
use crate::output::Destination;
use crate::shapes::ShapesArgs;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm tune linear.toml --shape 8x256x7168 --out router.toml
  ascend-gemm tune experts.toml --shape 512x4096x7168 --groups 100,0,412 --soc 910B4 --out tuned.toml
  ascend-gemm tune linear.toml --shapes layers.csv --device npu:0 --out table.toml";

/// Search for the fastest tiles and policy, for one shape or for a list
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    shapes: ShapesArgs,
    /// Write the winner here as a spec file; for several shapes, as a table that dispatches by shape
    #[arg(long, value_name = "TUNED.toml")]
    out: Option<PathBuf>,
    /// Try only kernels that keep a row's bits independent of the batch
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

pub(crate) fn run(args: Args) -> Result<()> {
    let (known, problems) = (args.spec.read_table()?, args.shapes.problems()?);
    let problems = distinct(&known, problems)?;
    let destination = args.out.as_deref().map(Destination::new).transpose()?;
    let device = args.device.open()?;
    let options =
        TuneOptions::new().blocks(args.blocks).warm(args.warm).batch_invariant(args.batch_invariant).progress(true);

    // Entries of a given table stay, unless their shape is tuned again.
    let is_retuned = |shape| problems.iter().any(|each| each.problem.shape() == shape);
    let mut table = TuningTable::new(*known.fallback());
    for (shape, spec) in known.entries().filter(|(shape, _)| !is_retuned(*shape)) {
        table = table.with_entry(shape, *spec)?;
    }
    let mut reports = Vec::new();
    for NamedProblem { name, problem } in &problems {
        let label = name.as_ref().map_or(problem.to_string(), |name| format!("{} ({problem})", name.escape_debug()));
        let tuned =
            tune(&device, known.spec_for(problem.shape()), problem, options).map_err(|error| error.context(&label))?;
        table = table.with_entry(problem.shape(), *tuned.best().spec())?;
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
    }

    let is_table = args.shapes.is_list() || table.entries().len() > 1;
    if let Some(destination) = destination {
        let text = if is_table { table.to_toml() } else { table.spec_for(problems[0].problem.shape()).to_toml() };
        let how = if device.is_simulator() { "by estimate for" } else { "by measurement on" };
        let what = if is_table { String::new() } else { format!(" {},", problems[0].problem) };
        destination.stage(|file| write!(file, "# Tuned{what} {how} a {}.\n{text}", device.soc()))?.commit()?;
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

/// One problem for each shape, all of which the kernel takes. A bad row is found before the first is tuned.
fn distinct(known: &TuningTable, problems: Vec<NamedProblem>) -> Result<Vec<NamedProblem>> {
    let mut distinct: Vec<NamedProblem> = Vec::new();
    for named in problems {
        let problem = &named.problem;
        gemm_runtime::internal::tunable(known.spec_for(problem.shape()), problem)
            .map_err(|error| error.context(problem))?;
        match distinct.iter().find(|earlier| earlier.problem.shape() == problem.shape()) {
            Some(earlier) if earlier.problem == *problem => {}
            Some(earlier) => {
                note!("note: a launch is dispatched by m, n and k, so {problem} gets the kernel of {}", earlier.problem)
            }
            None if distinct.len() + known.entries().len() == TuningTable::MAX_ENTRIES => {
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
