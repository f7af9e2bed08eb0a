//! The vector cores' program: repack operands before the cube starts, then finish the accumulators that it stages.
//!
//! Both jobs cut a stored matrix into chunks that fit UB, and deal the chunks to the cores in turn.

mod chunks;
mod evaluate;
mod finish;
mod lower;
mod output;
mod repack;
mod scratch;

use gemm_dsl::internal::Finish;

use self::finish::Finisher;
use self::repack::Repacker;
use crate::blueprint::{Blueprint, Dealing};
use crate::handoff::{self, Staged};
use crate::ir::{Code, EventIds, Pipe, Ring};

/// What the functions of both jobs start their parameters with.
const SHARED_PARAMETERS: &str = "const LocalTensor<uint8_t>& ub, Stages& stages, Crew& crew";

fn ring(name: &str, producer: Pipe, consumer: Pipe, ids: &mut EventIds) -> Ring {
    Ring::new(name, 2, producer, consumer, ids).kept_in("stages.")
}

pub(crate) fn text(kernel: &Blueprint) -> String {
    let mut ids = EventIds::new(kernel.pipeline.capacities.event_ids);
    let repacker = Repacker::new(kernel, &mut ids);
    let finisher = kernel.has_vector_epilogue().then(|| Finisher::new(kernel, &mut ids));
    let rings: Vec<_> = repacker.rings().chain(finisher.iter().flat_map(Finisher::rings)).collect();

    let mut text = String::from(chunks::CREW);
    text += "\n// The buffer that each ring is at.\nstruct Stages {\n";
    text.extend(rings.iter().flat_map(|ring| ring.variables()).map(|variable| format!("    uint32_t {variable};\n")));
    text += "};\n";
    text += &repacker.functions();
    text.extend(finisher.iter().map(Finisher::function));

    let mut code = Code::default();
    put!(code, "TPipe pipe");
    let kib = kernel.pipeline.capacities.unified_buffer / 1024;
    put!(code, "const LocalTensor<uint8_t> ub = Claim<TPosition::VECCALC>(pipe, {kib} * 1024)");
    put!(code, "pipe.Destroy()");
    put!(code, "AscendCUtils::SetOverflow(1)");
    put!(code, "Stages stages = {{}}");
    code.comment("Every buffer starts free.");
    rings.iter().for_each(|ring| ring.prime(&mut code));
    if kernel.has_all_core_barrier() {
        put!(code, "Crew everyone = {{2 * p.blocks, static_cast<uint64_t>(GetBlockIdx())}}");
    }
    repacker.run(&mut code);
    if matches!(kernel.finish, Finish::Tiles) || kernel.has_streamed_tail() {
        code.gap();
        put!(code, "Schedule schedule(p)");
        put!(code, "Tile tile");
    }
    if kernel.has_streamed_tail() {
        finish_tail(kernel, &mut code);
    }
    match kernel.finish {
        Finish::Tiles => finish_tiles(kernel, &mut code),
        Finish::Rows => finish_waves(kernel, &mut code),
        Finish::Fixpipe { .. } | Finish::Atomic => {}
    }
    code.comment("No flag may be left set for the next kernel.");
    rings.iter().for_each(|ring| ring.drain(&mut code));
    code.barrier(Pipe::All);
    text + &code.function("Does this vector core's share of the work.", "RunVector", "const Params& p")
}

fn finish_tiles(kernel: &Blueprint, code: &mut Code) {
    let ring = handoff::tile_ring();
    ring.prime(code);
    ring.declare(code);
    put!(code, "Crew pair = {{2, static_cast<uint64_t>(GetSubBlockIdx())}}");
    code.repeat("while (schedule.Next(tile))", |code| {
        if kernel.has_streamed_tail() {
            code.when("!tile.whole", |code| put!(code, "continue"));
        }
        ring.wait(code);
        call_finish(kernel, code, "pair", handoff::ring_slot(kernel), stored_rows(kernel), "1, 0");
        ring.release(code);
    });
}

fn finish_waves(kernel: &Blueprint, code: &mut Code) {
    let ring = handoff::wave_ring();
    code.gap();
    ring.prime(code);
    ring.declare(code);
    put!(code, "Slices slices(p)");
    put!(code, "Tile tile");
    put!(code, "bool more = slices.Next(tile.problem)");
    code.repeat("for (uint64_t wave = 0; wave == 0 || more; ++wave)", |code| {
        ring.wait(code);
        code.comment("Past this barrier all of this wave is stored, and all of the last one has been read.");
        handoff::vector_barrier(code, Pipe::Mte2);
        ring.release(code);
        code.repeat("for (; more && tile.problem.wave == wave; more = slices.Next(tile.problem))", |code| {
            put!(code, "tile.row = tile.column = 0");
            put!(code, "tile.rows = tile.problem.m");
            put!(code, "tile.columns = tile.problem.n");
            let shared_rows = kernel.c().layout().stored("MinOf(p.waveRows, p.allRows)", "tile.columns").0;
            let parts =
                format!("{}, p.partSize", if kernel.dealing() == Dealing::Split { kernel.splits_text() } else { "1" });
            call_finish(kernel, code, "everyone", handoff::wave_slice("tile.problem"), shared_rows, &parts);
        });
    });
}

fn finish_tail(kernel: &Blueprint, code: &mut Code) {
    code.comment("The parts of a tile that was cut come from a run of neighbouring cores.");
    define!(code, "tail", "schedule.TailTiles()");
    code.when("tail > 0", handoff::await_tail);
    put!(code, "Tiles tiles(p)");
    code.count("index", "tail", "1", |code| {
        put!(code, "tiles.Find(schedule.WholeTiles() + index, tile)");
        define!(code, "firstCore", "index * p.blocks / tail");
        define!(code, "lastCore", "((index + 1) * p.blocks - 1) / tail");
        let parts = format!("lastCore - firstCore + 1, {} * {}", kernel.tile().m, kernel.tile().n);
        let first_part = handoff::tail_slot(kernel, "(index + firstCore)");
        call_finish(kernel, code, "everyone", first_part, &format!("tail * {}", stored_rows(kernel)), &parts);
    });
}

fn stored_rows(kernel: &Blueprint) -> &'static str {
    kernel.c().layout().stored("tile.rows", "tile.columns").0
}

/// `parts` is the number of partial sums and the distance between them.
fn call_finish(kernel: &Blueprint, code: &mut Code, crew: &str, staged: Staged, shared_rows: &str, parts: &str) {
    let parts = if finish::adds_parts(kernel) { format!(", {parts}") } else { String::new() };
    put!(code, "__gm__ Accumulator* staged = {}", staged.pointer);
    put!(code, "Finish(p, ub, stages, {crew}, tile, {shared_rows}, staged, {}{parts})", staged.ld);
}
