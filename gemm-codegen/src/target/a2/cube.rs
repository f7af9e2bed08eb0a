//! The cube core's instructions. L1 holds a matrix as strips of C0 contiguous elements, `pitch` rows apart.

use askama::Template;
use gemm_dsl::ElementType;
use gemm_dsl::internal::{Encoding, Number};

use crate::ir::{Condition, Index, Kernel, Layout, Memory, Mmad, Node, Operation, Place, Transfer, View};
use crate::target::cpp::{Callers, Lines, condition, element, index, pointer, tensor};

const FRACTAL_SIDE: u64 = 16;
/// Below this many fractals the cube does not order Mmads that accumulate into one region.
const SELF_ORDERING_FRACTALS: u64 = 10;

#[derive(Template)]
#[template(path = "a2/cube_copies.cpp", escape = "none")]
struct Helpers<'a> {
    text: Callers<'a>,
    operand_bits: u32,
    few_rows: bool,
    unit_flag: bool,
}

pub(super) fn helpers(kernel: &Kernel, text: Callers<'_>) -> String {
    let mut operations = kernel.functions().flat_map(|function| &function.body.0).flat_map(Node::operations);
    let operand = kernel.buffers.iter().find(|buffer| buffer.memory == Memory::L0A).expect("every kernel multiplies");
    Helpers {
        text,
        operand_bits: operand.element.element.format().bits,
        few_rows: operations.any(|operation| matches!(operation, Operation::Copy(copy) if copy.few_rows)),
        unit_flag: kernel.rings.iter().any(|ring| ring.by_fractal),
    }
    .to_string()
}

/// HF32 and atomics outlast the kernel, so they are switched off again.
pub(super) fn set_modes(operations: &[&Operation], on: bool, lines: &mut Lines) {
    if operations.iter().any(|operation| matches!(operation, Operation::Mmad(mmad) if mmad.hf32)) {
        lines.statement(format!("SetHF32Mode({on})"));
        if on {
            lines.statement("SetHF32TransMode(false)");
        }
    }
    if let Some(adding) = operations.iter().find(|operation| matches!(operation, Operation::Copy(copy) if copy.adds)) {
        let element = element(adding.target().element);
        lines.statement(if on { format!("SetAtomicAdd<{element}>()") } else { "SetAtomicNone()".into() });
    }
}

pub(super) fn is_small(mmad: &Mmad) -> Condition {
    let [m, n] = [mmad.left, mmad.right].map(|factor| factor.extent[0] / FRACTAL_SIDE);
    (m * n).below(SELF_ORDERING_FRACTALS)
}

pub(super) fn clear(kernel: &Kernel, stage: &View, lines: &mut Lines) {
    let bytes = stage.buffer().and_then(|buffer| kernel[buffer].bytes).expect("a stage in L1 has its size");
    lines.statement(format!("ClearL1({}, {})", tensor(kernel, stage, 0.into()), index(bytes)));
}

pub(super) fn ones(kernel: &Kernel, factor: &View, lines: &mut Lines) {
    if let Layout::Fractals { pitch } = factor.layout {
        let [pitch, rows, columns] = [pitch, factor.extent[0], factor.extent[1]].map(index);
        return lines
            .statement(format!("PutOnesInL1({}, {pitch}, {rows}, {columns})", tensor(kernel, factor, 0.into())));
    }
    assert_eq!(factor.element.element, ElementType::Bf16, "the bias table takes every other type");
    lines.statement(format!("FillWithOnes({}, {})", tensor(kernel, factor, 0.into()), index(factor.extent[0])));
}

