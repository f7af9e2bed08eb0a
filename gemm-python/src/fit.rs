//! Reads an array as the view that a kernel takes. Axes of length 1 do not count, and the caller's leading axes may stand
//! for one. Nothing is transposed or broadcast.

use std::ops::Range;

use gemm_codegen::Axis;
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{ElementType, Operand, Role};
use pyo3::PyResult;
use smallvec::SmallVec;

use crate::array::{Array, Dtype};
use crate::error::bad_value;
use crate::signature::Parameter;
use crate::sizes::{Side, Sides};
use crate::torch::TorchNpu;

/// The kernel's limit on the distance between rows.
const MAX_LEADING: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
pub struct View {
    pub address: u64,
    pub shape: Shape<'static>,
}

pub enum Fit {
    InPlace(View),
    /// It has the right shape, but the kernel cannot follow its strides. A copy needs these lengths, in items.
    Copy(Vec<u64>),
}

impl View {
    pub fn value(&self) -> Value<'static> {
        Value { owner: None, address: self.address, shape: self.shape }
    }

    /// From the first byte that it addresses to the last.
    pub fn span(&self, parameter: &Parameter) -> Range<u64> {
        let (element, layout) = (parameter.argument.element(), parameter.argument.layout());
        let elements = match self.shape {
            Shape::Matrices(extent) => extent.span(element, layout),
            Shape::Vector(len) | Shape::Groups { len, .. } => len,
            Shape::List(_) | Shape::Scalar(_) => 0,
        };
        self.address..self.address.saturating_add(element.format().bytes(elements))
    }
}

/// Sides as an array of this type has them: 4-bit elements share items along the axis that is stored innermost.
pub fn in_items(parameter: &Parameter, dtype: Dtype, sides: &[Side]) -> Sides {
    let (mut sides, per_item) = (Sides::from_slice(sides), parameter.per_item(dtype));
    if per_item > 1 {
        let inner = sides.len() - 1 - usize::from(parameter.argument.layout().is_transposed());
        sides[inner] = Side { length: sides[inner].length.div_ceil(per_item), is_spread: false };
    }
    sides
}

/// `spread` is the caller's leading axes.
pub fn fit(parameter: &Parameter, array: &Array, mut sides: Sides, spread: &[u64]) -> PyResult<Fit> {
    let dtype = parameter.check_dtype(array)?;
    if parameter.dimensions.axes[0] == Axis::Pairs {
        sides[0].length = array.shape.iter().product::<u64>() / 2;
        if let [entries] = array.shape[..] {
            sides = Sides::from_slice(&[Side { length: entries, is_spread: false }]);
        }
    }
    let may_share = parameter.dimensions.may_share && !has_axis_for_products(parameter, &array.shape, sides[0].length);
    for is_shared in [false, true].into_iter().take(1 + usize::from(may_share)) {
        let mut sides = sides.clone();
        if is_shared {
            sides[0] = Side { length: 1, is_spread: false };
        }
        let items = in_items(parameter, dtype, &sides);
        if let Some(steps) = steps(array, &items, spread).or_else(|| steps(array, &items, &[])) {
            let view = steps.and_then(|steps| view(parameter, array.address, dtype, &sides, &steps));
            return Ok(view.map_or_else(|| Fit::Copy(items.iter().map(|side| side.length).collect()), Fit::InPlace));
        }
    }
    Err(wrong_shape(parameter, &array.shape, &in_items(parameter, dtype, &sides), spread))
}

/// The same for a weight that is packed in fractals, whose `shape` is in elements.
pub fn fit_packed(
    parameter: &Parameter,
    data: &Array,
    shape: &[u64],
    sides: &[Side],
    spread: &[u64],
) -> PyResult<View> {
    let (element, layout) = (parameter.argument.element(), parameter.argument.layout());
    if let (&[ref stack @ .., rows, columns], [wanted @ .., k, n]) = (shape, sides) {
        let count = stack.iter().fold(1, |count: u64, &length| count.saturating_mul(length));
        let counts_agree = count == wanted.first().map_or(1, |side| side.length);
        // A 4-bit weight that came in whole bytes may have half of one to spare, which lies in its fractals' padding.
        let spare = u64::from(element.is_nibble() && layout.is_transposed() && k.length % 2 == 1);
        let depths_agree = rows == k.length || rows == k.length + spare;
        if depths_agree && columns == n.length && (counts_agree || count == 1 && parameter.dimensions.may_share) {
            let extent = Extent::dense(element, layout, count, k.length, columns);
            return holding(parameter, data, View { address: data.address, shape: Shape::Matrices(extent) });
        }
    }
    Err(wrong_shape(parameter, shape, sides, spread))
}

/// The data is a run of bytes, perhaps with the axes of its fractals spelt out, or else a FRACTAL_NZ tensor.
fn holding(parameter: &Parameter, data: &Array, view: View) -> PyResult<View> {
    let Range { start, end } = view.span(parameter);
    let is_held = match (data.dtype, &data.shape[..]) {
        (Some(Dtype::BYTE), [_]) | (Some(_), [_, _, _, _, _]) => run_bytes(data) == Some(end - start),
        (_, [_, _, ..]) => start == end || TorchNpu::fractal_bytes(data)?.is_some_and(|bytes| bytes >= end - start),
        _ => false,
    };
    if is_held {
        return Ok(view);
    }
    let (name, bytes) = (parameter.name(), end - start);
    Err(bad_value(format!("the data of the packed `{name}` must be {bytes} contiguous uint8, or FRACTAL_NZ on an NPU")))
}

