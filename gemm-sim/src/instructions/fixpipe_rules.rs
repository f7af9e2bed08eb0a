//! Decodes Fixpipe, and DataCopy from L0C, and checks what the architecture allows them.

use super::arguments::Arguments;
use super::cube_registers::Matrices;
use super::fixpipe::{Fixpipe, Layout, Split};
use super::mmad::{UnitFlag, unit_flag};
use super::quantise::{Scale, ScaleWord};
use super::{Decoded, Op, Tensor};
use crate::FaultKind;
use crate::arch::Scaling;
use crate::element::Element;
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let wrapped = args.flag();
    if !wrapped {
        args.name = "DataCopy";
    }
    let unit = &args.arch.fixpipe;
    let (mut dst, src, pipe) = args.path(args.arch.paths.fixpipe)?;
    let layout = match (args.word(), unit.has_all_layouts) {
        (0, _) => None,
        // Towards L1 the layout has no effect.
        (1, false) => (dst.space == Space::Gm).then_some(Layout::Rows),
        (1, true) => Some(Layout::Rows),
        (_, true) => Some(Layout::Columns),
        (_, false) => return Err(args.unsupported("CFG_COLUMN_MAJOR")),
    };
    let (split, row_step, is_nz) = (route(&mut dst, args)?, args.word(), layout.is_none());
    let most_rows = match layout {
        None => 65535,
        Some(Layout::Columns) if row_step != 1 => {
            return Err(args.not_modelled(&format!("a srcNzC0Stride of {row_step}")).help("set it to 1"));
        }
        Some(Layout::Columns) => 32767,
        Some(_) => unit.most_rows,
    };
    let (n, m) = (args.field("nSize", 16, 4095)?, args.field("mSize", 16, most_rows)?);
    let (src_stride, dst_units) = (args.u16("srcStride")? * 64, args.field("dstStride", 32, u32::MAX.into())?);
    let (relu, unit_flag, channel_split) = (args.field("reluPre", 8, 1)? == 1, unit_flag(args)?, args.flag());
    let mode = args.choice("quantPre", unit.quant_modes)?;
    let staged = if wrapped {
        set_registers(args, is_nz, mode.scaling)?
    } else if args.flag() {
        return Err(args.unsupported("clipReluPre or eltWiseOp"));
    } else {
        None
    };
    let unset = |what: &str, setter: &str| {
        let problem = FaultKind::Uninitialized.because(format!("{} uses {what} that was never set", args.name));
        problem.help(format!("call {setter} first"))
    };
    let registers = &args.registers.cube;
    let matrices = if is_nz { Some(Matrices::ONE) } else { registers.matrices };
    let matrices = matrices.ok_or_else(|| unset("an ndNum", "SetFixpipeNz2ndFlag"))?;
    if m * n == 0 || matrices.count == 0 {
        return Ok(None);
    }
    if !mode.conversions.contains(&(src.element, dst.element)) {
        let problem = args.unsupported(&format!("{} to {} with quantPre = {}", src.element, dst.element, mode.name));
        return Err(problem.help("quantPre is not deduced from the types: set the mode that converts them"));
    }
    if dst.space == Space::L1 && dst.element.bits() == 32 && !unit.has_all_layouts {
        return Err(args.unsupported(&format!("{} to L1, which takes only 8- and 16-bit types", dst.element)));
    }
    let may_shift = unit.has_shift && src.element == Element::I32;
    let scale = match (mode.scaling, staged) {
        (Scaling::None, _) => Scale::None,
        (Scaling::Uniform, _) => {
            let word = registers.scale.ok_or_else(|| unset("a scale", "SetFixpipePreQuantFlag"))?;
            Scale::Uniform(ScaleWord::new(word, may_shift)?)
        }
        (Scaling::PerColumn, Some(address)) => Scale::PerColumn(Space::L1, address),
        (Scaling::PerColumn, None) => {
            Scale::PerColumn(Space::Fb, registers.scale_table.ok_or_else(|| unset("a table", "SetFixPipeConfig"))?)
        }
    };
    args.within("dstStride", dst_units, 1..=u32::MAX.into())?;
    if channel_split && (!is_nz || dst.space != Space::Gm || dst.element != Element::F32 || unit_flag != UnitFlag::Off)
    {
        return Err(args.unsupported("a channel split, except for float to NZ with no unit flag"));
    }
    let strip = if channel_split { 8 } else { 16 };
    let dst_stride =
        if is_nz && !(wrapped && unit.strips_by_element) { dst_units * BLOCK } else { dst.element.bytes_of(dst_units) };
    if is_nz {
        args.aligned(&dst, BLOCK)?;
        if !n.is_multiple_of(strip) {
            let message = format!("{} to NZ needs nSize to be a multiple of {strip}, not {n}", args.name);
            return Err(FaultKind::Misaligned.because(message));
        }
    }
    let layout = layout.unwrap_or(Layout::Strips(if dst.element.bits() == 8 { 32 } else { strip as u8 }));
    let (atomic, overflow) = (args.is_atomic(&dst)?, args.registers.conversion_overflow(dst.element));
    let fixpipe = Fixpipe {
        dst,
        src,
        m,
        n,
        src_stride,
        dst_stride,
        layout,
        split,
        matrices,
        scale,
        may_shift,
        relu,
        unit_flag,
        atomic,
        overflow,
        wrapped,
    };
    check_split(&fixpipe, args)?;
    if fixpipe.overwrites_itself() {
        let help = if matrices.count > 1 { "dstStride or dstNdStride is too small" } else { "dstStride is too small" };
        return Err(args.overlapping(&format!("writes some bytes of {} twice", dst.space)).help(help));
    }
    if dst.space != Space::Gm && !dst_stride.is_multiple_of(BLOCK) {
        let message =
            format!("{} to {}: dstStride is {dst_stride} bytes, which is not whole blocks", args.name, dst.space);
        return Err(FaultKind::Misaligned.because(message));
    }
    if dst.space != Space::Gm && !fixpipe.line_bytes().is_multiple_of(BLOCK) && !is_nz {
        let message =
            format!("{} to {}: a line of {} bytes is not whole blocks", args.name, dst.space, fixpipe.line_bytes());
        return Err(FaultKind::Misaligned.because(message).help("round the size up"));
    }
    if unit_flag != UnitFlag::Off && !fixpipe.in_line() {
        return Err(args.not_modelled("the unit flag and gaps between its matrices in L0C"));
    }
    Ok(Some((pipe, Op::Fixpipe(fixpipe))))
}