pub(super) fn copy(kernel: &Kernel, copy: &Transfer, lines: &mut Lines) {
    let Transfer { target, source, .. } = copy;
    let [rows, columns] = target.extent.map(index);
    let whole = |view| tensor(kernel, view, 0.into());
    let statement = match (source.place, source.layout, target.place, target.layout) {
        (Place::Global(address), ..) if address.element.element == ElementType::I64 => {
            format!("CopyScalesToL1({}, {}, {columns})", whole(target), pointer(address))
        }
        (
            Place::Global(address),
            Layout::Rows { pitch: ld } | Layout::Strips { pitch: ld },
            _,
            Layout::Fractals { pitch },
        ) => {
            let (mut global, held) = match address.element.element.is_nibble() {
                true => (format!("Global(reinterpret_cast<__gm__ int8_t*>({}))", pointer(address)), "int8_t"),
                false => (format!("Global({})", pointer(address)), element(address.element)),
            };
            if copy.read_once != false.into() {
                lines.statement(format!("GlobalTensor<{held}> source = {global}"));
                lines.open(format!("if ({})", condition(copy.read_once)));
                lines.statement("source.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE)");
                lines.close();
                global = "source".into();
            }
            let function = if matches!(source.layout, Layout::Rows { .. }) { "CopyRowsToL1" } else { "CopyStripsToL1" };
            format!(
                "{function}({}, {}, {global}, {}, {rows}, {columns})",
                start_in_l1(kernel, target, pitch),
                index(pitch),
                index(ld)
            )
        }
        (_, Layout::Fractals { pitch }, _, Layout::Operand { transposed }) => {
            let verb = if transposed { "TransposeTo" } else { "Load" };
            let memory = if kernel.memory_of(target) == Some(Memory::L0A) { "L0A" } else { "L0B" };
            let start = start_in_l1(kernel, source, pitch);
            format!("{verb}{memory}({}, {start}, {}, {rows}, {columns})", whole(target), index(pitch))
        }
        (_, Layout::Fractals { .. }, Place::Local(_), Layout::RepeatedRow) => {
            format!("LoadBiasTable({}, {}, {columns})", whole(target), whole(source))
        }
        (_, Layout::Fractals { pitch }, Place::Global(address), Layout::Rows { pitch: ld }) => {
            let (conversion, relu) = (conversion_to(address.element.element), copy.relu);
            let (address, ld, sums, pitch) = (pointer(address), index(ld), whole(source), index(pitch));
            let arguments = format!("{address}, {ld}, {sums}, {pitch}, {rows}, {columns}");
            match &copy.scales {
                Some(scales) => format!("StoreScaled({}, {arguments})", tensor(kernel, scales, scales.origin[1])),
                None => format!("StoreAccumulator<QuantMode_t::{conversion}, {relu}>({arguments})"),
            }
        }
        _ => unreachable!("the cube core has no path from {source:?} to {target:?}"),
    };
    lines.statement(statement);
}

fn start_in_l1(kernel: &Kernel, view: &View, pitch: Index) -> String {
    tensor(kernel, view, view.origin[0] * Index::named(Kernel::C0) + view.origin[1] * pitch)
}

fn conversion_to(element: ElementType) -> &'static str {
    match element.format().encoding {
        Encoding::F16 => "F322F16",
        Encoding::Bf16 => "F322BF16",
        Encoding::F32 | Encoding::I32 => "NoQuant",
        Encoding::I8
        | Encoding::I64
        | Encoding::I4
        | Encoding::F8E4M3
        | Encoding::F8E5M2
        | Encoding::F4E2M1
        | Encoding::E8M0 => {
            unreachable!("the validator gives these to vector cores, or refuses them")
        }
    }
}

pub(super) fn mmad(kernel: &Kernel, mmad: &Mmad, lines: &mut Lines) {
    let Mmad { sums, left, right, .. } = mmad;
    lines.statement("MmadParams mmad");
    for (name, size) in [("m", left.extent[0]), ("n", right.extent[0]), ("k", left.extent[1])] {
        lines.statement(format!("mmad.{name} = {}", index(size)));
    }
    if left.element.element == ElementType::F32 && left.layout == (Layout::Operand { transposed: true }) {
        lines.statement("mmad.kDirectionAlign = true");
    }
    if kernel.ring_of(sums).is_some_and(|ring| ring.by_fractal) {
        lines.statement(format!("mmad.unitFlag = {}", index(Index::select(mmad.last, 3, 2))));
    }
    let operands = [sums, left, right].map(|view| tensor(kernel, view, 0.into())).join(", ");
    let plain = format!("Mmad({operands}, mmad)");
    let Some(bias) = &mmad.bias else {
        lines.statement(format!("mmad.cmatrixInitVal = {}", condition(mmad.first)));
        return lines.statement(plain);
    };
    lines.statement("mmad.cmatrixInitVal = false");
    lines.open(format!("if ({})", condition(mmad.first)));
    lines.statement(format!("Mmad({operands}, {}, mmad)", tensor(kernel, bias, bias.origin[1])));
    lines.reopen("else");
    lines.statement(plain);
    lines.close();
}
