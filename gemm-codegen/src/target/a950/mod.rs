//! Ascend 950. `docs/instructions.md` has the evidence for each instruction.

mod cube;
mod vector;

use gemm_dsl::ArchKind;
use gemm_dsl::ElementType::{self, Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I4, I8, I32};
use gemm_dsl::internal::Capacities;

use super::cpp::{Callers, Lines, index};
use super::shared::{self, BLOCK_BYTES, CROSS_CORE_IDS, FRACTAL_BYTES, VECTOR_UNIT, pipe_name};
use super::{ArchitectureFlags, MemoryFacts, Target, VectorUnit};
use crate::ir::{BinaryOp, Condition, Core, Flag, Function, Kernel, Memory, Mmad, Operation, Pipe, Reach, Role, Sync};

const SIZES: Capacities = ArchKind::Ascend950.capacities();
/// What a cube core adds to a flag's id to mean its second vector core.
const SECOND_VECTOR_CORE: u64 = 16;

pub(super) struct Ascend950;

impl Target for Ascend950 {
    fn soc_families(&self) -> &'static [&'static str] {
        &["Ascend950"]
    }

    fn architecture_flags(&self) -> ArchitectureFlags {
        ArchitectureFlags {
            number: 3510,
            asc: "--npu-arch=dav-3510",
            cce_mixed: "--cce-aicore-arch=dav-c310",
            cce_cube: "--cce-aicore-arch=dav-c310-cube",
            // The manual asks for it wherever UB is copied to L1.
            mixed: &["-DENABLE_CV_COMM_VIA_SSBUF=true"],
            first_release: (9, 0),
            needs_sync_address: false,
        }
    }

    fn memory(&self, memory: Memory) -> MemoryFacts {
        // An MX tile of bytes starts on a pair of fractals.
        let (bytes, alignment, position) = match memory {
            Memory::L1 => (SIZES.l1, BLOCK_BYTES, "A1"),
            Memory::L0A => (SIZES.l0, 2 * FRACTAL_BYTES, "A2"),
            Memory::L0B => (SIZES.l0, 2 * FRACTAL_BYTES, "B2"),
            Memory::L0C => (SIZES.l0c, 2 * FRACTAL_BYTES, "CO1"),
            Memory::BiasTable => (SIZES.bias_table, 2 * BLOCK_BYTES, "C2"),
            Memory::Unified => (SIZES.unified_buffer, BLOCK_BYTES, "VECCALC"),
        };
        MemoryFacts { bytes, alignment, banks: if memory == Memory::L1 { 2 } else { 1 }, position }
    }

    fn vector_unit(&self) -> VectorUnit {
        VECTOR_UNIT
    }

    /// Only the register API converts e8m0.
    fn has_type(&self, element: ElementType) -> bool {
        element != E8M0
    }

    /// 8-bit floats convert only to and from f32, and 4-bit ones bf16.
    fn conversion_path(&self, from: ElementType, to: ElementType) -> &'static [ElementType] {
        match (from, to) {
            // Rounding to whole numbers first keeps the step to f16 from rounding a second time.
            (F32, I8 | I4) => &[I32, F32, F16],
            (I8, Bf16 | F32) | (I4, I8 | F32) => &[F16],
            (F8E4M3 | F8E5M2 | E8M0, F16 | Bf16) => &[F32],
            (F4E2M1, F16 | F32) | (F32, F4E2M1) => &[Bf16],
            (F4E2M1, F8E4M3 | F8E5M2) => &[Bf16, F32],
            _ => &[],
        }
    }

    fn computes_in(&self, element: ElementType, operation: BinaryOp) -> bool {
        matches!((element, operation), (F16 | F32, _) | (Bf16, BinaryOp::Mul))
    }

    fn has_scalar_form(&self, operation: BinaryOp) -> bool {
        shared::has_scalar_form(operation)
    }

    fn pipe(&self, kernel: &Kernel, operation: &Operation) -> Pipe {
        match operation {
            Operation::Copy(copy) => match [copy.source, copy.target].map(|view| kernel.memory_of(&view)) {
                [None, _] => Pipe::Mte2,
                [Some(Memory::L1), _] => Pipe::Mte1,
                [Some(Memory::L0C), _] => Pipe::Fix,
                [Some(Memory::Unified), Some(Memory::Unified)] => Pipe::V,
                [Some(Memory::Unified), _] => Pipe::Mte3,
                [Some(Memory::L0A | Memory::L0B | Memory::BiasTable), _] => unreachable!("only the cube reads these"),
            },
            Operation::Clear(_) | Operation::Zeros(_) | Operation::Ones(_) => Pipe::Mte2,
            Operation::Mmad(_) => Pipe::M,
            Operation::Map(_) | Operation::Reduce(_) => Pipe::V,
        }
    }

    /// Vector calls order themselves.
    fn unordered_pipes(&self) -> &'static [Pipe] {
        &[]
    }

    fn is_fenced(&self, _: &Operation) -> bool {
        false
    }

    fn may_be_overtaken(&self, mmad: &Mmad) -> Condition {
        shared::cube::is_small(mmad)
    }

    fn flag_ids(&self, reach: Reach) -> u64 {
        if reach == Reach::Core { SIZES.event_ids.into() } else { CROSS_CORE_IDS }
    }

    fn print_operation(&self, kernel: &Kernel, operation: &Operation, lines: &mut Lines) {
        match operation {
            Operation::Copy(copy) => match [copy.source, copy.target].map(|view| kernel.memory_of(&view)) {
                [Some(Memory::Unified), _] | [None, Some(Memory::Unified)] => vector::copy(kernel, copy, lines),
                _ => cube::copy(kernel, copy, lines),
            },
            Operation::Clear(stage) => shared::cube::clear(kernel, stage, lines),
            Operation::Zeros(part) => lines.statement(shared::cube::fill_l1(kernel, part, 0)),
            Operation::Ones(lanes) => lines.statement(cube::ones(kernel, lanes)),
            Operation::Mmad(mmad) => cube::mmad(kernel, mmad, lines),
            Operation::Map(map) => vector::map(kernel, map, lines),
            Operation::Reduce(reduce) => vector::reduce(kernel, reduce, lines),
        }
    }

    fn print_sync(&self, sync: &Sync, core: Core, lines: &mut Lines) {
        let (verb, pipe, flag @ Flag { reach, id, .. }) = match *sync {
            Sync::Barrier(pipe) => return lines.statement(shared::barrier(pipe)),
            Sync::Signal(flag) => ("Set", flag.from, flag),
            Sync::Await(flag) => ("Wait", flag.to, flag),
        };
        match (reach, sync) {
            (Reach::Core, _) => lines.statement(shared::event(verb, flag)),
            // With no pipe named, it holds up the whole core.
            (Reach::Launch, Sync::Await(_)) => lines.statement(format!("CrossCoreWaitFlag({})", index(id))),
            (Reach::Launch, _) => {
                lines.statement(format!("CrossCoreSetFlag<0, PIPE_{}>({})", pipe_name(pipe), index(id)))
            }
            (Reach::WholeBlock, _) => {
                lines.statement(format!("CrossCore{verb}Flag<2, PIPE_{}>({})", pipe_name(pipe), index(id)))
            }
            (Reach::Block, _) => {
                for id in [id].into_iter().chain((core == Core::Cube).then(|| id + SECOND_VECTOR_CORE)) {
                    lines.statement(format!("CrossCore{verb}Flag<4, PIPE_{}>({})", pipe_name(pipe), index(id)));
                }
            }
        }
    }

    fn print_modes(&self, program: &Function, on: bool, lines: &mut Lines) {
        shared::set_modes(program, on, lines);
        if program.role == Role::Main(Core::Cube) {
            if on {
                lines.comment("Mmad finishes fractals in the order in which Fixpipe takes them.");
            }
            lines.statement(if on { "SetMMRowMajor()" } else { "SetMMColumnMajor()" });
        }
    }

    fn helpers(&self, kernel: &Kernel, core: Core, callers: Callers<'_>) -> String {
        match core {
            Core::Cube => cube::helpers(kernel, callers),
            Core::Vector => vector::helpers(callers),
        }
    }
}
