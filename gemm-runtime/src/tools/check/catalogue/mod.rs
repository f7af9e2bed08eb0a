//! One kernel for each path through the generator, with a small problem that takes it. The self-test, the snapshots,
//! the mutation run and the header check all read this list, so a new part of the generator needs one entry here.

mod ascend_950;

use gemm_dsl::{ArchKind, KernelSpec};

use super::Problem;

/// A named kernel, and a launch that is ragged along every axis.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The kernel.
    pub spec: KernelSpec,
    /// What to launch it on.
    pub problem: Problem,
    /// Few enough that a core takes several tiles, so that every ring wraps. `None` where the policy decides.
    pub blocks: Option<u32>,
}

impl Sample {
    /// Unique in the catalogue, and an identifier.
    pub fn name(&self) -> &str {
        self.spec.name()
    }
}

/// Every sample of every architecture, in a fixed order.
pub fn catalogue() -> Vec<Sample> {
    let common =
        [dense(), grouped(), pipelines(), epilogues(), quantised(), rows_and_outputs(), prologues(), low_bit()]
            .concat();
    let moved = common.iter().map(|sample| {
        let spec = sample.spec.with_name(&format!("{}_950", sample.name())).with_arch(ArchKind::Ascend950);
        Sample { spec, ..sample.clone() }
    });
    common.iter().cloned().chain(moved).chain(ascend_950::samples()).collect()
}

/// Four steps of k through L1 and seven through L0, on the 3 x 3 tiles of [`ragged`].
const TILES: &str = "l1 = [32, 64, 64]\nl0 = [32, 64, 32]";

const HALVES: &str = "a = 'f16'\nb = 'f16'\nc = 'f16'";
const BIAS: &str = "bias = { type = 'f32', per = 'column' }";
const BY_ROWS: &str = "groups = { type = 'i64', split = 'm', list = 'counts' }";
const SCALES: &str = "channel = { type = 'f32', per = 'column' }\ntoken = { type = 'f32', per = 'row' }";
const DEQUANTISE: &str = "epilogue = 'acc * channel * token'";
const SWIGLU: &str = "gated = 'gate.silu() * up'";
const ROW_SCALES: &str = "scales = { type = 'f32', per = 'row', output = true }";

fn ragged() -> Problem {
    Problem::new(70, 150, 211)
}

/// Groups of one row, of none and of several tiles, with rows left over.
fn ragged_rows() -> Problem {
    ragged().with_groups(&[1, 0, 45, 21])
}

fn ragged_depth() -> Problem {
    Problem::new(40, 70, 211).with_groups(&[140, 0, 1, 67])
}

/// `settings` and `arguments` are lines of a spec file.
fn sample(name: &str, settings: &[&str], arguments: &[&str], problem: Problem) -> Sample {
    let text = format!("name = '{name}'\n{}\n[args]\n{}", settings.join("\n"), arguments.join("\n"));
    let spec = KernelSpec::from_toml(&text).unwrap_or_else(|error| panic!("the sample {name} is invalid: {error}"));
    Sample { spec, problem, blocks: (!spec.policy().has_run_time_tiles()).then_some(2) }
}

/// `a`, `b` and `c`, each as its type and then its layout, if that is not row-major.
fn matrices(abc: [&str; 3]) -> String {
    let line = |(name, matrix): (&str, &str)| {
        let (element, layout) = matrix.split_once(' ').unwrap_or((matrix, "row-major"));
        format!("{name} = {{ type = '{element}', layout = '{layout}' }}\n")
    };
    ["a", "b", "c"].into_iter().zip(abc).map(line).collect()
}

