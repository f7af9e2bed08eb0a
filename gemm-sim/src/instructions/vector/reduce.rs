//! Reductions within a repeat: of each pair, of each block, or of all its lanes.

use std::ops::Range;

use super::arithmetic::extreme;
use super::lanes::{Lanes, Repeat, check_feedback, check_types, full_repeat, ub, unaligned_operand};
use super::mask::{Cover, Mask, first, members, runs};
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::element::Float;
use crate::hardware::BLOCK;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::{LocalMemory, Overflow, number};

/// A result's bits, and for a maximum or minimum the first index that has it. `None` is dirty.
pub(super) type Found = Option<(u32, u32)>;

/// How two values become one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fold {
    pub function: Function,
    pub float: Float,
    pub overflow: Overflow,
}

impl Fold {
    pub fn new(function: Function, src: &Lanes, args: &Arguments<'_>) -> Checked<Self> {
        check_types(function, src.element, src.element, args)?;
        let float = src.element.float().ok_or_else(|| args.not_modelled("integers"))?;
        Ok(Self { function, float, overflow: args.registers.overflow })
    }

    pub fn sums(&self) -> bool {
        use Function::*;
        matches!(self.function, WholeReduceSum | BlockReduceSum | PairReduceSum | ReduceSum)
    }

    pub fn join(&self, left: Found, right: Found) -> Found {
        use Function::*;
        let (left, right) = left.zip(right)?;
        let [a, b] = [left.0, right.0].map(|bits| number::widen(bits, self.float));
        if self.sums() {
            return Some((number::narrow(a + b, self.float, self.overflow), 0));
        }
        let greatest = matches!(self.function, WholeReduceMax | BlockReduceMax | ReduceMax);
        Some(if a.is_nan() || extreme(a, b, greatest).to_bits() == a.to_bits() { left } else { right })
    }

    /// Joins neighbours, then neighbouring results, and so on. `None` if no lane takes part.
    pub fn tree(&self, count: usize, leaf: impl Fn(usize) -> Option<Found>) -> Option<Found> {
        self.subtree(0..count.next_power_of_two(), &|index| if index < count { leaf(index) } else { None })
    }

    fn subtree(&self, range: Range<usize>, leaf: &impl Fn(usize) -> Option<Found>) -> Option<Found> {
        if range.len() == 1 {
            return leaf(range.start);
        }
        let middle = range.start + range.len() / 2;
        match (self.subtree(range.start..middle, leaf), self.subtree(middle..range.end, leaf)) {
            (Some(left), Some(right)) => Some(self.join(left, right)),
            (left, right) => left.or(right),
        }
    }

    /// Reduces the lanes of `set` that lie in `group`.
    pub fn lanes(&self, values: &Repeat, set: u128, group: Range<u64>) -> Option<Found> {
        let set = set & first(group.end) & !first(group.start);
        if set == 0 || set & values.dirty != 0 {
            return (set != 0).then_some(None);
        }
        // A saturating core takes NaN for 0 before it compares.
        let limit = |bits| number::narrow(number::widen(bits, self.float), self.float, self.overflow);
        if !self.sums() {
            let found = members(set).map(|lane| Some((limit(values.bits[lane as usize]), lane as u32)));
            return found.reduce(|best, next| self.join(best, next));
        }
        let lane = |index| group.start as usize + index;
        let leaf = |index| (set >> lane(index) & 1 != 0).then(|| Some((values.bits[lane(index)], 0)));
        self.tree((group.end - group.start) as usize, leaf).map(|sum| sum.map(|(bits, _)| (limit(bits), 0)))
    }
}

/// The header's `ReduceOrder`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Order {
    ValueIndex,
    IndexValue,
    Value,
    Index,
}

/// Each group of lanes gives one result, unless the mask leaves out all of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduce {
    fold: Fold,
    order: Order,
    group: u8,
    result_bytes: u8,
    dst: u32,
    dst_stride: u32,
    src: Lanes,
    mask: Mask,
}

