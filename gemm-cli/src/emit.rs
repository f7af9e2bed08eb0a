//! `ascend-gemm emit`: the generated text. It needs no device and no compiler.

use std::fs;
use std::path::{Path, PathBuf};

use gemm_runtime::Result;
use gemm_runtime::internal::printable;

use crate::bad_input;
use crate::options::SpecArgs;
use crate::output::commit;
use crate::sources::Sources;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm emit linear.toml > linear_kernel.cpp
  ascend-gemm emit linear.toml --launcher > linear_launch.cpp
  ascend-gemm emit linear.toml --project linear/";

/// Print a kernel's Ascend C source, or write a project for C and PyTorch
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
    /// Write a CMake project here: every kernel, a checked C interface and a PyTorch op
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath, conflicts_with_all = ["launcher", "unit"])]
    project: Option<PathBuf>,
    /// Replace files of the project that are there already with other contents
    #[arg(long, requires = "project")]
    force: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(directory) = &args.project {
        return write_project(&args.spec, directory, args.force);
    }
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

/// No file is replaced until every one is ready.
fn write_project(spec: &SpecArgs, directory: &Path, force: bool) -> Result<()> {
    let files = gemm_codegen::project(&gemm_codegen::generate_table(&spec.read_table()?)?);
    fs::create_dir_all(directory)
        .map_err(|error| bad_input(format!("cannot make the directory {}: {error}", directory.display())))?;
    let (sources, mut changed) = (Sources::new([&spec.spec]), Vec::new());
    for (name, text) in &files {
        let path = directory.join(name);
        let destination = sources.destination(&path)?;
        match fs::read(&path) {
            Ok(existing) if existing == text.as_bytes() => {}
            _ if path.exists() && !force => {
                return Err(bad_input(format!("{} is there with other contents; --force replaces it", path.display())));
            }
            _ => changed.push((destination, text)),
        }
    }
    let staged = changed.iter().map(|(destination, text)| destination.stage(|file| file.write_all(text.as_bytes())));
    commit(staged.collect::<Result<Vec<_>>>()?)?;
    files.iter().for_each(|(name, _)| say!("{}", printable(directory.join(name).display())));
    Ok(())
}
