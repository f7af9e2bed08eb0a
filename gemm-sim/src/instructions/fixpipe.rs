//! Fixpipe, and DataCopy from L0C: 16-column strips to GM or L1. What happens to the values on the way is in `quantise`.

use super::arguments::Arguments;
use super::cube_registers::Matrices;
use super::mmad::{UnitFlag, unit_flag};
use super::quantise::{Converter, Scale, ScaleWord};
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::{Scaling, Timing};
use crate::element::Element;
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Data, Overflow, local};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixpipe {
    pub dst: Tensor,
    pub src: Tensor,
    pub m: u64,
    pub n: u64,
    /// From one 16-column strip to the next.
    src_stride: u64,
    /// From row to row, or from strip to strip.
    dst_stride: u64,
    /// The columns in a strip of the output, if that is NZ and not row-major.
    strip: Option<u8>,
    matrices: Matrices,
    pub(super) scale: Scale,
    pub relu: bool,
    pub unit_flag: UnitFlag,
    atomic: bool,
    pub overflow: Overflow,
    /// It was called as Fixpipe, not as DataCopy.
    wrapped: bool,
}

/// Some columns of one matrix, whose output is one region.
struct Part {
    src: u64,
    dst: u64,
    first_column: u64,
    n: u64,
    /// The columns that lie side by side in the output.
    width: u64,
}

impl Fixpipe {
    /// All that it reads, unless there are several matrices that do not lie [`in_line`](Self::in_line).
    pub fn source(&self) -> Region {
        let (strips, matrices) = (self.n.div_ceil(16), u64::from(self.matrices.count));
        let stride = if strips == 1 { self.matrices.src_stride.into() } else { self.src_stride };
        Region::strided(self.src.address, self.m * 64, strips * matrices, stride)
    }

    fn in_line(&self) -> bool {
        let strips = self.n.div_ceil(16);
        self.matrices.count == 1 || strips == 1 || u64::from(self.matrices.src_stride) == strips * self.src_stride
    }

    #[inline]
    fn parts(&self) -> impl Iterator<Item = Part> {
        let width = self.strip.map_or(self.n, u64::from);
        // 8-bit strips are 32 wide, but for an odd 16 columns at the end.
        let (whole, odd) = (self.n - self.n % width, self.n % width);
        let Matrices { count, src_stride, dst_stride } = self.matrices;
        let matrices = (0..u64::from(count)).map(move |matrix| Part {
            src: self.src.address + matrix * u64::from(src_stride),
            dst: self.dst.address.saturating_add(matrix * self.dst.element.bytes_of(dst_stride.into())),
            first_column: 0,
            n: whole,
            width,
        });
        let last = Part {
            src: self.src.address + whole / 16 * self.src_stride,
            dst: self.dst.address.saturating_add(whole / width * self.dst_stride),
            first_column: whole,
            n: odd,
            width: odd,
        };
        matrices.chain([last]).filter(|part| part.n > 0)
    }

    fn destination(&self, part: &Part) -> Region {
        let line = self.dst.element.bytes_of(part.width);
        match self.strip {
            Some(_) => Region::strided(part.dst, self.m * line, part.n / part.width, self.dst_stride),
            None => Region::strided(part.dst, line, self.m, self.dst_stride),
        }
    }

