//! The cube core's instructions. L1 holds a matrix as strips of C0 contiguous elements, `pitch` rows apart.

use gemm_dsl::ElementType;
use gemm_dsl::internal::{Encoding, Number};

use crate::ir::{Condition, Index, Kernel, Layout, Memory, Mmad, Node, Operation, Pointer, Transfer, View};
use crate::target::cpp::{Lines, condition, element, index, pointer, tensor};

const FRACTAL_SIDE: u64 = 16;
/// Below this many fractals the cube does not order Mmads that accumulate into one region.
const SELF_ORDERING_FRACTALS: u64 = 10;

/// What the helper functions depend on.
pub(in crate::target) struct Facts {
    pub operand_bits: u32,
    pub few_rows: bool,
    pub unit_flag: bool,
}

impl Facts {
    pub fn of(kernel: &Kernel) -> Self {
        let mut operations = kernel.functions().flat_map(|function| &function.body.0).flat_map(Node::operations);
        let operand = kernel.buffers.iter().find(|buffer| buffer.memory == Memory::L0A);
        Self {
            operand_bits: operand.expect("every kernel multiplies").element.element.format().bits,
            few_rows: operations.any(|operation| matches!(operation, Operation::Copy(copy) if copy.few_rows)),
            unit_flag: kernel.rings.iter().any(|ring| ring.by_fractal),
        }
    }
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

pub(in crate::target) fn is_small(mmad: &Mmad) -> Condition {
    let [m, n] = [mmad.left, mmad.right].map(|factor| factor.extent[0] / FRACTAL_SIDE);
    (m * n).below(SELF_ORDERING_FRACTALS)
}

pub(in crate::target) fn clear(kernel: &Kernel, stage: &View, lines: &mut Lines) {
    let bytes = stage.buffer().and_then(|buffer| kernel[buffer].bytes).expect("a stage in L1 has its size");
    lines.statement(format!("ClearL1({}, {})", tensor(kernel, stage, 0.into()), index(bytes)));
}

/// Of integers.
pub(in crate::target) fn ones_in_l1(kernel: &Kernel, lanes: &View) -> String {
    fill_l1(kernel, lanes, if lanes.element.element.is_nibble() { 0x1111 } else { 0x0101 })
}

pub(in crate::target) fn fill_l1(kernel: &Kernel, part: &View, bits: u16) -> String {
    let [pitch, rows, columns] = [part.pitch(), part.extent[0], part.extent[1]].map(index);
    format!("FillL1({}, {pitch}, {rows}, {columns}, {bits:#06x})", start_in_l1(kernel, part))
}

/// Of an operand, a bias or Fixpipe's scales.
pub(in crate::target) fn copy_into_l1(kernel: &Kernel, copy: &Transfer, address: Pointer, lines: &mut Lines) {
    let Transfer { target, source, .. } = copy;
    let [rows, columns] = target.extent.map(index);
    if address.element.element == ElementType::I64 {
        let target = tensor(kernel, target, 0.into());
        return lines.statement(format!("CopyScalesToL1({target}, {}, {columns})", pointer(address)));
    }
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
    let [pitch, ld] = [target, source].map(|view| index(view.pitch()));
    lines.statement(format!("{function}({}, {pitch}, {global}, {ld}, {rows}, {columns})", start_in_l1(kernel, target)));
}

pub(in crate::target) fn load_bias_table(kernel: &Kernel, Transfer { target, source, .. }: &Transfer) -> String {
    let [table, stage] = [target, source].map(|view| tensor(kernel, view, 0.into()));
    format!("LoadBiasTable({table}, {stage}, {})", index(target.extent[1]))
}

pub(in crate::target) fn start_in_l1(kernel: &Kernel, view: &View) -> String {
    tensor(kernel, view, view.origin[0] * Index::named(Kernel::C0) + view.origin[1] * view.pitch())
}

/// Sends sums to GM. If it has scales, `scaling` is Fixpipe's mode for them.
pub(in crate::target) fn store(kernel: &Kernel, copy: &Transfer, address: Pointer, scaling: &str) -> String {
    let Transfer { target, source, relu, .. } = copy;
    let [ld, pitch, rows, columns] = [target.pitch(), source.pitch(), target.extent[0], target.extent[1]].map(index);
    let arguments =
        format!("{}, {ld}, {}, {pitch}, {rows}, {columns}", pointer(address), tensor(kernel, source, 0.into()));
    match &copy.scales {
        Some(scales) => {
            format!("StoreScaled<QuantMode_t::{scaling}>({}, {arguments})", tensor(kernel, scales, scales.origin[1]))
        }
        None => {
            format!("StoreAccumulator<QuantMode_t::{}, {relu}>({arguments})", conversion_to(address.element.element))
        }
    }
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

/// Declares `mmad`, the parameters of a product.
pub(in crate::target) fn describe_product(kernel: &Kernel, mmad: &Mmad, lines: &mut Lines) {
    let Mmad { sums, left, right, .. } = mmad;
    lines.statement("MmadParams mmad");
    for (name, size) in [("m", left.extent[0]), ("n", right.extent[0]), ("k", left.extent[1])] {
        lines.statement(format!("mmad.{name} = {}", index(size)));
    }
    if kernel.ring_of(sums).is_some_and(|ring| ring.by_fractal) {
        lines.statement(format!("mmad.unitFlag = {}", index(Index::select(mmad.last, 3, 2))));
    }
}

pub(in crate::target) fn multiply(
    kernel: &Kernel,
    mmad: &Mmad,
    instruction: &str,
    factors: [String; 2],
    lines: &mut Lines,
) {
    let operands = format!("{}, {}", tensor(kernel, &mmad.sums, 0.into()), factors.join(", "));
    let plain = format!("{instruction}({operands}, mmad)");
    let Some(bias) = &mmad.bias else {
        lines.statement(format!("mmad.cmatrixInitVal = {}", condition(mmad.first)));
        return lines.statement(plain);
    };
    lines.statement("mmad.cmatrixInitVal = false");
    lines.open(format!("if ({})", condition(mmad.first)));
    lines.statement(format!("{instruction}({operands}, {}, mmad)", tensor(kernel, bias, bias.origin[1])));
    lines.reopen("else");
    lines.statement(plain);
    lines.close();
}
