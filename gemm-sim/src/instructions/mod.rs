//! The instructions, each in a file of its own: its fields, its rules, the bytes that it touches, its effect and its
//! cost. A decoded instruction is legal and aligned, carries the core's modes that affect it, and is not empty.
//! Addresses and strides are in bytes, and a stride runs from start to start.

mod arguments;
mod copy;
mod cube_registers;
mod fill;
mod fixpipe;
mod fixpipe_rules;
mod library;
mod load2d;
mod load3d;
mod load_tile;
mod mmad;
mod nd2nz;
mod packed;
mod patches;
mod quantise;
mod registers;
mod scalar;
mod sync;
mod vector;

pub(crate) use arguments::{Arguments, text};
use copy::BlockCopy;
use fill::Fill;
pub(crate) use fixpipe::Fixpipe;
use load_tile::LoadTile;
use load2d::Load2d;
use load3d::Load3d;
pub(crate) use mmad::{Initial, Mmad, UnitFlag};
use nd2nz::Nd2Nz;
pub(crate) use registers::Registers;
pub(crate) use scalar::ScalarRead;
use scalar::ScalarWrite;
pub(crate) use sync::{CrossId, CrossMode, Event, Mailbox};
pub(crate) use vector::Function;
use vector::Vector;

use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{Pipe, Space};
use crate::report::{Checked, Site};
use crate::timing::Transfer;
use crate::values::Data;
use crate::{FaultKind, Region};

/// `None` is an instruction with a count of zero, which does nothing.
type Decoded = Checked<Option<(Pipe, Op)>>;

/// The Ascend C function behind a record, and what decodes it.
type Opcode = (&'static str, fn(&mut Arguments<'_>) -> Decoded);

/// The opcode of a record that names a source file, and is no instruction.
pub(crate) const FILE_NAME: u8 = 0;

/// In the order of the header's `sim::Op`.
pub(crate) const OPCODES: &[Opcode] = &[
    ("", |_| Ok(None)),
    ("", not_modelled),
    ("SetFlag", sync::decode_set),
    ("WaitFlag", sync::decode_wait),
    ("PipeBarrier", sync::decode_barrier),
    ("CrossCoreSetFlag", sync::decode_cross_set),
    ("CrossCoreWaitFlag", sync::decode_cross_wait),
    ("a mode setter", registers::decode),
    ("a cube register's setter", cube_registers::decode),
    ("InitBuffer", library::decode),
    ("a wait on a workspace", sync::decode_mail),
    ("GetValue", scalar::decode_read),
    ("SetValue", scalar::decode_write),
    ("DataCacheCleanAndInvalid", scalar::decode_invalidate),
    ("DataCopy", copy::decode_counted),
    ("DataCopy", copy::decode_strided),
    ("DataCopyPad", copy::decode_padded),
    ("DataCopy (Nd2Nz)", nd2nz::decode),
    ("InitConstValue", fill::decode),
    ("LoadData", load2d::decode),
    ("LoadDataWithTranspose", load2d::decode_transposed),
    ("LoadDataWithSparse", load2d::decode_sparse),
    ("LoadData (3D)", load3d::decode),
    ("Mmad", mmad::decode),
    ("Fixpipe", fixpipe_rules::decode),
    ("a vector instruction", vector::decode),
    ("DataCopy (Dn2Nz)", nd2nz::decode_transposed),
    ("LoadData", load_tile::decode),
];

