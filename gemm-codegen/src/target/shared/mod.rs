//! The instructions that more than one chip has. Each [`Target`](super::Target) picks those that hold for it.

pub(super) mod cube;
pub(super) mod vector;

use gemm_dsl::internal::Encoding;

use super::VectorUnit;
use super::cpp::{Lines, index};
use crate::ir::{BinaryOp, Core, Flag, Function, Operation, Pipe, Role, View};

pub(super) const BLOCK_BYTES: u64 = 32;
pub(super) const FRACTAL_BYTES: u64 = 512;
/// Ids above 10 belong to the vendor's own code.
pub(super) const CROSS_CORE_IDS: u64 = 11;

pub(super) const VECTOR_UNIT: VectorUnit = VectorUnit {
    cores_per_block: 2,
    lanes: 64,
    block_bytes: BLOCK_BYTES,
    broadcast_rows: 8,
    max_copied_rows: 4095,
    max_repeats: 255,
};

pub(super) fn has_scalar_form(operation: BinaryOp) -> bool {
    !matches!(operation, BinaryOp::Sub | BinaryOp::Div)
}

pub(super) fn pipe_name(pipe: Pipe) -> String {
    format!("{pipe:?}").to_uppercase()
}

pub(super) fn barrier(pipe: Option<Pipe>) -> String {
    format!("PipeBarrier<PIPE_{}>()", pipe.map_or("ALL".into(), pipe_name))
}

/// Sets a flag between two pipes of one core, or waits for it.
pub(super) fn event(verb: &str, flag: Flag) -> String {
    format!("{verb}Flag<HardEvent::{}_{}>({})", pipe_name(flag.from), pipe_name(flag.to), index(flag.id))
}

pub(super) fn set_modes(program: &Function, on: bool, lines: &mut Lines) {
    let operations: Vec<_> = program.body.0.iter().flat_map(|node| node.operations()).collect();
    // The mode governs Mmad as well as Fixpipe's rounding and the vector unit.
    let is_float = |each: &&Operation| match each {
        Operation::Mmad(mmad) => mmad.sums.element.element.is_float(),
        Operation::Copy(copy) => copy.scales.is_some(),
        _ => false,
    };
    if on && (program.role == Role::Main(Core::Vector) || operations.iter().any(is_float)) {
        lines.comment("Infinity and NaN are kept, whatever the last kernel asked for.");
        lines.statement("AscendCUtils::SetOverflow(1)");
    }
    cube::set_modes(&operations, on, lines);
}

/// A narrow float is held and copied as an integer of its width. This is the tensor that computes with it.
pub(super) fn as_its_type(tensor: String, view: &View) -> String {
    let name = match view.element.element.format().encoding {
        Encoding::F8E4M3 => "fp8_e4m3fn_t",
        Encoding::F8E5M2 => "fp8_e5m2_t",
        Encoding::F4E2M1 => "fp4x2_e2m1_t",
        Encoding::E8M0 => "fp8_e8m0_t",
        Encoding::F16
        | Encoding::Bf16
        | Encoding::F32
        | Encoding::I4
        | Encoding::I8
        | Encoding::I32
        | Encoding::I64 => {
            return tensor;
        }
    };
    format!("{tensor}.ReinterpretCast<{name}>()")
}
