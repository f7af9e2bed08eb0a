//! A W4A8 expert MLP in two launches, from bf16 tokens to bf16 tokens. Each launch quantises its own rows, and the int4
//! weights go to the cube as they are stored.

use gemm_dsl::{Auto, Counts, FractalNz, Groups, In, Kernel, Out, Scales, SplitM, bf16, i4, pack_nz};
use gemm_examples::{Number, product, random, scales, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(policy = Auto, quantise = i8, gated = gate.silu() * up)]
struct GateUp<'a> {
    a: In<'a, bf16>,
    b: In<'a, i4, FractalNz>,
    c: Out<'a, bf16>,
    scales: Scales<'a, f32, 0, 1>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

#[derive(Kernel)]
#[kernel(policy = Auto, quantise = i8)]
struct Down<'a> {
    a: In<'a, bf16>,
    b: In<'a, i4, FractalNz>,
    c: Out<'a, bf16>,
    scales: Scales<'a, f32, 0, 1>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

const HIDDEN: usize = 256;
const INNER: usize = 96;
const COUNTS: [i64; 4] = [9, 0, 20, 1];

/// A `[k, n]` weight for each expert, with a scale for each of its columns.
struct Weights {
    values: Vec<i4>,
    scales: Vec<f32>,
    k: usize,
    n: usize,
}

fn main() -> Result<()> {
    let (experts, tokens) = (COUNTS.len(), COUNTS.iter().sum::<i64>() as usize);
    let input = random::<bf16>(tokens * HIDDEN, 1);
    let (gate_up, down) = (Weights::random(HIDDEN, 2 * INNER, 3), Weights::random(INNER, HIDDEN, 5));

    let device = Device::from_env()?;
    let (stream, first, second) = (device.stream()?, device.load(&GateUp::SPEC)?, device.load(&Down::SPEC)?);
    let (x, routing) = (stream.upload(&input)?, stream.upload(&COUNTS)?);
    let (w1, w1_scales) = (stream.upload(&gate_up.packed()?)?, stream.upload(&gate_up.scales)?);
    let (w2, w2_scales) = (stream.upload(&down.packed()?)?, stream.upload(&down.scales)?);
    let (mut h, mut y) =
        (stream.uninitialized::<bf16>(tokens * INNER)?, stream.uninitialized::<bf16>(tokens * HIDDEN)?);

    let arguments = GateUp {
        a: x.matrix(tokens, HIDDEN)?,
        b: w1.packed((experts, HIDDEN, 2 * INNER))?,
        c: h.matrix_mut(tokens, INNER)?,
        scales: w1_scales.scales((experts, 1, 2 * INNER))?,
        routing: routing.groups(),
    };
    stream.launch(&first, arguments)?;
    let arguments = Down {
        a: h.matrix(tokens, INNER)?,
        b: w2.packed((experts, INNER, HIDDEN))?,
        c: y.matrix_mut(tokens, HIDDEN)?,
        scales: w2_scales.scales((experts, 1, HIDDEN))?,
        routing: routing.groups(),
    };
    stream.launch(&second, arguments)?;

    let swiglu =
        |row: &[f64]| (0..INNER).map(|at| row[at] / (1.0 + (-row[at]).exp()) * row[INNER + at]).collect::<Vec<_>>();
    let h = stream.download(&h)?;
    verify("SwiGLU", &h, &gate_up.apply(&input).chunks(2 * INNER).flat_map(swiglu).collect::<Vec<_>>());
    verify("the down projection", &stream.download(&y)?, &down.apply(&h));
    Ok(())
}

impl Weights {
    fn random(k: usize, n: usize, seed: u64) -> Self {
        let (experts, typical) = (COUNTS.len(), 0.3 / (k as f32).sqrt());
        Self { values: random(experts * k * n, seed), scales: scales(experts * n, typical, seed + 1), k, n }
    }

    fn packed(&self) -> Result<Vec<i4>> {
        Ok(pack_nz(&self.values, self.k, self.n)?)
    }

    /// The layer in f64, on rows that are quantised in f32, as the kernel does it.
    fn apply(&self, input: &[bf16]) -> Vec<f64> {
        let (k, n, mut output) = (self.k, self.n, Vec::new());
        let experts = COUNTS.iter().enumerate().flat_map(|(expert, &rows)| vec![expert; rows as usize]);
        for (row, expert) in input.chunks(k).zip(experts) {
            let step = row.iter().fold(0.0, |most, value| value.to_f32().abs().max(most)) / 127.0;
            let codes: Vec<_> = row.iter().map(|value| (value.to_f32() / step).round_ties_even()).collect();
            let sums = product(&codes, &self.values[expert * k * n..], [1, n, k]);
            output.extend(
                sums.iter().zip(&self.scales[expert * n..]).map(|(sum, scale)| sum * scale.wide() * step.wide()),
            );
        }
        output
    }
}
