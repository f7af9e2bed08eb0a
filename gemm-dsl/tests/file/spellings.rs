//! A file as people save or type it gives the same spec as a clean one.

use crate::{ARGS, read};

const CLEAN: &str = r#"l1 = [64, 128, 256]
policy = { kind = "pingpong", unit_flag = false }
epilogue = "(acc + bias).relu()"

[args]
a = { type = "f16" }
b = { type = "f16", layout = "column-major" }
c = { type = "f32" }
bias = { type = "f32", per = "column" }
"#;

#[test]
fn other_spellings_mean_the_same() {
    for text in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', " \t\n\n  "),
        CLEAN.replace(' ', ""),
        CLEAN.replace('"', "'"),
        CLEAN.to_uppercase().replace("FALSE", "false").replace("BIAS =", "bias ="),
        CLEAN.replace("f16", "Half").replace("f32", "torch.float32").replace("type", "dtype"),
        CLEAN.replace("f16", " fp16 ").replace("column-major", "ColumnMajor").replace("\"column\"", "\"channel\""),
        CLEAN.replace("pingpong", "Ping-Pong").replace("unit_flag", "unit-flag"),
        CLEAN.replace("[64, 128, 256]", "\"64 x 128 x 256\""),
        CLEAN.replace("{ type = \"f16\" }", "\"float16\""),
        CLEAN.replace("bias = { type = \"f32\", per = \"column\" }", "[args.bias]\nper = \"col\"\ntype = \"f32\""),
    ] {
        assert_eq!(read(&text), read(CLEAN), "{text}");
    }
}

#[test]
fn short_forms_stand_for_long_ones() {
    for (short, long) in [
        ("policy = \"preload\"", "policy = { kind = \"preload\" }"),
        ("padding = true", "padding = 256"),
        ("padding = false", ""),
        ("swizzle = { direction = \"rows\" }", "swizzle = { kind = \"identity\", offset = 3, direction = \"rows\" }"),
    ] {
        assert_eq!(read(&format!("{short}\n{ARGS}")), read(&format!("{long}\n{ARGS}")));
    }
}

#[test]
fn names_that_differ_in_case_stay_apart() {
    let spec = read(&format!("epilogue = \"acc * B\"\n{ARGS}B = {{ type = \"f32\", per = \"row\" }}"));
    assert!(spec.epilogue().reads("B") && spec.arguments().len() == 4);
}
