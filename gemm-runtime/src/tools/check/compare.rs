//! Holds outputs against the reference, a block of rows at a time on every core, so that memory stays bounded.

use std::fmt;
use std::ops::Range;

use gemm_dsl::internal::Family;
use gemm_dsl::{Argument, ElementType, Split};

use super::bounds::Bounded;
use super::frame::{Frame, Part};
use super::quantise::Quantising;
use super::reference::Reference;
use super::{Fill, HostTensor, Tensors};
use crate::threads::{check_wanted, map_on_all_cores};
use crate::{Error, Result};

/// The most elements, and the most rows, that one block has.
const BLOCK_ELEMENTS: usize = 1 << 22;
const BLOCK_ROWS: usize = 512;

/// How close the outputs of a check that passed came to the f64 reference.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accuracy {
    compared: u64,
    exact: u64,
    undefined: u64,
    largest_error: f64,
    largest_value: f64,
}

impl Accuracy {
    /// How many output elements were held to a bound.
    pub fn compared(&self) -> u64 {
        self.compared
    }

    /// How many of those had only one right value.
    pub fn exact(&self) -> u64 {
        self.exact
    }

    /// How many more could not be judged, because the epilogue may give NaN there, as `acc.sqrt()` can.
    pub fn undefined(&self) -> u64 {
        self.undefined
    }

    /// The largest finite distance of an element from the reference.
    pub fn largest_error(&self) -> f64 {
        self.largest_error
    }

    /// The largest finite magnitude among the elements, for scale.
    pub fn largest_value(&self) -> f64 {
        self.largest_value
    }

    /// Several runs together. If they could judge no element, they have shown nothing, which is an error.
    #[doc(hidden)]
    pub fn overall(runs: &[Self]) -> Result<Self> {
        let all = runs.iter().copied().fold(Self::default(), Self::and);
        if all.compared == 0 && all.undefined > 0 {
            return Err(Error::input(
                "the epilogue may give NaN in every element on seeded inputs, so no value could be checked",
            ));
        }
        Ok(all)
    }

    fn and(self, other: Self) -> Self {
        Self {
            compared: self.compared + other.compared,
            exact: self.exact + other.exact,
            undefined: self.undefined + other.undefined,
            largest_error: self.largest_error.max(other.largest_error),
            largest_value: self.largest_value.max(other.largest_value),
        }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compared, exact, undefined, largest_error: error, largest_value: value } = *self;
        if exact == compared {
            write!(f, "{compared} elements, all exact")?;
        } else {
            write!(f, "{compared} elements within tolerance; largest error {error:.1e} in values up to {value:.1e}")?;
        }
        if undefined > 0 {
            write!(f, "; {undefined} more not judged, as they may be NaN")?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    accuracy: Accuracy,
    wrong: u64,
    first_wrong: Option<String>,
}

impl Tally {
    fn judge(&mut self, (name, tensor): (&str, &HostTensor), index: usize, expected: Bounded) {
        let (found, accuracy) = (tensor.get(index), &mut self.accuracy);
        if expected.is_undefined() {
            accuracy.undefined += 1;
            return;
        }
        accuracy.compared += 1;
        accuracy.exact += u64::from(expected.low == expected.high);
        let error = (found - expected.value).abs();
        if error.is_finite() {
            accuracy.largest_error = accuracy.largest_error.max(error);
            accuracy.largest_value = accuracy.largest_value.max(found.abs());
        }
        if !expected.allows(found) {
            self.wrong += 1;
            self.first_wrong.get_or_insert_with(|| {
                let Bounded { low, high, .. } = expected;
                let right = if low == high {
                    format!("{low:?}")
                } else {
                    format!("from {:?} to {:?}", low as f32, high as f32)
                };
                format!("{name}{:?} is {found:?}, but must be {right}", position(tensor, index))
            });
        }
    }
}

fn position(tensor: &HostTensor, mut index: usize) -> Vec<usize> {
    let mut position = tensor.shape().to_vec();
    for axis in position.iter_mut().rev() {
        (*axis, index) = (index % *axis, index / *axis);
    }
    position
}

pub(super) struct Comparison<'a> {
    pub frame: &'a Frame,
    pub fill: Fill,
    pub inputs: &'a Tensors,
    pub outputs: &'a Tensors,
}

