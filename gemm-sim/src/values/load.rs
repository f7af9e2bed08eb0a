//! The three ways into L0: whole fractals, transposed squares, and the 3D load's window.

use bytemuck::Pod;

use super::Global;
use super::chip::{self, Chip};
use super::global::dirty_runs;
use crate::hardware::Space;
use crate::stream::{Load2d, Load3d};

pub(super) fn fractals(load: &Load2d, chip: &mut Chip, gm: &Global<'_>) {
    let to = |repeat: usize| chip::at(&load.dst) + repeat * load.dst_stride as usize;
    if load.src.space == Space::Gm {
        return gm.read(load.src.address, |view| {
            for repeat in 0..load.repeats {
                let range = to(repeat as usize)..to(repeat as usize) + 512;
                view.read(load.src.address + repeat * load.src_stride, &mut chip.bytes[range.clone()]);
                chip.mark(range, true);
            }
            dirty_runs(view, load.src.address, 512, load.repeats, load.src_stride, |repeat, run| {
                chip.mark(to(repeat) + run.start..to(repeat) + run.end, false);
            });
        });
    }
    for repeat in 0..load.repeats as usize {
        let from = chip::at(&load.src) + repeat * load.src_stride as usize;
        let outputs = [to(repeat), to(repeat) + load.dst_fractal_stride as usize];
        match (load.transpose, load.src.element.bits()) {
            (false, _) => chip.copy_fractal(to(repeat), from),
            (_, 16) => transpose::<u16, 256>(chip, &outputs[..1], from),
            (_, 8) => transpose::<u8, 1024>(chip, &outputs, from),
            // The two fractals lie side by side, so the square is four of 8 x 8.
            (_, 32) => {
                (0..4).for_each(|at| transpose::<u32, 64>(chip, &[outputs[at % 2] + at / 2 * 256], from + at * 256))
            }
            (_, bits) => unreachable!("decoding refuses to transpose {bits}-bit elements"),
        }
    }
}

/// Transposes the square of `N` elements at `from`, whose lines are blocks, and splits it evenly among `outputs`.
#[inline(always)]
fn transpose<T: Pod, const N: usize>(chip: &mut Chip, outputs: &[usize], from: usize) {
    let (size, side, part) = (size_of::<T>(), N.isqrt(), N * size_of::<T>() / outputs.len());
    let mut square = [T::zeroed(); N];
    square.copy_from_slice(bytemuck::cast_slice(&chip.bytes[from..from + N * size]));
    // Each perfect shuffle rotates the bits of an index by one, and compiles to vector instructions on any CPU.
    for _ in 0..side.ilog2() {
        let unshuffled = square;
        for (index, pair) in square.as_chunks_mut().0.iter_mut().enumerate() {
            *pair = [unshuffled[index], unshuffled[index + N / 2]];
        }
    }
    let clean = chip.is_clean(from, N * size);
    for (index, (&to, bytes)) in outputs.iter().zip(bytemuck::cast_slice(&square).chunks_exact(part)).enumerate() {
        chip.bytes[to..to + part].copy_from_slice(bytes);
        if clean {
            chip.defined[to / 32..][..part / 32].fill(u32::MAX);
            continue;
        }
        for line in 0..part / 32 {
            let column = index * part / 32 + line;
            let bits =
                |row: usize| (chip.defined[from / 32 + row] >> (column * size) & chip::low_bits(size)) << (row * size);
            chip.defined[to / 32 + line] = (0..side).fold(0, |word, row| word | bits(row));
        }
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
    let (rows, row_bytes) = (load.rows as usize, load.src.element.bytes_of(load.columns) as usize);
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
            match (SIZE, height == c0 && width == c0) {
                (2, true) => transpose::<u16, 256>(chip, &[to], from),
                (_, true) => transpose::<u32, 64>(chip, &[to], from),
                _ => {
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
    }
}
