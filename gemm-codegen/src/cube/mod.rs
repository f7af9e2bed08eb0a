//! The cube core's program: for each tile, feed L1, multiply through L0, and store the accumulator.
//!
//! The cube computes `c` the way it is stored. For a column-major `c` that is its transpose, so `b` goes to L0A.

mod feed;
mod multiply;
mod operand;
mod store;

use askama::Template;
use gemm_dsl::PolicyKind;
use gemm_dsl::internal::Finish;

use self::feed::Feeds;
use self::multiply::Multiply;
use self::store::Store;
use crate::blueprint::{Blueprint, cpp_type};
use crate::handoff;
use crate::ir::{Code, EventIds, Pipe};

#[derive(Template)]
#[template(path = "walk.cpp", escape = "none")]
struct Walk {
    /// With shuffled k, what a core's starting point is a multiple of.
    rotation: Option<String>,
    preload: bool,
}

pub(crate) fn text(kernel: &Blueprint) -> String {
    let walk = Walk { rotation: feed::rotation(kernel), preload: kernel.spec.policy() == PolicyKind::Preload };
    format!("{walk}{}", program(kernel).function("Multiplies this core's tiles.", "RunCube", "const Params& p"))
}

fn program(kernel: &Blueprint) -> Code {
    let mut ids = EventIds::new(kernel.pipeline.capacities.event_ids);
    let feeds = Feeds::new(kernel, &mut ids);
    let multiply = Multiply::new(kernel, &mut ids);
    let store = Store::new(kernel);
    let rings: Vec<_> = feeds.rings().chain(multiply.rings()).collect();

    let mut code = Code::default();
    claim_memories(kernel, &mut code);
    set_modes(kernel, &mut code, true);
    code.comment("Every buffer starts free.");
    rings.iter().for_each(|ring| ring.prime(&mut code));
    rings.iter().for_each(|ring| ring.declare(&mut code));
    feeds.declare(&mut code);
    store.open(&mut code);
    if kernel.repacked_sides().next().is_some() {
        code.when(handoff::repacks(kernel), handoff::await_repacked);
    }

    code.gap();
    put!(code, "Schedule schedule(p)");
    put!(code, "Tile tile");
    code.repeat("while (schedule.Next(tile))", |code| {
        store.begin_tile(code);
        multiply.begin_tile(code);
        feeds.walk(code, |code| multiply.slab(code, &feeds));
        code.gap();
        multiply.end_tile(code, |code| store.tile(code, &multiply));
    });

    code.comment("No flag may be left set for the next kernel.");
    store.close(&mut code);
    rings.iter().for_each(|ring| ring.drain(&mut code));
    code.barrier(Pipe::All);
    set_modes(kernel, &mut code, false);
    code
}

fn claim_memories(kernel: &Blueprint, code: &mut Code) {
    let sizes = kernel.pipeline.capacities;
    put!(code, "TPipe pipe");
    let memories =
        [("l1", "A1", sizes.l1), ("l0a", "A2", sizes.l0), ("l0b", "B2", sizes.l0), ("l0c", "CO1", sizes.l0c)];
    let bias_table = kernel.pipeline.bias.then_some(("biasTable", "C2", sizes.bias_table));
    for (name, position, bytes) in memories.into_iter().chain(bias_table) {
        put!(code, "const LocalTensor<uint8_t> {name} = Claim<TPosition::{position}>(pipe, {} * 1024)", bytes / 1024);
    }
    code.comment("A live TPipe holds some of the flags that the rings use.");
    put!(code, "pipe.Destroy()");
}

/// HF32 and atomics outlast the kernel, so they are switched off again.
fn set_modes(kernel: &Blueprint, code: &mut Code, on: bool) {
    // The mode governs Mmad as well as Fixpipe's rounding.
    if on && kernel.pipeline.element.is_float() {
        code.comment("Infinity and NaN are kept, whatever the last kernel asked for.");
        put!(code, "AscendCUtils::SetOverflow(1)");
    }
    if kernel.spec.is_hf32() {
        put!(code, "SetHF32Mode({on})");
        if on {
            put!(code, "SetHF32TransMode(false)");
        }
    }
    match kernel.finish {
        Finish::Atomic if on => put!(code, "SetAtomicAdd<{}>()", cpp_type(kernel.c().element())),
        Finish::Atomic => put!(code, "SetAtomicNone()"),
        _ => {}
    }
}

/// The named sizes that the cube's program uses, as (name, value).
pub(crate) fn constants(kernel: &Blueprint) -> Vec<(&'static str, u64)> {
    let pipeline = &kernel.pipeline;
    let (l1, l0, unit) = (pipeline.l1, pipeline.l0, pipeline.unit);
    let mut constants = vec![("C0", pipeline.element.line()), ("UNIT_K", unit.k())];
    if !kernel.run_time_tiles {
        constants.extend([("TILE_M", l1.m()), ("TILE_N", l1.n()), ("TILE_K", l1.k())]);
        constants.extend((l0.m() < l1.m()).then_some(("STEP_M", l0.m())));
        constants.extend((l0.n() < l1.n()).then_some(("STEP_N", l0.n())));
        constants.push(("STEP_K", l0.k()));
        constants.extend((pipeline.a.depth > l1.k()).then_some(("DEPTH_A", pipeline.a.depth)));
        constants.extend((pipeline.b.depth > l1.k()).then_some(("DEPTH_B", pipeline.b.depth)));
        constants.extend((kernel.splits() > 1).then_some(("SPLITS", kernel.splits())));
    }
    constants.into_iter().map(|(name, value)| (name, value.into())).collect()
}
