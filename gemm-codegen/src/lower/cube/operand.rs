//! One operand's stages in L1.
//!
//! An operand has k along one axis and lanes (m for `a`, n for `b`) along the other. L1 keeps its stored orientation.

use gemm_dsl::internal::Number;

use crate::design::{KernelDesign, Side};
use crate::host::Tiling;
use crate::ir::{Block, Buffer, Index, Kernel, Layout, Memory, RingId, View};
use crate::lower::context::Context;
use crate::lower::tiles::Tile;

#[derive(Clone, Copy)]
pub(in crate::lower) struct Operand {
    pub side: Side,
    /// Whether k is the contiguous axis. If not, the load into L0 transposes.
    pub has_contiguous_k: bool,
    /// A whole stage.
    pub slab: View,
}

impl Operand {
    pub fn declare(context: &Context<'_>, kernel: &mut Kernel, code: &mut Block, side: Side, ring: RingId) -> Self {
        let tiling = context.launch.tiling;
        let elements = side.pick(tiling.m, tiling.n) * tiling.depths[side.index()];
        let bytes = code.define(side.pick("aBytes", "bBytes"), context.element.bytes(elements));
        let buffer = Buffer::new(side.pick("aSlab", "bSlab"), Memory::L1, context.cube_element(side), Some(bytes));
        Self::new(context.design, &tiling, kernel, side, buffer.in_ring(ring))
    }

    pub fn new(design: &KernelDesign, tiling: &Tiling<Index>, kernel: &mut Kernel, side: Side, buffer: Buffer) -> Self {
        let (lanes, depth) = (side.pick(tiling.m, tiling.n), tiling.depths[side.index()]);
        let has_contiguous_k = design.cube_layout(side).is_transposed() == (side == Side::B);
        let extent = if has_contiguous_k { [lanes, depth] } else { [depth, lanes] };
        Self { side, has_contiguous_k, slab: kernel.add_view(buffer, Layout::Fractals { pitch: extent[0] }, extent) }
    }

    /// The k at which a stage's padding starts, once so much of k has been copied to it. Strips are copied whole.
    pub fn first_unwritten(&self, context: &Context<'_>, depth: Index) -> Index {
        if self.has_contiguous_k { depth.round_up(context.c0) } else { depth }
    }

    /// As a stored row and column.
    pub fn stored(&self, lane: Index, k: Index) -> [Index; 2] {
        if self.has_contiguous_k { [lane, k] } else { [k, lane] }
    }
}

/// The operands bound for L0A and for L0B.
pub(super) fn left_and_right(context: &Context<'_>) -> [Side; 2] {
    context.design.c().layout().stored(Side::A, Side::B).into()
}

/// Loads a tile's part of the argument number `input`, which has a value for each lane that is bound for L0B.
pub(super) fn copy_along_right(context: &Context<'_>, code: &mut Block, tile: &Tile, input: usize, stage: View) {
    let (source, _) = context.input_at(input, &tile.problem, [tile.row, tile.column]);
    let lanes = tile.lanes(left_and_right(context)[1]);
    let extent = [1.into(), lanes];
    code.copy(stage.cut_to(extent), View::global(source, Layout::Rows { pitch: lanes }, extent));
}
