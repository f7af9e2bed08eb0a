//! The part of the compatibility tests that runs the command. It is a test of the stand-in's package, which has the
//! command and an NPU for it. The rule in `main.rs` holds here too.

use std::path::Path;
use std::process::Command;

use gemm_stand_in::Toolkit;

mod v0_1_rest {
    mod command;
    mod environment;
    mod project;
}

mod v0_1_1 {
    mod flags;
}

/// A machine with CANN, an NPU of 20 cube cores, an empty cache, and `gemm.toml` in its working directory.
struct Machine(Toolkit);

impl Machine {
    fn new() -> Self {
        let toolkit = Toolkit::install("9.1.0", env!("CARGO_BIN_EXE_stand-in-bisheng"), env!("CARGO_TARGET_TMPDIR"));
        let machine = Self(toolkit);
        machine.write("gemm.toml", "name = 'gemm'\nargs = { a = 'f32', b = 'f32', c = 'f32' }");
        machine
    }

    fn directory(&self) -> &Path {
        self.0.home()
    }

    fn cann(&self) -> &Path {
        self.0.root()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.directory().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.directory().join(name)).unwrap()
    }

    fn ascend_gemm(&self, line: &str) -> Command {
        let mut command = self.0.command(env!("CARGO_BIN_EXE_ascend-gemm-under-test"));
        command.args(line.split_whitespace()).current_dir(self.directory());
        command
    }
}

/// The standard output of a command that ends with this status.
#[track_caller]
fn ends(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{out}{errors}");
    out
}
