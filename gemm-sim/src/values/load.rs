//! The three ways into L0: whole fractals, transposed squares, and the 3D load's window.

use super::Global;
use super::chip::{self, Chip};
use crate::hardware::Space;
use crate::stream::{Load2d, Load3d};

pub(super) fn fractals(load: &Load2d, chip: &mut Chip, gm: &Global<'_>) {
    let to = |repeat: usize| chip::at(&load.dst) + repeat * load.dst_stride as usize;
    if load.src.space == Space::Gm {
        for repeat in 0..load.repeats {
            let range = to(repeat as usize)..to(repeat as usize) + 512;
            gm.mapping.read(load.src.address + repeat * load.src_stride, &mut chip.bytes[range.clone()]);
            chip.mark(range, true);
        }
        return gm.dirty_runs(load.src.address, 512, load.repeats, load.src_stride, |repeat, run| {
            chip.mark(to(repeat) + run.start..to(repeat) + run.end, false);
        });
    }
    for repeat in 0..load.repeats as usize {
        let from = chip::at(&load.src) + repeat * load.src_stride as usize;
        let outputs = [to(repeat), to(repeat) + load.dst_fractal_stride as usize];
        match (load.transpose, load.src.element.bytes()) {
            (false, _) => chip.copy_blocks(to(repeat), from, 512),
            (_, 2) => gather::<2>(chip, to(repeat), from, 512, |i, j| 16 * j + i),
            (_, 1) => (0..2).for_each(|f| gather::<1>(chip, outputs[f], from, 1024, |i, j| 32 * j + 16 * f + i)),
            _ => (0..2).for_each(|f| {
                gather::<4>(chip, outputs[f], from, 1024, |i, j| 128 * (i / 8) + 8 * (8 * f + j) + i % 8)
            }),
        }
    }
}

/// Fills the fractal at `to`: element `j` of line `i` is element `index(i, j)` of the `len` bytes at `from`.
#[inline(always)]
fn gather<const SIZE: usize>(
    chip: &mut Chip,
    to: usize,
    from: usize,
    len: usize,
    index: impl Fn(usize, usize) -> usize,
) {
    let per_line = 32 / SIZE;
    // L1 lies below L0.
    let (l1, l0) = chip.bytes.split_at_mut(to);
    let (source, output) = (l1[from..from + len].as_chunks::<SIZE>().0, l0[..512].as_chunks_mut::<SIZE>().0);
    for i in 0..16 {
        for j in 0..per_line {
            output[i * per_line + j] = source[index(i, j)];
        }
    }
    if chip.is_clean(from, len) {
        return chip.defined[to / 32..][..16].fill(u32::MAX);
    }
    for i in 0..16 {
        chip.defined[to / 32 + i] = (0..per_line).fold(0, |word, j| {
            let byte = from + index(i, j) * SIZE;
            word | (chip.defined[byte / 32] >> (byte % 32) & chip::low_bits(SIZE)) << (j * SIZE)
        });
    }
}

pub(super) fn window(load: &Load3d, chip: &mut Chip) {
    let (from, to) = (chip::at(&load.src), chip::at(&load.dst));
    // What the window leaves of its last fractals is not defined.
    chip.mark(to..to + load.destination().row_bytes as usize, false);
    match load.src.element.bytes() {
        2 if load.transpose => return transposed_window::<2>(load, chip),
        4 if load.transpose => return transposed_window::<4>(load, chip),
        _ => {}
    }
    let (rows, row_bytes) = (load.rows as usize, (load.columns * load.src.element.bytes()) as usize);
    let blocks = row_bytes.div_ceil(32);
    for band in 0..rows.div_ceil(16) {
        for block in 0..blocks {
            let (fractal, lines) = (to + (band * blocks + block) * 512, (rows - 16 * band).min(16));
            chip.copy_blocks(fractal, from + block * load.src_block_stride as usize + band * 512, lines * 32);
            let kept = chip::low_bits((row_bytes - 32 * block).min(32));
            chip.defined[fractal / 32..][..lines].iter_mut().for_each(|word| *word &= kept);
        }
    }
}

/// Each source column becomes a line, in zZ order in L0A and in nZ order in L0B.
fn transposed_window<const SIZE: usize>(load: &Load3d, chip: &mut Chip) {
    let (rows, columns, c0) = (load.rows as usize, load.columns as usize, 32 / SIZE);
    let (group_stride, band_stride) = match load.dst.space {
        Space::L0B => (columns.next_multiple_of(16) * 32, 512),
        _ => (512, rows.next_multiple_of(16) * 16 * SIZE),
    };
    for group in 0..rows.div_ceil(c0) {
        for block in 0..columns.div_ceil(c0) {
            // A square of C0 x C0 elements.
            let from = chip::at(&load.src) + block * load.src_block_stride as usize + group * c0 * 32;
            let to = chip::at(&load.dst) + group * group_stride + block * c0 / 16 * band_stride + block * c0 % 16 * 32;
            let (height, width) = ((rows - group * c0).min(c0), (columns - block * c0).min(c0));
            if height == c0 && width == c0 && chip.is_clean(from, c0 * 32) {
                let (l1, l0) = chip.bytes.split_at_mut(to);
                let (source, output) = (l1[from..][..c0 * 32].as_chunks::<SIZE>().0, l0[..c0 * 32].as_chunks_mut().0);
                (0..c0 * c0).for_each(|at| output[at] = source[at % c0 * c0 + at / c0]);
                chip.defined[to / 32..][..c0].fill(u32::MAX);
                continue;
            }
            for (i, j) in (0..height).flat_map(|i| (0..width).map(move |j| (i, j))) {
                chip.set_element(
                    to + j * 32 + i * SIZE,
                    SIZE as u64,
                    chip.element(from + i * 32 + j * SIZE, SIZE as u64),
                );
            }
        }
    }
}
