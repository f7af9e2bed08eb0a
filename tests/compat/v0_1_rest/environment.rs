//! Environment variables.

use serde_json::Value;

use crate::{Machine, ends};

const CHECK: &str = "check gemm.toml --shape 3x5x7";

#[test]
fn the_cache_is_where_the_first_variable_that_is_set_says() {
    let machine = Machine::new();
    let variables =
        [("ASCEND_GEMM_CACHE", "own"), ("XDG_CACHE_HOME", "xdg/ascend-gemm"), ("HOME", "home/.cache/ascend-gemm")];
    for (first, (_, cache)) in variables.iter().enumerate() {
        let mut check = machine.ascend_gemm(CHECK);
        for (index, (name, path)) in variables.iter().enumerate() {
            match index < first {
                true => check.env_remove(name),
                false => check.env(name, machine.directory().join(path.split('/').next().unwrap())),
            };
        }
        assert!(!machine.directory().join(cache).exists());
        ends(0, &mut check);
        assert!(machine.directory().join(cache).read_dir().unwrap().next().is_some());
    }
}

#[test]
fn the_device_and_its_limits() {
    let machine = Machine::new();
    let on_npu = |line: &str, variables: &[(&str, &str)], status| {
        ends(status, machine.ascend_gemm(line).env("ASCEND_GEMM_DEVICE", "npu:0").envs(variables.iter().copied()))
    };
    let report: Value = serde_json::from_str(&on_npu(&format!("{CHECK} --json"), &[], 0)).unwrap();
    assert_eq!(report["device"], "npu:0");
    on_npu(CHECK, &[("ASCEND_GEMM_DEVICE", "gpu")], 2);

    on_npu(CHECK, &[("ASCEND_GEMM_CUBE_CORES", "10"), ("ASCEND_GEMM_TIMEOUT", "0")], 0);
    on_npu(CHECK, &[("ASCEND_GEMM_CUBE_CORES", "21")], 2);
    on_npu(CHECK, &[("ASCEND_GEMM_TIMEOUT", "soon")], 2);

    let (cann, not_cann) = (machine.cann().to_str().unwrap(), machine.directory().to_str().unwrap());
    on_npu(CHECK, &[("ASCEND_HOME_PATH", ""), ("ASCEND_TOOLKIT_HOME", cann)], 0);
    on_npu(CHECK, &[("ASCEND_HOME_PATH", not_cann), ("ASCEND_TOOLKIT_HOME", cann)], 3);
}
