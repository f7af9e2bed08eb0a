//! Widens `b` for a block's own cube core, one stage of L1 at a time and in the cube's order.
//!
//! The cube loads nothing of a tile before it has stored the last. So vector cores that are about to wait for a tile
//! must have widened all of it, and may be a whole ring further.

use gemm_dsl::internal::Number;

use super::Rings;
use super::chunks::CoreGroup;
use super::widen::{self, Region, Target, lead_in};
use crate::design::{RING_SLOTS, Side};
use crate::ir::{Block, Call, Core, Function, Index, Kernel, Kind, Object, Phase, Role};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::cube::walk::{self, LOOKAHEAD};
use crate::lower::problems::Matrix;
use crate::lower::tiles::{TILE, Tile};

const WIDEN_AHEAD: &str = "WidenAhead";

/// The variables that say how far widening has come.
#[derive(Clone, Copy)]
pub(super) struct Widening {
    cores: CoreGroup,
    lookahead: Object,
    /// How many more stages may be widened for now.
    credit: Index,
}

impl Widening {
    pub fn add(context: &Context<'_>, kernel: &mut Kernel, code: &mut Block, rings: Rings, cores: CoreGroup) -> Self {
        widen::add(context, kernel, Side::B, rings, Phase::Ring);
        kernel.add_function(widen_ahead(context));
        let stages = if context.design.has_staged_ring() {
            RING_SLOTS.into()
        } else {
            context.launch.tiling.stages[Side::B.index()]
        };
        Self { cores, lookahead: code.object("ahead", LOOKAHEAD), credit: code.variable(Kind::Index, "credit", stages) }
    }

    /// Counts a tile among those that the cube can load without this core's help.
    pub fn allow(self, context: &Context<'_>, code: &mut Block, tile: &Tile) {
        code.increase(self.credit, tile.depth.max(1).div_ceil(context.launch.tiling.depths[Side::B.index()]));
    }

    pub fn advance(self, code: &mut Block) {
        code.call(Call::new(WIDEN_AHEAD, [params(), self.cores.0.into(), self.lookahead.into(), self.credit.into()]));
    }

    pub fn complete(self, code: &mut Block) {
        code.set(self.credit, u64::MAX);
        self.advance(code);
    }
}

fn widen_ahead(context: &Context<'_>) -> Function {
    let comment = "Widens the cube's next stages of b, at most `credit` of them.";
    let mut function = Function::new(comment, WIDEN_AHEAD).playing(Role::Part(Core::Vector));
    takes_params(&mut function);
    let (cores, lookahead) = (CoreGroup::parameter_of(&mut function), function.changes_object("ahead", LOOKAHEAD));
    let credit = function.changes("credit", Kind::Index);
    let moves_on = walk::next(lookahead, context.launch.tiling.depths[Side::B.index()]);
    function.body.repeat_while(credit.above(0) & moves_on, |code| {
        let ((tile, walk), b) = (walk::parts_of(lookahead), Matrix::Operand(Side::B));
        let (tile, layout) =
            (Tile::new(context, code.define_object("next", TILE, tile)), context.design.operand(Side::B).layout());
        let (row, column) = layout.stored(tile.first_k + walk.offset, tile.first_lane(Side::B));
        let (outer, inner) = layout.stored(walk.depth, tile.columns);
        let lead = lead_in(context, column);
        let region = |target, extent| Region {
            target,
            source: (tile.problem.pointer(b), tile.problem.leading(b)),
            origin: [row, column - lead],
            extent,
            group: tile.problem.group,
            weight_start: tile.weight_start,
        };
        let widen = |code: &mut Block, target| {
            code.when(tile.depth.above(0), |code| {
                widen::call(code, Side::B, cores, region(target, [outer, inner + lead]))
            });
        };
        match context.handovers.pushed {
            None => {
                let (ring, slot) = context.ring_slot();
                code.stage(ring, |code| widen(code, Target::Rows(slot.pointer, slot.leading)));
            }
            Some((ring, b)) => code.stage(ring, |code| {
                widen(code, Target::Stage { corner: [0.into(); 2], lead, is_blank: false.into() });
                code.comment("Whatever the cube multiplies past the end of k is zero.");
                let written =
                    if context.design.method.is_mx { b.first_unwritten(context, walk.depth) } else { walk.depth };
                let first = code.define("first", Index::select(tile.depth.equals(0), 0, written));
                let end = context.design.padded_depth(walk.depth);
                let blank = Target::Stage { corner: b.stored(0.into(), first), lead: 0.into(), is_blank: true.into() };
                code.when(first.below(end), |code| {
                    widen::call(code, Side::B, cores, region(blank, b.stored(tile.columns, end - first)))
                });
            }),
        }
        code.decrease(credit, 1);
    });
    function
}