fn not_modelled(args: &mut Arguments<'_>) -> Decoded {
    Err(FaultKind::NotModelled.because(format!("the simulator does not model {}", text(args.words.as_slice()))))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    /// The pipe whose queue it joins. The scalar pipe issues all of them, so whatever blocks `S` blocks issue.
    pub pipe: Pipe,
    pub site: Site,
    pub op: Op,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// On the event's `from` pipe: sets the bit once that pipe's earlier work has finished.
    SetFlag(Event),
    /// On the event's `to` pipe: stalls it until the bit is set, then clears the bit.
    WaitFlag(Event),
    /// The pipe starts nothing more until its earlier work has finished.
    Barrier,
    /// On `S`: waits until every pipe has finished.
    BarrierAll,
    /// Signals once the pipe's earlier work has finished.
    CrossSet {
        mode: CrossMode,
        id: CrossId,
    },
    /// Stalls its pipe until the counter is above 0, then takes 1 from it.
    CrossWait {
        id: CrossId,
    },
    /// On `S`: leaves a message for another core.
    Post(Mailbox),
    /// On `S`: waits for a message, and takes it.
    Take(Mailbox),
    /// On `S`: writes a register. Its effect is already folded into later instructions.
    Configure,
    /// On `FIX`: lowers every unit flag.
    LowerUnitFlags,
    /// Drops the scalar cache's line that holds an address, or all its lines.
    Invalidate(Option<u64>),
    ScalarRead(ScalarRead),
    ScalarWrite(ScalarWrite),
    Copy(BlockCopy),
    Nd2Nz(Nd2Nz),
    Fill(Fill),
    Load2d(Load2d),
    Load3d(Load3d),
    LoadTile(LoadTile),
    Mmad(Mmad),
    Fixpipe(Fixpipe),
    Vector(Vector),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tensor {
    pub space: Space,
    pub element: Element,
    /// `SetL2CacheHint(CACHE_MODE_DISABLE)` applies.
    pub bypasses_l2: bool,
    pub address: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Use {
    Read,
    Write,
    /// An atomic add, which commutes with others.
    Add,
}

impl Use {
    fn store(atomic: bool) -> Self {
        if atomic { Self::Add } else { Self::Write }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub space: Space,
    pub region: Region,
    pub usage: Use,
}

/// What occupies an instruction's pipe.
pub(crate) enum Cost {
    /// Work inside the core, without the pipe's overhead for each instruction.
    Cycles(f64),
    Read(Transfer),
    Write(Transfer),
}

/// An instruction that touches data.
trait DataOp {
    /// The Ascend C function, for reports.
    fn name(&self) -> &'static str;
    /// Everything that it touches, reads first. Bounds checks and race checks go by these.
    fn accesses(&self, touch: impl FnMut(Use, Space, Region));
    /// Its effect on bytes. Its accesses have passed the bounds check.
    fn execute(&self, data: &mut Data<'_>) -> Checked;
    fn cost(&self, timing: &Timing) -> Cost;
}

/// Matches an [`Op`] with one arm for every [`DataOp`], and then the given ones.
macro_rules! match_op {
    ($op:expr, $it:pat => $data:expr, $($rest:tt)*) => {
        match $op {
            Op::ScalarRead($it) => $data,
            Op::ScalarWrite($it) => $data,
            Op::Copy($it) => $data,
            Op::Nd2Nz($it) => $data,
            Op::Fill($it) => $data,
            Op::Load2d($it) => $data,
            Op::Load3d($it) => $data,
            Op::LoadTile($it) => $data,
            Op::Mmad($it) => $data,
            Op::Fixpipe($it) => $data,
            Op::Vector($it) => $data,
            $($rest)*
        }
    };
}

impl Op {
    /// The Ascend C function, for reports. With no wildcard here, no variant can be left out of `match_op`.
    pub fn name(&self) -> &'static str {
        match_op!(self, op => op.name(),
            Op::SetFlag(_) => "SetFlag",
            Op::WaitFlag(_) => "WaitFlag",
            Op::Barrier | Op::BarrierAll => "PipeBarrier",
            Op::CrossSet { .. } => "CrossCoreSetFlag",
            Op::CrossWait { .. } => "CrossCoreWaitFlag",
            Op::Post(_) | Op::Take(_) => "a wait on a workspace",
            Op::Configure => "a register write",
            Op::LowerUnitFlags => "SetFixPipeConfig",
            Op::Invalidate(_) => "DataCacheCleanAndInvalid",
        )
    }

    /// Whether the kernel's scalar code waits for a value that this leaves in `LocalMemory::scalar`.
    #[inline]
    pub fn answers(&self) -> bool {
        match self {
            Op::ScalarRead(read) => read.is_answered(),
            Op::Vector(vector) => vector.answers(),
            _ => false,
        }
    }

    pub fn touches_data(&self) -> bool {
        match_op!(self, _ => true, _ => false)
    }

    /// Visits everything that the instruction touches, reads first.
    #[inline]
    pub fn accesses(&self, mut visit: impl FnMut(Access)) {
        let touch = |usage, space, region| visit(Access { space, region, usage });
        match_op!(self, op => op.accesses(touch), _ => {})
    }

    #[inline]
    pub fn cost(&self, timing: &Timing) -> Cost {
        match_op!(self, op => op.cost(timing), _ => Cost::Cycles(0.0))
    }
}

impl Instruction {
    pub fn execute(&self, data: &mut Data<'_>) -> Checked {
        match_op!(&self.op, op => op.execute(data), _ => Ok(())).map_err(|problem| problem.at(self.site))
    }
}
