//! Checks the blocks of scales and zero points, and finds those along k.

use super::method::method_of;
use super::signature::Family;
use crate::ElementType::{E8M0, F32, I4};
use crate::Role::{BlockScales, RowScales, Scales, Zeros};
use crate::{Argument, KernelSpec, LayoutKind, Operand, SpecError, Split};

/// The elements of k that share a scale on the cube.
pub const MX_BLOCK: u32 = 32;
/// Blocks start on a multiple of this, as tiles do.
const BLOCK_UNIT: u32 = 16;
const MAX_BLOCK: u32 = 1 << 15;

/// The scales that vary along k.
#[derive(Clone, Copy)]
pub(super) struct DepthBlocks {
    /// 0 is all.
    pub depth: u32,
    /// Whether they are e8m0, and for [`MX_BLOCK`] elements of one row of `a` or one column of `b`.
    pub are_mx: bool,
}

const fn depth_blocks_of(spec: &KernelSpec, operand: Operand) -> Option<DepthBlocks> {
    let (depth, lanes, is_power) = match (operand, spec.inner_scales(operand), spec.settings.quantise_block) {
        (Operand::A, _, Some(depth)) => (depth, 1, true),
        (_, None, _) => return None,
        (Operand::A, Some(scales), _) => (scales.block()[1], scales.block()[0], scales.element().is(E8M0)),
        (_, Some(scales), _) => (scales.block()[0], scales.block()[1], scales.element().is(E8M0)),
    };
    Some(DepthBlocks { depth, are_mx: is_power && depth == MX_BLOCK && lanes == 1 })
}

/// Those of both operands.
pub(super) const fn depth_blocks(spec: &KernelSpec) -> Option<DepthBlocks> {
    match (depth_blocks_of(spec, Operand::A), depth_blocks_of(spec, Operand::B)) {
        (Some(blocks), _) | (None, Some(blocks)) => Some(blocks),
        (None, None) => None,
    }
}

/// The blocks that the kernel can quantise itself.
pub(super) const fn is_quantised_block(size: u32) -> bool {
    matches!(size, MX_BLOCK | 64 | 128)
}

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    for_each!(argument in spec.arguments() => {
        attempt!(check_blocks(spec, family, argument));
        attempt!(check_layout(spec, argument));
    });
    if spec.operand_element().is_narrow_float() {
        attempt!(check_narrow_floats(spec));
    }
    match spec.result_scales() {
        Some(scales) => check_result(&spec.arguments()[2], scales),
        None => Ok(()),
    }
}

const fn check_blocks(spec: &KernelSpec, family: Family, argument: &Argument) -> Result<(), SpecError> {
    let (name, [rows, columns], b) = (argument.name(), argument.block(), &spec.arguments()[1]);
    match argument.role() {
        Scales(_) | Zeros(_) if matches!(family, Family::Independent | Family::Grouped(Split::K, _)) => {
            refuse!(Argument name, "independent products and groups along k take no scales or zero points; read `$` in the epilogue", name)
        }
        Zeros(Operand::A) => {
            refuse!(Argument name, "`a` takes no zero points; add `-zero * (the sums of b's columns)` as a bias")
        }
        BlockScales if matches!(family, Family::Independent) => {
            refuse!(Argument name, "independent products differ in n, so they cannot share `$`; use groups", name)
        }
        BlockScales => Ok(()),
        Scales(Operand::A)
            if !(argument.scales_the_product() || (spec.operand_element().is_narrow_float() && rows == 1)) =>
        {
            refuse!(Argument name, "the scales of `a` are f16, bf16 or f32, for each row or for all: a block of [1, 0] or [0, 0]. \
                An `a` of 8-bit or 4-bit floats also takes blocks of one row, such as [1, 32]")
        }
        Scales(Operand::A) if spec.has_prologue() => {
            refuse!(Argument name, "a prologue starts from `a` as it is stored; make `$` per row, and read it there", name)
        }
        Scales(Operand::A) => Ok(()),
        Scales(_) if argument.scales_the_product() => Ok(()),
        Scales(_) | Zeros(_) if b.element().format().bits > 8 => {
            refuse!(Argument name, "zero points and blocks are for weights of 8 bits or fewer, not for $", b.element().name())
        }
        Scales(_) | Zeros(_)
            if rows > MAX_BLOCK
                || columns > MAX_BLOCK
                || !rows.is_multiple_of(BLOCK_UNIT)
                || !(columns == 1 || columns.is_multiple_of(BLOCK_UNIT)) =>
        {
            refuse!(Argument name, "the block of `$` is [k, n]: each side is 0 for the whole axis or a multiple of # up to #, and n may be 1",
                name; BLOCK_UNIT, MAX_BLOCK)
        }
        Zeros(_) if argument.element().is(I4) && columns > 1 => {
            refuse!(Argument name, "i4 zero points are for single columns or for all; make `$` i8", name)
        }
        Scales(_) | Zeros(_) => Ok(()),
        _ if rows != 0 || columns != 0 => {
            refuse!(Argument name, "`$` holds no scales or zero points, so it has no block", name)
        }
        _ => Ok(()),
    }
}

