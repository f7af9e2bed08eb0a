//! Mmad's product when a block of B covers 64 steps of k: int4, and int8 with two values kept of every four.

use super::mmad::{Initial, Mmad};
use crate::FaultKind;
use crate::arch::LeftLayout;
use crate::hardware::Space;
use crate::report::Checked;
use crate::values::{LocalMemory, local};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Int4,
    Sparse,
}

impl Packing {
    /// The steps of k that each element of B stands for, which is also the gain in speed.
    #[inline]
    pub fn gain(packing: Option<Self>) -> u64 {
        if packing == Some(Self::Sparse) { 2 } else { 1 }
    }
}

/// A row of A or a column of B, with a value for each step of k.
struct Line {
    values: Vec<i16>,
    /// The steps whose values are not defined.
    dirty: Vec<usize>,
}

impl Line {
    fn new(values: impl Iterator<Item = Option<i16>>) -> Self {
        let mut dirty = Vec::new();
        let or_dirty = |(step, value): (usize, Option<i16>)| {
            dirty.extend(value.is_none().then_some(step));
            // Not 0, so that dirt times dirt stays dirt.
            value.unwrap_or(1)
        };
        Self { values: values.enumerate().map(or_dirty).collect(), dirty }
    }

    /// An integer times 0 is 0, whatever it was. That is how a sparse B passes over half of A.
    fn dot(&self, other: &Self) -> Option<i32> {
        let spoils = |a: &Self, b: &Self| a.dirty.iter().any(|&step| b.values[step] != 0);
        let products = self.values.iter().zip(&other.values).map(|(&a, &b)| i32::from(a) * i32::from(b));
        (!spoils(self, other) && !spoils(other, self)).then(|| products.sum())
    }
}

pub(super) fn multiply(mmad: &Mmad, packing: Packing, local: &mut LocalMemory) -> Checked {
    let (m, n, k) = (mmad.m, mmad.n, mmad.k);
    let byte = |space, address| local.element(local::offset(space, address), 1).map(|bits| bits as i8);
    // The value at a step of a line, given where each of its bytes is.
    let value = |space, address: &dyn Fn(u64) -> u64, step: u64| match packing {
        Packing::Int4 => byte(space, address(step / 2)).map(|pair| i16::from(pair << (4 - step % 2 * 4) >> 4)),
        Packing::Sparse => byte(space, address(step)).map(i16::from),
    };
    let row = |i: u64| {
        let address = |at: u64| match mmad.left_layout {
            LeftLayout::Flat => mmad.a + at,
            LeftLayout::Fractals { m_stride, k_stride } => {
                mmad.a + i / 16 * u64::from(m_stride) + at / 32 * u64::from(k_stride) + i % 16 * 32 + at % 32
            }
        };
        Line::new((0..k).map(|step| value(Space::L0A, &address, step)))
    };
    let column = |j: u64| {
        let address = |at: u64| mmad.b + (at / 32 * n.next_multiple_of(16) + j) * 32 + at % 32;
        if packing == Packing::Int4 {
            return Ok(Line::new((0..k).map(|step| value(Space::L0B, &address, step))));
        }
        let mut dense = vec![Some(0); k.next_multiple_of(4) as usize];
        for kept in 0..k.div_ceil(2) {
            let (four, second) = (&mut dense[kept as usize / 2 * 4..][..4], kept as usize % 2);
            let index = byte(Space::Index, address(kept) / 4).map(|bits| (bits >> (kept % 4 * 2) & 3) as usize);
            match (value(Space::L0B, &address, kept), index) {
                (Some(0), _) => {}
                (_, None) => four.fill(None),
                (_, Some(3)) => {
                    let message = format!("MmadWithSparse: index {kept} of column {j} is 3; it must be 0 to 2");
                    return Err(FaultKind::FieldRange.because(message));
                }
                // The first index picks among the first three, and the second among the last three.
                (value, Some(index)) => four[index + second] = four[index + second].zip(value).map(|(a, b)| a + b),
            }
        }
        Ok(Line::new(dense.into_iter().take(k as usize)))
    };
    let rows: Vec<_> = (0..m).map(row).collect();
    let columns = (0..n).map(column).collect::<Checked<Vec<_>>>()?;

    // The padding of C's fractals is always dirty.
    for j in 0..n.next_multiple_of(16) {
        for i in 0..m.next_multiple_of(16) {
            let at = local::offset(Space::L0C, mmad.c + (j / 16 * m.next_multiple_of(16) + i) * 64 + j % 16 * 4);
            let sum = rows.get(i as usize).zip(columns.get(j as usize)).and_then(|(row, column)| {
                let initial = match mmad.initial {
                    Initial::Zero => 0,
                    Initial::Accumulator => local.element(at, 4)?,
                    Initial::Bias(address) => local.element(local::offset(Space::Bt, address + 4 * j), 4)?,
                };
                Some((initial as i32).saturating_add(row.dot(column)?) as u32)
            });
            local.set_element(at, 4, sum.map(u64::from));
        }
    }
    Ok(())
}
