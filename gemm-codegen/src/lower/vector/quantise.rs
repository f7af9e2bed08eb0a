//! Gives each block of a chunk's rows a scale of its own, and divides the block by it.

use gemm_dsl::ElementType::{self, E8M0, F32};
use gemm_dsl::internal::{MX_BLOCK, Number};

use super::graph::SMALLEST_PEAK;
use super::scratch::{Scratch, Spread};
use crate::ir::{BinaryOp, Block, Elementwise, Index, Layout, Operation, Reduce, Reduction, RingId, UnaryOp, View};

pub(super) struct Quantiser {
    /// Of a block.
    pub size: u64,
    /// What the values will be stored as.
    pub element: ElementType,
    /// The chunk's scales in GM.
    pub scales: View,
    /// Of the results.
    pub ring: RingId,
}

impl Quantiser {
    /// Stores the scales, and returns the values in their units.
    pub fn apply(&self, code: &mut Block, scratch: &mut Scratch<'_>, value: View) -> View {
        let (chunk, scale_type) = (scratch.chunk, self.scales.element.element);
        let [spare, peaks] = ["magnitudes", "peaks"].map(|name| scratch.named(name, F32, Spread::Full, None));
        let end = chunk.columns.round_up(self.size.max(2 * u64::from(MX_BLOCK)));
        let clear_padding = |code: &mut Block, view: View| {
            code.map(view.cut_to([chunk.rows, end]), Elementwise::ClearFrom(chunk.columns))
        };
        code.comment("Each block's peak is found twice: in rows that can be stored, and side by side to be applied.");
        code.map(spare, Elementwise::Unary(UnaryOp::Abs, value));
        clear_padding(code, spare);
        let across = chunk.width / self.size;
        let in_rows = |view, pitch| View { layout: Layout::Rows { pitch }, extent: [chunk.rows, across], ..view };
        let stored = in_rows(peaks, across.round_up(u64::from(scale_type.format().c0())));
        let applied = View { offset: scratch.limits.elements / 2, ..in_rows(peaks, across) };
        for target in [stored, applied] {
            let (step, operation) = (Reduction::Blocks(self.size), BinaryOp::Max);
            code.operate(Operation::Reduce(Reduce { step, operation, target, source: spare }));
        }

        let result = scratch.named("blockScales", scale_type, Spread::Full, Some(self.ring));
        let result = in_rows(result, stored.pitch());
        code.stage(self.ring, |code| {
            self.scale(code, result, stored, spare);
            code.copy(self.scales, result.cut_to(self.scales.extent));
        });

        self.scale(code, applied, applied, spare);
        let blocks = chunk.rows * across;
        let factors = View { layout: Layout::RepeatedColumn, extent: [blocks, 1.into()], ..spare };
        code.map(factors, Elementwise::Broadcast(applied));
        // Each block is a row to the instruction.
        let by_block = |view| View {
            layout: Layout::Rows { pitch: self.size.into() },
            extent: [blocks, Index::from(self.size)],
            ..view
        };
        let operation = if scale_type == E8M0 { BinaryOp::Mul } else { BinaryOp::Div };
        code.map(by_block(peaks), Elementwise::Part(operation, by_block(value), factors));
        if self.element.is_nibble() {
            clear_padding(code, peaks);
        }
        peaks
    }

    /// A power of two becomes its inverse if the target is a float, since multiplying by that is exact.
    fn scale(&self, code: &mut Block, target: View, peaks: View, spare: View) {
        let largest = self.element.largest_code().expect("only narrow types are quantised");
        if self.scales.element.element == E8M0 {
            return code.map(target, Elementwise::PowerScale { peaks, spare, headroom: (largest as u32).ilog2() });
        }
        code.map(peaks, Elementwise::WithScalar(BinaryOp::Max, peaks, SMALLEST_PEAK.into()));
        code.map(target, Elementwise::WithScalar(BinaryOp::Mul, peaks, largest.recip().into()));
    }
}
