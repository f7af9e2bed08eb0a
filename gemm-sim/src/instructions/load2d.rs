//! LoadData in its 2D form, LoadDataWithTranspose and LoadDataWithSparse: whole fractals, or transposed squares of them.

use bytemuck::Pod;

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{BLOCK, FRACTAL, Pipe, Space};
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Data, Global, LocalMemory, dirty_runs, local, moves};
use crate::{FaultKind, Region};

/// Each repeat reads `fractals` adjacent fractals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load2d {
    pub dst: Tensor,
    pub src: Tensor,
    pub repeats: u64,
    /// 2 for a transposed square of 8- or 32-bit elements, 4 for one of 4-bit elements, else 1.
    pub fractals: u64,
    pub src_stride: u64,
    pub dst_stride: u64,
    /// From a repeat's first output fractal to its next.
    pub dst_fractal_stride: u64,
    pub transpose: bool,
    /// The first repeat reads the source's last fractal.
    pub descending: bool,
    /// Where in L1 a sparse B's indices are, at two bits for each byte.
    pub indices: Option<u32>,
}

impl Load2d {
    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.fractals * FRACTAL, self.repeats, self.src_stride)
    }

    /// One output fractal of every repeat.
    pub fn destination(&self, part: u64) -> Region {
        Region::strided(self.dst.address + part * self.dst_fractal_stride, FRACTAL, self.repeats, self.dst_stride)
    }
}

impl DataOp for Load2d {
    fn name(&self) -> &'static str {
        "LoadData"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, self.src.space, self.source());
        if let Some(indices) = self.indices {
            let bytes = self.repeats * FRACTAL / 4;
            touch(Use::Read, Space::L1, Region::contiguous(indices.into(), bytes));
            touch(Use::Write, Space::Index, Region::contiguous(self.dst.address / 4, bytes));
        }
        (0..self.fractals).for_each(|part| touch(Use::Write, self.dst.space, self.destination(part)));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        move_fractals(self, data.local, data.gm);
        if let Some(indices) = self.indices {
            let (to, from) =
                (local::offset(Space::Index, self.dst.address / 4), local::offset(Space::L1, indices.into()));
            data.local.copy_blocks(to, from, (self.repeats * FRACTAL / 4) as usize);
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        match self.src.space {
            Space::Gm => Cost::Read(Transfer::new(self.source(), &self.src, false)),
            _ => Cost::Cycles(timing.cycles_into(self.dst.space, self.repeats * self.fractals * FRACTAL)),
        }
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, src, pipe) = args.path(args.arch.paths.load_2d)?;
    args.aligned(&src, BLOCK)?;
    let start = args.u16("startIndex")? * FRACTAL;
    let mut load = Load2d {
        dst,
        src,
        repeats: args.u8("repeatTimes")?,
        fractals: 1,
        src_stride: args.u16("srcStride")? * FRACTAL,
        dst_stride: (1 + args.u16("dstGap")?) * FRACTAL,
        dst_fractal_stride: 0,
        transpose: args.flag(),
        // CANN passes addrMode on for this path alone.
        descending: args.flag() && dst.space == Space::L1,
        indices: None,
    };
    let start = if args.arch.copies.emulates_load_2d { emulated_start(&load, start, args)? } else { start };
    let back = if load.descending { load.repeats.saturating_sub(1) * load.src_stride } else { 0 };
    args.within("srcStride * (repeatTimes - 1), going down from startIndex,", back / FRACTAL, 0..=start / FRACTAL)?;
    load.src.address = src.address.saturating_add(start - back);
    if src.element == Element::I4 && src.space == Space::Gm {
        return Err(args.unsupported("int4b_t in GM").help("load it through an int8_t view"));
    }
    if load.transpose && (src.element.bits() != 16 || src.space != Space::L1) {
        return Err(args
            .unsupported(&format!("ifTranspose for {} in {}: it is for 16-bit types in L1", src.element, src.space))
            .help("transpose int8_t with LoadDataWithTranspose, and float with the 3D LoadData"));
    }
    Ok((load.repeats > 0).then_some((pipe, Op::Load2d(load))))
}

