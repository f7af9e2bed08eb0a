//! The chips that the simulator takes, and the limits that a shared host puts on a process.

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
