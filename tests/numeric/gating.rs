//! The ways in which checkpoints keep the gate and the up projection.

use gemm_runtime::check::Problem;

use crate::{Rig, numbers, whole_numbers};

const HALVES: &str = "a = 'f16'\nb = 'f16'\nc = 'f16'";
const SWIGLU: &str = "gated = 'gate.silu() * up'";

#[test]
fn interleaved_columns_are_pairs() {
    let b: Vec<_> = (0..16).flat_map(|up| [20.0, f64::from(up)]).collect();
    let rig = Rig::read(&format!("{SWIGLU}\ninterleaved = true"), HALVES);
    let outputs = rig.run(&Problem::new(1, 32, 1), &[("a", &[1, 1], &[1.0]), ("b", &[1, 32], &b)]);
    assert_eq!(numbers(&outputs["c"]), (0..16).map(|up| f64::from(20 * up)).collect::<Vec<_>>());
}

#[test]
fn a_column_input_of_gated_comes_after_the_activation() {
    let smooth: Vec<_> = (0..16).map(f64::from).collect();
    let rig = Rig::read(
        "gated = 'gate.silu() * up * smooth'",
        &format!("{HALVES}\nsmooth = {{ type = 'f32', per = 'column' }}"),
    );
    let outputs = rig.run(
        &Problem::new(2, 32, 16),
        &[("a", &[2, 16], &[1.0]), ("b", &[16, 32], &[1.0]), ("smooth", &[16], &smooth)],
    );
    assert_eq!(numbers(&outputs["c"]), smooth.iter().map(|x| 256.0 * x).collect::<Vec<_>>().repeat(2));
}

#[test]
fn two_weights_give_what_the_joined_one_does() {
    let (problem, a, gate, up) =
        (Problem::new(2, 32, 32), whole_numbers(64, 1), whole_numbers(512, 2), whole_numbers(512, 3));
    let joined: Vec<_> = gate.chunks(16).zip(up.chunks(16)).flat_map(|(gate, up)| [gate, up].concat()).collect();
    let whole = [("a", &[2, 32][..], &a[..]), ("b", &[32, 32], &joined)];
    let expected = Rig::read(SWIGLU, HALVES).run(&problem, &whole);
    let second = Rig::read(SWIGLU, &format!("{HALVES}\nup = 'f16'"));
    assert_eq!(second.run(&problem, &[whole[0], ("b", &[32, 16], &gate), ("up", &[32, 16], &up)]), expected);
    let listed = Rig::read(SWIGLU, "a = 'f16'\nb = { type = 'f16', list = true }\nc = 'f16'");
    assert_eq!(listed.run(&problem, &whole), expected);
}
