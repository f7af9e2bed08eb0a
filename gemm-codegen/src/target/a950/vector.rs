//! The vector core's own instructions: its paths within UB and to L1, and what quantises in blocks.

use askama::Template;
use gemm_dsl::ElementType::F32;

use crate::ir::{Elementwise, Kernel, Layout, Map, Memory, Place, Reduce, Reduction, Transfer, View};
use crate::target::cpp::{Callers, Lines, index, pointer, tensor};
use crate::target::shared::cube::start_in_l1;
use crate::target::shared::vector::{self, start};

#[derive(Template)]
#[template(path = "a950/vector_helpers.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
}

pub(super) fn helpers(text: Callers<'_>) -> String {
    format!("{}{}", vector::helpers(text, false), Helpers { text })
}

pub(super) fn copy(kernel: &Kernel, copy: &Transfer, lines: &mut Lines) {
    let Transfer { target, source, .. } = copy;
    let place = |view: &View| match (view.place, view.layout) {
        (Place::Global(address), _) => pointer(address),
        (_, Layout::Fractals { .. }) => start_in_l1(kernel, view),
        _ => start(kernel, view),
    };
    let function = match (kernel.memory_of(source), kernel.memory_of(target), target.layout) {
        _ if copy.makes_pairs => "ReadPairs",
        (None, ..) | (_, None, _) => return vector::copy(kernel, copy, lines),
        (_, Some(Memory::L1), _) => "PushStrips",
        (.., Layout::Fractals { .. }) => "CutIntoStrips",
        _ => "GatherRows",
    };
    let [to, from] = [target, source].map(|view| format!("{}, {}", place(view), index(view.pitch())));
    let [rows, columns] = target.extent.map(index);
    lines.statement(format!("{function}({to}, {from}, {rows}, {columns})"));
}

pub(super) fn map(kernel: &Kernel, map @ Map { target, .. }: &Map, lines: &mut Lines) {
    let (name, [rows, columns]) = (|view: View| start(kernel, &view), target.extent);
    let count = || index(rows * target.pitch());
    lines.statement(match map.function {
        Elementwise::AddProduct(x, y) => vector::part(kernel, "MulAddDst", [target, &x, &y]),
        Elementwise::ClearFrom(first) => {
            let [pitch, rows, first, end] = [target.pitch(), rows, first, columns].map(index);
            format!("ClearColumns({}, {pitch}, {rows}, {first}, {end})", name(*target))
        }
        Elementwise::Pair { first, second, spare } => {
            let operands = [*target, first, second, spare].map(|view| tensor(kernel, &view, 0.into())).join(", ");
            format!("PairBytes({operands}, {})", index(rows * first.pitch()))
        }
        Elementwise::Snap { source, spare } => {
            format!("RoundToE2M1({}, {}, {}, {})", name(*target), name(source), name(spare), count())
        }
        Elementwise::PowerScale { peaks, spare, headroom } => {
            let function = if target.element.element == F32 { "InverseScales" } else { "ScaleCodes" };
            format!("{function}({}, {}, {}, {headroom}, {})", name(*target), name(peaks), name(spare), count())
        }
        _ => return vector::map(kernel, map, "Select", lines),
    });
}

pub(super) fn reduce(kernel: &Kernel, reduce: &Reduce, lines: &mut Lines) {
    let Reduce { step: Reduction::Blocks(size), target, source, .. } = reduce else {
        return vector::reduce(kernel, reduce, lines);
    };
    let [peaks, values] = [target, source].map(|view| format!("{}, {}", start(kernel, view), index(view.pitch())));
    lines.statement(format!("BlockPeaks<{size}>({peaks}, {values}, {})", index(source.extent[0])));
}
