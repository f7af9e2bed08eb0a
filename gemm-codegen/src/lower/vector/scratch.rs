//! One function's buffers in UB. Their sizes are in terms of the chunk, which a pass makes as large as fits.

use gemm_dsl::ElementType;

use super::chunks::Chunk;
use crate::ir::{Buffer, Constant, Index, Kernel, Layout, Memory, Phase, RingId, Type, View};
use crate::lower::context::Context;
use crate::target::Target;

const MAX_WIDTH: u64 = 256;
/// A band of few rows has wider chunks.
const MAX_BAND_WIDTH: u64 = 4096;
const MAX_HEIGHT: u64 = 64;
/// Larger chunks gain nothing, and leave less to overlap.
const MAX_CHUNK: u64 = 8192;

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

/// How many the functions have added, counting each stage.
pub(super) fn buffer_count(kernel: &Kernel) -> u64 {
    kernel
        .buffers
        .iter()
        .filter(|buffer| buffer.phase == Phase::Expressions)
        .map(|buffer| kernel.stages_of(buffer))
        .sum()
}

/// The constants that bound a chunk.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub elements: Index,
    /// The width that a chunk has before it grows taller, and the most that it can have.
    pub width: Index,
    pub widest: Index,
    pub height: Index,
    /// The elements of one vector.
    pub lanes: Index,
    /// What a width is a multiple of.
    pub least: Index,
}

pub(super) struct Scratch<'a> {
    pub kernel: &'a mut Kernel,
    pub target: &'static dyn Target,
    pub limits: Limits,
    /// What the views that it hands out are of.
    pub chunk: Chunk,
    block_bytes: u64,
    named: Vec<(String, View)>,
    /// The buffers that are reused, each with whether it is free. The one that was freed last comes last.
    pool: Vec<(View, bool)>,
}

impl<'a> Scratch<'a> {
    pub fn new(context: &Context<'_>, kernel: &'a mut Kernel, has_bands: bool) -> Self {
        let unit = context.target.vector_unit();
        let names @ [elements, width, height, band_width] =
            ["CHUNK", "CHUNK_WIDTH", "CHUNK_HEIGHT", "BAND_WIDTH"].map(Index::named);
        let (least, spec) = (context.design.least_chunk, &context.design.spec);
        let smallest_block = spec.settings().quantise_block.into_iter().chain(spec.result_block()).min();
        let most = smallest_block.map_or(MAX_CHUNK, |size| MAX_CHUNK.min(u64::from(size) * unit.max_repeats));
        let whole_rows = (1..=most / MAX_WIDTH).rev().map(|rows| rows * MAX_WIDTH);
        let part_rows = (1..MAX_WIDTH / least).rev().map(|vectors| vectors * least);
        let used = kernel.choices.first().map_or(0, Vec::len).max(3 + usize::from(has_bands));
        let choice = |chunk: u64| {
            let rows = (chunk / unit.lanes).next_multiple_of(unit.broadcast_rows).min(MAX_HEIGHT);
            let values = [chunk, chunk.min(MAX_WIDTH), rows, chunk.min(MAX_BAND_WIDTH)];
            names.into_iter().zip(values).take(used).map(|(name, value)| Constant { name, value }).collect()
        };
        kernel.choices = whole_rows.chain(part_rows).map(choice).collect();
        let widest = if has_bands { band_width } else { width };
        let lanes = kernel.constant(Kernel::LANES, unit.lanes);
        let limits = Limits { elements, width, widest, height, lanes, least: lanes * (least / unit.lanes) };
        Self {
            kernel,
            target: context.target,
            limits,
            chunk: Chunk::current(),
            block_bytes: unit.block_bytes,
            named: Vec::new(),
            pool: Vec::new(),
        }
    }

    /// The buffer for one purpose, with a stage for each of `ring`'s.
    pub fn named(&mut self, name: &str, element: impl Into<Type>, spread: Spread, ring: Option<RingId>) -> View {
        let known = self.named.iter().find(|(known, _)| known == name).map(|(_, view)| *view);
        let view = known.unwrap_or_else(|| self.add(name, element.into(), spread, ring));
        self.named.extend(known.is_none().then(|| (name.into(), view)));
        self.shaped(view, spread)
    }

    pub fn take(&mut self, element: ElementType, spread: Spread) -> View {
        let suits = |(view, is_free): &&mut (View, bool)| {
            *is_free && view.element.element == element && Spread::of(view) == spread
        };
        if let Some((view, is_free)) = self.pool.iter_mut().rfind(suits) {
            *is_free = false;
            let view = *view;
            return self.shaped(view, spread);
        }
        let kind = match spread {
            Spread::Full => "work",
            Spread::OneRow => "rowWork",
            Spread::OneColumn => "columnWork",
        };
        let view = self.add(&format!("{kind}{}", self.pool.len() + 1), element.into(), spread, None);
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

    /// The same buffer, as a value of the current chunk.
    pub fn shaped(&self, view: View, spread: Spread) -> View {
        let (rows, extent) = self.chunk.padded();
        let layout = match spread {
            Spread::Full => rows,
            Spread::OneRow => Layout::RepeatedRow,
            Spread::OneColumn => Layout::RepeatedColumn,
        };
        View { layout, extent, ..view }
    }

    fn add(&mut self, name: &str, element: Type, spread: Spread, ring: Option<RingId>) -> View {
        let bytes = match spread {
            Spread::Full => element.bytes(self.limits.elements),
            Spread::OneRow => element.bytes(self.limits.widest),
            Spread::OneColumn => self.block_bytes * self.limits.height,
        };
        let buffer =
            Buffer { ring, phase: Phase::Expressions, ..Buffer::new(name, Memory::Unified, element, Some(bytes)) };
        let view = self.kernel.add_view(buffer, Layout::RepeatedValue, [0.into(); 2]);
        self.shaped(view, spread)
    }
}
