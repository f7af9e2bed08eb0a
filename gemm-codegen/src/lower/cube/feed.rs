//! Keeps L1 full. Before each step of k is multiplied, loads are issued for every stage that is free in program order.

use gemm_dsl::PolicyKind;
use gemm_dsl::internal::{Number, OnCube};

use super::mx::{self, MxScales};
use super::operand::{Operand, copy_along_right, left_and_right};
use super::prepared;
use super::walk::{self, LOOKAHEAD, Walk};
use crate::design::{MOST_RUN_TIME_STAGES, Side};
use crate::ir::{
    Block, Buffer, Condition, End, Index, Kernel, Kind, Layout, Memory, Node, Object, Operation, Ring, RingId, Step,
    Transfer, View,
};
use crate::lower::context::Context;
use crate::lower::problems::Matrix;
use crate::lower::tiles::{TILE, Tile};
use crate::lower::vector::lead_in;

/// One ring in L1. Operands of equal depth and stage count share one, and so one set of flags.
struct Stages {
    ring: RingId,
    operands: Vec<Operand>,
    /// How much of k one stage holds.
    depth: Index,
    /// If a stage spans several steps of the tile's k, how much of it has been multiplied.
    used: Option<Index>,
}

/// Stages that the cube core loads itself.
struct Feed {
    held: Stages,
    stages: Index,
    /// How many stages are loaded, or on their way.
    loaded: Index,
    /// The name of the walk or the lookahead that is at the next span to load.
    loader: String,
    /// The prepared rows that a lookahead must stay within.
    ready: Option<Index>,
}

pub(super) struct Feeds<'a> {
    context: &'a Context<'a>,
    feeds: Vec<Feed>,
    /// Those of `b`, if vector cores fill them.
    pushed: Option<Stages>,
    /// The argument's number, and a stage of it.
    bias: Option<(usize, View)>,
    scales: Option<MxScales<'a>>,
}

/// The variables that say what the resident operand's stage holds.
const HELD_LANE: &str = "heldLane";
const HELD_K: &str = "heldK";
const HELD_GROUP: &str = "heldGroup";
const NO_LANE: u64 = u64::MAX;

impl Feed {
    fn declare(
        context: &Context<'_>,
        kernel: &mut Kernel,
        code: &mut Block,
        name: &'static str,
        sides: &[Side],
    ) -> Self {
        let (design, side) = (context.design, sides[0]);
        let stages = context.launch.tiling.stages[side.index()];
        let ring = kernel.add_ring(Ring::with_stages(name, stages, MOST_RUN_TIME_STAGES));
        let operands = sides.iter().map(|&side| Operand::declare(context, kernel, code, side, ring)).collect();
        let feed = Self {
            held: Stages::declare(context, code, name, ring, operands),
            stages,
            loaded: code.variable(Kind::Narrow, &format!("{name}Loaded"), 0),
            loader: format!("{name}Next"),
            ready: (context.design.preloads() && design.has_prologue)
                .then(|| side.pick(prepared::ready(), u64::MAX.into())),
        };
        if context.design.preloads() {
            code.object(&feed.loader, LOOKAHEAD);
        }
        feed
    }

    /// If this holds, the loader has moved on to the span that is to be loaded.
    fn may_load(&self) -> Condition {
        let loader = Object::named(&self.loader);
        let moves_on = match self.ready {
            Some(rows) => walk::next_within(loader, self.held.depth, rows),
            None => walk::next(loader, self.held.depth),
        };
        self.loaded.below(self.stages) & moves_on
    }
}

impl Stages {
    fn declare(context: &Context<'_>, code: &mut Block, name: &str, ring: RingId, operands: Vec<Operand>) -> Self {
        let side = operands[0].side;
        let used = context.design.is_deep(side).then(|| code.variable(Kind::Index, &format!("{name}Used"), 0));
        Self { ring, operands, depth: context.launch.tiling.depths[side.index()], used }
    }

    fn carries(&self, side: Side) -> bool {
        self.operands.iter().any(|operand| operand.side == side)
    }

    /// Releases the stage in use if this step of the walk was its last.
    fn finish_step(&self, code: &mut Block, walk: &Walk, loaded: Option<Index>) {
        let mut is_spent = true.into();
        if let Some(used) = self.used {
            code.increase(used, walk.depth);
            is_spent = used.equals(self.depth) | (walk.offset + walk.depth).equals(walk.total);
        }
        code.when(is_spent, |code| {
            code.step(self.ring, Step::Release);
            loaded.into_iter().for_each(|loaded| code.decrease(loaded, 1));
            self.used.into_iter().for_each(|used| code.set(used, 0));
        });
    }
}

