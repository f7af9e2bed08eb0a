//! What follows from the way in which the operands reach the cube.

use gemm_dsl::internal::{MX_BLOCK, Number};
use gemm_dsl::{Argument, ElementType, LayoutKind, Widening};

use super::{KernelDesign, Repack, Side};

impl KernelDesign {
    pub fn has_ring(&self) -> bool {
        self.method.widening == Widening::Ring
    }

    /// What the cube gets of an operand.
    pub fn cube_element(&self, side: Side) -> ElementType {
        side.pick(self.method.element, self.method.weights)
    }

    /// Whether the ring is in the workspace, and not in L1.
    pub fn has_staged_ring(&self) -> bool {
        self.has_ring() && !self.pipeline.pushed
    }

    /// The scales that vector cores apply to `b` or to its sums.
    pub fn weight_scales(&self) -> Option<&Argument> {
        self.spec.inner_scales(Side::B.operand()).filter(|_| !self.method.is_mx)
    }

    /// The place among the arguments of the scales that the cube applies to an operand.
    pub fn mx_scales(&self, side: Side) -> Option<usize> {
        self.spec.inner_scales(side.operand()).filter(|_| self.method.is_mx).map(|scales| self.index_of(scales))
    }

    /// The cube reads scales in pairs along k. It can read those in place that lie along k, if every pair is whole.
    pub fn scales_repack(&self, side: Side) -> Option<Repack> {
        let lie_along_k = |index: usize| self.spec.arguments()[index].layout().is_transposed() == (side == Side::B);
        self.mx_scales(side).map(|index| if lie_along_k(index) { Repack::IfUnaligned } else { Repack::Always })
    }

    pub fn sides_with_mx_scales(&self) -> impl Iterator<Item = Side> {
        Side::BOTH.into_iter().filter(|&side| self.mx_scales(side).is_some())
    }

    /// What the k of each product is rounded up to.
    pub fn padded_depth<N: Number>(&self, k: N) -> N {
        if self.method.is_mx { k.round_up(u64::from(2 * MX_BLOCK)) } else { k }
    }

    /// Whether an odd k would leave half a byte of padding in both operands, for the cube to multiply.
    pub fn meets_padding_nibbles(&self) -> bool {
        let layouts = Side::BOTH.map(|side| self.operand(side).layout());
        self.method.is_mx
            && self.operand(Side::A).element().is_nibble()
            && layouts == [LayoutKind::RowMajor, LayoutKind::ColumnMajor]
    }

    /// The size and the type of the blocks that the prologue gives scales of their own.
    pub fn prepared_blocks(&self) -> Option<(u64, ElementType)> {
        let element = if self.method.is_mx { ElementType::E8M0 } else { ElementType::F32 };
        self.spec.settings().quantise_block.map(|size| (size.into(), element))
    }

    /// Whether each tile's sums for all groups wait in the workspace, and not one group's at a time in UB.
    pub fn stages_groups(&self) -> bool {
        self.scales_groups() && !self.method.scales_on_chip()
    }

    /// The elements across a strip of `b` as it is stored, or 0 if it has none.
    pub fn strip_of_weights(&self) -> u64 {
        let b = self.operand(Side::B);
        if b.layout().is_fractal() { b.element().format().c0().into() } else { 0 }
    }

    pub fn planes(&self) -> u64 {
        self.method.planes.into()
    }

    /// The lanes of ones in front of each tile of `b`.
    pub fn ones(&self) -> u64 {
        if self.method.has_ones { self.pipeline.unit.n().into() } else { 0 }
    }

    /// The rows and columns of `c` that a tile of the cube stands for.
    pub fn covered<N: Number>(&self, [m, n]: [N; 2]) -> [N; 2] {
        [m / self.planes(), n - self.ones()]
    }

    pub fn scales_groups(&self) -> bool {
        self.method.group.is_some()
    }

    /// How many groups have scales or zero points of their own.
    pub fn groups_in<N: Number>(&self, k: N) -> N {
        self.method.group.filter(|&group| group > 0).map_or(1.into(), |group| k.div_ceil(u64::from(group)))
    }

    /// The type of the sums that the epilogue reads, and how many rows they have for each row of `c`.
    pub fn staged(&self) -> (ElementType, u64) {
        if self.scales_groups() { (ElementType::F32, 1) } else { (self.accumulator(), self.planes()) }
    }

    /// Whether the prologue divides each row by a scale that `acc` then includes.
    pub fn scales_rows(&self) -> bool {
        self.spec.quantises_dynamically() || self.method.has_digits
    }
}
