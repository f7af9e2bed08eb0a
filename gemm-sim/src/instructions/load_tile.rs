//! LoadData with `LoadData2DParamsV2`: a whole zN tile of any type, plain or transposed, and then its MX scales.

use super::arguments::Arguments;
use super::copy::BlockCopy;
use super::load2d::{transpose, transpose_nibbles};
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{BLOCK, FRACTAL, L0_PER_SCALE, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory, local};
use crate::{FaultKind, Region};

/// The source has `groups` columns of `fractals` fractals each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoadTile {
    dst: Tensor,
    src: Tensor,
    fractals: u64,
    groups: u64,
    src_stride: u64,
    dst_stride: u64,
    transpose: bool,
    scales: Option<Scales>,
}

/// `bands` runs of blocks, each for 16 rows of A or columns of B.
#[derive(Clone, Copy, Debug)]
struct Scales {
    space: Space,
    dst: u32,
    src: u64,
    bands: u32,
    bytes: u32,
    dst_stride: u32,
    src_stride: u32,
}

impl Scales {
    fn region(&self, address: u64, stride: u32) -> Region {
        Region::strided(address, self.bytes.into(), self.bands.into(), stride.into())
    }
}

impl LoadTile {
    /// The columns of fractals in the result, and the bytes of each.
    fn result(&self) -> (u64, u64) {
        let side = self.src.element.per_block();
        match self.transpose {
            true => (16 * self.fractals / side, self.groups * side * BLOCK),
            false => (self.groups, self.fractals * FRACTAL),
        }
    }

    fn move_data(&self, local: &mut LocalMemory) {
        let (columns, bytes) = self.result();
        let (dst, src) = (local::at(&self.dst), local::at(&self.src));
        let (dst_stride, src_stride) = (self.dst_stride as usize, self.src_stride as usize);
        // A square has as many lines as a block has elements.
        let square = (self.src.element.per_block() * BLOCK) as usize;
        for column in 0..columns as usize {
            if !self.transpose {
                local.copy_blocks(dst + column * dst_stride, src + column * src_stride, bytes as usize);
                continue;
            }
            for group in 0..self.groups as usize {
                let (to, from) =
                    (dst + column * dst_stride + group * square, src + group * src_stride + column * square);
                match self.src.element.bits() {
                    32 => transpose::<u32, 64>(local, &[to], from),
                    16 => transpose::<u16, 256>(local, &[to], from),
                    8 => transpose::<u8, 1024>(local, &[to, to + 512], from),
                    _ => transpose_nibbles(local, to, 512, from),
                }
            }
        }
    }
}

