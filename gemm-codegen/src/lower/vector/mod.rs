//! The vector cores' program: repack operands before the cube starts, prepare `a` and widen `b` a little ahead of it,
//! and finish the accumulators that it hands over.
//!
//! Each job cuts a stored matrix into chunks that fit UB, and deals the chunks to the cores in turn. Expressions become a
//! [`graph`], which [`passes`] walks: [`lowering`] turns its terms into [`steps`], and [`evaluate`] gives those buffers.

mod blocks;
mod chunks;
mod evaluate;
mod facts;
mod finish;
mod functions;
mod graph;
mod groups;
mod jobs;
mod lowering;
mod pairs;
mod passes;
mod prologue;
mod quantise;
mod repack;
mod ring;
mod running_sums;
mod scratch;
mod site;
mod steps;
mod store_room;
mod widen;

use gemm_dsl::internal::{Finish, Number};

use self::chunks::CoreGroup;
use self::finish::Parts;
use self::prologue::Prologue;
use self::ring::Widening;
pub(super) use self::widen::lead_in;
use super::context::{Context, takes_params};
use super::schedule::Schedule;
use super::slices::SLICES;
use super::tiles::{TILE, TILES, Tile, Tiles};
use crate::ir::{Block, Core, CoreQuery, Function, Kernel, Kind, Node, Ring, RingId, Role, Step, Sync};

const PROGRAM: &str = "RunVector";

/// Two stages let a copy run beside the arithmetic.
fn add_ring(kernel: &mut Kernel, name: &'static str) -> RingId {
    kernel.add_ring(Ring::new(name, 2u64))
}

/// All jobs share these, as there are too few flags for each to have its own.
#[derive(Clone, Copy)]
struct Rings {
    inputs: RingId,
    results: RingId,
}

