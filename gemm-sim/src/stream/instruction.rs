//! Decoded instructions. Each is legal, aligned and in bounds, carries the core's modes that affect it, and is not
//! empty. Addresses and strides are in bytes, and a stride runs from start to start.

use std::fmt;

use crate::arch::LeftLayout;
use crate::element::{CubeInput, Element, Float};
use crate::hardware::{Pipe, Space};
use crate::report::Site;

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
        id: u8,
    },
    /// On `S`: waits until the counter is above 0, then takes 1 from it.
    CrossWait {
        id: u8,
    },
    /// On `S`: writes a register. Its effect is already folded into later instructions.
    Configure,
    ScalarRead(Tensor),
    ScalarWrite {
        dst: Tensor,
        bits: u64,
    },
    /// Drops the scalar cache's line that holds an address, or all its lines.
    Invalidate(Option<u64>),
    Copy(BlockCopy),
    Nd2Nz(Nd2Nz),
    Fill(Fill),
    Load2d(Load2d),
    Load3d(Load3d),
    Mmad(Mmad),
    Fixpipe(Fixpipe),
    Vector(Vector),
    Brcb(Brcb),
    ReduceMax(ReduceMax),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub from: Pipe,
    pub to: Pipe,
    pub id: u8,
}

impl Event {
    /// One more than the greatest [`index`](Self::index).
    pub const COUNT: usize = 7 * 7 * 8;

    pub fn index(self) -> usize {
        (self.from as usize * 7 + self.to as usize) * 8 + usize::from(self.id)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<HardEvent::{}_{}>({})", self.from, self.to, self.id)
    }
}

/// Whose Sets raise whose counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum CrossMode {
    /// Mode 0: all cores of one kind, for each of them.
    AllOfKind,
    /// Mode 1: a block's vector cores, for each of them.
    VectorPair,
    /// Mode 2: a block's cube core for its vector cores, or all its vector cores for the cube core.
    OtherKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tensor {
    pub space: Space,
    pub element: Element,
    /// `SetL2CacheHint(CACHE_MODE_DISABLE)` applies.
    pub bypasses_l2: bool,
    pub address: u64,
}

/// DataCopy and DataCopyPad: `rows` bursts of `bytes` source bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockCopy {
    pub dst: Tensor,
    pub src: Tensor,
    pub rows: u64,
    pub bytes: u64,
    pub dst_stride: u64,
    pub src_stride: u64,
    /// What each burst covers at the destination: more than `bytes` when it is padded, or widened for BT.
    pub dst_bytes: u64,
    pub left_padding: u64,
    /// The padding's element, if it is defined.
    pub filler: Option<u64>,
    pub atomic: bool,
    pub overflow: Overflow,
}

/// GM to L1, cutting each row into blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Nd2Nz {
    pub dst: Tensor,
    pub src: Tensor,
    pub matrices: u64,
    pub rows: u64,
    pub row_bytes: u64,
    pub src_matrix_stride: u64,
    pub src_row_stride: u64,
    pub dst_matrix_stride: u64,
    pub dst_row_stride: u64,
    /// From one block of a row to its next.
    pub dst_block_stride: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    pub dst: Tensor,
    pub rows: u64,
    pub bytes: u64,
    pub stride: u64,
    pub bits: u64,
}

/// LoadData 2D and LoadDataWithTranspose. Each repeat reads `fractals` adjacent fractals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load2d {
    pub dst: Tensor,
    pub src: Tensor,
    pub repeats: u64,
    /// 2 for a transposed square of 8- or 32-bit elements, else 1.
    pub fractals: u64,
    pub src_stride: u64,
    pub dst_stride: u64,
    /// From a repeat's first output fractal to its second.
    pub dst_fractal_stride: u64,
    pub transpose: bool,
}

