//! Brcb.

use super::arguments::Arguments;
use super::lanes::{Lanes, check_type, lanes};
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::{Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, local};

/// Each repeat spreads eight elements from `src` on over eight blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Brcb {
    pub dst: Lanes,
    pub src: u64,
    pub repeats: u64,
}

impl Brcb {
    pub fn source(&self) -> Region {
        Region::contiguous(self.src, self.repeats * 8 * self.dst.element.bytes())
    }

    pub fn destinations(&self, visit: impl FnMut(Region)) {
        self.dst.regions(0, self.repeats, 8 * self.dst.element.per_block(), visit);
    }
}

impl DataOp for Brcb {
    fn name(&self) -> &'static str {
        "Brcb"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, Space::Ub, self.source());
        self.destinations(|region| touch(Use::Write, Space::Ub, region));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let size = self.dst.element.bytes();
        for index in 0..8 * self.repeats {
            let to = local::offset(Space::Ub, self.dst.block_address(index / 8, index % 8));
            let bits = data.local.element(local::offset(Space::Ub, self.src + index * size), size);
            data.local.fill(to..to + 32, size, bits);
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Cycles(self.repeats as f64)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, src) = (args.tensor_in("operands", &[Space::Ub])?, args.tensor_in("operands", &[Space::Ub])?);
    check_type(dst.element, args.arch.vector.broadcast_elements, args)?;
    let repeats = args.u8("repeatTimes")?;
    let (block_stride, repeat_stride) = (args.u16("dstBlkStride")?, args.u16("dstRepStride")?);
    args.within("dstBlkStride", block_stride, 1..=65535)?;
    let brcb = Brcb { dst: lanes(dst, block_stride, repeat_stride), src: src.address, repeats };
    let mut in_place = false;
    brcb.destinations(|region| in_place |= region.overlap(&brcb.source()).is_some());
    if in_place {
        return Err(args.overlapping("reads bytes that it also writes"));
    }
    Ok((repeats > 0).then_some((Pipe::V, Op::Brcb(brcb))))
}
