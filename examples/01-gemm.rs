//! A matrix multiply, from a struct to a checked result.
//!
//! It runs on the simulator, which also checks the kernel for races. `ASCEND_GEMM_DEVICE=npu:0` selects an NPU.

use gemm_dsl::{In, Kernel, Out, f16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Device, Result};

/// The fields are the launch arguments. Shapes are not part of the kernel.
#[derive(Kernel)]
struct Gemm<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() -> Result<()> {
    let (m, n, k) = (200, 300, 500);
    let (a_host, b_host) = (random::<f16>(m * k, 1), random::<f16>(k * n, 2));

    let device = Device::from_env()?;
    let stream = device.stream()?;
    let gemm = device.load(&Gemm::SPEC)?;

    let (a, b) = (stream.upload(&a_host)?, stream.upload(&b_host)?);
    let mut c = stream.zeros::<f16>(m * n)?;
    stream.launch(&gemm, Gemm { a: a.matrix(m, k)?, b: b.matrix(k, n)?, c: c.matrix_mut(m, n)? })?;

    verify(&format!("{m}x{n}x{k} on {device}"), &stream.download(&c)?, &product(&a_host, &b_host, [m, n, k]));
    Ok(())
}
