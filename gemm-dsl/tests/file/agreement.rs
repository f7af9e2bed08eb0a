//! A file and a derive that say the same give the same spec, and printing gives each back.

#![allow(dead_code)]

use gemm_dsl::*;

use crate::{ARGS, read, refusal};

/// Also checks that the spec prints as the attributes that it was derived from.
macro_rules! agree {
    ($test:ident, $file:expr, #[$derive:meta] $(#[kernel($($attribute:tt)*)])* struct $name:ident<$life:lifetime> $fields:tt) => {
        #[test]
        fn $test() {
            #[$derive]
            $(#[kernel($($attribute)*)])*
            struct $name<$life> $fields

            assert_eq!(read($file), $name::SPEC);
            assert_eq!(read(&$name::SPEC.to_toml()), $name::SPEC);
            let bare = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(bare(&$name::SPEC.to_attributes()), bare(stringify!($(#[kernel($($attribute)*)])*)));
        }
    };
}

agree! {
    only_the_matrices_are_required,
    ARGS,
    #[derive(Kernel)]
    struct Matmul<'a> { a: In<'a, f16>, b: In<'a, f16>, c: Out<'a, f16> }
}

agree! {
    a_grouped_linear_layer,
    r#"
    version = 1
    name = "linear"
    l1 = [128, 256, 256]
    l0 = [128, 256, 64]
    policy = { kind = "pingpong", stages = 2, unit_flag = true }
    swizzle = { offset = 3, direction = "auto" }
    padding = 256
    epilogue = "(alpha * acc + bias).relu()"

    [args]
    a = { type = "f16" }
    b = { type = "f16", layout = "column-major" }
    c = { type = "f16" }
    bias = { type = "f32", per = "column" }
    alpha = { type = "f32", per = "launch" }
    groups = { type = "i64", split = "m", list = "counts" }
    "#,
    #[derive(Kernel)]
    #[kernel(l1 = GemmShape<128, 256, 256>, l0 = GemmShape<128, 256, 64>, swizzle = IdentitySwizzle<3>, padding = 256)]
    #[kernel(policy = Pingpong, stages = 2, unit_flag = true)]
    #[kernel(epilogue = (alpha * acc + bias).relu())]
    struct Linear<'a> {
        a: In<'a, f16>,
        b: In<'a, f16, ColumnMajor>,
        c: Out<'a, f16>,
        bias: PerColumn<'a, f32>,
        alpha: f32,
        groups: Groups<'a, i64, SplitM, Counts>,
    }
}

agree! {
    a_deep_pipeline_with_atomics,
    r#"
    name = "deep"
    arch = "atlas-a2"
    l1 = [64, 64, 64]
    swizzle = { offset = 2, direction = "columns", panel = 8 }
    hf32 = true
    batched = true
    epilogue = "acc + c"
    args = { a = "f32", b = "f32", c = { type = "f32", inout = true } }

    [policy]
    kind = "preload"
    a_stages = 3
    b_stages = 2
    a_depth = 64
    b_depth = 128
    l0_stages = 4
    l0c_stages = 2
    shuffle_k = true
    split_k = 4
    stream_k = false
    atomic = true
    bypass_l2 = true
    "#,
    #[derive(Kernel)]
    #[kernel(l1 = GemmShape<64, 64, 64>, swizzle = IdentitySwizzle<2, ColumnBands, 8>)]
    #[kernel(policy = Preload, a_stages = 3, b_stages = 2, a_depth = 64, b_depth = 128, l0_stages = 4, l0c_stages = 2,
             shuffle_k = true, split_k = 4, stream_k = false, atomic = true, bypass_l2 = true)]
    #[kernel(arch = AtlasA2, hf32 = true, batched = true, epilogue = acc + c)]
    struct Deep<'a> { a: In<'a, f32>, b: In<'a, f32>, c: InOut<'a, f32> }
}

