//! The samples that only Ascend 950 runs.

use super::{BY_ROWS, Problem, ROW_SCALES, SWIGLU, Sample, matrices, ragged, ragged_rows};

const TILES: &str = "l1 = [64, 64, 128]\nl0 = [64, 64, 64]";
const MX_A: &str = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }";
const MX_B: &str = "ws = { type = 'e8m0', scales = 'b', block = [32, 1] }";
const MX_B_ALONG_K: &str = "ws = { type = 'e8m0', scales = 'b', block = [32, 1], layout = 'column-major' }";
const MX_C: &str = "ys = { type = 'e8m0', scales = 'c', block = [1, 32] }";
const BLOCKS_OF_B: &str = "ws = { type = 'f32', scales = 'b', block = [128, 128] }";

fn sample(name: &str, settings: &[&str], arguments: &[&str], problem: Problem) -> Sample {
    super::sample(name, &[&["arch = 'ascend-950'"], settings].concat(), arguments, problem)
}

/// Two spans of scales, an odd number of blocks, and half a byte.
fn deep() -> Problem {
    Problem::new(70, 150, 2191)
}

pub(super) fn samples() -> Vec<Sample> {
    let quantised = |element: &str, block: u32| {
        format!("a = {{ type = 'bf16', quantise = '{element}', quantise_block = {block} }}")
    };
    let (fp8, fp4) =
        (matrices(["f8e4m3", "f8e4m3 column-major", "bf16"]), matrices(["f4e2m1", "f4e2m1 column-major", "bf16"]));
    let (biased, bias) = ("epilogue = 'acc + bias'", "bias = { type = 'bf16', per = 'column' }");
    vec![
        sample("fp8_mixed", &[TILES, biased], &[&matrices(["f8e5m2 column-major", "f8e4m3", "f32"]), bias], ragged()),
        sample(
            "fp8_fixpipe_scales",
            &[TILES, "epilogue = 'acc * channel'"],
            &[&fp8, "channel = { type = 'i64', per = 'column' }"],
            ragged(),
        ),
        sample(
            "fp8_by_rows",
            &[TILES],
            &["a = { type = 'f16', quantise = 'f8e4m3' }\nb = 'f8e4m3'\nc = 'f8e4m3'", ROW_SCALES],
            ragged(),
        ),
        sample(
            "fp8_in_blocks",
            &[TILES],
            &[&fp8, "xs = { type = 'f32', scales = 'a', block = [1, 128] }", BLOCKS_OF_B],
            Problem::new(70, 150, 1211),
        ),
        sample(
            "fp8_blocks_chained",
            &[TILES.replace("64, 64,", "64, 128,").as_str()],
            &[
                &quantised("f8e4m3", 128),
                "b = 'f8e4m3'\nc = 'f8e4m3'",
                BLOCKS_OF_B,
                "ys = { type = 'f32', scales = 'c', block = [1, 128] }",
            ],
            ragged(),
        ),
        sample("mxfp8", &[TILES, biased], &[&matrices(["f8e4m3", "f8e4m3", "bf16"]), MX_A, MX_B, bias], deep()),
        sample("mxfp4_on_cube", &[TILES, "policy = 'preload'"], &[&fp4, MX_A, MX_B_ALONG_K], deep()),
        sample("mxfp4_transposed", &[TILES], &[&matrices(["f4e2m1 column-major", "f4e2m1", "f32"]), MX_B], ragged()),
        sample(
            "mxfp8_by_mxfp4",
            &[TILES],
            &[&matrices(["f8e4m3", "f4e2m1 column-major", "bf16"]), MX_A, MX_B],
            ragged(),
        ),
        sample(
            "mxfp8_experts",
            &[TILES, SWIGLU, "interleaved = true\nswizzle = 'aswt'"],
            &[&matrices(["f8e4m3", "f8e4m3 fractal-nz", "f8e4m3"]), MX_A, MX_B, MX_C, BY_ROWS],
            ragged_rows(),
        ),
        sample(
            "mxfp4_chained",
            &[TILES],
            &[&quantised("f4e2m1", 32), "b = 'f4e2m1'\nc = 'f4e2m1'", MX_B, MX_C],
            ragged(),
        ),
    ]
}
