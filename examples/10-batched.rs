//! Attention scores for every head in one launch. A stride of 0 gives all heads the same keys.

use gemm_dsl::{ColumnMajor, In, Kernel, Out, f16};
use gemm_examples::{product, random, transposed, verify};
use gemm_runtime::{Device, Geometry, Result};

#[derive(Kernel)]
#[kernel(batched)]
struct Scores<'a> {
    a: In<'a, f16>,
    b: In<'a, f16, ColumnMajor>,
    c: Out<'a, f32>,
}

fn main() -> Result<()> {
    let (heads, tokens, width) = (6, 50, 64);
    let (queries, keys) = (random::<f16>(heads * tokens * width, 1), random::<f16>(tokens * width, 2));

    let device = Device::from_env()?;
    let (stream, scores) = (device.stream()?, device.load(&Scores::SPEC)?);
    let (q, k) = (stream.upload(&queries)?, stream.upload(&keys)?);
    let mut s = stream.zeros::<f32>(heads * tokens * tokens)?;
    let a = q.matrices(heads, tokens, width)?;
    let b = k.view(Geometry::new(width, tokens).count(heads).stride(0))?;
    stream.launch(&scores, Scores { a, b, c: s.matrices_mut(heads, tokens, tokens)? })?;

    let expected = product(&queries, &transposed(&keys, tokens, width), [heads * tokens, tokens, width]);
    verify("6 heads that share their keys", &stream.download(&s)?, &expected);
    Ok(())
}
