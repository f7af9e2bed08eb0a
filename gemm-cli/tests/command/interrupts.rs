//! A command that is stopped leaves no temporary file and no compiler.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Desk, signal, wait_until};

/// A compiler driver whose helper never ends, and does not go when it is asked to.
const STUCK_COMPILER: &str = r#"
[ "$1" = --version ] && exit
sh -c 'trap "" TERM; echo $$ > helper.new; mv helper.new helper; exec sleep 100' &
wait
"#;

fn names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|item| item.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn with_stuck_compiler(desk: &Desk, command: &mut Command) -> std::process::Child {
    desk.write("cxx", STUCK_COMPILER);
    for (variable, name) in [("TMPDIR", "tmp"), ("ASCEND_GEMM_CACHE", "cache")] {
        fs::create_dir(desk.path(name)).unwrap();
        command.env(variable, desk.path(name));
    }
    let child = command.env("CXX", "sh cxx").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the compiler starts", || desk.path("helper").exists());
    child
}

#[test]
fn a_signal_during_a_compile_ends_the_compiler_and_removes_its_files() {
    for source in ["", "--source edited.cpp"] {
        let desk = Desk::new();
        desk.write("edited.cpp", desk.succeeds("emit gemm.toml"));
        let mut child =
            with_stuck_compiler(&desk, &mut desk.command(&format!("check gemm.toml --shape 8x8x8 {source}")));
        signal(&child, "TERM");
        assert_eq!(child.wait().unwrap().signal(), Some(15));

        let helper = fs::read_to_string(desk.path("helper")).unwrap();
        let state = fs::read_to_string(format!("/proc/{}/stat", helper.trim())).unwrap_or_default();
        assert!(!state.contains("(sleep) S"), "the compiler's helper is still there");
        assert_eq!(names(&desk.path("tmp")), [""; 0]);
        assert!(names(&desk.path("cache")).iter().all(|name| name.ends_with(".lock")));
    }
}

#[test]
fn a_signal_that_nohup_ignores_stays_ignored() {
    let desk = Desk::new();
    let mut command = Command::new("nohup");
    command.arg(env!("CARGO_BIN_EXE_ascend-gemm")).args("check gemm.toml --shape 8x8x8 --device sim".split(' '));
    let mut child = with_stuck_compiler(&desk, command.current_dir(desk.path("")));
    signal(&child, "HUP");
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_during_a_write_leaves_the_old_output_and_no_litter() {
    let desk = Desk::new();
    desk.npy("a.npy", &[4096, 1], &[1.0; 4096]);
    desk.npy("b.npy", &[1, 4096], &[1.0; 4096]);
    desk.write("c.npy", "old");
    let before = names(&desk.path(""));
    let mut child = desk.command("run gemm.toml --in a=a.npy --in b=b.npy --out c=c.npy").spawn().unwrap();
    let is_being_written = |name: &String| fs::metadata(desk.path(name)).is_ok_and(|file| file.len() > 1 << 16);
    wait_until("the output is begun", || names(&desk.path("")).iter().any(is_being_written));
    signal(&child, "TERM");
    child.wait().unwrap();
    assert_eq!(names(&desk.path("")), before);
    // On a fast disk the write may have won.
    assert!([3, 128 + (4 << 24)].contains(&fs::metadata(desk.path("c.npy")).unwrap().len()));
}
