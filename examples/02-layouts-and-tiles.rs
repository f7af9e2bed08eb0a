//! Layouts are types, and tiles are attributes. A tile that does not fit the chip fails `cargo check`.

use gemm_dsl::{ColumnMajor, GemmShape, IdentitySwizzle, In, Kernel, Out, Preload, bf16};
use gemm_examples::{product, random, transposed, verify};
use gemm_runtime::{Device, Geometry, Result};

#[derive(Kernel)]
#[kernel(l1 = GemmShape<64, 128, 128>, l0 = GemmShape<64, 128, 64>)]
#[kernel(policy = Preload, stages = 3, swizzle = IdentitySwizzle<2>)]
struct Projection<'a> {
    a: In<'a, bf16>,
    /// A PyTorch weight is stored as `[n, k]`, which is a column-major `[k, n]`.
    b: In<'a, bf16, ColumnMajor>,
    c: Out<'a, f32>,
}

fn main() -> Result<()> {
    let (m, n, k) = (100, 200, 150);
    let (wide_input, weight) = (random::<bf16>(m * 2 * k, 1), random::<bf16>(n * k, 2));

    let device = Device::from_env()?;
    let (stream, projection) = (device.stream()?, device.load(&Projection::SPEC)?);
    let (x, w) = (stream.upload(&wide_input)?, stream.upload(&weight)?);
    let mut y = stream.zeros::<f32>(m * n)?;

    // `a` is the right half of the input, taken where it lies.
    let right_half = Geometry::new(m, k).offset(k).leading(2 * k);
    stream.launch(&projection, Projection { a: x.view(right_half)?, b: w.matrix(k, n)?, c: y.matrix_mut(m, n)? })?;

    let a: Vec<bf16> = wide_input.chunks(2 * k).flat_map(|row| row[k..].to_vec()).collect();
    verify(
        "a strided view times a transposed weight",
        &stream.download(&y)?,
        &product(&a, &transposed(&weight, n, k), [m, n, k]),
    );
    Ok(())
}
