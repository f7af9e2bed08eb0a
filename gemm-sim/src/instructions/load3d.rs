//! LoadData in its 3D form: a window of a matrix, which is zN in L1 or else the `patches` of a convolution.

use super::arguments::Arguments;
use super::cube_registers::CubeRegisters;
use super::load2d::transpose;
use super::patches::{Axis, Patches};
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory, local};
use crate::{FaultKind, Region};

/// `src` is the window's first element, or the feature map's if there are `patches`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load3d {
    pub dst: Tensor,
    pub src: Tensor,
    pub rows: u64,
    pub columns: u64,
    /// From one block of a source row to its next.
    pub src_block_stride: u64,
    /// Always set towards L0B.
    pub transpose: bool,
    pub(super) patches: Option<Patches>,
}

impl Load3d {
    pub fn source(&self) -> Region {
        let blocks = self.columns.div_ceil(self.src.element.per_block());
        Region::strided(self.src.address, self.rows * BLOCK, blocks, self.src_block_stride)
    }

    /// Where the byte at `offset` in a row of the window goes, from the start of the destination.
    pub fn place(&self, row: u64, offset: u64) -> usize {
        let (size, blocks) = (self.src.element.bytes(), self.columns.div_ceil(self.src.element.per_block()));
        let (column, along) = (offset / size, row * size);
        let (fractal, line, byte) = match (self.dst.space, self.transpose) {
            (Space::L0B, _) => (along / 32 * self.columns.div_ceil(16) + column / 16, column % 16, along % 32),
            (_, true) => {
                (column / 16 * self.rows.next_multiple_of(16) * size / 32 + along / 32, column % 16, along % 32)
            }
            (_, false) => (row / 16 * blocks + offset / 32, row % 16, offset % 32),
        };
        (fractal * 512 + line * 32 + byte) as usize
    }

    pub fn destination(&self) -> Region {
        let c0 = self.src.element.per_block();
        let elements = match (self.dst.space, self.transpose) {
            (Space::L0B, _) => self.rows.next_multiple_of(c0) * self.columns.next_multiple_of(16),
            (_, true) => self.rows.next_multiple_of(16) * self.columns.next_multiple_of(16),
            (_, false) => self.rows.next_multiple_of(16) * self.columns.next_multiple_of(c0),
        };
        Region::contiguous(self.dst.address, self.src.element.bytes_of(elements))
    }
}

