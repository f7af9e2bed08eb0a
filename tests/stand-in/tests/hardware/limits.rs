//! The chips that the simulator takes, and the limits that a shared host puts on a process.

use std::collections::BTreeSet;
use std::process::Command;
use std::{fs, thread};

use gemm_dsl::ElementType;
use gemm_runtime::Device;
use gemm_runtime::check::HostTensor;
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

    // The tensors take 48 MiB, and a block of the reference's sums 64 MiB. The limit lies well between the two.
    let line = "check gemm.toml --shape 512x16384x16 --blocks 1";
    let (_, errors) = ends(3, &mut limited(&toolkit, "-v 116000", line));
    assert!(errors.contains("no memory for the reference: the process has used up the 118784000 bytes"), "{errors}");
}

#[test]
fn an_output_past_the_limit_on_files_is_an_error_and_leaves_no_litter() {
    let toolkit = with_spec();
    let (_, errors) = ends(3, &mut limited(&toolkit, "-f 1", "emit gemm.toml > kernel.cpp"));
    assert!(errors.contains("cannot write to standard output: File too large"), "{errors}");

    // The simulator is compiled outside the limit.
    let line = "profile gemm.toml --shape 2048x2048x2048";
    ends(0, &mut ascend_gemm(&toolkit, line));
    let names = || BTreeSet::from_iter(fs::read_dir(toolkit.home()).unwrap().map(|entry| entry.unwrap().file_name()));
    let before = names();
    let (_, errors) = ends(3, &mut limited(&toolkit, "-f 100", &format!("{line} --trace trace.json")));
    assert!(errors.contains("cannot write trace.json: File too large"), "{errors}");
    assert_eq!(names(), before);
}

#[test]
fn under_any_limit_on_address_space_a_check_passes_or_names_the_limit() {
    let (toolkit, line) = (with_spec(), "check gemm.toml --shape 1024x1024x16");
    ends(0, &mut ascend_gemm(&toolkit, line));
    let passes = |megabytes: &usize| {
        let output = limited(&toolkit, &format!("-v {megabytes}000"), line).output().unwrap();
        let is_named = String::from_utf8_lossy(&output.stderr).contains("address space that `ulimit -v` allows");
        assert!(output.status.success() || (output.status.code() == Some(3) && is_named), "{megabytes}: {output:?}");
        output.status.success()
    };
    // Each core's thread has a stack.
    let enough = 100 + 3 * thread::available_parallelism().unwrap().get();
    let least = (30..enough).step_by(3).find(passes);
    assert!(least > Some(30), "{least:?}");
    assert!([enough, enough + 35, enough + 70].iter().all(passes));
}

#[test]
fn a_host_that_refuses_threads_still_checks_and_tunes() {
    let toolkit = with_spec();
    for line in ["check gemm.toml --shape 1024x16x16", "tune gemm.toml --shape 16x16x16"] {
        // No address space has room for such a stack.
        let (out, _) = ends(0, ascend_gemm(&toolkit, line).env("RUST_MIN_STACK", (1u64 << 60).to_string()));
        assert!(out.contains("x16x16"), "{out}");
    }
}

#[test]
fn the_library_names_the_limit_when_the_host_has_no_memory() {
    const GIB: usize = 1 << 30;
    if !is_child() {
        let toolkit = install(LATEST);
        let (test, mut command) = (this_test(&toolkit), toolkit.command("bash"));
        command.args(["-c", "ulimit -v 3145728 && exec \"$@\"", "-"]).arg(test.get_program()).args(test.get_args());
        passed(command.envs(test.get_envs().filter_map(|(name, value)| Some((name, value?)))).output());
        return;
    }
    let hint = "the process has used up the 3221225472 bytes of address space that `ulimit -v` allows";
    let error = HostTensor::from_fn(ElementType::I8, &[4 * GIB], || 0.0).unwrap_err().to_string();
    assert!(error.starts_with(&format!("the host has no memory for a tensor of 4294967296 bytes: {hint}")), "{error}");

    let stream = Device::simulator().unwrap().stream().unwrap();
    let buffer = stream.zeros::<i8>(3 * GIB / 2).unwrap();
    let error = stream.download(&buffer).map(drop).unwrap_err().to_string();
    assert!(error.starts_with(&format!("the host has no memory for 1610612736 elements: {hint}")), "{error}");
}
