//! The rules of the loads into L0, of Mmad and of Fixpipe.

use super::arguments::Arguments;
use super::decode::{Decoded, Decoder};
use super::instruction::*;
use crate::FaultKind;
use crate::arch::Scaling;
use crate::hardware::{BLOCK, FRACTAL, L0C_FRACTAL, Pipe, Space};
use crate::report::Checked;

#[inline]
pub(super) fn load_2d(args: &mut Arguments<'_>) -> Decoded {
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_2d)?;
    args.aligned(&src, BLOCK)?;
    src.address = src.address.saturating_add(args.u16("startIndex")? * FRACTAL);
    let load = Load2d {
        dst,
        src,
        repeats: args.u8("repeatTimes")?,
        fractals: 1,
        src_stride: args.u16("srcStride")? * FRACTAL,
        dst_stride: (1 + args.u16("dstGap")?) * FRACTAL,
        dst_fractal_stride: 0,
        transpose: args.flag(),
    };
    if args.flag() {
        return Err(args.not_modelled("a sid or addrMode other than 0"));
    }
    if load.transpose && (src.element.bits() != 16 || src.space != Space::L1) {
        return Err(args
            .unsupported(&format!("ifTranspose for {} in {}: it is for 16-bit types in L1", src.element, src.space))
            .help("transpose int8_t with LoadDataWithTranspose, and float with the 3D LoadData"));
    }
    Ok((load.repeats > 0).then_some((pipe, Op::Load2d(load))))
}

pub(super) fn load_transposed(args: &mut Arguments<'_>) -> Decoded {
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_transposed)?;
    let fractals = match src.element.bits() {
        16 => 1,
        8 | 32 => 2,
        _ => return Err(args.unsupported(&src.element.to_string())),
    };
    src.address += args.u16("startIndex")? * fractals * FRACTAL;
    let load = Load2d {
        dst,
        src,
        repeats: args.u8("repeatTimes")?,
        fractals,
        src_stride: args.u16("srcStride")? * fractals * FRACTAL,
        dst_stride: (1 + args.u16("dstGap")?) * FRACTAL,
        dst_fractal_stride: (1 + args.u16("dstFracGap")?) * FRACTAL,
        transpose: true,
    };
    if args.flag() {
        return Err(args.not_modelled("an addrMode other than 0"));
    }
    if fractals == 2 && load.destination(0).overlap(&load.destination(1)).is_some() {
        return Err(args.overlapping("writes some fractals twice").help("dstGap and dstFracGap must keep them apart"));
    }
    Ok((load.repeats > 0).then_some((pipe, Op::Load2d(load))))
}

pub(super) fn set_matrix(args: &mut Arguments<'_>, registers: &mut Decoder) -> Decoded {
    let side = *args.choice("the FmatrixMode", &[0, 1])?;
    let (height, width) = (args.field("l1H", 16, 32767)?, args.field("l1W", 16, 32767)?);
    if args.flag() {
        return Err(args.not_modelled("a padList"));
    }
    registers.matrix_rows[side] = Some(height * width);
    Ok(Some((Pipe::S, Op::Configure)))
}

pub(super) fn load_3d(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_3d)?;
    let (channels, columns, rows) = (args.u16("channelSize")?, args.u16("kExtension")?, args.u16("mExtension")?);
    let (first_column, first_row) = (args.u16("kStartPt")?, args.field("mStartPt", 16, 32767)?);
    let transpose = args.flag() || dst.space == Space::L0B;
    let Some(matrix_rows) = registers.matrix_rows[usize::from(args.flag())] else {
        let problem = FaultKind::Uninitialized.because("LoadData (3D) uses a matrix shape that was never set");
        return Err(problem.help("keep the default IsResetLoad3dConfig and fMatrixCtrl, or call SetFmatrix first"));
    };
    if matrix_rows == 0 || channels == 0 || columns == 0 || rows == 0 {
        return Ok(None);
    }
    let (bits, c0) = (src.element.bits(), src.element.per_block());
    if !args.flag() || !channels.is_multiple_of(c0) {
        return Err(args.not_modelled("a convolution's filter, strides or partial channel block"));
    }
    if bits > 32 || (transpose && bits < 16) {
        let problem = args.unsupported(&format!("{} to {} this way", src.element, dst.space));
        return Err(problem.help("it transposes only 16- and 32-bit types; use LoadDataWithTranspose for int8_t"));
    }
    let whole_columns = columns.is_multiple_of(c0) || first_column + columns > channels - c0;
    let whole_rows = rows.is_multiple_of(16) || bits == 32 || first_row + rows > matrix_rows.next_multiple_of(16) - 16;
    if !(first_column.is_multiple_of(c0) && whole_columns && whole_rows) {
        return Err(FaultKind::Misaligned.because(format!(
            "LoadData (3D): kStartPt must be a multiple of {c0}; so must kExtension, and mExtension of 16, \
             unless they reach the matrix's last fractal"
        )));
    }
    args.within("kStartPt + kExtension", first_column + columns, 1..=channels.next_multiple_of(16))?;
    args.within("mStartPt + mExtension", first_row + rows, 1..=matrix_rows.next_multiple_of(16))?;
    let src_block_stride = matrix_rows * BLOCK;
    src.address += first_column / c0 * src_block_stride + first_row * BLOCK;
    Ok(Some((pipe, Op::Load3d(Load3d { dst, src, rows, columns, src_block_stride, transpose }))))
}

