//! A router's product is a single tile with a long k, which would keep one core busy. `split_k` shares it out, and the
//! parts are added in a fixed order, so every run gives the same bits.

use gemm_dsl::{In, Kernel, Out, bf16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Device, LaunchOptions, Result};

#[derive(Kernel)]
#[kernel(split_k = 14)]
struct Router<'a> {
    a: In<'a, bf16>,
    b: In<'a, bf16>,
    c: Out<'a, f32>,
}

fn main() -> Result<()> {
    let (m, n, k) = (8, 256, 7168);
    let (input, weight) = (random::<bf16>(m * k, 1), random::<bf16>(k * n, 2));

    let device = Device::from_env()?;
    let (stream, router) = (device.stream()?, device.load(&Router::SPEC)?);
    let (x, w) = (stream.upload(&input)?, stream.upload(&weight)?);
    let mut logits = stream.zeros::<f32>(m * n)?;
    let arguments = Router { a: x.matrix(m, k)?, b: w.matrix(k, n)?, c: logits.matrix_mut(m, n)? };
    let blocks = router.requirements(&arguments, &LaunchOptions::new())?.blocks();
    stream.launch(&router, arguments)?;

    verify(&format!("{m}x{n}x{k} on {blocks} cores"), &stream.download(&logits)?, &product(&input, &weight, [m, n, k]));
    Ok(())
}
