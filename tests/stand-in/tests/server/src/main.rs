//! A user's program, whose build script compiles its kernels.

#![forbid(unsafe_code)]

mod kernels;

use gemm_dsl::Kernel;
use gemm_runtime::{Device, LaunchOptions, Precompiled, Result, include_precompiled};
use kernels::{Gemm, Scaled};

static KERNELS: Precompiled = include_precompiled!("kernels");

fn main() -> Result<()> {
    let device = Device::from_env()?;
    let gemm = device.load_precompiled_table(&kernels::table()?, &KERNELS)?;
    let scaled = device.load_precompiled(&Scaled::SPEC, &KERNELS)?;
    let stream = device.stream()?;
    let (ones, scale) = (stream.upload(&[1.0; 64 * 64])?, stream.upload(&[0.5; 64])?);
    for m in [8, 64] {
        let mut c = stream.zeros(m * 64)?;
        let arguments = Gemm { a: ones.matrix(m, 64)?, b: ones.matrix(64, 64)?, c: c.matrix_mut(m, 64)? };
        println!("m = {m}: {} blocks", gemm.requirements(&arguments, &LaunchOptions::new())?.blocks());
        stream.launch(&gemm, arguments)?;
        assert_eq!(stream.download(&c)?, vec![64.0; m * 64]);
    }
    let (a, b, mut c) = (ones.matrix(64, 64)?, ones.matrix(64, 64)?, stream.zeros(64 * 64)?);
    stream.launch(&scaled, Scaled { a, b, c: c.matrix_mut(64, 64)?, scale: scale.per_row() })?;
    assert_eq!(stream.download(&c)?, [32.0; 64 * 64]);
    Ok(())
}
