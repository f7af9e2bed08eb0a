//! Prints the steps of an expression on one chunk. A buffer is reused as soon as its value has had its last use.
//!
//! Instructions run on whole padded rows. The lanes past `columns` hold garbage, which is never stored.

use gemm_dsl::ElementType;

use super::lower::{Op, Step};
use super::scratch::{Buffer, Scratch, Spread};
use crate::ir::Code;

/// An input as it lies in UB. A [`Spread::OneColumn`] one still has its values side by side.
pub(super) struct Input {
    pub name: String,
    pub buffer: Buffer,
    pub element: ElementType,
    /// The name under which barriers know it, if it belongs to no ring.
    pub storage: Option<&'static str>,
}

/// A value, and the name under which barriers know its buffer.
#[derive(Clone)]
pub(super) struct Value {
    pub buffer: Buffer,
    pub storage: String,
}

impl From<Buffer> for Value {
    fn from(buffer: Buffer) -> Self {
        Self { storage: buffer.name.clone(), buffer }
    }
}

pub(super) fn evaluate(code: &mut Code, scratch: &mut Scratch, steps: &[Step], inputs: &[Input]) -> Value {
    let mut values: Vec<Value> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let operands = step.operands();
        let spread = operands.iter().map(|&operand| values[operand].buffer.spread).reduce(Spread::join);
        for &operand in &operands {
            if !steps[index + 1..].iter().any(|later| later.operands().contains(&operand)) {
                scratch.give_back(&values[operand].buffer);
            }
        }
        let value = match &step.op {
            Op::Input(name) => {
                let input = inputs.iter().find(|input| input.name == *name).expect("the validator resolved each name");
                prepare(code, scratch, input, step.element)
            }
            _ => {
                let result = scratch.take_as(step.element, spread.unwrap_or(Spread::OneColumn));
                compute(code, step, &values, &result);
                result.into()
            }
        };
        values.push(value);
    }
    values.pop().expect("an expression reads the product")
}

fn compute(code: &mut Code, step: &Step, values: &[Value], result: &Buffer) {
    let (target, count) = (&result.name, result.spread.count());
    let name = |index: &usize| &values[*index].buffer.name;
    let reads: Vec<_> = step.operands().into_iter().map(|operand| &*values[operand].storage).collect();
    let plain = Code::build(|code| match &step.op {
        Op::Input(_) => unreachable!("inputs are prepared, not computed"),
        Op::Fill(scalar) => put!(code, "Duplicate({target}, {scalar}, {count})"),
        Op::ToFloat(x) => put!(code, "Cast({target}, {}, RoundMode::CAST_RINT, {count})", name(x)),
        Op::Unary(op, x) => put!(code, "{op}({target}, {}, {count})", name(x)),
        Op::WithScalar(op, x, scalar) => put!(code, "{op}({target}, {}, {scalar}, {count})", name(x)),
        Op::Binary(op, x, y) => binary(code, op, result, &values[*x], &values[*y]),
    });
    let zero = Code::build(|code| put!(code, "Duplicate({target}, 0.0f, {count})"));
    let body = match &step.zero_if[..] {
        [] => plain,
        conditions => Code::build(|code| code.either(conditions.join(" || "), zero, plain)),
    };
    code.vector_group(body, &reads, Some(target));
}

/// Operands of unlike spread are broadcast by strides of 0.
pub(super) fn binary(code: &mut Code, op: &str, result: &Buffer, x: &Value, y: &Value) {
    let (target, reads) = (&result.name, [&*x.storage, &*y.storage]);
    let (x, y) = (&x.buffer, &y.buffer);
    if x.spread == y.spread {
        return code.vector(
            format!("{op}({target}, {}, {}, {})", x.name, y.name, x.spread.count()),
            &reads,
            Some(target),
        );
    }
    let [x_lanes, y_lanes] = [x, y].map(|operand| match operand.spread {
        Spread::OneColumn => operand.name.clone(),
        _ => format!("{}[lane]", operand.name),
    });
    let strides = format!("Broadcast({}, {}, width)", x.spread.enumerator(), y.spread.enumerator());
    let columns = Code::build(|code| {
        code.count("lane", "width", "LANES", |code| {
            put!(code, "{op}({target}[lane], {x_lanes}, {y_lanes}, LANES, rows, {strides})");
        });
    });
    code.vector_group(columns, &reads, Some(target));
}

/// Turns one value for each row into one block for each row.
pub(super) fn spread_rows(code: &mut Code, target: &Buffer, source: &Value) {
    let call = format!("Brcb({}, {}, DivideUp(rows, 8), BrcbRepeatParams(1, 8))", target.name, source.buffer.name);
    code.vector(call, &[&source.storage], Some(&target.name));
}

fn prepare(code: &mut Code, scratch: &mut Scratch, input: &Input, element: ElementType) -> Value {
    let spread = input.buffer.spread;
    let storage = input.storage.map_or_else(|| input.buffer.name.clone(), String::from);
    let mut value = Value { buffer: input.buffer.clone(), storage };
    if input.element != element {
        let converted = scratch.take_as(element, spread);
        let mode = if input.element == ElementType::I32 { "CAST_RINT" } else { "CAST_NONE" };
        let count = if spread == Spread::OneColumn { "rows" } else { spread.count() };
        let call = format!("Cast({}, {}, RoundMode::{mode}, {count})", converted.name, value.buffer.name);
        code.vector(call, &[&value.storage], Some(&converted.name));
        value = converted.into();
    }
    if spread == Spread::OneColumn {
        let blocks = scratch.take_as(element, spread);
        spread_rows(code, &blocks, &value);
        scratch.give_back(&value.buffer);
        value = blocks.into();
    }
    value
}
