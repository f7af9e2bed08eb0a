//! One binary for every small shape: the `Small` policy gives each core one tile, whose size is chosen at launch.

use gemm_dsl::{In, Kernel, Out, Small, f16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Device, LaunchOptions, Result};

#[derive(Kernel)]
#[kernel(policy = Small)]
struct Tiny<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let (stream, tiny) = (device.stream()?, device.load(&Tiny::SPEC)?);

    for (m, n, k) in [(1, 512, 128), (48, 48, 48), (200, 17, 90)] {
        let (a_host, b_host) = (random::<f16>(m * k, 1), random::<f16>(k * n, 2));
        let (a, b) = (stream.upload(&a_host)?, stream.upload(&b_host)?);
        let mut c = stream.zeros::<f16>(m * n)?;
        stream.launch(&tiny, Tiny { a: a.matrix(m, k)?, b: b.matrix(k, n)?, c: c.matrix_mut(m, n)? })?;
        verify(&format!("{m}x{n}x{k}"), &stream.download(&c)?, &product(&a_host, &b_host, [m, n, k]));
    }

    // Whether a problem is supported can be asked without launching it.
    let (a, mut c) = (stream.uninitialized::<f16>(4096 * 16)?, stream.uninitialized::<f16>(4096 * 4096)?);
    let large = Tiny { a: a.matrix(4096, 16)?, b: a.matrix(16, 4096)?, c: c.matrix_mut(4096, 4096)? };
    println!(
        "refused: {}",
        tiny.requirements(&large, &LaunchOptions::new()).expect_err("it needs more tiles than cores")
    );
    Ok(())
}
