//! DataCopy with `Nd2NzParams`.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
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
    pub src_row_stride: u64,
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
        Region::strided(start, self.row_bytes, self.rows, self.src_row_stride)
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
            data.gm.read(source, |view| matrix_to_nz(self, source, origin, data.local, view));
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Read(Transfer {
            matrices: self.matrices,
            matrix_stride: self.src_matrix_stride,
            bursts: self.rows,
            burst_bytes: self.row_bytes,
            pitch: self.src_row_stride,
            ..Transfer::new(self.source(0), &self.src, false)
        })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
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
