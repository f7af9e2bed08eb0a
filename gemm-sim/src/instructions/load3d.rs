//! LoadData in its 3D form, with a 1x1 filter, and SetFmatrix, which gives it the shape of its matrix.

use super::arguments::Arguments;
use super::load2d::transpose;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::hardware::{BLOCK, Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory, local};
use crate::{FaultKind, Region};

/// LoadData 3D as a window of a zN matrix. `src` is the window's first element.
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
}

impl Load3d {
    pub fn source(&self) -> Region {
        let blocks = self.columns.div_ceil(self.src.element.per_block());
        Region::strided(self.src.address, self.rows * BLOCK, blocks, self.src_block_stride)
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
        touch(Use::Read, Space::L1, self.source());
        touch(Use::Write, self.dst.space, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        window(self, data.local);
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        Cost::Cycles(timing.cycles_into(self.dst.space, self.destination().row_bytes))
    }
}

pub(super) fn decode_set_matrix(args: &mut Arguments<'_>) -> Decoded {
    let side = *args.choice("the FmatrixMode", &[0, 1])?;
    let (height, width) = (args.field("l1H", 16, 32767)?, args.field("l1W", 16, 32767)?);
    if args.flag() {
        return Err(args.not_modelled("a padList"));
    }
    args.registers.matrix_rows[side] = Some(height * width);
    Ok(Some((Pipe::S, Op::Configure)))
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_3d)?;
    let (channels, columns, rows) = (args.u16("channelSize")?, args.u16("kExtension")?, args.u16("mExtension")?);
    let (first_column, first_row) = (args.u16("kStartPt")?, args.field("mStartPt", 16, 32767)?);
    let transpose = args.flag() || dst.space == Space::L0B;
    let side = usize::from(args.flag());
    let Some(matrix_rows) = args.registers.matrix_rows[side] else {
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

fn window(load: &Load3d, local: &mut LocalMemory) {
    let (from, to) = (local::at(&load.src), local::at(&load.dst));
    // What the window leaves of its last fractals is not defined.
    local.mark(to..to + load.destination().row_bytes as usize, false);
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