impl<'a> Feeds<'a> {
    pub fn declare(context: &'a Context<'a>, kernel: &mut Kernel, code: &mut Block) -> Self {
        let design = context.design;
        let in_step = design.pipeline.a == design.pipeline.b && !design.has_run_time_depths();
        let pushed = context.handovers.pushed.map(|(ring, b)| Stages::declare(context, code, "b", ring, vec![b]));
        let groups: &[(_, &[Side])] = match in_step {
            _ if pushed.is_some() => &[("a", &[Side::A])],
            true => &[("l1", &Side::BOTH)],
            false => &[("a", &[Side::A]), ("b", &[Side::B])],
        };
        let feeds: Vec<_> =
            groups.iter().map(|(name, sides)| Feed::declare(context, kernel, code, name, sides)).collect();
        let scales = design.method.is_mx.then(|| MxScales::declare(context, kernel, code, feeds[0].held.ring));
        let mut this = Self { context, feeds, pushed, bias: None, scales };
        let (OnCube { table_bias, row_bias, .. }, right) = (design.finish.on_cube(), left_and_right(context)[1]);
        if let Some(input) = table_bias.or(row_bias) {
            let (element, tiling) = (design.spec.arguments()[input].element(), context.launch.tiling);
            // As a row of the operand, it has whole fractals to itself.
            let pitch = Index::from(if row_bias.is_some() { u64::from(design.pipeline.unit.k()) } else { 1 });
            let bytes = match row_bias {
                Some(_) => code.define("biasBytes", context.element.bytes(right.pick(tiling.m, tiling.n) * pitch)),
                None => design.pipeline.capacities.bias_table.into(),
            };
            let buffer =
                Buffer::new("biasSlab", Memory::L1, element, Some(bytes)).in_ring(this.stages_of(this.biased()).ring);
            this.bias = Some((input, kernel.add_view(buffer, Layout::Fractals { pitch }, [0.into(); 2])));
        }
        if design.resident().is_some() {
            code.variable(Kind::Index, HELD_LANE, NO_LANE);
            code.variable(Kind::Index, HELD_K, 0);
            if design.has_groups() {
                code.variable(Kind::Index, HELD_GROUP, 0);
            }
        }
        this
    }

    pub fn load_weights_early(&self, code: &mut Block, tile: &Tile) {
        if let [_, b @ Feed { ready: Some(_), .. }] = &self.feeds[..] {
            code.comment("The weights need not wait for the prologue.");
            code.repeat_while(b.may_load(), |code| self.load(code, b, tile));
        }
    }

    /// Walks the tile's k. Inside `multiply`, the operands of the walk's step are in L1.
    pub fn walk(&self, code: &mut Block, tile: &Tile, multiply: impl FnOnce(&mut Block, &Walk)) {
        let context = self.context;
        let walk = Walk::start(context, code, "walk", tile);
        for feed in self.feeds.iter().filter(|_| !context.design.preloads()) {
            Walk::start(context, code, &feed.loader, tile);
        }
        code.repeat_while(walk::next(walk.object, context.launch.tiling.k), |code| {
            self.top_up(code, tile);
            code.gap();
            for (held, _) in self.all_stages() {
                let begins = held.used.map_or(true.into(), |used| used.equals(0));
                code.when(begins, |code| code.step(held.ring, Step::Wait));
            }
            self.all_stages().for_each(|(held, _)| code.push(Node::Select(held.ring, End::Consumer)));
            self.scales.iter().for_each(|scales| scales.begin_step(code));
            multiply(code, &walk);
            self.all_stages().for_each(|(held, loaded)| held.finish_step(code, &walk, loaded));
            self.scales.iter().for_each(|scales| scales.finish_step(code, &walk));
        });
    }

    /// An operand, and the k in its stage at which the walk's step begins.
    pub fn in_use(&self, side: Side) -> (Operand, Index) {
        let held = self.stages_of(side);
        (held.operands[side.index().min(held.operands.len() - 1)], held.used.unwrap_or(0.into()))
    }