/// CANN passes `startIndex` on as a `kStartPosition`, which counts source strides, or else drops it.
fn emulated_start(load: &Load2d, start: u64, args: &mut Arguments<'_>) -> Checked<u64> {
    let advice = "index the source tensor instead, or use LoadData2DParamsV2";
    if load.src.space == Space::Gm {
        return Err(args.not_modelled("LoadData2DParams from GM on this architecture").help("use LoadData2DParamsV2"));
    }
    if load.src.element.small().is_some() || load.src.element.bits() == 4 {
        return Err(args.unsupported(&format!("{} with LoadData2DParams", load.src.element)));
    }
    if start > 0 && load.transpose && load.dst.space == Space::L0B {
        return Err(args
            .unsupported("a startIndex when it transposes to L0B, and the device would ignore it")
            .help(advice));
    }
    let scaled = start / FRACTAL * load.src_stride;
    if scaled != start {
        let message = "LoadData: on this architecture startIndex counts source strides, and not fractals";
        args.warning = Some(FaultKind::FieldRange.because(message).help(advice));
    }
    Ok(scaled)
}

pub(super) fn decode_transposed(args: &mut Arguments<'_>) -> Decoded {
    let (dst, mut src, pipe) = args.path(args.arch.paths.load_transposed)?;
    let fractals = match src.element.bits() {
        16 => 1,
        8 | 32 if src.element.small().is_none() => 2,
        4 if dst.space == Space::L0B && !args.arch.copies.emulates_load_2d => 4,
        _ => return Err(args.unsupported(&format!("{} to {}", src.element, dst.space))),
    };
    src.address += args.u16("startIndex")? * fractals * FRACTAL;
    let load = Load2d {
        dst,
        src,
        repeats: args.u8("repeatTimes")?,
        fractals,
        src_stride: args.u16("srcStride")? * fractals * FRACTAL,
        dst_stride: (1 + args.u16("dstGap")?) * FRACTAL,
        dst_fractal_stride: (1 + args.u16("dstFracGap")?) * FRACTAL,
        transpose: true,
        descending: false,
        indices: None,
    };
    if (1..fractals).any(|part| load.destination(0).overlap(&load.destination(part)).is_some()) {
        return Err(args.overlapping("writes some fractals twice").help("dstGap and dstFracGap must keep them apart"));
    }
    Ok((load.repeats > 0).then_some((pipe, Op::Load2d(load))))
}

pub(super) fn decode_sparse(args: &mut Arguments<'_>) -> Decoded {
    args.has_sparse()?;
    let (dst, mut src) = (args.tensor_in("destination", &[Space::L0B])?, args.tensor_in("source", &[Space::L1])?);
    let indices = args.tensor_in("indices", &[Space::L1])?;
    if (src.element, indices.element) != (Element::I8, Element::U8) {
        return Err(args.unsupported(&format!("{} with indices of {}", src.element, indices.element)));
    }
    let start = args.u16("startIndex")? * FRACTAL;
    src.address += start;
    let load = Load2d {
        dst,
        src,
        repeats: args.u8("repeatTimes")?,
        fractals: 1,
        src_stride: FRACTAL,
        dst_stride: FRACTAL,
        dst_fractal_stride: 0,
        transpose: false,
        descending: false,
        indices: Some((indices.address + start / 4).try_into().unwrap_or(u32::MAX)),
    };
    Ok((load.repeats > 0).then_some((Pipe::Mte1, Op::Load2d(load))))
}