/// Returns the name of the program.
pub(super) fn add(context: &Context<'_>, kernel: &mut Kernel) -> &'static str {
    let design = context.design;
    kernel.add_record(CoreGroup::record());
    let comment = "Does this vector core's share of the work.";
    let mut program = Function::new(comment, PROGRAM).playing(Role::Main(Core::Vector));
    takes_params(&mut program);
    let code = &mut program.body;
    let per_block = context.target.vector_unit().cores_per_block;
    let everyone = (design.has_all_core_barrier())
        .then(|| CoreGroup::declare(code, "everyone", per_block * context.launch.blocks, CoreQuery::InLaunch));
    let rings = Rings { inputs: add_ring(kernel, "input"), results: add_ring(kernel, "result") };
    if let Some((ring, everyone)) = context.handovers.repacked.zip(everyone) {
        repack::add(context, kernel, code, (ring, rings), everyone);
    }
    let prologue = (context.handovers.prepared.zip(everyone))
        .map(|(ring, everyone)| Prologue::add(context, kernel, code, (ring, rings), everyone));
    // The parts of stream-K's tail come first, and are in the last rows.
    let keeps_pace = design.has_vector_epilogue() && !design.has_streamed_tail();
    prologue.filter(|_| !keeps_pace).into_iter().for_each(|prologue| prologue.complete(context, code));
    let stages_tiles = design.finish == Finish::Tiles && design.direct_sums.is_none();
    let pair = (stages_tiles || design.has_ring() || design.stages_groups())
        .then(|| CoreGroup::declare(code, "pair", per_block.into(), CoreQuery::InBlock));
    let widening = pair.filter(|_| design.has_ring()).map(|pair| Widening::add(context, kernel, code, rings, pair));
    let ahead = Ahead { prologue: prologue.filter(|_| keeps_pace), widening };
    if design.stages_groups() {
        groups::add(context, kernel, rings);
    } else if design.scales_groups() {
        running_sums::add(context, kernel, rings);
    }
    if design.has_vector_epilogue() {
        finish::add(context, kernel, rings);
        code.gap();
        let tile = Tile::declare(context, code);
        match everyone {
            Some(everyone) if design.has_waves() => finish_waves(context, code, &tile, (everyone, pair), ahead),
            _ => {
                let schedule = Schedule::declare(code);
                if let Some((ring, everyone)) = context.handovers.tail.zip(everyone) {
                    finish_tail(context, code, (schedule, &tile), ring, everyone);
                }
                if design.finish == Finish::Tiles {
                    finish_tiles(context, code, (schedule, &tile), pair, ahead);
                }
            }
        }
    } else if let Some(widening) = widening {
        widening.complete(code);
    }
    ahead.prologue.into_iter().for_each(|prologue| prologue.complete(context, code));
    debug_assert!(scratch::buffer_count(kernel) <= design.epilogue_buffers, "the validator's rule must cover them");
    kernel.add_function(program);
    PROGRAM
}

/// What must stay ahead of the cube while its results are finished.
#[derive(Clone, Copy)]
struct Ahead {
    prologue: Option<Prologue>,
    widening: Option<Widening>,
}

fn finish_tiles(
    context: &Context<'_>,
    code: &mut Block,
    (schedule, tile): (Schedule, &Tile),
    pair: Option<CoreGroup>,
    ahead: Ahead,
) {
    code.repeat_while(schedule.next(tile), |code| {
        ahead.prologue.into_iter().for_each(|prologue| prologue.stay_ahead_of(context, code, tile.prepared_end()));
        if let Some(widening) = ahead.widening {
            widening.allow(context, code, tile);
            widening.advance(code);
        }
        let Some(cores) = pair.filter(|_| context.design.direct_sums.is_none()) else {
            return finish::call_on_half(context, code, tile);
        };
        code.when(tile.is_whole, |code| {
            let parts = Parts { first: context.tile_slot(), count: 1.into(), size: 0.into() };
            let rows = finish::stored_extent(context, tile).0;
            code.stage(context.staging().0, |code| finish::call(context, code, cores, tile, rows, parts));
        });
    });
}

/// A block's vector cores, the `pair`, may have work on each of its tiles before its wave is whole.
fn finish_waves(
    context: &Context<'_>,
    code: &mut Block,
    tile: &Tile,
    (cores, pair): (CoreGroup, Option<CoreGroup>),
    ahead: Ahead,
) {
    let (waves, slice) = (context.workspace.waves, tile.problem);
    let next = code.object("slices", SLICES).call("Next", [slice.object.into()]).condition();
    let (more, wave) = (code.variable_flag("more", next), code.variable(Kind::Index, "wave", 0));
    let own = (ahead.widening.is_some() || context.design.scales_groups()).then(|| {
        let own = Tile::new(context, code.object("own", TILE));
        let next = Schedule::declare(code).next(&own);
        (own, next, code.variable_flag("hasOwn", next))
    });
    code.repeat_while(wave.equals(0) | more, |code| {
        if let Some(prologue) = ahead.prologue {
            code.when(more, |code| prologue.stay_ahead_of(context, code, slice.prepared_row + waves.rows));
        }
        if let Some((own, next, has_own)) = own {
            if ahead.widening.is_none() && pair.is_none() {
                // Once for the wave. Before each tile, it would keep the last one's store from overlapping the next sum.
                code.push(Node::Sync(Sync::Barrier(None)));
            }
            code.repeat_while(has_own & own.problem.wave.equals(wave), |code| {
                match (ahead.widening, pair) {
                    (Some(widening), _) => widening.allow(context, code, &own),
                    (None, Some(pair)) => groups::call(context, code, pair, &own),
                    (None, None) => running_sums::call(code, context, &own),
                }
                code.set(has_own, next);
            });
        }
        ahead.widening.into_iter().for_each(|widening| widening.advance(code));
        code.step(context.staging().0, if context.design.scales_groups() { Step::Commit } else { Step::Wait });
        code.repeat_while(more & slice.wave.equals(wave), |code| {
            code.set(tile.row, 0);
            code.set(tile.column, 0);
            code.set(tile.rows, slice.m);
            code.set(tile.columns, slice.n);
            let rows = context.design.c().layout().stored(waves.rows.min(context.workspace.all_rows), tile.columns).0;
            let count = context.launch.tiling.splits;
            let parts = Parts { first: context.wave_slice(&slice), count, size: waves.part_size };
            finish::call(context, code, cores, tile, rows, parts);
            code.set(more, next);
        });
        code.increase(wave, 1);
    });
}

fn finish_tail(context: &Context<'_>, code: &mut Block, work: (Schedule, &Tile), ring: RingId, cores: CoreGroup) {
    let ((schedule, tile), blocks, size) = (work, context.launch.blocks, context.launch.tiling);
    code.comment("The parts of a tile that was cut come from a run of neighbouring cores.");
    let tail = code.define("tail", schedule.tail());
    code.when(tail.above(0), |code| code.step(ring, Step::Wait));
    let tiles = Tiles(code.object("tiles", TILES));
    code.count("index", tail, |code, index| {
        code.call(tiles.find(schedule.end() + index, tile.object));
        let first = code.define("firstCore", index * blocks / tail);
        let last = code.define("lastCore", ((index + 1) * blocks - 1) / tail);
        let parts =
            Parts { first: context.tail_slot(ring, index + first), count: last - first + 1, size: size.m * size.n };
        finish::call(context, code, cores, tile, tail * finish::stored_extent(context, tile).0, parts);
    });
}