/// Does what CANN's Fixpipe does before it moves data. Returns where in L1 it was given a scale for each column.
fn set_registers(args: &mut Arguments<'_>, is_nz: bool, scaling: Scaling) -> Checked<Option<u64>> {
    let (matrices, scale) = (Matrices::decode(args)?, args.word());
    let scales = args.flag().then(|| args.tensor_in("scales", &[Space::L1])).transpose()?;
    if scales.is_some() && !matches!(scaling, Scaling::PerColumn) {
        return Err(args.unsupported("a tensor of scales with this quantPre").help("the device would store nothing"));
    }
    let registers = &mut args.registers.cube;
    if !is_nz {
        registers.matrices = Some(matrices);
    }
    if matches!(scaling, Scaling::Uniform) {
        registers.scale = Some(scale);
    }
    if scales.is_some() {
        // It stages them in FB, in pieces, and leaves the register at the last.
        registers.scale_table = None;
    }
    Ok(scales.map(|scales| scales.address))
}

/// Which UB the result goes to, or how it is split between both.
fn route(dst: &mut Tensor, args: &mut Arguments<'_>) -> Checked<Option<Split>> {
    let (says_ub, is_ub) = (args.flag(), dst.space == Space::FirstUb);
    let split = *args.choice("dualDstCtl", &[None, Some(Split::Rows), Some(Split::Columns)])?;
    let to_second = args.flag();
    if dst.space != Space::Gm && says_ub != is_ub {
        let other = if is_ub { Space::L1 } else { Space::Ub };
        return Err(args
            .unsupported(&format!("a tensor in {} with isToUB = {says_ub}: the device would write {other}", dst.space))
            .help(format!("pass a constexpr FixpipeConfig{{layout, {is_ub}}} as the third template argument")));
    }
    if split.is_some() && !is_ub {
        return Err(args.unsupported(&format!("a dualDstCtl towards {}", dst.space)));
    }
    if is_ub && (split.is_some() || to_second) {
        args.has_owner(Space::SecondUb)?;
        dst.space = if split.is_some() { Space::FirstUb } else { Space::SecondUb };
    }
    Ok(split)
}

fn check_split(fixpipe: &Fixpipe, args: &Arguments<'_>) -> Checked {
    let Some(split) = fixpipe.split else { return Ok(()) };
    let converts = fixpipe.src.element != fixpipe.dst.element || !matches!(fixpipe.scale, Scale::None);
    if converts || fixpipe.relu || fixpipe.layout == Layout::Columns {
        return Err(args
            .unsupported("a cast, a scale, ReLU or COLUMN_MAJOR when it splits its result")
            .help("call it once for each subBlockId, with dualDstCtl = 0"));
    }
    let (field, size, unit) = if split == Split::Rows { ("mSize", fixpipe.m, 2) } else { ("nSize", fixpipe.n, 32) };
    if size.is_multiple_of(unit) {
        return Ok(());
    }
    Err(FaultKind::Misaligned
        .because(format!("{} splits {field}, which must be a multiple of {unit}, not {size}", args.name)))
}
