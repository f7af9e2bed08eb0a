//! The `ascend-gemm` command. This crate has no stable Rust interface; `docs/command-line.md` describes the command.

#[macro_use]
mod output;

mod bench;
mod check;
mod doctor;
mod emit;
mod files;
mod interrupt;
mod limits;
mod options;
mod profile;
mod run;
mod selftest;
mod shapes;
mod simulate;
mod sources;
mod spinner;
mod tune;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use gemm_dsl::TuningTable;
use gemm_runtime::internal::{printable, scratch};
use gemm_runtime::{Error, ErrorKind, Result};

const EXAMPLES: &str = "\
Examples:
  ascend-gemm emit linear.toml > linear_kernel.cpp
  ascend-gemm check linear.toml --shape 512x512x512
  ascend-gemm run linear.toml --in a=x.npy --in b=model.safetensors:fc.weight --transpose b --out c=y.npy
  ascend-gemm simulate add.cpp --entry add --arg in=x.npy --arg out=y.npy:f16:2048

Exit status: 0 fine; 1 the kernel is wrong; 2 bad input; 3 this machine lacks something.";

/// Generates, runs and checks matrix-multiply kernels for Ascend NPUs.
#[derive(Parser)]
#[command(name = "ascend-gemm", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Emit(emit::Args),
    Run(run::Args),
    Check(check::Args),
    Profile(profile::Args),
    Simulate(simulate::Args),
    Tune(tune::Args),
    Doctor(doctor::Args),
    Selftest(selftest::Args),
    Bench(bench::Args),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(ascend-gemm completions bash)")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    ExitCode::from(run(&std::env::args_os().collect::<Vec<_>>()))
}

/// Reads a spec file or a tuning table as the commands do.
#[doc(hidden)]
pub fn read_table(path: PathBuf) -> Result<TuningTable> {
    options::SpecArgs { spec: path }.read_table()
}

/// The exit status of a command line. It takes over the process's signals.
#[doc(hidden)]
pub fn run(words: &[OsString]) -> u8 {
    if let Err(error) = limits::prepare() {
        note!("warning: a `ulimit` may end the command without a message: {error}");
    }
    let Cli { command } = parse(words);
    if let Err(error) = interrupt::watch() {
        note!("warning: an interrupt may leave temporary files: {error}");
    }
    let outcome = match command {
        Command::Emit(args) => emit::run(args),
        Command::Run(args) => run::run(args),
        Command::Check(args) => check::run(args),
        Command::Profile(args) => profile::run(args),
        Command::Simulate(args) => simulate::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Selftest(args) => selftest::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => completions(shell),
    };
    scratch::halt_if_stopping();
    if let Err(error) = gemm_runtime::internal::shut_down() {
        note!("warning: {error}");
    }
    let Err(error) = outcome else { return 0 };
    note!("error: {error}");
    match error.kind() {
        ErrorKind::Kernel => 1,
        ErrorKind::Input => 2,
        _ => 3,
    }
}

/// clap quotes a bad argument as it is, so it is made to complain about an escaped copy.
fn parse(words: &[OsString]) -> Cli {
    Cli::try_parse_from(words).unwrap_or_else(|error| {
        let escaped = words.iter().map(|word| word.to_str().map_or(word.clone(), |text| printable(text).into()));
        Cli::try_parse_from(escaped).err().unwrap_or(error).exit()
    })
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ascend-gemm", &mut script);
    say!("{}", String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

/// An error for exit status 2.
fn bad_input(message: impl Display) -> Error {
    Error::new(ErrorKind::Input, message)
}
