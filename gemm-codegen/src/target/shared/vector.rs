//! The vector core's instructions. A repeated column is one block of equal values for each row.

use askama::Template;
use gemm_dsl::ElementType;
use gemm_dsl::internal::{Encoding, Number};

use super::{BLOCK_BYTES, VECTOR_UNIT, as_its_type};
use crate::ir::{
    BinaryOp, Elementwise, Index, Kernel, Layout, Map, Place, Reduce, Reduction, Relation, Transfer, Type, UnaryOp,
    View,
};
use crate::target::cpp::{Callers, Lines, condition, index, pointer, scalar, tensor};

#[derive(Template)]
#[template(path = "shared/vector_helpers.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
    needs_barriers: bool,
    /// A line of its own, or nothing.
    barrier: &'a str,
}

pub(in crate::target) fn helpers(text: Callers<'_>, needs_barriers: bool) -> String {
    Helpers { text, needs_barriers, barrier: if needs_barriers { "\n    PipeBarrier<PIPE_V>();" } else { "" } }
        .to_string()
}

/// The helper that decodes a type which the chip lacks.
pub(in crate::target) fn decoder(element: ElementType) -> Option<&'static str> {
    match element.format().encoding {
        Encoding::F8E4M3 => Some("DecodeE4M3"),
        Encoding::F8E5M2 => Some("DecodeE5M2"),
        Encoding::F4E2M1 => Some("DecodeE2M1"),
        Encoding::E8M0 => Some("DecodeE8M0"),
        Encoding::F16
        | Encoding::Bf16
        | Encoding::F32
        | Encoding::I4
        | Encoding::I8
        | Encoding::I32
        | Encoding::I64 => None,
    }
}

fn per_block(view: &View) -> u64 {
    view.element.element.format().elements_in(BLOCK_BYTES)
}

/// The tensor that starts at a view's origin.
pub(in crate::target) fn start(kernel: &Kernel, view: &View) -> String {
    let [row, column] = view.origin;
    tensor(kernel, view, if let Layout::Rows { pitch } = view.layout { row * pitch + column } else { column })
}

pub(in crate::target) fn copy(kernel: &Kernel, Transfer { target, source, .. }: &Transfer, lines: &mut Lines) {
    let [to, from] = [target, source].map(|view| match view.place {
        Place::Global(address) => format!("{}, {}", pointer(address), index(view.pitch())),
        Place::Local(_) => format!("{}, {}", start(kernel, view), index(view.pitch())),
    });
    let (verb, [rows, columns]) = (if target.buffer().is_some() { "Read" } else { "Write" }, target.extent.map(index));
    let function = format!("{verb}{}", if target.element.element.is_nibble() { "Nibbles" } else { "Rows" });
    lines.statement(format!("{function}({to}, {from}, {rows}, {columns})"));
}

/// `select` names the function that picks between two values.
pub(in crate::target) fn map(kernel: &Kernel, map: &Map, select: &str, lines: &mut Lines) {
    let zero = Elementwise::Fill(0.0.into());
    if let Some(is_zero) = map.zero_if.as_constant() {
        return compute(kernel, &map.target, if is_zero { zero } else { map.function }, select, lines);
    }
    lines.open(format!("if ({})", condition(map.zero_if)));
    compute(kernel, &map.target, zero, select, lines);
    lines.reopen("else");
    compute(kernel, &map.target, map.function, select, lines);
    lines.close();
}