impl Reduce {
    fn groups(&self) -> u64 {
        full_repeat(self.src.element) / u64::from(self.group)
    }

    fn destination(&self, repeat: u64, group: u64) -> u64 {
        u64::from(self.dst) + repeat * u64::from(self.dst_stride) + group * u64::from(self.result_bytes)
    }

    /// What the first `repeats` repeats write.
    fn written(&self, repeats: u64, mut visit: impl FnMut(Region)) {
        let lanes = u64::from(self.group);
        for (part, set) in self.mask.uniform(0..repeats) {
            let takes_part = |group| u128::from(set >> (group * lanes) & first(lanes) != 0);
            for run in runs((0..self.groups()).fold(0, |groups, group| groups | takes_part(group) << group)) {
                let (start, bytes) = (self.destination(part.start, run.start), u64::from(self.result_bytes));
                visit(Region::strided(
                    start,
                    (run.end - run.start) * bytes,
                    part.end - part.start,
                    self.dst_stride.into(),
                ));
            }
        }
    }
}

impl VectorOp for Reduce {
    fn function(&self) -> Function {
        self.fold.function
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        self.mask.regions(&self.src, |region| touch(Use::Read, region));
        self.written(self.mask.repeats(), |region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (lanes, width, mut values) = (u64::from(self.group), self.src.element.bits(), Repeat::splat(0));
        for (repeat, set) in self.mask.iter() {
            values.load(local, &self.src, repeat, set);
            for group in 0..self.groups() {
                let Some(found) = self.fold.lanes(&values, set, group * lanes..(group + 1) * lanes) else { continue };
                let bits = found.map(|(value, index)| match (u64::from(value), u64::from(index), self.order) {
                    (value, index, Order::ValueIndex) => value | index << width,
                    (value, index, Order::IndexValue) => index | value << width,
                    (value, _, Order::Value) => value,
                    (_, index, Order::Index) => index,
                });
                local.set_element(ub(self.destination(repeat, group)), self.result_bytes.into(), bits);
                if self.groups() == 1 && !self.fold.sums() {
                    let found = found.map(|(value, index)| (value, index + (repeat * lanes) as u32));
                    local.vector.extreme =
                        if repeat == 0 { found } else { self.fold.join(local.vector.extreme, found) };
                }
            }
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        // Groups of up to eight lanes go at full rate.
        self.mask.repeats() as f64 * if self.group > 8 { timing.reduction_cycles } else { 1.0 }
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    use Function::*;
    let order = *args.choice("the ReduceOrder", &[Order::ValueIndex, Order::IndexValue, Order::Value, Order::Index])?;
    let (dst, dst_stride, mut src) =
        (unaligned_operand(args)?, args.u16("dstRepStride")?, [Lanes::read(args, 16, 16)?]);
    let (fold, element) = (Fold::new(function, &src[0], args)?, src[0].element);
    check_types(function, dst.element, element, args)?;
    let full = full_repeat(element);
    let group = match function {
        PairReduceSum => 2,
        BlockReduceSum | BlockReduceMax | BlockReduceMin => element.per_block(),
        _ => full,
    };
    let result_bytes = match order {
        Order::ValueIndex | Order::IndexValue => 2 * element.bytes(),
        Order::Value => element.bytes(),
        Order::Index => 4,
    };
    let repeat_bytes = full / group * result_bytes;
    args.aligned(&dst, repeat_bytes.min(BLOCK))?;
    let Some(mask) = Cover::read(args)?.resolve(full, &mut src, args)? else { return Ok(None) };
    let reduce = Reduce {
        fold,
        order,
        group: group as u8,
        result_bytes: result_bytes as u8,
        dst: dst.address as u32,
        dst_stride: (dst_stride * repeat_bytes) as u32,
        src: src[0],
        mask,
    };
    let written = |repeats| {
        let mut regions = Vec::new();
        reduce.written(repeats, |region| regions.push(region));
        regions
    };
    check_feedback(&mask, &reduce.src, written, args)?;
    reduce.issue()
}
