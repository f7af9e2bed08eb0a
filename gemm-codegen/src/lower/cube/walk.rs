//! Walks the k of a tile in spans, and under the preload policy on into the core's next tiles.

use gemm_dsl::internal::Number;

use crate::ir::{Block, Call, Condition, Function, Index, Kernel, Kind, Object, Record};
use crate::lower::context::{Context, params, takes_params};
use crate::lower::schedule::{SCHEDULE, Schedule};
use crate::lower::tiles::{TILE, Tile};

const WALK: &str = "Walk";
pub(in crate::lower) const LOOKAHEAD: &str = "Lookahead";

/// A variable that is at one span of a tile's k.
#[derive(Clone, Copy)]
pub(in crate::lower) struct Walk {
    pub object: Object,
    /// From the tile's first k.
    pub offset: Index,
    pub depth: Index,
    pub total: Index,
    /// After this span.
    pub left: Index,
    pub is_first: Condition,
}

const MEMBERS: [&str; 4] = ["offset", "depth", "total", "left"];

impl Walk {
    pub fn new(object: Object) -> Self {
        let [offset, depth, total, left] = MEMBERS.map(|member| object.index(member));
        Self { object, offset, depth, total, left, is_first: object.flag("first") }
    }

    /// Declares one that is before the tile's first span.
    pub fn start(context: &Context<'_>, code: &mut Block, name: &str, tile: &Tile) -> Self {
        let walk = Self::new(code.object(name, WALK));
        code.call(walk.restart(context, tile));
        walk
    }

    fn restart(&self, context: &Context<'_>, tile: &Tile) -> Call {
        match rotation(context) {
            Some(_) => self.object.call("Start", [params(), tile.object.into()]),
            None => self.object.call("Start", [tile.object.into()]),
        }
    }
}

/// Moves a walk or a lookahead on by at most `span`. False if it has ended.
pub(in crate::lower) fn next(walk: Object, span: Index) -> Condition {
    walk.call("Next", [span.into()]).condition()
}

/// The same for a lookahead after a prologue. It is also false while its tile has rows past the `ready` ones.
pub(in crate::lower) fn next_within(lookahead: Object, span: Index, ready: Index) -> Condition {
    lookahead.call("Next", [span.into(), ready.into()]).condition()
}

/// The tile that a lookahead is in, and its walk there.
pub(in crate::lower) fn parts_of(lookahead: Object) -> (Object, Walk) {
    (lookahead.object("tile"), Walk::new(lookahead.object("walk")))
}

pub(in crate::lower) fn add(context: &Context<'_>, kernel: &mut Kernel) {
    let mut record = Record::new("Walks the k of one tile in spans.", WALK);
    record.indices(MEMBERS);
    record.members(Kind::Flag, ["first"]);
    record.methods = vec![start(context, kernel), advance(context)];
    kernel.add_record(record);
    if context.design.preloads() || context.design.has_ring() {
        kernel.add_record(lookahead(context));
    }
}

/// With shuffled k, what a core's starting point is a multiple of: it must begin a stage of both operands.
fn rotation(context: &Context<'_>) -> Option<Index> {
    let (design, tiling) = (context.design, context.launch.tiling);
    if !design.spec.resolved().shuffle_k() {
        return None;
    }
    let (a, b) = (u64::from(design.pipeline.a.depth), u64::from(design.pipeline.b.depth));
    let common = (1..=b).map(|times| times * a).find(|multiple| multiple.is_multiple_of(b))?;
    Some(match common == u64::from(design.pipeline.l1.k()) {
        _ if design.has_run_time_depths() => tiling.depths[0].max(tiling.depths[1]),
        true => tiling.k,
        false => common.into(),
    })
}

fn start(context: &Context<'_>, kernel: &mut Kernel) -> Function {
    let (mut method, walk) = (Function::new("", "Start"), Walk::new(Object::THIS));
    let rotation = rotation(context);
    if rotation.is_some() {
        takes_params(&mut method);
    }
    let tile = Tile::new(context, method.takes_object("tile", TILE));
    let (code, unit) = (&mut method.body, kernel.constant("UNIT_K", context.design.pipeline.unit.k()));
    code.set(walk.total, Index::select(tile.depth.equals(0), unit, tile.depth));
    code.set(walk.left, walk.total);
    code.set(walk.depth, 0);
    let offset = rotation.map_or(0.into(), |unit| {
        code.comment(
            "Cores start at places spread over k and wrap round, so that each fetches a share of what they all read.",
        );
        let (places, blocks) = (code.define("places", walk.total.div_ceil(unit)), context.launch.blocks);
        context.core * places.max(blocks) / blocks % places * unit
    });
    code.set(walk.offset, offset);
    method
}

fn advance(context: &Context<'_>) -> Function {
    let mut method = Function::new("", "Next").returning(Kind::Flag);
    let Walk { offset, depth, total, left, is_first, .. } = Walk::new(Object::THIS);
    let span = method.takes("span", Kind::Index);
    let code = &mut method.body;
    code.when(left.equals(0), |code| code.give(false));
    code.set(is_first, left.equals(total));
    let wraps = Condition::from(rotation(context).is_some()) & (offset + depth).equals(total);
    code.set(offset, Index::select(wraps, 0, offset + depth));
    code.set(depth, span.min(total - offset));
    code.decrease(left, depth);
    code.give(true);
    method
}

fn lookahead(context: &Context<'_>) -> Record {
    let mut record = Record::constructed("Runs ahead of the multiplication, on into the core's next tiles.", LOOKAHEAD);
    let schedule = Schedule(record.object("schedule", SCHEDULE));
    let (tile, walk) = (Tile::new(context, record.object("tile", TILE)), Walk::new(record.object("walk", WALK)));
    let mut method = Function::new("", "Next").returning(Kind::Flag);
    let span = method.takes("span", Kind::Index);
    let ready =
        (context.design.has_prologue && context.design.preloads()).then(|| method.takes("readyRows", Kind::Index));
    let has_ended = if ready.is_some() { walk.left.equals(0) } else { !next(walk.object, span) };
    method.body.repeat_while(has_ended, |code| {
        code.when(!schedule.next(&tile), |code| code.give(false));
        code.call(walk.restart(context, &tile));
    });
    method.body.give(ready.map_or(true.into(), |ready| tile.prepared_end().at_most(ready) & next(walk.object, span)));
    record.methods.push(method);
    record
}
