//! CastDeq from int16 to 8 bits, and the register that SetDeqScale sets.

use super::lanes::{Lanes, Repeat, check_overlap, check_types, full_repeat, ub};
use super::mask::{Cover, Mask, members};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::BLOCK;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::{LocalMemory, number};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug)]
pub(super) enum Scale {
    Half(u16),
    /// A float in the low half, a 9-bit offset from bit 37, and in bit 46 whether results are signed.
    Uniform(u64),
    /// The address of 16 such words, one for each lane of a block.
    Table(u32),
}

impl Scale {
    /// From the header's `sim::DeqScale`.
    pub fn from_word(word: u64) -> Option<Self> {
        match word >> 56 {
            1 => Some(Self::Half(word as u16)),
            2 => Some(Self::Uniform(word)),
            3 => Some(Self::Table(word as u32)),
            _ => None,
        }
    }
}

/// Each block of the source becomes half a block of the destination.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantize {
    /// With the source's type, so that its lanes lie in the same blocks.
    dst: Lanes,
    src: Lanes,
    mask: Mask,
    scale: Scale,
    upper_half: bool,
}

impl Quantize {
    fn destination(&self, repeat: u64, lane: u64) -> u64 {
        self.dst.block_address(repeat, lane / 16) + u64::from(self.upper_half) * BLOCK / 2 + lane % 16
    }
}

impl VectorOp for Quantize {
    fn function(&self) -> Function {
        Function::CastDeq
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        if let Scale::Table(address) = self.scale {
            touch(Use::Read, Region::contiguous(address.into(), 16 * 8));
        }
        self.mask.regions(&self.src, |region| touch(Use::Read, region));
        for (repeats, set) in self.mask.uniform(0..self.mask.repeats()) {
            for run in (0..8).flat_map(|block| super::mask::runs(set & 0xffff << (16 * block))) {
                let (start, rows) = (self.destination(repeats.start, run.start), repeats.end - repeats.start);
                touch(Use::Write, Region::strided(start, run.end - run.start, rows, self.dst.repeat_stride.into()));
            }
        }
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let words: [_; 16] = std::array::from_fn(|lane| match self.scale {
            Scale::Table(address) => local.element(ub(address.into()) + 8 * lane, 8),
            Scale::Uniform(word) => Some(word),
            Scale::Half(_) => None,
        });
        let mut values = Repeat::splat(0);
        for (repeat, set) in self.mask.iter() {
            values.load(local, &self.src, repeat, set);
            for lane in members(set) {
                let byte = values.lane(lane).zip(words[lane as usize % 16]).map(quantize);
                local.set_element(ub(self.destination(repeat, lane)), 1, byte);
            }
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        self.mask.repeats() as f64
    }
}

fn quantize((bits, word): (u32, u64)) -> u64 {
    // The hardware keeps 10 bits of the scale's mantissa.
    let (scale, offset) = (f32::from_bits(word as u32 & !0x1fff), (word << 18) as i64 >> 55);
    let product = (f32::from(bits as i16) * scale).round_ties_even() as i64;
    number::saturate(product.saturating_add(offset), if word >> 46 & 1 != 0 { Element::I8 } else { Element::U8 }) as u64
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let (scale, per_lane, upper_half) = (Scale::from_word(args.word()), args.flag(), args.flag());
    let (dst, src) = (Lanes::read(args, 16, 8)?, Lanes::read(args, 16, 8)?);
    check_types(function, dst.element, src.element, args)?;
    let scale = match (scale, per_lane) {
        (Some(scale @ Scale::Table(_)), true) | (Some(scale @ Scale::Uniform(_)), false) => scale,
        _ => {
            let arguments = if per_lane { "a tensor and a VdeqInfo" } else { "a scale, an offset and a sign" };
            let message = format!("CastDeq with isVecDeq = {per_lane} uses a scale that was never set");
            return Err(FaultKind::Uninitialized.because(message).help(format!("call SetDeqScale with {arguments}")));
        }
    };
    if matches!(scale, Scale::Table(address) if u64::from(address) % BLOCK != 0) {
        return Err(FaultKind::Misaligned.because("SetDeqScale's tensor does not start at a multiple of 32 bytes"));
    }
    let mut operands = [Lanes { element: src.element, ..dst }, src];
    let Some(mask) = Cover::read(args)?.resolve(full_repeat(src.element), &mut operands, args)? else {
        return Ok(None);
    };
    let [dst, src] = operands;
    dst.check_destination(&mask, args)?;
    check_overlap(&mask, &dst, &src, false, args)?;
    Quantize { dst, src, mask, scale, upper_half }.issue()
}
