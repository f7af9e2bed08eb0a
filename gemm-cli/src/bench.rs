//! `ascend-gemm bench`: our kernel's time on an NPU, beside the vendor's operator's.

use std::num::NonZero;
use std::path::PathBuf;

use gemm_dsl::{Argument, ElementType, KernelSpec, Role, Split, TuningTable};
use gemm_runtime::check::Problem;
use gemm_runtime::internal::{NamedProblem, Timing, Workload, vendor_operator};
use gemm_runtime::{ErrorKind, Result};
use serde_json::{Value, json};

use crate::bad_input;
use crate::options::{DeviceArgs, SourceArgs, SpecArgs};
use crate::shapes::ShapesArgs;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm bench --device npu:0
  ascend-gemm bench linear.toml --device npu:0 --shapes model.csv
  ascend-gemm bench experts.toml --device npu:0 --shape 512x4096x2048 --groups 100,0,412";

/// From one token of decoding to a large square product.
const DEFAULT_SHAPES: [[usize; 3]; 5] =
    [[1, 4096, 4096], [128, 4096, 4096], [1024, 1024, 1024], [2048, 11008, 4096], [4096, 4096, 4096]];

/// Time a kernel on an NPU, beside the vendor's operator that computes the same
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The kernel's spec or a tuning table, a TOML file [default: an f16 product with the default settings]
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath)]
    spec: Option<PathBuf>,
    #[command(flatten)]
    shapes: ShapesArgs,
    /// Launches in each round
    #[arg(long, value_name = "N", default_value_t = Workload::LAUNCHES)]
    launches: NonZero<u16>,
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
    let table = match args.spec {
        Some(spec) => SpecArgs { spec }.read_table()?,
        None => TuningTable::new(plain_product().with_arch(args.device.arch()?)),
    };
    let spec = *table.fallback();
    let mut rows = args.shapes.problems(&spec)?;
    if rows.is_empty() {
        rows.extend(DEFAULT_SHAPES.map(|[m, n, k]| NamedProblem { name: None, problem: Problem::new(m, n, k) }));
    }
    let device = args.device.open_for(&spec)?;
    if device.is_simulator() {
        return Err(bad_input("bench times an NPU: give --device npu:0. Without one, `profile` estimates a time"));
    }
    for NamedProblem { problem, .. } in &rows {
        Workload::check(&device, table.spec_for(problem.shape()), problem, args.blocks)
            .map_err(|error| error.context(problem))?;
    }
    let (stream, load_options) = (device.stream()?, args.source.load_options()?);
    let operator = vendor_operator(&spec).ok();
    let heading = format!("{} us", operator.as_deref().unwrap_or("vendor"));
    let width = heading.len().max(24) + 2;
    if !args.json {
        say!("{} on {device}; results are not checked", spec.name());
        say!("{:>10}{:>10}{heading:>width$}{:>10}  shape", "us", "TFLOP/s", "speed-up");
    }
    let (mut results, mut told) = (Vec::new(), None);
    for NamedProblem { name, problem } in &rows {
        let label = name.iter().fold(problem.to_string(), |shape, name| format!("{shape} ({})", name.escape_debug()));
        let in_row = |error: gemm_runtime::Error| error.context(&label);
        let kernel = device.load_with(table.spec_for(problem.shape()), &load_options)?;
        let mut workload = Workload::new(&stream, &spec, problem, args.launches).map_err(in_row)?;
        let ours = workload.time(&kernel, args.blocks, None).map_err(in_row)?;
        // Our own times are still worth having where the vendor's operator is missing or declines.
        let vendor = match workload.time_vendor() {
            Err(error) if error.kind() == ErrorKind::Kernel => {
                return Err(in_row(error).context(operator.unwrap_or_default()));
            }
            vendor => vendor.map_err(|error| error.to_string()),
        };
        let (us, vendor_us) = (median_us(&ours), vendor.as_ref().ok().map(median_us));
        let tflops = operations(&spec, problem) / us / 1e6;
        if !args.json {
            let [theirs, ratio] = [vendor_us, vendor_us.map(|theirs| theirs / us)]
                .map(|figure| figure.map_or("-".into(), |figure| format!("{figure:.2}")));
            say!("{us:>10.2}{tflops:>10.2}{theirs:>width$}{ratio:>10}  {label}");
        }
        if let Some(why) = vendor.as_ref().err().filter(|&why| told.as_ref() != Some(why)) {
            note!("note: {}", told.insert(why.clone()));
        }
        results.push(json!({
            "name": name,
            "shape": problem.shape(),
            "groups": problem.groups(),
            "batch": problem.batch(),
            "ours": microseconds(&ours),
            "tflops": tflops,
            "vendor": vendor.as_ref().ok().map(microseconds),
            "vendor_error": vendor.err(),
        }));
    }
    if args.json {
        let (soc, device) = (device.soc().to_string(), device.name().to_string());
        say!(
            "{:#}",
            json!({"kernel": spec.name(), "device": device, "soc": soc, "operator": operator, "results": results})
        );
    }
    Ok(())
}

fn plain_product() -> KernelSpec {
    let matrices = [("a", Role::In), ("b", Role::In), ("c", Role::Out)];
    let arguments = matrices.map(|(name, role)| Argument::new(name, role, ElementType::F16));
    arguments.into_iter().fold(KernelSpec::new("matmul"), KernelSpec::with_argument)
}

/// Two for each multiply-add. What lies past the last group is not multiplied.
fn operations(spec: &KernelSpec, problem: &Problem) -> f64 {
    let splits_k = spec.arguments().iter().any(|argument| matches!(argument.role(), Role::Groups(Split::K, _)));
    let (shared_out, whole) = if splits_k { (problem.k(), problem.m()) } else { (problem.m(), problem.k()) };
    let used = problem.groups().map_or(shared_out as u64, |sizes| sizes.iter().sum());
    2.0 * used as f64 * whole as f64 * problem.n() as f64 * problem.batch() as f64
}

fn median_us(timing: &Timing) -> f64 {
    timing.median.as_secs_f64() * 1e6
}

fn microseconds(timing: &Timing) -> Value {
    let [fastest, slowest] = [timing.fastest, timing.slowest].map(|time| time.as_secs_f64() * 1e6);
    json!({"median_us": median_us(timing), "fastest_us": fastest, "slowest_us": slowest})
}
