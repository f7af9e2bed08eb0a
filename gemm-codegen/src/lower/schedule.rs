//! The tile scheduler: which core computes which tile, or which part of one.

use gemm_dsl::internal::Number;

use super::context::Context;
use super::tiles::{TILE, TILES, Tile, Tiles};
use crate::design::Scheduler;
use crate::ir::{Block, Call, Condition, Function, Index, Kernel, Kind, Node, Object, Record};

pub(super) const SCHEDULE: &str = "Schedule";

/// A variable that yields this block's tiles.
#[derive(Clone, Copy)]
pub(super) struct Schedule(pub Object);

impl Schedule {
    pub fn declare(code: &mut Block) -> Self {
        Self(code.object("schedule", SCHEDULE))
    }

    pub fn next(self, tile: &Tile) -> Condition {
        self.0.call("Next", [tile.object.into()]).condition()
    }

    pub fn tiles(self) -> Tiles {
        Tiles(self.0.object("tiles"))
    }

    /// Where this core's run ends, or the tiles that are dealt out whole.
    pub fn end(self) -> Index {
        self.0.index("end")
    }

    /// The number of tiles that whole rounds leave over.
    pub fn tail(self) -> Index {
        self.0.index("tail")
    }

    /// Of this core's shares of stream-K's tail.
    pub fn shares_left(self) -> Index {
        self.0.index("sharesLeft")
    }
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    let (scheduler, core, blocks) = (context.design.scheduler, context.core, context.launch.blocks);
    if scheduler.cuts_k() {
        kernel.add_function(cut_k(context));
    }
    if scheduler == Scheduler::Aswt {
        kernel.add_function(cut_piece(context));
    }
    let (mut record, this) = (Record::constructed(description(scheduler), SCHEDULE), Schedule(Object::THIS));
    record.object("tiles", TILES);
    let [next] = record.indices(["next"]);
    let mut start = Block::default();
    let mut count = Index::from(0);
    if scheduler.counts_tiles() {
        record.indices(["end"]);
        let all = Tiles(start.object("all", TILES));
        count = start.define("count", all.count_all().index());
    }
    if scheduler == Scheduler::Contiguous {
        start.set(next, core * count / blocks);
        start.set(this.end(), (core + 1) * count / blocks);
    } else {
        start.set(next, core);
    }
    if matches!(scheduler, Scheduler::StreamK | Scheduler::Aswt) {
        record.indices(["tail"]);
        start.set(this.tail(), count % blocks);
        start.set(this.end(), count - this.tail());
    }
    if scheduler == Scheduler::StreamK {
        record.indices(["sharesLeft"]);
        start.set(this.shares_left(), this.tail());
    }
    record.constructor = Some(start);

    let mut method = Function::new("", "Next").returning(Kind::Flag);
    let tile = Tile::new(context, method.changes_object("tile", TILE));
    next_tile(context, &mut method.body, next, &tile);
    record.methods.push(method);
    kernel.add_record(record);
}

fn description(scheduler: Scheduler) -> &'static str {
    match scheduler {
        Scheduler::OneTile => "Each core has one tile.",
        Scheduler::RoundRobin => {
            "Deals the tiles to the cores in turn. A problem starts on the core after the one that the last ended on."
        }
        Scheduler::Contiguous => "Gives each core a run of neighbouring tiles, which share the resident operand.",
        Scheduler::SplitK => "Cuts every tile along k, and deals the parts to the cores in turn.",
        Scheduler::StreamK => {
            "Deals whole rounds of tiles in turn, and gives each core an equal share of those that are left over, \
             cut along k.\nThe shares come first, so that they are added up while the rounds run."
        }
        Scheduler::Aswt => {
            "Deals whole rounds of tiles in turn, and cuts those that are left into pieces for all cores."
        }
    }
}

