//! Fixpipe: L0C's 16-column strips to GM, with ReLU, scaling and rounding on the way.

use super::arguments::Arguments;
use super::mmad::{UnitFlag, unit_flag};
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::{Scaling, Timing};
use crate::element::{Float, Kind};
use crate::hardware::{BLOCK, Space};
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Data, Global, LocalMemory, Overflow, local, number};
use crate::{FaultKind, Region};

/// L0C to GM.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixpipe {
    pub dst: Tensor,
    pub src: Tensor,
    pub m: u64,
    pub n: u64,
    /// From one 16-column strip to the next.
    pub src_stride: u64,
    /// From row to row, or from strip to strip if `fractal`.
    pub dst_stride: u64,
    /// The output is NZ, not row-major.
    pub fractal: bool,
    pub scale: Scale,
    pub relu: bool,
    pub unit_flag: UnitFlag,
    pub atomic: bool,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scale {
    None,
    Uniform(f32),
    /// One 64-bit word a column, at this address of L1.
    PerColumn(u64),
}

impl Fixpipe {
    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.m * 64, self.n.div_ceil(16), self.src_stride)
    }

    pub fn destination(&self) -> Region {
        let size = self.dst.element.bytes();
        if self.fractal {
            Region::strided(self.dst.address, self.m * 16 * size, self.n / 16, self.dst_stride)
        } else {
            Region::strided(self.dst.address, self.n * size, self.m, self.dst_stride)
        }
    }
}

impl DataOp for Fixpipe {
    fn name(&self) -> &'static str {
        "Fixpipe"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, Space::L0C, self.source());
        if let Scale::PerColumn(address) = self.scale {
            touch(Use::Read, Space::L1, Region::contiguous(address, 8 * self.n));
        }
        touch(Use::store(self.atomic), Space::Gm, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        store(self, data.local, data.gm)
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Write(Transfer::new(self.destination(), &self.dst, self.atomic))
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, src, pipe) = args.path(args.arch.paths.fixpipe)?;
    let fractal = !args.flag();
    let (n, m) = (args.field("nSize", 16, 4095)?, args.field("mSize", 16, if fractal { 65535 } else { 8192 })?);
    let (src_rows, dst_units) = (args.u16("srcStride")?, args.field("dstStride", 32, u32::MAX.into())?);
    let (relu, unit_flag, matrices, channel_split) = (args.flag(), unit_flag(args)?, args.u16("ndNum")?, args.flag());
    if m * n * matrices == 0 {
        return Ok(None);
    }
    if dst.space == Space::L1 || matrices > 1 || channel_split {
        return Err(args.not_modelled("its destination in L1, an ndNum above 1, or isChannelSplit"));
    }
    let (mode, scale_word) = (args.choice("quantPre", args.arch.cube.quant_modes)?, args.word());
    if !mode.conversions.contains(&(src.element, dst.element)) {
        let problem = args.unsupported(&format!("{} to {} with quantPre = {}", src.element, dst.element, mode.name));
        return Err(problem.help("quantPre is not deduced from the types: set the mode that converts them"));
    }
    if dst.element.bits() == 8 {
        return Err(args.not_modelled("8-bit output"));
    }
    let scale = match mode.scaling {
        Scaling::None => Scale::None,
        Scaling::Uniform => Scale::Uniform(scale_of(scale_word)?),
        Scaling::PerColumn => Scale::PerColumn(args.tensor_in("scales", &[Space::L1])?.address),
    };
    args.within("dstStride", dst_units, 1..=u32::MAX.into())?;
    if fractal {
        args.aligned(&dst, BLOCK)?;
        if !n.is_multiple_of(16) {
            return Err(
                FaultKind::Misaligned.because(format!("Fixpipe to NZ needs nSize to be a multiple of 16, not {n}"))
            );
        }
    }
    let size = dst.element.bytes();
    let dst_stride = dst_units * if fractal { BLOCK } else { size };
    let (pieces, piece_bytes) = if fractal { (n / 16, m * 16 * size) } else { (m, n * size) };
    if pieces > 1 && dst_stride < piece_bytes {
        return Err(args.overlapping("writes some bytes of GM twice").help("dstStride is too small"));
    }
    let (src_stride, atomic, overflow) = (src_rows * 64, args.is_atomic(&dst)?, args.registers.overflow);
    let fixpipe = Fixpipe { dst, src, m, n, src_stride, dst_stride, fractal, scale, relu, unit_flag, atomic, overflow };
    Ok(Some((pipe, Op::Fixpipe(fixpipe))))
}

/// The factor in a Fixpipe scale word, which keeps 10 bits of an f32's mantissa.
fn scale_of(word: u64) -> Checked<f32> {
    let scale = f32::from_bits(word as u32 & !0x1fff);
    if !scale.is_normal() && scale != 0.0 {
        let problem = FaultKind::FieldRange.because(format!("Fixpipe: scale {word:#x} is infinite, NaN or subnormal"));
        return Err(problem.help("deqScalar has no default; set it to the bits of a float"));
    }
    if word >> 36 & 1 != 0 {
        return Err(FaultKind::NotModelled.because("the simulator does not model Fixpipe's shift before scaling"));
    }
    Ok(scale)
}

