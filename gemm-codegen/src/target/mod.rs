//! All that is particular to a chip: its memories, its paths, and the Ascend C of each node.
//!
//! [`cpp`] prints what every chip spells alike. [`Target`] has no defaults, so a new chip cannot print another's code.

mod a2;
mod a950;
pub(crate) mod cpp;
mod route;
mod shared;

use gemm_dsl::internal::Chip;
use gemm_dsl::{ArchKind, ElementType};

use self::cpp::{Callers, Lines};
pub use self::route::{PLUGIN_ERROR, Route};
use crate::ir::{BinaryOp, Condition, Core, Function, Kernel, Memory, Mmad, Operation, Pipe, Reach, Sync};

pub(crate) fn of(arch: ArchKind) -> &'static dyn Target {
    match arch.chip() {
        Chip::AtlasA2 => &a2::AtlasA2,
        Chip::Ascend950 => &a950::Ascend950,
    }
}

/// How each [`Route`] names the chip to bisheng.
pub(crate) struct ArchitectureFlags {
    /// What it then sets `__NPU_ARCH__` to.
    pub number: u32,
    pub asc: &'static str,
    pub cce_mixed: &'static str,
    pub cce_cube: &'static str,
    /// What a kernel that uses vector cores adds on every route.
    pub mixed: &'static [&'static str],
    /// The first release of CANN that builds for the chip.
    pub first_release: (u32, u32),
    /// Whether cross-core flags go through memory whose address the host must get from ACL.
    pub needs_sync_address: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryFacts {
    pub bytes: u64,
    /// What a buffer's address must be a multiple of.
    pub alignment: u64,
    /// Its equal parts, within each of which a read and a write collide.
    pub banks: u64,
    /// Its `TPosition`.
    pub position: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct VectorUnit {
    pub cores_per_block: u64,
    /// The 32-bit elements of one vector.
    pub lanes: u64,
    /// Rows in UB start on a block, and a repeated column has one for each row.
    pub block_bytes: u64,
    /// A broadcast writes a multiple of this many rows.
    pub broadcast_rows: u64,
    /// The most rows of one copy between GM and UB.
    pub max_copied_rows: u64,
    /// The most rows of one instruction on part of a matrix.
    pub max_repeats: u64,
}

pub(crate) trait Target {
    /// What the names of its chips start with.
    fn soc_families(&self) -> &'static [&'static str];

    fn architecture_flags(&self) -> ArchitectureFlags;

    fn memory(&self, memory: Memory) -> MemoryFacts;

    fn vector_unit(&self) -> VectorUnit;

    /// Whether vector cores convert it. Any other is decoded.
    fn has_type(&self, element: ElementType) -> bool;

    /// The types that a value passes through between two others, so that it is rounded only once. A 4-bit float must
    /// have been rounded already.
    fn conversion_path(&self, from: ElementType, to: ElementType) -> &'static [ElementType];

    /// Whether vector cores do this to two floats of the type.
    fn computes_in(&self, element: ElementType, operation: BinaryOp) -> bool;

    /// Whether the second operand may be a scalar.
    fn has_scalar_form(&self, operation: BinaryOp) -> bool;

    fn pipe(&self, kernel: &Kernel, operation: &Operation) -> Pipe;

    /// The pipes on which an operation may start before the one that it depends on has ended.
    fn unordered_pipes(&self) -> &'static [Pipe];

    /// Whether an operation is printed between two barriers of its pipe.
    fn is_fenced(&self, operation: &Operation) -> bool;

    /// Whether the next product into the same sums may start before this one has ended.
    fn may_be_overtaken(&self, mmad: &Mmad) -> Condition;

    /// How many ids there are for each pair of a core's pipes, or for all flags between cores.
    fn flag_ids(&self, reach: Reach) -> u64;

    fn print_operation(&self, kernel: &Kernel, operation: &Operation, lines: &mut Lines);

    fn print_sync(&self, sync: &Sync, core: Core, lines: &mut Lines);

    /// Sets the modes that a core's program needs, or if not `on` restores those that outlast a kernel.
    fn print_modes(&self, program: &Function, on: bool, lines: &mut Lines);

    /// The functions that a core's printed operations call.
    fn helpers(&self, kernel: &Kernel, core: Core, callers: Callers<'_>) -> String;
}
