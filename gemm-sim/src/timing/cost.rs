//! How long an instruction that stays inside a core takes.

use crate::arch::Timing;
use crate::hardware::{BLOCK, FRACTAL};
use crate::stream::{Function, Mmad, Op};

/// The cycles that the cube is occupied, and those that the same arithmetic would take at its peak.
pub(super) fn mmad(mmad: &Mmad, timing: &Timing) -> (f64, f64) {
    let rate = mmad.macs_per_cycle;
    let depth = mmad.depth_blocks() * mmad.input.element().per_block();
    let padded = mmad.m.next_multiple_of(16) * mmad.n.next_multiple_of(16) * depth;
    (padded as f64 / rate + timing.mmad_gap, (mmad.m * mmad.n * mmad.k) as f64 / rate)
}

/// The cycles that a move between on-chip memories, or a vector instruction, occupies its pipe.
#[inline]
pub(super) fn on_chip(op: &Op, timing: &Timing) -> f64 {
    let moved = |bytes, to| timing.cycles_into(to, bytes);
    let work = match op {
        Op::Copy(copy) => moved(copy.rows * copy.dst_bytes.next_multiple_of(BLOCK), copy.dst.space),
        Op::Fill(fill) => moved(fill.rows * fill.bytes, fill.dst.space),
        Op::Load2d(load) => moved(load.repeats * load.fractals * FRACTAL, load.dst.space),
        Op::Load3d(load) => moved(load.destination().row_bytes, load.dst.space),
        Op::Vector(vector) => match vector.function {
            Function::Exp | Function::Div | Function::Sqrt => {
                vector.repeats as f64 * timing.vector_rate
                    / vector.dst.element.bytes() as f64
                    / timing.slow_function_rate
            }
            _ => vector.repeats as f64,
        },
        Op::Brcb(brcb) => brcb.repeats as f64,
        Op::ReduceMax(reduce) => reduce.repeats as f64 * timing.reduction_cycles,
        _ => 0.0,
    };
    work + timing.on_chip_gap
}
