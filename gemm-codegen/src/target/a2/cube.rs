//! The cube core's own instructions. L0A holds bands of 16 rows, which takes a load for each.

use askama::Template;
use gemm_dsl::ElementType;

use crate::ir::{Kernel, Layout, Memory, Mmad, Place, Transfer, View};
use crate::target::cpp::{Callers, Lines, index, tensor};
use crate::target::shared::cube::{self, Facts};

#[derive(Template)]
#[template(path = "a2/cube_copies.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
    cube: Facts,
    fixpipe_params: &'a str,
}

pub(super) fn helpers(kernel: &Kernel, text: Callers<'_>) -> String {
    Helpers { text, cube: Facts::of(kernel), fixpipe_params: "FixpipeParamsV220" }.to_string()
}

pub(super) fn ones(kernel: &Kernel, factor: &View, lines: &mut Lines) {
    if let Layout::Fractals { .. } = factor.layout {
        return lines.statement(cube::ones_in_l1(kernel, factor));
    }
    assert_eq!(factor.element.element, ElementType::Bf16, "the bias table takes every other type");
    lines.statement(format!("FillWithOnes({}, {})", tensor(kernel, factor, 0.into()), index(factor.extent[0])));
}

pub(super) fn copy(kernel: &Kernel, copy: &Transfer, lines: &mut Lines) {
    let Transfer { target, source, .. } = copy;
    let statement = match (source.place, target.place, target.layout) {
        (Place::Global(address), ..) => return cube::copy_into_l1(kernel, copy, address, lines),
        (_, Place::Global(address), _) => cube::store(kernel, copy, address, "VDEQF16"),
        (.., Layout::Operand { transposed }) => {
            let verb = if transposed { "TransposeTo" } else { "Load" };
            let memory = if kernel.memory_of(target) == Some(Memory::L0A) { "L0A" } else { "L0B" };
            let [pitch, lanes, k] = [source.pitch(), target.extent[0], target.extent[1]].map(index);
            let (factor, start) = (tensor(kernel, target, 0.into()), cube::start_in_l1(kernel, source));
            format!("{verb}{memory}({factor}, {start}, {pitch}, {lanes}, {k})")
        }
        (.., Layout::RepeatedRow) => cube::load_bias_table(kernel, copy),
        _ => unreachable!("the cube core has no path from {source:?} to {target:?}"),
    };
    lines.statement(statement);
}

pub(super) fn mmad(kernel: &Kernel, mmad: &Mmad, lines: &mut Lines) {
    cube::describe_product(kernel, mmad, lines);
    if mmad.left.element.element == ElementType::F32 && mmad.left.layout == (Layout::Operand { transposed: true }) {
        lines.statement("mmad.kDirectionAlign = true");
    }
    cube::multiply(
        kernel,
        mmad,
        "Mmad",
        [mmad.left, mmad.right].map(|factor| tensor(kernel, &factor, 0.into())),
        lines,
    );
}
