//! ReduceSum, ReduceMax and ReduceMin over a whole tensor. The result goes to a register, and the header then records
//! its store. What the steps in between leave in the work tensor is undefined.

use super::lanes::{Lanes, Repeat, full_repeat, operand, ub};
use super::mask::{Cover, Form, Mask};
use super::reduce::Fold;
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::BLOCK;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::LocalMemory;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Total {
    fold: Fold,
    src: Lanes,
    mask: Mask,
    work: u32,
    /// None are used by the count form of ReduceSum, which adds up the repeats in order and not as a tree.
    work_bytes: u32,
}

impl VectorOp for Total {
    fn function(&self) -> Function {
        self.fold.function
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        self.mask.regions(&self.src, |region| touch(Use::Read, region));
        touch(Use::Write, Region::contiguous(self.work.into(), self.work_bytes.into()));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (element, mut values, mut results) = (self.src.element, Repeat::splat(0), Vec::new());
        for (repeat, set) in self.mask.iter() {
            values.load(local, &self.src, repeat, set);
            let start = (repeat * u64::from(self.src.repeat_stride) / element.bytes()) as u32;
            let found = self.fold.lanes(&values, set, 0..full_repeat(element)).flatten();
            results.push(found.map(|(value, lane)| (value, start + lane)));
        }
        let total = if self.work_bytes == 0 {
            results[1..].iter().fold(results[0], |sum, &next| self.fold.join(sum, next))
        } else {
            local.mark(ub(self.work.into())..ub(u64::from(self.work + self.work_bytes)), false);
            self.fold.tree(results.len(), |index| Some(results[index])).flatten()
        };
        if self.fold.sums() {
            local.vector.sum = total.map(|(value, _)| value);
        } else {
            local.vector.extreme = total;
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        let (repeats, full) = (self.mask.repeats(), full_repeat(self.src.element));
        let second_step = if self.work_bytes == 0 || repeats == 1 { 0 } else { repeats.div_ceil(full) };
        (repeats + second_step) as f64 * timing.reduction_cycles
    }
}

/// The first step leaves a value for each repeat, and for a maximum or minimum an index too. To find the index in the
/// end, each further step keeps its own results, from the next block on.
fn work_bytes(element: Element, repeats: u64, sums: bool, indexed: bool) -> u64 {
    let (mut end, mut results) = (0, if sums { repeats } else { 2 * repeats });
    while indexed && results > 2 {
        end += element.bytes_of(results).next_multiple_of(BLOCK);
        results = 2 * results.div_ceil(full_repeat(element));
    }
    end + element.bytes_of(results)
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let indexed = args.flag();
    let mut src = [Lanes::read(args, 16, 16)?];
    let (fold, cover, element) = (Fold::new(function, &src[0], args)?, Cover::read(args)?, src[0].element);
    let full = full_repeat(element);
    let Some(mask) = cover.resolve_up_to(u16::MAX.into(), full, &mut src, args)? else { return Ok(None) };
    let counted = cover.form == Form::Count;
    if counted && fold.sums() {
        return Total { fold, src: src[0], mask, work: 0, work_bytes: 0 }.issue();
    }
    // A count's last, partial repeat is reduced afterwards, in the same space.
    let repeats = if counted { (cover.low / full).max(1) } else { mask.repeats() };
    let work = operand(args)?.address as u32;
    Total { fold, src: src[0], mask, work, work_bytes: work_bytes(element, repeats, fold.sums(), indexed) as u32 }
        .issue()
}
