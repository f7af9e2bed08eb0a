//! The f64 product of some rows of `a` with all of `b`. For i8 it is exact, as every sum stays below 2^53.

use std::ops::Range;

use super::HostTensor;
use super::frame::Window;
use crate::Result;
use crate::error::no_memory;

/// How many elements of an operand are widened at a time.
const SLAB: usize = 1 << 20;

pub(super) struct Product {
    /// `a` x `b`, row-major.
    pub sums: Vec<f64>,
    /// |`a`| x |`b`|, from which the rounding error follows; empty if it was not asked for.
    pub magnitudes: Vec<f64>,
}

type Operand<'a> = (&'a HostTensor, &'a Window);

pub(super) fn product(a: Operand, b: Operand, rows: Range<usize>, with_magnitudes: bool) -> Result<Product> {
    let (m, n, k) = (rows.len(), b.1.columns, b.1.rows);
    let mut sums = zeros(m * n)?;
    let mut magnitudes = zeros(if with_magnitudes { m * n } else { 0 })?;
    let step = (SLAB / m.max(n).max(1)).max(1);
    for first in (0..k).step_by(step) {
        let depths = first..k.min(first + step);
        let (mut left, mut right) = (widened(a, rows.clone(), depths.clone())?, widened(b, depths.clone(), 0..n)?);
        multiply_add([m, n, depths.len()], &left, &right, &mut sums);
        if with_magnitudes {
            for value in left.iter_mut().chain(&mut right) {
                *value = value.abs();
            }
            multiply_add([m, n, depths.len()], &left, &right, &mut magnitudes);
        }
    }
    Ok(Product { sums, magnitudes })
}

fn zeros(len: usize) -> Result<Vec<f64>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| no_memory("the reference"))
}

fn widened((tensor, window): Operand, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<f64>> {
    let mut values = zeros(rows.len() * columns.len())?;
    for (row, line) in rows.zip(values.chunks_mut(columns.len().max(1))) {
        tensor.read(window.at(row, columns.start), line);
    }
    Ok(values)
}

#[allow(unsafe_code)]
fn multiply_add([m, n, k]: [usize; 3], a: &[f64], b: &[f64], c: &mut [f64]) {
    assert!(a.len() == m * k && b.len() == k * n && c.len() == m * n);
    let (a_step, b_step) = (k as isize, n as isize);
    // SAFETY: the three matrices are row-major without gaps, and the assertion shows that each fills its slice.
    unsafe {
        matrixmultiply::dgemm(
            m,
            k,
            n,
            1.0,
            a.as_ptr(),
            a_step,
            1,
            b.as_ptr(),
            b_step,
            1,
            1.0,
            c.as_mut_ptr(),
            b_step,
            1,
        )
    }
}
