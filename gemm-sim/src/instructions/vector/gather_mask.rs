//! GatherMask, which packs the lanes that a pattern of bits picks.

use super::gather::{SURVEY, unsurveyed};
use super::lanes::{Lanes, check_types, full_repeat, operand, ub};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::hardware::{BLOCK, Space};
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::LocalMemory;
use crate::{FaultKind, Region};

/// Strides of 0 could otherwise keep one instruction busy for minutes.
const MOST_LANES: u64 = 1 << 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct GatherMask {
    dst: u32,
    src: Lanes,
    pattern: Pattern,
    repeats: u64,
    /// May be more than an ordinary repeat has.
    lanes: u64,
    /// How many lanes it keeps. `None` is the survey, which counts them.
    kept: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
enum Pattern {
    /// The same byte throughout.
    Fixed(u8),
    Tensor {
        address: u32,
        repeat_stride: u32,
    },
}

impl GatherMask {
    fn picks(&self, local: &LocalMemory, repeat: u64, lane: u64) -> Checked<bool> {
        let byte = match self.pattern {
            Pattern::Fixed(byte) => byte.into(),
            Pattern::Tensor { address, repeat_stride } => {
                let address = u64::from(address) + repeat * u64::from(repeat_stride) + lane / 8;
                let message = || format!("GatherMask's pattern holds no defined value at UB address {address:#x}");
                local.element(ub(address), 1).ok_or_else(|| FaultKind::Uninitialized.because(message()))?
            }
        };
        Ok(byte >> (lane % 8) & 1 != 0)
    }
}

impl VectorOp for GatherMask {
    fn function(&self) -> Function {
        Function::GatherMask
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        if let Pattern::Tensor { address, repeat_stride } = self.pattern {
            touch(
                Use::Read,
                Region::strided(address.into(), self.lanes.div_ceil(8), self.repeats, repeat_stride.into()),
            );
        }
        if let Some(kept) = self.kept {
            self.src.regions(0..self.repeats, 0..self.lanes, |region| touch(Use::Read, region));
            touch(Use::Write, Region::contiguous(self.dst.into(), self.src.element.bytes_of(kept)));
        }
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (dst, size, full) = (u64::from(self.dst), self.src.element.bytes(), full_repeat(self.src.element));
        let (mut values, mut written) = (Vec::new(), 0);
        for repeat in 0..self.repeats {
            for lane in 0..self.lanes {
                if lane % full == 0 {
                    written = values.len() as u64 * size;
                }
                if !self.picks(local, repeat, lane)? {
                    continue;
                }
                if self.kept.is_some() && (dst..dst + written).contains(&self.src.lane_address(repeat, lane)) {
                    let message = format!("GatherMask reads in repeat {repeat} what it has already overwritten");
                    return Err(FaultKind::Race.because(message));
                }
                values.push(self.kept.and_then(|_| self.src.get(local, repeat, lane)));
            }
        }
        match self.kept {
            None => local.scalar = values.len() as u64,
            Some(kept) if kept != values.len() as u64 => return Err(unsurveyed(Function::GatherMask)),
            Some(_) => {
                (0..).zip(values).for_each(|(index, bits)| local.set_element(ub(dst + index * size), size, bits))
            }
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        let repeats = self.repeats * self.lanes.div_ceil(full_repeat(self.src.element));
        if self.answers() { 0.0 } else { 2.0 * repeats as f64 }
    }

    fn answers(&self) -> bool {
        self.kept.is_none()
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    const FIXED: [u8; 7] = [0x55, 0xaa, 0x11, 0x22, 0x44, 0x88, 0xff];
    let (kept, pattern, lanes) = (Some(args.word()).filter(|&kept| kept != SURVEY), args.word(), args.word());
    let (repeats, dst, src) = (args.u16("repeatTimes")?, operand(args)?, Lanes::read(args, 8, 16)?);
    check_types(function, src.element, src.element, args)?;
    let pattern = if pattern == 0 {
        let address = operand(args)?.address as u32;
        Pattern::Tensor { address, repeat_stride: (args.u8("src1RepeatStride")? * BLOCK) as u32 }
    } else {
        args.within("src1Pattern", pattern % 256, 1..=7)?;
        Pattern::Fixed(FIXED[pattern as usize % 256 - 1])
    };
    args.within("mask", lanes, 0..=args.arch.memory(Space::Ub).bytes / src.element.bytes())?;
    if repeats * lanes > MOST_LANES {
        return Err(args.not_modelled(&format!("more than {MOST_LANES} elements")));
    }
    // The kernel waits even for an empty survey.
    if repeats * lanes == 0 && kept.is_some() {
        return Ok(None);
    }
    GatherMask { dst: dst.address as u32, src, pattern, repeats, lanes, kept }.issue()
}
