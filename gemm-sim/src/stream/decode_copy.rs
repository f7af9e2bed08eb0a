//! The rules of DataCopy, DataCopyPad and InitConstValue.

use super::arguments::Arguments;
use super::decode::{Decoded, Decoder};
use super::instruction::*;
use crate::FaultKind;
use crate::hardware::{BLOCK, Pipe, Space};
use crate::report::Checked;

/// A copy of nothing between the record's two tensors, and the pipe of their path.
fn path(args: &mut Arguments<'_>, registers: &Decoder) -> Checked<(Pipe, BlockCopy)> {
    let (dst, src) = (args.tensor()?, args.tensor()?);
    let Some(&(.., pipe)) = args.arch.paths.copy.iter().find(|&&(from, to, _)| (from, to) == (src.space, dst.space))
    else {
        return Err(args.unsupported(&format!("data from {} to {}", src.space, dst.space)));
    };
    let convertible = match dst.space {
        Space::Bt => args.arch.cube.biases.contains(&(src.element, dst.element)),
        _ => src.element == dst.element,
    };
    if !convertible {
        return Err(args.unsupported(&format!("{} in {} to {} in {}", src.element, src.space, dst.element, dst.space)));
    }
    let atomic = registers.is_atomic(&dst, args)?;
    let copy = BlockCopy {
        dst,
        src,
        rows: 0,
        bytes: 0,
        dst_stride: 0,
        src_stride: 0,
        dst_bytes: 0,
        left_padding: 0,
        filler: None,
        atomic,
        overflow: registers.overflow,
    };
    Ok((pipe, copy))
}