/// LoadData 3D as a window of a zN matrix. `src` is the window's first element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load3d {
    pub dst: Tensor,
    pub src: Tensor,
    pub rows: u64,
    pub columns: u64,
    /// From one block of a source row to its next.
    pub src_block_stride: u64,
    /// Always set towards L0B.
    pub transpose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnitFlag {
    Off,
    /// 2: waits for the fractals' flags and leaves them.
    Keep,
    /// 3: waits for them and flips them.
    Flip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Initial {
    Zero,
    Accumulator,
    /// At this address of BT.
    Bias(u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mmad {
    pub c: u64,
    pub a: u64,
    pub b: u64,
    /// Of A and B.
    pub input: CubeInput,
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub left_layout: LeftLayout,
    pub initial: Initial,
    pub unit_flag: UnitFlag,
    /// How inputs are rounded, if this is an f32 Mmad in HF32 mode.
    pub hf32: Option<Rounding>,
    pub macs_per_cycle: f64,
}

/// What becomes of a half or bfloat16 result that is not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    /// The kernel has not said, and the manuals disagree on the default.
    #[default]
    Unset,
    Saturate,
    Keep,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scale {
    None,
    Uniform(f32),
    /// One 64-bit word a column, at this address of L1.
    PerColumn(u64),
}

/// L0C to GM.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixpipe {
    pub dst: Tensor,
    pub src: Tensor,
    pub m: u64,
    pub n: u64,
    /// From one 16-column strip to the next.
    pub src_stride: u64,
    /// From row to row, or from strip to strip if `fractal`.
    pub dst_stride: u64,
    /// The output is NZ, not row-major.
    pub fractal: bool,
    pub scale: Scale,
    pub relu: bool,
    pub unit_flag: UnitFlag,
    pub atomic: bool,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Adds,
    Muls,
    Maxs,
    Mins,
    Abs,
    Relu,
    Exp,
    Sqrt,
    Duplicate,
    Cast,
}

impl Function {
    /// In the order of the header's `sim::Function`.
    pub const ALL: [Self; 16] = {
        use Function::*;
        [Add, Sub, Mul, Div, Max, Min, Adds, Muls, Maxs, Mins, Abs, Relu, Exp, Sqrt, Duplicate, Cast]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "Add",
            "Sub",
            "Mul",
            "Div",
            "Max",
            "Min",
            "Adds",
            "Muls",
            "Maxs",
            "Mins",
            "Abs",
            "Relu",
            "Exp",
            "Sqrt",
            "Duplicate",
            "Cast",
        ];
        NAMES[self as usize]
    }

    /// The number of source tensors.
    pub fn arity(self) -> usize {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Max | Self::Min => 2,
            Self::Duplicate => 0,
            Self::Adds | Self::Muls | Self::Maxs | Self::Mins => 1,
            Self::Abs | Self::Relu | Self::Exp | Self::Sqrt | Self::Cast => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    Floor,
    Ceiling,
    NearestAway,
    TowardZero,
    Odd,
}

/// A vector operand in UB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    pub element: Element,
    pub address: u32,
    pub block_stride: u32,
    pub repeat_stride: u32,
}

/// An element-wise instruction. The count form becomes dense repeats, of which the last may be short.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    pub function: Function,
    pub dst: Lanes,
    /// Only the first [`arity`](Function::arity) mean anything.
    pub sources: [Lanes; 2],
    pub repeats: u64,
    pub lanes: u64,
    pub last_lanes: u64,
    /// A scalar operand's bits.
    pub scalar: u32,
    pub rounding: Rounding,
    pub overflow: Overflow,
}

/// Each repeat spreads eight elements from `src` on over eight blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Brcb {
    pub dst: Lanes,
    pub src: u64,
    pub repeats: u64,
}

/// Each repeat's greatest lane becomes one element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReduceMax {
    pub dst: u64,
    pub dst_stride: u64,
    pub src: Lanes,
    pub float: Float,
    pub repeats: u64,
    pub lanes: u64,
    pub overflow: Overflow,
}

impl Op {
    /// The Ascend C function, for reports.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SetFlag(_) => "SetFlag",
            Self::WaitFlag(_) => "WaitFlag",
            Self::Barrier | Self::BarrierAll => "PipeBarrier",
            Self::CrossSet { .. } => "CrossCoreSetFlag",
            Self::CrossWait { .. } => "CrossCoreWaitFlag",
            Self::Configure => "a register write",
            Self::ScalarRead(_) => "GetValue",
            Self::ScalarWrite { .. } => "SetValue",
            Self::Invalidate(_) => "DataCacheCleanAndInvalid",
            Self::Copy(_) | Self::Nd2Nz(_) => "DataCopy",
            Self::Fill(_) => "InitConstValue",
            Self::Load2d(_) | Self::Load3d(_) => "LoadData",
            Self::Mmad(_) => "Mmad",
            Self::Fixpipe(_) => "Fixpipe",
            Self::Vector(vector) => vector.function.name(),
            Self::Brcb(_) => "Brcb",
            Self::ReduceMax(_) => "WholeReduceMax",
        }
    }
}
