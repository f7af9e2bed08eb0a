//! The commands that are for a machine with an NPU.

use std::fs;

use gemm_stand_in::Toolkit;
use serde_json::{Value, json};

use crate::child::*;

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn report(toolkit: &Toolkit) -> String {
    fs::read_to_string(toolkit.home().join("ascend-gemm-selftest.txt")).unwrap()
}

#[test]
fn without_cann_each_command_ends_with_status_3_and_says_so() {
    // A real install would be found.
    if fs::exists("/usr/local/Ascend").unwrap() {
        return;
    }
    let toolkit = install(LATEST);
    let spec = toolkit.write_files("", &[("gemm.toml", "args = { a = 'f16', b = 'f16', c = 'f16' }")]);
    let bare = |line| {
        let mut command = ascend_gemm(&toolkit, line);
        command.env_remove("ASCEND_HOME_PATH").env_remove("LD_LIBRARY_PATH").env("HOME", spec.join("elsewhere"));
        command
    };
    for line in [
        "check gemm.toml --shape 8x8x8 --device npu:0",
        "doctor --device npu:0",
        "selftest --device npu:0",
        "selftest --compile-only",
        "bench --device npu:0",
    ] {
        let (out, errors) = ends(3, &mut bare(line));
        assert_has(&(out + &errors), &["CANN was not found", "set_env.sh"]);
    }
    assert_has(&ends(0, &mut bare("doctor")).0, &["absent   CANN", "sim is ready"]);
    assert_has(&ends(3, bare("doctor").env("CXX", "/no/compiler")).0, &["MISSING  host compiler"]);
}

#[test]
fn doctor_names_what_it_finds_and_what_is_wrong() {
    let toolkit = install("8.2.RC1");
    let doctor = |device| ascend_gemm(&toolkit, &format!("doctor --device {device}"));
    let found =
        ["CANN 8.2.RC1 in", "stand-in bisheng 1", "-xcce", "sees 2 devices", "910B3, 20 cube cores", "is ready"];
    assert_has(&ends(0, &mut doctor("npu:1")).0, &found);
    assert_has(&ends(3, &mut doctor("npu:2")).0, &["MISSING  npu:2", "there is no npu:2"]);
    assert_has(&ends(3, doctor("npu:0").env("STAND_IN_SOC", "Ascend310P3")).0, &["unsupported SoC \"Ascend310P3\""]);
    assert_has(&ends(3, doctor("npu:0").env("STAND_IN_FAIL", "aclInit:507899")).0, &["MISSING  ACL", "driver error"]);

    fs::remove_dir_all(toolkit.root().join("compiler/ccec_compiler")).unwrap();
    let json: Value = serde_json::from_str(&ends(3, doctor("npu:0").arg("--json").env("PATH", "")).0).unwrap();
    let findings = json["findings"].as_array().unwrap().iter();
    let lacking: Vec<_> = findings.filter(|each| each["needed"] == true && each["found"].is_null()).collect();
    assert!(json["ready"] == false && lacking.len() == 1 && lacking[0]["item"] == "bisheng", "{json:#}");
}

#[test]
fn selftest_compares_the_devices_and_goes_on_after_a_fault() {
    let toolkit = install(LATEST);
    let selftest = || ascend_gemm(&toolkit, "selftest --device npu:0 --only dense_f16 --only w8a8");
    assert_has(&ends(0, &mut selftest()).0, &["2 of 2 kernels passed"]);
    assert_has(&report(&toolkit), &["CANN 9.1.0", "ok      w8a8", "0/10500 on whole numbers, 0/10500 on random"]);

    ends(1, selftest().env("STAND_IN_FAIL", "kernel:507015"));
    let parts = ["FAILED  dense_f16", "only on the NPU", "AI core exception", "name = \"dense_f16\"", "ok      w8a8"];
    assert_has(&report(&toolkit), &parts);

    // With a code of 0 the launch succeeds, but the kernel never runs.
    ends(1, selftest().env("STAND_IN_FAIL", "standInLaunch:0"));
    assert_has(&report(&toolkit), &["10500 of 10500 elements are wrong", "1 of 2 kernels passed"]);

    ends(1, selftest().env("STAND_IN_FAIL", "aclrtSynchronizeStreamWithTimeout:507046"));
    assert_has(&report(&toolkit), &["0 of 2 kernels passed", "may still occupy the device"]);
    assert_has(&ends(2, &mut ascend_gemm(&toolkit, "selftest --only w8")).1, &["no kernel \"w8\"", "w8a8"]);
}

#[test]
fn selftest_compiles_without_an_npu() {
    let toolkit = install("8.2.RC1");
    let selftest = || ascend_gemm(&toolkit, "selftest --compile-only --only dense_f16 --only w8a8");
    fs::remove_file(toolkit.root().join("lib64/libc_sec.so")).unwrap();
    ends(1, &mut selftest());
    assert_has(&report(&toolkit), &["FAILED  w8a8", "command: ", "-lc_sec", "the source is kept in"]);

    let toolkit = install("8.2.RC1");
    let mut selftest = ascend_gemm(&toolkit, "selftest --compile-only --only dense_f16 --only w8a8");
    ends(0, selftest.env("STAND_IN_FAIL", "aclInit:507899"));
    assert_has(&report(&toolkit), &["no kernel is run", "2 of 2 kernels passed"]);
    assert_eq!(toolkit.compiles().len(), 2);
}

