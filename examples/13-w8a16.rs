//! W8A16: weights stay i8 in memory, and are widened exactly to the activations' type on the device.

use gemm_dsl::{In, Kernel, Out, PerColumn, f16};
use gemm_examples::{Number, product, random, scales, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
#[kernel(epilogue = acc * scale)]
struct W8a16<'a> {
    a: In<'a, f16>,
    b: In<'a, i8>,
    c: Out<'a, f16>,
    scale: PerColumn<'a, f32>,
}

fn main() -> Result<()> {
    let (m, n, k) = (16, 300, 400);
    let (input, weight, channels) = (random::<f16>(m * k, 1), random::<i8>(k * n, 2), scales(n, 1e-3, 3));

    let device = Device::from_env()?;
    let (stream, layer) = (device.stream()?, device.load(&W8a16::SPEC)?);
    let (x, w, scale) = (stream.upload(&input)?, stream.upload(&weight)?, stream.upload(&channels)?);
    let mut y = stream.zeros::<f16>(m * n)?;
    let (a, b, c) = (x.matrix(m, k)?, w.matrix(k, n)?, y.matrix_mut(m, n)?);
    stream.launch(&layer, W8a16 { a, b, c, scale: scale.per_column() })?;

    let sums = product(&input, &weight, [m, n, k]).into_iter().enumerate();
    verify("W8A16", &stream.download(&y)?, &sums.map(|(at, sum)| sum * channels[at % n].wide()).collect::<Vec<_>>());
    Ok(())
}
