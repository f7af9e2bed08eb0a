//! Every expert's weight gradient in one launch. The groups split k, the token axis, and each has a `c` of its own.

use gemm_dsl::{ColumnMajor, Cumulative, Groups, In, Kernel, Out, SplitK, bf16};
use gemm_examples::{product, random, transposed, verify};
use gemm_runtime::{Device, Result};

/// dW = xᵀ dy. The activations `[tokens, inputs]`, read as column-major, are xᵀ.
#[derive(Kernel)]
struct WeightGradients<'a> {
    a: In<'a, bf16, ColumnMajor>,
    b: In<'a, bf16>,
    c: Out<'a, f32>,
    ends: Groups<'a, i32, SplitK, Cumulative>,
}

fn main() -> Result<()> {
    // The second expert has no tokens, so its gradient is zero.
    let ends = [70, 70, 200];
    let (tokens, inputs, outputs) = (200, 64, 80);
    let (x_host, dy_host) = (random::<bf16>(tokens * inputs, 1), random::<bf16>(tokens * outputs, 2));

    let device = Device::from_env()?;
    let (stream, backward) = (device.stream()?, device.load(&WeightGradients::SPEC)?);
    let (x, dy, list) = (stream.upload(&x_host)?, stream.upload(&dy_host)?, stream.upload_groups(&ends)?);
    let mut dw = stream.uninitialized::<f32>(ends.len() * inputs * outputs)?;
    let (a, b) = (x.matrix(inputs, tokens)?, dy.matrix(tokens, outputs)?);
    stream.launch(
        &backward,
        WeightGradients { a, b, c: dw.matrices_mut(ends.len(), inputs, outputs)?, ends: list.view() },
    )?;

    let (mut expected, mut first) = (Vec::new(), 0);
    for end in ends.map(|end| end as usize) {
        let x_transposed = transposed(&x_host[first * inputs..], end - first, inputs);
        expected.extend(product(&x_transposed, &dy_host[first * outputs..], [inputs, outputs, end - first]));
        first = end;
    }
    verify("weight gradients of 3 experts", &stream.download(&dw)?, &expected);
    Ok(())
}