#[test]
fn bench_times_both_sides_of_each_kind_of_product() {
    let toolkit = install(LATEST);
    let groups = |split| format!("groups = {{ type = 'i32', split = '{split}', list = 'cumulative' }}");
    let transposed = "{ type = 'f16', layout = 'column-major' }";
    for (settings, arguments, row, operator, multiply_adds) in [
        ("", format!("a = 'f16'\nb = {transposed}"), ";", json!("aclnnMatmul"), 8 * 16 * 32),
        ("batched = true", "a = 'f16'\nb = 'f16'".into(), ";3", json!("aclnnMatmul"), 3 * 8 * 16 * 32),
        (
            "",
            format!("a = 'f16'\nb = {transposed}\n{}", groups("m")),
            "3,0,4;",
            json!("aclnnGroupedMatmulV4"),
            7 * 16 * 32,
        ),
        (
            "",
            format!("a = {transposed}\nb = 'f16'\n{}", groups("k")),
            "3,0,4;",
            json!("aclnnGroupedMatmulV4"),
            8 * 16 * 7,
        ),
        ("", "a = 'bf16'\nb = 'bf16'".into(), ";", Value::Null, 8 * 16 * 32),
    ] {
        let spec = format!("{settings}\n[args]\nc = 'f16'\n{arguments}");
        toolkit
            .write_files("", &[("k.toml", spec), ("shapes.csv", format!("Name;K;M;N;Groups;Batch\nup;32;8;16;{row}"))]);
        let line = "bench k.toml --device npu:0 --shapes shapes.csv --launches 1 --json";
        let json: Value = serde_json::from_str(&ends(0, &mut ascend_gemm(&toolkit, line)).0).unwrap();
        let result = &json["results"][0];
        assert_eq!(
            (&json["operator"], &result["name"], &result["shape"]),
            (&operator, &json!("up"), &json!([8, 16, 32]))
        );
        assert_eq!(result["vendor"].is_null(), operator.is_null(), "{json:#}");
        let operations = result["tflops"].as_f64().unwrap() * result["ours"]["median_us"].as_f64().unwrap() * 1e6;
        assert_eq!(operations.round(), f64::from(2 * multiply_adds));
    }
}

#[test]
fn bench_goes_on_without_the_vendor_but_not_after_a_fault() {
    let toolkit = install(LATEST);
    let bench = |more: &str| ascend_gemm(&toolkit, &format!("bench --launches 1 --shape 8x16x32 {more}"));
    assert_has(&ends(0, &mut bench("--device npu:0")).0, &["aclnnMatmul us", "8x16x32"]);
    assert_has(&ends(1, bench("--device npu:0").env("STAND_IN_FAIL", "kernel:507015")).1, &["AI core exception"]);
    for (shape, cause) in [("0x16x32", "nothing to time"), ("65536x65536x65536", "8 GiB")] {
        let (out, errors) = ends(2, &mut bench(&format!("--device npu:0 --shape {shape}")));
        assert!(out.is_empty() && errors.contains(cause), "a bad row is refused before any is timed:\n{out}{errors}");
    }
    assert_has(&ends(2, &mut bench("")).1, &["--device npu:0"]);
    fs::remove_file(toolkit.root().join("lib64/libopapi.so")).unwrap();
    let (out, errors) = ends(0, &mut bench("--device npu:0"));
    assert_has(&(out + &errors), &["-  8x16x32", "a package of their own"]);
}

#[test]
fn on_an_npu_the_measurement_decides_what_tune_writes() {
    let toolkit = install(LATEST);
    let home = toolkit.write_files("", &[("gemm.toml", "args = { a = 'f16', b = 'f16', c = 'f16' }")]);
    let tune = || ascend_gemm(&toolkit, "tune gemm.toml --shape 16x64x512 --device npu:0 --out tuned.toml --json");
    let with_times =
        |times| -> Value { serde_json::from_str(&ends(0, tune().env("STAND_IN_TIMES", times)).0).unwrap() };
    let us = |time: &Value| time.as_f64().unwrap().round();

    // Candidates are timed in the order of their estimates.
    let (first, third) = (with_times("2,9"), with_times("9,9,3,9"));
    assert_eq!([&first["measured_us"], &third["measured_us"]].map(us), [2.0, 3.0]);
    assert_eq!(us(&third["given"]["measured_us"]), 9.0);
    assert!(first["attributes"] != third["attributes"], "{third:#}");
    assert!(first["estimated_us"].as_f64() <= third["estimated_us"].as_f64());

    let tuned = fs::read_to_string(home.join("tuned.toml")).unwrap();
    assert_has(&tuned, &["by measurement on a 910B3"]);
    ends(1, tune().env("STAND_IN_FAIL", "standInLaunch:507015"));
    assert_eq!(fs::read_to_string(home.join("tuned.toml")).unwrap(), tuned);

    // The file gives the very kernel that was fastest, and that kernel is right.
    fs::remove_dir_all(toolkit.cache()).unwrap();
    ends(0, &mut ascend_gemm(&toolkit, "check tuned.toml --shape 16x64x512 --device npu:0"));
    assert_eq!(toolkit.compiles().last(), toolkit.compiles().get(2));
}

#[test]
fn timed_launches_rotate_through_copies_of_their_operands() {
    use gemm_dsl::Kernel;
    use gemm_runtime::check::Problem;
    use gemm_runtime::internal::Workload;

    in_child(|control| {
        let (device, spec) = (gemm_runtime::Device::ascend(0)?, crate::kernels::Gemm::SPEC);
        let (stream, kernel) = (device.stream()?, device.load(&spec)?);
        let mut workload = Workload::new(&stream, &spec, &Problem::new(16, 16, 16), 2.try_into().unwrap())?;
        let timing = workload.time(&kernel, None, None)?;
        assert!(timing.fastest <= timing.median && timing.median <= timing.slowest);
        assert_eq!((control.calls("standInLaunch"), control.calls("aclrtMalloc")), (8, 8 * 3));
        // Every copy has had its turn, and no launch has shared one.
        assert_eq!(control.calls("a launch with new arguments"), 8);
        Ok(())
    });
}
