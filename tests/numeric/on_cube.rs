//! Epilogues that need no vector core: a bf16 bias, and scales in Fixpipe's format.

use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::{Expr, PolicyKind, Tile};
use gemm_runtime::check::{Case, Fill};

use super::*;

fn is_mixed(spec: &KernelSpec) -> bool {
    gemm_codegen::generate(spec).unwrap().units()[0].is_mixed()
}

fn biased() -> KernelSpec {
    gemm(Bf16, F32).input("bias", Role::PerColumn, Bf16).with_epilogue(Expr::ACC + Expr::input("bias"))
}

#[test]
fn a_bf16_bias_has_the_same_bits_on_the_cube_as_on_vector_cores() {
    // The deeper stages fill L1, which leaves no room for the bias.
    let (on_cube, on_vectors) = (biased(), biased().with_a_depth(512));
    assert_eq!([&on_cube, &on_vectors].map(is_mixed), [false, true]);
    let problem = Problem::new(130, 300, 700);
    let case = Case::new(&on_cube, &problem, Fill::Random, 1).unwrap();
    let [a, b, bias] = ["a", "b", "bias"].map(|name| numbers(&case.tensors()[name]));
    let inputs: [(_, &[_], &[_]); 3] = [("a", &[130, 700], &a), ("b", &[700, 300], &b), ("bias", &[300], &bias)];
    assert!(Rig::new(&on_cube).run(&problem, &inputs)["c"] == Rig::new(&on_vectors).run(&problem, &inputs)["c"]);
}

#[test]
fn a_tile_given_at_launch_may_fill_l1_despite_a_bf16_bias() {
    for (policy, tile) in [(PolicyKind::Auto, Tile::new(128, 128, 512)), (PolicyKind::Small, Tile::new(128, 128, 1024))]
    {
        let rig = Rig::new(&biased().with_policy(policy));
        check::check(&rig.stream, &rig.kernel, &Problem::new(130, 200, 1100), LaunchOptions::new().tile(tile)).unwrap();
    }
}

#[test]
fn fixpipe_reads_19_bits_of_a_scale() {
    let spec = gemm(I8, F16).input("bias", Role::PerColumn, I32).input("scale", Role::PerColumn, I64);
    let spec = spec.with_epilogue((Expr::ACC + Expr::input("bias")) * Expr::input("scale"));
    assert!(!is_mixed(&spec));
    // The vendor's packing also sets bit 46. The first scale acts as 1, and 0.1 as 819 / 8192.
    let words = [0x3f80_1fff_u64, 0x4000_3dcc_c000, 0x3dcc_cccd, (-0.5f32).to_bits().into()].map(|word| word as f64);
    let inputs: [(_, &[_], &[_]); 4] = [
        ("a", &[1, 2], &[64.0]),
        ("b", &[2, 4], &[16.0]),
        ("bias", &[4], &[-1.0, 0.0, 0.0, 2.0]),
        ("scale", &[4], &words),
    ];
    assert_eq!(numbers(&Rig::new(&spec).run(&Problem::new(1, 4, 2), &inputs)["c"]), [2047.0, 204.75, 204.75, -1025.0]);
}