fn next_tile(context: &Context<'_>, code: &mut Block, next: Index, tile: &Tile) {
    let (core, blocks, tiling) = (context.core, context.launch.blocks, context.launch.tiling);
    let this = Schedule(Object::THIS);
    let (end, tail) = (this.end(), this.tail());
    let find = |index| this.tiles().find(index, tile.object).condition();
    let take = |code: &mut Block, stride: Index| {
        let index = code.define("index", next);
        code.increase(next, stride);
        index
    };
    let cut_k = |code: &mut Block, from: Index, to: Index, shares: Index| {
        code.call(Call::new("CutK", [tile.object.into(), from.into(), to.into(), shares.into(), tiling.k.into()]));
    };
    match context.design.scheduler {
        Scheduler::OneTile => {
            let index = take(code, 1.into());
            code.give(index.equals(core) & find(index));
        }
        Scheduler::Contiguous => {
            let index = take(code, 1.into());
            code.give(index.below(end) & find(index));
        }
        Scheduler::RoundRobin => {
            let index = take(code, blocks);
            code.give(find(index));
        }
        Scheduler::SplitK => {
            let index = take(code, blocks);
            code.when(!find(index / tiling.splits), |code| code.give(false));
            code.set(tile.part, index % tiling.splits);
            cut_k(code, tile.part, tile.part + 1, tiling.splits);
            code.give(true);
        }
        Scheduler::Aswt => {
            let index = take(code, blocks);
            code.when(index.below(end), |code| code.give(find(index)));
            code.when(tail.equals(0) | (index - end).at_least(blocks / tail * tail), |code| code.give(false));
            let pieces = code.define("pieces", blocks / tail);
            let cut = Call::new("CutPiece", [tile.object.into(), (core % pieces).into(), pieces.into()]);
            code.give(find(end + core / pieces) & cut.condition());
        }
        Scheduler::StreamK => {
            code.set(tile.is_whole, this.shares_left().equals(0));
            code.when(tile.is_whole, |code| {
                let index = take(code, blocks);
                code.give(index.below(end) & find(index));
            });
            code.comment(
                "Each tile of the tail has p.blocks shares, and each core takes `tail` of them, from at most two tiles.",
            );
            let share = code.define("share", (core + 1) * tail - this.shares_left());
            let (index, from) = (code.define("index", share / blocks), code.define("from", share % blocks));
            let to = code.define("to", (from + this.shares_left()).min(blocks));
            let all = Tiles(code.object("all", TILES));
            code.call(all.find(end + index, tile.object));
            cut_k(code, from, to, blocks);
            code.set(tile.part, index + core);
            code.decrease(this.shares_left(), to - from);
            code.give(true);
        }
    }
}

fn cut_k(context: &Context<'_>) -> Function {
    let comment =
        "Narrows a tile to shares [from, to) of `shares` along k, cut at multiples of `step`. It may be left empty.";
    let mut function = Function::new(comment, "CutK");
    let tile = Tile::new(context, function.changes_object("tile", TILE));
    let [from, to, shares, step] = function.takes_indices(["from", "to", "shares", "step"]);
    let steps = function.body.define("steps", tile.problem.k.div_ceil(step));
    function.body.set(tile.first_k, from * steps / shares * step);
    function.body.set(tile.depth, (to * steps / shares * step).min(tile.problem.k) - tile.first_k);
    function
}

fn cut_piece(context: &Context<'_>) -> Function {
    let comment =
        "Narrows a tile to one of at most `pieces` blocks, as square as they come. False if that block is empty.";
    let mut function = Function::new(comment, "CutPiece").returning(Kind::Flag);
    let tile = Tile::new(context, function.changes_object("tile", TILE));
    let [piece, pieces] = function.takes_indices(["piece", "pieces"]);
    let code = &mut function.body;
    let [down, across] = ["down", "across"].map(|name| code.variable(Kind::Index, name, 1));
    code.repeat_while(true.into(), |code| {
        let is_tall = code.define_flag("tall", (tile.rows * across).above(tile.columns * down));
        let [lower, widen] = [down, across].map(|count| Block::build(|code| code.increase(count, 1)));
        let otherwise = Block::build(|code| {
            code.either((down * (across + 1)).at_most(pieces), widen, Block(vec![Node::Break]));
        });
        code.either(is_tall & ((down + 1) * across).at_most(pieces), lower, otherwise);
    });
    code.comment("Each piece starts on a fractal, in every element type.");
    let rows = code.define("rows", tile.rows.div_ceil(down).round_up(context.design.aswt_piece()));
    let columns = code.define("columns", tile.columns.div_ceil(across).round_up(context.design.aswt_piece()));
    let (top, left) = (code.define("top", piece / across * rows), code.define("left", piece % across * columns));
    code.when(top.at_least(tile.rows) | left.at_least(tile.columns), |code| code.give(false));
    code.increase(tile.row, top);
    code.increase(tile.column, left);
    code.set(tile.rows, rows.min(tile.rows - top));
    code.set(tile.columns, columns.min(tile.columns - left));
    code.give(true);
    function
}
