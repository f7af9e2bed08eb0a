//! DataCopy with `Nd2NzParams`, or with `Dn2NzParams` for a source that is stored by columns.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{BLOCK, Pipe, Space};
use crate::memory::View;
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Data, LocalMemory, dirty_runs, local};
use crate::{FaultKind, Region};

/// GM to L1, cutting each row into blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Nd2Nz {
    pub dst: Tensor,
    pub src: Tensor,
    pub matrices: u64,
    pub rows: u64,
    pub row_bytes: u64,
    pub src_matrix_stride: u64,
    /// From column to column, if it is `transposed`.
    pub src_row_stride: u64,
    pub transposed: bool,
    pub dst_matrix_stride: u64,
    pub dst_row_stride: u64,
    /// From one block of a row to its next.
    pub dst_block_stride: u64,
}

impl Nd2Nz {
    pub fn blocks_per_row(&self) -> u64 {
        self.row_bytes.div_ceil(BLOCK)
    }

    pub fn source(&self, matrix: u64) -> Region {
        let start = self.src.address.saturating_add(matrix * self.src_matrix_stride);
        let (bursts, bytes) = self.bursts();
        Region::strided(start, bytes, bursts, self.src_row_stride)
    }

    /// The runs of one matrix in GM, and the bytes of each.
    fn bursts(&self) -> (u64, u64) {
        let size = self.src.element.bytes();
        if self.transposed { (self.row_bytes / size, self.rows * size) } else { (self.rows, self.row_bytes) }
    }

    /// Each region counts its blocks once, unless the copy overwrites itself.
    pub fn destinations(&self, mut visit: impl FnMut(Region)) {
        for matrix in 0..self.matrices {
            let start = self.dst.address + matrix * self.dst_matrix_stride;
            if self.dst_row_stride == BLOCK || self.rows == 1 {
                visit(Region::strided(start, self.rows * BLOCK, self.blocks_per_row(), self.dst_block_stride));
            } else {
                for block in 0..self.blocks_per_row() {
                    visit(Region::strided(
                        start + block * self.dst_block_stride,
                        BLOCK,
                        self.rows,
                        self.dst_row_stride,
                    ));
                }
            }
        }
    }
}

