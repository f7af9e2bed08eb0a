//! DataCopy by count or by blocks, and DataCopyPad.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Registers, Tensor, Use};
use crate::arch::Timing;
use crate::element::{Element, Float};
use crate::hardware::{BLOCK, Pipe, Space};
use crate::memory::View;
use crate::report::Checked;
use crate::timing::Transfer;
use crate::values::{Combine, Data, Global, LocalMemory, Overflow, dirty_runs, local, number};
use crate::{FaultKind, Region};

/// DataCopy and DataCopyPad: `rows` bursts of `bytes` source bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockCopy {
    pub dst: Tensor,
    pub src: Tensor,
    pub rows: u64,
    pub bytes: u64,
    pub dst_stride: u64,
    pub src_stride: u64,
    /// What each burst covers at the destination: more than `bytes` when it is padded, or widened for BT.
    pub dst_bytes: u64,
    pub left_padding: u64,
    /// The padding's element, if it is defined.
    pub filler: Option<u64>,
    /// With no padding asked for, the device fills the last block with the burst's first element. A strict launch
    /// takes that for dirt, since a sum over it is wrong.
    pub repeats_first: bool,
    pub atomic: bool,
    pub combine: Combine,
    pub overflow: Overflow,
}

impl BlockCopy {
    /// A plain copy of nothing.
    pub fn between(dst: Tensor, src: Tensor) -> Self {
        Self {
            dst,
            src,
            rows: 0,
            bytes: 0,
            dst_stride: 0,
            src_stride: 0,
            dst_bytes: 0,
            left_padding: 0,
            filler: None,
            repeats_first: false,
            atomic: false,
            combine: Combine::Add,
            overflow: Overflow::Unset,
        }
    }

    pub fn source(&self) -> Region {
        Region::strided(self.src.address, self.bytes, self.rows, self.src_stride)
    }

    pub fn destination(&self) -> Region {
        Region::strided(self.dst.address, self.dst_bytes, self.rows, self.dst_stride)
    }
}

impl DataOp for BlockCopy {
    fn name(&self) -> &'static str {
        "DataCopy"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, self.src.space, self.source());
        touch(Use::store(self.atomic), self.dst.space, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let converted = self.src.element.float().filter(|_| self.src.element != self.dst.element);
        match (self.src.space, self.dst.space, converted) {
            (_, Space::Gm, _) => return store(self, data.local, data.gm),
            (Space::Gm, ..) => {
                data.gm.read(self.src.address, |view| load(self, data.local, view, data.gm.lenient_padding))
            }
            (.., Some(float)) => widen_bias(self, float, data.local),
            (.., None) => (0..self.rows).for_each(|row| {
                let to = local::at(&self.dst) + (row * self.dst_stride) as usize;
                data.local.copy_blocks(
                    to,
                    local::at(&self.src) + (row * self.src_stride) as usize,
                    self.bytes as usize,
                );
            }),
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        match (self.src.space, self.dst.space) {
            (Space::Gm, _) => Cost::Read(Transfer::new(self.source(), &self.src, false)),
            (_, Space::Gm) => Cost::Write(Transfer::new(self.destination(), &self.dst, self.atomic)),
            (_, to) => Cost::Cycles(timing.cycles_into(to, self.rows * self.dst_bytes.next_multiple_of(BLOCK))),
        }
    }
}

pub(super) fn decode_counted(args: &mut Arguments<'_>) -> Decoded {
    let (pipe, copy) = path(args)?;
    let unit = length_unit(args, copy.dst.space);
    // CANN goes by `sizeof`, so for int4b_t the count is of bytes.
    let element = copy.src.element;
    if element.small().is_some() && element.bits() == 4 {
        return Err(args.not_modelled(&format!("a count of {element}")).help("copy it through a uint8_t view"));
    }
    let bytes = element.bytes() * args.field("the count", 32, u64::from(u16::MAX) * unit / element.bytes())?;
    if !bytes.is_multiple_of(unit) {
        let dropped = bytes % unit;
        return Err(FaultKind::Misaligned
            .because(format!("DataCopy moves whole blocks of {unit} bytes, so it drops the last {dropped} of {bytes}"))
            .help("use DataCopyPad, or Nd2Nz towards L1"));
    }
    blocks(args, pipe, copy, [1, bytes / unit, 0, 0])
}

pub(super) fn decode_strided(args: &mut Arguments<'_>) -> Decoded {
    let (pipe, copy) = path(args)?;
    let fields =
        [args.field("blockCount", 16, 4095)?, args.u16("blockLen")?, args.u16("srcStride")?, args.u16("dstStride")?];
    blocks(args, pipe, copy, fields)
}

