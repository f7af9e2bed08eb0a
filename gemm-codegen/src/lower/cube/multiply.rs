//! Multiplies what L1 holds, one L0 tile at a time.
//!
//! A product gets m and n rounded up, so a single row never selects the cube's vector mode, and the exact k, so stale
//! lanes never count. Each L0 tile within the L1 tile has its own region of the accumulator.

use gemm_dsl::PolicyKind;
use gemm_dsl::internal::Number;

use super::feed::Feeds;
use super::operand::left_and_right;
use super::walk::Walk;
use crate::design::Side;
use crate::ir::{
    Block, Buffer, Condition, End, Index, Kernel, Kind, Layout, Memory, Mmad, Node, Operation, Ring, RingId, Step,
    Transfer, View,
};
use crate::lower::context::Context;
use crate::lower::tiles::Tile;

pub(super) struct Multiply<'a> {
    context: &'a Context<'a>,
    l0: RingId,
    /// In L0A and L0B.
    factors: [View; 2],
    accumulator: RingId,
    sums: View,
    bias_table: Option<(RingId, View)>,
    /// The m and n of an L0 tile, where it does not span the L1 tile.
    steps: [Option<Index>; 2],
}

/// The tile that is being multiplied.
pub(super) struct Product<'a> {
    multiply: &'a Multiply<'a>,
    pub tile: &'a Tile,
    /// Its m and n, rounded up.
    padded: [Index; 2],
}

/// One axis of an L0 tile.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// From the L1 tile's edge.
    pub start: Index,
    /// Rounded up, as the cube sees it.
    pub padded: Index,
    pub exact: Index,
}

impl<'a> Multiply<'a> {
    pub fn new(context: &'a Context<'a>, kernel: &mut Kernel) -> Self {
        let (design, pipeline) = (context.design, &context.design.pipeline);
        let reused = design.spec.policy() != PolicyKind::Small;
        let l0 = kernel.add_ring(Ring::new("l0", pipeline.l0_stages));
        let bias = pipeline.table_bias.then(|| kernel.add_ring(Ring { reused, ..Ring::new("bias", 1u64) }));
        let accumulator =
            kernel.add_ring(Ring { reused, by_fractal: pipeline.unit_flag, ..Ring::new("l0c", pipeline.l0c_stages) });
        let mut add = |name, memory, element, ring| {
            let buffer = Buffer::new(name, memory, element, None).in_ring(ring);
            kernel.add_view(buffer, Layout::RepeatedRow, [0.into(); 2])
        };
        let [left, right] = left_and_right(context).map(|side| context.cube_element(side));
        let factors = [add("lhs", Memory::L0A, left, l0), add("rhs", Memory::L0B, right, l0)];
        let sums = add("sums", Memory::L0C, context.accumulator, accumulator);
        let bias_table = bias.map(|ring| (ring, add("bias", Memory::BiasTable, context.accumulator, ring)));
        let steps = [("STEP_M", pipeline.l0.m(), pipeline.l1.m()), ("STEP_N", pipeline.l0.n(), pipeline.l1.n())]
            .map(|(name, step, whole)| (step < whole && !design.run_time_tiles).then(|| kernel.constant(name, step)));
        Self { context, l0, factors, accumulator, sums, bias_table, steps }
    }

    pub fn begin<'b>(&'b self, code: &mut Block, tile: &'b Tile) -> Product<'b> {
        let unit = self.context.design.pipeline.padded_to.map(u64::from);
        let m = code.define("m", tile.cube_lanes(self.context, Side::A).round_up(unit[0]));
        let n = code.define("n", tile.cube_lanes(self.context, Side::B).round_up(unit[1]));
        Product { multiply: self, tile, padded: [m, n] }
    }
}