fn store(fixpipe: &Fixpipe, local: &LocalMemory, gm: &Global<'_>) -> Checked {
    let (n, size, element) = (fixpipe.n as usize, fixpipe.dst.element.bytes() as usize, fixpipe.dst.element);
    let scales = scales(fixpipe, local)?;
    let address = |row: u64, column: u64| match fixpipe.fractal {
        true => fixpipe.dst.address + column / 16 * fixpipe.dst_stride + (row * 16 + column % 16) * size as u64,
        false => fixpipe.dst.address + row * fixpipe.dst_stride + column * size as u64,
    };
    let (mut values, mut halves, mut dirt) = (vec![0u32; n], vec![0u16; n], Vec::new());
    // Converted first, so that other cores are not locked out of the allocation meanwhile.
    let mut tile = Vec::with_capacity(fixpipe.m as usize * n * size);
    for row in 0..fixpipe.m {
        for (strip, values) in (0..).zip(values.chunks_mut(16)) {
            let from = local::at(&fixpipe.src) + (strip * fixpipe.src_stride + row * 64) as usize;
            values.copy_from_slice(bytemuck::cast_slice(&local.bytes[from..from + 4 * values.len()]));
            if local.first_dirty(from, 4 * values.len()).is_none() {
                continue;
            }
            for lane in (0..values.len()).filter(|lane| local.element(from + 4 * lane, 4).is_none()) {
                let column = 16 * strip + lane as u64;
                if !gm.takes_dirt(fixpipe.destination(), fixpipe.atomic) {
                    return Err(gm.dirty_store("Fixpipe", row, column, address(row, column)));
                }
                dirt.push(address(row, column)..address(row, column) + size as u64);
                // Whatever it holds must not count as an overflow.
                values[lane] = 0;
            }
        }
        match fixpipe.src.element.kind() {
            Kind::Signed if fixpipe.relu => values.iter_mut().for_each(|value| *value = (*value as i32).max(0) as u32),
            Kind::Signed | Kind::Unsigned => {}
            Kind::Float(_) => {
                for value in &mut values {
                    let float = f32::from_bits(*value);
                    *value = if fixpipe.relu && float <= 0.0 { 0 } else { number::canonical(float).to_bits() };
                }
            }
        }
        let bytes: &[u8] = match element.kind() {
            Kind::Signed | Kind::Unsigned => bytemuck::cast_slice(&values),
            Kind::Float(Float::F32) => {
                if fixpipe.overflow != Overflow::Keep {
                    require_finite(bytemuck::cast_slice(&values), fixpipe.overflow)?;
                }
                bytemuck::cast_slice(&values)
            }
            Kind::Float(float @ (Float::F16 | Float::Bf16)) => {
                if scales.is_empty() {
                    number::narrow_all(bytemuck::cast_slice(&values), &mut halves, float, fixpipe.overflow)?;
                }
                for ((half, &value), &scale) in halves.iter_mut().zip(&values).zip(&scales) {
                    *half = number::dequantize(value as i32, scale, float, fixpipe.overflow)? as u16;
                }
                bytemuck::cast_slice(&halves)
            }
        };
        tile.extend_from_slice(bytes);
    }
    let pieces = (0..).zip(tile.chunks(n * size)).flat_map(|(row, bytes)| {
        let strips = (0..).zip(bytes.chunks(if fixpipe.fractal { 16 * size } else { bytes.len() }));
        strips.map(move |(strip, piece)| (address(row, 16 * strip), piece))
    });
    gm.store(fixpipe.destination(), pieces, fixpipe.atomic.then_some((element, fixpipe.overflow)), dirt)
}

/// The overflow mode governs Mmad too, but the manual does not say at which of its steps a sum is clamped.
fn require_finite(sums: &[f32], overflow: Overflow) -> Checked {
    let Some(sum) = sums.iter().find(|sum| !sum.is_finite()) else { return Ok(()) };
    let problem = match overflow {
        Overflow::Unset => {
            FaultKind::Overflow.because(format!("an Mmad result is {sum}, which the device may or may not clamp"))
        }
        _ => FaultKind::NotModelled.because(format!("the simulator does not model how Mmad clamps a result of {sum}")),
    };
    Err(problem.help("AscendCUtils::SetOverflow(1) keeps infinity and NaN"))
}

/// Each column's factor, or none at all.
fn scales(fixpipe: &Fixpipe, local: &LocalMemory) -> Checked<Vec<f32>> {
    match fixpipe.scale {
        Scale::None => Ok(Vec::new()),
        Scale::Uniform(scale) => Ok(vec![scale; fixpipe.n as usize]),
        Scale::PerColumn(address) => (0..fixpipe.n)
            .map(|column| match local.element(local::offset(Space::L1, address + 8 * column), 8) {
                Some(word) => scale_of(word),
                None => {
                    Err(FaultKind::Uninitialized.because(format!("Fixpipe: column {column}'s scale was never written")))
                }
            })
            .collect(),
    }
}