    fn store(&self, part: &Part, converter: &mut Converter, data: &mut Data<'_>) -> Checked {
        let (size, region, to_gm) = (self.dst.element.bytes(), self.destination(part), self.dst.space == Space::Gm);
        let address = |row: u64, column: u64| match self.strip {
            Some(_) => {
                part.dst + column / part.width * self.dst_stride + (row * part.width + column % part.width) * size
            }
            None => part.dst + row * self.dst_stride + column * size,
        };
        let (mut values, mut dirt) = (vec![0u32; part.n as usize], Vec::new());
        // Converted first, so that other cores are not locked out of the allocation meanwhile.
        let mut tile = Vec::with_capacity((self.m * part.n * size) as usize);
        for row in 0..self.m {
            for (strip, values) in (0..).zip(values.chunks_mut(16)) {
                let from = local::offset(Space::L0C, part.src + strip * self.src_stride + row * 64);
                values.copy_from_slice(bytemuck::cast_slice(&data.local.bytes[from..from + 4 * values.len()]));
                if data.local.first_dirty(from, 4 * values.len()).is_none() {
                    continue;
                }
                for lane in (0..values.len()).filter(|lane| data.local.element(from + 4 * lane, 4).is_none()) {
                    let column = 16 * strip + lane as u64;
                    let at = address(row, column);
                    if to_gm && !data.gm.takes_dirt(region, self.atomic) {
                        return Err(data.gm.dirty_store(self.name(), row, part.first_column + column, at));
                    }
                    dirt.push(at..at + size);
                    // Whatever it holds must not count as an overflow.
                    values[lane] = 0;
                }
            }
            converter.append(&mut values, part.first_column as usize, &mut tile)?;
        }
        let pieces = (0..).zip(tile.chunks((part.n * size) as usize)).flat_map(|(row, bytes)| {
            let strips = (0..).zip(bytes.chunks((part.width * size) as usize));
            strips.map(move |(strip, piece)| (address(row, part.width * strip), piece))
        });
        if to_gm {
            return data.gm.store(region, pieces, self.atomic.then_some((self.dst.element, self.overflow)), dirt);
        }
        let in_l1 = |address| local::offset(Space::L1, address);
        for (address, bytes) in pieces {
            let range = in_l1(address)..in_l1(address) + bytes.len();
            data.local.bytes[range.clone()].copy_from_slice(bytes);
            data.local.mark(range, true);
        }
        dirt.into_iter().for_each(|run| data.local.mark(in_l1(run.start)..in_l1(run.end), false));
        Ok(())
    }
}

impl DataOp for Fixpipe {
    fn name(&self) -> &'static str {
        if self.wrapped { "Fixpipe" } else { "DataCopy" }
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        for Part { src, n, .. } in self.parts() {
            touch(Use::Read, Space::L0C, Region::strided(src, self.m * 64, n.div_ceil(16), self.src_stride));
        }
        if let Scale::PerColumn(space, address) = self.scale {
            touch(Use::Read, space, Region::contiguous(address, 8 * self.n));
        }
        self.parts().for_each(|part| touch(Use::store(self.atomic), self.dst.space, self.destination(&part)));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let mut converter = Converter::new(self, data.local)?;
        self.parts().try_for_each(|part| self.store(&part, &mut converter, data))?;
        data.local.warning = converter.warning();
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        if self.dst.space == Space::L1 {
            return Cost::Cycles(timing.cycles_into(Space::L1, self.dst.element.bytes_of(self.m * self.n)));
        }
        let width = self.strip.map_or(self.n, u64::from);
        let whole = Part { src: 0, dst: self.dst.address, first_column: 0, n: self.n.next_multiple_of(width), width };
        Cost::Write(Transfer {
            matrices: self.matrices.count.into(),
            matrix_stride: self.dst.element.bytes_of(self.matrices.dst_stride.into()),
            ..Transfer::new(self.destination(&whole), &self.dst, self.atomic)
        })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let wrapped = args.flag();
    if !wrapped {
        args.name = "DataCopy";
    }
    let (dst, src, pipe) = args.path(args.arch.paths.fixpipe)?;
    let row_major = match args.word() {
        // Towards L1 the layout has no effect.
        format @ (0 | 1) => format == 1 && dst.space == Space::Gm,
        _ => return Err(args.unsupported("CFG_COLUMN_MAJOR")),
    };
    let (n, m) = (args.field("nSize", 16, 4095)?, args.field("mSize", 16, if row_major { 8192 } else { 65535 })?);
    let (src_stride, dst_units) = (args.u16("srcStride")? * 64, args.field("dstStride", 32, u32::MAX.into())?);
    let (relu, unit_flag, channel_split) = (args.field("reluPre", 8, 1)? == 1, unit_flag(args)?, args.flag());
    let mode = args.choice("quantPre", args.arch.cube.quant_modes)?;
    let staged = if wrapped {
        set_registers(args, row_major, mode.scaling)?
    } else if args.flag() {
        return Err(args.unsupported("clipReluPre or eltWiseOp"));
    } else {
        None
    };
    let unset = |what: &str, setter: &str| {
        let problem = FaultKind::Uninitialized.because(format!("{} uses {what} that was never set", args.name));
        problem.help(format!("call {setter} first"))
    };
    let registers = &args.registers.cube;
    let matrices = if row_major { registers.matrices } else { Some(Matrices::ONE) };
    let matrices = matrices.ok_or_else(|| unset("an ndNum", "SetFixpipeNz2ndFlag"))?;
    if m * n == 0 || matrices.count == 0 {
        return Ok(None);
    }
    if !mode.conversions.contains(&(src.element, dst.element)) {
        let problem = args.unsupported(&format!("{} to {} with quantPre = {}", src.element, dst.element, mode.name));
        return Err(problem.help("quantPre is not deduced from the types: set the mode that converts them"));
    }
    if dst.space == Space::L1 && dst.element.bits() == 32 {
        return Err(args.unsupported(&format!("{} to L1, which takes only 8- and 16-bit types", dst.element)));
    }
    let scale = match (mode.scaling, staged) {
        (Scaling::None, _) => Scale::None,
        (Scaling::Uniform, _) => {
            let word = registers.scale.ok_or_else(|| unset("a scale", "SetFixpipePreQuantFlag"))?;
            Scale::Uniform(ScaleWord::new(word, src.element)?)
        }
        (Scaling::PerColumn, Some(address)) => Scale::PerColumn(Space::L1, address),
        (Scaling::PerColumn, None) => {
            Scale::PerColumn(Space::Fb, registers.scale_table.ok_or_else(|| unset("a table", "SetFixPipeConfig"))?)
        }
    };
    args.within("dstStride", dst_units, 1..=u32::MAX.into())?;
    if channel_split && (row_major || dst.element != Element::F32 || unit_flag != UnitFlag::Off) {
        return Err(args.unsupported("a channel split, except for float to NZ with no unit flag"));
    }
    let unit = if channel_split { 8 } else { 16 };
    if !row_major {
        args.aligned(&dst, BLOCK)?;
        if !n.is_multiple_of(unit) {
            let message = format!("{} to NZ needs nSize to be a multiple of {unit}, not {n}", args.name);
            return Err(FaultKind::Misaligned.because(message));
        }
    }
    let strip = (!row_major).then_some(if dst.element.bits() == 8 { 32 } else { unit as u8 });
    let dst_stride = if row_major { dst.element.bytes_of(dst_units) } else { dst_units * BLOCK };
    let (atomic, overflow) = (args.is_atomic(&dst)?, args.registers.overflow);
    let fixpipe = Fixpipe {
        dst,
        src,
        m,
        n,
        src_stride,
        dst_stride,
        strip,
        matrices,
        scale,
        relu,
        unit_flag,
        atomic,
        overflow,
        wrapped,
    };
    if overwrites_itself(&fixpipe) {
        let help = if matrices.count > 1 { "dstStride or dstNdStride is too small" } else { "dstStride is too small" };
        return Err(args.overlapping(&format!("writes some bytes of {} twice", dst.space)).help(help));
    }
    if unit_flag != UnitFlag::Off && !fixpipe.in_line() {
        return Err(args.not_modelled("the unit flag and gaps between its matrices in L0C"));
    }
    Ok(Some((pipe, Op::Fixpipe(fixpipe))))
}

