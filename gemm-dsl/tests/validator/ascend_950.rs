//! What Ascend 950 adds to the rules.

use gemm_dsl::{ArchKind, KernelSpec, Tile};

const FP8: &str = "a = 'f8e4m3'\nb = 'f8e4m3'\nc = 'bf16'";

fn read(settings: &str, arguments: &[&str]) -> Result<KernelSpec, String> {
    KernelSpec::from_toml(&format!("arch = 'ascend-950'\n{settings}\n[args]\n{}", arguments.join("\n")))
        .map_err(|error| error.to_string())
}

fn scales(name: &str, element: &str, of: &str, block: [u32; 2]) -> String {
    format!("{name} = {{ type = '{element}', scales = '{of}', block = {block:?} }}")
}

#[track_caller]
fn refused(settings: &str, arguments: &[&str], words: &str) {
    let error = read(settings, arguments).expect_err(words);
    assert!(error.contains(words), "{error}");
}

#[test]
fn default_tiles_fill_its_accumulator() {
    for (element, result, k) in [("f32", "f32", 64), ("bf16", "bf16", 128), ("i8", "i32", 256), ("f4e2m1", "f16", 512)]
    {
        let spec = read("", &[&format!("a = '{element}'\nb = '{element}'\nc = '{result}'")]).unwrap();
        assert_eq!((spec.l1(), spec.l0()), (Tile::new(256, 256, k), Tile::new(256, 256, k / 2)));
    }
    assert_eq!(read("", &[FP8, &scales("ws", "f32", "b", [128, 128])]).unwrap().l1(), Tile::new(128, 256, 256));
}

#[test]
fn a2_refuses_its_types_and_names_the_chip_that_has_them() {
    let on_a2 = |arguments| {
        read("epilogue = 'acc'", &[arguments]).unwrap().with_arch(ArchKind::AtlasA2).validate().unwrap_err()
    };
    for (arguments, subject) in [
        (FP8, "a"),
        ("a = { type = 'f16', quantise = 'fp8' }\nb = 'fp8'\nc = 'f16'", "a"),
        ("a = 'f16'\nb = 'f16'\nc = 'f4e2m1'", "c"),
    ] {
        let error = on_a2(arguments);
        assert!(error.subject() == subject && error.message().contains("for Ascend 950, set `arch`"), "{error:?}");
    }
}

#[test]
fn int4_is_widened_since_its_cube_lacks_it() {
    let nibbles = "a = 'i4'\nb = 'i4'\nc = 'i32'";
    assert!(read("", &[nibbles]).is_ok());
    refused("policy = { widen = 'never' }", &[nibbles], "a cube that lacks their type");
}

#[test]
fn operands_and_their_scales() {
    let (mx_a, mx_b) = (scales("xs", "e8m0", "a", [1, 32]), scales("ws", "e8m0", "b", [32, 1]));
    let (groups, blocks) = (scales("xs", "f32", "a", [1, 128]), scales("ws", "f32", "b", [128, 128]));
    refused("", &["a = 'f4e2m1'\nb = 'f8e4m3'\nc = 'f32'"], "a float of at most 4 bits");
    refused("", &["a = 'f8e4m3'\nb = 'i8'\nc = 'f32'"], "a float of at most 8 bits");
    refused("", &[FP8, &mx_a, &blocks], "so `ws` must be too: e8m0, with a block of [32, 1]");
    refused("", &[FP8, &groups, &scales("ws", "f32", "b", [64, 1])], "for 128 of k, so `ws` must be too");
    refused("", &["a = 'f8e4m3'\nb = 'f4e2m1'\nc = 'f32'", &blocks], "take only MX scales");
    refused("", &[FP8, &scales("ws", "f32", "b", [16, 1])], "a multiple of 32");
    refused("", &[FP8, &scales("xs", "f16", "a", [1, 128])], "groups of `a` are f32");
    refused("", &[FP8, &scales("xs", "f32", "a", [16, 128])], "blocks of one row");
    refused("", &["a = 'bf16'\nb = 'f8e4m3'\nc = 'f32'", &groups], "An `a` of 8-bit or 4-bit floats");
    refused("", &[FP8, "wz = { type = 'f32', zeros = 'b', block = [0, 1] }"], "no zero points");
    refused("", &[FP8, &blocks.replace(" }", ", layout = 'column-major' }")], "in an MX product may be column-major");
    refused("policy = 'small'", &[FP8, &mx_b], "use auto");
    refused("policy = { resident = 'b' }", &[FP8, &mx_b], "remove `resident`");
    refused("l1 = [64, 64, 96]", &[FP8, &mx_b], "multiples of 16, 32 and 64");
    refused("policy = { split_k = 2 }", &[FP8, &blocks], "group by group");
    refused("l1 = [256, 256, 128]\npolicy = { l0c_stages = 1 }", &[FP8, &blocks], "A tile of 128x256x128 fits");
    refused(
        "",
        &["a = 'f8e4m3'\nb = 'f8e4m3'\nc = { type = 'f32', layout = 'column-major' }", &blocks],
        "a row-major `c`",
    );
}

#[test]
fn quantising() {
    let prologue = |keys: &str| format!("a = {{ type = 'bf16', {keys} }}\nb = 'f4e2m1'\nc = 'f32'");
    refused("", &[&prologue("quantise = 'f4e2m1'")], "add `quantise_block = 32`");
    refused("", &[&prologue("quantise = 'f4e2m1', block = [1, 32]")], "write `quantise_block = 32`");
    refused("", &[&prologue("quantise = 'f8e4m3', quantise_block = 48")], "must be 32, which is MX, 64 or 128");
    refused("", &[&prologue("quantise = 'f8e4m3', quantise_block = 32, dynamic = false")], "no `dynamic = false`");
    refused("", &[&prologue("quantise_block = 32")], "takes `quantise`");
    refused("prologue = 'a * 2.0'", &[FP8], "an `a` of 16 or 32 bits");

    let (to_fp8, mx_c) = ("a = 'f16'\nb = 'f16'\nc = 'f8e4m3'", scales("ys", "e8m0", "c", [1, 32]));
    refused("", &[to_fp8], "takes an epilogue");
    refused("", &[FP8, &mx_c], "a row-major `c` of 8-bit or 4-bit floats");
    refused("", &[to_fp8, &scales("ys", "f16", "c", [1, 32])], "e8m0 or f32");
    refused("", &[to_fp8, &scales("ys", "f32", "c", [128, 128])], "[1, 32], [1, 64] or [1, 128]");
    refused("", &[to_fp8, &mx_c, "rows = { type = 'f32', per = 'row', output = true }"], "not two");
    refused("l1 = [64, 48, 64]", &[to_fp8, &mx_c], "multiples of 16, 32 and 16");
}

#[test]
fn no_group_can_start_inside_a_byte() {
    let rest = "b = 'f4e2m1'\nc = 'f32'\ng = { type = 'i64', split = 'm', list = 'counts' }";
    refused("", &["a = { type = 'f4e2m1', layout = 'column-major' }", rest], "inside a byte");
    assert!(read("", &["a = { type = 'f4e2m1', layout = 'column-major', list = true }", rest]).is_ok());
    assert!(read("", &["a = 'f4e2m1'", rest]).is_ok());
}
