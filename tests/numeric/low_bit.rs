//! Low-bit weights against values worked out from the formats' definitions, and not from the library's reference.

use gemm_dsl::ElementType::{F32, I4};
use gemm_dsl::{KernelSpec, f8e4m3};
use gemm_runtime::LaunchOptions;
use gemm_runtime::check::Problem;

use crate::{Rig, naive, numbers, tensor};

const WIDENED: [&str; 2] = ["policy = { widen = 'ring' }", "policy = { widen = 'once' }"];
const TO_FLOAT: &str = "epilogue = 'acc * 1.0'";

fn matrices(a: &str, b: &str, layout: &str) -> String {
    format!("a = '{a}'\nb = {{ type = '{b}', layout = '{layout}' }}\nc = 'f32'\n")
}

fn identity(side: usize) -> Vec<f64> {
    (0..side * side).map(|at| f64::from(at / side == at % side)).collect()
}

/// `c` for the raw bytes of `a` and of a column-major `b`.
fn from_bytes(rig: &Rig, [m, n, k]: [usize; 3], a: &[f64], b: &[u8]) -> Vec<f64> {
    let (stream, spec) = (&rig.stream, rig.kernel.spec());
    let [left, right] = ["a", "b"].map(|name| spec.argument(name).unwrap().element());
    let a = stream.upload_bytes(left, tensor(left, &[m, k], a).bytes()).unwrap();
    let (b, mut c) = (stream.upload_bytes(right, b).unwrap(), stream.zeros_as(F32, m * n).unwrap());
    let arguments =
        gemm_runtime::Arguments::new().matrix("a", &a, (m, k)).matrix("b", &b, (k, n)).matrix_mut("c", &mut c, (m, n));
    stream.launch_with(&rig.kernel, arguments, LaunchOptions::new()).unwrap();
    stream
        .download_bytes(&c)
        .unwrap()
        .chunks(4)
        .map(|word| f32::from_le_bytes(word.try_into().unwrap()).into())
        .collect()
}

#[test]
fn nibbles_are_twos_complement_with_the_low_one_first() {
    let bytes = 0xFEDC_BA98_7654_3210_u64.to_le_bytes();
    let expected: Vec<_> = (0..8).chain(-8..0).map(f64::from).collect();
    for (settings, a) in [("", "i8"), (WIDENED[0], "i8"), (WIDENED[0], "f16"), (WIDENED[1], "bf16")] {
        let rig = Rig::read(&format!("{settings}\n{TO_FLOAT}"), &matrices(a, "i4", "column-major"));
        assert_eq!(from_bytes(&rig, [16, 1, 16], &identity(16), &bytes), expected, "{settings} {a}");
    }
}

#[test]
fn a_code_less_its_zero_point_does_not_wrap() {
    let blocks =
        "bs = { type = 'f16', scales = 'b', block = [0, 1] }\nbz = { type = 'i4', zeros = 'b', block = [0, 1] }";
    for (settings, a) in [("", "i8"), ("", "i4"), ("", "f16"), (WIDENED[1], "bf16")] {
        let rig = Rig::read(settings, &(matrices(a, "i4", "column-major") + blocks));
        // The unsigned codes 3 and 0, with zero points 11 and 15, each less 8.
        let inputs: [(&str, &[usize], &[f64]); 4] = [
            ("a", &[1, 2], &[1.0, 0.0]),
            ("b", &[2, 2], &[-5.0, -8.0]),
            ("bs", &[1, 2], &[0.5, 1.0]),
            ("bz", &[1, 2], &[3.0, 7.0]),
        ];
        assert_eq!(numbers(&rig.run(&Problem::new(1, 2, 2), &inputs)["c"]), [-4.0, -15.0], "{settings} {a}");
    }
}

#[test]
fn the_last_group_may_be_short() {
    for (settings, a, b) in [("", "i8", "i8"), ("", "f16", "i4"), (WIDENED[1], "bf16", "i4"), ("", "i8", "i4")] {
        let rig = Rig::read(
            settings,
            &(matrices(a, b, "row-major") + "bs = { type = 'f32', scales = 'b', block = [32, 1] }"),
        );
        let scales = [[1.0; 16], [2.0; 16], [4.0; 16]].concat();
        let inputs: [(&str, &[usize], &[f64]); 3] =
            [("a", &[1, 80], &[1.0]), ("b", &[80, 16], &[1.0]), ("bs", &[3, 16], &scales)];
        assert_eq!(numbers(&rig.run(&Problem::new(1, 16, 80), &inputs)["c"]), [160.0; 16], "{settings} {a} {b}");
    }
}

