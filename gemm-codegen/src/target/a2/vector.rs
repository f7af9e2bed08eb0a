//! The vector core's instructions. A repeated column is one block of equal values for each row.

use askama::Template;
use gemm_dsl::internal::Number;

use super::{BLOCK_BYTES, VECTOR_UNIT};
use crate::ir::{
    BinaryOp, Elementwise, Index, Kernel, Layout, Map, Place, Reduce, Reduction, Transfer, Type, UnaryOp, View,
};
use crate::target::cpp::{Callers, Lines, condition, index, pointer, scalar, tensor};

#[derive(Template)]
#[template(path = "a2/vector_copies.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
}

pub(super) fn helpers(text: Callers<'_>) -> String {
    Helpers { text }.to_string()
}

fn pitch(view: &View) -> Index {
    let Layout::Rows { pitch } = view.layout else { unreachable!("{view:?} has no rows of its own") };
    pitch
}

fn per_block(view: &View) -> u64 {
    view.element.element.format().elements_in(BLOCK_BYTES)
}

/// The tensor that starts at a view's origin.
fn start(kernel: &Kernel, view: &View) -> String {
    let [row, column] = view.origin;
    tensor(kernel, view, if let Layout::Rows { pitch } = view.layout { row * pitch + column } else { column })
}

pub(super) fn copy(kernel: &Kernel, Transfer { target, source, .. }: &Transfer, lines: &mut Lines) {
    let [to, from] = [target, source].map(|view| match view.place {
        Place::Global(address) => format!("{}, {}", pointer(address), index(pitch(view))),
        Place::Local(_) => format!("{}, {}", start(kernel, view), index(pitch(view))),
    });
    let (function, [rows, columns]) =
        (if target.buffer().is_some() { "ReadRows" } else { "WriteRows" }, target.extent.map(index));
    lines.statement(format!("{function}({to}, {from}, {rows}, {columns})"));
}

pub(super) fn map(kernel: &Kernel, map: &Map, lines: &mut Lines) {
    let zero = Elementwise::Fill(0.0.into());
    if let Some(is_zero) = map.zero_if.as_constant() {
        return compute(kernel, &map.target, if is_zero { zero } else { map.function }, lines);
    }
    lines.open(format!("if ({})", condition(map.zero_if)));
    compute(kernel, &map.target, zero, lines);
    lines.reopen("else");
    compute(kernel, &map.target, map.function, lines);
    lines.close();
}

fn compute(kernel: &Kernel, target: &View, function: Elementwise, lines: &mut Lines) {
    let [rows, columns] = target.extent;
    let count = index(match target.layout {
        Layout::RepeatedRow => columns,
        Layout::RepeatedColumn => per_block(target) * rows,
        _ => rows * pitch(target),
    });
    let (name, result) = (|view: View| start(kernel, &view), start(kernel, target));
    let statement = match function {
        Elementwise::Fill(value) => format!("Duplicate({result}, {}, {count})", scalar(value)),
        // There is no plain move on the vector unit. These leave every bit as it is.
        Elementwise::Convert(x) if x.element.element == target.element.element => match x.element.element.is_float() {
            true => format!("Muls({result}, {}, 1.0f, {count})", name(x)),
            false => format!("Adds({result}, {}, 0, {count})", name(x)),
        },
        Elementwise::Convert(x) => {
            format!("Cast({result}, {}, RoundMode::{}, {count})", name(x), rounding(x.element, target.element))
        }
        Elementwise::Broadcast(x) => {
            let repeats = index(rows.div_ceil(VECTOR_UNIT.broadcast_rows));
            format!("Brcb({result}, {}, {repeats}, BrcbRepeatParams(1, 8))", name(x))
        }
        Elementwise::Unary(operation, x) => format!("{}({result}, {}, {count})", unary_name(operation), name(x)),
        Elementwise::WithScalar(operation, x, y) => {
            format!("{}s({result}, {}, {}, {count})", binary_name(operation), name(x), scalar(y))
        }
        Elementwise::Binary(operation, x, y) if x.layout == y.layout => {
            format!("{}({result}, {}, {}, {count})", binary_name(operation), name(x), name(y))
        }
        Elementwise::Binary(operation, x, y) => return broadcasting(kernel, operation, [target, &x, &y], lines),
    };
    lines.statement(statement);
}

/// Operands of unlike layouts are repeated by strides of 0.
fn broadcasting(kernel: &Kernel, operation: BinaryOp, views: [&View; 3], lines: &mut Lines) {
    let [(result, _), (x, x_spread), (y, y_spread)] = views.map(|view| match view.layout {
        Layout::RepeatedColumn => (start(kernel, view), "ONE_COLUMN"),
        Layout::RepeatedRow => (tensor(kernel, view, Index::named("lane")), "ONE_ROW"),
        _ => (tensor(kernel, view, Index::named("lane")), "FULL"),
    });
    let (name, lanes, rows, width) =
        (binary_name(operation), Kernel::LANES, index(views[0].extent[0]), index(pitch(views[0])));
    lines.open(format!("for (uint64_t lane = 0; lane < {width}; lane += {lanes})"));
    lines.statement(format!(
        "{name}({result}, {x}, {y}, {lanes}, {rows}, Broadcast(Spread::{x_spread}, Spread::{y_spread}, {width}))"
    ));
    lines.close();
}

pub(super) fn reduce(kernel: &Kernel, Reduce { step, operation, target, source }: &Reduce, lines: &mut Lines) {
    let (result, values, [rows, columns]) = (start(kernel, target), start(kernel, source), source.extent.map(index));
    let blocks_apart = |view| index(pitch(view) / per_block(view));
    lines.statement(match (step, operation) {
        (Reduction::IntoLanes, _) => {
            let strides = format!("BinaryRepeatParams(1, 1, 1, {0}, {0}, {1})", blocks_apart(target), blocks_apart(source));
            format!("{}({result}, {result}, {values}, {columns}, {rows}, {strides})", binary_name(*operation))
        }
        (Reduction::AcrossLanes, BinaryOp::Max) => format!(
            "WholeReduceMax({result}, {values}, static_cast<int32_t>({columns}), {rows}, 1, 1, {}, ReduceOrder::ORDER_ONLY_VALUE)",
            blocks_apart(source)
        ),
        (Reduction::AcrossLanes, _) => unreachable!("no part reduces rows by {operation:?}"),
    });
}

/// A conversion to more bits is exact.
fn rounding(from: Type, to: Type) -> &'static str {
    if to.element.format().bits > from.element.format().bits { "CAST_NONE" } else { "CAST_RINT" }
}

fn unary_name(operation: UnaryOp) -> &'static str {
    match operation {
        UnaryOp::Abs => "Abs",
        UnaryOp::Exp => "Exp",
        UnaryOp::Sqrt => "Sqrt",
        UnaryOp::Relu => "Relu",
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
