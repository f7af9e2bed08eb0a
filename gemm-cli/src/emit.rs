//! `ascend-gemm emit`: the generated text. It needs no device and no compiler.

use gemm_runtime::Result;

use crate::bad_input;
use crate::options::SpecArgs;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm emit linear.toml > linear_kernel.cpp
  ascend-gemm emit linear.toml --launcher > linear_launch.cpp";

/// Print a kernel's Ascend C source
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    spec: SpecArgs,
    /// Print the host-side launcher instead of the kernel
    #[arg(long)]
    launcher: bool,
    /// Which kernel to print, counted from 0, where a table or the auto policy chooses among several [default: 0]
    #[arg(long, value_name = "N")]
    unit: Option<usize>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let source = gemm_codegen::generate_table(&args.spec.read_table()?)?;
    let (units, index) = (source.units(), args.unit.unwrap_or(0));
    let last = units.len() - 1;
    let unit =
        units.get(index).ok_or_else(|| bad_input(format!("--unit is {index}, but this spec's last is {last}")))?;
    if args.unit.is_none() && last > 0 {
        note!("note: a launch chooses among {} kernels; --unit 0 to {last} prints each", units.len());
    }
    say!("{}", if args.launcher { unit.launcher() } else { unit.text() }.trim_end());
    Ok(())
}
