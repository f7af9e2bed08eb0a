//! The f64 product of some rows of `a` with all of `b`. For i8 it is exact, as every sum stays below 2^53.

use std::ops::Range;

use super::HostTensor;
use super::bounds::Bounded;
use super::frame::Window;
use super::weights::{Blocks, Slab, Weights};
use crate::Result;
use crate::error::no_memory;

/// How many elements of an operand are widened at a time.
const SLAB: usize = 1 << 20;

pub(super) struct Product {
    /// `a` x `b`, row-major.
    pub sums: Vec<f64>,
    /// The errors of `a` x |`b`|, which is how far a sum may be off; empty if the sums are exact.
    pub radii: Vec<f64>,
}

pub(super) type Operand<'a> = (&'a HostTensor, Window);

/// Some rows of `a`.
pub(super) enum Rows<'a> {
    /// With any scales that vary along k.
    Given(&'a Operand<'a>, Option<Blocks<'a>>, Range<usize>),
    /// What a prologue may have made of them.
    Prepared(&'a [Vec<Bounded>]),
}

impl Rows<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Given(.., rows) => rows.len(),
            Self::Prepared(rows) => rows.len(),
        }
    }

    /// The middle of each element's range.
    fn values(&self, depths: Range<usize>) -> Result<Vec<f64>> {
        match self {
            Self::Given(a, None, rows) => widened(a, rows.clone(), depths),
            Self::Given(a, Some(scales), rows) => {
                let places = rows.clone().flat_map(|row| depths.clone().map(move |depth| (row, depth)));
                let mut values = widened(a, rows.clone(), depths.clone())?;
                values.iter_mut().zip(places).for_each(|(value, (row, depth))| *value *= scales.at(row, depth));
                Ok(values)
            }
            Self::Prepared(rows) => {
                Ok(rows.iter().flat_map(|row| &row[depths.clone()]).map(|x| (x.low + x.high) / 2.0).collect())
            }
        }
    }

    /// What each of `values` may add to a sum's error, for each unit of `b`.
    fn weighed(&self, values: &[f64], depths: Range<usize>, error_rate: f64) -> Vec<f64> {
        let mut values: Vec<_> = values.iter().map(|value| value.abs() * error_rate).collect();
        if let Self::Prepared(rows) = self {
            let ranges = rows.iter().flat_map(|row| &row[depths.clone()]);
            values.iter_mut().zip(ranges).for_each(|(value, x)| *value += (x.high - x.low) / 2.0 * (1.0 + error_rate));
        }
        values
    }
}

/// `error_rate` is a sum's error for each unit of its terms' magnitudes, if it has any.
pub(super) fn product(a: &Rows<'_>, weights: &Weights<'_>, error_rate: Option<f64>) -> Result<Product> {
    let (m, n, k) = (a.len(), weights.columns(), weights.rows());
    let mut sums = zeros(m * n)?;
    let mut radii = zeros(if error_rate.is_some() { m * n } else { 0 })?;
    let step = (SLAB / m.max(n).max(1)).max(1);
    for first in (0..k).step_by(step) {
        let depths = first..k.min(first + step);
        let (left, Slab { values, magnitudes, shifts }) = (a.values(depths.clone())?, weights.slab(depths.clone())?);
        let shape = [m, n, depths.len()];
        multiply_add(shape, &left, &values, &mut sums);
        let Some(error_rate) = error_rate else { continue };
        multiply_add(shape, &a.weighed(&left, depths.clone(), error_rate), &magnitudes, &mut radii);
        if !shifts.is_empty() {
            multiply_add(shape, &a.weighed(&left, depths, 1.0 + error_rate), &shifts, &mut radii);
        }
    }
    Ok(Product { sums, radii })
}

pub(super) fn zeros(len: usize) -> Result<Vec<f64>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| no_memory("the reference"))
}

fn widened((tensor, window): &Operand, rows: Range<usize>, columns: Range<usize>) -> Result<Vec<f64>> {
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
