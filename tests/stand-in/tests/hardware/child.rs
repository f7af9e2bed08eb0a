//! Runs the body of a test in a copy of this program that has a stand-in toolkit's environment.

use std::process::{Command, Output};
use std::{env, thread};

use gemm_runtime::Result;
use gemm_stand_in::{Control, Toolkit};

/// One release of each generation: before `-xasc` and `aclrtGetHardwareSyncAddr`, and with both.
pub const GENERATIONS: [&str; 2] = ["8.2.RC1", LATEST];
pub const LATEST: &str = "9.1.0";

/// For `STAND_IN_SOC`, which is a 910B3 otherwise.
pub const A_950: &str = "Ascend950PR_9579";

const MARKER: &str = "STAND_IN_CHILD";

pub fn install(version: &str) -> Toolkit {
    Toolkit::install(version, env!("CARGO_BIN_EXE_stand-in-bisheng"), env!("CARGO_TARGET_TMPDIR"))
}

pub fn is_child() -> bool {
    env::var_os(MARKER).is_some()
}

/// The calling test again, in which [`is_child`] holds.
pub fn this_test(toolkit: &Toolkit) -> Command {
    let mut command = toolkit.command(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(MARKER, "1");
    command
}

/// Returns what a child that succeeded has printed on stdout and stderr.
#[track_caller]
pub fn passed(output: std::io::Result<Output>) -> String {
    let output = output.unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !text.contains("running 0 tests"), "{}:\n{text}", output.status);
    text
}

/// Runs `body` once for each version, with these variables set.
pub fn in_children(versions: &[&str], variables: &[(&str, &str)], body: impl FnOnce(Control) -> Result<()>) {
    if is_child() {
        return body(Control::load()).unwrap();
    }
    for version in versions {
        passed(this_test(&install(version)).envs(variables.iter().copied()).output());
    }
}

pub fn in_child(body: impl FnOnce(Control) -> Result<()>) {
    in_children(&[LATEST], &[], body);
}

/// `ascend-gemm` with these arguments, in the toolkit's home directory.
pub fn ascend_gemm(toolkit: &Toolkit, line: &str) -> Command {
    let mut command = toolkit.command(env!("CARGO_BIN_EXE_ascend-gemm-under-test"));
    command.args(line.split_whitespace()).current_dir(toolkit.home());
    command
}

/// Standard output and standard error of a command that ends with this status.
#[track_caller]
pub fn ends(status: i32, command: &mut Command) -> (String, String) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}{errors}");
    (out, errors)
}
