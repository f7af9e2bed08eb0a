//! What the vector instructions share: operands in UB, taken one repeat at a time. A lane is dirty if any of its
//! inputs is.

use std::ops::Range;

use super::Function;
use super::mask::{Mask, first, members, reach};
use crate::Region;
use crate::element::{Element, Float, Kind};
use crate::hardware::{BLOCK, Space};
use crate::instructions::{Arguments, Tensor};
use crate::report::Checked;
use crate::values::{LocalMemory, Overflow, local, number};

/// The lanes of one repeat, which handles eight blocks of its widest operand.
pub(super) fn full_repeat(widest: Element) -> u64 {
    (8 * widest.per_block()).min(128)
}

/// Where a byte of UB is in [`LocalMemory`].
#[inline]
pub(super) fn ub(address: u64) -> usize {
    local::offset(Space::Ub, address)
}

pub(super) fn operand(args: &mut Arguments<'_>) -> Checked<Tensor> {
    args.tensor_in("operands", &[Space::Ub])
}

/// A tensor in UB that the caller checks for a finer alignment than a block's.
pub(super) fn unaligned_operand(args: &mut Arguments<'_>) -> Checked<Tensor> {
    let tensor = args.unaligned_tensor()?;
    if tensor.space == Space::Ub { Ok(tensor) } else { Err(args.misplaced("operands", &tensor, [Space::Ub].iter())) }
}

/// A vector operand in UB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    pub element: Element,
    pub address: u32,
    pub block_stride: u32,
    pub repeat_stride: u32,
}

impl Lanes {
    /// Reads a tensor and its two strides, whose fields have so many bits.
    pub(super) fn read(args: &mut Arguments<'_>, block_bits: u32, repeat_bits: u32) -> Checked<Self> {
        let Tensor { element, address, .. } = operand(args)?;
        let mut stride = |field, bits| args.field(field, bits, (1 << bits) - 1).map(|blocks| (blocks * BLOCK) as u32);
        let block_stride = stride("a block stride", block_bits)?;
        Ok(Self {
            element,
            address: address as u32,
            block_stride,
            repeat_stride: stride("a repeat stride", repeat_bits)?,
        })
    }

    #[inline]
    pub fn block_address(&self, repeat: u64, block: u64) -> u64 {
        u64::from(self.address) + repeat * u64::from(self.repeat_stride) + block * u64::from(self.block_stride)
    }

    #[inline]
    pub fn lane_address(&self, repeat: u64, lane: u64) -> u64 {
        let per_block = self.element.per_block();
        self.block_address(repeat, lane / per_block) + lane % per_block * self.element.bits() / 8
    }

    /// A lane's bits, if they are defined.
    #[inline]
    pub fn get(&self, local: &LocalMemory, repeat: u64, lane: u64) -> Option<u64> {
        local.element(ub(self.lane_address(repeat, lane)), self.element.bytes())
    }

    #[inline]
    pub fn set(&self, local: &mut LocalMemory, repeat: u64, lane: u64, bits: Option<u64>) {
        local.set_element(ub(self.lane_address(repeat, lane)), self.element.bytes(), bits);
    }

    /// The bytes of some lanes of some repeats.
    #[inline]
    pub fn regions(&self, repeats: Range<u64>, lanes: Range<u64>, mut visit: impl FnMut(Region)) {
        let (start, end) = (self.element.bytes_of(lanes.start), self.element.bytes_of(lanes.end));
        let mut rows = |offset, bytes| {
            let address = self.block_address(repeats.start, 0) + offset;
            visit(Region::strided(address, bytes, repeats.end - repeats.start, self.repeat_stride.into()));
        };
        match u64::from(self.block_stride) {
            BLOCK => rows(start, end - start),
            0 if end - start >= BLOCK => rows(0, BLOCK),
            stride => {
                for block in start / BLOCK..end.div_ceil(BLOCK) {
                    let (from, to) = (start.max(block * BLOCK), end.min((block + 1) * BLOCK));
                    rows(block * stride + from % BLOCK, to - from);
                }
            }
        }
    }

