//! What the stored weights of one product mean, and how far from that a kernel may take them.

use std::ops::Range;

use gemm_dsl::{Argument, ElementType, KernelSpec};

use super::bounds::Bounded;
use super::product::{Operand, zeros};
use crate::Result;

/// Two roundings to f32 come before the one to the cube's type.
const F32_STEPS: f64 = f32::EPSILON as f64 * 2.0;

/// A value for each block, with the block's rows and columns.
pub(super) struct Blocks<'a> {
    values: Operand<'a>,
    sides: [usize; 2],
}

impl<'a> Blocks<'a> {
    pub fn new(argument: &Argument, values: Operand<'a>) -> Self {
        Self { values, sides: argument.block().map(|side| side as usize) }
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        let ((tensor, window), [rows, columns]) = (&self.values, self.sides);
        tensor.get(window.at(row.checked_div(rows).unwrap_or(0), column.checked_div(columns).unwrap_or(0)))
    }
}

pub(super) struct Weights<'a> {
    /// They lie side by side.
    stored: Vec<Operand<'a>>,
    zeros: Option<Blocks<'a>>,
    /// Those that vary along k.
    scales: Option<Blocks<'a>>,
    /// What a kernel may round each weight to. Against narrow floats, scales are applied to sums.
    widened: Option<ElementType>,
}

/// Some rows of the weights.
pub(super) struct Slab {
    pub values: Vec<f64>,
    /// What the rounding errors of a sum are in proportion to.
    pub magnitudes: Vec<f64>,
    /// How far widening may move each; empty if it moves none.
    pub shifts: Vec<f64>,
}

impl<'a> Weights<'a> {
    pub fn new(spec: &KernelSpec, input: impl Fn(&Argument) -> Operand<'a>) -> Self {
        let blocks = |argument: &Argument| Blocks::new(argument, input(argument));
        Self {
            stored: spec.arguments().iter().filter(|argument| argument.is_weight()).map(&input).collect(),
            zeros: spec.zeros().map(blocks),
            scales: spec.inner_scales(gemm_dsl::Operand::B).map(blocks),
            widened: match spec.operand_element() {
                element if element.is_narrow_float() => None,
                element if element.is_float() => Some(element),
                _ => Some(ElementType::Bf16),
            },
        }
    }

    pub fn rows(&self) -> usize {
        self.stored[0].1.rows
    }

    pub fn columns(&self) -> usize {
        self.stored.iter().map(|(_, window)| window.columns).sum()
    }

    /// Whether they mean just what is stored.
    pub fn are_plain(&self) -> bool {
        self.zeros.is_none() && self.scales.is_none()
    }

    pub fn slab(&self, rows: Range<usize>) -> Result<Slab> {
        let (n, mut values) = (self.columns(), zeros(rows.len() * self.columns())?);
        let lines =
            rows.clone().flat_map(|row| self.stored.iter().map(move |(tensor, window)| (tensor, window.at(row, 0))));
        for ((tensor, start), line) in lines.zip(values.chunks_mut(self.stored[0].1.columns.max(1))) {
            tensor.read(start, line);
        }
        if self.are_plain() {
            return Ok(Slab {
                magnitudes: values.iter().map(|value| value.abs()).collect(),
                values,
                shifts: Vec::new(),
            });
        }
        let (mut magnitudes, mut shifts) = (zeros(values.len())?, zeros(self.widened.map_or(0, |_| values.len()))?);
        for (index, value) in values.iter_mut().enumerate() {
            let at = |blocks: &Blocks| blocks.at(rows.start + index / n, index % n);
            let (zero, scale) = (self.zeros.as_ref().map_or(0.0, at), self.scales.as_ref().map_or(1.0, at));
            (magnitudes[index], *value) = ((value.abs() + zero.abs()) * scale.abs(), (*value - zero) * scale);
            let Some(widened) = self.widened else { continue };
            let is_exact = f64::from(*value as f32) == *value && zero.fract() == 0.0;
            let rounded =
                Bounded::within(*value, if is_exact { 0.0 } else { value.abs() * F32_STEPS }).stored_as(widened);
            shifts[index] = (rounded.high - *value).max(*value - rounded.low);
        }
        Ok(Slab { values, magnitudes, shifts })
    }
}
