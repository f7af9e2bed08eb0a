//! How long an instruction that stays inside a core takes.

use super::parameters::*;
use crate::hardware::{BLOCK, FRACTAL, Space};
use crate::stream::{Function, Mmad, Op};

/// The multiply-adds of one cube core in one cycle, on inputs of this size.
pub(crate) fn macs_per_cycle(element_bytes: u64, hf32: bool) -> f64 {
    match element_bytes {
        1 => 2.0 * HALF_MACS,
        2 => HALF_MACS,
        _ if hf32 => HALF_MACS / 2.0,
        _ => HALF_MACS / 4.0,
    }
}

/// The cycles that the cube is occupied, and those that the same arithmetic would take at its peak.
pub(super) fn mmad(mmad: &Mmad) -> (f64, f64) {
    let rate = macs_per_cycle(mmad.element.bytes(), mmad.hf32.is_some());
    let depth = mmad.depth_blocks() * mmad.element.per_block();
    let padded = mmad.m.next_multiple_of(16) * mmad.n.next_multiple_of(16) * depth;
    (padded as f64 / rate + MMAD_GAP, (mmad.m * mmad.n * mmad.k) as f64 / rate)
}

/// The cycles that a move between on-chip memories, or a vector instruction, occupies its pipe.
#[inline]
pub(super) fn on_chip(op: &Op) -> f64 {
    let moved = |bytes: u64, to| bytes as f64 / rate_into(to);
    let work = match op {
        Op::Copy(copy) => moved(copy.rows * copy.dst_bytes.next_multiple_of(BLOCK), copy.dst.space),
        Op::Fill(fill) => moved(fill.rows * fill.bytes, fill.dst.space),
        Op::Load2d(load) => moved(load.repeats * load.fractals * FRACTAL, load.dst.space),
        Op::Load3d(load) => moved(load.destination().row_bytes, load.dst.space),
        Op::Vector(vector) => match vector.function {
            Function::Exp | Function::Div | Function::Sqrt => {
                vector.repeats as f64 * VECTOR_RATE / vector.dst.element.bytes() as f64 / SLOW_FUNCTION_RATE
            }
            _ => vector.repeats as f64,
        },
        Op::Brcb(brcb) => brcb.repeats as f64,
        Op::ReduceMax(reduce) => reduce.repeats as f64 * REDUCTION_CYCLES,
        _ => 0.0,
    };
    work + ON_CHIP_GAP
}

fn rate_into(space: Space) -> f64 {
    match space {
        Space::L0A => L0A_RATE,
        Space::Ub => VECTOR_RATE,
        _ => L0B_RATE,
    }
}
