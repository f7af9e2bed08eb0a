//! The values of the element-wise instructions, except Cast.

use super::Function::{self, *};
use super::element_wise::ElementWise;
use super::lanes::{Repeat, full_repeat, ub};
use super::mask::{members, reach};
use crate::element::{Element, Float, Kind};
use crate::values::{LocalMemory, Overflow, Rounding, number};

pub(super) fn execute(op: &ElementWise, local: &mut LocalMemory) {
    if matches!(op.function, And | Or | Not) {
        return bitwise(op, local);
    }
    let from = op.sources[0].element;
    let (mut a, mut b, mut old) = (Repeat::splat(op.scalar), Repeat::splat(op.scalar), Repeat::splat(0));
    let flush = |values: &mut Repeat, lanes| {
        if let Some(float) = from.float().filter(|_| op.flushes) {
            values.map(lanes, |bits| number::flush(bits, float));
        }
    };
    for (repeat, set) in op.mask.iter() {
        let lanes = reach(set) as usize;
        for (operand, source) in [&mut a, &mut b].into_iter().zip(op.sources()) {
            operand.load(local, source, repeat, set);
            flush(operand, lanes);
        }
        if op.function.reads_destination() {
            old.load(local, &op.dst, repeat, set);
        }
        a.dirty |= b.dirty | old.dirty;
        match (op.function, from.kind()) {
            (Duplicate | Copy, _) => {}
            (CreateVecIndex, _) => ramp(op, &mut a.bits[..lanes], repeat * full_repeat(from)),
            (_, Kind::Float(Float::F32)) => float_lanes(op, &mut a, &b.bits, &mut old, lanes),
            (_, Kind::Float(float @ (Float::F16 | Float::Bf16))) => {
                let widen = |bits| number::widen(bits, float).to_bits();
                a.map(lanes, widen);
                float_lanes(op, &mut a, &b.bits.map(widen), &mut old, lanes);
            }
            (AddDeqRelu, _) => {
                integers(op, &mut a.bits[..lanes], &b.bits);
                let scale = number::widen(op.scalar, Float::F16);
                a.map(lanes, |sum| {
                    let negative = f64::from(sum as i32) * f64::from(scale) <= 0.0;
                    if negative { 0 } else { number::dequantize(sum as i32, scale, Float::F16, op.overflow) }
                });
            }
            (_, Kind::Signed | Kind::Unsigned) => integers(op, &mut a.bits[..lanes], &b.bits),
            (function, Kind::Small(_)) => unreachable!("no architecture lists {function:?} on {from}"),
        }
        flush(&mut a, lanes);
        a.store(local, &op.dst, repeat, set);
    }
}

/// These often combine Compare's results, so dirt stays in its own byte.
fn bitwise(op: &ElementWise, local: &mut LocalMemory) {
    for (repeat, set) in op.mask.iter() {
        for (lane, byte) in members(set).flat_map(|lane| (0..op.dst.element.bytes()).map(move |byte| (lane, byte))) {
            let [a, b] = op.sources.map(|source| local.element(ub(source.lane_address(repeat, lane) + byte), 1));
            let bits = match (op.function, a, b) {
                (Not, ..) => a.map(|a| !a),
                (And, Some(0), _) | (And, _, Some(0)) => Some(0),
                (And, ..) => a.zip(b).map(|(a, b)| a & b),
                (_, Some(0xff), _) | (_, _, Some(0xff)) => Some(0xff),
                _ => a.zip(b).map(|(a, b)| a | b),
            };
            local.set_element(ub(op.dst.lane_address(repeat, lane) + byte), 1, bits);
        }
    }
}

fn ramp(op: &ElementWise, lanes: &mut [u32], start: u64) {
    let element = op.dst.element;
    for (bits, index) in lanes.iter_mut().zip(start..) {
        *bits = match element.float() {
            Some(float) => number::narrow(number::widen(op.scalar, float) + index as f32, float, op.overflow),
            None => fit(number::integer(op.scalar.into(), element) + index as i64, element, op.overflow),
        };
    }
}