impl Product<'_> {
    /// `body` fills one stage of the accumulator, and empties it.
    pub fn accumulate(&self, code: &mut Block, body: impl FnOnce(&mut Block)) {
        code.stage(self.multiply.accumulator, body);
    }

    /// As [`add_slab`](Self::add_slab), with a stage of the accumulator for each group along k, which `store` empties.
    pub fn add_groups(&self, code: &mut Block, feeds: &Feeds<'_>, walk: &Walk, store: impl FnOnce(&mut Block, Index)) {
        let Multiply { context, accumulator, .. } = *self.multiply;
        let (size, step) = (u64::from(context.design.method.group.unwrap_or(0)), code.variable(Kind::Index, "step", 0));
        code.repeat_while(step.below(walk.depth), |code| {
            let done = code.define("done", walk.offset + step);
            let k = code.define("k", context.launch.tiling.step.min(walk.depth - step).min(size - done % size));
            let first = code.define_flag("first", (done % size).equals(0));
            let last = code.define_flag("last", ((done + k) % size).equals(0) | (done + k).equals(walk.total));
            code.push(Node::Select(accumulator, End::Consumer));
            code.when(first, |code| code.step(accumulator, Step::Acquire));
            self.add_step(code, feeds, [step, k], [first, last]);
            code.when(last, |code| {
                [Step::Commit, Step::Wait].into_iter().for_each(|step| code.step(accumulator, step));
                store(code, done / size);
                code.step(accumulator, Step::Release);
            });
            code.increase(step, k);
        });
    }

    /// Multiplies the step of k that `walk` is at.
    pub fn add_slab(&self, code: &mut Block, feeds: &Feeds<'_>, walk: &Walk) {
        let Multiply { context, bias_table, .. } = *self.multiply;
        let (step_k, [_, right]) = (context.launch.tiling.step, left_and_right(context));
        let row_bias = feeds.bias().filter(|_| context.design.pipeline.row_bias);
        code.count_by("step", walk.depth, step_k, |code, step| {
            let k = code.define("k", step_k.min(walk.depth - step));
            let first = code.define_flag("first", walk.is_first & step.equals(0));
            let last = Condition::from(row_bias.is_none()) & walk.left.equals(0) & (step + k).equals(walk.depth);
            // The bias needs no commit of its own: the next L0 stage is loaded and committed behind it.
            if let Some(((ring, table), stage)) = bias_table.zip(feeds.bias()) {
                let extent = [1.into(), self.tile.lanes(right)];
                code.push(Node::Select(ring, End::Consumer));
                code.when(first, |code| {
                    code.step(ring, Step::Acquire);
                    code.copy(table.cut_to(extent), stage.cut_to(extent));
                });
            }
            self.add_step(code, feeds, [step, k], [first, last]);
            if let Some((ring, _)) = bias_table {
                code.when(first, |code| code.step(ring, Step::Release));
            }
        });
        if let Some(stage) = row_bias {
            code.when(walk.left.equals(0), |code| self.add_row(code, stage));
        }
    }

    /// Multiplies `k` elements from `step` on, within the walk's own step.
    fn add_step(&self, code: &mut Block, feeds: &Feeds<'_>, [step, k]: [Index; 2], [first, last]: [Condition; 2]) {
        let Multiply { context, l0, factors, bias_table, .. } = *self.multiply;
        let ([left, right], k) = (left_and_right(context), context.design.padded_depth(k));
        self.each_l0_tile(code, |code, spans, sums| {
            code.stage(l0, |code| {
                let [left_factor, right_factor] = [(left, factors[0]), (right, factors[1])].map(|(side, factor)| {
                    let ((operand, used), span) = (feeds.in_use(side), spans[side.index()]);
                    let layout = Layout::Operand { transposed: !operand.has_contiguous_k };
                    let factor = View { layout, ..factor.cut_to([span.padded, k]) };
                    let (origin, extent) = (operand.stored(span.start, used + step), operand.stored(span.padded, k));
                    let scales = feeds.scales().map(|scales| scales.in_use(side, [span.start, step]));
                    code.operate(Operation::Copy(Transfer {
                        scales,
                        ..Transfer::new(factor, operand.slab.window(origin, extent))
                    }));
                    factor
                });
                let columns = spans[right.index()];
                code.operate(Operation::Mmad(Mmad {
                    sums,
                    left: left_factor,
                    right: right_factor,
                    first,
                    last,
                    bias: bias_table.map(|(_, table)| table.window([0.into(), columns.start], sums.extent)),
                    hf32: context.design.spec.is_hf32(),
                    is_mx: context.design.method.is_mx,
                }));
            });
        });
    }

    /// Adds a row in L1 to every row of the sums, as one more element of k.
    fn add_row(&self, code: &mut Block, row: View) {
        let Multiply { context, l0, factors, .. } = *self.multiply;
        self.each_l0_tile(code, |code, spans, sums| {
            let [rows, columns] = left_and_right(context).map(|side| spans[side.index()]);
            let [left, right] =
                [(factors[0], rows, false), (factors[1], columns, true)].map(|(factor, span, transposed)| View {
                    layout: Layout::Operand { transposed },
                    ..factor.cut_to([span.padded, 1.into()])
                });
            code.stage(l0, |code| {
                code.operate(Operation::Ones(left));
                code.copy(right, row.window([0.into(), columns.start], [1.into(), columns.padded]));
                let (first, last) = (false.into(), true.into());
                code.operate(Operation::Mmad(Mmad {
                    sums,
                    left,
                    right,
                    first,
                    last,
                    bias: None,
                    hf32: false,
                    is_mx: false,
                }));
            });
        });
    }

    /// Runs `body` with each L0 tile's spans of m and n, and its region of the accumulator as `c` stores it.
    pub fn each_l0_tile(&self, code: &mut Block, body: impl FnOnce(&mut Block, [Span; 2], View)) {
        let design = self.multiply.context.design;
        let (l1, l0) = (design.pipeline.l1, design.pipeline.l0);
        self.along(code, Side::A, |code, rows| {
            self.along(code, Side::B, |code, columns| {
                let offset =
                    rows.start * u64::from(l1.n().next_multiple_of(l0.n())) + columns.start * u64::from(l0.m());
                let (outer, inner) = design.c().layout().stored(rows, columns);
                let (layout, extent) = (Layout::Fractals { pitch: outer.padded }, [outer.exact, inner.exact]);
                body(code, [rows, columns], View { offset, layout, extent, ..self.multiply.sums });
            });
        });
    }

    fn along(&self, code: &mut Block, side: Side, body: impl FnOnce(&mut Block, Span)) {
        let (whole, lanes) = (self.padded[side.index()], self.tile.cube_lanes(self.multiply.context, side));
        let Some(step) = self.multiply.steps[side.index()] else {
            return body(code, Span { start: 0.into(), padded: whole, exact: lanes });
        };
        code.count_by(side.pick("top", "left"), whole, step, |code, start| {
            let padded = code.define(side.pick("stepM", "stepN"), step.min(whole - start));
            body(code, Span { start, padded, exact: padded.min(lanes - start) });
        });
    }
}