impl DataOp for LoadTile {
    fn name(&self) -> &'static str {
        "LoadData"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        let ((columns, bytes), has_data) = (self.result(), self.groups > 0);
        if has_data {
            let source = Region::strided(self.src.address, self.fractals * FRACTAL, self.groups, self.src_stride);
            touch(Use::Read, Space::L1, source);
        }
        if let Some(scales) = self.scales {
            touch(Use::Read, Space::L1, scales.region(scales.src, scales.src_stride));
            touch(Use::Write, scales.space, scales.region(scales.dst.into(), scales.dst_stride));
        }
        if has_data {
            touch(Use::Write, self.dst.space, Region::strided(self.dst.address, bytes, columns, self.dst_stride));
        }
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        self.move_data(data.local);
        if let Some(Scales { space, dst, src, bands, bytes, dst_stride, src_stride }) = self.scales {
            for band in 0..bands {
                let to = local::offset(space, (dst + band * dst_stride).into());
                data.local.copy_blocks(
                    to,
                    local::offset(Space::L1, src + u64::from(band * src_stride)),
                    bytes as usize,
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        let scales = self.scales.map_or(0.0, |it| timing.cycles_into(it.space, (it.bands * it.bytes).into()));
        Cost::Cycles(timing.cycles_into(self.dst.space, self.groups * self.fractals * FRACTAL) + scales)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    use Element::*;
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_tile)?;
    args.aligned(&src, BLOCK)?;
    if matches!(src.element, I4 | I16 | U16 | I64 | U64 | E8m0) {
        return Err(args.unsupported(&format!("{} with LoadData2DParamsV2", src.element)));
    }
    let (m_start, k_start) = (args.field("mStartPosition", 32, 65535)?, args.field("kStartPosition", 32, 65535)?);
    let (fractals, groups) = (args.field("mStep", 16, 255)?, args.field("kStep", 16, 255)?);
    let src_stride = args.word();
    if (src_stride as i64) < 0 {
        return Err(args.not_modelled("a negative srcStride"));
    }
    args.within("srcStride", src_stride, 0..=if src.space == Space::Gm { i32::MAX as u64 } else { 32767 })?;
    let (src_stride, dst_stride, transpose) = (src_stride * FRACTAL, args.u16("dstStride")? * FRACTAL, args.flag());
    src.address = src.address.saturating_add(k_start * src_stride + m_start * FRACTAL);
    let (fractals, groups) = if fractals * groups == 0 { (0, 0) } else { (fractals, groups) };
    let scales = if args.flag() { scales(&dst, args)? } else { None };
    let load = LoadTile { dst, src, fractals, groups, src_stride, dst_stride, transpose, scales };
    if transpose {
        check_squares(&load, args)?;
    }
    let (columns, bytes) = load.result();
    if columns > 1 && dst_stride < bytes {
        let help = format!("dstStride must be at least {}", bytes / FRACTAL);
        return Err(args.overlapping("writes some fractals twice").help(help));
    }
    let op = match src.space {
        Space::Gm => Op::Copy(BlockCopy {
            rows: groups,
            bytes,
            dst_bytes: bytes,
            src_stride,
            dst_stride,
            ..BlockCopy::between(dst, src)
        }),
        _ => Op::LoadTile(load),
    };
    Ok((groups > 0 || scales.is_some()).then_some((pipe, op)))
}

fn check_squares(load: &LoadTile, args: &Arguments<'_>) -> Checked {
    let element = load.src.element;
    if load.src.space == Space::Gm {
        return Err(args.unsupported("ifTranspose from GM"));
    }
    let (field, steps, unit) = match element.per_block() {
        8 => ("kStep", load.groups, 2),
        side => ("mStep", load.fractals, side / 16),
    };
    if steps.is_multiple_of(unit) {
        return Ok(());
    }
    Err(FaultKind::Misaligned
        .because(format!(
            "LoadData transposes {element} in squares, so {field} must be a multiple of {unit}, not {steps}"
        ))
        .help("round it up, and pad the tile in L1 to match"))
}

fn scales(dst: &Tensor, args: &mut Arguments<'_>) -> Checked<Option<Scales>> {
    let src = args.tensor_in("scales", &[Space::L1])?;
    let (x_start, y_start) = (args.u16("xStartPosition")?, args.u16("yStartPosition")?);
    let (bands, bytes) = (args.u8("xStep")?, args.u8("yStep")? * BLOCK);
    let (src_stride, dst_stride) =
        (args.u16("the scales' srcStride")? * BLOCK, args.u16("the scales' dstStride")? * BLOCK);
    let space = match dst.space {
        Space::L0A => Space::ScalesA,
        Space::L0B => Space::ScalesB,
        _ => return Err(args.misplaced("destination", dst, [Space::L0A, Space::L0B].iter())),
    };
    if bands > 1 && dst_stride < bytes {
        return Err(args.overlapping("writes some scales twice").help("their dstStride must be at least yStep"));
    }
    Ok((bands * bytes > 0).then_some(Scales {
        space,
        dst: (dst.address / L0_PER_SCALE) as u32,
        src: src.address + x_start * src_stride + y_start * BLOCK,
        bands: bands as u32,
        bytes: bytes as u32,
        dst_stride: dst_stride as u32,
        src_stride: src_stride as u32,
    }))
}
