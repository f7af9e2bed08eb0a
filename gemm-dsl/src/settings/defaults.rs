//! Defaults that follow from other settings. Those of tiles and depths also need the memories, and are the validator's.

use crate::const_util::min;
use crate::validate::{cube_operand, method_of};
use crate::{KernelSpec, Operand, PolicyKind};

const fn is_small(spec: &KernelSpec) -> bool {
    matches!(spec.policy(), PolicyKind::Small)
}

pub(super) const fn stages(spec: &KernelSpec) -> u32 {
    if is_small(spec) { 1 } else { 2 }
}

pub(super) const fn operand_stages(spec: &KernelSpec, operand: Operand) -> u32 {
    match spec.resolved().resident() {
        Some(resident) if resident as u8 == operand as u8 => 1,
        _ => spec.resolved().stages(),
    }
}

pub(super) const fn l0_stages(spec: &KernelSpec) -> u32 {
    if is_small(spec) { 2 } else { min(spec.resolved().stages(), 2) }
}

pub(super) const fn l0c_stages(spec: &KernelSpec) -> u32 {
    1 + method_of(spec).group.is_some() as u32
}

pub(super) const fn unit_flag(spec: &KernelSpec) -> bool {
    !cube_operand(spec).1.pads_to_squares && !is_small(spec) && spec.resolved().l0c_stages() == 1
}
