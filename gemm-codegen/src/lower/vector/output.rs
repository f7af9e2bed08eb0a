//! Rounds finished chunks once and writes them to `c`, requantising rows on the way if the kernel asks for that.

use gemm_dsl::internal::{Encoding, Number};
use gemm_dsl::{ElementType, Role};

use super::add_ring;
use super::chunks::{Chunk, Chunks};
use super::finish::Consume;
use super::scratch::{Scratch, Spread, side_by_side};
use crate::ir::{
    BinaryOp, Block, Elementwise, Index, Kernel, Layout, Operation, Reduce, Reduction, RingId, UnaryOp, View,
};
use crate::lower::context::Context;
use crate::lower::problems::Matrix;
use crate::lower::tiles::Tile;

/// Gives a row of zeros a scale that can be divided by.
const SMALLEST_PEAK: f32 = 1e-30;

pub(super) struct Output<'a> {
    context: &'a Context<'a>,
    tile: Tile,
    results: RingId,
    /// The argument that takes the rows' scales, and their ring.
    scales: Option<(usize, RingId)>,
}

impl<'a> Output<'a> {
    pub fn new(context: &'a Context<'a>, kernel: &mut Kernel, tile: Tile) -> Self {
        let results = add_ring(kernel, "result");
        let scales = context.design.position(|role| role == Role::RowScales);
        Self { context, tile, results, scales: scales.map(|scales| (scales, add_ring(kernel, "scale"))) }
    }

    /// Loops over this core's chunks. `produce` builds the code that computes one, and hands its value on.
    pub fn cover(
        &self,
        code: &mut Block,
        scratch: &mut Scratch<'_>,
        chunks: &Chunks,
        produce: impl FnOnce(&mut Block, &mut Scratch<'_>, Consume<'_>),
    ) {
        let Some(scales) = self.scales else {
            return chunks.each(code, |code| {
                produce(code, scratch, &mut |code, scratch, value| self.store(code, scratch, value));
            });
        };
        let (rows, lanes) = (Chunk::current().rows, scratch.limits.lanes);
        // One vector for each row is never more than a chunk.
        let peaks = scratch.add("peaks", ElementType::F32, Spread::Full, None);
        let peaks = View { layout: Layout::Rows { pitch: lanes }, extent: [rows, lanes], ..peaks };
        let divisors = scratch.add("divisors", ElementType::F32, Spread::OneColumn, None);
        chunks.each_band(code, |code| {
            code.map(peaks, Elementwise::Fill(0.0.into()));
            code.comment(
                "A row may be longer than UB, so it is computed twice: to find its scale, and to divide by it.",
            );
            code.count("pass", 2, |code, pass| {
                chunks.across_band(code, |code| {
                    produce(code, scratch, &mut |code, scratch, value| {
                        scratch.give_back(&value);
                        let work = scratch.take(Spread::Full);
                        let measure = Block::build(|code| raise_peaks(code, peaks, value, work, lanes));
                        let quantise = Block::build(|code| {
                            code.map(work, Elementwise::Binary(BinaryOp::Div, value, divisors));
                            self.store(code, scratch, work);
                        });
                        code.either(pass.equals(0), measure, quantise);
                    });
                });
                code.when(pass.equals(0), |code| {
                    let found = self.store_scales(code, scratch, peaks, scales);
                    code.map(divisors, Elementwise::Broadcast(found));
                });
            });
        });
    }

    /// Returns the scales, side by side.
    fn store_scales(&self, code: &mut Block, scratch: &mut Scratch<'_>, peaks: View, scales: (usize, RingId)) -> View {
        let ((argument, ring), chunk) = (scales, Chunk::current());
        let [found, staged] = [("rowPeaks", None), ("scales", Some(ring))]
            .map(|(name, ring)| side_by_side(scratch.add(name, ElementType::F32, Spread::OneColumn, ring), chunk.rows));
        reduce_to_peak(code, Reduction::AcrossLanes, found, peaks);
        code.map(found, Elementwise::WithScalar(BinaryOp::Max, found, SMALLEST_PEAK.into()));
        code.comment("A scale is the peak over 127.");
        code.map(found, Elementwise::WithScalar(BinaryOp::Mul, found, f32::from(i8::MAX).recip().into()));
        let (target, pitch) =
            self.context.input_at(argument, &self.tile.problem, [self.tile.row + chunk.top, 0.into()]);
        code.stage(ring, |code| {
            code.map(staged, Elementwise::Convert(found));
            code.copy(View::global(target, Layout::Rows { pitch }, staged.extent), staged);
        });
        found
    }

    fn store(&self, code: &mut Block, scratch: &mut Scratch<'_>, value: View) {
        let (c, tile, chunk) = (self.context.design.c(), &self.tile, Chunk::current());
        let value = self.convert_but_for_last_step(code, scratch, value);
        let result = scratch.add("result", self.context.result, Spread::Full, Some(self.results));
        let (down, across) = c.layout().stored(chunk.top, chunk.left);
        let target = tile.problem.at(Matrix::C, [tile.row + down, tile.column + across]);
        let target = View::global(target, Layout::Rows { pitch: tile.problem.leading(Matrix::C) }, chunk.extent());
        code.gap();
        code.stage(self.results, |code| {
            code.map(result, Elementwise::Convert(value));
            code.copy(target, result.cut_to(chunk.extent()));
        });
    }

    fn convert_but_for_last_step(&self, code: &mut Block, scratch: &mut Scratch<'_>, mut value: View) -> View {
        let element = self.context.result.element;
        let path = self.context.target.conversion_path(value.element.element, element);
        let limits = range_of(element).filter(|_| self.scales.is_none());
        if path.is_empty() && limits.is_none() {
            return value;
        }
        let spare = scratch.take(Spread::Full);
        scratch.give_back(&value);
        let work = scratch.take(Spread::Full);
        for (operation, limit) in [BinaryOp::Max, BinaryOp::Min].into_iter().zip(limits.into_iter().flatten()) {
            code.map(work, Elementwise::WithScalar(operation, value, limit.into()));
            value = work;
        }
        for (&element, buffer) in path.iter().zip([spare, work].into_iter().cycle()) {
            code.map(buffer.holding(element), Elementwise::Convert(value));
            value = buffer.holding(element);
        }
        value
    }
}

/// What a value is clamped to before it becomes this type.
fn range_of(element: ElementType) -> Option<[f32; 2]> {
    match element.format().encoding {
        Encoding::I8 => Some([i8::MIN, i8::MAX].map(f32::from)),
        Encoding::F16 | Encoding::Bf16 | Encoding::F32 | Encoding::I32 | Encoding::I64 => None,
    }
}

/// Keeps a running maximum for each row and lane.
fn raise_peaks(code: &mut Block, peaks: View, value: View, work: View, lanes: Index) {
    let chunk = Chunk::current();
    code.map(work, Elementwise::Unary(UnaryOp::Abs, value));
    code.count_by("lane", chunk.columns, lanes, |code, lane| {
        let piece = work.window([0.into(), lane], [chunk.rows, lanes.min(chunk.columns - lane)]);
        reduce_to_peak(code, Reduction::IntoLanes, peaks, piece);
    });
}

fn reduce_to_peak(code: &mut Block, step: Reduction, target: View, source: View) {
    code.operate(Operation::Reduce(Reduce { step, operation: BinaryOp::Max, target, source }));
}