fn finish(pipe: Pipe, copy: BlockCopy, args: &Arguments<'_>) -> Decoded {
    if copy.rows == 0 || copy.bytes == 0 {
        return Ok(None);
    }
    if copy.src.space == copy.dst.space && copy.source().overlap(&copy.destination()).is_some() {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    Ok(Some((pipe, Op::Copy(copy))))
}

fn blocks(args: &Arguments<'_>, pipe: Pipe, copy: BlockCopy, [rows, length, src_gap, dst_gap]: [u64; 4]) -> Decoded {
    let BlockCopy { dst, src, .. } = copy;
    if dst.space == Space::Bt {
        if rows > 1 {
            return Err(args.not_modelled("a blockCount above 1 towards BT, whose gaps the manual leaves unclear"));
        }
        let bytes = length * args.arch.cube.bias_block;
        let dst_bytes = bytes * dst.element.bits() / src.element.bits();
        return finish(pipe, BlockCopy { rows, bytes, dst_bytes, ..copy }, args);
    }
    if dst.space == Space::Ub || src.space == Space::Ub {
        args.aligned(&dst, dst.element.bytes())?;
        args.aligned(&src, src.element.bytes())?;
    }
    let (bytes, src_stride, dst_stride) = (length * BLOCK, (length + src_gap) * BLOCK, (length + dst_gap) * BLOCK);
    finish(pipe, BlockCopy { rows, bytes, dst_bytes: bytes, src_stride, dst_stride, ..copy }, args)
}

pub(super) fn counted(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (pipe, copy) = path(args, registers)?;
    let unit = if copy.dst.space == Space::Bt { args.arch.cube.bias_block } else { BLOCK };
    let element = copy.src.element;
    let bytes = element.bytes_of(args.field("the count", 32, u64::from(u16::MAX) * unit * 8 / element.bits())?);
    if !bytes.is_multiple_of(unit) {
        let dropped = bytes % unit;
        return Err(FaultKind::Misaligned
            .because(format!("DataCopy moves whole blocks of {unit} bytes, so it drops the last {dropped} of {bytes}"))
            .help("use DataCopyPad, or Nd2Nz towards L1"));
    }
    blocks(args, pipe, copy, [1, bytes / unit, 0, 0])
}

pub(super) fn strided(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (pipe, copy) = path(args, registers)?;
    let fields =
        [args.field("blockCount", 16, 4095)?, args.u16("blockLen")?, args.u16("srcStride")?, args.u16("dstStride")?];
    blocks(args, pipe, copy, fields)
}

pub(super) fn padded(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (pipe, copy) = path(args, registers)?;
    if copy.dst.space != Space::Ub && copy.src.space != Space::Ub {
        return Err(args.unsupported("a tensor in L1"));
    }
    let size = copy.src.element.bytes();
    let (rows, bytes) = (args.field("blockCount", 16, 4095)?, args.field("blockLen", 32, (1 << 21) - 1)?);
    // One block has no gaps, and CATLASS leaves negative numbers there.
    let mut gap = |field| if rows > 1 { args.field(field, 32, u32::MAX.into()) } else { Ok(args.word() & 0xffff_ffff) };
    let (src_gap, dst_gap) = (gap("srcStride")?, gap("dstStride")?);
    if !bytes.is_multiple_of(size) {
        let message = format!("DataCopyPad: blockLen counts bytes, and {bytes} is not a whole number of elements");
        return Err(FaultKind::Misaligned.because(message));
    }
    if copy.dst.space == Space::Gm {
        let src_stride = bytes.next_multiple_of(BLOCK) + src_gap * BLOCK;
        let copy = BlockCopy { rows, bytes, dst_bytes: bytes, src_stride, dst_stride: bytes + dst_gap, ..copy };
        return finish(pipe, copy, args);
    }
    let is_pad = args.flag();
    let left_padding = args.field("leftPadding", 8, BLOCK / size)? * size;
    let padding = left_padding + args.field("rightPadding", 8, BLOCK / size)? * size;
    // With no padding asked for, the rest of the last block is filled with something else.
    let filler = Some(args.word()).filter(|_| is_pad && padding > 0);
    let dst_bytes = (bytes + padding).next_multiple_of(BLOCK);
    let (src_stride, dst_stride) = (bytes + src_gap, dst_bytes + dst_gap * BLOCK);
    finish(pipe, BlockCopy { rows, bytes, dst_bytes, src_stride, dst_stride, left_padding, filler, ..copy }, args)
}

pub(super) fn nd_to_nz(args: &mut Arguments<'_>) -> Decoded {
    let (dst, src) = (args.tensor()?, args.tensor()?);
    match dst.space {
        Space::L1 if dst.element.bits() <= 32 => {}
        Space::Ub => return Err(args.not_modelled("its destination in UB")),
        space => return Err(args.unsupported(&format!("{} to {space}", dst.element))),
    }
    let size = src.element.bytes();
    let copy = Nd2Nz {
        dst,
        src,
        matrices: args.field("ndNum", 16, 4095)?,
        rows: args.field("nValue", 16, 16384)?,
        row_bytes: args.u16("dValue")? * size,
        src_matrix_stride: args.u16("srcNdMatrixStride")? * size,
        src_row_stride: args.u16("srcDValue")? * size,
        dst_block_stride: args.field("dstNzC0Stride", 16, 16384)? * BLOCK,
        dst_row_stride: args.field("dstNzNStride", 16, 16384)? * BLOCK,
        dst_matrix_stride: args.u16("dstNzMatrixStride")? * size,
    };
    if copy.matrices == 0 || copy.rows == 0 || copy.row_bytes == 0 {
        return Ok(None);
    }
    args.within("dstNzC0Stride", copy.dst_block_stride / BLOCK, 1..=16384)?;
    // With one row these two are unused, and CATLASS passes 0.
    if copy.rows > 1 {
        args.within("srcDValue", copy.src_row_stride / size, 1..=65535)?;
        args.within("dstNzNStride", copy.dst_row_stride / BLOCK, 1..=16384)?;
    }
    if copy.matrices > 1 && !copy.dst_matrix_stride.is_multiple_of(BLOCK) {
        return Err(FaultKind::Misaligned.because("DataCopy (Nd2Nz): dstNzMatrixStride is not a multiple of 32 bytes"));
    }
    if overwrites_itself(&copy, args.arch.memory(Space::L1).bytes) {
        return Err(args.overlapping("writes some blocks of L1 twice").help("dstNzC0Stride must be at least nValue"));
    }
    Ok(Some((Pipe::Mte2, Op::Nd2Nz(copy))))
}

fn overwrites_itself(copy: &Nd2Nz, capacity: u64) -> bool {
    let axes = [
        (copy.dst_row_stride, copy.rows),
        (copy.dst_block_stride, copy.blocks_per_row()),
        (copy.dst_matrix_stride, copy.matrices),
    ];
    let mut sorted = axes;
    sorted.sort_unstable();
    // The usual case: each axis steps over everything that the finer ones span.
    let nested = sorted.iter().try_fold(BLOCK, |span, &(stride, count)| {
        (count == 1 || stride >= span).then_some(span + (count - 1) * stride)
    });
    if nested.is_some() {
        return false;
    }
    let blocks: u64 = axes.iter().map(|&(_, count)| count).product();
    if blocks > capacity / BLOCK {
        return true;
    }
    let mut offsets = axes.iter().fold(vec![0], |offsets: Vec<u64>, &(stride, count)| {
        (0..count).flat_map(|step| offsets.iter().map(move |offset| offset + step * stride)).collect()
    });
    offsets.sort_unstable();
    offsets.windows(2).any(|pair| pair[0] == pair[1])
}

pub(super) fn fill(args: &mut Arguments<'_>) -> Decoded {
    let (dst, paths) = (args.tensor()?, args.arch.paths.fill);
    let Some(&(_, pipe)) = paths.iter().find(|(to, _)| *to == dst.space) else {
        return Err(args.misplaced("destination", &dst, paths.iter().map(|(to, _)| to)));
    };
    if !matches!(dst.element.bits(), 16 | 32) {
        return Err(args.unsupported(&dst.element.to_string()).help("fill through a 16-bit view of the tensor"));
    }
    let (rows, units) = (args.field("repeatTimes", 16, 32767)?, args.field("blockNum", 16, 32767)?);
    let (gap, unit) = (args.field("dstGap", 16, 32767)?, args.arch.memory(dst.space).alignment);
    let fill = Fill { dst, rows, bytes: units * unit, stride: (units + gap) * unit, bits: args.word() };
    Ok((rows > 0 && units > 0).then_some((pipe, Op::Fill(fill))))
}
