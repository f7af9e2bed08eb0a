//! Conditions, row reductions, further outputs and inputs per group, on values that were worked out by hand.

use gemm_codegen::generate;
use gemm_dsl::{KernelSpec, PolicyKind, Tile};
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::{ErrorKind, LaunchOptions};

use crate::{Rig, numbers};

const FLOATS: &str = "a = 'f32'\nb = 'f32'\nc = 'f32'";

/// `c` and a further output `d`, for one row whose `acc` is `values`.
fn row(rig: &Rig, values: &[f64]) -> [Vec<f64>; 2] {
    let n = values.len();
    let outputs = rig.run(&Problem::new(1, n, 1), &[("a", &[1, 1], &[1.0]), ("b", &[1, n], values)]);
    ["c", "d"].map(|name| outputs.get(name).map(numbers).unwrap_or_default())
}

fn with_output(epilogue: &str, per: &str, output: &str) -> Rig {
    Rig::read(
        &format!("epilogue = '{epilogue}'"),
        &format!("{FLOATS}\nd = {{ type = 'f32', per = '{per}', output = '{output}' }}"),
    )
}

#[test]
fn the_exact_gelu_is_not_the_tanh_form() {
    let rig = with_output("acc.gelu_erf()", "element", "0.5 * acc * (1.0 + (acc * 0.70710678).erf())");
    for found in row(&rig, &[-2.7; 16]).concat() {
        assert!((found + 0.009_361).abs() < 5e-7, "{found}");
    }
}

#[test]
fn a_nan_in_the_branch_not_taken_never_shows() {
    let rig = with_output(
        "if acc > 0.0 { acc.sqrt() } else { (-acc).sqrt() }",
        "element",
        "if acc == 0.0 { 7.0 } else { acc / acc }",
    );
    assert_eq!(row(&rig, &[4.0, -9.0, 0.0]), [[2.0, 3.0, 0.0], [1.0, 1.0, 7.0]]);
}

#[test]
fn only_unequal_holds_for_a_nan() {
    let bits = ["<", "<=", ">", ">=", "==", "!="].iter().zip([1, 2, 4, 8, 16, 32]);
    let sum: Vec<_> = bits.map(|(sign, bit)| format!("(if acc.sqrt() {sign} 2.0 {{ {bit} }} else {{ 0 }})")).collect();
    let rig = with_output(
        &sum.join(" + "),
        "element",
        "if !(acc.sqrt() < 2.0) && (acc < 5.0 || acc > 10.0) { 1 } else { 0 }",
    );
    assert_eq!(row(&rig, &[1.0, 4.0, 9.0, -1.0]), [[35.0, 26.0, 44.0, 32.0], [0.0, 1.0, 0.0, 1.0]]);
}

#[test]
fn what_expressions_share_is_computed_once() {
    let output = "d = { type = 'f32', per = 'element', output = 'acc.exp() - 1.0' }";
    let text = format!("epilogue = 'acc.exp() * acc.exp() + acc.exp()'\n[args]\n{FLOATS}\n{output}");
    assert_eq!(generate(&KernelSpec::from_toml(&text).unwrap()).unwrap().to_string().matches(" Exp(").count(), 1);
}

#[test]
fn a_reduction_spans_every_tile_and_no_padding() {
    let rig = with_output("acc - acc.row_max()", "row", "acc.row_sum() + acc.row_mean()");
    for n in [1, 63, 65, 2049, 9001] {
        let values: Vec<_> = (0..n).map(|column| if column == n - 1 { -1.0 } else { -3.0 }).collect();
        let ([c, d], sum) = (row(&rig, &values), 2.0 - 3.0 * n as f32);
        assert_eq!(c, values.iter().map(|x| x + 1.0).collect::<Vec<_>>());
        assert_eq!(d, [f64::from(sum + sum / n as f32)]);
    }
}

#[test]
fn softmax_is_one_line_and_survives_large_logits() {
    let rig = Rig::read("epilogue = '{ let e = (acc - acc.row_max()).exp(); e / e.row_sum() }'", FLOATS);
    assert_eq!(row(&rig, &[1e4, -1e4, 1e4, f64::NEG_INFINITY])[0], [0.5, 0.0, 0.5, 0.0]);
    rig.check(&Problem::new(9, 2500, 40), None);
}

#[test]
fn a_rows_sum_has_the_same_bits_in_any_batch_tile_and_block_count() {
    let base = *with_output("acc", "row", "acc.row_sum()").kernel.spec();
    let mut rng = fastrand::Rng::with_seed(5);
    let values: Vec<_> = (0..3001).map(|_| f64::from((rng.f32() - 0.5) * 10_f32.powi(rng.i32(-3..4)))).collect();
    let mut lanes = [0.0_f32; 64].to_vec();
    values.iter().enumerate().for_each(|(column, &value)| lanes[column % 64] += value as f32);
    while lanes.len() > 1 {
        lanes = lanes.chunks(2).map(|pair| pair[0] + pair[1]).collect();
    }
    for spec in [base, base.with_l1(Tile::new(16, 48, 16)).with_split_k(2), base.with_policy(PolicyKind::Preload)] {
        let rig = Rig::new(&spec);
        for m in [1, 45, 700] {
            let outputs = rig.run(&Problem::new(m, 3001, 1), &[("a", &[m, 1], &[1.0]), ("b", &[1, 3001], &values)]);
            assert_eq!(numbers(&outputs["d"]), vec![f64::from(lanes[0]); m]);
        }
    }
}

#[test]
fn an_output_that_would_be_skipped_is_refused() {
    let rig = with_output("acc", "row", "acc.row_sum()");
    let case = Case::new(rig.kernel.spec(), &Problem::new(3, 0, 5), Fill::Random, 0).unwrap();
    let error = case.check(&rig.stream, &rig.kernel, LaunchOptions::new()).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("`d` would not be written"), "{error}");
}

#[test]
fn a_check_judges_further_outputs_too() {
    let (rig, wrong) = (with_output("acc", "row", "acc.row_sum()"), with_output("acc", "row", "acc.row_sum() * 1.001"));
    let case = Case::new(rig.kernel.spec(), &Problem::new(3, 70, 5), Fill::Random, 0).unwrap();
    let error = case.check(&wrong.stream, &wrong.kernel, LaunchOptions::new()).unwrap_err();
    assert!(error.to_string().contains("d[0] is"), "{error}");
}

#[test]
fn each_expert_has_its_own_scale() {
    let arguments = "a = 'i8'\nb = 'i8'\nc = 'f16'\ns = { type = 'f32', per = 'group' }\n\
                     groups = { type = 'i64', split = 'm', list = 'counts' }";
    let (rig, problem) =
        (Rig::read("epilogue = 'acc * s'", arguments), Problem::new(5, 16, 32).with_groups(&[2, 0, 3]));
    for shape in [&[3][..], &[3, 1]] {
        let outputs =
            rig.run(&problem, &[("a", &[5, 32], &[1.0]), ("b", &[3, 32, 16], &[1.0]), ("s", shape, &[1.0, 2.0, 4.0])]);
        assert_eq!(numbers(&outputs["c"]), [vec![32.0; 32], vec![128.0; 48]].concat());
    }
}
