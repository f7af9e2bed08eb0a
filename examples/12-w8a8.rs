//! W8A8: i8 activations times i8 weights, scaled back for each token and each channel.

use gemm_dsl::{In, Kernel, Out, PerColumn, PerRow, bf16};
use gemm_examples::{Number, product, random, scales, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(epilogue = acc * channel_scale * token_scale)]
struct W8a8<'a> {
    a: In<'a, i8>,
    b: In<'a, i8>,
    c: Out<'a, bf16>,
    channel_scale: PerColumn<'a, f32>,
    token_scale: PerRow<'a, f32>,
}

fn main() -> Result<()> {
    let (m, n, k) = (60, 300, 256);
    let (input, weight) = (random::<i8>(m * k, 1), random::<i8>(k * n, 2));
    let (channels, tokens) = (scales(n, 1e-3, 3), scales(m, 1e-2, 4));

    let device = Device::from_env()?;
    let (stream, layer) = (device.stream()?, device.load(&W8a8::SPEC)?);
    let (x, w) = (stream.upload(&input)?, stream.upload(&weight)?);
    let (channel, token) = (stream.upload(&channels)?, stream.upload(&tokens)?);
    let mut y = stream.zeros::<bf16>(m * n)?;
    let (a, b, c) = (x.matrix(m, k)?, w.matrix(k, n)?, y.matrix_mut(m, n)?);
    stream.launch(&layer, W8a8 { a, b, c, channel_scale: channel.per_column(), token_scale: token.per_row() })?;

    let sums = product(&input, &weight, [m, n, k]).into_iter().enumerate();
    let expected: Vec<_> = sums.map(|(at, sum)| sum * channels[at % n].wide() * tokens[at / n].wide()).collect();
    verify("W8A8", &stream.download(&y)?, &expected);
    Ok(())
}
