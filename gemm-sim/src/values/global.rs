//! GM as instructions see it. Addresses have passed the bounds check. Dirty data may go only to the workspace.

use std::ops::Range;

use super::number;
use crate::hardware::Element;
use crate::memory::{Extents, Mapping};
use crate::report::{Checked, Problem};
use crate::stream::Overflow;
use crate::{FaultKind, Region};

pub(crate) struct Global<'a> {
    pub mapping: &'a Mapping,
    pub extents: &'a Extents,
    /// Where dirty data may be stored.
    pub workspace: Option<Region>,
}

impl Global<'_> {
    pub(super) fn is_written(&self, range: Range<u64>) -> bool {
        self.extents.below(range.start).is_some_and(|extent| extent.written().covers(range))
    }

    /// Visits the runs of never-written bytes in `rows` rows, each as its row and its offsets in that row.
    pub(super) fn dirty_runs(
        &self,
        start: u64,
        bytes: u64,
        rows: u64,
        stride: u64,
        mut visit: impl FnMut(usize, Range<usize>),
    ) {
        let Some(written) = self.extents.below(start).map(|extent| extent.written()) else { return };
        if written.covers(start..start + (rows - 1) * stride + bytes) {
            return;
        }
        for row in 0..rows {
            let first = start + row * stride;
            for gap in written.gaps(first..first + bytes) {
                visit(row as usize, (gap.start - first) as usize..(gap.end - first) as usize);
            }
        }
    }

    /// Whether a store to this region may carry dirty elements.
    pub(super) fn takes_dirt(&self, region: Region, atomic: bool) -> bool {
        !atomic && self.workspace.is_some_and(|workspace| workspace.contains(&region))
    }

    /// Records a store, of which the `dirty` runs hold no defined value.
    pub(super) fn mark_written(&self, region: Region, dirty: Vec<Range<u64>>) {
        if let Some(mut written) = self.extents.below(region.start).map(|extent| extent.written_mut()) {
            region.row_ranges().for_each(|row| written.insert(row));
            dirty.into_iter().for_each(|run| written.remove(run));
        }
    }

    /// The fault of storing a dirty element.
    pub(super) fn dirty_store(&self, name: &str, row: u64, column: u64, address: u64) -> Box<Problem> {
        let base = self.extents.below(address).map_or(0, |extent| extent.range.start);
        FaultKind::Uninitialized
            .because(format!(
                "{name} stores row {row}, element {column} of its tile to byte {} of the GM allocation at {base:#x}, \
                 but that value comes from memory that was never written",
                address - base
            ))
            .help("look for a size rounded up past the data that was loaded (k above all), or a buffer read before it is filled")
    }

    /// Adds elements to those at `address`.
    pub(super) fn add(&self, address: u64, bytes: &[u8], element: Element, overflow: Overflow) -> Checked {
        if !self.is_written(address..address + bytes.len() as u64) {
            let message = format!("an atomic add goes to GM at {address:#x}, which was never written");
            return Err(FaultKind::Uninitialized.because(message).help("clear the output first"));
        }
        let mut sums = vec![0; bytes.len()];
        self.mapping.read(address, &mut sums);
        let size = element.bytes() as usize;
        for (sum, term) in sums.chunks_exact_mut(size).zip(bytes.chunks_exact(size)) {
            let [a, b] =
                [&*sum, term].map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte)));
            let bits = match element {
                Element::F32 => number::canonical(f32::from_bits(a) + f32::from_bits(b)).to_bits(),
                Element::F16 | Element::Bf16 => {
                    number::narrow(number::widen(a, element) + number::widen(b, element), element, overflow)?
                }
                _ => a.wrapping_add(b),
            };
            sum.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        self.mapping.write(address, &sums);
        Ok(())
    }
}