impl Comparison<'_> {
    pub fn run(&self) -> Result<Accuracy> {
        self.frame
            .arguments()
            .filter(|argument| argument.is_written())
            .try_for_each(|output| self.check_frame(output))?;
        let blocks: Vec<_> = self
            .frame
            .parts
            .iter()
            .flat_map(|part| blocks(part, self.frame.spec.has_prologue() || self.frame.spec.resolved().digits()))
            .collect();
        let tallies =
            map_on_all_cores(&blocks, |(part, rows)| check_wanted().and_then(|()| self.block(part, rows.clone())));
        let tallies = tallies.into_iter().collect::<Result<Vec<_>>>()?;

        let accuracy = tallies.iter().fold(Accuracy::default(), |sum, tally| sum.and(tally.accuracy));
        let wrong: u64 = tallies.iter().map(|tally| tally.wrong).sum();
        match tallies.into_iter().find_map(|tally| tally.first_wrong) {
            Some(first) => Err(Error::kernel(format!("{wrong} of {} elements are wrong; {first}", accuracy.compared))),
            None => Ok(accuracy),
        }
    }

    /// The outputs have their shapes, and rows past the last group are as they were.
    fn check_frame(&self, output: &Argument) -> Result<()> {
        for (name, shape) in self.frame.tensors(output) {
            let fits = |tensor: &&HostTensor| tensor.shape() == shape && tensor.element() == output.element();
            let Some(after) = self.outputs.get(&name).filter(fits) else {
                return Err(Error::input(format!("the outputs lack {name} as {} {shape:?}", output.element())));
            };
            if matches!(self.frame.family, Family::Grouped(Split::M, _)) && !output.is_list() {
                let used: usize = self.frame.parts.iter().map(|part| part.m).sum();
                let row_bytes = after.bytes.len() / shape[0].max(1);
                let rows = after.bytes.chunks(row_bytes.max(1)).zip(self.inputs[&name].bytes.chunks(row_bytes.max(1)));
                if let Some((row, _)) = rows.enumerate().skip(used).find(|(_, (after, before))| after != before) {
                    return Err(Error::kernel(format!(
                        "row {row} of {name} lies past the last group, but was written"
                    )));
                }
            }
        }
        Ok(())
    }

    fn block(&self, part: &Part, rows: Range<usize>) -> Result<Tally> {
        let spec = &self.frame.spec;
        let reference = Reference::new(self.frame, self.inputs, self.fill, part, rows.clone())?;
        let scales = spec.result_scales().map(|argument| self.frame.window(argument, part));
        let mut tally = Tally::default();
        for row in rows {
            let mut outputs = reference.row(row);
            if let Some(scales) = &scales {
                let ((c, expected), tensor) = (&mut outputs[0], &self.outputs[&scales.tensor]);
                let quantising = Quantising { codes: c.element(), is_power: tensor.element() == ElementType::E8M0 };
                let size = spec.result_block().map_or(expected.len(), |size| size as usize);
                for (column, block) in expected.chunks_mut(size).enumerate() {
                    let scale = quantising.scale(block);
                    tally.judge((&scales.tensor, tensor), scales.at(row, column), scale);
                    // The values must suit the very scale that was stored with them.
                    let stored = tensor.get(scales.at(row, column));
                    let divisor =
                        if scale.allows(stored) && !scale.is_undefined() { Bounded::exactly(stored) } else { scale };
                    block.iter_mut().for_each(|x| *x = quantising.divided(*x, divisor));
                }
            }
            for (output, expected) in outputs {
                let window = self.frame.window(output, part);
                let tensor = &self.outputs[&window.tensor];
                for (column, x) in expected.into_iter().enumerate() {
                    tally.judge((&window.tensor, tensor), window.at(row, column), x.stored_as(tensor.element()));
                }
            }
        }
        Ok(tally)
    }
}

fn blocks(part: &Part, holds_a: bool) -> impl Iterator<Item = (&Part, Range<usize>)> {
    let step = (BLOCK_ELEMENTS / part.n.max(if holds_a { part.k } else { 0 }).max(1)).clamp(1, BLOCK_ROWS);
    let rows = if part.n == 0 { 0 } else { part.m };
    (0..rows).step_by(step).map(move |first| (part, first..rows.min(first + step)))
}
