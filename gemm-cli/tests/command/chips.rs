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

#[test]
fn two_mx_layers_chain_through_files() {
    let desk = Desk::new();
    let scales = |name, of, block| format!("{name} = {{ type = 'e8m0', scales = '{of}', block = {block} }}\n");
    let head = "arch = 'ascend-950'\n[args]\nb = 'f4e2m1'\n".to_owned() + &scales("ws", "b", "[32, 1]");
    let quantised = "a = { type = 'f32', quantise = 'f4e2m1', quantise_block = 32 }\nc = 'f4e2m1'\n";
    desk.write("first.toml", format!("{head}{quantised}{}", scales("ys", "c", "[1, 32]")));
    desk.write("second.toml", format!("{head}a = 'f4e2m1'\nc = 'f32'\n{}", scales("xs", "a", "[1, 32]")));
    desk.npy("a.npy", &[2, 2], &[4.0, 2.1, -12.0, 6.0]);
    desk.npy("b.npy", &[2, 2], &[1.0, 0.0, 0.0, 1.0]);
    desk.npy("ws.npy", &[1, 2], &[2.0; 2]);
    let run = |more: &str| format!("run --in b=b.npy --in ws=ws.npy --cast {more}");

    desk.succeeds(&run("first.toml --in a=a.npy --out c=h.safetensors --out ys=h.safetensors"));
    // 4 and 2 times 2; then -6 and 3 times 4.
    assert_eq!(desk.read_safetensor("h.safetensors", "c"), (vec![2, 2], vec![0x46, 0x5f]));
    assert_eq!(desk.read_safetensor("h.safetensors", "ys"), (vec![2, 1], vec![128, 129]));
    desk.succeeds(&run("second.toml --in a=h.safetensors:c --in xs=h.safetensors:ys --out c=c.npy"));
    assert_eq!(desk.read_npy("c.npy"), (vec![2, 2], vec![16.0_f32, 8.0, -48.0, 24.0]));

    desk.refuses(&run("first.toml --in a=a.npy --out c=h.npy --out ys=h.safetensors"), ".npy has no f4e2m1");
}