/// The size of an array, if it has no gaps.
fn run_bytes(array: &Array) -> Option<u64> {
    let mut items = 1;
    for (&length, &stride) in array.shape.iter().zip(array.strides.as_ref()?).rev() {
        (length <= 1 || items == 0 || stride == items as i64).then_some(())?;
        items *= length;
    }
    Some(items * array.dtype?.bytes())
}

/// Whether an input that would serve every product has an axis where a caller means one for the products.
fn has_axis_for_products(parameter: &Parameter, shape: &[u64], count: u64) -> bool {
    let is_column = parameter.dimensions.axes.len() == 1 && shape == [count, 1];
    count > 1 && is_column || shape.iter().rev().skip(2).any(|&length| length != 1)
}

/// The stride of each side, in items. The outer `None` is another shape; the inner, axes that no one stride follows.
fn steps(array: &Array, sides: &[Side], spread: &[u64]) -> Option<Option<[u64; 3]>> {
    let stride = |axis: usize| array.strides.as_ref().and_then(|strides| u64::try_from(strides[axis]).ok());
    let mut axes = array.shape.iter().enumerate().filter(|(_, length)| **length != 1);
    let (mut steps, mut is_regular) = ([0; 3], array.strides.is_some());
    for (side, step) in sides.iter().zip(&mut steps) {
        let lengths = if side.is_spread && !spread.is_empty() { spread } else { &[side.length] };
        for (part, &wanted) in lengths.iter().filter(|length| **length != 1).enumerate() {
            let (axis, _) = axes.next().filter(|(_, length)| **length == wanted)?;
            is_regular &= stride(axis).is_some_and(|stride| part == 0 || stride.checked_mul(wanted) == Some(*step));
            *step = stride(axis).unwrap_or(0);
        }
    }
    axes.next().is_none().then_some((is_regular || array.shape.contains(&0)).then_some(steps))
}

fn view(parameter: &Parameter, address: u64, dtype: Dtype, sides: &[Side], steps: &[u64; 3]) -> Option<View> {
    let (argument, is_empty) = (&parameter.argument, sides.iter().any(|side| side.length == 0));
    // The cube reads MX scales in pairs.
    let alignment = if argument.element() == ElementType::E8M0 && !argument.is_written() { 2 } else { dtype.bytes() };
    if !is_empty && !address.is_multiple_of(alignment) {
        return None;
    }
    if !argument.is_matrix() {
        let mut len = 1;
        for (side, &step) in sides.iter().zip(steps).rev() {
            (is_empty || side.length == 1 || step == len).then_some(())?;
            len = len.saturating_mul(side.length);
        }
        let is_groups = matches!(argument.role(), Role::Groups(..));
        return Some(View {
            address,
            shape: if is_groups { Shape::Groups { len, sizes: None } } else { Shape::Vector(len) },
        });
    }

    let (first, per_item, layout) = (sides.len() - 2, parameter.per_item(dtype), argument.layout());
    let (count, rows, columns) =
        (if first == 0 { 1 } else { sides[0].length }, sides[first].length, sides[first + 1].length);
    let ((outer, inner), (outer_step, inner_step)) =
        (layout.stored(rows, columns), layout.stored(steps[first], steps[first + 1]));
    let least = inner.next_multiple_of(per_item);
    let leading = if is_empty || outer == 1 { least } else { outer_step.saturating_mul(per_item) };
    let stride = if is_empty || count == 1 { outer.saturating_mul(leading) } else { steps[0].saturating_mul(per_item) };
    let is_column = argument.role() == Role::Scales(Operand::A) && argument.scales_the_product();
    let follows = (is_empty || inner <= per_item || inner_step == 1) && (!is_column || leading == least);
    let extent = Extent { count, rows, columns, leading, stride };
    (follows && (least..=MAX_LEADING.max(least)).contains(&leading))
        .then_some(View { address, shape: Shape::Matrices(extent) })
}

fn wrong_shape(parameter: &Parameter, given: &[u64], sides: &[Side], spread: &[u64]) -> pyo3::PyErr {
    let dimensions = &parameter.dimensions;
    let name = |(axis, block): (&Axis, u32)| match block {
        0 => "1".into(),
        1 => axis.name().into(),
        _ => format!("ceil({} / {block})", axis.name()),
    };
    let own = dimensions.axes.iter().zip(dimensions.block.unwrap_or([1, 1])).map(name);
    let names: Vec<String> = dimensions.is_stacked.then(|| "count".into()).into_iter().chain(own).collect();
    let lengths = |side: &Side| {
        SmallVec::<[u64; 4]>::from_slice(if side.is_spread { spread } else { std::slice::from_ref(&side.length) })
    };
    let (name, wanted): (_, Vec<_>) = (parameter.name(), sides.iter().flat_map(lengths).collect());
    let packed = if parameter.argument.element().is_nibble() { ", with its 4-bit values packed" } else { "" };
    bad_value(format!(
        "`{name}` has the shape {given:?}, but must be [{}]{packed}, which here is {wanted:?}",
        names.join(", ")
    ))
}
