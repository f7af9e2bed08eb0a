//! Rows of an awkward length load slowly. With `padding`, the vector cores first repack them into aligned ones.

use gemm_dsl::{In, Kernel, Out, f16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Device, LaunchOptions, Result};

#[derive(Kernel)]
#[kernel(padding = 256)]
struct Padded<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let (stream, padded) = (device.stream()?, device.load(&Padded::SPEC)?);

    // The second problem is aligned as it is, so nothing is copied.
    for (m, n, k) in [(70, 259, 131), (70, 256, 256)] {
        let (a_host, b_host) = (random::<f16>(m * k, 1), random::<f16>(k * n, 2));
        let (a, b) = (stream.upload(&a_host)?, stream.upload(&b_host)?);
        let mut c = stream.zeros::<f16>(m * n)?;
        let arguments = Padded { a: a.matrix(m, k)?, b: b.matrix(k, n)?, c: c.matrix_mut(m, n)? };
        let workspace = padded.requirements(&arguments, &LaunchOptions::new())?.workspace_bytes();
        stream.launch(&padded, arguments)?;

        let what = format!("{m}x{n}x{k} with {workspace} bytes of workspace");
        verify(&what, &stream.download(&c)?, &product(&a_host, &b_host, [m, n, k]));
    }
    Ok(())
}
