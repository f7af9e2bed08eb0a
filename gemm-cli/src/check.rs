//! `ascend-gemm check`: a kernel against the reference, on seeded inputs.

use gemm_runtime::check::{Accuracy, Case, Fill};
use gemm_runtime::{Error, ErrorKind, LaunchOptions, Result};
use serde_json::json;

use crate::options::{DeviceArgs, ProblemArgs, SourceArgs, SpecArgs};
use crate::spinner::while_showing;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm check linear.toml --shape 512x512x512
  ascend-gemm check experts.toml --shape 8x64x128 --groups 3,0,5 --soc 910B4
  ascend-gemm check linear.toml --shape 100x200x300 --source edited.cpp";

const FILLS: [(Fill, &str, &str); 2] =
    [(Fill::WholeNumbers, "whole numbers", "whole_numbers"), (Fill::Random, "random inputs", "random")];

/// Compare a kernel with an f64 reference on seeded inputs, with every hazard check
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    problem: ProblemArgs,
    /// Leave this many unused elements after each stored row, to test leading dimensions
    #[arg(long, value_name = "N", default_value_t = 0)]
    gap: usize,
    /// Seed of the inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    device: DeviceArgs,
    /// The number of blocks [default: the cube cores that have work]
    #[arg(long, value_name = "N")]
    blocks: Option<u32>,
    #[command(flatten)]
    source: SourceArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let problem = args.problem.problem().with_gap(args.gap);
    let spec = args.spec.read_for(&problem)?;
    let device = args.device.open_for(&spec)?;
    let (stream, kernel) = (device.stream()?, device.load_with(&spec, &args.source.load_options()?)?);
    let check = |fill| {
        let case = while_showing("drawing the inputs", || Case::new(&spec, &problem, fill, args.seed))?;
        let mut operands = while_showing("laying out the inputs", || case.upload(&stream))?;
        operands.launch(&stream, &kernel, LaunchOptions::new().blocks(args.blocks))?;
        stream.synchronize()?;
        while_showing("computing the reference", || {
            let outputs = operands.download(&stream)?;
            drop(operands);
            case.compare(&outputs)
        })
    };
    let outcome = FILLS.iter().map(|(fill, ..)| check(*fill)).collect::<Result<Vec<_>>>();
    let outcome = outcome.and_then(|runs| Accuracy::overall(&runs).map(|_| runs));

    if args.json && !outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Kernel) {
        let mut report = json!({
            "passed": outcome.is_ok(),
            "kernel": spec.name(),
            "shape": [problem.m(), problem.n(), problem.k()],
            "device": device.name().to_string(),
            "soc": device.soc().to_string(),
            "hazards_checked": device.is_simulator(),
            "warnings": device.take_warnings().iter().map(ToString::to_string).collect::<Vec<_>>(),
            "error": outcome.as_ref().err().map(Error::to_string),
        });
        for ((.., key), accuracy) in FILLS.iter().zip(outcome.iter().flatten()) {
            report[key] = json!({
                "compared": accuracy.compared(),
                "exact": accuracy.exact(),
                "undefined": accuracy.undefined(),
                "largest_error": accuracy.largest_error(),
                "largest_value": accuracy.largest_value(),
            });
        }
        say!("{report:#}");
    } else if let Ok(accuracies) = &outcome {
        say!("ok: {} on {problem}, {device}", spec.name());
        for ((_, label, _), accuracy) in FILLS.iter().zip(accuracies) {
            say!("  {label}: {accuracy}");
        }
        match device.take_warnings().len() {
            _ if !device.is_simulator() => say!("  hazards: not checked; only the simulator can"),
            0 => say!("  hazards: none"),
            warnings => say!("  hazards: none; warnings: {warnings}"),
        }
    }
    outcome.map(drop)
}