fn dense() -> Vec<Sample> {
    let plain = |name, abc| sample(name, &[TILES], &[&matrices(abc)], ragged().with_gap(3));
    vec![
        sample("default_f16", &[], &[HALVES], Problem::new(257, 260, 530)),
        plain("dense_f16", ["f16", "f16", "f16"]),
        plain("dense_bf16_transposed", ["bf16 column-major", "bf16 column-major", "bf16"]),
        plain("dense_f32", ["f32", "f32", "f32"]),
        plain("dense_f32_transposed", ["f32 column-major", "f32 column-major", "f32"]),
        sample("dense_hf32", &[TILES, "hf32 = true"], &[&matrices(["f32"; 3])], ragged()),
        plain("dense_i8", ["i8", "i8", "i32"]),
        plain("dense_i8_transposed", ["i8 column-major", "i8 column-major", "i32"]),
        plain("column_major_c", ["f16", "f16 column-major", "f32 column-major"]),
        plain("nz_f16", ["f16", "f16 fractal-nz", "f16"]),
        plain("nz_i8_transposed", ["i8", "i8 fractal-nz-transposed", "i32"]),
        sample("bias_relu", &[TILES, "epilogue = '(acc + bias).relu()'"], &[HALVES, BIAS], ragged()),
        sample(
            "bias_bf16",
            &[TILES, "epilogue = 'acc + bias'"],
            &[&matrices(["bf16"; 3]), "bias = { type = 'bf16', per = 'column' }"],
            ragged(),
        ),
        sample("batched", &[TILES, "batched = true"], &[HALVES], ragged().with_batch(2).with_broadcast("b")),
        sample("padded", &[TILES, "padding = 256"], &[HALVES], ragged()),
        sample("small", &["policy = 'small'"], &[HALVES], Problem::new(33, 150, 211)),
        sample("auto", &["policy = 'auto'"], &[&matrices(["f16", "f16 column-major", "f16"])], ragged()),
    ]
}

fn grouped() -> Vec<Sample> {
    let lists =
        "a = { type = 'f16', list = true }\nb = { type = 'f16', list = true }\nc = { type = 'f16', list = true }";
    let packed = matrices(["bf16", "bf16 fractal-nz", "bf16"]);
    let cumulative = "groups = { type = 'i32', split = 'm', list = 'cumulative' }";
    let sparse = "groups = { type = 'i64', split = 'm', list = 'sparse' }";
    let by_depth = "groups = { type = 'i64', split = 'k', list = 'cumulative' }";
    vec![
        sample("grouped_m", &[TILES], &[HALVES, BY_ROWS], ragged_rows()),
        sample(
            "grouped_m_nz_bias",
            &[TILES, "epilogue = 'acc + bias'", "policy = { bypass_l2 = true }"],
            &[&packed, BIAS, cumulative],
            ragged_rows(),
        ),
        sample("grouped_m_sparse", &[TILES], &[HALVES, sparse], ragged_rows().with_group_order(&[3, 0, 2])),
        sample("grouped_m_lists", &[TILES], &[lists, BY_ROWS], ragged().with_groups(&[1, 0, 45, 24])),
        sample("grouped_k", &[TILES], &[&matrices(["f16 column-major", "f16", "f32"]), by_depth], ragged_depth()),
        sample("independent", &[TILES], &[lists], Problem::independent(&[[40, 70, 211], [0, 5, 9], [1, 130, 17]])),
    ]
}

fn pipelines() -> Vec<Sample> {
    let with = |name, setting| sample(name, &[TILES, setting], &[HALVES], ragged());
    let accumulated = "a = 'f16'\nb = 'f16'\nc = { type = 'f32', inout = true }";
    vec![
        with("one_stage", "policy = { stages = 1, unit_flag = false }"),
        with("three_stages", "policy = { stages = 3 }"),
        with("separate_depths", "policy = { a_stages = 2, a_depth = 128, b_stages = 4 }"),
        with("preload", "policy = 'preload'"),
        with("shuffle_k", "policy = { kind = 'preload', shuffle_k = true }"),
        with("resident_a", "policy = { resident = 'a' }"),
        with("resident_b", "policy = { resident = 'b' }"),
        sample(
            "two_accumulators",
            &["l1 = [32, 64, 64]\nl0 = [16, 32, 32]\npolicy = { l0c_stages = 2 }"],
            &[HALVES],
            ragged(),
        ),
        sample("grouped_preload", &[TILES, "policy = 'preload'"], &[HALVES, BY_ROWS], ragged_rows()),
        with("panels", "swizzle = { offset = 2, direction = 'rows', panel = 2 }"),
        with("own_swizzle", "swizzle = '|tile, rows, columns| (tile % rows, (tile / rows + tile % rows) % columns)'"),
        with("aswt", "swizzle = 'aswt'"),
        with("split_k", "policy = { split_k = 3 }"),
        with("stream_k", "policy = { stream_k = true }"),
        sample(
            "atomic",
            &[TILES, "epilogue = 'acc + c'\npolicy = { atomic = true, split_k = 2 }"],
            &[accumulated],
            ragged(),
        ),
    ]
}

