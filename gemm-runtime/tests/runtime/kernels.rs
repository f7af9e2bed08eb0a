//! A few kernels, with inputs of small whole numbers whose products are exact.

use gemm_dsl::{Counts, Groups, In, Kernel, Out, PerRow, SplitM, f16};
use gemm_runtime::{Buffer, Error, ErrorKind, Module, Result, Stream};

#[derive(Kernel)]
pub struct Gemm<'a> {
    pub a: In<'a, f16>,
    pub b: In<'a, f16>,
    pub c: Out<'a, f16>,
}

/// Needs vector cores, and so a workspace and the sync address.
#[derive(Kernel)]
#[kernel(epilogue = acc * scale + shift)]
pub struct Scaled<'a> {
    pub a: In<'a, f16>,
    pub b: In<'a, f16>,
    pub c: Out<'a, f16>,
    pub scale: PerRow<'a, f32>,
    pub shift: f32,
}

#[derive(Kernel)]
pub struct Experts<'a> {
    pub a: In<'a, f16>,
    pub b: In<'a, f16>,
    pub c: Out<'a, f16>,
    pub groups: Groups<'a, i64, SplitM, Counts>,
}

pub fn numbers(len: usize, seed: usize) -> Vec<f16> {
    (0..len).map(|index| f16::from_f32(((index * index + 3 * index * seed + seed) % 5) as f32 - 2.0)).collect()
}

pub fn filled(len: usize, value: f32) -> Vec<f16> {
    vec![f16::from_f32(value); len]
}

/// Of row-major matrices with `k` columns and rows.
pub fn product(a: &[f16], b: &[f16], k: usize) -> Vec<f16> {
    let n = b.len() / k;
    let element = |row: &[f16], column: usize| (0..k).map(|i| row[i].to_f32() * b[i * n + column].to_f32()).sum();
    a.chunks(k).flat_map(|row| (0..n).map(move |column| f16::from_f32(element(row, column)))).collect()
}

/// Queues `c = a * b` for 16x16 matrices.
pub fn multiply(stream: &Stream, gemm: &Module, a: &Buffer<f16>, b: &Buffer<f16>, c: &mut Buffer<f16>) -> Result<()> {
    stream.launch(gemm, Gemm { a: a.matrix(16, 16)?, b: b.matrix(16, 16)?, c: c.matrix_mut(16, 16)? })
}

/// Multiplies two 16x16 matrices and checks the result.
pub fn round_trip(stream: &Stream, gemm: &Module) -> Result<()> {
    let (a, b) = (numbers(256, 1), numbers(256, 2));
    let mut c = stream.uninitialized(256)?;
    multiply(stream, gemm, &stream.upload(&a)?, &stream.upload(&b)?, &mut c)?;
    assert_eq!(stream.download(&c)?, product(&a, &b, 16));
    Ok(())
}

/// Runs [`Scaled`] on ones, with a scale of 2 and a shift of 0.5, and checks the result.
pub fn scaled_round_trip(stream: &Stream, scaled: &Module) -> Result<()> {
    let (ones, scale, mut c) = (stream.upload(&filled(256, 1.0))?, stream.upload(&[2.0; 16])?, stream.zeros(256)?);
    let (a, b) = (ones.matrix(16, 16)?, ones.matrix(16, 16)?);
    stream.launch(scaled, Scaled { a, b, c: c.matrix_mut(16, 16)?, scale: scale.per_row(), shift: 0.5 })?;
    assert_eq!(stream.download(&c)?, filled(256, 32.5));
    Ok(())
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "expected {kind:?} with {words:?}: {error:?}");
    error
}