impl DataOp for Load3d {
    fn name(&self) -> &'static str {
        "LoadData"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        match &self.patches {
            Some(patches) => patches.sources(self).into_iter().for_each(|run| touch(Use::Read, Space::L1, run)),
            None => touch(Use::Read, Space::L1, self.source()),
        }
        touch(Use::Write, self.dst.space, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        // What the window leaves of its last fractals is not defined.
        let to = local::at(&self.dst);
        data.local.mark(to..to + self.destination().row_bytes as usize, false);
        match &self.patches {
            Some(patches) => patches.load(self, data.local),
            None => window(self, data.local),
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        Cost::Cycles(timing.cycles_into(self.dst.space, self.destination().row_bytes))
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, mut src, pipe) =
        args.path(args.arch.paths.load_3d.ok_or_else(|| args.not_modelled("this architecture's layout of L0A"))?)?;
    if let (true, pad_value) = (args.flag(), args.word()) {
        args.registers.cube.pad_value = pad_value as u32;
    }
    let (channels, columns, rows) = (args.u16("channelSize")?, args.u16("kExtension")?, args.u16("mExtension")?);
    let (first_column, first_row) = (args.u16("kStartPt")?, args.field("mStartPt", 16, 32767)?);
    let transpose = args.flag() || dst.space == Space::L0B;
    let side = usize::from(args.flag());
    let CubeRegisters { maps, pad_value, boundary, repeat, .. } = args.registers.cube;
    let Some(map) = maps[side] else {
        let problem = FaultKind::Uninitialized.because("LoadData (3D) uses a matrix shape that was never set");
        return Err(problem.help("keep the default IsResetLoad3dConfig and fMatrixCtrl, or call SetFmatrix first"));
    };
    if args.flag() {
        return Err(args.unsupported("enSmallK"));
    }
    let axes = [Axis::decode(args, &map, 0)?, Axis::decode(args, &map, 1)?];
    if channels * columns * rows == 0 || repeat.times == 0 || axes.iter().any(Axis::is_empty) {
        return Ok(None);
    }
    let (element, c0) = (src.element, src.element.per_block());
    if element.bits() > 32 || (transpose && element.bits() < 16) {
        let problem = args.unsupported(&format!("{element} to {} this way", dst.space));
        return Err(problem.help("it transposes only 16- and 32-bit types; use LoadDataWithTranspose for int8_t"));
    }
    let spare = channels % c0;
    if spare != 0 && !(spare.is_power_of_two() && spare >= 4 && element.bytes_of(spare) >= 4) {
        let message = format!("LoadData (3D): channelSize {channels} of {element} leaves {spare} over whole blocks");
        return Err(FaultKind::FieldRange.because(message).help("that must be a power of two, from 4 (8 for int4b_t)"));
    }
    let (matrix_rows, matrix_columns) =
        (axes[0].places(args)? * axes[1].places(args)?, channels * u64::from(axes[0].taps * axes[1].taps));
    let whole_columns = columns.is_multiple_of(c0) || first_column + columns + c0 > matrix_columns.next_multiple_of(c0);
    let whole_rows =
        rows.is_multiple_of(16) || element.bits() == 32 || first_row + rows + 16 > matrix_rows.next_multiple_of(16);
    if !(first_column.is_multiple_of(c0) && whole_columns && whole_rows) {
        return Err(FaultKind::Misaligned.because(format!(
            "LoadData (3D): kStartPt must be a multiple of {c0}; so must kExtension, and mExtension of 16, \
             unless they reach the matrix's last fractal"
        )));
    }
    let [row_repeats, column_repeats] =
        if repeat.along_k { [1, repeat.times] } else { [repeat.times, 1] }.map(u64::from);
    if (row_repeats > 1 && !rows.is_multiple_of(16)) || (column_repeats > 1 && !columns.is_multiple_of(c0)) {
        return Err(args.not_modelled("repeats of part of a fractal"));
    }
    let skipped = |repeats: u64, unit: u64| (repeats - 1) * u64::from(repeat.stride) * unit;
    let (end_column, end_row) =
        (first_column + skipped(column_repeats, c0) + columns, first_row + skipped(row_repeats, 16) + rows);
    args.within("kStartPt + kExtension", end_column, 1..=matrix_columns.next_multiple_of(c0.max(16)))?;
    args.within("mStartPt + mExtension", end_row, 1..=matrix_rows.next_multiple_of(16))?;
    if boundary != 0 {
        args.within("the source's address, given SetLoadDataBoundary,", src.address, 0..=u64::from(boundary) - 1)?;
    }

    let src_block_stride = u64::from(map.size[0]) * u64::from(map.size[1]) * BLOCK;
    let plain = axes.iter().all(Axis::is_plain) && spare == 0 && repeat.times == 1 && boundary == 0;
    let (first_row, first_block) = (first_row as u16, (first_column / c0) as u16);
    if plain {
        src.address += u64::from(first_block) * src_block_stride + u64::from(first_row) * BLOCK;
    }
    let channel_bytes = element.bytes_of(channels) as u32;
    let patches =
        (!plain).then_some(Patches { axes, channel_bytes, first_row, first_block, repeat, pad_value, boundary });
    let (rows, columns) = (rows * row_repeats, columns * column_repeats);
    let load = Load3d { dst, src, rows, columns, src_block_stride, transpose, patches };
    // Listing what the patches read takes a step for each line, so their number is bounded first.
    let (written, size) = (load.destination(), args.arch.memory(dst.space).bytes);
    if written.end() > size {
        let message = format!("LoadData writes {0} {written}, but {0} ends at {size:#x}", dst.space);
        return Err(FaultKind::OutOfBounds.because(message));
    }
    Ok(Some((pipe, Op::Load3d(load))))
}

fn window(load: &Load3d, local: &mut LocalMemory) {
    let (from, to) = (local::at(&load.src), local::at(&load.dst));
    match (load.transpose, load.src.element.bits()) {
        (false, _) => {}
        (_, 16) => return transposed_window::<2>(load, local),
        (_, 32) => return transposed_window::<4>(load, local),
        (_, bits) => unreachable!("decoding refuses to transpose {bits}-bit elements"),
    }
    let (rows, row_bytes) = (load.rows as usize, load.src.element.bytes_of(load.columns) as usize);
    let blocks = row_bytes.div_ceil(32);
    for band in 0..rows.div_ceil(16) {
        for block in 0..blocks {
            let (fractal, lines) = (to + (band * blocks + block) * 512, (rows - 16 * band).min(16));
            local.copy_blocks(fractal, from + block * load.src_block_stride as usize + band * 512, lines * 32);
            let kept = local::low_bits((row_bytes - 32 * block).min(32));
            local.defined[fractal / 32..][..lines].iter_mut().for_each(|word| *word &= kept);
        }
    }
}

/// Each source column becomes a line, in zZ order in L0A and in nZ order in L0B.
fn transposed_window<const SIZE: usize>(load: &Load3d, local: &mut LocalMemory) {
    let (rows, columns, c0) = (load.rows as usize, load.columns as usize, 32 / SIZE);
    let (group_stride, band_stride) = match load.dst.space {
        Space::L0B => (columns.next_multiple_of(16) * 32, 512),
        _ => (512, rows.next_multiple_of(16) * 16 * SIZE),
    };
    for group in 0..rows.div_ceil(c0) {
        for block in 0..columns.div_ceil(c0) {
            // A square of C0 x C0 elements.
            let from = local::at(&load.src) + block * load.src_block_stride as usize + group * c0 * 32;
            let to = local::at(&load.dst) + group * group_stride + block * c0 / 16 * band_stride + block * c0 % 16 * 32;
            let (height, width) = ((rows - group * c0).min(c0), (columns - block * c0).min(c0));
            match (SIZE, height == c0 && width == c0) {
                (2, true) => transpose::<u16, 256>(local, &[to], from),
                (_, true) => transpose::<u32, 64>(local, &[to], from),
                _ => {
                    for (i, j) in (0..height).flat_map(|i| (0..width).map(move |j| (i, j))) {
                        local.set_element(
                            to + j * 32 + i * SIZE,
                            SIZE as u64,
                            local.element(from + i * 32 + j * SIZE, SIZE as u64),
                        );
                    }
                }
            }
        }
    }
}
