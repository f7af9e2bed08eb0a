//! GM as instructions see it. Addresses have passed the bounds check. Dirty data may go only to the workspace.
//!
//! An instruction locks its allocation once, for all of its rows.

use std::ops::Range;

use super::{Overflow, number};
use crate::element::{Element, Float, Kind};
use crate::memory::{Extent, Extents, View, ViewMut};
use crate::report::{Checked, Problem};
use crate::{FaultKind, Region};

/// What an atomic store does with the value that is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Combine {
    #[default]
    Add,
    Max,
    Min,
}

pub(crate) struct Global<'a> {
    pub extents: &'a Extents,
    /// Where dirty data may be stored.
    pub workspaces: &'a [Region],
    /// Whether the dirty rest of a block that is partly defined may be stored anywhere, with a warning, and whether
    /// `DataCopyPad` defines the filler that was not asked for.
    pub lenient_padding: bool,
}

impl Global<'_> {
    fn extent(&self, address: u64) -> &Extent {
        self.extents.below(address).expect("the address has passed the bounds check")
    }

    /// An element's bits, if it lies in an allocation and has been written.
    pub fn element(&self, address: u64, size: u64) -> Option<u64> {
        let mut bits = [0; 8];
        let read = |view: &View<'_>| {
            let written = view.written.covers(address..address.checked_add(size)?);
            written.then(|| view.read(address, &mut bits[..size as usize]))
        };
        self.extents.below(address)?.read(read).map(|()| u64::from_le_bytes(bits))
    }

    /// Lends the allocation that holds `address`.
    pub fn read<R>(&self, address: u64, reader: impl FnOnce(&View<'_>) -> R) -> R {
        self.extent(address).read(reader)
    }

    /// Whether a store to this region may carry dirty elements.
    pub fn takes_dirt(&self, region: Region, atomic: bool) -> bool {
        !atomic && self.workspaces.iter().any(|workspace| workspace.contains(&region))
    }

    /// Stores `pieces`, each at its address, or adds them if `sum` says how. They make up `region`, of which the
    /// `dirty` runs hold no defined value.
    pub fn store<'a>(
        &self,
        region: Region,
        pieces: impl Iterator<Item = (u64, &'a [u8])>,
        sum: Option<(Element, Overflow)>,
        dirty: Vec<Range<u64>>,
    ) -> Checked {
        self.combine(region, pieces, sum.map(|(element, overflow)| (Combine::Add, element, overflow)), dirty)
    }

    /// The same with any atomic operation.
    pub fn combine<'a>(
        &self,
        region: Region,
        pieces: impl Iterator<Item = (u64, &'a [u8])>,
        atomic: Option<(Combine, Element, Overflow)>,
        dirty: Vec<Range<u64>>,
    ) -> Checked {
        self.extent(region.start).write(|view| {
            for (address, bytes) in pieces {
                match atomic {
                    Some(atomic) => update(view, address, bytes, atomic)?,
                    None => view.bytes(address, bytes.len()).copy_from_slice(bytes),
                }
            }
            region.row_ranges().for_each(|row| view.written.insert(row));
            dirty.into_iter().for_each(|run| view.written.remove(run));
            Ok(())
        })
    }

    /// The fault of storing a dirty element.
    pub fn dirty_store(&self, name: &str, row: u64, column: u64, address: u64) -> Box<Problem> {
        let base = self.extent(address).range.start;
        FaultKind::Uninitialized
            .because(format!(
                "{name} stores row {row}, element {column} of its tile to byte {} of the GM allocation at {base:#x}, \
                 but that value comes from memory that was never written",
                address - base
            ))
            .help("look for a size rounded up past the data that was loaded (k above all), or a buffer read before it is filled")
    }
}

/// Visits the runs of never-written bytes in `rows` rows, each as its row and its offsets in that row.
pub(crate) fn dirty_runs(
    view: &View<'_>,
    start: u64,
    bytes: u64,
    rows: u64,
    stride: u64,
    mut visit: impl FnMut(usize, Range<usize>),
) {
    if view.written.covers(start..start + (rows - 1) * stride + bytes) {
        return;
    }
    for row in 0..rows {
        let first = start + row * stride;
        for gap in view.written.gaps(first..first + bytes) {
            visit(row as usize, (gap.start - first) as usize..(gap.end - first) as usize);
        }
    }
}

/// Combines elements with those at `address`.
fn update(
    view: &mut ViewMut<'_>,
    address: u64,
    bytes: &[u8],
    (combine, element, overflow): (Combine, Element, Overflow),
) -> Checked {
    if !view.written.covers(address..address + bytes.len() as u64) {
        let message = format!(
            "an atomic {} goes to GM at {address:#x}, which was never written",
            format!("{combine:?}").to_lowercase()
        );
        return Err(FaultKind::Uninitialized.because(message).help("clear the output first"));
    }
    let size = element.bytes() as usize;
    for (sum, term) in view.bytes(address, bytes.len()).chunks_exact_mut(size).zip(bytes.chunks_exact(size)) {
        let [a, b] = [&*sum, term].map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte)));
        let bits = match element.kind() {
            _ if combine != Combine::Add => {
                let value = |bits: u32| match element.float() {
                    Some(Float::F32) => f64::from(f32::from_bits(bits)),
                    Some(float) => number::widen(bits, float).into(),
                    None => ((bits << (32 - element.bits())) as i32).into(),
                };
                // As in the vector unit's Max and Min, NaN wins.
                let wins = value(b).total_cmp(&value(a)).is_gt() == (combine == Combine::Max);
                if !value(a).is_nan() && (wins || value(b).is_nan()) { b } else { a }
            }
            Kind::Float(Float::F32) => number::canonical(f32::from_bits(a) + f32::from_bits(b)).to_bits(),
            Kind::Float(float @ (Float::F16 | Float::Bf16)) => {
                number::narrow(number::widen(a, float) + number::widen(b, float), float, overflow)
            }
            Kind::Signed | Kind::Unsigned => a.wrapping_add(b),
            Kind::Small(_) => unreachable!("no architecture lists atomics on {element}"),
        };
        sum.copy_from_slice(&bits.to_le_bytes()[..size]);
    }
    Ok(())
}
