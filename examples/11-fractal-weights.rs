//! Weights packed once into the cube's own layout, `FRACTAL_NZ`, so that each launch loads them with plain copies.

use gemm_dsl::{FractalNzTransposed, In, Kernel, Out, f16, pack_nz};
use gemm_examples::{product, random, transposed, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
struct Packed<'a> {
    a: In<'a, f16>,
    /// The packing of an `[n, k]` weight; `FractalNz` is that of a `[k, n]` one.
    b: In<'a, f16, FractalNzTransposed>,
    c: Out<'a, f16>,
}

fn main() -> Result<()> {
    let (m, n, k) = (20, 300, 170);
    let (input, weight) = (random::<f16>(m * k, 1), random::<f16>(n * k, 2));

    let device = Device::from_env()?;
    let (stream, packed) = (device.stream()?, device.load(&Packed::SPEC)?);
    let (x, w) = (stream.upload(&input)?, stream.upload(&pack_nz(&weight, n, k)?)?);
    let mut y = stream.zeros::<f16>(m * n)?;
    stream.launch(&packed, Packed { a: x.matrix(m, k)?, b: w.packed((k, n))?, c: y.matrix_mut(m, n)? })?;

    verify("packed weights", &stream.download(&y)?, &product(&input, &transposed(&weight, n, k), [m, n, k]));
    Ok(())
}