fn epilogues() -> Vec<Sample> {
    let inputs = "alpha = { type = 'f32', per = 'launch' }\nrow = { type = 'f16', per = 'row' }\n\
                  column = { type = 'bf16', per = 'column' }\nresidual = { type = 'f16', per = 'element' }";
    let arithmetic = "epilogue = '(-(alpha * acc - row) / (column.abs() + 1.0)).clamp(-50.0, 50.0) + residual'";
    let functions = "epilogue = '{ let x = 0.125 * acc; x.sigmoid() + x.silu() + x.gelu() + x.tanh() \
                     + x.min(2.0).exp() + (x.relu() + 1.0).sqrt() + x.max(-1.0) }'";
    let in_place = "a = 'f16'\nb = 'f16'\nc = { type = 'f16', inout = true }\n\
                    alpha = { type = 'f32', per = 'launch' }\nbeta = { type = 'f16', per = 'launch' }";
    let clamped = "gated = 'gate.min(limit).silu() * up.clamp(-limit, limit)'";
    let limit = "limit = { type = 'f32', per = 'launch' }";
    let more_functions = "epilogue = '{ let x = 0.125 * acc; let y = x.abs() + 1.0; x.erf() + x.gelu_erf() + x.softplus() \
                          + y.ln() + y.rsqrt() + y.recip() + x.round() + x.floor() + x.ceil() + x.to_f16() + x.to_bf16() }'";
    let conditions =
        "epilogue = 'if acc > 1.0 && !(acc >= top) { acc.ln() } else if acc == 0.0 || acc < -top { top } else { 0.5 }'";
    let smoothed = "gated = 'gate.silu() * up * smooth'";
    let smooth = "smooth = { type = 'f16', per = 'column' }";
    let expert = "expert = { type = 'bf16', per = 'group' }";
    vec![
        sample("arithmetic", &[TILES, arithmetic], &[HALVES, inputs], ragged().with_gap(3)),
        sample("functions", &[TILES, functions], &[&matrices(["bf16", "bf16", "f32"])], ragged()),
        sample("in_place", &[TILES, "epilogue = 'alpha * acc + beta * c'"], &[in_place], ragged()),
        sample("gated", &[TILES, clamped], &[HALVES, limit], ragged()),
        sample("more_functions", &[TILES, more_functions], &[&matrices(["bf16", "bf16", "f32"])], ragged()),
        sample("conditions", &[TILES, conditions], &[HALVES, "top = { type = 'f32', per = 'row' }"], ragged()),
        sample("per_group", &[TILES, "epilogue = 'acc * expert'"], &[HALVES, expert, BY_ROWS], ragged_rows()),
        sample("interleaved", &[TILES, smoothed, "interleaved = true"], &[HALVES, smooth], ragged()),
        sample("two_weights", &[TILES, SWIGLU], &[HALVES, "up = 'f16'", BY_ROWS], ragged_rows()),
    ]
}

fn quantised() -> Vec<Sample> {
    let to_i8 = matrices(["i8", "i8", "i8"]);
    let packed = |c| matrices(["i8", "i8 fractal-nz", c]);
    let channel = "channel = { type = 'f16', per = 'column' }";
    vec![
        sample("w8a8", &[TILES, DEQUANTISE], &[&matrices(["i8", "i8 column-major", "f16"]), SCALES], ragged()),
        sample(
            "w8a8_grouped",
            &[TILES, "epilogue = 'acc * channel * token + bias'"],
            &[&packed("bf16"), SCALES, BIAS, BY_ROWS],
            ragged_rows(),
        ),
        sample(
            "w8a8_bias",
            &[TILES, "epilogue = '(acc + bias) * channel'"],
            &[&matrices(["i8", "i8", "f32"]), channel, "bias = { type = 'i32', per = 'column' }"],
            ragged(),
        ),
        sample(
            "w8a8_fixpipe_scales",
            &[TILES, "epilogue = 'acc * channel'"],
            &[&matrices(["i8", "i8 column-major", "f16"]), "channel = { type = 'i64', per = 'column' }"],
            Problem::new(70, 150, 131),
        ),
        sample("requantised", &[TILES, DEQUANTISE], &[&to_i8, SCALES, ROW_SCALES], ragged()),
        sample(
            "expert_swiglu",
            &[TILES, DEQUANTISE, SWIGLU],
            &[&packed("i8"), SCALES, ROW_SCALES, BY_ROWS],
            ragged_rows(),
        ),
        sample("w8a16", &[TILES, "epilogue = 'acc * channel'"], &[&matrices(["f16", "i8", "f16"]), channel], ragged()),
    ]
}