/// The sources are already `f32`. Leaves the result, in the destination's type, in `a`.
#[inline]
fn float_lanes(op: &ElementWise, a: &mut Repeat, b: &[u32], old: &mut Repeat, lanes: usize) {
    let (from, to) = (op.sources[0].element, op.dst.element);
    let round = |a: &mut Repeat, element: Element, overflow| match element.float() {
        Some(Float::F32) | None => {}
        Some(float) => {
            a.map(lanes, |bits| number::widen(number::narrow(f32::from_bits(bits), float, overflow), float).to_bits())
        }
    };
    if let Some(float) = to.float().filter(|_| op.function.reads_destination()) {
        // The manual's tables show the product rounded to the destination's type before the addition.
        old.map(lanes, |bits| number::widen(bits, float).to_bits());
        let (factor, term) =
            if matches!(op.function, Axpy | MulAddDst) { (b, &old.bits[..]) } else { (&old.bits[..], b) };
        floats(Mul, &mut a.bits[..lanes], factor);
        round(a, to, op.overflow);
        floats(if op.function == FusedMulAddRelu { AddRelu } else { Add }, &mut a.bits[..lanes], term);
    } else {
        floats(op.function, &mut a.bits[..lanes], b);
    }
    match to.float() {
        Some(Float::F32) => {}
        Some(float) => a.narrow(lanes, float, op.overflow),
        None => {
            round(a, from, Overflow::Keep);
            a.map(lanes, |bits| number::convert(bits, Element::F32, to, Rounding::NearestEven, op.overflow))
        }
    }
}

#[inline]
fn each(a: &mut [u32], b: &[u32], function: impl Fn(f32, f32) -> f32) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = number::canonical(function(f32::from_bits(*a), f32::from_bits(b))).to_bits();
    }
}

fn floats(function: Function, a: &mut [u32], b: &[u32]) {
    match function {
        Add | Adds => each(a, b, |a, b| a + b),
        Sub => each(a, b, |a, b| a - b),
        Mul | Muls | MulCast => each(a, b, |a, b| a * b),
        Div => each(a, b, |a, b| a / b),
        Max | Maxs => each(a, b, |a, b| extreme(a, b, true)),
        Min | Mins => each(a, b, |a, b| extreme(a, b, false)),
        Relu => each(a, b, |a, _| extreme(a, 0.0, true)),
        AddRelu | AddReluCast => each(a, b, |a, b| extreme(a + b, 0.0, true)),
        SubRelu | SubReluCast => each(a, b, |a, b| extreme(a - b, 0.0, true)),
        LeakyRelu => each(a, b, |a, slope| if a < 0.0 { a * slope } else { a }),
        Abs => each(a, b, |a, _| a.abs()),
        Exp => each(a, b, |a, _| libm::expf(a)),
        Ln => each(a, b, |a, _| libm::logf(a)),
        Sqrt => each(a, b, |a, _| a.sqrt()),
        Rsqrt => each(a, b, |a, _| (1.0 / f64::from(a).sqrt()) as f32),
        Reciprocal => each(a, b, |a, _| 1.0 / a),
        _ => unreachable!("no architecture lists {function:?} on floats"),
    }
}

/// The greater or the lesser; NaN wins, and -0 is less than +0.
#[inline]
pub(super) fn extreme(a: f32, b: f32, greatest: bool) -> f32 {
    match () {
        () if a.is_nan() || b.is_nan() => f32::NAN,
        () if a.total_cmp(&b).is_gt() == greatest => a,
        () => b,
    }
}

/// An integer result wraps, unless the core saturates.
#[inline]
fn fit(exact: i64, element: Element, overflow: Overflow) -> u32 {
    if overflow == Overflow::Saturate { number::saturate(exact, element) as u32 } else { exact as u32 }
}

fn integers(op: &ElementWise, a: &mut [u32], b: &[u32]) {
    let (from, to) = (op.sources[0].element, op.dst.element);
    let (signed, sign) = (from.kind() == Kind::Signed, 1 << (from.bits() - 1));
    let wrap = |exact| fit(exact, from, op.overflow);
    let relu = |exact| number::integer(wrap(exact).into(), from).max(0) as u32;
    for (a, &b) in a.iter_mut().zip(b) {
        let [x, y] = [*a, b].map(|bits| number::integer(bits.into(), from));
        *a = match op.function {
            Add | Adds | AddDeqRelu => wrap(x + y),
            Sub => wrap(x - y),
            Mul | Muls => wrap(x * y),
            Max | Maxs => x.max(y) as u32,
            Min | Mins => x.min(y) as u32,
            Relu => relu(x),
            AddRelu => relu(x + y),
            SubRelu => relu(x - y),
            AddReluCast => number::saturate((x + y).max(0), to) as u32,
            SubReluCast => number::saturate((x - y).max(0), to) as u32,
            // By the manual, a signed type keeps its sign bit.
            ShiftLeft if signed => (x << y & !sign | x & sign) as u32,
            ShiftLeft => (x << y) as u32,
            ShiftRight if signed && op.rounding == Rounding::NearestAway => ((x + (1 << y >> 1)) >> y) as u32,
            ShiftRight => (x >> y) as u32,
            function => unreachable!("no architecture lists {function:?} on integers"),
        };
    }
}
