//! The cube core's own instructions. L0A and L0B hold strips as L1 does, so one load moves a whole tile.

use askama::Template;
use gemm_dsl::ElementType::{self, Bf16, E8M0, F16, I32};

use crate::ir::{Kernel, Layout, Mmad, Place, Pointer, Transfer, View};
use crate::target::cpp::{Callers, Lines, index, pointer, tensor};
use crate::target::shared::as_its_type;
use crate::target::shared::cube::{self, Facts};

#[derive(Template)]
#[template(path = "a950/cube_copies.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
    cube: Facts,
    is_mx: bool,
    fixpipe_params: &'a str,
}

pub(super) fn helpers(kernel: &Kernel, text: Callers<'_>) -> String {
    let is_mx = text.calls("MmadMx");
    Helpers { text, cube: Facts::of(kernel), is_mx, fixpipe_params: "FixpipeParamsArch3510<CO2Layout::ROW_MAJOR>" }
        .to_string()
}

pub(super) fn copy(kernel: &Kernel, copy: &Transfer, lines: &mut Lines) {
    let Transfer { target, source, .. } = copy;
    let statement = match (source.place, target.place, target.layout) {
        (Place::Global(address), ..) if source.element.element == E8M0 => copy_mx_scales(kernel, copy, address),
        (Place::Global(address), ..) => return cube::copy_into_l1(kernel, copy, address, lines),
        (_, Place::Global(address), _) => {
            cube::store(kernel, copy, address, scaling(source.element.element, target.element.element))
        }
        (.., Layout::Operand { transposed }) => {
            let function = if transposed { "TransposeToL0" } else { "LoadL0" };
            let [pitch, lanes, k] = [source.pitch(), target.extent[0], target.extent[1]].map(index);
            let factor = as_its_type(tensor(kernel, target, 0.into()), target);
            let start = as_its_type(cube::start_in_l1(kernel, source), source);
            let scales = copy.scales.map_or(String::new(), |scales| {
                format!(", {}, {}", as_its_type(mx_start(kernel, &scales), &scales), index(scales.pitch()))
            });
            format!("{function}({factor}, {start}, {pitch}, {lanes}, {k}{scales})")
        }
        (.., Layout::Rows { pitch }) => {
            let [ub, sums] = [target, source].map(|view| tensor(kernel, view, 0.into()));
            let [pitch, padded, rows] = [pitch, source.pitch(), source.extent[0]].map(index);
            format!("ShareAccumulator({ub}, {pitch}, {sums}, {padded}, {rows})")
        }
        (.., Layout::RepeatedRow) => cube::load_bias_table(kernel, copy),
        _ => unreachable!("the cube core has no path from {source:?} to {target:?}"),
    };
    lines.statement(statement);
}

/// A stage of MX scales is seen as lanes by the k that they cover, and its pitch counts pairs.
fn mx_start(kernel: &Kernel, scales: &View) -> String {
    let [lane, k] = scales.origin;
    tensor(kernel, scales, 2 * lane * scales.pitch() + k / 2)
}

fn copy_mx_scales(kernel: &Kernel, Transfer { target, source, .. }: &Transfer, address: Pointer) -> String {
    let function = if matches!(source.layout, Layout::Pairs { .. }) { "CopyPairsToL1" } else { "TransposePairsToL1" };
    let [pitch, ld, lanes, k] = [target.pitch(), source.pitch(), target.extent[0], target.extent[1]].map(index);
    format!("{function}({}, {pitch}, {}, {ld}, {lanes}, {k})", mx_start(kernel, target), pointer(address))
}

pub(super) fn ones(kernel: &Kernel, lanes: &View) -> String {
    if lanes.element.element != E8M0 {
        return cube::ones_in_l1(kernel, lanes);
    }
    format!("PutUnitScales({}, {}, {})", tensor(kernel, lanes, 0.into()), index(lanes.pitch()), index(lanes.extent[0]))
}

/// Fixpipe's mode with a scale for each column.
fn scaling(sums: ElementType, result: ElementType) -> &'static str {
    match (sums == I32, result == F16, result == Bf16) {
        (true, true, _) => "VDEQF16",
        (true, ..) => "VQS322BF16_PRE",
        (_, true, _) => "VQF322F16_PRE",
        (.., true) => "VQF322BF16_PRE",
        _ => "VQF322F32_PRE",
    }
}

pub(super) fn mmad(kernel: &Kernel, mmad: &Mmad, lines: &mut Lines) {
    cube::describe_product(kernel, mmad, lines);
    let factors = [mmad.left, mmad.right].map(|factor| as_its_type(tensor(kernel, &factor, 0.into()), &factor));
    cube::multiply(kernel, mmad, if mmad.is_mx { "MmadMx" } else { "Mmad" }, factors, lines);
}
