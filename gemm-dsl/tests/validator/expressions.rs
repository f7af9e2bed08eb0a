//! The rules of conditions, reductions, further outputs, prologues, two weights and swizzles, each broken alone.

use gemm_dsl::{Expr, KernelSpec};

const HALVES: &str = "a = 'f16'; b = 'f16'; c = 'f16'";
const QUANTISED: &str = "a = { type = 'f16', quantise = 'i8' }; b = 'i8'";
const SWIGLU: &str = "gated = 'gate.silu() * up'";

/// Lines are joined by semicolons.
#[track_caller]
fn refused(settings: &str, arguments: &[&str], words: &str) {
    let text = format!("{settings}\n[args]\n{}", arguments.join("\n")).replace("; ", "\n");
    let error = KernelSpec::from_toml(&text).expect_err(words);
    assert!(error.message().contains(words) && error.line().is_some(), "{error:?}");
}

fn output(per: &str, expression: &str) -> String {
    format!("d = {{ type = 'f32', per = '{per}', output = '{expression}' }}")
}

#[test]
fn conditions_and_numbers_keep_their_places() {
    refused("epilogue = 'acc * (acc > 0)'", &[HALVES], "write `if .. { 1.0 } else { 0.0 }`");
    refused("epilogue = 'acc > 0'", &[HALVES], "uses a condition as a number");
    refused("epilogue = 'if acc { 1 } else { 0 }'", &[HALVES], "compare it");
    refused(&format!("epilogue = 'acc{}'", ".row_sum()".repeat(9)), &[HALVES], "more than 8 row reductions");
    let error = crate::gemm(gemm_dsl::ElementType::F16, gemm_dsl::ElementType::F16).with_epilogue(Expr::ACC % 2.0);
    assert!(error.validate().unwrap_err().message().contains("only a swizzle has `%`"));
}

#[test]
fn whole_rows_and_further_outputs() {
    let by_columns = "a = 'f16'; b = 'f16'; c = { type = 'f16', layout = 'column-major' }";
    refused("epilogue = 'acc.row_max()'", &[by_columns], "takes a row-major `c`");
    refused("epilogue = 'acc.row_max()'; policy = { stream_k = true }", &[HALVES], "use split_k");
    refused("", &[by_columns, &output("element", "acc")], "`d` must be column-major, as `c` is");
    refused("", &[HALVES, &output("row", "acc * acc")], "`acc` varies along the row");
    refused("", &[HALVES, &output("column", "acc")], "needs `per = \"element\"` or \"row\"");
    refused("", &[HALVES, &output("element", "acc + a")], "`d` cannot read `a`");
    refused("epilogue = 'acc + d'", &[HALVES, &output("element", "acc")], "repeat its expression");
    refused("", &[HALVES, "d = { type = 'i32', per = 'element', output = 'acc' }"], "f16, bf16, f32 or i8, not i32");
    let in_place = "a = 'f16'; b = 'f16'; c = { type = 'f32', inout = true }";
    refused(
        "epilogue = 'acc + c'; policy = { atomic = true }",
        &[in_place, &output("element", "acc")],
        "no further output",
    );
    let five: String = (0..5).map(|index| format!("d{index}{}\n", &output("element", "acc")[1..])).collect();
    let error = KernelSpec::from_toml(&format!("[args]\n{}\n{five}", HALVES.replace("; ", "\n"))).unwrap_err();
    assert!(error.message().contains("at most 4 further outputs"), "{error}");
}

#[test]
fn prologues() {
    let (depth, column) = ("x = { type = 'f32', per = 'depth' }", "x = { type = 'f32', per = 'column' }");
    refused("prologue = 'a * x'", &[HALVES, column], "use an input per depth");
    refused("epilogue = 'acc * x'", &[HALVES, depth], "read it in `prologue`");
    refused("", &[HALVES, depth], "the prologue never reads `x`");
    refused("prologue = 'a + acc'", &[HALVES], "cannot read `acc`");
    refused("prologue = '2.0'", &[HALVES], "never reads `a`");
    refused("prologue = '-a'", &["a = 'i8'; b = 'i8'; c = 'i32'"], "takes a float `a`");
    refused(
        "prologue = '-a'",
        &["a = { type = 'f16', layout = 'column-major' }; b = 'f16'; c = 'f16'"],
        "must be row-major",
    );
    refused(
        "prologue = '-a'",
        &[HALVES, "g = { type = 'i64', split = 'k', list = 'counts' }"],
        "groups along k cut up",
    );
    let lists =
        "a = { type = 'f16', list = true }; b = { type = 'f16', list = true }; c = { type = 'f16', list = true }";
    refused("prologue = 'a * x'", &[lists, depth], "independent products differ in k");
    refused("", &[QUANTISED, "c = 'i32'"], "`dynamic = false`");
    refused("", &["a = { type = 'f16', quantise = 'i8' }; b = 'f16'; c = 'f16'"], "so `b` must be that too");
    refused("", &["a = { type = 'f32', quantise = 'f16' }; b = 'f16'; c = 'f16'"], "not to f16");
    refused("", &["a = { type = 'f16', dynamic = true }; b = 'f16'; c = 'f16'"], "set `quantise` too");
    refused("", &["a = 'f16'; b = { type = 'f16', quantise = 'i8' }; c = 'f16'"], "only `a` takes `quantise`");
    refused("quantise = 'i8'", &[HALVES], "goes beside the type of `a`");
}

#[test]
fn gating() {
    refused("interleaved = true", &[HALVES], "set `gated` too");
    refused(SWIGLU, &[HALVES, "up = 'bf16'"], "must be declared as `b` is");
    refused(SWIGLU, &[HALVES, "up = 'f16'; third = 'f16'"], "not two");
    refused(&format!("{SWIGLU}; interleaved = true"), &[HALVES, "up = 'f16'"], "do not go with `interleaved`");
    refused(
        &format!("{SWIGLU}; epilogue = 'acc + bias'"),
        &[HALVES, "bias = 'f16'"],
        "make `bias` per launch, per row",
    );
}

#[test]
fn swizzles() {
    let place = |place: &str, words| refused(&format!("swizzle = '|t, r, c| {place}'"), &[HALVES], words);
    place("t % r", "must end in `(row, column)`");
    place("(t % r, t / m)", "`m` is not one of the closure's names");
    place("(t * 0.5, t)", "numbers are whole");
    place("(t.sqrt(), t)", "it has no `sqrt`");
    place("(t >> 1, t)", "to shift, multiply or divide");
    refused("swizzle = 'tile % rows'", &[HALVES], "is a closure");
}