#[test]
fn an_odd_row_of_nibbles_keeps_its_last_element_or_is_refused() {
    let problem = Problem::new(2, 17, 33);
    for layout in ["row-major", "column-major"] {
        Rig::read("", &matrices("f16", "i4", layout)).check(&problem, None);
        let rig = Rig::read(TO_FLOAT, &matrices("i8", "i4", layout));
        let error = gemm_runtime::check::check(&rig.stream, &rig.kernel, &problem, LaunchOptions::new()).unwrap_err();
        assert!(error.to_string().contains("even"), "{error}");
    }
}

#[test]
fn w4a8_is_exact_with_no_correction_term() {
    let rig = Rig::read("", "a = 'i8'\nb = { type = 'i4', layout = 'column-major' }\nc = 'i32'");
    assert_eq!(rig.kernel.spec().design().unwrap().method.element, I4);
    let product = |[m, k]: [usize; 2], a: &[f64]| {
        numbers(&rig.run(&Problem::new(m, 2, k), &[("a", &[m, k], a), ("b", &[k, 2], &[-8.0, 7.0])])["c"])
    };
    assert_eq!(product([1, 64], &[-128.0, -1.0, 0.0, 127.0]), [256.0, -224.0]);
    assert_eq!(product([1, 32], &[-128.0, -1.0, 0.0, 127.0]), [128.0, -112.0]);
    let every: Vec<_> = (-128..128).flat_map(|value| [f64::from(value), 0.0]).collect();
    assert_eq!(product([256, 2], &every), naive(&every, &[-8.0, 7.0, -8.0, 7.0], [256, 2, 2]));
}

/// The value of a code with these fields, if its exponent is not a special one.
fn by_definition(code: u8, exponent_bits: u32, mantissa_bits: u32) -> f64 {
    let (mantissa, exponent) =
        (code & ((1 << mantissa_bits) - 1), (code >> mantissa_bits) & ((1 << exponent_bits) - 1));
    let fraction = f64::from(mantissa) / f64::from(1 << mantissa_bits) + f64::from(exponent > 0);
    let magnitude = fraction * 2_f64.powi(i32::from(exponent.max(1)) - ((1 << (exponent_bits - 1)) - 1));
    if code >> (exponent_bits + mantissa_bits) == 1 { -magnitude } else { magnitude }
}

#[test]
fn every_code_of_the_narrow_floats_has_its_value() {
    let e4m3 = |code: u8| if code & 0x7f == 0x7f { f64::NAN } else { by_definition(code, 4, 3) };
    let e5m2 = |code: u8| gemm_dsl::f16::from_bits(u16::from(code) << 8).to_f64();
    let e2m1 = |code: u8| by_definition(code & 15, 2, 1);
    assert_eq!([0x00, 0x01, 0x7e].map(e4m3), [0.0, 1.0 / 512.0, 448.0]);
    assert_eq!([0, 1, 2, 3, 4, 5, 6, 7, 15].map(e2m1), [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -6.0]);
    let codes: Vec<u8> = (0..=255).collect();
    let formats =
        [("f8e4m3", vec![1.0], e4m3 as fn(u8) -> f64), ("f8e5m2", vec![1.0], e5m2), ("f4e2m1", vec![1.0, 0.0], e2m1)];
    for (element, a, value) in formats {
        for (settings, wide) in WIDENED.into_iter().zip(["f16", "bf16"]) {
            let rig = Rig::read(settings, &matrices(wide, element, "column-major"));
            for (code, found) in codes.iter().zip(from_bytes(&rig, [1, 256, a.len()], &a, &codes)) {
                assert!(
                    found == value(*code) || found.is_nan() && value(*code).is_nan(),
                    "{element} {code:#x}: {found}"
                );
            }
        }
    }
}

#[test]
fn e4m3_saturates() {
    let cast = [448.0, 464.0, 465.0, 1000.0, -1000.0].map(|value| f8e4m3::from_f64(value).to_f32());
    assert_eq!(cast, [448.0, 448.0, 448.0, 448.0, -448.0]);
}

#[test]
fn edge_blocks_may_be_short() {
    for (settings, layout) in WIDENED.into_iter().zip(["column-major", "row-major"]) {
        let rig = Rig::read(
            settings,
            &(matrices("bf16", "f8e4m3", layout) + "bs = { type = 'f32', scales = 'b', block = [128, 128] }"),
        );
        let inputs: [(&str, &[usize], &[f64]); 3] =
            [("a", &[1, 200], &[1.0]), ("b", &[200, 130], &[1.0]), ("bs", &[2, 2], &[1.0, 4.0, 2.0, 8.0])];
        let expected = [&[272.0; 128][..], &[1088.0; 2]].concat();
        assert_eq!(numbers(&rig.run(&Problem::new(1, 130, 200), &inputs)["c"]), expected);
    }
}