pub(super) fn decode_padded(args: &mut Arguments<'_>) -> Decoded {
    let (pipe, copy) = path(args)?;
    if [copy.dst, copy.src].iter().any(|tensor| !matches!(tensor.space, Space::Gm | Space::Ub)) {
        return Err(args.unsupported("a tensor in L1"));
    }
    if copy.src.element.small().is_some() {
        return Err(args.unsupported(&copy.src.element.to_string()).help("copy it through a uint8_t view"));
    }
    let size = copy.src.element.bytes();
    // With DataCopyParams, the record has a further word.
    let bits = if args.words.len() > 8 { 16 } else { 32 };
    let most = u64::MAX >> (64 - bits);
    let (rows, bytes) = (args.field("blockCount", 16, 4095)?, args.field("blockLen", bits, most.min((1 << 21) - 1))?);
    // One block has no gaps, and CATLASS leaves negative numbers there.
    let (bits, most) = if bits == 32 && args.arch.copies.has_long_strides { (64, (1 << 40) - 1) } else { (bits, most) };
    let mut gap = |field| if rows > 1 { args.field(field, bits, most) } else { Ok(args.word() & most) };
    let (src_gap, dst_gap) = (gap("srcStride")?, gap("dstStride")?);
    if !bytes.is_multiple_of(size) {
        let message = format!("DataCopyPad: blockLen counts bytes, and {bytes} is not a whole number of elements");
        return Err(FaultKind::Misaligned.because(message));
    }
    if copy.dst.space == Space::Gm {
        let src_stride = bytes.next_multiple_of(BLOCK) + src_gap * BLOCK;
        let copy = BlockCopy { rows, bytes, dst_bytes: bytes, src_stride, dst_stride: bytes + dst_gap, ..copy };
        return finish(pipe, copy, args);
    }
    let is_pad = args.flag();
    let left_padding = args.field("leftPadding", 8, BLOCK / size)? * size;
    let padding = left_padding + args.field("rightPadding", 8, BLOCK / size)? * size;
    if is_pad {
        args.registers.library.pad_value = Some(args.word());
    }
    let filler = args.registers.library.pad_value.filter(|_| padding > 0);
    let dst_bytes = (bytes + padding).next_multiple_of(BLOCK);
    let (src_stride, dst_stride) = (bytes + src_gap, dst_bytes + dst_gap * BLOCK);
    finish(
        pipe,
        BlockCopy {
            rows,
            bytes,
            dst_bytes,
            src_stride,
            dst_stride,
            left_padding,
            filler,
            repeats_first: padding == 0,
            ..copy
        },
        args,
    )
}

/// A copy of nothing between the record's two tensors, and the pipe of their path.
fn path(args: &mut Arguments<'_>) -> Checked<(Pipe, BlockCopy)> {
    let (dst, src) = (args.destination(args.arch.paths.copy)?, args.tensor()?);
    let Some(&(.., pipe)) = args.arch.paths.copy.iter().find(|&&(from, to, _)| (from, to) == (src.space, dst.space))
    else {
        return Err(match dst.space.home() {
            Some(_) => args.wrong_core(&dst.space.to_string()),
            None => args.unsupported(&format!("data from {} to {}", src.space, dst.space)),
        });
    };
    if dst.space.home().is_some() && args.topology.vectors < 2 {
        return Err(args.not_modelled("another core's memory in a 1:1 kernel, which has no direct path"));
    }
    let convertible = match dst.space {
        Space::Bt => args.arch.cube.biases.contains(&(src.element, dst.element)),
        Space::Fb => (src.element, dst.element) == (Element::U64, Element::U64),
        _ => src.element == dst.element,
    };
    if !convertible {
        return Err(args.unsupported(&format!("{} in {} to {} in {}", src.element, src.space, dst.element, dst.space)));
    }
    let atomic = args.combines(&dst)?;
    let Registers { combine, overflow, .. } = *args.registers;
    Ok((pipe, BlockCopy { atomic, combine, overflow, ..BlockCopy::between(dst, src) }))
}

/// The bytes that `blockLen` counts.
fn length_unit(args: &Arguments<'_>, to: Space) -> u64 {
    match to {
        Space::Bt => args.arch.cube.bias_block,
        Space::Fb => args.arch.memory(to).alignment,
        _ => BLOCK,
    }
}

