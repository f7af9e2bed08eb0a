//! Which lanes of which repeats an instruction works on.

use std::ops::Range;

use super::Function;
use super::lanes::Lanes;
use crate::hardware::{BLOCK, Pipe, Space};
use crate::instructions::{Arguments, Decoded, Op};
use crate::report::Checked;
use crate::{FaultKind, Region};

/// The first `lanes` lanes, as a set.
#[inline]
pub(super) fn first(lanes: u64) -> u128 {
    u128::MAX.checked_shr(128 - lanes as u32).unwrap_or(0)
}

/// One past the highest lane of a set.
#[inline]
pub(super) fn reach(set: u128) -> u64 {
    u64::from(128 - set.leading_zeros())
}

pub(super) fn members(set: u128) -> impl Iterator<Item = u64> {
    (0..reach(set)).filter(move |lane| set >> lane & 1 != 0)
}

/// A set's runs of neighbouring lanes.
pub(super) fn runs(mut set: u128) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let start = u64::from((set != 0).then(|| set.trailing_zeros())?);
        let end = start + u64::from((set >> start).trailing_ones());
        set &= !first(end);
        Some(start..end)
    })
}

/// A mask as the call gave it. The header's `sim::Cover` is the other end.
#[derive(Clone, Copy)]
pub(super) struct Cover {
    pub form: Form,
    pub low: u64,
    high: u64,
    pub repeats: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// So many elements, with no gaps.
    Count,
    /// The first lanes of each repeat.
    Lanes,
    Bits,
    /// So many elements, at the call's strides.
    Counter,
    LanesAsCounter,
}

impl Cover {
    pub fn read(args: &mut Arguments<'_>) -> Checked<Self> {
        use Form::*;
        let form = *args.choice("the mask's form", &[Count, Lanes, Bits, Counter, LanesAsCounter])?;
        Ok(Self { form, low: args.word(), high: args.word(), repeats: args.word() })
    }

    /// `full` is the lanes of a repeat. The count form makes `operands` dense. `None` covers nothing.
    pub fn resolve(self, full: u64, operands: &mut [Lanes], args: &mut Arguments<'_>) -> Checked<Option<Mask>> {
        self.resolve_up_to(u8::MAX.into(), full, operands, args)
    }

    /// The same for a library function, which may take more repeats than an instruction.
    pub fn resolve_up_to(
        self,
        most_repeats: u64,
        full: u64,
        operands: &mut [Lanes],
        args: &mut Arguments<'_>,
    ) -> Checked<Option<Mask>> {
        let Self { form, low, high, repeats } = self;
        if form == Form::Count {
            for operand in operands {
                (operand.block_stride, operand.repeat_stride) = (BLOCK as u32, operand.element.bytes_of(full) as u32);
            }
        }
        let set = match form {
            Form::LanesAsCounter if low > 1 => {
                let message = format!("{}: in counter mode, a mask of {low} lanes counts as that many bits", args.name);
                let help = "call SetMaskNorm() first, or give the count to SetVectorMask and use isSetMask = false";
                return Err(FaultKind::FieldRange.because(message).help(help));
            }
            Form::Count | Form::Counter | Form::LanesAsCounter => {
                let field = if form == Form::Count { "the count" } else { "the mask, in counter mode," };
                args.within(field, low, 0..=i32::MAX as u64)?;
                return Ok((low > 0).then(|| Mask::new(low.div_ceil(full), first(full), low % full)));
            }
            Form::Lanes => {
                if let Err(excess) = args.within("mask", low, 0..=full) {
                    if low > i32::MAX as u64 {
                        return Err(excess);
                    }
                    args.warning = Some(excess.help(format!("the device works on only {full} lanes of each repeat")));
                }
                first(low.min(full))
            }
            Form::Bits => (u128::from(high) << 64 | u128::from(low)) & first(full),
        };
        if repeats > most_repeats {
            return Err(args.out_of_range(
                "repeatTimes",
                if most_repeats == 255 { 8 } else { 32 },
                repeats,
                0..=most_repeats,
            ));
        }
        Ok((set != 0 && repeats > 0).then(|| Mask::new(repeats, set, 0)))
    }
}

/// Never empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask {
    /// As two words, since a `u128` would make every instruction larger.
    lanes: [u64; 2],
    repeats: u32,
    /// The lanes of the last repeat, if a count ends inside it, and else 0.
    tail: u8,
}

impl Mask {
    fn new(repeats: u64, set: u128, tail: u64) -> Self {
        Self { lanes: [set as u64, (set >> 64) as u64], repeats: repeats as u32, tail: tail as u8 }
    }

    #[inline]
    pub fn repeats(&self) -> u64 {
        self.repeats.into()
    }

    /// The lanes of one repeat.
    #[inline]
    pub fn of(&self, repeat: u64) -> u128 {
        if self.tail != 0 && repeat + 1 == self.repeats() {
            first(self.tail.into())
        } else {
            u128::from(self.lanes[1]) << 64 | u128::from(self.lanes[0])
        }
    }

    /// Each repeat, with its lanes.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (u64, u128)> {
        (0..self.repeats()).map(|repeat| (repeat, self.of(repeat)))
    }

    /// Splits some repeats into at most two ranges whose repeats have the same lanes.
    pub fn uniform(&self, repeats: Range<u64>) -> impl Iterator<Item = (Range<u64>, u128)> {
        let split = repeats.end.min(self.repeats() - u64::from(self.tail != 0)).max(repeats.start);
        [repeats.start..split, split..repeats.end]
            .into_iter()
            .filter(|part| !part.is_empty())
            .map(|part| (part.clone(), self.of(part.start)))
    }

    /// The bytes of an operand that some repeats cover.
    #[inline]
    pub fn regions_of(&self, operand: &Lanes, repeats: Range<u64>, mut visit: impl FnMut(Region)) {
        let full = reach(self.of(0));
        let dense = u64::from(operand.block_stride) == BLOCK
            && u64::from(operand.repeat_stride) == operand.element.bytes_of(full);
        if self.tail != 0 && dense && repeats == (0..self.repeats()) {
            let count = (self.repeats() - 1) * full + u64::from(self.tail);
            return visit(Region::contiguous(operand.address.into(), operand.element.bytes_of(count)));
        }
        for (part, set) in self.uniform(repeats) {
            runs(set).for_each(|run| operand.regions(part.clone(), run, &mut visit));
        }
    }

    #[inline]
    pub fn regions(&self, operand: &Lanes, visit: impl FnMut(Region)) {
        self.regions_of(operand, 0..self.repeats(), visit);
    }

    pub fn collect(&self, operand: &Lanes, repeats: Range<u64>) -> Vec<Region> {
        let mut regions = Vec::new();
        self.regions_of(operand, repeats, |region| regions.push(region));
        regions
    }

    /// The bytes from an operand's first to the end of its last block.
    pub fn span(&self, operand: &Lanes) -> Region {
        let start = u64::from(operand.address);
        Region::contiguous(start, operand.block_address(self.repeats() - 1, 7) + BLOCK - start)
    }

    /// Whether there are too many repeats to look at one by one. Unless they stand still, they also overrun UB.
    pub fn is_vast(&self, args: &Arguments<'_>) -> bool {
        self.repeats() > args.arch.memory(Space::Ub).bytes / BLOCK
    }
}

/// The header keeps the mask register, so a setter only takes the scalar unit's time.
pub(super) fn decode_setter(_: Function, args: &mut Arguments<'_>) -> Decoded {
    args.field("len", 32, i32::MAX as u64)?;
    Ok(Some((Pipe::S, Op::Configure)))
}
