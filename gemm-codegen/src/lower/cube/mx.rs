//! Both operands' MX scales in L1. A stage of them covers a span of several stages of `a`, and travels with the first.

use gemm_dsl::ElementType::E8M0;
use gemm_dsl::internal::{MX_BLOCK, MX_SPAN, Number};

use super::operand::Operand;
use super::walk::Walk;
use crate::design::Side;
use crate::ir::{Block, Buffer, End, Index, Kernel, Kind, Layout, Memory, Node, Operation, Ring, RingId, Step, View};
use crate::lower::context::Context;
use crate::lower::tiles::Tile;

const BLOCK: u64 = MX_BLOCK as u64;

pub(super) struct MxScales<'a> {
    context: &'a Context<'a>,
    ring: RingId,
    /// Each as lanes by the k that they cover.
    stages: [View; 2],
    span: Index,
    /// How much of its span the loads have come through, and the products.
    loaded: Index,
    used: Index,
}

impl<'a> MxScales<'a> {
    /// `leader` is the ring of `a`.
    pub fn declare(context: &'a Context<'a>, kernel: &mut Kernel, code: &mut Block, leader: RingId) -> Self {
        let (tiling, ring) = (context.launch.tiling, Ring { name: "scales", follows_another: true, ..kernel[leader] });
        let (ring, depth) = (kernel.add_ring(ring), tiling.depths[Side::A.index()]);
        let span = code.define("scaleSpan", (Index::from(u64::from(MX_SPAN)) / depth).max(1) * depth);
        let stages = Side::BOTH.map(|side| {
            let lanes = side.pick(tiling.m, tiling.n);
            let buffer = Buffer::new(side.pick("aScales", "bScales"), Memory::L1, E8M0, Some(lanes * (span / BLOCK)));
            kernel.add_view(buffer.in_ring(ring), Layout::Fractals { pitch: span / (2 * BLOCK) }, [lanes, span])
        });
        let [loaded, used] = ["spanLoaded", "spanUsed"].map(|name| code.variable(Kind::Index, name, 0));
        Self { context, ring, stages, span, loaded, used }
    }

    /// Within the load of the stage of `a` that `walk` is at, which starts at `k`.
    pub fn load(&self, code: &mut Block, tile: &Tile, walk: &Walk, k: Index) {
        code.when(self.loaded.equals(0), |code| {
            code.push(Node::Select(self.ring, End::Producer));
            let covered = code.define("covered", self.span.min(walk.total - walk.offset));
            for side in Side::BOTH {
                let stage = self.stages[side.index()].cut_to([tile.lanes(side), covered]);
                let corner = [side.pick(tile.row, tile.column), k / BLOCK];
                let Some((source, layout)) = self.context.mx_scales(side, &tile.problem, corner) else {
                    code.operate(Operation::Ones(stage));
                    continue;
                };
                let copy = Block::build(|code| code.copy(stage, View::global(source, layout, stage.extent)));
                code.either(tile.depth.equals(0), Block::build(|code| code.operate(Operation::Clear(stage))), copy);
            }
            code.step(self.ring, Step::Commit);
        });
        self.advance(code, self.loaded, walk, |_| {});
    }

    pub fn begin_step(&self, code: &mut Block) {
        code.push(Node::Select(self.ring, End::Consumer));
    }

    /// The scales from `lane` on, and from so far into the walk's step.
    pub fn in_use(&self, side: Side, [lane, step]: [Index; 2]) -> View {
        View { origin: [lane, self.used + step], ..self.stages[side.index()] }
    }

    pub fn finish_step(&self, code: &mut Block, walk: &Walk) {
        self.advance(code, self.used, walk, |code| code.step(self.ring, Step::Release));
    }

    /// A span also ends where the walk does, or wraps round.
    fn advance(&self, code: &mut Block, done: Index, walk: &Walk, end: impl FnOnce(&mut Block)) {
        code.increase(done, walk.depth);
        code.when(
            done.equals(self.span) | (walk.offset + walk.depth).equals(walk.total) | walk.left.equals(0),
            |code| {
                end(code);
                code.set(done, 0);
            },
        );
    }
}

/// The cube multiplies whole pairs of blocks, so the stage is filled up with zeros after its `depth`.
pub(super) fn pad(context: &Context<'_>, code: &mut Block, operand: &Operand, lanes: Index, depth: Index) {
    let strips_are_pairs = operand.has_contiguous_k && context.element.element.is_nibble();
    if !context.design.method.is_mx || strips_are_pairs {
        return;
    }
    let (first, end) = (operand.first_unwritten(context, depth), context.design.padded_depth(depth));
    code.when(first.below(end), |code| {
        let part = operand.slab.window(operand.stored(0.into(), first), operand.stored(lanes, end - first));
        code.operate(Operation::Zeros(part));
    });
}