    pub fn scales(&self) -> Option<&MxScales<'a>> {
        self.scales.as_ref()
    }

    pub fn bias(&self) -> Option<View> {
        self.bias.map(|(_, stage)| stage)
    }

    /// Each with the variable that counts its loaded stages, if the cube core loads them.
    fn all_stages(&self) -> impl Iterator<Item = (&Stages, Option<Index>)> {
        self.feeds.iter().map(|feed| (&feed.held, Some(feed.loaded))).chain(self.pushed.iter().map(|held| (held, None)))
    }

    fn stages_of(&self, side: Side) -> &Stages {
        self.all_stages().map(|(held, _)| held).find(|held| held.carries(side)).expect("both operands pass through L1")
    }

    /// The operand that the bias travels with.
    fn biased(&self) -> Side {
        if self.context.design.pipeline.bias_is_with_a() { Side::A } else { Side::B }
    }

    fn top_up(&self, code: &mut Block, tile: &Tile) {
        let [a, b] = &self.feeds[..] else {
            return code.repeat_while(self.feeds[0].may_load(), |code| self.load(code, &self.feeds[0], tile));
        };
        let [load_a, load_b] = [a, b].map(|feed| Block::build(|code| self.load(code, feed, tile)));
        code.comment("Loads finish in order, so the operand that would run out sooner goes first.");
        code.repeat_while(true.into(), |code| {
            let runs_out_sooner = (a.loaded * a.held.depth).at_most(b.loaded * b.held.depth);
            let a_first = code.define_flag("aFirst", b.loaded.equals(b.stages) | runs_out_sooner);
            let otherwise = Block::build(|code| code.either(b.may_load(), load_b, Block(vec![Node::Break])));
            code.either(a_first & a.may_load(), load_a, otherwise);
        });
    }

    fn load(&self, code: &mut Block, feed: &Feed, current: &Tile) {
        let (context, loader) = (self.context, Object::named(&feed.loader));
        let (tile, walk) = if context.design.preloads() {
            let (tile, walk) = walk::parts_of(loader);
            (Tile::new(context, code.define_object("next", TILE, tile)), walk)
        } else {
            (*current, Walk::new(loader))
        };
        let k = code.define("k", tile.first_k + walk.offset);
        code.step(feed.held.ring, Step::Acquire);
        code.push(Node::Select(feed.held.ring, End::Producer));
        let [mut clear, mut copy] = [Block::default(), Block::default()];
        for operand in &feed.held.operands {
            clear.operate(Operation::Clear(operand.slab));
            if context.design.resident() == Some(operand.side) {
                clear.set(Index::named(HELD_LANE), NO_LANE);
                self.copy_unless_held(&mut copy, operand, &tile, k, walk.depth);
            } else {
                self.copy(&mut copy, operand, &tile, k, walk.depth);
            }
        }
        match feed.held.carries(Side::B) && context.design.has_ring() {
            true => code.stage(context.ring_slot().0, |code| code.either(tile.depth.equals(0), clear, copy)),
            false => code.either(tile.depth.equals(0), clear, copy),
        }
        self.scales.iter().filter(|_| feed.held.carries(Side::A)).for_each(|scales| scales.load(code, &tile, &walk, k));
        if let Some((input, stage)) = self.bias.filter(|_| feed.held.carries(self.biased())) {
            let is_needed = if context.design.pipeline.row_bias { walk.left.equals(0) } else { walk.is_first };
            code.when(is_needed, |code| copy_along_right(context, code, &tile, input, stage));
        }
        code.step(feed.held.ring, Step::Commit);
        code.increase(feed.loaded, 1);
    }

    fn copy_unless_held(&self, code: &mut Block, operand: &Operand, tile: &Tile, k: Index, depth: Index) {
        let lane = operand.side.pick(tile.row + tile.problem.first_row, tile.column);
        let mut held = vec![(Index::named(HELD_LANE), lane), (Index::named(HELD_K), k)];
        held.extend(self.context.design.has_groups().then(|| (Index::named(HELD_GROUP), tile.problem.group)));
        code.when(Condition::any(held.iter().map(|(variable, value)| !variable.equals(*value))), |code| {
            self.copy(code, operand, tile, k, depth);
            held.iter().for_each(|(variable, value)| code.set(*variable, *value));
        });
    }

    fn copy(&self, code: &mut Block, operand: &Operand, tile: &Tile, k: Index, depth: Index) {
        let (context, side) = (self.context, operand.side);
        let (design, matrix, lane) = (context.design, Matrix::Operand(side), tile.first_lane(side));
        let (corner, layout) = if side == Side::B && design.has_ring() {
            let slot = context.ring_slot().1;
            (slot.pointer + lead_in(context, operand.stored(lane, k)[1]), Layout::Rows { pitch: slot.leading })
        } else {
            let (corner, pitch) =
                (tile.problem.at(matrix, side.pick([lane, k], [k, lane])), tile.problem.leading(matrix));
            (
                corner,
                if design.cube_layout(side).is_fractal() { Layout::Strips { pitch } } else { Layout::Rows { pitch } },
            )
        };
        let (corner, ones) = (code.define_pointer(side.lower(), corner), Index::from(side.pick(0, design.ones())));
        if ones != 0.into() {
            code.operate(Operation::Ones(operand.slab.cut_to(operand.stored(ones, depth))));
        }
        let extent = operand.stored(side.pick(tile.cube_lanes(context, side), tile.columns), depth);
        let may_bypass = Condition::from(side == Side::B && design.bypasses_l2());
        code.operate(Operation::Copy(Transfer {
            read_once: may_bypass & tile.problem.m.at_most(context.launch.covered(design)[0]),
            few_rows: design.spec.policy() == PolicyKind::Small,
            ..Transfer::new(
                operand.slab.window(operand.stored(ones, 0.into()), extent),
                View::global(corner, layout, extent),
            )
        }));
        mx::pad(context, code, operand, tile.lanes(side), depth);
    }
}
