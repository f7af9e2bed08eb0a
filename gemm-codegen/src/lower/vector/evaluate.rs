//! Computes steps on one chunk. A buffer is reused as soon as its value has had its last use.
//!
//! Maps run on whole padded rows. The lanes past `columns` hold garbage, which is never stored.

use gemm_dsl::ElementType;

use super::graph::Source;
use super::scratch::{Scratch, Spread, side_by_side};
use super::steps::{Op, Step};
use crate::ir::{Block, Elementwise, Layout, Map, Operation, View};

/// An input as it lies in UB. A repeated column or value still has its values side by side.
pub(super) type Input = (Source, View);

/// `deliver` gets each job's number and value. It may find that value's buffer free again.
pub(super) fn evaluate(
    code: &mut Block,
    scratch: &mut Scratch<'_>,
    (steps, inputs): (&[Step], &[Input]),
    mut deliver: impl FnMut(&mut Block, &mut Scratch<'_>, usize, View),
) {
    let mut values: Vec<View> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        for operand in step.operands() {
            if !steps[index + 1..].iter().any(|later| later.operands().contains(&operand)) {
                scratch.give_back(&values[operand]);
            }
        }
        values.push(match step.op {
            Op::Input(source) => {
                let (_, input) = inputs.iter().find(|input| input.0 == source).expect("each input was read");
                prepare(code, scratch, *input, step.element)
            }
            Op::Compute(function) => {
                let target = scratch.take(step.element, step.spread);
                let function = function.with_operands(|operand| values[operand]);
                code.operate(Operation::Map(Map { target, function, zero_if: step.zero_if }));
                target
            }
            Op::Deliver { job, value } => {
                deliver(code, scratch, job, values[value]);
                values[value]
            }
        });
    }
}

fn prepare(code: &mut Block, scratch: &mut Scratch<'_>, input: View, element: ElementType) -> View {
    let count = match input.layout {
        Layout::RepeatedColumn => scratch.chunk.rows,
        Layout::RepeatedValue => 1.into(),
        _ if input.element.element == element => return input,
        _ => {
            let path = scratch.target.conversion_path(input.element.element, element);
            return path.iter().chain([&element]).fold(input, |value, &element| {
                let converted = scratch.take(element, Spread::of(&input));
                code.map(converted, Elementwise::Convert(value));
                scratch.give_back(&value);
                converted
            });
        }
    };
    let mut value = side_by_side(input, count);
    if input.element.element != element {
        let converted = side_by_side(scratch.take(element, Spread::OneColumn), count);
        code.map(converted, Elementwise::Convert(value));
        value = converted;
    }
    let column = scratch.take(element, Spread::OneColumn);
    code.map(column.cut_to([count, column.extent[1]]), Elementwise::Broadcast(value));
    scratch.give_back(&value);
    if input.layout == Layout::RepeatedColumn {
        return column;
    }
    let row = scratch.take(element, Spread::OneRow);
    code.map(row, Elementwise::Expand(View { layout: Layout::RepeatedValue, ..column }));
    scratch.give_back(&column);
    row
}
