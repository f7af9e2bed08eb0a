//! An MXFP8 expert layer on Ascend 950, in two launches. The first quantises bf16 tokens, and leaves its SwiGLU in MXFP8
//! for the second. The cube applies every scale, and ASWT cuts up the last round of tiles.

use gemm_dsl::{
    Ascend950, AswtSwizzle, BlockScales, Counts, Groups, In, Kernel, OfA, Out, Scales, SplitM, bf16, e8m0, f8e4m3,
};
use gemm_examples::{Number, product, random, scales, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(arch = Ascend950, swizzle = AswtSwizzle, quantise = f8e4m3, quantise_block = 32, gated = gate.silu() * up)]
struct GateUp<'a> {
    a: In<'a, bf16>,
    b: In<'a, f8e4m3>,
    c: Out<'a, f8e4m3>,
    b_scales: Scales<'a, e8m0, 32, 1>,
    c_scales: BlockScales<'a, e8m0, 1, 32>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

#[derive(Kernel)]
#[kernel(arch = Ascend950, swizzle = AswtSwizzle)]
struct Down<'a> {
    a: In<'a, f8e4m3>,
    b: In<'a, f8e4m3>,
    c: Out<'a, bf16>,
    a_scales: Scales<'a, e8m0, 1, 32, OfA>,
    b_scales: Scales<'a, e8m0, 32, 1>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

const BLOCK: usize = 32;
const HIDDEN: usize = 256;
/// Three blocks, though the cube takes them in pairs. Nothing needs padding.
const INNER: usize = 96;
const COUNTS: [i64; 4] = [9, 0, 20, 1];

/// A `[k, n]` weight for each expert, with a scale for each 32 rows of a column.
struct Weights {
    codes: Vec<f8e4m3>,
    scales: Vec<e8m0>,
    k: usize,
    n: usize,
}

fn main() -> Result<()> {
    let (experts, tokens) = (COUNTS.len(), COUNTS.iter().sum::<i64>() as usize);
    let input = random::<bf16>(tokens * HIDDEN, 1);
    let (gate_up, down) = (Weights::random(HIDDEN, 2 * INNER, 3), Weights::random(INNER, HIDDEN, 5));

    let device = Device::from_env_for(GateUp::SPEC.arch())?;
    let (stream, first, second) = (device.stream()?, device.load(&GateUp::SPEC)?, device.load(&Down::SPEC)?);
    let (x, routing) = (stream.upload(&input)?, stream.upload(&COUNTS)?);
    let (w1, w1_scales) = (stream.upload(&gate_up.codes)?, stream.upload(&gate_up.scales)?);
    let (w2, w2_scales) = (stream.upload(&down.codes)?, stream.upload(&down.scales)?);
    let (mut h, mut h_scales) = (stream.uninitialized(tokens * INNER)?, stream.uninitialized(tokens * INNER / BLOCK)?);
    let mut y = stream.uninitialized(tokens * HIDDEN)?;

    let arguments = GateUp {
        a: x.matrix(tokens, HIDDEN)?,
        b: w1.matrices(experts, HIDDEN, 2 * INNER)?,
        c: h.matrix_mut(tokens, INNER)?,
        b_scales: w1_scales.scales((experts, HIDDEN / BLOCK, 2 * INNER))?,
        c_scales: h_scales.block_scales((tokens, INNER / BLOCK))?,
        routing: routing.groups(),
    };
    stream.launch(&first, arguments)?;
    let arguments = Down {
        a: h.matrix(tokens, INNER)?,
        b: w2.matrices(experts, INNER, HIDDEN)?,
        c: y.matrix_mut(tokens, HIDDEN)?,
        a_scales: h_scales.scales((tokens, INNER / BLOCK))?,
        b_scales: w2_scales.scales((experts, INNER / BLOCK, HIDDEN))?,
        routing: routing.groups(),
    };
    stream.launch(&second, arguments)?;

    let (h, h_scales) = (stream.download(&h)?, stream.download(&h_scales)?);
    let h: Vec<_> = h.iter().enumerate().map(|(at, code)| code.to_f32() * h_scales[at / BLOCK].to_f32()).collect();
    let swiglu =
        |row: &[f64]| (0..INNER).map(|at| row[at] / (1.0 + (-row[at]).exp()) * row[INNER + at]).collect::<Vec<_>>();
    let input = as_mxfp8(&input.iter().map(|value| value.wide()).collect::<Vec<_>>());
    let expected: Vec<_> = gate_up.apply(&input).chunks(2 * INNER).flat_map(swiglu).collect();
    verify("SwiGLU", &h, &as_mxfp8(&expected));
    verify("the down projection", &stream.download(&y)?, &down.apply(&h));
    Ok(())
}

/// What is left of the values in MXFP8. The largest binade of an e4m3 is 2^8.
fn as_mxfp8(values: &[f64]) -> Vec<f64> {
    let rounded = |block: &[f64]| {
        let peak = block.iter().fold(f64::MIN_POSITIVE, |most, value| value.abs().max(most));
        let scale = (peak.log2().floor() - 8.0).exp2();
        block.iter().map(|value| f8e4m3::from_f64(value / scale).wide() * scale).collect::<Vec<_>>()
    };
    values.chunks(BLOCK).flat_map(rounded).collect()
}

impl Weights {
    fn random(k: usize, n: usize, seed: u64) -> Self {
        let count = COUNTS.len() * k * n;
        let scales = scales(count / BLOCK, 3.0 / (k as f32).sqrt(), seed + 1);
        Self {
            codes: random(count, seed),
            scales: scales.iter().map(|&scale| e8m0::from_f64(scale.into())).collect(),
            k,
            n,
        }
    }

    /// The layer in f64.
    fn apply<T: Copy + Into<f64>>(&self, input: &[T]) -> Vec<f64> {
        let (k, n) = (self.k, self.n);
        let scaled = |(at, code): (usize, &f8e4m3)| code.to_f32() * self.scales[at / n / BLOCK * n + at % n].to_f32();
        let weights: Vec<_> = self.codes.iter().enumerate().map(scaled).collect();
        let experts = COUNTS.iter().enumerate().flat_map(|(expert, &rows)| vec![expert; rows as usize]);
        input
            .chunks(k)
            .zip(experts)
            .flat_map(|(row, expert)| product(row, &weights[expert * k * n..], [1, n, k]))
            .collect()
    }
}
