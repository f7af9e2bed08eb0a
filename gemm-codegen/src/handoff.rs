//! How cube and vector cores pass data through the workspace. Both sides print their half from here.
//!
//! Accumulators are staged the way `c` is stored, so the vector cores always work along its contiguous axis.

use crate::blueprint::Blueprint;
use crate::ir::{Code, Pipe, Ring};

/// Tiles that a cube core may be ahead of its vector cores.
pub(crate) const TILE_STAGES: u32 = 2;
/// A wave's slot is known to be free only at the next wave's barrier, so there is one slot more than the ring has stages.
pub(crate) const WAVE_SLOTS: u32 = WAVE_STAGES + 1;
const WAVE_STAGES: u32 = 2;

// Cross-core ids. The rings take 0 to 3, and ids above 10 belong to the vendor's own code.
const REPACKED: u32 = 4;
const TAIL_STORED: u32 = 5;
const BARRIER: u32 = 8;

pub(crate) fn tile_ring() -> Ring {
    Ring::cube_to_vector("tile", TILE_STAGES)
}

pub(crate) fn wave_ring() -> Ring {
    Ring::cube_to_vector("wave", WAVE_STAGES)
}

/// The C++ for a place in the workspace.
pub(crate) struct Staged {
    pub pointer: String,
    pub ld: String,
}

fn tile_slot(kernel: &Blueprint, area: &str, slot: &str) -> Staged {
    let tile = kernel.tile();
    Staged {
        pointer: format!("Typed<Accumulator>(p.workspace + p.{area}) + {slot} * {} * {}", tile.m, tile.n),
        ld: kernel.c().layout().stored(tile.m, tile.n).1.into(),
    }
}

/// This core's current stage of the tile ring.
pub(crate) fn ring_slot(kernel: &Blueprint) -> Staged {
    tile_slot(kernel, "staging", &format!("(p.core * {TILE_STAGES} + tileStage)"))
}

/// One part of a streamed tile. The parts of a tile lie in consecutive slots.
pub(crate) fn tail_slot(kernel: &Blueprint, part: &str) -> Staged {
    tile_slot(kernel, "tailParts", part)
}

/// The first row of a slice, in part 0 of its wave.
pub(crate) fn wave_slice(slice: &str) -> Staged {
    let slot = format!("{slice}.wave % {WAVE_SLOTS} * p.waveSize + OffsetInC({slice}.waveRow, 0, p.waveLd)");
    Staged { pointer: format!("Typed<Accumulator>(p.workspace + p.staging) + {slot}"), ld: "p.waveLd".into() }
}

/// Holds each vector core until all of them have finished their work on `pipe`.
pub(crate) fn vector_barrier(code: &mut Code, pipe: Pipe) {
    put!(code, "CrossCoreSetFlag<0, PIPE_{pipe}>({BARRIER})");
    put!(code, "CrossCoreWaitFlag({BARRIER})");
}

/// The condition under which a launch repacks anything.
pub(crate) fn repacks(kernel: &Blueprint) -> String {
    kernel.repacked_sides().map(|side| format!("p.repack{}", side.upper())).collect::<Vec<_>>().join(" || ")
}

pub(crate) fn announce_repacked(code: &mut Code) {
    vector_barrier(code, Pipe::Mte3);
    put!(code, "CrossCoreSetFlag<2, PIPE_MTE3>({REPACKED})");
}

pub(crate) fn await_repacked(code: &mut Code) {
    put!(code, "CrossCoreWaitFlag({REPACKED})");
}

pub(crate) fn announce_tail(code: &mut Code) {
    put!(code, "CrossCoreSetFlag<2, PIPE_FIX>({TAIL_STORED})");
}

pub(crate) fn await_tail(code: &mut Code) {
    put!(code, "CrossCoreWaitFlag({TAIL_STORED})");
    vector_barrier(code, Pipe::Mte2);
}
