//! `--cast` converts numbers, and never mistakes bits for them.

use crate::{C, Desk, F32_GEMM, header};

const SCALED: &str = "run scaled.toml --in a=a.npy --in b=b.npy --in s=s.npy --out c=c.npy";

/// `scaled.toml` multiplies each column by an `s` of this type.
fn desk(element: &str) -> Desk {
    let desk = Desk::new();
    let scale = format!("s = {{ type = '{element}', per = 'column' }}");
    desk.write("scaled.toml", format!("epilogue = 'acc * s'\n{F32_GEMM}{scale}"));
    desk
}

fn write_scales(desk: &Desk, descriptor: &str, values: [i64; 2]) {
    let size: usize = descriptor[2..].parse().unwrap();
    let data = values.map(|value| value.to_le_bytes()[..size].to_vec()).concat();
    desk.raw_npy("s.npy", &header(descriptor, false, &[2]), &data);
}

#[test]
fn the_bits_of_floats_in_an_integer_file_are_refused_by_name() {
    let (bits, negative) = (i64::from(0.0078125_f32.to_bits()), i64::from((-0.5_f32).to_bits() as i32));
    for (element, descriptor, values, cause) in [
        ("f32", "<i8", [bits, bits], "the bits of f32"),
        ("f32", "<u8", [0, bits | 1 << 46], "the bits of f32"),
        ("f32", "<i8", [negative, negative], "the bits of f32"),
        ("f16", "<i8", [bits, bits], "the bits of f32"),
        ("bf16", "<i4", [bits, bits], "the bits of f32"),
        ("bf16", "<u2", [0x3f80, 0xbc00], "the bits of bf16"),
    ] {
        let desk = desk(element);
        write_scales(&desk, descriptor, values);
        desk.refuses(&format!("{SCALED} --cast"), cause);
        let (_, errors) = desk.ends(2, SCALED);
        assert!(errors.contains(cause) && !errors.contains("--cast"), "{errors}");
    }
}

#[test]
fn integers_and_bools_are_cast_as_numbers() {
    for (element, descriptor, values) in [
        ("f32", "<i8", [3, -2]),
        ("f32", "<i8", [1 << 25, -(1 << 25)]),
        ("i32", "<i8", [1 << 30, 1 << 30]),
        ("f32", "<u2", [0, 255]),
        ("f32", "|b1", [1, 0]),
    ] {
        let desk = desk(element);
        write_scales(&desk, descriptor, values);
        desk.refuses(SCALED, "--cast converts it");
        desk.succeeds(&format!("{SCALED} --cast"));
        let expected: Vec<_> = C.iter().zip(values.iter().cycle()).map(|(sum, &scale)| sum * scale as f32).collect();
        assert_eq!(desk.read_npy::<f32>("c.npy").1, expected, "{descriptor}");
    }
}

#[test]
fn a_bool_mask_comes_from_safetensors_too() {
    let desk = desk("f32");
    let mask = safetensors::tensor::TensorView::new(safetensors::Dtype::BOOL, vec![2], &[0, 1]).unwrap();
    desk.write("s.safetensors", safetensors::serialize([("mask", mask)], None).unwrap());
    desk.succeeds(&format!("{} --cast", SCALED.replace("s.npy", "s.safetensors")));
    assert_eq!(desk.read_npy::<f32>("c.npy").1, [0.0, -1.0, 0.0, -1.0]);
}

#[test]
fn a_cast_that_would_fail_is_not_recommended() {
    let desk = desk("f16");
    desk.npy("s.npy", &[2], &[1.0, 7e4]);
    let (_, errors) = desk.ends(2, SCALED);
    assert!(errors.contains("too large for f16") && !errors.contains("--cast converts"), "{errors}");
}

#[test]
fn values_that_round_to_zero_get_a_warning() {
    let desk = desk("f16");
    desk.npy("s.npy", &[2], &[1e-9, 2e-9]);
    assert!(desk.ends(0, &format!("{SCALED} --cast")).1.contains("warning: s: 2 of 2 values are too small for f16"));

    desk.write("alpha.toml", format!("epilogue = 'acc * x'\n{F32_GEMM}x = {{ type = 'f16', per = 'launch' }}"));
    let (_, errors) = desk.ends(0, "run alpha.toml --in a=a.npy --in b=b.npy --set x=1e-9 --out c=c.npy");
    assert!(errors.contains("too small for f16"), "{errors}");
}

#[test]
fn floats_are_not_cast_to_fixpipes_scales() {
    let desk = Desk::new();
    let arguments = "a = 'i8'\nb = 'i8'\nc = 'f16'\ns = { type = 'i64', per = 'column' }";
    desk.write("scaled.toml", format!("epilogue = 'acc * s'\n[args]\n{arguments}"));
    write_scales(&desk, "<f4", [1.0_f32.to_bits().into(); 2]);
    desk.refuses(&format!("{SCALED} --cast"), "Fixpipe's scales are the bits of f32");
}
