//! A launch's sizes, which `a` and `b` show, and the shape that they give each argument.

use gemm_codegen::Axis;
use gemm_dsl::Split;
use gemm_dsl::internal::{Extent, Family};
use pyo3::PyResult;
use smallvec::{SmallVec, smallvec};

use crate::array::{Lengths, Strides};
use crate::error::bad_value;
use crate::signature::{Parameter, Signature};

/// An operand's lengths in elements. A list has those of its first tensor.
pub struct Outline {
    /// All but the last axis of a dense `a`, and otherwise all but the last two.
    pub stack: Lengths,
    pub rows: u64,
    pub columns: u64,
    /// Whether its k may be one too many, as half a byte is padding.
    pub rounds_k: bool,
    pub listed: Option<Listed>,
}

/// The tensors of a list, and their rows and columns added up.
#[derive(Clone, Copy, Default)]
pub struct Listed {
    pub count: u64,
    pub rows: u64,
    pub columns: u64,
}

impl Outline {
    pub fn of_list(first: Option<&Extent>, listed: Listed) -> Self {
        let (rows, columns) = first.map_or((0, 0), |first| (first.rows, first.columns));
        Self { stack: Lengths::new(), rows, columns, rounds_k: false, listed: Some(listed) }
    }
}

pub struct Sizes {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub count: u64,
    all_columns: u64,
    /// The caller's leading axes, which together are `spread_axis`.
    pub spread: Lengths,
    spread_axis: Axis,
}

/// One axis of an argument as the kernel has it.
#[derive(Clone, Copy)]
pub struct Side {
    pub length: u64,
    /// Whether the caller may have it as several.
    pub is_spread: bool,
}

pub type Sides = SmallVec<[Side; 3]>;

impl Sizes {
    /// `groups` is the length of a group list, which alone shows how many groups share out k.
    pub fn new(signature: &Signature, a: &Outline, b: &Outline, groups: u64) -> PyResult<Self> {
        let product = |lengths: &[u64]| lengths.iter().fold(1, |all: u64, &length| all.saturating_mul(length));
        let n = if signature.has_two_weights { b.columns.saturating_mul(2) } else { b.columns };
        let k = if a.rounds_k && b.rows + 1 == a.columns { b.rows } else { a.columns };
        let plain = Self { m: a.rows, n, k, count: 1, all_columns: n, spread: smallvec![a.rows], spread_axis: Axis::M };
        let with_rows = |sizes: Self, spread: Lengths| Self { m: product(&spread), spread, ..sizes };
        let rows = a.listed.map_or_else(|| a.stack.clone(), |listed| smallvec![listed.rows]);
        Ok(match signature.family {
            Family::Dense => with_rows(plain, rows),
            Family::Grouped(Split::M, _) if b.listed.is_none() && b.stack.len() != 1 => {
                return Err(bad_value(format!("`b` must be [count, k, n], but has {} axes", b.stack.len() + 2)));
            }
            Family::Grouped(Split::M, _) => {
                with_rows(Self { count: b.listed.map_or_else(|| b.stack[0], |listed| listed.count), ..plain }, rows)
            }
            Family::Grouped(..) => {
                let k = if a.listed.is_none() { k } else { b.listed.map_or(b.rows, |listed| listed.rows) };
                Self { count: groups, k, ..plain }
            }
            Family::Batched => {
                let spread = batch(&a.stack, &b.stack)?;
                Self { count: product(&spread), spread, spread_axis: Axis::Count, ..plain }
            }
            Family::Independent => {
                let (count, all_columns) = b.listed.map_or((0, 0), |listed| (listed.count, listed.columns));
                with_rows(Self { count, all_columns, ..plain }, rows)
            }
        })
    }

    fn of(&self, axis: Axis) -> u64 {
        match axis {
            Axis::M => self.m,
            Axis::N => self.n,
            Axis::HalfN => self.n / 2,
            Axis::K => self.k,
            Axis::Count | Axis::Pairs => self.count,
            Axis::One => 1,
            Axis::Two => 2,
            Axis::AllColumns => self.all_columns,
            Axis::HalfOfAllColumns => self.all_columns / 2,
        }
    }

    /// In elements, after one for the problems if each has its own part.
    pub fn sides(&self, parameter: &Parameter) -> Sides {
        let dimensions = &parameter.dimensions;
        let side = |axis: Axis, block: u32| Side {
            length: if block == 0 { 1 } else { self.of(axis).div_ceil(block.into()) },
            is_spread: axis == self.spread_axis && block == 1,
        };
        let own =
            dimensions.axes.iter().zip(dimensions.block.unwrap_or([1, 1])).map(|(&axis, block)| side(axis, block));
        dimensions.is_stacked.then(|| side(Axis::Count, 1)).into_iter().chain(own).collect()
    }

    /// The shape of these sides with the caller's leading axes, and its strides if it has no gaps.
    pub fn dense(&self, sides: &[Side], is_transposed: bool) -> (Lengths, Strides) {
        let mut order: SmallVec<[usize; 3]> = (0..sides.len()).rev().collect();
        if is_transposed {
            order.swap(0, 1);
        }
        let (mut steps, mut step) = ([0; 3], 1_i64);
        for index in order {
            steps[index] = step;
            step = step.saturating_mul(sides[index].length.max(1) as i64);
        }
        let (mut shape, mut strides) = (Lengths::new(), Strides::new());
        for (side, mut step) in sides.iter().zip(steps) {
            let (lengths, first) = (if side.is_spread { &self.spread[..] } else { &[side.length] }, strides.len());
            shape.extend_from_slice(lengths);
            for &length in lengths.iter().rev() {
                strides.insert(first, step);
                step = step.saturating_mul(length.max(1) as i64);
            }
        }
        (shape, strides)
    }
}

/// As `matmul` broadcasts, where one operand serves every product or both have one for each.
fn batch(a: &[u64], b: &[u64]) -> PyResult<Lengths> {
    let padded = |stack: &[u64]| -> Lengths {
        std::iter::repeat_n(1, a.len().max(b.len()) - stack.len()).chain(stack.iter().copied()).collect()
    };
    let is_single = |stack: &[u64]| stack.iter().all(|&length| length == 1);
    match (padded(a), padded(b)) {
        (ones, batch) | (batch, ones) if is_single(&ones) => Ok(batch),
        (batch, other) if batch == other => Ok(batch),
        _ => Err(bad_value(format!(
            "`a` has the batch {a:?} and `b` has {b:?}, but they must be the same or one matrix"
        ))),
    }
}
