//! What instructions do to bytes. Every on-chip byte is either defined or dirty. Dirt spreads through arithmetic
//! element by element, and is a fault only when it reaches the scalar unit, or GM outside a workspace that the launch
//! has named.

mod avx2;
mod avx512;
mod chip;
mod copy;
mod fixpipe;
mod global;
mod load;
mod mmad;
mod number;
mod vector;

pub(crate) use chip::Chip;
pub(crate) use global::Global;
pub(crate) use mmad::Scratch;

use crate::FaultKind;
use crate::hardware::Space;
use crate::report::Checked;
use crate::stream::{Instruction, Op, Tensor};

/// Whether an instruction touches data at all.
pub(crate) fn has_effect(op: &Op) -> bool {
    !matches!(
        op,
        Op::SetFlag(_)
            | Op::WaitFlag(_)
            | Op::Barrier
            | Op::BarrierAll
            | Op::CrossSet { .. }
            | Op::CrossWait { .. }
            | Op::Configure
            | Op::Invalidate(_)
    )
}

pub(crate) fn execute(instruction: &Instruction, chip: &mut Chip, gm: &Global<'_>, scratch: &mut Scratch) -> Checked {
    let result = match &instruction.op {
        Op::Copy(copy) => copy::blocks(copy, chip, gm),
        Op::Fixpipe(fixpipe) => fixpipe::store(fixpipe, chip, gm),
        Op::Vector(vector) => vector::element_wise(vector, chip),
        Op::ReduceMax(reduce) => vector::reduce_max(reduce, chip),
        Op::ScalarRead(src) => read_scalar(src, chip, gm),
        infallible => {
            match infallible {
                Op::Nd2Nz(copy) => copy::nd_to_nz(copy, chip, gm),
                Op::Fill(fill) => copy::fill(fill, chip),
                Op::Load2d(load) => load::fractals(load, chip, gm),
                Op::Load3d(load) => load::window(load, chip),
                Op::Mmad(mmad) => mmad::multiply(mmad, chip, scratch),
                Op::Brcb(brcb) => vector::broadcast(brcb, chip),
                Op::ScalarWrite { dst, bits } => chip.set_element(chip::at(dst), dst.element.bytes(), Some(*bits)),
                _ => {}
            }
            Ok(())
        }
    };
    result.map_err(|problem| problem.at(instruction.site))
}

fn read_scalar(src: &Tensor, chip: &mut Chip, gm: &Global<'_>) -> Checked {
    let Tensor { space, address, element, .. } = *src;
    let defined = if space == Space::Gm {
        gm.is_written(address..address + element.bytes())
    } else {
        chip.element(chip::at(src), element.bytes()).map(|bits| chip.scalar = bits).is_some()
    };
    if defined {
        return Ok(());
    }
    Err(FaultKind::Uninitialized
        .because(format!("GetValue reads {space} at {address:#x}, which holds no defined value")))
}