fn compute(kernel: &Kernel, target: &View, function: Elementwise, select: &str, lines: &mut Lines) {
    let [rows, columns] = target.extent;
    let count = index(match target.layout {
        Layout::RepeatedRow => columns,
        Layout::RepeatedColumn => per_block(target) * rows,
        _ => rows * target.pitch(),
    });
    let (name, result) = (|view: View| start(kernel, &view), start(kernel, target));
    let bits = |view: View| format!("{}.ReinterpretCast<uint8_t>()", name(view));
    let statement = match function {
        Elementwise::Fill(value) => format!("Duplicate({result}, {}, {count})", scalar(value)),
        // There is no plain move on the vector unit. These leave every bit as it is.
        Elementwise::Convert(x) if x.element.element == target.element.element => match x.element.element.is_float() {
            true => format!("Muls({result}, {}, 1.0f, {count})", name(x)),
            false => format!("Adds({result}, {}, 0, {count})", name(x)),
        },
        Elementwise::Convert(x) => {
            let (result, x, mode) =
                (as_its_type(result, target), as_its_type(name(x), &x), rounding(x.element, target.element));
            format!("Cast({result}, {x}, RoundMode::{mode}, {count})")
        }
        Elementwise::Decode { source, spare } => {
            let decoder = decoder(source.element.element).expect("only these are decoded");
            format!("{decoder}({result}, {}, {}, {count})", name(source), name(spare))
        }
        Elementwise::Part(operation, x, y) => part(kernel, binary_name(operation), [target, &x, &y]),
        Elementwise::AddProduct(..)
        | Elementwise::ClearFrom(_)
        | Elementwise::Snap { .. }
        | Elementwise::Pair { .. }
        | Elementwise::PowerScale { .. } => {
            unreachable!("only a chip that computes with narrow floats is asked for these, and it prints them itself")
        }
        Elementwise::Broadcast(x) => {
            let repeats = index(rows.div_ceil(VECTOR_UNIT.broadcast_rows));
            format!("Brcb({result}, {}, {repeats}, BrcbRepeatParams(1, 8))", name(x))
        }
        Elementwise::Unary(operation, x) => {
            let (instruction, mode) = unary(operation);
            format!("{instruction}({result}, {}, {mode}{count})", name(x))
        }
        Elementwise::WithScalar(operation, x, y) => {
            format!("{}s({result}, {}, {}, {count})", binary_name(operation), name(x), scalar(y))
        }
        Elementwise::Binary(operation, x, y) if x.layout == y.layout => {
            format!("{}({result}, {}, {}, {count})", binary_name(operation), name(x), name(y))
        }
        Elementwise::Binary(operation, x, y) => return broadcasting(kernel, operation, [target, &x, &y], lines),
        Elementwise::Expand(x) => return broadcasting(kernel, BinaryOp::Max, [target, &x, &x], lines),
        Elementwise::Compare(relation, x, y) => {
            format!("Compare({}, {}, {}, CMPMODE::{}, {count})", bits(*target), name(x), name(y), mode(relation))
        }
        Elementwise::CompareScalar(relation, x, y) => {
            format!(
                "CompareScalar({}, {}, {}, CMPMODE::{}, {count})",
                bits(*target),
                name(x),
                scalar(y),
                mode(relation)
            )
        }
        Elementwise::Select(picks, x, y) => {
            format!(
                "{select}({result}, {}, {}, {}, SELMODE::VSEL_TENSOR_TENSOR_MODE, {count})",
                bits(picks),
                name(x),
                name(y)
            )
        }
        Elementwise::SelectScalar(picks, x, y) => {
            format!(
                "{select}({result}, {}, {}, {}, SELMODE::VSEL_TENSOR_SCALAR_MODE, {count})",
                bits(picks),
                name(x),
                scalar(y)
            )
        }
        Elementwise::Alternate { source, odd } => format!("TakeAlternate({result}, {}, {odd}, {count})", name(source)),
    };
    lines.statement(statement);
}

/// Calls an instruction on just the extent of the target, with a repeated second operand.
pub(in crate::target) fn part(kernel: &Kernel, instruction: &str, views @ [target, _, y]: [&View; 3]) -> String {
    let (repeats_along_rows, apart) = match y.layout {
        Layout::RepeatedRow => (false, 0.into()),
        Layout::RepeatedColumn => (true, per_block(y).into()),
        Layout::FirstBlocks { pitch } => (true, pitch),
        _ => (true, 0.into()),
    };
    let [pitch, apart, rows, columns] = [target.pitch(), apart, target.extent[0], target.extent[1]].map(index);
    let [result, x, y] = views.map(|view| start(kernel, view));
    format!("{instruction}Part<{repeats_along_rows}>({result}, {x}, {pitch}, {y}, {apart}, {rows}, {columns})")
}

