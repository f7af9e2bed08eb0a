//! Every other spelling in a spec file.

use gemm_dsl::KernelSpec;

/// Each line lists words that mean the same in place of the `@` in `template`.
#[track_caller]
fn alike(template: &str, lines: &[&str]) {
    for line in lines {
        let read = |word| {
            KernelSpec::from_toml(&template.replace('@', word)).unwrap_or_else(|error| panic!("{word}: {error}"))
        };
        let specs: Vec<_> = line.split('|').map(read).collect();
        assert!(specs.iter().all(|spec| *spec == specs[0]), "{line}");
    }
}

#[test]
fn types() {
    alike(
        "epilogue = 'acc'\nargs = { a = '@', b = { dtype = '@' }, c = 'f32' }",
        &[
            "f16|fp16|float16|half|torch.float16|FP16",
            "bf16|bfloat16|torch.bfloat16",
            "f32|fp32|float32|float|torch.float32",
            "i8|int8|s8|torch.int8",
        ],
    );
    alike(
        "args = { a = 'f16', b = 'f16', c = 'f16', g = { type = '@', split = 'm', list = 'counts' } }",
        &["i32|int32|s32|torch.int32", "i64|int64|s64|torch.int64"],
    );
}

#[test]
fn arguments() {
    alike(
        "args = { a = 'f16', b = { type = 'f16', layout = '@' }, c = 'f16' }",
        &["row-major|row|nd|RowMajor", "column-major|col-major|column|col|column major", "fractal-nz|FRACTAL_NZ"],
    );
    alike(
        "epilogue = 'acc * s'\nargs = { a = 'f16', b = 'f16', c = 'f16', s = { type = 'f32', per = '@' } }",
        &["launch|tensor", "row|token", "column|col|channel"],
    );
    alike(
        "args = { a = 'f16', b = 'f16', c = 'f16', g = { type = 'i64', split = 'M', list = '@' } }",
        &["counts|count|sizes", "cumulative|cumsum"],
    );
    alike("@", &["[args]\na = 'f16'\nb = 'f16'\nc = 'f16'|\u{feff}[arguments]\r\nA = 'f16'\r\nB = 'f16'\r\nC = 'f16'"]);
}

#[test]
fn settings() {
    alike(
        "@\nargs = { a = 'f16', b = 'f16', c = 'f16' }",
        &[
            "arch = 'atlas-a2'|arch = 'atlas-a3'|arch = 'a2'|arch = 'A3'|arch = 'AtlasA2'",
            "l1 = [64, 128, 256]|L1 = '64x128x256'|l1 = '64 X 128 × 256'|l1 = '64, 128, 256'",
            "policy = 'pingpong'|policy = 'Ping-Pong'|policy.kind = 'pingpong'",
            "policy.unit_flag = false|policy.unit-flag = false|Policy.UnitFlag = false",
            "swizzle.direction = 'rows'|swizzle.direction = 'row'",
            "swizzle.direction = 'columns'|swizzle.direction = 'column'|swizzle.direction = 'cols'",
            "epilogue = 'acc.relu()'|epilogue = 'ACC.relu()'",
            "|version = 1|name = 'matmul'",
        ],
    );
}

#[test]
fn a_mistake_has_a_line_and_a_message() {
    let error = KernelSpec::from_toml("\nversion = 4000000000").unwrap_err();
    assert_eq!(error.line(), Some(2));
    assert!(error.to_string().contains(error.message()));
    assert_eq!(KernelSpec::from_toml(&" ".repeat(KernelSpec::MAX_TOML_BYTES + 1)).unwrap_err().line(), None);
}