fn move_fractals(load: &Load2d, local: &mut LocalMemory, gm: &Global<'_>) {
    let to = |repeat: usize| local::at(&load.dst) + repeat * load.dst_stride as usize;
    if load.src.space == Space::Gm {
        let to = |repeat| to(if load.descending { load.repeats as usize - 1 - repeat } else { repeat });
        return gm.read(load.src.address, |view| {
            for repeat in 0..load.repeats {
                let range = to(repeat as usize)..to(repeat as usize) + 512;
                view.read(load.src.address + repeat * load.src_stride, &mut local.bytes[range.clone()]);
                local.mark(range, true);
            }
            dirty_runs(view, load.src.address, 512, load.repeats, load.src_stride, |repeat, run| {
                local.mark(to(repeat) + run.start..to(repeat) + run.end, false);
            });
        });
    }
    for repeat in 0..load.repeats as usize {
        let from = local::at(&load.src) + repeat * load.src_stride as usize;
        let outputs = [to(repeat), to(repeat) + load.dst_fractal_stride as usize];
        match (load.transpose, load.src.element.bits()) {
            (false, _) => local.copy_fractal(to(repeat), from),
            (_, 16) => transpose::<u16, 256>(local, &outputs[..1], from),
            (_, 8) => transpose::<u8, 1024>(local, &outputs, from),
            // The two fractals lie side by side, so the square is four of 8 x 8.
            (_, 32) => {
                (0..4).for_each(|at| transpose::<u32, 64>(local, &[outputs[at % 2] + at / 2 * 256], from + at * 256))
            }
            (_, 4) => transpose_nibbles(local, to(repeat), load.dst_fractal_stride as usize, from),
            (_, bits) => unreachable!("decoding refuses to transpose {bits}-bit elements"),
        }
    }
}

/// Transposes 64 x 64 four-bit elements into four fractals. A byte is defined if both of its halves were.
pub(super) fn transpose_nibbles(local: &mut LocalMemory, to: usize, fractal_stride: usize, from: usize) {
    if local.is_clean(from, 2048) {
        let (lines, _) = local.bytes.as_chunks_mut::<32>();
        let square: [[u8; 32]; 64] = std::array::from_fn(|row| lines[from / 32 + row]);
        for column in 0..64 {
            let nibble = |row: usize| square[row][column / 2] >> (column % 2 * 4) & 15;
            let line = (to + column / 16 * fractal_stride) / 32 + column % 16;
            lines[line] = std::array::from_fn(|pair| nibble(2 * pair) | nibble(2 * pair + 1) << 4);
            local.defined[line] = u32::MAX;
        }
        return;
    }
    for (column, pair) in (0..64).flat_map(|column| (0..32).map(move |pair| (column, pair))) {
        let nibble = |row: usize| Some(local.element(from + 32 * row + column / 2, 1)? >> (column % 2 * 4) & 15);
        let byte = nibble(2 * pair).zip(nibble(2 * pair + 1)).map(|(low, high)| low | high << 4);
        local.set_element(to + column / 16 * fractal_stride + column % 16 * 32 + pair, 1, byte);
    }
}

/// Transposes the square of `N` elements at `from`, whose lines are blocks, and splits it evenly among `outputs`.
#[inline(always)]
pub(super) fn transpose<T: Pod, const N: usize>(local: &mut LocalMemory, outputs: &[usize], from: usize) {
    let (size, side, part) = (size_of::<T>(), N.isqrt(), N * size_of::<T>() / outputs.len());
    let clean = local.is_clean(from, N * size);
    let halves = [outputs[0], outputs.get(1).copied().unwrap_or(outputs[0] + part / 2)].map(|half| half / 32);
    if clean && moves::transpose(local.bytes.as_chunks_mut().0, size, from / 32, halves) {
        return outputs.iter().for_each(|to| local.defined[to / 32..][..part / 32].fill(u32::MAX));
    }
    let mut square = [T::zeroed(); N];
    square.copy_from_slice(bytemuck::cast_slice(&local.bytes[from..from + N * size]));
    // Each perfect shuffle rotates the bits of an index by one, and compiles to vector instructions on any CPU.
    for _ in 0..side.ilog2() {
        let unshuffled = square;
        for (index, pair) in square.as_chunks_mut().0.iter_mut().enumerate() {
            *pair = [unshuffled[index], unshuffled[index + N / 2]];
        }
    }
    for (index, (&to, bytes)) in outputs.iter().zip(bytemuck::cast_slice(&square).chunks_exact(part)).enumerate() {
        local.bytes[to..to + part].copy_from_slice(bytes);
        if clean {
            local.defined[to / 32..][..part / 32].fill(u32::MAX);
            continue;
        }
        for line in 0..part / 32 {
            let column = index * part / 32 + line;
            let bits = |row: usize| {
                (local.defined[from / 32 + row] >> (column * size) & local::low_bits(size)) << (row * size)
            };
            local.defined[to / 32 + line] = (0..side).fold(0, |word, row| word | bits(row));
        }
    }
}
