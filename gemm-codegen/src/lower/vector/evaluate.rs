//! Computes the steps of an expression on one chunk. A buffer is reused as soon as its value has had its last use.
//!
//! Maps run on whole padded rows. The lanes past `columns` hold garbage, which is never stored.

use gemm_dsl::ElementType;

use super::chunks::Chunk;
use super::scratch::{Scratch, Spread, side_by_side};
use super::steps::{Op, Step};
use crate::ir::{Block, Elementwise, Map, Operation, View};

/// An input by its name, as it lies in UB. A [`Spread::OneColumn`] one still has its values side by side.
pub(super) type Input<'a> = (&'a str, View);

pub(super) fn evaluate(code: &mut Block, scratch: &mut Scratch<'_>, steps: &[Step], inputs: &[Input<'_>]) -> View {
    let mut values: Vec<View> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let operands = step.operands();
        for &operand in &operands {
            if !steps[index + 1..].iter().any(|later| later.operands().contains(&operand)) {
                scratch.give_back(&values[operand]);
            }
        }
        let value = match &step.op {
            Op::Input(name) => {
                let input = inputs.iter().find(|input| input.0 == name).expect("the validator resolved each name");
                prepare(code, scratch, input.1, step.element)
            }
            Op::Compute(function) => {
                let spread = operands.iter().map(|&operand| Spread::of(&values[operand])).reduce(Spread::join);
                let target = scratch.take_as(step.element, spread.unwrap_or(Spread::OneColumn));
                let function = function.with_operands(|operand| values[operand]);
                code.operate(Operation::Map(Map { target, function, zero_if: step.zero_if }));
                target
            }
        };
        values.push(value);
    }
    values.pop().expect("an expression reads the product")
}

fn prepare(code: &mut Block, scratch: &mut Scratch<'_>, input: View, element: ElementType) -> View {
    let spread = Spread::of(&input);
    let as_read = |view| if spread == Spread::OneColumn { side_by_side(view, Chunk::current().rows) } else { view };
    let mut value = as_read(input);
    if input.element.element != element {
        let converted = as_read(scratch.take_as(element, spread));
        code.map(converted, Elementwise::Convert(value));
        value = converted;
    }
    if spread == Spread::OneColumn {
        let column = scratch.take_as(element, spread);
        code.map(column, Elementwise::Broadcast(value));
        scratch.give_back(&value);
        value = column;
    }
    value
}
