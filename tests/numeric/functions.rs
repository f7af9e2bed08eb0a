//! Each method against f64 over all of f32's range, with the bounds of `docs/numerics.md` written out once more.

use gemm_dsl::ElementType::F32;
use gemm_dsl::{Expr, Role, bf16, f16};
use gemm_runtime::check::Problem;

use crate::{Rig, Signature, gemm, numbers};

/// The method, its true value, and the error that is allowed for an argument and that value.
type Method = (fn(Expr) -> Expr, fn(f64) -> f64, fn(f64, f64) -> f64);

fn half_to(power: i32) -> f64 {
    0.5_f64.powi(power)
}

/// 64 values in each binade of each sign, a fine grid where functions bend, and every tie.
fn arguments() -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(3);
    let binades = (64..255 * 64).map(|step: u32| f32::from_bits(step << 17 | rng.u32(..1 << 17)));
    let fine = (0..16_384).map(|step| step as f32 / 1024.0).chain((0..2048).map(|step| step as f32 / 16.0));
    let ends = [f32::MIN_POSITIVE, f32::MAX, 1.0_f32.next_down(), 1.0_f32.next_up(), 8_388_607.5, 65_520.0];
    binades.chain(fine).chain(ends).flat_map(|x| [f64::from(x), -f64::from(x)]).collect()
}

fn results(methods: &[Method], arguments: &[f64]) -> Vec<Vec<f64>> {
    let (names, x) = (["c", "d", "e", "f", "g"], Expr::ACC + Expr::input("x"));
    let spec = gemm(F32, F32).input("x", Role::PerColumn, F32).with_epilogue(methods[0].0(x));
    let further = names.iter().zip(methods).skip(1);
    let spec =
        further.fold(spec, |spec, (name, method)| spec.input(name, Role::Out, F32).with_output(name, method.0(x)));
    let n = arguments.len();
    let inputs = [("a", &[1, 0][..], &[0.0][..]), ("b", &[0, n], &[0.0]), ("x", &[n], arguments)];
    let outputs = Rig::new(&spec).run(&Problem::new(1, n, 0), &inputs);
    names[..methods.len()].iter().map(|name| numbers(&outputs[*name])).collect()
}

fn hold(methods: &[Method]) {
    let arguments = arguments();
    for (&(method, truth, allowed), found) in methods.iter().zip(results(methods, &arguments)) {
        for (&x, found) in arguments.iter().zip(found) {
            let expected = truth(x);
            let is_alike = found as f32 == expected as f32 || (found.is_nan() && expected.is_nan());
            // A subnormal has fewer bits, and may be flushed.
            let is_close = (found - expected).abs() <= allowed(x, expected.abs()) + half_to(126);
            assert!(is_alike || is_close, "{} of {x:e} is {found:e}, not {expected:e}", method(Expr::ACC));
        }
    }
}

const SMOOTH: [Method; 5] = [
    (Expr::erf, libm::erf, |_, y| half_to(21) * y),
    (
        Expr::gelu_erf,
        |x| x * libm::erfc(-x / 2_f64.sqrt()) / 2.0,
        |x, y| half_to(19) * (1.0 + x.min(0.0).powi(2) / 8.0) * y + half_to(119),
    ),
    (Expr::softplus, |x| x.max(0.0) + (-x.abs()).exp().ln_1p(), |_, y| half_to(20) * y + half_to(119)),
    (Expr::ln, f64::ln, |_, y| half_to(22) * y + half_to(23)),
    (Expr::rsqrt, |x| x.abs().sqrt().recip() + 0.0 * x.sqrt(), |_, y| half_to(21) * y),
];

#[test]
fn smooth_functions_keep_their_bounds() {
    hold(&SMOOTH);
}

#[test]
fn roundings_are_exact() {
    hold(&[
        (Expr::round, f64::round_ties_even, |_, _| 0.0),
        (Expr::floor, f64::floor, |_, _| 0.0),
        (Expr::ceil, f64::ceil, |_, _| 0.0),
        (Expr::to_f16, |x| f16::from_f32(x as f32).into(), |_, _| 0.0),
        (Expr::to_bf16, |x| bf16::from_f32(x as f32).into(), |_, _| 0.0),
    ]);
}

#[test]
fn quotients_and_logistic_functions_keep_their_bounds() {
    fn twice_u(x: f64) -> f64 {
        (8.0 / std::f64::consts::PI).sqrt() * (x + 0.044_715 * x.powi(3))
    }
    hold(&[
        (Expr::recip, |x| (x + 0.0).recip(), |_, y| half_to(22) * y),
        (Expr::sigmoid, |x| 1.0 / (1.0 + (-x).exp()), |_, y| half_to(20) * y + half_to(119)),
        (Expr::silu, |x| x / (1.0 + (-x).exp()), |_, y| half_to(20) * y + half_to(119)),
        (
            Expr::gelu,
            |x| x / (1.0 + (-twice_u(x)).exp()),
            |x, y| half_to(20) * (1.0 + (-twice_u(x)).max(0.0)) * y + half_to(119),
        ),
        (Expr::tanh, f64::tanh, |x, y| half_to(22) * y + half_to(20).min(x.abs().powi(3) / 3.0)),
    ]);
}

#[test]
fn infinities_give_the_limits_and_nan_stays() {
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let expected =
        [[1.0, -1.0, nan], [infinity, 0.0, nan], [infinity, 0.0, nan], [infinity, nan, nan], [0.0, nan, nan]];
    for (found, expected) in results(&SMOOTH, &[infinity, -infinity, nan]).iter().zip(expected) {
        assert!(found.iter().zip(expected).all(|(x, y)| *x == y || (x.is_nan() && y.is_nan())), "{found:?}");
    }
}