#[test]
fn scales_may_leave_the_range_of_f16() {
    let rig = Rig::read(
        "",
        &(matrices("bf16", "f4e2m1", "column-major") + "bs = { type = 'e8m0', scales = 'b', block = [32, 1] }"),
    );
    let scales = [-100, -30, 0, 30, 100].map(|exponent| 2_f64.powi(exponent));
    let inputs: [(&str, &[usize], &[f64]); 3] =
        [("a", &[1, 32], &[1.0]), ("b", &[32, 5], &[0.5]), ("bs", &[1, 5], &scales)];
    assert_eq!(numbers(&rig.run(&Problem::new(1, 5, 32), &inputs)["c"]), scales.map(|scale| 16.0 * scale));
}

#[test]
fn digits_keep_their_bound_beside_outliers_and_rows_of_zeros() {
    let ([m, n, k], mut rng) = ([6, 24, 320], fastrand::Rng::with_seed(17));
    let mut a: Vec<_> = (0..m * k).map(|_| f64::from(2.0 * rng.f32() - 1.0)).collect();
    a[..k].fill(0.0);
    for (row, outlier) in [(1, 100.0), (2, -1e4), (3, 2_f64.powi(40))] {
        a[row * k + 7 * row] = outlier;
    }
    a[4 * k..5 * k].iter_mut().for_each(|value| *value *= 2_f64.powi(-60));
    for (element, most) in [("i8", 127), ("i4", 7)] {
        let b: Vec<_> = (0..k * n).map(|_| f64::from(rng.i32(-most - 1..=most))).collect();
        let rig = Rig::read("digits = true", &matrices("f32", element, "column-major"));
        let found = numbers(&rig.run(&Problem::new(m, n, k), &[("a", &[m, k], &a), ("b", &[k, n], &b)])["c"]);
        let mut worst: f64 = 0.0;
        for (at, (found, exact)) in found.iter().zip(naive(&a, &b, [m, n, k])).enumerate() {
            let largest = a[at / n * k..][..k].iter().fold(0.0, |most, value| value.abs().max(most));
            let bound = largest / 60000.0 * b[at % n..].iter().step_by(n).map(|weight| weight.abs()).sum::<f64>();
            assert!((found - exact).abs() <= bound, "{element}: element {at} is {found}, not {exact}");
            worst = worst.max((found - exact).abs() / bound);
        }
        assert!(worst > 0.01, "{element}: these were not digits, or the bound says little");
    }
}

#[test]
fn nibbles_are_found_in_every_wave_of_rows() {
    let norm = "l1 = [16, 64, 64]\nepilogue = 'acc - acc.row_max()'";
    for a in ["i4", "i8"] {
        Rig::read(norm, &matrices(a, "i4", "column-major")).check(&Problem::new(300, 70, 130), 1);
    }
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let scales = |rest: &str| format!("bs = {{ type = 'f32', {rest} }}");
    for (settings, [a, b], more, cause) in [
        ("", ["f16", "i4"], scales("scales = 'b'"), "needs a `block`"),
        ("", ["f16", "i4"], scales("scales = 'b', block = [20, 1]"), "a multiple of 16"),
        ("", ["f16", "i4"], scales("scales = 'b', block = [65552, 1]"), "up to 32768"),
        ("", ["f16", "i4"], scales("scales = 'b', zeros = 'b', block = [0, 1]"), "not both"),
        ("", ["f16", "i4"], scales("per = 'row', block = [0, 1]"), "has a `block`"),
        ("", ["f16", "f16"], scales("scales = 'b', block = [32, 1]"), "8 bits or fewer"),
        ("", ["i8", "i4"], scales("zeros = 'a', block = [1, 0]"), "takes no zero points"),
        ("", ["i8", "i4"], scales("scales = 'a', block = [1, 32]"), "for each row or for all"),
        ("digits = true", ["f16", "f8e4m3"], String::new(), "`digits` cuts up a float `a`"),
        ("policy = { widen = 'never' }", ["f16", "i4"], String::new(), "unless `digits` is set"),
        ("policy = { widen = 'ring', stream_k = true }", ["f16", "i4"], String::new(), "widen once instead"),
        ("policy = { split_k = 2 }", ["i8", "i4"], scales("scales = 'b', block = [128, 1]"), "group by group"),
    ] {
        let text = format!("{settings}\n[args]\n{}{more}", matrices(a, b, "row-major"));
        let error = KernelSpec::from_toml(&text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