/// Does what CANN's Fixpipe does before it moves data. Returns where in L1 it was given a scale for each column.
fn set_registers(args: &mut Arguments<'_>, row_major: bool, scaling: Scaling) -> Checked<Option<u64>> {
    let (matrices, scale) = (Matrices::decode(args)?, args.word());
    let scales = args.flag().then(|| args.tensor_in("scales", &[Space::L1])).transpose()?;
    if scales.is_some() && !matches!(scaling, Scaling::PerColumn) {
        return Err(args.unsupported("a tensor of scales with this quantPre").help("the device would store nothing"));
    }
    let registers = &mut args.registers.cube;
    if row_major {
        registers.matrices = Some(matrices);
    }
    if matches!(scaling, Scaling::Uniform) {
        registers.scale = Some(scale);
    }
    if scales.is_some() {
        // It stages them in FB, in pieces, and leaves the register at the last.
        registers.scale_table = None;
    }
    Ok(scales.map(|scales| scales.address))
}

fn overwrites_itself(fixpipe: &Fixpipe) -> bool {
    let &Fixpipe { m, n, dst, dst_stride, .. } = fixpipe;
    let (pieces, elements) = fixpipe.strip.map(u64::from).map_or((m, n), |width| (n.div_ceil(width), m * width));
    if pieces > 1 && dst_stride < dst.element.bytes_of(elements) {
        return true;
    }
    // The parts are evenly spaced, so if any two meet then the first meets one.
    let mut regions = fixpipe.parts().map(|part| fixpipe.destination(&part));
    regions.next().is_some_and(|first| regions.any(|other| first.overlap(&other).is_some()))
}
