//! Transpose, and TransDataTo5HD.

use super::lanes::{check_types, operand, overlap, ub};
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{BLOCK, Space};
use crate::instructions::{Arguments, Decoded, Tensor, Use};
use crate::report::Checked;
use crate::values::LocalMemory;

/// Transposes each of some dense matrices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transpose {
    element: Element,
    dst: u64,
    src: u64,
    matrices: u32,
    rows: u32,
    columns: u32,
    /// Left undefined.
    work: Region,
}

impl Transpose {
    fn count(&self) -> u64 {
        u64::from(self.matrices) * u64::from(self.rows) * u64::from(self.columns)
    }

    fn region(&self, start: u64) -> Region {
        Region::contiguous(start, self.element.bytes_of(self.count()))
    }
}

impl VectorOp for Transpose {
    fn function(&self) -> Function {
        Function::Transpose
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        touch(Use::Read, self.region(self.src));
        touch(Use::Write, self.work);
        touch(Use::Write, self.region(self.dst));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (size, rows, columns) = (self.element.bytes(), u64::from(self.rows), u64::from(self.columns));
        let values: Vec<_> = (0..self.count()).map(|index| local.element(ub(self.src + index * size), size)).collect();
        local.mark(ub(self.work.start)..ub(self.work.end()), false);
        for (index, bits) in (0..).zip(values) {
            let (matrix, row, column) = (index / (rows * columns), index / columns % rows, index % columns);
            local.set_element(ub(self.dst + ((matrix * columns + column) * rows + row) * size), size, bits);
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        self.element.bytes_of(self.count()) as f64 / timing.vector_rate
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    // Values of the header's `TransposeType`.
    const NONE: u64 = 0;
    const SQUARE: u64 = 10;
    const TO_NHWC: u64 = 11;
    let (kind, dst, src) = (args.field("transposeType", 8, 12)?, operand(args)?, operand(args)?);
    let (element, dst, src) = (src.element, dst.address, src.address);
    check_types(function, element, element, args)?;
    let square = Transpose { element, dst, src, matrices: 1, rows: 16, columns: 16, work: Region::contiguous(0, 0) };
    let transpose = match kind {
        NONE => return Ok(None),
        1..SQUARE => return Err(args.unsupported("this transposeType")),
        SQUARE if element.bits() == 16 => square,
        SQUARE => return Err(args.unsupported(&format!("a 16 x 16 square of {element}")).help("use TransDataTo5HD")),
        _ => {
            let (matrices, channels) = (args.u16("nSize")? as u32, args.field("cSize", 16, 4095)?);
            let plane = args.u16("hSize")? * args.u16("wSize")?;
            args.within("hSize * wSize", plane, 0..=4095)?;
            if !element.bytes_of(plane).is_multiple_of(BLOCK) {
                return Err(args.unsupported(&format!("a plane of {plane} elements, which is not whole blocks")));
            }
            let (rows, columns, squares) =
                if kind == TO_NHWC { (channels, plane, channels + 2) } else { (plane, channels, 2 * channels + 1) };
            let work = Region::contiguous(operand(args)?.address, squares * BLOCK * element.per_block().max(16));
            Transpose { matrices, rows: rows as u32, columns: columns as u32, work, ..square }
        }
    };
    if (kind != SQUARE || dst != src) && overlap(&[transpose.region(src)], &[transpose.region(dst), transpose.work]) {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    if transpose.count() > 0 { transpose.issue() } else { Ok(None) }
}

/// Each repeat takes 16 blocks from anywhere as the rows of a matrix, and writes its columns to 16 others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransposeBlocks {
    element: Element,
    repeats: u8,
    dst: Blocks,
    src: Blocks,
}

/// In units of blocks.
#[derive(Clone, Copy, Debug)]
struct Blocks {
    rows: [u16; 16],
    stride: u16,
    /// 8-bit types use half of each block.
    upper_half: bool,
}

impl TransposeBlocks {
    fn row_bytes(&self) -> u64 {
        if self.element.bits() == 8 { BLOCK / 2 } else { BLOCK }
    }

    fn row(&self, blocks: &Blocks, repeat: u64, row: usize) -> u64 {
        // The manual has a lone repeat start one stride in.
        let steps = if self.repeats == 1 { 1 } else { repeat };
        let half = if blocks.upper_half { BLOCK - self.row_bytes() } else { 0 };
        (u64::from(blocks.rows[row]) + steps * u64::from(blocks.stride)) * BLOCK + half
    }

    fn regions(&self, blocks: &Blocks, first: u64, repeats: u64) -> [Region; 16] {
        let stride = u64::from(blocks.stride) * BLOCK;
        std::array::from_fn(|row| Region::strided(self.row(blocks, first, row), self.row_bytes(), repeats, stride))
    }
}

impl VectorOp for TransposeBlocks {
    fn function(&self) -> Function {
        Function::TransDataTo5HD
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        for (usage, blocks) in [(Use::Read, &self.src), (Use::Write, &self.dst)] {
            self.regions(blocks, 0, self.repeats.into()).into_iter().for_each(|region| touch(usage, region));
        }
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (size, mut columns) = (self.element.bytes(), [None; 256]);
        let width = (self.row_bytes() / size) as usize;
        for repeat in 0..self.repeats.into() {
            let at = |blocks, row, column| ub(self.row(blocks, repeat, row) + column as u64 * size);
            for (index, bits) in columns[..16 * width].iter_mut().enumerate() {
                *bits = local.element(at(&self.src, index % 16, index / 16), size);
            }
            for (index, &bits) in columns[..16 * width].iter().enumerate() {
                local.set_element(at(&self.dst, index / width, index % width), size, bits);
            }
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        (u64::from(self.repeats) * 16 * self.row_bytes()) as f64 / timing.vector_rate
    }
}

pub(super) fn decode_blocks(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let tensor = operand(args)?;
    check_types(function, tensor.element, tensor.element, args)?;
    let (upper_halves, repeats) = ([args.flag(), args.flag()], args.u8("repeatTimes")?);
    let strides = [args.u16("dstRepStride")?, args.u16("srcRepStride")?];
    let mut blocks = |side: usize| {
        let mut rows = [0; 16];
        for row in &mut rows {
            let address = args.word();
            args.aligned(&Tensor { address, ..tensor }, BLOCK)?;
            args.within("an address", address, 0..=args.arch.memory(Space::Ub).bytes - BLOCK)?;
            *row = (address / BLOCK) as u16;
        }
        Checked::Ok(Blocks { rows, stride: strides[side] as u16, upper_half: upper_halves[side] })
    };
    let op = TransposeBlocks { element: tensor.element, repeats: repeats as u8, dst: blocks(0)?, src: blocks(1)? };
    let feeds_back = |&repeat: &u64| overlap(&op.regions(&op.src, repeat, 1), &op.regions(&op.dst, 0, repeat));
    if overlap(&op.regions(&op.src, 0, repeats), &op.regions(&op.dst, 0, repeats))
        && let Some(repeat) = (1..repeats).find(feeds_back)
    {
        return Err(args.overlapping(&format!("reads in repeat {repeat} what an earlier repeat writes")));
    }
    if repeats > 0 { op.issue() } else { Ok(None) }
}
