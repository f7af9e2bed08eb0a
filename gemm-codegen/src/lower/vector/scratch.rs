//! The epilogue's buffers in UB. Their sizes are in terms of the chunk, which a pass makes as large as fits.

use gemm_dsl::ElementType;

use super::chunks::Chunk;
use crate::ir::{Buffer, Constant, Index, Kernel, Layout, Memory, RingId, Type, View};
use crate::target::VectorUnit;

const MAX_WIDTH: u64 = 256;
const MAX_HEIGHT: u64 = 64;
/// Larger chunks gain nothing, and leave less to overlap.
const MAX_CHUNK: u64 = 8192;
/// Repacking has ended before any tile is finished, so its buffers are free again.
const PHASE: u32 = 1;

/// How much of a chunk a value varies over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spread {
    Full,
    OneRow,
    OneColumn,
}

impl Spread {
    pub fn of(view: &View) -> Self {
        match view.layout {
            Layout::RepeatedRow => Self::OneRow,
            Layout::RepeatedColumn => Self::OneColumn,
            _ => Self::Full,
        }
    }

    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Full }
    }
}

/// The same buffer, holding one row of `count` values.
pub(super) fn side_by_side(view: View, count: Index) -> View {
    View { layout: Layout::Rows { pitch: count }, extent: [1.into(), count], ..view }
}

/// The constants that bound a chunk.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub elements: Index,
    pub width: Index,
    pub height: Index,
    /// The elements of one vector.
    pub lanes: Index,
}

pub(super) struct Scratch<'a> {
    pub kernel: &'a mut Kernel,
    /// What the epilogue computes in.
    pub element: ElementType,
    pub limits: Limits,
    block_bytes: u64,
    /// The buffers that are reused, each with whether it is free. The one that was freed last comes last.
    pool: Vec<(View, bool)>,
}

impl<'a> Scratch<'a> {
    pub fn new(kernel: &'a mut Kernel, unit: VectorUnit, element: ElementType) -> Self {
        let names @ [elements, width, height] = ["CHUNK", "CHUNK_WIDTH", "CHUNK_HEIGHT"].map(Index::named);
        let whole_rows = (1..=MAX_CHUNK / MAX_WIDTH).rev().map(|rows| rows * MAX_WIDTH);
        let part_rows = (1..MAX_WIDTH / unit.lanes).rev().map(|vectors| vectors * unit.lanes);
        let choice = |chunk: u64| {
            let rows = (chunk / unit.lanes).next_multiple_of(unit.broadcast_rows).min(MAX_HEIGHT);
            let values = [chunk, chunk.min(MAX_WIDTH), rows];
            names.into_iter().zip(values).map(|(name, value)| Constant { name, value }).collect()
        };
        kernel.choices = whole_rows.chain(part_rows).map(choice).collect();
        let limits = Limits { elements, width, height, lanes: kernel.constant(Kernel::LANES, unit.lanes) };
        Self { kernel, element, limits, block_bytes: unit.block_bytes, pool: Vec::new() }
    }

    /// A buffer for one purpose only, with a stage for each of `ring`'s.
    pub fn add(&mut self, name: &str, element: impl Into<Type>, spread: Spread, ring: Option<RingId>) -> View {
        let (element, (rows, extent)) = (element.into(), Chunk::current().padded());
        let (layout, bytes) = match spread {
            Spread::Full => (rows, element.bytes(self.limits.elements)),
            Spread::OneRow => (Layout::RepeatedRow, element.bytes(self.limits.width)),
            Spread::OneColumn => (Layout::RepeatedColumn, self.block_bytes * self.limits.height),
        };
        let buffer = Buffer { ring, phase: PHASE, ..Buffer::new(name, Memory::Unified, element, Some(bytes)) };
        self.kernel.add_view(buffer, layout, extent)
    }

    /// How many it has added, counting each stage.
    pub fn buffers(&self) -> u64 {
        let own = self.kernel.buffers.iter().filter(|buffer| buffer.phase == PHASE);
        own.map(|buffer| self.kernel.stages_of(buffer)).sum()
    }

    pub fn take(&mut self, spread: Spread) -> View {
        self.take_as(self.element, spread)
    }

    pub fn take_as(&mut self, element: ElementType, spread: Spread) -> View {
        let suits = |(view, is_free): &&mut (View, bool)| {
            *is_free && view.element.element == element && Spread::of(view) == spread
        };
        if let Some((view, is_free)) = self.pool.iter_mut().rfind(suits) {
            *is_free = false;
            return *view;
        }
        let kind = match spread {
            Spread::Full => "work",
            Spread::OneRow => "rowWork",
            Spread::OneColumn => "columnWork",
        };
        let view = self.add(&format!("{kind}{}", self.pool.len() + 1), element, spread, None);
        self.pool.push((view, false));
        view
    }

    /// Does nothing to a buffer that is not from the pool.
    pub fn give_back(&mut self, value: &View) {
        if let Some(position) = self.pool.iter().position(|(view, _)| view.place == value.place) {
            let (view, _) = self.pool.remove(position);
            self.pool.push((view, true));
        }
    }
}
