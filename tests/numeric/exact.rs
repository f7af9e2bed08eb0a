//! Results that step-by-step f32 arithmetic would get wrong.

use gemm_dsl::ElementType::{F16, F32, I8, I32};
use gemm_dsl::{Expr, KernelSpec, Role};
use gemm_runtime::check::Problem;

use crate::{Rig, Signature, gemm, numbers};

const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

fn scaled(epilogue: Expr) -> KernelSpec {
    let spec = gemm(F16, F16).role("c", Role::InOut).input("alpha", Role::Scalar, F32);
    spec.input("beta", Role::Scalar, F32).with_epilogue(epilogue)
}

fn on_ones(rig: &Rig, [a, alpha, beta]: [f64; 3], c: &[f64]) -> Vec<f64> {
    let inputs = [
        ("a", &[2, 16][..], &[a][..]),
        ("b", &[16, 16], &[1.0]),
        ("c", &[2, 16], c),
        ("alpha", &[], &[alpha]),
        ("beta", &[], &[beta]),
    ];
    numbers(&rig.run(&Problem::new(2, 16, 16), &inputs)["c"])
}

#[test]
fn a_launch_scalar_of_zero_hides_what_it_multiplies_as_in_blas() {
    let [acc, alpha, beta, c] = ["acc", "alpha", "beta", "c"].map(Expr::input);
    let blas = Rig::new(&scaled(alpha * acc + beta * c));
    assert_eq!(on_ones(&blas, [1.0, 1.0, 0.0], &NOT_FINITE), [16.0; 32]);
    assert_eq!(on_ones(&blas, [1.0, 1.0, -0.0], &NOT_FINITE), [16.0; 32]);
    assert_eq!(on_ones(&blas, [f64::NAN, 0.0, 2.0], &[3.0]), [6.0; 32]);
    assert!(on_ones(&blas, [1.0, 1.0, 1e-30], &NOT_FINITE).iter().all(|value| !value.is_finite()));

    // However the factor is written.
    let hidden = [c * beta * acc, -beta / alpha * (c + acc), (1.0 - alpha) * c, (alpha + -1.0) * c.abs(), 0.0 * c];
    let rig = Rig::new(&scaled(hidden.into_iter().fold(acc, Expr::add)));
    assert_eq!(on_ones(&rig, [1.0, 1.0, 0.0], &NOT_FINITE), [16.0; 32]);
    assert_eq!(on_ones(&rig, [1.0, 2.0, 1.0], &[2.0]), [16.0 + 32.0 - 9.0 - 2.0 + 2.0; 32]);
    rig.check(&Problem::new(40, 70, 33), None);
}

/// Every element of the product is 127 * 127 * 2049, which is odd and above 2^24.
const PRODUCT: f64 = 33_048_321.0;

fn on_large_sums(rig: &Rig, more: &[(&str, &[usize], &[f64])]) -> Vec<f64> {
    let operands = [("a", &[1, 2049][..], &[127.0][..]), ("b", &[2049, 16], &[127.0])];
    numbers(&rig.run(&Problem::new(1, 16, 2049), &[&operands, more].concat())["c"])
}

#[test]
fn a_constant_zero_may_hide_all_that_a_stage_loads() {
    let args = "a = 'f16'\nb = 'f16'\nc = 'f16'";
    for (settings, input) in [
        ("epilogue = '0 * acc + 1'", ""),
        (
            "epilogue = 'acc + 0 * y'\npolicy = { kind = 'pingpong', split_k = 2 }",
            "y = { type = 'f32', per = 'column' }",
        ),
        ("epilogue = 'acc * 0'\ngated = '(gate + up) * y'", "y = { type = 'f32', per = 'row' }"),
    ] {
        let spec = KernelSpec::from_toml(&format!("{settings}\n[args]\n{args}\n{input}")).unwrap();
        Rig::new(&spec).check(&Problem::new(256, 256, 64), 1);
    }
}

#[test]
fn an_i32_bias_is_added_before_the_sum_is_rounded() {
    let spec = gemm(I8, F32).input("bias", Role::PerColumn, I32).input("scale", Role::PerColumn, F32);
    let spec = spec.with_epilogue((Expr::ACC + Expr::input("bias")) * Expr::input("scale"));
    let small: Vec<_> = (0..16).map(f64::from).collect();
    for spec in [spec, spec.with_split_k(3)] {
        let rig = Rig::new(&spec);
        let with = |bias: &[f64]| on_large_sums(&rig, &[("bias", &[16], bias), ("scale", &[16], &[1.0])]);
        assert_eq!(with(&small.iter().map(|j| j - PRODUCT).collect::<Vec<_>>()), small);
        // A sum that leaves i32 does not wrap.
        let largest = f64::from(i32::MAX);
        assert_eq!(with(&[largest]), [f64::from((largest + PRODUCT) as f32); 16]);
    }
}

#[test]
fn a_zero_point_times_a_column_sum_cancels_exactly() {
    let spec = gemm(I8, F32).input("zero", Role::PerRow, I32).input("sums", Role::PerColumn, I32);
    let rig = Rig::new(&spec.with_epilogue(Expr::ACC - Expr::input("zero") * Expr::input("sums") + 3.0));
    let with = |zero: f64, sums: f64| on_large_sums(&rig, &[("zero", &[1], &[zero]), ("sums", &[16], &[sums])]);
    assert_eq!(with(127.0, 127.0 * 2049.0), [3.0; 16]);
    assert_eq!(with(-1e6, 1e6), [f64::from((1e12 + PRODUCT + 3.0) as f32); 16]);
}
