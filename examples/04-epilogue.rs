//! A fusion is one expression over `acc` and the struct's fields. It can call your own `const fn`s.

use gemm_dsl::{Expr, In, InOut, Kernel, PerColumn, expr, f16};
use gemm_examples::{Number, product, random, verify};
use gemm_runtime::{Device, Result};

const fn leaky_relu(x: Expr) -> Expr {
    expr!(x.max(0.125 * x))
}

/// A linear layer that adds its result to the residual stream, in place.
#[derive(Kernel)]
#[kernel(epilogue = c + leaky_relu(alpha * acc + bias))]
struct Residual<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: InOut<'a, f16>,
    bias: PerColumn<'a, f32>,
    alpha: f32,
}

fn main() -> Result<()> {
    let (m, n, k) = (90, 300, 100);
    let (input, weight) = (random::<f16>(m * k, 1), random::<f16>(k * n, 2));
    let (residual, bias_host) = (random::<f16>(m * n, 3), random::<f32>(n, 4));

    let device = Device::from_env()?;
    let (stream, layer) = (device.stream()?, device.load(&Residual::SPEC)?);
    let (x, w, bias) = (stream.upload(&input)?, stream.upload(&weight)?, stream.upload(&bias_host)?);
    let mut y = stream.upload(&residual)?;
    let (a, b, c) = (x.matrix(m, k)?, w.matrix(k, n)?, y.in_out((m, n))?);
    stream.launch(&layer, Residual { a, b, c, bias: bias.per_column(), alpha: 0.5 })?;

    let mut expected = product(&input, &weight, [m, n, k]);
    for (at, acc) in expected.iter_mut().enumerate() {
        let linear = 0.5 * *acc + bias_host[at % n].wide();
        *acc = residual[at].wide() + linear.max(0.125 * linear);
    }
    verify("residual + leaky_relu(alpha * acc + bias)", &stream.download(&y)?, &expected);
    Ok(())
}
