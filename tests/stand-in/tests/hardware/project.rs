//! `emit --project`, built by CMake and run from C.

use std::fs;

use gemm_stand_in::Toolkit;

use crate::child::*;

const USER_FILES: [(&str, &str); 3] = [
    ("CMakeLists.txt", include_str!("../c/CMakeLists.txt")),
    ("main.c", include_str!("../c/main.c")),
    ("linear.toml", include_str!("../c/linear.toml")),
];

fn cmake(toolkit: &Toolkit, status: i32, line: &str) -> String {
    ends(status, toolkit.command("cmake").args(line.split(' ')).current_dir(toolkit.home())).1
}

#[test]
fn a_c_program_runs_the_project_on_both_generations() {
    for (toolkit, limited_blocks) in GENERATIONS.map(install).into_iter().zip([4, 3]) {
        let directory = toolkit.write_files("my project", &USER_FILES);
        ends(0, ascend_gemm(&toolkit, "emit linear.toml --project linear").current_dir(&directory));
        ends(0, toolkit.command("cmake").arg("-S").arg(&directory).arg("-B").arg(toolkit.home().join("build")));
        let mut logging = toolkit.command("cmake");
        logging.args(["--build", "build"]).env("STAND_IN_PLUGIN_ERROR", "1").current_dir(toolkit.home());
        assert!(ends(2, &mut logging).1.contains("[ERROR] ASCPLUGIN"));
        cmake(&toolkit, 0, "--build build");
        let user = || toolkit.command(toolkit.home().join("build/user"));
        let right = [0, 1].map(|npu| format!("{limited_blocks} blocks; npu:{npu}: 2590 results are right\n")).concat();
        assert_eq!(ends(0, &mut user()).0, right);
        assert_eq!(ends(0, user().env("STAND_IN_SOC", "Ascend910_9399")).0, right);
        assert!(ends(1, user().env("STAND_IN_SOC", "Ascend910B")).1.contains("is an unsupported Ascend910B"));
        assert!(ends(1, user().env("STAND_IN_SOC", A_950)).1.contains("is for atlas-a2, but device 0 is"));
        assert!(ends(1, user().env("ASCEND_GEMM_CUBE_CORES", "21")).1.contains("from 1 to 20"));
    }
}

#[test]
fn a_table_for_the_950_builds_for_it_and_runs_nowhere_else() {
    // The program's shape is served by the table's entry, since the fallback would take one block for it.
    let spec = USER_FILES[2].1.replace("l1 = [32, 64, 64]", "arch = 'ascend-950'");
    let spec = format!("{spec}[[tuned]]\nshape = [40, 70, 50]\nl1 = [32, 64, 64]\n");
    let emitted = |version| {
        let toolkit = install(version);
        toolkit.write_files("", &[USER_FILES[0], USER_FILES[1], ("linear.toml", &spec)]);
        ends(0, &mut ascend_gemm(&toolkit, "emit linear.toml --project linear"));
        toolkit
    };
    let errors = cmake(&emitted("8.5.0"), 1, "-S linear -B build");
    assert!(errors.contains("CANN 8.5 is too old") && errors.contains("9.0"), "{errors}");

    let toolkit = emitted(LATEST);
    cmake(&toolkit, 0, "-S . -B build");
    cmake(&toolkit, 0, "--build build --parallel 2");
    assert_eq!(toolkit.compiles().iter().filter(|line| line.contains("--npu-arch=dav-3510 ")).count(), 2);
    let user = || toolkit.command(toolkit.home().join("build/user"));
    // The program takes 23 blocks for too many.
    let (out, _) = ends(0, user().env("STAND_IN_SOC", A_950).env("ASCEND_GEMM_CUBE_CORES", "20"));
    assert_eq!(out.matches("2590 results are right").count(), 2, "{out}");
    assert!(ends(1, &mut user()).1.contains("is for ascend-950, but device 0 is an unsupported Ascend910B3"));
}

#[test]
fn cmake_refuses_a_toolkit_that_cannot_build_the_kernel() {
    let toolkit = install("8.1.RC1");
    toolkit.write_files("", &USER_FILES[2..]);
    ends(0, &mut ascend_gemm(&toolkit, "emit linear.toml --project linear"));
    assert!(cmake(&toolkit, 1, "-S linear -B build").contains("CANN 8.1 is too old"));
    assert!(cmake(&toolkit, 1, "-S linear -B build -DASCEND_HOME_PATH=/").contains("is not a CANN toolkit"));
}

#[test]
fn a_project_replaces_nobody_s_edits_unasked() {
    let toolkit = install(LATEST);
    let auto = "policy = 'auto'\nargs = { a = 'f16', b = 'f16', c = 'f16' }";
    let home = toolkit.write_files("", &[USER_FILES[2], ("auto.toml", auto)]);
    let emit = |status, more| ends(status, &mut ascend_gemm(&toolkit, &format!("emit {more}")));
    assert_eq!(emit(0, "linear.toml --project out/linear").0.lines().count(), 7);
    emit(0, "linear.toml --project out/linear");

    let [readme, header] = ["README.md", "linear_op.h"].map(|name| home.join("out/linear").join(name));
    fs::remove_file(&readme).unwrap();
    fs::write(&header, "edited").unwrap();
    assert!(emit(2, "linear.toml --project out/linear").1.contains("linear_op.h is there with other contents"));
    assert!(!readme.exists() && fs::read_to_string(&header).unwrap() == "edited");
    emit(0, "linear.toml --project out/linear --force");
    assert!(readme.exists() && fs::read_to_string(&header).unwrap().contains("linear_op_launch"));

    // It has more files than may be open at once.
    let line = format!(
        "ulimit -n 16 && exec '{}' emit auto.toml --project auto",
        env!("CARGO_BIN_EXE_ascend-gemm-under-test")
    );
    let names = ends(0, toolkit.command("sh").args(["-c", &line]).current_dir(&home)).0;
    assert!(
        names.contains("auto/matmul_kernel.cpp\n") && names.contains("auto/matmul_kernel_5_launch.cpp\n"),
        "{names}"
    );
    assert!(emit(2, "linear.toml --project linear.toml").1.contains("cannot make the directory"));
}
