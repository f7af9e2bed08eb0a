//! A mixture-of-experts layer in one launch: each group of rows has a weight and a bias of its own.

use gemm_dsl::{Counts, Groups, In, Kernel, Out, PerColumn, SplitM, f16};
use gemm_examples::{Number, product, random, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(epilogue = acc + bias)]
struct Experts<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
    bias: PerColumn<'a, f32>,
    /// The type says which axis is split, and that entries are sizes and not running totals.
    tokens: Groups<'a, i64, SplitM, Counts>,
}

fn main() -> Result<()> {
    let counts = [40_i64, 0, 150, 1];
    let (experts, m, n, k) = (counts.len(), 191, 96, 128);
    let (input, weights, biases) =
        (random::<f16>(m * k, 1), random::<f16>(experts * k * n, 2), random::<f32>(experts * n, 3));

    let device = Device::from_env()?;
    let (stream, layer) = (device.stream()?, device.load(&Experts::SPEC)?);
    let (x, w, bias) = (stream.upload(&input)?, stream.upload(&weights)?, stream.upload(&biases)?);
    let tokens = stream.upload_groups(&counts)?;
    let mut y = stream.zeros::<f16>(m * n)?;
    let (a, b, c) = (x.matrix(m, k)?, w.matrices(experts, k, n)?, y.matrix_mut(m, n)?);
    stream.launch(&layer, Experts { a, b, c, bias: bias.per_column(), tokens: tokens.view() })?;

    let mut expected = Vec::new();
    for (expert, rows) in counts.into_iter().enumerate() {
        let first_row = expected.len() / n;
        let sums = product(&input[first_row * k..], &weights[expert * k * n..], [rows as usize, n, k]);
        expected.extend(sums.iter().enumerate().map(|(at, sum)| sum + biases[expert * n + at % n].wide()));
    }
    verify(&format!("experts with {counts:?} tokens"), &stream.download(&y)?, &expected);
    Ok(())
}
