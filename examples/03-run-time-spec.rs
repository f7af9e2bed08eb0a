//! A kernel that is chosen at run time: read from TOML, changed with setters, and launched with arguments by name.

use gemm_dsl::{KernelSpec, Tile, f16};
use gemm_examples::{product, random, verify};
use gemm_runtime::{Arguments, Device};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let spec = KernelSpec::from_toml(include_str!("specs/gemm.toml"))?;

    // The validator that judges a derive at `cargo check` judges this at run time.
    let refusal = spec.with_l1(Tile::new(128, 256, 512)).validate().expect_err("this tile overflows L1");
    println!("refused: {refusal}");

    let spec = spec.with_l1(Tile::new(32, 64, 128));
    println!("the kernel is {} lines of Ascend C", gemm_codegen::generate(&spec)?.to_string().lines().count());

    let (m, n, k) = (70, 130, 200);
    let (a_host, b_host) = (random::<f16>(m * k, 1), random::<f16>(k * n, 2));
    let device = Device::from_env()?;
    let (stream, gemm) = (device.stream()?, device.load(&spec)?);
    let (a, b) = (stream.upload(&a_host)?, stream.upload(&b_host)?);
    let mut c = stream.zeros::<f16>(m * n)?;
    stream.launch(
        &gemm,
        Arguments::new().matrix("a", &a, (m, k)).matrix("b", &b, (k, n)).matrix_mut("c", &mut c, (m, n)),
    )?;

    verify("a spec from a file", &stream.download(&c)?, &product(&a_host, &b_host, [m, n, k]));
    Ok(())
}
