//! Products of different shapes in one launch: `a`, `b` and `c` are lists, and there is no group list.

use gemm_dsl::{InList, Kernel, OutList, f16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Device, Result};

#[derive(Kernel)]
struct Several<'a> {
    a: InList<'a, f16>,
    b: InList<'a, f16>,
    c: OutList<'a, f32>,
}

fn main() -> Result<()> {
    let shapes = [[130, 40, 64], [1, 300, 17], [33, 33, 300]];

    let device = Device::from_env()?;
    let (stream, several) = (device.stream()?, device.load(&Several::SPEC)?);
    let (mut a, mut b, mut c, mut expected) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for [m, n, k] in shapes {
        let (a_host, b_host) = (random::<f16>(m * k, m as u64), random::<f16>(k * n, n as u64));
        a.push((stream.upload(&a_host)?, (m, k)));
        b.push((stream.upload(&b_host)?, (k, n)));
        c.push((stream.zeros::<f32>(m * n)?, (m, n)));
        expected.push(product(&a_host, &b_host, [m, n, k]));
    }
    let (a, b, mut c) = (stream.tensor_list(a)?, stream.tensor_list(b)?, stream.tensor_list(c)?);
    stream.launch(&several, Several { a: a.view(), b: b.view(), c: c.view_mut() })?;

    for (([m, n, k], c), expected) in shapes.iter().zip(c.buffers()).zip(&expected) {
        verify(&format!("{m}x{n}x{k}"), &stream.download(c)?, expected);
    }
    Ok(())
}
