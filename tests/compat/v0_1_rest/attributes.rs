//! Every attribute and field type of the derive says what the builder and the spec file say.

#![allow(dead_code)]

use gemm_dsl::{
    AswtSwizzle, Auto, AutoBands, ColumnBands, ColumnMajor, Cumulative, Direction, Expr, FractalNzTransposed,
    GemmShape, Groups, IdentitySwizzle, In, InList, InOut, Kernel, KernelSpec, Operand, Out, OutList, PerElement,
    PolicyKind, RowBands, RowMajor, Small, Sparse, SplitK, SplitM, Tile, TileOrder, bf16, f16,
};

fn read(text: &str) -> KernelSpec {
    KernelSpec::from_toml(text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

const DEPTH: u32 = 64;

#[derive(Kernel)]
#[kernel(name = "deep", l1 = GemmShape<64, 64, DEPTH>, swizzle = IdentitySwizzle<2, ColumnBands, 8>, padding)]
#[kernel(stages = 2, a_stages = 3, b_stages = 2, a_depth = DEPTH, b_depth = 2 * DEPTH, l0_stages = 4, l0c_stages = 2)]
#[kernel(unit_flag = false, shuffle_k, split_k = 4, stream_k = false, atomic, bypass_l2, hf32, batched = true)]
#[kernel(epilogue = acc + c)]
struct Everything<'a> {
    a: In<'a, f32, ColumnMajor>,
    b: In<'a, f32, RowMajor>,
    c: InOut<'a, f32>,
}

#[test]
fn every_setting() {
    let args =
        "args = { a = { type = 'f32', layout = 'column-major' }, b = 'f32', c = { type = 'f32', inout = true } }";
    let file = read(&format!(
        "name = 'deep'\nl1 = [64, 64, 64]\nswizzle = {{ kind = 'identity', offset = 2, direction = 'columns', panel = 8 }}\n\
         padding = true\nhf32 = true\nbatched = true\nepilogue = 'acc + c'\n{args}\n\
         [policy]\nstages = 2\na_stages = 3\nb_stages = 2\na_depth = 64\nb_depth = 128\nl0_stages = 4\nl0c_stages = 2\n\
         unit_flag = false\nshuffle_k = true\nsplit_k = 4\nstream_k = false\natomic = true\nbypass_l2 = true"
    ));
    let built = (file.arguments().iter().copied().fold(KernelSpec::new("other"), KernelSpec::with_argument))
        .with_name("deep")
        .with_l1(Tile::new(64, 64, 64))
        .with_swizzle(TileOrder::identity(2, Direction::Columns).with_panel(8))
        .with_padding(256)
        .with_stages(2)
        .with_a_stages(3)
        .with_b_stages(2)
        .with_a_depth(64)
        .with_b_depth(128)
        .with_l0_stages(4)
        .with_l0c_stages(2)
        .with_unit_flag(false)
        .with_shuffle_k(true)
        .with_split_k(4)
        .with_stream_k(false)
        .with_atomic(true)
        .with_bypass_l2(true)
        .with_hf32(true)
        .with_batched(true)
        .with_epilogue(Expr::ACC + Expr::input("c"));
    assert_eq!([Everything::SPEC, file, read(&built.to_toml())], [built; 3]);
    assert!(built.is_hf32() && built.is_batched() && built.to_attributes().contains("split_k = 4"));
}

macro_rules! plain {
    ($($attribute:tt)*) => {{
        #[derive(Kernel)]
        #[kernel($($attribute)*)]
        struct Matmul<'a> {
            a: In<'a, f16>,
            b: In<'a, f16>,
            c: Out<'a, f16>,
        }
        Matmul::SPEC
    }};
}

#[test]
fn every_policy_swizzle_and_operand() {
    let plain = plain!();
    let bands = |direction| plain.with_swizzle(TileOrder::identity(5, direction));
    for (derived, built, text) in [
        (plain!(policy = Small), plain.with_policy(PolicyKind::Small), "policy = 'small'"),
        (plain!(policy = Auto), plain.with_policy(PolicyKind::Auto), "policy = 'auto'"),
        (plain!(resident = a), plain.with_resident(Operand::A), "policy.resident = 'a'"),
        (plain!(resident = b), plain.with_resident(Operand::B), "policy.resident = 'b'"),
        (plain!(stream_k), plain.with_stream_k(true), "policy.stream_k = true"),
        (plain!(unit_flag), plain.with_unit_flag(true), "policy.unit_flag = true"),
        (plain!(padding = 64), plain.with_padding(64), "padding = 64"),
        (plain, plain, "padding = false"),
        (plain!(swizzle = AswtSwizzle), plain.with_swizzle(TileOrder::ASWT), "swizzle = 'aswt'"),
        (plain!(swizzle = IdentitySwizzle), plain.with_swizzle(plain.swizzle()), "swizzle = 'identity'"),
        (plain!(swizzle = IdentitySwizzle<5, AutoBands>), bands(Direction::Auto), "swizzle.offset = 5"),
        (
            plain!(swizzle = IdentitySwizzle<5, RowBands>),
            bands(Direction::Rows),
            "swizzle = { offset = 5, direction = 'rows' }",
        ),
    ] {
        assert_eq!([derived, read(&format!("{text}\nargs = {{ a = 'f16', b = 'f16', c = 'f16' }}"))], [built; 2]);
    }
}

#[derive(Kernel)]
#[kernel(epilogue = { let x = -acc / low + residual; x.clamp(low, high) - 0.5 })]
struct WeightGradients<'a> {
    a: InList<'a, bf16>,
    b: InList<'a, bf16>,
    c: OutList<'a, f32, ColumnMajor>,
    residual: PerElement<'a, f16, ColumnMajor>,
    low: f16,
    high: bf16,
    ends: Groups<'a, i32, SplitK, Cumulative>,
}

#[derive(Kernel)]
struct WideExperts<'a> {
    a: In<'a, bf16>,
    b: In<'a, i8, FractalNzTransposed>,
    c: Out<'a, bf16>,
    groups: Groups<'a, i64, SplitM, Sparse>,
}

#[test]
fn every_field_type() {
    let gradients = "name = 'weight_gradients'\n\
        epilogue = '{ let x = -acc / low + residual; x.clamp(low, high) - 0.5 }'\n[args]\n\
        a = { type = 'bf16', list = true }\nb = { type = 'bf16', list = true }\n\
        c = { type = 'f32', list = true, layout = 'column-major' }\n\
        residual = { type = 'f16', per = 'element', layout = 'column-major' }\n\
        low = { type = 'f16', per = 'launch' }\nhigh = { type = 'bf16', per = 'launch' }\n\
        ends = { type = 'i32', split = 'k', list = 'cumulative' }";
    let experts = "name = 'wide_experts'\n[args]\na = 'bf16'\nb = { type = 'i8', layout = 'fractal-nz-transposed' }\n\
        c = 'bf16'\ngroups = { type = 'i64', split = 'm', list = 'sparse' }";
    assert_eq!([read(gradients), read(experts)], [WeightGradients::SPEC, WideExperts::SPEC]);
}
