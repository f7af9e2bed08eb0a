//! The nodes that touch matrices. Each says what it reads and writes, and the passes derive all order from that.

use super::{Condition, Index, Scalar, View};

#[derive(Clone, Debug)]
pub(crate) enum Operation {
    Copy(Transfer),
    /// Fills a whole stage with zeros.
    Clear(View),
    /// Fills part of a stage in L1 with zeros.
    Zeros(View),
    /// Fills a factor with ones, or the first lanes of a stage in L1.
    Ones(View),
    Mmad(Mmad),
    Map(Map),
    Reduce(Reduce),
}

/// A copy between two memories. It changes the layout, and from L0C the type too, as the two views ask.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub target: View,
    pub source: View,
    pub relu: bool,
    /// Out of L0C, a factor for each column in Fixpipe's format. Into L0, the operand's MX scales.
    pub scales: Option<View>,
    /// Whether it adds to the target, atomically.
    pub adds: bool,
    /// Under this condition the source is read only once, and need not stay in L2.
    pub read_once: Condition,
    /// Whether a launch is likely to copy only a handful of rows.
    pub few_rows: bool,
    /// Whether a row of odd length gets a zero at its end.
    pub makes_pairs: bool,
}

impl Transfer {
    pub fn new(target: View, source: View) -> Self {
        Self {
            target,
            source,
            relu: false,
            scales: None,
            adds: false,
            read_once: false.into(),
            few_rows: false,
            makes_pairs: false,
        }
    }
}

/// Adds `left` times the transpose of `right` to `sums`. Their lanes are padded to whole fractals, and k is exact
/// unless it is MX.
#[derive(Clone, Debug)]
pub(crate) struct Mmad {
    pub sums: View,
    pub left: View,
    pub right: View,
    /// The first product replaces the sums, or is added to the bias.
    pub first: Condition,
    pub last: Condition,
    pub bias: Option<View>,
    pub hf32: bool,
    /// Whether it applies the scales that came with its factors.
    pub is_mx: bool,
}

