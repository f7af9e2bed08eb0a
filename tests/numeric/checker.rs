//! The reference behind the sweeps must be able to fail, and must agree with plain arithmetic.

use gemm_dsl::ElementType::{F16, F32, I8};
use gemm_dsl::{Expr, KernelSpec, ListKind, Role, Split};
use gemm_runtime::ErrorKind;
use gemm_runtime::check::{Case, Fill, Problem, Tensors};

use crate::{Signature, gemm, naive, numbers, tensor};

/// A case, and its product by the schoolbook method.
fn case(spec: &KernelSpec, [m, n, k]: [usize; 3], fill: Fill) -> (Case, Vec<f64>) {
    let case = Case::new(spec, &Problem::new(m, n, k), fill, 1).unwrap();
    let product = naive(&numbers(&case.tensors()["a"]), &numbers(&case.tensors()["b"]), [m, n, k]);
    (case, product)
}

/// The case's outputs, holding these values.
fn outputs(case: &Case, values: &[(&str, &[f64])]) -> Tensors {
    let filled = |name: &str, values| tensor(case.tensors()[name].element(), case.tensors()[name].shape(), values);
    values.iter().map(|&(name, values)| (name.to_owned(), filled(name, values))).collect()
}

#[track_caller]
fn complaint(case: &Case, values: &[(&str, &[f64])]) -> String {
    let error = case.compare(&outputs(case, values)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Kernel);
    error.to_string()
}

#[test]
fn whole_numbers_allow_no_error_at_any_k() {
    let (case, mut c) = case(&gemm(F16, F32), [3, 5, 20_000], Fill::WholeNumbers);
    let accuracy = case.compare(&outputs(&case, &[("c", &c)])).unwrap();
    assert_eq!((accuracy.compared(), accuracy.exact(), accuracy.largest_error()), (15, 15, 0.0));
    c[7] = (c[7] as f32).next_up().into();
    assert!(complaint(&case, &[("c", &c)]).contains("1 of 15 elements are wrong; c[1, 2] is"));
}

#[test]
fn random_inputs_allow_the_documented_error_and_no_more() {
    let (case, c) = case(&gemm(F32, F32), [1, 1, 64], Fill::Random);
    let magnitudes = ["a", "b"].map(|name| case.tensors()[name].values().map(f64::abs).collect::<Vec<_>>());
    let tolerance = 64.0 * 2_f64.powi(-23) * naive(&magnitudes[0], &magnitudes[1], [1, 1, 64])[0];
    for sign in [-1.0, 1.0] {
        case.compare(&outputs(&case, &[("c", &[c[0] + sign * 0.95 * tolerance])])).unwrap();
        complaint(&case, &[("c", &[c[0] + sign * 1.05 * tolerance])]);
    }
    complaint(&case, &[("c", &[f64::NAN])]);
}

#[test]
fn outputs_that_were_never_written_fail() {
    for spec in [gemm(F16, F16), gemm(I8, gemm_dsl::ElementType::I32)] {
        let (case, _) = case(&spec, [2, 2, 0], Fill::Random);
        assert!(case.compare(case.tensors()).unwrap_err().to_string().contains("4 of 4 elements are wrong"));
    }
}

#[test]
fn gating_and_requantisation_follow_their_definitions() {
    let spec = gemm(F16, I8).input("scales", Role::RowScales, F32).with_gated(Expr::GATE.silu() * Expr::UP);
    let (case, acc) = case(&spec, [1, 16, 8], Fill::Random);
    let requantised = |gate: &[f64], up: &[f64]| {
        let row: Vec<_> = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
        let scale = row.iter().fold(0.0, |most, x| x.abs().max(most)) / 127.0;
        (row.iter().map(|x| x / scale).collect::<Vec<_>>(), scale)
    };
    let (c, scale) = requantised(&acc[..8], &acc[8..]);
    case.compare(&outputs(&case, &[("c", &c), ("scales", &[scale])])).unwrap();
    assert!(complaint(&case, &[("c", &c), ("scales", &[scale * 1.001])]).contains("scales[0] is"));
    complaint(&case, &[("c", &c.iter().map(|x| x.trunc()).collect::<Vec<_>>()), ("scales", &[scale])]);
    let (c, scale) = requantised(&acc[8..], &acc[..8]);
    complaint(&case, &[("c", &c), ("scales", &[scale])]);
}

#[test]
fn each_group_has_its_own_weights_and_later_rows_must_stay() {
    let spec = gemm(F16, F32).grouped(Split::M, ListKind::Counts);
    let with_rows = |m| Case::new(&spec, &Problem::new(m, 4, 8).with_groups(&[1, 1]), Fill::WholeNumbers, 1).unwrap();
    let case = with_rows(2);
    let (a, b) = (numbers(&case.tensors()["a"]), numbers(&case.tensors()["b"]));
    let own = [naive(&a, &b, [1, 4, 8]), naive(&a[8..], &b[32..], [1, 4, 8])].concat();
    case.compare(&outputs(&case, &[("c", &own)])).unwrap();
    complaint(&case, &[("c", &naive(&a, &b, [2, 4, 8]))]);
    assert!(complaint(&with_rows(3), &[("c", &[0.0])]).contains("row 2 of c lies past the last group"));
}
