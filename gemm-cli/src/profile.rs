//! `ascend-gemm profile`: a kernel's estimated time on a device, and what limits it.

use std::path::PathBuf;

use gemm_runtime::profile::{CoreKind, Profile, ProfileOptions, profile};
use gemm_runtime::{DeviceName, Result, Soc};
use serde_json::{Value, json};

use crate::bad_input;
use crate::options::{DeviceArgs, ProblemArgs, SourceArgs, SpecArgs};
use crate::sources::Sources;
use crate::spinner::while_showing;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm profile linear.toml --shape 4096x4096x4096
  ascend-gemm profile experts.toml --shape 512x4096x7168 --groups 200,0,312 --soc 910B4-1 --json
  ascend-gemm profile linear.toml --shape 512x2048x1024 --warm --trace trace.json --svg timeline.svg";

/// Estimate a kernel's time on a device with the timing model, and say what limits it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    problem: ProblemArgs,
    /// Start with what the same launch has just left in L2, as in a benchmark loop [default: an empty L2]
    #[arg(long)]
    warm: bool,
    /// Write the timeline as JSON that ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Draw the timeline as an SVG picture
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Only sim: estimates come from the simulator, and `bench` measures an NPU
    #[arg(long, default_value = "sim")]
    device: DeviceName,
    /// The chip to model [default: 910B3, or 950PR_9589 for an ascend-950 spec]
    #[arg(long, value_name = "NAME")]
    soc: Option<Soc>,
    /// The number of blocks [default: the cube cores that have work]
    #[arg(long, value_name = "N")]
    blocks: Option<u32>,
    #[command(flatten)]
    source: SourceArgs,
    /// Print the estimates as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if args.device != DeviceName::Simulator {
        return Err(bad_input(format!("profile estimates on the simulator; to time {}, use bench", args.device)));
    }
    let problem = args.problem.problem();
    let spec = args.spec.read_for(&problem)?;
    let sources = Sources::new([&args.spec.spec]).with_kernel(&args.source);
    let destination = |path: &Option<PathBuf>| path.as_deref().map(|path| sources.destination(path)).transpose();
    let (trace, svg) = (destination(&args.trace)?, destination(&args.svg)?);
    if let Some((trace, _)) = trace.as_ref().zip(svg.as_ref()).filter(|(trace, svg)| trace.target == svg.target) {
        return Err(bad_input(format!(
            "{} is named twice; --trace and --svg need a file each",
            trace.target.display()
        )));
    }

    let device = DeviceArgs { device: Some(args.device), soc: args.soc }.open_for(&spec)?;
    let kernel = device.load_with(&spec, &args.source.load_options()?)?;
    let options = ProfileOptions::new().blocks(args.blocks).warm(args.warm).timeline(trace.is_some() || svg.is_some());
    let profile = while_showing("estimating", || profile(&kernel, &problem, options))?;
    if let Some(trace) = &trace {
        trace.replace(|out| profile.write_trace(out))?;
    }
    if let Some(svg) = &svg {
        svg.replace(|out| profile.write_svg(out))?;
    }
    if profile.estimate().timeline_is_cut() {
        note!("note: the timeline ends early, at its limit of {} spans", profile.estimate().timeline().len());
    }
    if args.json {
        let mut report = estimates(&profile);
        report["kernel"] = json!(spec.name());
        report["shape"] = json!([problem.m(), problem.n(), problem.k()]);
        report["warm"] = json!(args.warm);
        say!("{report:#}");
    } else {
        say!("{profile}");
    }
    Ok(())
}

fn estimates(profile: &Profile) -> Value {
    let (estimate, tile) = (profile.estimate(), profile.tile());
    let mut busy = json!({});
    for (kind, pipe, share) in profile.busy_shares() {
        busy[if kind == CoreKind::Cube { "cube" } else { "vector" }][pipe.to_string().to_lowercase()] = json!(share);
    }
    json!({
        "soc": estimate.soc().name(),
        "blocks": profile.blocks(),
        "tile": [tile.m(), tile.n(), tile.k()],
        "lower_bound_us": profile.bound().us(),
        "estimated_us": profile.estimated_us(),
        "regime": profile.regime().name(),
        "error_band": profile.error_band().map(|band| json!({ "median": band.median(), "p90": band.p90() })),
        "unmeasured": profile.unmeasured(),
        "estimated_launch_us": estimate.launch_us(),
        "estimated_peak_share": profile.peak_share(),
        "estimated_busy_share": busy,
        "estimated_hbm_read_bytes": estimate.hbm_read_bytes(),
        "estimated_hbm_written_bytes": estimate.hbm_written_bytes(),
        "estimated_l2_read_bytes": estimate.l2_read_bytes(),
        "estimated_balance": profile.balance(),
        "working_cores": profile.working_cores(),
        "bottleneck": profile.bottleneck().name(),
        "advice": profile.advice(),
    })
}