fn unit_flag(args: &mut Arguments<'_>) -> Checked<UnitFlag> {
    match args.word() {
        0 => Ok(UnitFlag::Off),
        2 => Ok(UnitFlag::Keep),
        3 => Ok(UnitFlag::Flip),
        other => {
            Err(FaultKind::FieldRange.because(format!("{}: unitFlag is {other}; it must be 0, 2 or 3", args.name)))
        }
    }
}

pub(super) fn mmad(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let c = args.tensor_in("result", &[Space::L0C])?;
    let (a, b) = (args.tensor_in("left matrix", &[Space::L0A])?, args.tensor_in("right matrix", &[Space::L0B])?);
    args.aligned(&c, L0C_FRACTAL)?;
    let element = a.element;
    let products = args.arch.cube.products.iter();
    let product =
        products.filter(|_| b.element == element).find(|it| (it.input.element(), it.sum) == (element, c.element));
    let Some(product) = product else {
        return Err(args.unsupported(&format!("{element} times {} into {}", b.element, c.element)));
    };
    let (m, n, k) = (args.field("m", 16, 4095)?, args.field("n", 16, 4095)?, args.field("k", 16, 4095)?);
    let (unit_flag, k_aligned, from_zero) = (unit_flag(args)?, args.flag(), args.flag());
    let bias = args.flag().then(|| args.tensor_in("bias", &[Space::Bt])).transpose()?;
    if let Some(bias) = bias.filter(|bias| bias.element != c.element) {
        return Err(args.unsupported(&format!("a bias of {} with a result of {}", bias.element, c.element)));
    }
    let hf32 = registers.hf32().filter(|_| product.hf32_macs_per_cycle.is_some());
    let mmad = Mmad {
        c: c.address,
        a: a.address,
        b: b.address,
        input: product.input,
        m,
        n,
        k,
        left_layout: (args.arch.cube.left_layout)(element, m, k, k_aligned),
        initial: match (from_zero, bias) {
            (true, _) => Initial::Zero,
            (false, Some(bias)) => Initial::Bias(bias.address),
            (false, None) => Initial::Accumulator,
        },
        unit_flag,
        hf32,
        macs_per_cycle: product.rate(hf32.is_some()),
    };
    Ok((m * n * k > 0).then_some((Pipe::M, Op::Mmad(mmad))))
}

/// The factor in a Fixpipe scale word, which keeps 10 bits of an f32's mantissa.
pub(crate) fn scale_of(word: u64) -> Checked<f32> {
    let scale = f32::from_bits(word as u32 & !0x1fff);
    if !scale.is_normal() && scale != 0.0 {
        let problem = FaultKind::FieldRange.because(format!("Fixpipe: scale {word:#x} is infinite, NaN or subnormal"));
        return Err(problem.help("deqScalar has no default; set it to the bits of a float"));
    }
    if word >> 36 & 1 != 0 {
        return Err(FaultKind::NotModelled.because("the simulator does not model Fixpipe's shift before scaling"));
    }
    Ok(scale)
}

pub(super) fn fixpipe(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (dst, src, pipe) = args.path(args.arch.paths.fixpipe)?;
    let fractal = !args.flag();
    let (n, m) = (args.field("nSize", 16, 4095)?, args.field("mSize", 16, if fractal { 65535 } else { 8192 })?);
    let (src_rows, dst_units) = (args.u16("srcStride")?, args.field("dstStride", 32, u32::MAX.into())?);
    let (relu, unit_flag, matrices, channel_split) = (args.flag(), unit_flag(args)?, args.u16("ndNum")?, args.flag());
    if m * n * matrices == 0 {
        return Ok(None);
    }
    if dst.space == Space::L1 || matrices > 1 || channel_split {
        return Err(args.not_modelled("its destination in L1, an ndNum above 1, or isChannelSplit"));
    }
    let (mode, scale_word) = (args.choice("quantPre", args.arch.cube.quant_modes)?, args.word());
    if !mode.conversions.contains(&(src.element, dst.element)) {
        let problem = args.unsupported(&format!("{} to {} with quantPre = {}", src.element, dst.element, mode.name));
        return Err(problem.help("quantPre is not deduced from the types: set the mode that converts them"));
    }
    if dst.element.bits() == 8 {
        return Err(args.not_modelled("8-bit output"));
    }
    let scale = match mode.scaling {
        Scaling::None => Scale::None,
        Scaling::Uniform => Scale::Uniform(scale_of(scale_word)?),
        Scaling::PerColumn => Scale::PerColumn(args.tensor_in("scales", &[Space::L1])?.address),
    };
    args.within("dstStride", dst_units, 1..=u32::MAX.into())?;
    if fractal {
        args.aligned(&dst, BLOCK)?;
        if !n.is_multiple_of(16) {
            return Err(
                FaultKind::Misaligned.because(format!("Fixpipe to NZ needs nSize to be a multiple of 16, not {n}"))
            );
        }
    }
    let size = dst.element.bytes();
    let dst_stride = dst_units * if fractal { BLOCK } else { size };
    let (pieces, piece_bytes) = if fractal { (n / 16, m * 16 * size) } else { (m, n * size) };
    if pieces > 1 && dst_stride < piece_bytes {
        return Err(args.overlapping("writes some bytes of GM twice").help("dstStride is too small"));
    }
    let (src_stride, atomic, overflow) = (src_rows * 64, registers.is_atomic(&dst, args)?, registers.overflow);
    let fixpipe = Fixpipe { dst, src, m, n, src_stride, dst_stride, fractal, scale, relu, unit_flag, atomic, overflow };
    Ok(Some((pipe, Op::Fixpipe(fixpipe))))
}