impl DataOp for Nd2Nz {
    fn name(&self) -> &'static str {
        "DataCopy"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        (0..self.matrices).for_each(|matrix| touch(Use::Read, Space::Gm, self.source(matrix)));
        self.destinations(|region| touch(Use::Write, Space::L1, region));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        for matrix in 0..self.matrices {
            let source = self.src.address + matrix * self.src_matrix_stride;
            let origin = (local::at(&self.dst) + (matrix * self.dst_matrix_stride) as usize) / 32;
            let to_nz = if self.transposed { columns_to_nz } else { matrix_to_nz };
            data.gm.read(source, |view| to_nz(self, source, origin, data.local, view));
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        let (bursts, burst_bytes) = self.bursts();
        Cost::Read(Transfer {
            matrices: self.matrices,
            matrix_stride: self.src_matrix_stride,
            bursts,
            burst_bytes,
            pitch: self.src_row_stride,
            ..Transfer::new(self.source(0), &self.src, false)
        })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    decode_either(args, false)
}

pub(super) fn decode_transposed(args: &mut Arguments<'_>) -> Decoded {
    decode_either(args, true)
}

fn decode_either(args: &mut Arguments<'_>, transposed: bool) -> Decoded {
    let (dst, src) = (args.tensor()?, args.tensor()?);
    match dst.space {
        Space::L1 if dst.element.bits() <= 32 => {}
        Space::Ub => return Err(args.not_modelled("its destination in UB")),
        space => return Err(args.unsupported(&format!("{} to {space}", dst.element))),
    }
    if transposed && (src.element.small().is_some() && src.element.bits() == 8 || src.element == Element::E8m0) {
        return Err(args.unsupported(&src.element.to_string()).help("copy it through a view of integers or of half"));
    }
    let (size, is_long) = (src.element.bytes(), args.arch.copies.has_long_strides);
    let field = |args: &mut Arguments<'_>, name, bits, most| {
        if is_long { args.field(name, bits, most) } else { args.u16(name) }
    };
    let longest = (1 << 40) - 1;
    let copy = Nd2Nz {
        dst,
        src,
        matrices: args.field("ndNum", 16, 4095)?,
        rows: args.field("nValue", 16, 16384)?,
        row_bytes: field(args, "dValue", 32, (1 << 21) - 1)? * size,
        src_matrix_stride: field(args, "srcNdMatrixStride", 64, longest)? * size,
        src_row_stride: field(args, "srcDValue", 64, longest)? * size,
        transposed,
        dst_block_stride: args.field("dstNzC0Stride", 16, 16384)? * BLOCK,
        dst_row_stride: args.field("dstNzNStride", 16, 16384)? * BLOCK,
        dst_matrix_stride: field(args, "dstNzMatrixStride", 32, 65535 * BLOCK / size)? * size,
    };
    if copy.matrices == 0 || copy.rows == 0 || copy.row_bytes == 0 {
        return Ok(None);
    }
    args.within("dstNzC0Stride", copy.dst_block_stride / BLOCK, 1..=16384)?;
    // With one row these two are unused, and CATLASS passes 0.
    if copy.bursts().0 > 1 {
        args.within("srcDValue", copy.src_row_stride / size, 1..=if is_long { longest } else { 65535 })?;
    }
    if copy.rows > 1 {
        args.within("dstNzNStride", copy.dst_row_stride / BLOCK, 1..=16384)?;
    }
    if !transposed && copy.rows > 1 && copy.src_row_stride / size > 65535 {
        // The field is wider, and CATLASS passes any stride.
        let message =
            format!("{}: srcDValue is {}, but the manual stops at 65535", args.name, copy.src_row_stride / size);
        args.warning = Some(FaultKind::FieldRange.because(message).help("copy row by row"));
    }
    if copy.matrices > 1 && !copy.dst_matrix_stride.is_multiple_of(BLOCK) {
        return Err(
            FaultKind::Misaligned.because(format!("{}: dstNzMatrixStride is not a multiple of 32 bytes", args.name))
        );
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

/// `origin` is the first block of the destination.
fn matrix_to_nz(copy: &Nd2Nz, source: u64, origin: usize, local: &mut LocalMemory, view: &View<'_>) {
    // Both sides usually have strides of a power of two, which thrash a cache. Staging a few rows avoids that.
    const ROWS: usize = 16;
    const ROWS_AHEAD: u64 = 8;
    let (rows, blocks, row_bytes) = (copy.rows as usize, copy.blocks_per_row() as usize, copy.row_bytes as usize);
    let (row_step, block_step) = (copy.dst_row_stride as usize / 32, copy.dst_block_stride as usize / 32);
    // The end of each row's last block stays zero.
    let mut staged = vec![[0u8; 32]; ROWS.min(rows) * blocks];
    let (lines, _) = local.bytes.as_chunks_mut::<32>();
    for first in (0..rows).step_by(ROWS) {
        let staged = &mut staged[..ROWS.min(rows - first) * blocks];
        for (row, into) in (first as u64..).zip(staged.chunks_exact_mut(blocks)) {
            view.expect(source + (row + ROWS_AHEAD) * copy.src_row_stride, row_bytes);
            view.read(source + row * copy.src_row_stride, &mut into.as_flattened_mut()[..row_bytes]);
        }
        for block in 0..blocks {
            for (row, from) in (first..).zip(staged.chunks_exact(blocks)) {
                lines[origin + block * block_step + row * row_step] = from[block];
            }
        }
    }
    for start in (0..blocks).map(|block| origin + block * block_step) {
        match row_step {
            1 => local.defined[start..start + rows].fill(u32::MAX),
            _ => (0..rows).for_each(|row| local.defined[start + row * row_step] = u32::MAX),
        }
    }
    dirty_runs(view, source, copy.row_bytes, copy.rows, copy.src_row_stride, |row, run| {
        for block in run.start / 32..run.end.div_ceil(32) {
            let start = (origin + block * block_step + row * row_step) * 32;
            local.mark(start + run.start.saturating_sub(block * 32)..start + (run.end - block * 32).min(32), false);
        }
    });
}

/// The same from a source that is stored by columns.
fn columns_to_nz(copy: &Nd2Nz, source: u64, origin: usize, local: &mut LocalMemory, view: &View<'_>) {
    let ((columns, bytes), size) = (copy.bursts(), copy.src.element.bytes() as usize);
    let place = |row: usize, column: usize| {
        let (block, byte) = (column * size / 32, column * size % 32);
        origin * 32 + block * copy.dst_block_stride as usize + row * copy.dst_row_stride as usize + byte
    };
    for first in (0..columns as usize).step_by(32 / size) {
        for at in (0..copy.rows as usize).map(|row| place(row, first)) {
            local.bytes[at..at + 32].fill(0);
            local.defined[at / 32] = u32::MAX;
        }
    }
    let mut staged = vec![0; bytes as usize];
    for column in 0..columns {
        view.read(source + column * copy.src_row_stride, &mut staged);
        for (row, element) in staged.chunks_exact(size).enumerate() {
            local.bytes[place(row, column as usize)..][..size].copy_from_slice(element);
        }
    }
    dirty_runs(view, source, bytes, columns, copy.src_row_stride, |column, run| {
        (run.start / size..run.end.div_ceil(size))
            .for_each(|row| local.set_element(place(row, column), size as u64, None));
    });
}