/// Operands of unlike layouts are repeated by strides of 0.
fn broadcasting(kernel: &Kernel, operation: BinaryOp, views: [&View; 3], lines: &mut Lines) {
    let spread = |view: &View| match view.layout {
        Layout::RepeatedValue => "ONE_VALUE",
        Layout::RepeatedColumn => "ONE_COLUMN",
        Layout::RepeatedRow => "ONE_ROW",
        _ => "FULL",
    };
    let [result, x, y] = views.map(|view| tensor(kernel, view, Index::named(format!("sweep.At({})", spread(view)))));
    let [rows, width] = views[0].extent;
    let rows = if views[0].layout == Layout::RepeatedRow { 1.into() } else { rows };
    lines.open(format!("for (Sweep sweep({}, {}); sweep.line < sweep.lines; ++sweep.line)", index(rows), index(width)));
    let (name, strides) =
        (binary_name(operation), format!("sweep.Strides({}, {})", spread(views[1]), spread(views[2])));
    lines.statement(format!("{name}({result}, {x}, {y}, {}, sweep.repeats, {strides})", Kernel::LANES));
    lines.close();
}

pub(in crate::target) fn reduce(
    kernel: &Kernel,
    Reduce { step, operation, target, source }: &Reduce,
    lines: &mut Lines,
) {
    let (result, values, [rows, columns]) = (start(kernel, target), start(kernel, source), source.extent.map(index));
    let across = format!(
        "{result}, {values}, static_cast<int32_t>({columns}), {rows}, 1, 1, {}",
        index(source.pitch() / per_block(source))
    );
    lines.statement(match (step, operation) {
        (Reduction::IntoLanes, BinaryOp::Add | BinaryOp::Max) => {
            format!(
                "{}IntoLanes({result}, {values}, {}, {rows}, {columns})",
                binary_name(*operation),
                index(source.pitch())
            )
        }
        (Reduction::DownRows, BinaryOp::Add) => format!("AddDownRows({result}, {values}, {rows}, {columns})"),
        (Reduction::AcrossLanes, BinaryOp::Add) => format!("WholeReduceSum({across})"),
        (Reduction::AcrossLanes, BinaryOp::Max) => format!("WholeReduceMax({across}, ReduceOrder::ORDER_ONLY_VALUE)"),
        _ => unreachable!("no part reduces rows by {operation:?}"),
    });
}

fn mode(relation: Relation) -> &'static str {
    match relation {
        Relation::Less => "LT",
        Relation::AtMost => "LE",
        Relation::Greater => "GT",
        Relation::AtLeast => "GE",
        Relation::Equal => "EQ",
        Relation::Unequal => "NE",
    }
}

/// A conversion to more bits is exact.
fn rounding(from: Type, to: Type) -> &'static str {
    if to.element.format().bits > from.element.format().bits { "CAST_NONE" } else { "CAST_RINT" }
}

/// The instruction, and what it takes before the count.
fn unary(operation: UnaryOp) -> (&'static str, &'static str) {
    match operation {
        UnaryOp::Abs => ("Abs", ""),
        UnaryOp::Exp => ("Exp", ""),
        UnaryOp::Ln => ("Ln", ""),
        UnaryOp::Sqrt => ("Sqrt", ""),
        UnaryOp::Relu => ("Relu", ""),
        UnaryOp::Round => ("Cast", "RoundMode::CAST_RINT, "),
        UnaryOp::Floor => ("Cast", "RoundMode::CAST_FLOOR, "),
        UnaryOp::Ceil => ("Cast", "RoundMode::CAST_CEIL, "),
    }
}

fn binary_name(operation: BinaryOp) -> &'static str {
    match operation {
        BinaryOp::Add => "Add",
        BinaryOp::Sub => "Sub",
        BinaryOp::Mul => "Mul",
        BinaryOp::Div => "Div",
        BinaryOp::Min => "Min",
        BinaryOp::Max => "Max",
    }
}