    /// Blocks of a destination must not land on each other.
    pub(super) fn check_destination(&self, mask: &Mask, args: &Arguments<'_>) -> Checked {
        if reach(mask.of(0)) <= self.element.per_block() {
            return Ok(());
        }
        args.within("dstBlkStride", u64::from(self.block_stride) / BLOCK, 1..=65535)
    }
}

/// Checks the types of an instruction's destination and source.
pub(super) fn check_types(function: Function, to: Element, from: Element, args: &Arguments<'_>) -> Checked {
    let unit = &args.arch.vector;
    if to != from {
        let known = (unit.conversions)(function).contains(&(from, to));
        return if known { Ok(()) } else { Err(args.unsupported(&format!("{from} to {to}"))) };
    }
    let legal = (unit.elements)(function);
    if legal.contains(&to) {
        return Ok(());
    }
    let names: Vec<_> = legal.iter().map(Element::to_string).collect();
    let may_exist = unit.has_more_integers && matches!(to.kind(), Kind::Signed | Kind::Unsigned);
    let problem = if may_exist { args.not_modelled(&to.to_string()) } else { args.unsupported(&to.to_string()) };
    Err(if names.is_empty() { problem } else { problem.help(format!("it takes {}", names.join(", "))) })
}

pub(super) fn overlap(first: &[Region], second: &[Region]) -> bool {
    first.iter().any(|one| second.iter().any(|other| one.overlap(other).is_some()))
}

/// Within a repeat, source and destination coincide or are disjoint; and unless the instruction `accumulates`, no
/// repeat reads an earlier one's output.
pub(super) fn check_overlap(mask: &Mask, dst: &Lanes, src: &Lanes, accumulates: bool, args: &Arguments<'_>) -> Checked {
    let dense =
        u64::from(dst.block_stride) == BLOCK && u64::from(dst.repeat_stride) >= dst.element.bytes_of(reach(mask.of(0)));
    if mask.span(dst).overlap(&mask.span(src)).is_none() || (dst == src && dense) || mask.is_vast(args) {
        return Ok(());
    }
    for repeat in 0..mask.repeats() {
        let read = mask.collect(src, repeat..repeat + 1);
        let last = reach(mask.of(repeat)) - 1;
        let end = |operand: &Lanes| operand.lane_address(repeat, last) + operand.element.bytes();
        // Widening from the upper part of the destination never overwrites a lane that is still to be read.
        let coincide = dst.block_stride == src.block_stride
            && if dst.element.bits() <= src.element.bits() {
                dst.block_address(repeat, 0) == src.block_address(repeat, 0)
            } else {
                u64::from(dst.block_stride) == BLOCK && end(src) >= end(dst)
            };
        if !coincide && overlap(&read, &mask.collect(dst, repeat..repeat + 1)) {
            return Err(args.overlapping(&format!("reads and writes partly the same bytes in repeat {repeat}")));
        }
        if !accumulates && overlap(&read, &mask.collect(dst, 0..repeat)) {
            return Err(args.overlapping(&format!("reads in repeat {repeat} what an earlier repeat writes")));
        }
    }
    Ok(())
}

/// For an output that is smaller than its input: no repeat reads what the repeats before it have `written`.
pub(super) fn check_feedback(
    mask: &Mask,
    src: &Lanes,
    written: impl Fn(u64) -> Vec<Region>,
    args: &Arguments<'_>,
) -> Checked {
    if mask.is_vast(args) || !overlap(&[mask.span(src)], &written(mask.repeats())) {
        return Ok(());
    }
    match (1..mask.repeats()).find(|&repeat| overlap(&mask.collect(src, repeat..repeat + 1), &written(repeat))) {
        Some(repeat) => Err(args.overlapping(&format!("reads in repeat {repeat} what an earlier repeat writes"))),
        None => Ok(()),
    }
}

