//! The part of a kernel that cuts problems into tiles, and numbers those in the swizzle's order.

use gemm_dsl::Direction;
use gemm_dsl::internal::Number;

use super::context::Context;
use super::problems::{Matrix, PROBLEM, PROBLEMS, Problem};
use super::slices::{self, SLICES};
use super::swizzle::{self, SWIZZLE};
use crate::design::{Scheduler, Side};
use crate::host::tiles_across;
use crate::ir::{Block, Call, Condition, Function, Index, Kernel, Kind, Object, Record};

pub(super) const TILE: &str = "Tile";
pub(super) const TILES: &str = "Tiles";
/// A `b` of this many bytes stays in the smallest L2 while bands of rows pass.
const CACHED_WEIGHTS: u64 = 64 << 20;

/// A variable that holds a block of `c`, and the stretch of k that a core multiplies for it.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub object: Object,
    pub problem: Problem,
    pub row: Index,
    pub column: Index,
    pub rows: Index,
    pub columns: Index,
    pub first_k: Index,
    pub depth: Index,
    /// Which of the partial sums this is, where k is cut.
    pub part: Index,
    /// Whether stream-K left it uncut.
    pub is_whole: Condition,
    /// The column at which the weight in `problem` starts, if there are two.
    pub weight_start: Index,
}

const MEMBERS: [&str; 6] = ["row", "column", "rows", "columns", "firstK", "depth"];

impl Tile {
    pub fn new(context: &Context<'_>, object: Object) -> Self {
        let [row, column, rows, columns, first_k, depth] = MEMBERS.map(|member| object.index(member));
        let scheduler = context.design.scheduler;
        let part = if scheduler.cuts_k() { object.index("part") } else { 0.into() };
        let is_whole = if scheduler == Scheduler::StreamK { object.flag("whole") } else { true.into() };
        let problem = Problem::new(context, object.object("problem"));
        let weight_start = if context.design.has_two_weights() { object.index("weightStart") } else { 0.into() };
        Self { object, problem, row, column, rows, columns, first_k, depth, part, is_whole, weight_start }
    }

    pub fn declare(context: &Context<'_>, code: &mut Block) -> Self {
        Self::new(context, code.object("tile", TILE))
    }

    /// An operand's lanes are its rows of `c`, or its columns.
    pub fn first_lane(&self, side: Side) -> Index {
        side.pick(self.row, self.column - self.weight_start)
    }

    /// How many rows the prologue must have prepared for this tile.
    pub fn prepared_end(&self) -> Index {
        self.problem.prepared_row + self.row + self.rows
    }

    pub fn lanes(&self, side: Side) -> Index {
        side.pick(self.rows, self.columns)
    }

    /// The same on the cube, with planes and ones.
    pub fn cube_lanes(&self, context: &Context<'_>, side: Side) -> Index {
        side.pick(self.rows * context.design.planes(), self.columns + context.design.ones())
    }
}

/// A variable that numbers the tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiles(pub Object);

impl Tiles {
    /// False if there is no such tile. Indices must not decrease from call to call.
    pub fn find(self, index: Index, tile: Object) -> Call {
        self.0.call("Find", [index.into(), tile.into()])
    }

    /// No tile can be found afterwards.
    pub fn count_all(self) -> Call {
        self.0.call("CountAll", [])
    }

    /// Of the latest tile.
    pub fn wave(self) -> Index {
        self.0.object("problems").index(slices::WAVE)
    }
}

pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    let (design, scheduler) = (context.design, context.design.scheduler);
    let mut tile = Record::new("A block of c, and the stretch of k that this core multiplies for it.", TILE);
    tile.object("problem", PROBLEM);
    MEMBERS.chunks(2).for_each(|pair| tile.members(Kind::Index, pair.iter().copied()));
    tile.members(Kind::Index, scheduler.cuts_k().then_some("part"));
    tile.members(Kind::Flag, (scheduler == Scheduler::StreamK).then_some("whole"));
    tile.members(Kind::Index, design.has_two_weights().then_some("weightStart"));
    kernel.add_record(tile);
    if scheduler != Scheduler::OneTile {
        let swizzle = swizzle::function(design.order(), kernel);
        kernel.add_function(swizzle);
    }
    kernel.add_record(tiles(context));
}