const fn check_layout(spec: &KernelSpec, argument: &Argument) -> Result<(), SpecError> {
    let may_be_transposed = matches!(argument.role(), Scales(Operand::B)) && !argument.scales_the_product();
    match argument.layout() {
        LayoutKind::ColumnMajor if may_be_transposed && method_of(spec).is_mx => Ok(()),
        LayoutKind::RowMajor => Ok(()),
        _ if !argument.has_blocks() => Ok(()),
        _ => {
            refuse!(Argument argument.name(), "scales and zero points are row-major, whatever the layout of their operand; \
            transpose `$`. Only the scales of `b` in an MX product may be column-major", argument.name())
        }
    }
}

const fn check_narrow_floats(spec: &KernelSpec) -> Result<(), SpecError> {
    if let Some(zeros) = spec.zeros() {
        refuse!(Argument zeros.name(), "a product of 8-bit or 4-bit floats takes no zero points");
    }
    let Some(DepthBlocks { depth, are_mx }) = depth_blocks(spec) else { return Ok(()) };
    let name = match (spec.inner_scales(Operand::B), spec.inner_scales(Operand::A)) {
        (Some(scales), _) | (None, Some(scales)) => scales.name(),
        (None, None) => "a",
    };
    if let Some(of_b) = depth_blocks_of(spec, Operand::B)
        && (of_b.depth != depth || of_b.are_mx != are_mx)
    {
        refuse!(Argument name, "the scales of `a` are $for # of k, so `$` must be too$", if are_mx { "MX, " } else { "not MX, and " },
            name, if are_mx { ": e8m0, with a block of [32, 1]" } else { "" }; depth);
    }
    if !are_mx && spec.arguments()[1].element().is_nibble() {
        refuse!(Argument name, "against a narrow `a`, 4-bit floats take only MX scales: e8m0, for 32 of k in one row or column");
    }
    if !depth.is_multiple_of(MX_BLOCK) || depth > MAX_BLOCK {
        refuse!(Argument name, "the cube sums 8-bit floats in groups of a multiple of # up to # along k, not of #"; MX_BLOCK, MAX_BLOCK, depth);
    }
    match spec.inner_scales(Operand::A) {
        Some(scales) if !are_mx && !scales.element().is(F32) => {
            refuse!(Argument scales.name(), "the scales of groups of `a` are f32, or e8m0 with a block of [1, 32]")
        }
        _ => Ok(()),
    }
}

const fn check_result(c: &Argument, scales: &Argument) -> Result<(), SpecError> {
    let (name, [rows, columns], element) = (scales.name(), scales.block(), scales.element());
    let is_row_major = !c.layout().is_transposed();
    match scales.role() {
        RowScales if !element.is(F32) || c.element().format().bits != 8 || !is_row_major => {
            refuse!(Argument name, "requantisation stores f32 scales in `$` and needs a row-major i8 `c`, or one of 8-bit floats", name)
        }
        BlockScales if !c.element().is_narrow_float() || !is_row_major => {
            refuse!(Argument name, "the scales `$` go with a row-major `c` of 8-bit or 4-bit floats", name)
        }
        BlockScales if !matches!(element, E8M0 | F32) || rows != 1 || !is_quantised_block(columns) => {
            refuse!(Argument name, "the scales of `c` are e8m0 or f32, with a block of [1, 32], [1, 64] or [1, 128]")
        }
        _ => Ok(()),
    }
}