/// One repeat of an operand of 8 to 32 bits: each lane's bits, and a bit for each lane that is dirty or masked out.
pub(super) struct Repeat {
    pub bits: [u32; 128],
    pub dirty: u128,
}

impl Repeat {
    pub fn splat(bits: u32) -> Self {
        Self { bits: [bits; 128], dirty: 0 }
    }

    #[inline]
    pub fn lane(&self, lane: u64) -> Option<u32> {
        (self.dirty >> lane & 1 == 0).then_some(self.bits[lane as usize])
    }

    pub fn load(&mut self, local: &LocalMemory, operand: &Lanes, repeat: u64, set: u128) {
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        let lanes = reach(set);
        self.dirty = first(lanes) & !set;
        for (block, bits) in self.bits[..(lanes as usize).next_multiple_of(c0)].chunks_exact_mut(c0).enumerate() {
            let at = ub(operand.block_address(repeat, block as u64));
            let bytes = &local.bytes[at..at + 32];
            match size {
                4 => bits[..8].copy_from_slice(bytemuck::cast_slice(bytes)),
                2 => bits
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, &from)| *to = u16::from_le_bytes(from).into()),
                1 => bits.iter_mut().zip(bytes).for_each(|(to, &from)| *to = from.into()),
                _ => unreachable!("a lane cannot hold {}", operand.element),
            }
            let dirt = !local.defined[at / 32];
            if dirt != 0 {
                let is_dirty = |lane: usize| dirt >> (lane * size) & local::low_bits(size) != 0;
                self.dirty |= (0..c0).fold(0, |set, lane| set | u128::from(is_dirty(lane)) << lane) << (block * c0);
            }
        }
    }

    #[inline]
    pub fn store(&self, local: &mut LocalMemory, operand: &Lanes, repeat: u64, set: u128) {
        let lanes = reach(set);
        if set != first(lanes) {
            return members(set).for_each(|lane| operand.set(local, repeat, lane, self.lane(lane).map(u64::from)));
        }
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        for (block, bits) in self.bits[..lanes as usize].chunks(c0).enumerate() {
            let at = ub(operand.block_address(repeat, block as u64));
            let bytes = &mut local.bytes[at..at + 32];
            match size {
                4 if bits.len() == 8 => bytes.copy_from_slice(bytemuck::cast_slice(bits)),
                4 => bytes.as_chunks_mut().0.iter_mut().zip(bits).for_each(|(to, from)| *to = from.to_le_bytes()),
                2 => bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(to, &from)| *to = (from as u16).to_le_bytes()),
                1 => bytes.iter_mut().zip(bits).for_each(|(to, &from)| *to = from as u8),
                _ => unreachable!("a lane cannot hold {}", operand.element),
            }
            local.defined[at / 32] |= local::low_bits(bits.len() * size);
            if self.dirty != 0 {
                for lane in (0..bits.len()).filter(|lane| self.dirty >> (block * c0 + lane) & 1 != 0) {
                    local.defined[at / 32] &= !(local::low_bits(size) << (lane * size));
                }
            }
        }
    }

    /// Rounds lanes of `f32` to the nearest even value of a 16-bit type.
    pub fn narrow(&mut self, lanes: usize, float: Float, overflow: Overflow) {
        let halves = &mut [0; 128][..lanes];
        self.map(lanes, |bits| number::canonical(f32::from_bits(bits)).to_bits());
        number::narrow_all(bytemuck::cast_slice(&self.bits[..lanes]), halves, float, overflow);
        self.bits.iter_mut().zip(halves).for_each(|(to, from)| *to = (*from).into());
    }

    #[inline]
    pub fn map(&mut self, lanes: usize, function: impl Fn(u32) -> u32) {
        self.bits[..lanes].iter_mut().for_each(|bits| *bits = function(*bits));
    }
}