fn tiles(context: &Context<'_>) -> Record {
    let (design, [tile_m, tile_n]) = (context.design, context.launch.covered(context.design));
    let comment = "Numbers the tiles of all problems in one sequence. Indices must not decrease from call to call.";
    let mut record = Record::constructed(comment, TILES);
    let problems = record.object("problems", if design.has_waves() { SLICES } else { PROBLEMS });
    let problem = Problem::new(context, record.object("problem", PROBLEM));
    let ([down, across], [first, end]) = (record.indices(["down", "across"]), record.indices(["first", "end"]));

    let mut find = Function::new("", "Find").returning(Kind::Flag);
    let index = find.takes("index", Kind::Index);
    let tile = Tile::new(context, find.changes_object("tile", TILE));
    let code = &mut find.body;
    code.repeat_while(index.at_least(end), |code| {
        code.when(!problems.call("Next", [problem.object.into()]).condition(), |code| code.give(false));
        code.set(down, problem.m.div_ceil(tile_m));
        code.set(across, tiles_across(design, problem.n, tile_n));
        code.set(first, end);
        code.increase(end, down * across);
    });
    let [row, column] = place(context, code, &problem, index - first, [down, across]);
    code.set(tile.problem.object, problem.object);
    code.set(tile.row, row * tile_m);
    let (first_column, weight_end) = match design.has_two_weights() {
        true => choose_weight(context, code, &tile, column, across),
        false => (column * tile_n, problem.n),
    };
    code.set(tile.column, first_column);
    code.set(tile.rows, tile_m.min(problem.m - tile.row));
    code.set(tile.columns, tile_n.min(weight_end - tile.column));
    code.set(tile.first_k, 0);
    code.set(tile.depth, problem.k);
    code.give(true);
    record.methods.push(find);

    if design.scheduler.counts_tiles() || design.has_waves() {
        let mut count_all = Function::new("", "CountAll").returning(Kind::Index);
        let none = count_all.body.object("none", TILE);
        count_all.body.call(Tiles(Object::THIS).find(u64::MAX.into(), none));
        count_all.body.give(end);
        record.methods.push(count_all);
    }
    record
}

/// Makes the tile's `b` the weight that its column of tiles lies in. Returns its first column, and that weight's end.
fn choose_weight(context: &Context<'_>, code: &mut Block, tile: &Tile, column: Index, across: Index) -> (Index, Index) {
    let (problem, b) = (tile.problem, Matrix::Operand(Side::B));
    code.set(tile.weight_start, 0);
    code.when(column.at_least(across / 2), |code| {
        let (up, leading) = problem.up(context);
        code.set(tile.weight_start, problem.n / 2);
        code.set(problem.pointer(b), up);
        code.set(problem.leading(b), leading);
    });
    (
        tile.weight_start + column % (across / 2) * context.launch.covered(context.design)[1],
        tile.weight_start + problem.n / 2,
    )
}

/// The row and column of a problem's tile number `index`, counted in tiles.
fn place(context: &Context<'_>, code: &mut Block, problem: &Problem, index: Index, grid: [Index; 2]) -> [Index; 2] {
    let [down, across] = grid;
    if context.design.scheduler == Scheduler::OneTile {
        return [code.define("tileRow", index / across), code.define("tileColumn", index % across)];
    }
    let [row, column] = ["tileRow", "tileColumn"].map(|name| code.variable(Kind::Index, name, 0));
    let [by_rows, by_columns] = [[index, down, across, row, column], [index, across, down, column, row]]
        .map(|arguments| Block::build(|code| code.call(Call::new(SWIZZLE, arguments.map(Into::into)))));
    let goes_by_rows = match context.design.order().direction() {
        Direction::Rows => true.into(),
        Direction::Columns => false.into(),
        // Rows become ready in their order.
        _ if context.design.has_prologue => {
            problem.m.above(problem.n) | context.element.bytes(problem.n * problem.k).at_most(CACHED_WEIGHTS)
        }
        _ => problem.m.above(problem.n),
    };
    code.either(goes_by_rows, by_rows, by_columns);
    [row, column]
}
