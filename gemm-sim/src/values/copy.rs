//! DataCopy in its plain, padded and Nd2Nz forms, and InitConstValue.

use super::chip::{self, Chip};
use super::global::dirty_runs;
use super::{Global, number};
use crate::element::Float;
use crate::hardware::Space;
use crate::memory::View;
use crate::report::Checked;
use crate::stream::{BlockCopy, Fill, Nd2Nz};

pub(super) fn blocks(copy: &BlockCopy, chip: &mut Chip, gm: &Global<'_>) -> Checked {
    match (copy.src.space, copy.dst.space) {
        (_, Space::Gm) => return store(copy, chip, gm),
        (Space::Gm, _) => gm.read(copy.src.address, |view| load(copy, chip, view)),
        _ if let Some(float) = copy.src.element.float().filter(|_| copy.src.element != copy.dst.element) => {
            widen_bias(copy, float, chip)
        }
        _ => (0..copy.rows).for_each(|row| {
            let to = chip::at(&copy.dst) + (row * copy.dst_stride) as usize;
            chip.copy_blocks(to, chip::at(&copy.src) + (row * copy.src_stride) as usize, copy.bytes as usize);
        }),
    }
    Ok(())
}

fn load(copy: &BlockCopy, chip: &mut Chip, view: &View<'_>) {
    let row_start = |row: usize| chip::at(&copy.dst) + row * copy.dst_stride as usize;
    let (left, size) = (copy.left_padding as usize, copy.dst.element.bytes());
    for row in 0..copy.rows {
        let start = row_start(row as usize);
        let data = start + left..start + left + copy.bytes as usize;
        view.read(copy.src.address + row * copy.src_stride, &mut chip.bytes[data.clone()]);
        if copy.dst_bytes > copy.bytes {
            chip.fill(start..data.start, size, copy.filler);
            chip.fill(data.end..start + copy.dst_bytes as usize, size, copy.filler);
        }
        chip.mark(data, true);
    }
    dirty_runs(view, copy.src.address, copy.bytes, copy.rows, copy.src_stride, |row, run| {
        chip.mark(row_start(row) + left + run.start..row_start(row) + left + run.end, false);
    });
}

fn store(copy: &BlockCopy, chip: &Chip, gm: &Global<'_>) -> Checked {
    let (size, mut dirt) = (copy.src.element.bytes(), Vec::new());
    let ends = |row| (chip::at(&copy.src) + (row * copy.src_stride) as usize, copy.dst.address + row * copy.dst_stride);
    for row in 0..copy.rows {
        let (from, to) = ends(row);
        if let Some(dirty) = chip.first_dirty(from, copy.bytes as usize) {
            if !gm.takes_dirt(copy.destination(), copy.atomic) {
                return Err(gm.dirty_store("DataCopy", row, dirty as u64 / size, to + dirty as u64));
            }
            let is_dirty = |at: &u64| chip.element(from + *at as usize, size).is_none();
            dirt.extend((0..copy.bytes).step_by(size as usize).filter(is_dirty).map(|at| to + at..to + at + size));
        }
    }
    let rows = (0..copy.rows).map(ends).map(|(from, to)| (to, &chip.bytes[from..from + copy.bytes as usize]));
    gm.store(copy.destination(), rows, copy.atomic.then_some((copy.dst.element, copy.overflow)), dirt)
}

fn widen_bias(copy: &BlockCopy, float: Float, chip: &mut Chip) {
    for index in 0..copy.bytes as usize / 2 {
        let half = chip.element(chip::at(&copy.src) + 2 * index, 2);
        let wide = half.map(|bits| number::widen(bits as u32, float).to_bits().into());
        chip.set_element(chip::at(&copy.dst) + 4 * index, 4, wide);
    }
}

pub(super) fn nd_to_nz(copy: &Nd2Nz, chip: &mut Chip, gm: &Global<'_>) {
    for matrix in 0..copy.matrices {
        let source = copy.src.address + matrix * copy.src_matrix_stride;
        let origin = (chip::at(&copy.dst) + (matrix * copy.dst_matrix_stride) as usize) / 32;
        gm.read(source, |view| matrix_to_nz(copy, source, origin, chip, view));
    }
}

/// `origin` is the first block of the destination.
fn matrix_to_nz(copy: &Nd2Nz, source: u64, origin: usize, chip: &mut Chip, view: &View<'_>) {
    // Both sides usually have strides of a power of two, which thrash a cache. Staging a few rows avoids that.
    const ROWS: usize = 16;
    let (rows, blocks, row_bytes) = (copy.rows as usize, copy.blocks_per_row() as usize, copy.row_bytes as usize);
    let (row_step, block_step) = (copy.dst_row_stride as usize / 32, copy.dst_block_stride as usize / 32);
    // The end of each row's last block stays zero.
    let mut staged = vec![[0u8; 32]; ROWS.min(rows) * blocks];
    let (lines, _) = chip.bytes.as_chunks_mut::<32>();
    for first in (0..rows).step_by(ROWS) {
        let staged = &mut staged[..ROWS.min(rows - first) * blocks];
        for (row, into) in (first as u64..).zip(staged.chunks_exact_mut(blocks)) {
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
            1 => chip.defined[start..start + rows].fill(u32::MAX),
            _ => (0..rows).for_each(|row| chip.defined[start + row * row_step] = u32::MAX),
        }
    }
    dirty_runs(view, source, copy.row_bytes, copy.rows, copy.src_row_stride, |row, run| {
        for block in run.start / 32..run.end.div_ceil(32) {
            let start = (origin + block * block_step + row * row_step) * 32;
            chip.mark(start + run.start.saturating_sub(block * 32)..start + (run.end - block * 32).min(32), false);
        }
    });
}

pub(super) fn fill(fill: &Fill, chip: &mut Chip) {
    for row in fill.destination().row_ranges() {
        let range = chip::offset(fill.dst.space, row.start)..chip::offset(fill.dst.space, row.end);
        chip.fill(range, fill.dst.element.bytes(), Some(fill.bits));
    }
}