/// Computes each element of `target` alone. It may run over the padding of rows.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub target: View,
    pub function: Elementwise,
    /// Under this condition the target is 0, whatever the operands hold.
    pub zero_if: Condition,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Elementwise<T = View> {
    Fill(Scalar),
    /// To the target's type, rounded to nearest even; or every bit as it is, if that is the same.
    Convert(T),
    /// The same, exactly, from a type that the chip lacks. It overwrites `spare`.
    Decode {
        source: T,
        spare: T,
    },
    /// Rounds an f32 within the range of `f4e2m1` to the nearest value of that. It overwrites `spare`.
    Snap {
        source: T,
        spare: T,
    },
    /// From one row of values to a repeated column.
    Broadcast(T),
    Unary(UnaryOp, T),
    WithScalar(BinaryOp, T, Scalar),
    Binary(BinaryOp, T, T),
    /// The same with a repeated second operand, on just the extent of the first and of the target.
    Part(BinaryOp, T, T),
    /// Adds a product to the target, as [`Part`](Self::Part) forms it.
    AddProduct(T, T),
    /// Writes zeros from this column on, up to the target's extent.
    ClearFrom(Index),
    /// The first byte from `first` and the second from `second`, for each pair. It overwrites `spare`.
    Pair {
        first: T,
        second: T,
        spare: T,
    },
    /// The power of two that leaves `headroom` binades up to each peak: as e8m0, or its inverse as f32. It overwrites both.
    PowerScale {
        peaks: T,
        spare: T,
        headroom: u32,
    },
    /// Writes out what a repeated row, column or value stands for.
    Expand(T),
    /// Gives a bit for each element. These and the next two take no repeated operand.
    Compare(Relation, T, T),
    CompareScalar(Relation, T, Scalar),
    /// The bits, what a 1 picks, and what a 0 picks.
    Select(T, T, T),
    SelectScalar(T, T, Scalar),
    /// Every second element of rows that are twice as wide, starting with the first or with the second.
    Alternate {
        source: T,
        odd: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Abs,
    Exp,
    Ln,
    Sqrt,
    Relu,
    /// To nearest even.
    Round,
    Floor,
    Ceil,
}

pub(crate) use gemm_dsl::internal::{Binary as BinaryOp, Relation};

/// Rows are reduced in two steps, since a row may come in pieces.
#[derive(Clone, Debug)]
pub(crate) struct Reduce {
    pub step: Reduction,
    pub operation: BinaryOp,
    pub target: View,
    pub source: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    /// Combines each vector of a row, from left to right, with the target's one vector. Padding is left out.
    IntoLanes,
    /// Combines each row of such a target to one value, and leaves those side by side.
    AcrossLanes,
    /// Combines all rows, from the top down, with the target's one row.
    DownRows,
    /// Combines each run of so many elements to one value of the target. It may overwrite the source.
    Blocks(u64),
}

impl<T: Copy> Elementwise<T> {
    pub fn operands(&self) -> Vec<T> {
        match *self {
            Self::Fill(_) | Self::ClearFrom(_) => vec![],
            Self::Convert(x) | Self::Broadcast(x) | Self::Unary(_, x) | Self::WithScalar(_, x, _) => vec![x],
            Self::Expand(x) | Self::CompareScalar(_, x, _) | Self::Alternate { source: x, .. } => vec![x],
            Self::Binary(_, x, y) | Self::Compare(_, x, y) | Self::SelectScalar(x, y, _) => vec![x, y],
            Self::Part(_, x, y) | Self::Decode { source: x, spare: y } | Self::Snap { source: x, spare: y } => {
                vec![x, y]
            }
            Self::AddProduct(x, y) | Self::PowerScale { peaks: x, spare: y, .. } => vec![x, y],
            Self::Select(x, y, z) | Self::Pair { first: x, second: y, spare: z } => vec![x, y, z],
        }
    }

    pub fn with_operands<U>(self, operand: impl Fn(T) -> U) -> Elementwise<U> {
        match self {
            Self::Fill(scalar) => Elementwise::Fill(scalar),
            Self::Convert(x) => Elementwise::Convert(operand(x)),
            Self::Broadcast(x) => Elementwise::Broadcast(operand(x)),
            Self::Unary(function, x) => Elementwise::Unary(function, operand(x)),
            Self::WithScalar(function, x, scalar) => Elementwise::WithScalar(function, operand(x), scalar),
            Self::Binary(function, x, y) => Elementwise::Binary(function, operand(x), operand(y)),
            Self::Part(function, x, y) => Elementwise::Part(function, operand(x), operand(y)),
            Self::Decode { source, spare } => Elementwise::Decode { source: operand(source), spare: operand(spare) },
            Self::Snap { source, spare } => Elementwise::Snap { source: operand(source), spare: operand(spare) },
            Self::AddProduct(x, y) => Elementwise::AddProduct(operand(x), operand(y)),
            Self::ClearFrom(column) => Elementwise::ClearFrom(column),
            Self::Pair { first, second, spare } => {
                Elementwise::Pair { first: operand(first), second: operand(second), spare: operand(spare) }
            }
            Self::PowerScale { peaks, spare, headroom } => {
                Elementwise::PowerScale { peaks: operand(peaks), spare: operand(spare), headroom }
            }
            Self::Expand(x) => Elementwise::Expand(operand(x)),
            Self::Compare(relation, x, y) => Elementwise::Compare(relation, operand(x), operand(y)),
            Self::CompareScalar(relation, x, scalar) => Elementwise::CompareScalar(relation, operand(x), scalar),
            Self::Select(bits, x, y) => Elementwise::Select(operand(bits), operand(x), operand(y)),
            Self::SelectScalar(bits, x, scalar) => Elementwise::SelectScalar(operand(bits), operand(x), scalar),
            Self::Alternate { source, odd } => Elementwise::Alternate { source: operand(source), odd },
        }
    }
}

impl Operation {
    /// What is written, and perhaps read first.
    pub fn target(&self) -> &View {
        match self {
            Self::Copy(Transfer { target, .. })
            | Self::Clear(target)
            | Self::Zeros(target)
            | Self::Ones(target)
            | Self::Mmad(Mmad { sums: target, .. })
            | Self::Map(Map { target, .. })
            | Self::Reduce(Reduce { target, .. }) => target,
        }
    }

    /// The sources that are also written.
    pub fn spares(&self) -> Vec<&View> {
        match self {
            Self::Map(Map { function, .. }) => match function {
                Elementwise::Decode { spare, .. }
                | Elementwise::Snap { spare, .. }
                | Elementwise::Pair { spare, .. } => vec![spare],
                Elementwise::PowerScale { peaks, spare, .. } => vec![peaks, spare],
                _ => vec![],
            },
            Self::Reduce(Reduce { step: Reduction::Blocks(_), source, .. }) => vec![source],
            _ => vec![],
        }
    }

    pub fn sources(&self) -> Vec<View> {
        match self {
            Self::Copy(copy) => [copy.source].into_iter().chain(copy.scales).collect(),
            Self::Reduce(Reduce { source, .. }) => vec![*source],
            Self::Clear(_) | Self::Zeros(_) | Self::Ones(_) => vec![],
            Self::Mmad(mmad) => [mmad.left, mmad.right].into_iter().chain(mmad.bias).collect(),
            Self::Map(map) => map.function.operands(),
        }
    }
}
