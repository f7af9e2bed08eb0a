//! A whole W8A8 expert MLP in two launches. The first multiplies by the gate and up weights, applies SwiGLU and
//! requantises each token; the second is the down projection. The routing never visits the host.
//!
//! `cargo run --release --example 15-expert-mlp -- deepseek-v3` runs it at that model's size.

use std::time::Instant;

use gemm_dsl::{Counts, FractalNz, Groups, In, Kernel, Out, PerColumn, PerRow, RowScales, SplitM, bf16, pack_nz};
use gemm_examples::{Number, product, random, scales, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(epilogue = acc * weight_scale * token_scale, gated = gate.silu() * up)]
struct GateUp<'a> {
    a: In<'a, i8>,
    b: In<'a, i8, FractalNz>,
    c: Out<'a, i8>,
    c_scale: RowScales<'a>,
    weight_scale: PerColumn<'a, f32>,
    token_scale: PerRow<'a, f32>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

#[derive(Kernel)]
#[kernel(epilogue = acc * weight_scale * token_scale)]
struct Down<'a> {
    a: In<'a, i8>,
    b: In<'a, i8, FractalNz>,
    c: Out<'a, bf16>,
    weight_scale: PerColumn<'a, f32>,
    token_scale: PerRow<'a, f32>,
    routing: Groups<'a, i64, SplitM, Counts>,
}

/// A `[k, n]` weight for each expert, with a scale for each of its columns.
struct Weights {
    values: Vec<i8>,
    scales: Vec<f32>,
    k: usize,
    n: usize,
}

fn main() -> Result<()> {
    let (hidden, inner, counts): (usize, usize, &[i64]) = match std::env::args().any(|size| size == "deepseek-v3") {
        true => (7168, 2048, &[96, 0, 131, 17, 0, 200, 1, 67]),
        false => (256, 96, &[9, 0, 20, 1]),
    };
    let (experts, tokens) = (counts.len(), counts.iter().sum::<i64>() as usize);
    let (input, input_scales) = (random::<i8>(tokens * hidden, 1), scales(tokens, 0.02, 2));
    let (gate_up, down) = (Weights::random(experts, hidden, 2 * inner, 3), Weights::random(experts, inner, hidden, 5));

    let device = Device::from_env()?;
    let (stream, first, second) = (device.stream()?, device.load(&GateUp::SPEC)?, device.load(&Down::SPEC)?);
    let (x, x_scale) = (stream.upload(&input)?, stream.upload(&input_scales)?);
    let (w1, w1_scale) = (stream.upload(&gate_up.packed()?)?, stream.upload(&gate_up.scales)?);
    let (w2, w2_scale) = (stream.upload(&down.packed()?)?, stream.upload(&down.scales)?);
    // A plain buffer, as a router kernel would leave it. The launches do not know what it holds.
    let routing = stream.upload(counts)?;
    let (mut h, mut h_scale) = (stream.uninitialized::<i8>(tokens * inner)?, stream.uninitialized::<f32>(tokens)?);
    let mut y = stream.uninitialized::<bf16>(tokens * hidden)?;

    let start = Instant::now();
    let arguments = GateUp {
        a: x.matrix(tokens, hidden)?,
        b: w1.packed((experts, hidden, 2 * inner))?,
        c: h.matrix_mut(tokens, inner)?,
        c_scale: h_scale.row_scales(),
        weight_scale: w1_scale.per_column(),
        token_scale: x_scale.per_row(),
        routing: routing.groups(),
    };
    stream.launch(&first, arguments)?;
    let arguments = Down {
        a: h.matrix(tokens, inner)?,
        b: w2.packed((experts, inner, hidden))?,
        c: y.matrix_mut(tokens, hidden)?,
        weight_scale: w2_scale.per_column(),
        token_scale: h_scale.per_row(),
        routing: routing.groups(),
    };
    stream.launch(&second, arguments)?;
    stream.synchronize()?;
    println!("{tokens} tokens through {experts} experts took {:.2?} of wall time on {device}", start.elapsed());

    let (h, h_scale) = (stream.download(&h)?, stream.download(&h_scale)?);
    verify_swiglu(&gate_up.apply(&input, &input_scales, counts), inner, &h, &h_scale);
    verify("the down projection", &stream.download(&y)?, &down.apply(&h, &h_scale, counts));
    Ok(())
}

impl Weights {
    fn random(experts: usize, k: usize, n: usize, seed: u64) -> Self {
        let typical = 0.01 / (k as f32).sqrt();
        Self { values: random(experts * k * n, seed), scales: scales(experts * n, typical, seed + 1), k, n }
    }

    fn packed(&self) -> Result<Vec<i8>> {
        Ok(pack_nz(&self.values, self.k, self.n)?)
    }

    /// The layer in f64.
    fn apply(&self, input: &[i8], token_scales: &[f32], counts: &[i64]) -> Vec<f64> {
        let (k, n, mut output) = (self.k, self.n, Vec::new());
        for (expert, &rows) in counts.iter().enumerate() {
            let first = output.len() / n;
            let sums = product(&input[first * k..], &self.values[expert * k * n..], [rows as usize, n, k]);
            let scale = |at: usize| self.scales[expert * n + at % n].wide() * token_scales[first + at / n].wide();
            output.extend(sums.iter().enumerate().map(|(at, sum)| sum * scale(at)));
        }
        output
    }
}

/// Each scale is its row's largest magnitude over 127, and each element is the nearest step of that scale.
fn verify_swiglu(gate_up: &[f64], inner: usize, quantised: &[i8], scales: &[f32]) {
    for (token, (halves, steps)) in gate_up.chunks(2 * inner).zip(quantised.chunks(inner)).enumerate() {
        let (gate, up) = halves.split_at(inner);
        let row: Vec<_> = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
        let scale = row.iter().fold(0.0, |most, value| value.abs().max(most)) / 127.0;
        assert!((scales[token].wide() / scale - 1.0).abs() < 4e-6, "the scale of token {token}");
        assert!(
            row.iter().zip(steps).all(|(value, step)| (value / scale - step.wide()).abs() < 0.501),
            "token {token}"
        );
    }
    println!("SwiGLU and requantisation: all {} elements match the f64 reference", quantised.len());
}