fn blocks(
    args: &mut Arguments<'_>,
    pipe: Pipe,
    copy: BlockCopy,
    [rows, length, src_gap, dst_gap]: [u64; 4],
) -> Decoded {
    let BlockCopy { dst, src, .. } = copy;
    if matches!(dst.space, Space::Bt | Space::Fb) {
        if rows > 1 {
            return Err(
                args.not_modelled("a blockCount above 1 towards BT or FB, whose gaps the manual leaves unclear")
            );
        }
        let bytes = length * length_unit(args, dst.space);
        let dst_bytes = bytes * dst.element.bits() / src.element.bits();
        if !bytes.is_multiple_of(64) {
            let problem = FaultKind::Misaligned.because(format!("DataCopy to BT needs an even blockLen, not {length}"));
            // The manual asks that of every type, but CANN and CATLASS only of those that are not widened.
            if dst_bytes == bytes {
                return Err(problem);
            }
            args.warning = Some(problem);
        }
        return finish(pipe, BlockCopy { rows, bytes, dst_bytes, ..copy }, args);
    }
    if dst.space == Space::Ub || src.space == Space::Ub {
        args.aligned(&dst, dst.element.bytes())?;
        args.aligned(&src, src.element.bytes())?;
    }
    let (bytes, src_stride, dst_stride) = (length * BLOCK, (length + src_gap) * BLOCK, (length + dst_gap) * BLOCK);
    finish(pipe, BlockCopy { rows, bytes, dst_bytes: bytes, src_stride, dst_stride, ..copy }, args)
}

fn finish(pipe: Pipe, copy: BlockCopy, args: &Arguments<'_>) -> Decoded {
    if copy.rows == 0 || copy.bytes == 0 {
        return Ok(None);
    }
    // CANN's own reductions pack rows in place, where each row stays put or lands on bytes that were read already.
    let packs = |row: u64| {
        let (to, from) = (copy.dst.address + row * copy.dst_stride, copy.src.address + row * copy.src_stride);
        to == from || to + copy.bytes <= from
    };
    if copy.src.space == copy.dst.space
        && copy.source().overlap(&copy.destination()).is_some()
        && !(0..copy.rows).all(packs)
    {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    Ok(Some((pipe, Op::Copy(copy))))
}

fn load(copy: &BlockCopy, local: &mut LocalMemory, view: &View<'_>, lenient: bool) {
    let row_start = |row: usize| local::at(&copy.dst) + row * copy.dst_stride as usize;
    let (left, size) = (copy.left_padding as usize, copy.dst.element.bytes());
    for row in 0..copy.rows {
        let start = row_start(row as usize);
        let data = start + left..start + left + copy.bytes as usize;
        view.read(copy.src.address + row * copy.src_stride, &mut local.bytes[data.clone()]);
        if copy.dst_bytes > copy.bytes {
            local.fill(start..data.start, size, copy.filler);
            local.fill(data.end..start + copy.dst_bytes as usize, size, copy.filler);
        }
        local.mark(data, true);
    }
    dirty_runs(view, copy.src.address, copy.bytes, copy.rows, copy.src_stride, |row, run| {
        local.mark(row_start(row) + left + run.start..row_start(row) + left + run.end, false);
    });
    if lenient && copy.repeats_first && copy.dst_bytes > copy.bytes {
        for start in (0..copy.rows as usize).map(row_start) {
            local.fill(start + copy.bytes as usize..start + copy.dst_bytes as usize, size, local.element(start, size));
        }
    }
}

fn store(copy: &BlockCopy, local: &mut LocalMemory, gm: &Global<'_>) -> Checked {
    let (size, mut dirt) = (copy.src.element.bytes(), Vec::new());
    let ends =
        |row| (local::at(&copy.src) + (row * copy.src_stride) as usize, copy.dst.address + row * copy.dst_stride);
    for row in 0..copy.rows {
        let (from, to) = ends(row);
        if let Some(dirty) = local.first_dirty(from, copy.bytes as usize) {
            if !gm.takes_dirt(copy.destination(), copy.atomic) {
                let problem = |dirty: usize| gm.dirty_store("DataCopy", row, dirty as u64 / size, to + dirty as u64);
                let blocks = &local.defined[from / 32..(from + copy.bytes as usize).div_ceil(32)];
                if !gm.lenient_padding || copy.atomic || copy.src.space != Space::Ub {
                    return Err(problem(dirty));
                }
                if let Some(block) = blocks.iter().position(|&defined| defined == 0) {
                    return Err(problem(32 * block));
                }
                local.warning.get_or_insert_with(|| {
                    problem(dirty)
                        .help("it is the rest of a 32-byte block: DataCopyPad can store only the part that is computed")
                });
            }
            let is_dirty = |at: &u64| local.element(from + *at as usize, size).is_none();
            dirt.extend((0..copy.bytes).step_by(size as usize).filter(is_dirty).map(|at| to + at..to + at + size));
        }
    }
    let rows = (0..copy.rows).map(ends).map(|(from, to)| (to, &local.bytes[from..from + copy.bytes as usize]));
    gm.combine(copy.destination(), rows, copy.atomic.then_some((copy.combine, copy.dst.element, copy.overflow)), dirt)
}

fn widen_bias(copy: &BlockCopy, float: Float, local: &mut LocalMemory) {
    for index in 0..copy.bytes as usize / 2 {
        let half = local.element(local::at(&copy.src) + 2 * index, 2);
        let wide = half.map(|bits| number::widen(bits as u32, float).to_bits().into());
        local.set_element(local::at(&copy.dst) + 4 * index, 4, wide);
    }
}
