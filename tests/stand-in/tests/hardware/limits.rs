//! The chips that the simulator takes, and the limits that a shared host puts on a process.

use std::process::Command;

use gemm_stand_in::Toolkit;

use crate::child::*;

fn with_spec() -> Toolkit {
    let toolkit = install(LATEST);
    toolkit.write_files("", &[("gemm.toml", "args = { a = 'f16', b = 'f16', c = 'f16' }")]);
    toolkit
}

#[test]
fn a_newer_a3_part_is_simulated() {
    let (out, _) = ends(0, &mut ascend_gemm(&with_spec(), "check gemm.toml --shape 16x16x16 --soc Ascend910_9363"));
    assert!(out.contains("910_9363"), "{out}");
}

/// The command under a limit that bash's `ulimit` sets, in KiB.
fn limited(toolkit: &Toolkit, limit: &str, line: &str) -> Command {
    let mut command = toolkit.command("bash");
    command.args([
        "-c",
        &format!("ulimit {limit} && exec \"$0\" {line}"),
        env!("CARGO_BIN_EXE_ascend-gemm-under-test"),
    ]);
    command.current_dir(toolkit.home());
    command
}

#[test]
fn problems_that_fit_run_under_a_hosts_limits() {
    let toolkit = with_spec();
    for (limit, shape) in [("-v 8388608", "8x8x8"), ("-f 100000", "300x500x700")] {
        let (out, _) = ends(0, &mut limited(&toolkit, limit, &format!("check gemm.toml --shape {shape}")));
        assert!(out.starts_with("ok"), "{out}");
    }
    // An estimate needs no room for its tensors, which take 2 GiB here.
    let (out, _) = ends(0, &mut limited(&toolkit, "-v 1000000 -f 100000", "profile gemm.toml --shape 32768x32768x16"));
    assert!(out.contains("estimated time"), "{out}");
}

#[test]
fn a_problem_that_does_not_fit_is_told_which_limit_it_met() {
    let toolkit = with_spec();
    let (_, errors) = ends(3, &mut limited(&toolkit, "-f 2000", "check gemm.toml --shape 1024x1024x16"));
    assert!(errors.contains("`ulimit -f` allows 2048000"), "{errors}");

    // The workspace takes 2 GiB, and the tensors little.
    let spec =
        "policy = { kind = 'pingpong', split_k = 64 }\nl1 = [128, 256, 16]\nargs = { a = 'f16', b = 'f16', c = 'f16' }";
    toolkit.write_files("", &[("split.toml", spec)]);
    let (_, errors) = ends(3, &mut limited(&toolkit, "-v 1000000", "check split.toml --shape 2048x4096x1024"));
    assert!(errors.contains("1024000000 bytes of address space that `ulimit -v` allows"), "{errors}");
}
