//! Brcb.

use super::lanes::{Lanes, check_types, full_repeat, operand, ub};
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::BLOCK;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::LocalMemory;

/// Each repeat spreads eight elements from `src` on over eight blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Brcb {
    dst: Lanes,
    src: u64,
    repeats: u64,
}

impl Brcb {
    fn source(&self) -> Region {
        Region::contiguous(self.src, self.repeats * 8 * self.dst.element.bytes())
    }

    fn destinations(&self, visit: impl FnMut(Region)) {
        self.dst.regions(0..self.repeats, 0..full_repeat(self.dst.element), visit);
    }
}

impl VectorOp for Brcb {
    fn function(&self) -> Function {
        Function::Brcb
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        touch(Use::Read, self.source());
        self.destinations(|region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let size = self.dst.element.bytes();
        for index in 0..8 * self.repeats {
            let to = ub(self.dst.block_address(index / 8, index % 8));
            let bits = local.element(ub(self.src + index * size), size);
            local.fill(to..to + 32, size, bits);
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        self.repeats as f64
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let brcb = Brcb { dst: Lanes::read(args, 16, 16)?, src: operand(args)?.address, repeats: args.u8("repeatTimes")? };
    check_types(function, brcb.dst.element, brcb.dst.element, args)?;
    args.within("dstBlkStride", u64::from(brcb.dst.block_stride) / BLOCK, 1..=65535)?;
    let mut in_place = false;
    brcb.destinations(|region| in_place |= region.overlap(&brcb.source()).is_some());
    if in_place {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    if brcb.repeats > 0 { brcb.issue() } else { Ok(None) }
}
