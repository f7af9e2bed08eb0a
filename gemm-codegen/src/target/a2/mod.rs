//! Atlas A2 and A3. `docs/instructions.md` has the evidence for each instruction.

mod cube;

use gemm_dsl::ArchKind;
use gemm_dsl::ElementType::{self, Bf16, E8M0, F16, F32, I32};
use gemm_dsl::internal::Capacities;

use super::cpp::{Callers, Lines, index};
use super::shared::{self, BLOCK_BYTES, CROSS_CORE_IDS, FRACTAL_BYTES, VECTOR_UNIT, pipe_name, vector};
use super::{ArchitectureFlags, MemoryFacts, Target, VectorUnit};
use crate::ir::{
    BinaryOp, Condition, Core, Elementwise, Function, Kernel, Map, Memory, Mmad, Operation, Pipe, Reach, Sync,
};

const SIZES: Capacities = ArchKind::AtlasA2.capacities();

pub(super) struct AtlasA2;

impl Target for AtlasA2 {
    fn soc_families(&self) -> &'static [&'static str] {
        &["Ascend910B", "Ascend910_93"]
    }

    fn architecture_flags(&self) -> ArchitectureFlags {
        ArchitectureFlags {
            number: 2201,
            asc: "--npu-arch=dav-2201",
            cce_mixed: "--cce-aicore-arch=dav-c220",
            cce_cube: "--cce-aicore-arch=dav-c220-cube",
            mixed: &[],
            first_release: (8, 2),
            needs_sync_address: true,
        }
    }

    fn memory(&self, memory: Memory) -> MemoryFacts {
        let (bytes, alignment, position) = match memory {
            Memory::L1 => (SIZES.l1, BLOCK_BYTES, "A1"),
            Memory::L0A => (SIZES.l0, FRACTAL_BYTES, "A2"),
            Memory::L0B => (SIZES.l0, FRACTAL_BYTES, "B2"),
            Memory::L0C => (SIZES.l0c, 2 * FRACTAL_BYTES, "CO1"),
            Memory::BiasTable => (SIZES.bias_table, 2 * BLOCK_BYTES, "C2"),
            Memory::Unified => (SIZES.unified_buffer, BLOCK_BYTES, "VECCALC"),
        };
        MemoryFacts { bytes, alignment, banks: 1, position }
    }

    fn vector_unit(&self) -> VectorUnit {
        VECTOR_UNIT
    }

    fn has_type(&self, element: ElementType) -> bool {
        vector::decoder(element).is_none()
    }

    /// Narrow types convert only to and from f16, and bf16 only to and from f32.
    fn conversion_path(&self, from: ElementType, to: ElementType) -> &'static [ElementType] {
        let is_narrow = |element: ElementType| element.format().bits <= 8;
        match (from, to) {
            (E8M0, F32) | (_, F16) if is_narrow(from) => &[],
            // Rounding to whole numbers first keeps the step to f16 from rounding a second time.
            (F32, _) if is_narrow(to) => &[I32, F32, F16],
            (_, Bf16) if is_narrow(from) => &[F16, F32],
            _ if is_narrow(from) => &[F16],
            (F16, Bf16) | (Bf16, F16) => &[F32],
            _ => &[],
        }
    }

    fn computes_in(&self, element: ElementType, _: BinaryOp) -> bool {
        matches!(element, F16 | F32)
    }

    fn has_scalar_form(&self, operation: BinaryOp) -> bool {
        shared::has_scalar_form(operation)
    }

    fn pipe(&self, kernel: &Kernel, operation: &Operation) -> Pipe {
        match operation {
            Operation::Copy(copy) => match kernel.memory_of(&copy.source) {
                None => Pipe::Mte2,
                Some(Memory::L1) => Pipe::Mte1,
                Some(Memory::L0C) => Pipe::Fix,
                Some(Memory::Unified) => Pipe::Mte3,
                Some(Memory::L0A | Memory::L0B | Memory::BiasTable) => unreachable!("only the cube reads these"),
            },
            Operation::Clear(_) | Operation::Zeros(_) => Pipe::Mte2,
            Operation::Ones(stage) if kernel.memory_of(stage) == Some(Memory::L1) => Pipe::Mte2,
            Operation::Ones(_) => Pipe::Mte1,
            Operation::Mmad(_) => Pipe::M,
            Operation::Map(_) | Operation::Reduce(_) => Pipe::V,
        }
    }

    fn unordered_pipes(&self) -> &'static [Pipe] {
        &[Pipe::V]
    }

    fn is_fenced(&self, operation: &Operation) -> bool {
        matches!(
            operation,
            Operation::Map(Map { function: Elementwise::Select(..) | Elementwise::SelectScalar(..), .. })
        )
    }

    fn may_be_overtaken(&self, mmad: &Mmad) -> Condition {
        shared::cube::is_small(mmad)
    }

    fn flag_ids(&self, reach: Reach) -> u64 {
        if reach == Reach::Core { SIZES.event_ids.into() } else { CROSS_CORE_IDS }
    }

    fn print_operation(&self, kernel: &Kernel, operation: &Operation, lines: &mut Lines) {
        match operation {
            Operation::Copy(copy)
                if [copy.target, copy.source].iter().any(|view| kernel.memory_of(view) == Some(Memory::Unified)) =>
            {
                vector::copy(kernel, copy, lines);
            }
            Operation::Copy(copy) => cube::copy(kernel, copy, lines),
            Operation::Clear(stage) => shared::cube::clear(kernel, stage, lines),
            Operation::Zeros(part) => lines.statement(shared::cube::fill_l1(kernel, part, 0)),
            Operation::Ones(factor) => cube::ones(kernel, factor, lines),
            Operation::Mmad(mmad) => cube::mmad(kernel, mmad, lines),
            Operation::Map(map) => vector::map(kernel, map, "Choose", lines),
            Operation::Reduce(reduce) => vector::reduce(kernel, reduce, lines),
        }
    }

    fn print_sync(&self, sync: &Sync, _: Core, lines: &mut Lines) {
        lines.statement(match *sync {
            Sync::Barrier(pipe) => shared::barrier(pipe),
            Sync::Signal(flag) if flag.reach == Reach::Core => shared::event("Set", flag),
            Sync::Await(flag) if flag.reach == Reach::Core => shared::event("Wait", flag),
            Sync::Signal(flag) => {
                let mode = if flag.reach == Reach::Launch { 0 } else { 2 };
                format!("CrossCoreSetFlag<{mode}, PIPE_{}>({})", pipe_name(flag.from), index(flag.id))
            }
            // It holds up the whole core.
            Sync::Await(flag) => format!("CrossCoreWaitFlag({})", index(flag.id)),
        });
    }

    fn print_modes(&self, program: &Function, on: bool, lines: &mut Lines) {
        shared::set_modes(program, on, lines);
    }

    fn helpers(&self, kernel: &Kernel, core: Core, callers: Callers<'_>) -> String {
        match core {
            Core::Cube => cube::helpers(kernel, callers),
            Core::Vector => vector::helpers(callers, true),
        }
    }
}
