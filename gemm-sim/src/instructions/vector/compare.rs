//! Compare and CompareScalar, which give a bit for each lane.
//!
//! Dirt goes by bytes, and kernels must round a comparison up to whole repeats. So that the lanes past a ragged end do
//! not spoil those before it, a byte of the result is dirty only if all eight of its lanes are.

use std::cmp::Ordering;

use super::lanes::{Lanes, Repeat, check_feedback, check_types, full_repeat, operand, ub};
use super::mask::{Cover, Form, Mask, members};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::{LocalMemory, number};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Less,
    Greater,
    Equal,
    AtMost,
    AtLeast,
    Unequal,
}

impl Relation {
    /// `None` is a comparison with NaN.
    fn holds(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::Unequal, |order| match self {
            Self::Less => order.is_lt(),
            Self::Greater => order.is_gt(),
            Self::Equal => order.is_eq(),
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Unequal => order.is_ne(),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Compare {
    relation: Relation,
    /// `None` is the comparison register.
    dst: Option<u32>,
    a: Lanes,
    /// `None` is `scalar`.
    b: Option<Lanes>,
    scalar: u32,
    mask: Mask,
}

impl Compare {
    fn bytes_per_repeat(&self) -> u64 {
        full_repeat(self.a.element) / 8
    }

    fn written(&self, repeats: u64) -> Option<Region> {
        self.dst.map(|dst| Region::contiguous(dst.into(), repeats * self.bytes_per_repeat()))
    }
}

impl VectorOp for Compare {
    fn function(&self) -> Function {
        if self.b.is_some() { Function::Compare } else { Function::CompareScalar }
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        for source in [self.a].iter().chain(&self.b) {
            self.mask.regions(source, |region| touch(Use::Read, region));
        }
        self.written(self.mask.repeats()).into_iter().for_each(|region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (mut a, mut b) = (Repeat::splat(0), Repeat::splat(self.scalar));
        let order = |(a, b): (u32, u32)| match self.a.element.float() {
            Some(float) => number::widen(a, float).partial_cmp(&number::widen(b, float)),
            None => Some((a as i32).cmp(&(b as i32))),
        };
        for (repeat, set) in self.mask.iter() {
            a.load(local, &self.a, repeat, set);
            self.b.inspect(|source| b.load(local, source, repeat, set));
            let mut bytes = [None; 16];
            for lane in members(set) {
                if let Some(pair) = a.lane(lane).zip(b.lane(lane)) {
                    *bytes[lane as usize / 8].get_or_insert(0) |=
                        u8::from(self.relation.holds(order(pair))) << (lane % 8);
                }
            }
            let Some(dst) = self.dst else {
                local.vector.comparison = bytes;
                continue;
            };
            let start = u64::from(dst) + repeat * self.bytes_per_repeat();
            for (address, byte) in (start..start + self.bytes_per_repeat()).zip(bytes) {
                local.set_element(ub(address), 1, byte.map(u64::from));
            }
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        self.mask.repeats() as f64
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    use Relation::*;
    let relation = *args.choice("the CMPMODE", &[Less, Greater, Equal, AtMost, AtLeast, Unequal])?;
    let (to_ub, dst, of_tensors) = (args.flag(), operand(args)?, function == Function::Compare);
    let a = Lanes::read(args, if of_tensors { 8 } else { 16 }, 8)?;
    let (b, scalar) = if of_tensors { (Lanes::read(args, 8, 8)?, 0) } else { (a, args.word() as u32) };
    check_types(function, a.element, a.element, args)?;
    if a.element.float().is_none() && (relation != Equal || !to_ub) {
        return Err(args.unsupported(&format!("{} except with CMPMODE::EQ, into a tensor", a.element)));
    }
    let (cover, full, mut sources) = (Cover::read(args)?, full_repeat(a.element), [a, b]);
    let Some(mask) = cover.resolve(full, &mut sources, args)? else { return Ok(None) };
    if cover.form == Form::Count && !cover.low.is_multiple_of(full) {
        let (name, count) = (args.name, cover.low);
        let message = format!("{name}: the count is {count}, so the device would skip the last {}", count % full);
        return Err(FaultKind::Misaligned.because(message).help(format!("round it up to a multiple of {full}")));
    }
    let [a, b] = sources;
    let compare =
        Compare { relation, dst: to_ub.then_some(dst.address as u32), a, b: of_tensors.then_some(b), scalar, mask };
    for source in &sources {
        check_feedback(&mask, source, |repeats| compare.written(repeats).into_iter().collect(), args)?;
    }
    compare.issue()
}