agree! {
    gating_and_requantisation,
    r#"
    name = "experts"
    swizzle = "aswt"
    epilogue = "acc * channel * token"
    gated = "gate.silu() * up"

    [args]
    a = { type = "i8" }
    b = { type = "i8", layout = "fractal-nz-transposed" }
    c = { type = "i8" }
    channel = { type = "bf16", per = "column" }
    token = { type = "f32", per = "row" }
    scales = { type = "f32", per = "row", output = true }
    groups = { type = "i32", split = "m", list = "sparse" }
    "#,
    #[derive(Kernel)]
    #[kernel(swizzle = AswtSwizzle)]
    #[kernel(epilogue = acc * channel * token, gated = gate.silu() * up)]
    struct Experts<'a> {
        a: In<'a, i8>,
        b: In<'a, i8, FractalNzTransposed>,
        c: Out<'a, i8>,
        channel: PerColumn<'a, bf16>,
        token: PerRow<'a, f32>,
        scales: RowScales<'a>,
        groups: Groups<'a, i32, SplitM, Sparse>,
    }
}

agree! {
    lists_and_an_argument_named_like_a_keyword,
    r#"
    name = "lists"
    policy = { resident = "b" }
    epilogue = "acc + ref"

    [args]
    a = { type = "bf16", list = true }
    b = { type = "bf16", list = true }
    c = { type = "f32", list = true, layout = "column-major" }
    ref = { type = "f16", per = "element", layout = "column-major" }
    ends = { type = "i64", split = "k", list = "cumulative" }
    "#,
    #[derive(Kernel)]
    #[kernel(resident = b)]
    #[kernel(epilogue = acc + r#ref)]
    struct Lists<'a> {
        a: InList<'a, bf16>,
        b: InList<'a, bf16>,
        c: OutList<'a, f32, ColumnMajor>,
        r#ref: PerElement<'a, f16, ColumnMajor>,
        ends: Groups<'a, i64, SplitK, Cumulative>,
    }
}

#[test]
fn the_validator_speaks_for_the_file_too() {
    let built = read(ARGS).with_l1(Tile::new(128, 256, 512)).validate().unwrap_err();
    assert_eq!(refusal(&format!("# A comment.\nl1 = [128, 256, 512]\n{ARGS}")), format!("line 2: {built}"));
}

agree! {
    prologues_conditions_and_further_outputs,
    r#"
    name = "fused"
    swizzle = "|t, down, _| (t % down, t / down)"
    prologue = "a * gamma * ((a * a).row_mean() + 1e-6).rsqrt()"
    epilogue = "{ let x: f32 = acc * s; if x > 0.0 && !(x >= 6.0) { x } else { 0.1 * x } }"
    gated = "gate.gelu_erf() * up"
    interleaved = true

    [args]
    a = { type = "bf16", quantize = "int8", dynamic = false }
    b = "i8"
    c = "f16"
    gamma = { type = "bf16", per = "depth" }
    s = { type = "f32", per = "group" }
    pre = { type = "f16", per = "element", output = "acc * s" }
    norm = { type = "f32", per = "row", output = "(acc * acc).row_sum()" }
    "#,
    #[derive(Kernel)]
    #[kernel(swizzle = |tile, rows, columns| (tile % rows, tile / rows))]
    #[kernel(quantise = i8, dynamic = false,
        epilogue = if acc * s > 0.0 && !(acc * s >= 6.0) { acc * s } else { 0.1 * (acc * s) },
        gated = gate.gelu_erf() * up, interleaved = true)]
    #[kernel(prologue = a * gamma * ((a * a).row_mean() + 1e-6).rsqrt())]
    #[kernel(outputs(norm = (acc * acc).row_sum()))]
    #[kernel(outputs(pre = acc * s))]
    struct Fused<'a> {
        a: In<'a, bf16>,
        b: In<'a, i8>,
        c: Out<'a, f16>,
        gamma: PerDepth<'a, bf16>,
        s: PerGroup<'a, f32>,
        pre: Out<'a, f16>,
        norm: OutPerRow<'a, f32>,
    }
}
