//! Copy in counter mode, where the mask counts the elements of each repeat. Other copies are element-wise.

use super::lanes::{Lanes, overlap};
use super::mask::Cover;
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::{BLOCK, Space};
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::LocalMemory;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowCopy {
    dst: Lanes,
    src: Lanes,
    repeats: u64,
    /// May be more than an ordinary repeat has.
    lanes: u64,
}

impl VectorOp for RowCopy {
    fn function(&self) -> Function {
        Function::Copy
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        self.src.regions(0..self.repeats, 0..self.lanes, |region| touch(Use::Read, region));
        self.dst.regions(0..self.repeats, 0..self.lanes, |region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        for repeat in 0..self.repeats {
            for lane in 0..self.lanes {
                let bits = self.src.get(local, repeat, lane);
                self.dst.set(local, repeat, lane, bits);
            }
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        self.repeats as f64 * (self.dst.element.bytes_of(self.lanes) as f64 / timing.vector_rate).ceil()
    }
}

pub(super) fn decode(dst: Lanes, src: Lanes, cover: Cover, args: &mut Arguments<'_>) -> Decoded {
    let Cover { low: lanes, repeats, .. } = cover;
    args.within("the mask, in counter mode,", lanes, 0..=args.arch.memory(Space::Ub).bytes / dst.element.bytes())?;
    args.within("repeatTimes", repeats, 0..=255)?;
    if lanes == 0 || repeats == 0 {
        return Ok(None);
    }
    if lanes > dst.element.per_block() {
        args.within("dstStride", u64::from(dst.block_stride) / BLOCK, 1..=65535)?;
    }
    let regions = |operand: &Lanes, repeats| {
        let mut regions = Vec::new();
        operand.regions(repeats, 0..lanes, |region| regions.push(region));
        regions
    };
    // As for other copies, a repeat may be in place, but must not read an earlier one's output.
    let clashes = |&repeat: &u64| {
        let coincide =
            dst.block_address(repeat, 0) == src.block_address(repeat, 0) && dst.block_stride == src.block_stride;
        overlap(&regions(&src, repeat..repeat + 1), &regions(&dst, 0..repeat + u64::from(!coincide)))
    };
    if overlap(&regions(&src, 0..repeats), &regions(&dst, 0..repeats))
        && let Some(repeat) = (0..repeats).find(clashes)
    {
        return Err(args.overlapping(&format!("reads in repeat {repeat} bytes that it also writes")));
    }
    RowCopy { dst, src, repeats, lanes }.issue()
}
