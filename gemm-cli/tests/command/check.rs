//! `check`, and each exit status.

use serde_json::Value;

use crate::{Desk, F32_GEMM};

#[test]
fn the_example_specs_pass() {
    let desk = Desk::new();
    desk.write("gemm.toml", include_str!("../../../examples/specs/gemm.toml"));
    desk.write("linear.toml", include_str!("../../../examples/specs/linear.toml"));
    desk.write("experts.toml", include_str!("../../../examples/specs/experts.toml"));
    desk.write("swiglu.toml", include_str!("../../../examples/specs/swiglu-w8a8.toml"));
    let report = desk.succeeds("check gemm.toml --shape 17X33X72 --soc 910B4 --blocks 2 --gap 3");
    assert!(report.starts_with("ok: gemm on 17x33x72") && report.contains("561 elements, all exact"), "{report}");
    desk.succeeds("check linear.toml --shape 17x33x72");
    desk.succeeds("check experts.toml --shape 9x33x72 --groups [3,0,5]");

    let report: Value =
        serde_json::from_str(&desk.succeeds("check swiglu.toml --shape 9x32x64 --groups 3,0,5 --json")).unwrap();
    assert_eq!((&report["passed"], &report["random"]["compared"]), (&true.into(), &(8 * 16 + 8).into()));
}

#[test]
fn a_problem_that_does_not_suit_the_kernel_is_refused() {
    let desk = Desk::new();
    desk.write("experts.toml", format!("{F32_GEMM}groups = {{ type = \"i64\", split = \"m\", list = \"counts\" }}"));
    for (line, cause) in [
        ("gemm.toml --shape 8x8", "write MxNxK"),
        ("gemm.toml --shape 8x8x8 --groups 4,4", "groups need a kernel with a group list"),
        ("gemm.toml --shape 8x8x8 --batch 2", "a batch needs a kernel with `batched` set"),
        ("gemm.toml --shape 8x8x4000000000", "a dimension can be at most 2147483647"),
        ("gemm.toml --shape 2000000000x2000000000x2000000000", "a check holds at most 8 GiB"),
        ("gemm.toml --shape 8x8x8 --blocks 0", "blocks"),
        ("gemm.toml --shape 8x8x8 --soc 310P", "310P"),
        ("gemm.toml --shape 8x8x8 --device gpu", "use sim or npu:N"),
        ("experts.toml --shape 8x8x8", "it needs the size of each group"),
        ("experts.toml --shape 8x8x8 --groups 6,6", "the groups sum to 12, but m is 8"),
        ("experts.toml --shape 8x8x8 --groups -1,9", "\"-1\" is not a group's size"),
        ("experts.toml --shape 8x8x8 --groups 1,,2", "\"\" is not a group's size"),
    ] {
        desk.refuses(&format!("check {line}"), cause);
    }
}

#[test]
fn a_check_that_could_judge_nothing_does_not_pass() {
    let desk = Desk::new();
    desk.write("nan.toml", format!("epilogue = \"(-1 - acc.abs()).sqrt()\"\n{F32_GEMM}"));
    desk.refuses("check nan.toml --shape 4x4x4", "no value could be checked");
}

#[test]
fn an_edited_kernel_is_judged_like_a_generated_one() {
    let desk = Desk::new();
    let text = desk.succeeds("emit gemm.toml");
    desk.write("same.cpp", format!("#include \"beside.h\"\n{text}"));
    desk.write("beside.h", "");
    desk.succeeds("check gemm.toml --shape 20x20x300 --source same.cpp");

    let has_flag = |line: &&str| line.contains("Flag<") && line.contains("MTE2_MTE1");
    desk.write(
        "racy.cpp",
        text.lines().map(|line| if has_flag(&line) { ";" } else { line }).collect::<Vec<_>>().join("\n"),
    );
    let (report, errors) = desk.ends(1, "check gemm.toml --shape 20x20x300 --source racy.cpp --json");
    assert!(errors.contains("racy.cpp:"), "{errors}");
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["passed"], false);

    // Free of hazards, but it computes something else.
    desk.write("relu.toml", format!("epilogue = \"acc.relu()\"\n{F32_GEMM}"));
    desk.write("relu.cpp", desk.succeeds("emit relu.toml"));
    let (_, errors) = desk.ends(1, "check gemm.toml --shape 20x20x300 --source relu.cpp");
    assert!(errors.contains("of 400 elements are wrong"), "{errors}");
}

#[test]
fn a_missing_compiler_is_the_environments_fault() {
    let desk = Desk::new();
    let output = desk.command("check gemm.toml --shape 4x4x4").env("CXX", "no-such-compiler").output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no-such-compiler"));
}

#[test]
fn a_cached_program_that_cannot_be_run_is_rebuilt() {
    use std::os::unix::fs::PermissionsExt;

    let desk = Desk::new();
    let check = || desk.command("check gemm.toml --shape 8x8x8").env("ASCEND_GEMM_CACHE", desk.path("cache")).output();
    assert!(check().unwrap().status.success());
    let entries = std::fs::read_dir(desk.path("cache")).unwrap().map(|entry| entry.unwrap().path().join("cube"));
    let [program] = &entries.filter(|program| program.exists()).collect::<Vec<_>>()[..] else { panic!() };
    std::fs::set_permissions(program, std::fs::Permissions::from_mode(0o644)).unwrap();
    let output = check().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
