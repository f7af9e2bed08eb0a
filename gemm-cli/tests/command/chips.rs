//! Each command takes its chip from the spec.

use serde_json::Value;

use crate::{C, Desk, F32_GEMM};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("950.toml", format!("arch = 'ascend-950'\n{F32_GEMM}"));
    desk
}

#[test]
fn the_default_chip_is_one_of_the_specs_architecture() {
    let desk = desk();
    for (line, soc) in [
        ("check 950.toml --shape 8x8x8", "950PR_9589"),
        ("profile 950.toml --shape 8x8x8", "950PR_9589"),
        ("profile 950.toml --shape 8x8x8 --soc ascend950pr_957B", "950PR_957b"),
        ("profile gemm.toml --shape 8x8x8", "910B3"),
        ("run 950.toml --in a=a.npy --in b=b.npy --out c=c.npy", "950PR_9589"),
    ] {
        let report: Value = serde_json::from_str(&desk.succeeds(&format!("{line} --json"))).unwrap();
        assert_eq!(report["soc"], soc, "{line}");
    }
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], C.to_vec()));
}

#[test]
fn a_chip_of_the_other_architecture_is_refused() {
    let desk = desk();
    for command in [
        "check --shape 8x8x8",
        "profile --shape 8x8x8",
        "tune --shape 8x8x8",
        "run --in a=a.npy --in b=b.npy --out c=c.npy",
    ] {
        desk.refuses(
            &format!("{command} 950.toml --soc 910B4"),
            "for ascend-950, but --soc is a 910B4, which is atlas-a2",
        );
        desk.refuses(&format!("{command} gemm.toml --soc 950PR_9579"), "or give a chip such as --soc 910B3");
    }
}