fn low_bit() -> Vec<Sample> {
    const WIDE: &str = "l1 = [48, 64, 128]\nl0 = [48, 64, 64]";
    let blocks = |name, key, element, block: [u32; 2]| {
        format!("{name} = {{ type = '{element}', {key} = 'b', block = {block:?} }}")
    };
    let (scales, zeros) =
        (|element, block| blocks("bs", "scales", element, block), |depth| blocks("bz", "zeros", "i4", [depth, 1]));
    let (even, channel) = (|| Problem::new(70, 150, 410), scales("f32", [0, 1]));
    let quantised = "a = { type = 'bf16', quantise = 'i4' }\nb = { type = 'i4', layout = 'fractal-nz-transposed' }";
    vec![
        sample("dense_i4", &[WIDE], &[&matrices(["i4", "i4", "i32"])], even()),
        sample("w4a4", &[WIDE], &[quantised, "c = 'bf16'", &channel], even()),
        sample(
            "w4a8_grouped",
            &[WIDE],
            &[&matrices(["i8", "i4 column-major", "bf16"]), &channel, BY_ROWS],
            even().with_groups(&[1, 0, 45, 21]),
        ),
        sample(
            "digits_in_groups",
            &["l1 = [112, 144, 128]\nl0 = [112, 144, 64]\ndigits = true"],
            &[&matrices(["f16", "i8 column-major", "f16"]), &scales("f16", [128, 1]), &zeros(128)],
            Problem::new(70, 330, 410),
        ),
        sample("w4a16_ring", &[TILES], &[&matrices(["f16", "i4", "f16"]), &scales("f16", [64, 1]), &zeros(64)], even()),
        sample(
            "block_fp8",
            &[TILES, "policy = { widen = 'once' }"],
            &[&matrices(["bf16", "f8e4m3 column-major", "bf16"]), &scales("f32", [128, 128])],
            ragged(),
        ),
        sample(
            "mxfp4",
            &[TILES],
            &[&matrices(["bf16", "f4e2m1 column-major", "bf16"]), &scales("e8m0", [32, 1])],
            even(),
        ),
    ]
}

fn rows_and_outputs() -> Vec<Sample> {
    let softmax = "epilogue = '{ let e = (acc - acc.row_max()).exp(); e / e.row_sum() }'";
    let norm = "epilogue = '{ let x = acc + residual; x * ((x * x).row_mean() + 1e-6).rsqrt() }'";
    let stream = "residual = { type = 'f16', per = 'element' }\n\
                  stream = { type = 'f32', per = 'element', output = 'acc + residual' }\n\
                  squares = { type = 'bf16', per = 'row', output = '(acc * acc).row_sum()' }";
    let pre = "pre = { type = 'f16', per = 'element', output = 'acc + bias' }";
    vec![
        sample("softmax", &[TILES, softmax], &[HALVES], ragged()),
        sample("residual_and_norm", &[TILES, norm], &[HALVES, stream], ragged()),
        sample("pre_activation", &[TILES, "epilogue = '(acc + bias).relu()'"], &[HALVES, BIAS, pre], ragged()),
    ]
}

fn prologues() -> Vec<Sample> {
    let norm = "prologue = 'a * gamma * ((a * a).row_mean() + 1e-6).rsqrt()'";
    let gamma = "gamma = { type = 'bf16', per = 'depth' }";
    let channel = "channel = { type = 'f32', per = 'column' }";
    let weights = "b = { type = 'i8', layout = 'column-major' }\nc = 'bf16'";
    let dynamic = "a = { type = 'bf16', quantise = 'i8' }";
    let fixed = "a = { type = 'f16', quantise = 'i8', dynamic = false }\nb = 'i8'\nc = 'i32'";
    let apart = "policy = { kind = 'preload', a_depth = 128, b_stages = 4 }";
    vec![
        sample(
            "norm_w8a8",
            &[TILES, norm, "epilogue = 'acc * channel'", apart],
            &[dynamic, weights, gamma, channel],
            ragged(),
        ),
        sample("static_quantisation", &[TILES, "prologue = 'a * gamma'"], &[fixed, gamma, BY_ROWS], ragged_rows()),
        sample("norm_swiglu", &[TILES, norm, SWIGLU], &[HALVES, gamma], ragged()),
    ]
}
