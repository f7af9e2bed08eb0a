//! Vector instructions, one repeat at a time. A lane is dirty if any of its inputs is, and dirty lanes raise nothing.

use super::chip::{self, Chip};
use super::number;
use crate::element::{Element, Float, Kind};
use crate::hardware::Space;
use crate::report::Checked;
use crate::stream::{Brcb, Function, Lanes, Overflow, ReduceMax, Vector};

/// One repeat of one operand: each lane's bits, and a bit for each lane that is dirty.
struct Register {
    bits: [u32; 128],
    dirty: u128,
}

impl Register {
    fn splat(bits: u32) -> Self {
        Self { bits: [bits; 128], dirty: 0 }
    }

    fn load(&mut self, chip: &Chip, operand: &Lanes, repeat: u64, lanes: usize) {
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        self.dirty = 0;
        for (block, bits) in self.bits[..lanes.next_multiple_of(c0)].chunks_exact_mut(c0).enumerate() {
            let at = chip::offset(Space::Ub, operand.block_address(repeat, block as u64));
            let bytes = &chip.bytes[at..at + 32];
            match size {
                4 => bits[..8].copy_from_slice(bytemuck::cast_slice(bytes)),
                2 => bits
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(to, &from)| *to = u16::from_le_bytes(from).into()),
                _ => bits.iter_mut().zip(bytes).for_each(|(to, &from)| *to = from.into()),
            }
            let dirt = !chip.defined[at / 32];
            if dirt != 0 {
                let is_dirty = |lane: usize| dirt >> (lane * size) & chip::low_bits(size) != 0;
                self.dirty |= (0..c0).fold(0, |set, lane| set | u128::from(is_dirty(lane)) << lane) << (block * c0);
            }
        }
    }

    fn store(&self, chip: &mut Chip, operand: &Lanes, repeat: u64, lanes: usize) {
        let (size, c0) = (operand.element.bytes() as usize, operand.element.per_block() as usize);
        for (block, bits) in self.bits[..lanes].chunks(c0).enumerate() {
            let at = chip::offset(Space::Ub, operand.block_address(repeat, block as u64));
            let bytes = &mut chip.bytes[at..at + 32];
            match size {
                4 if bits.len() == 8 => bytes.copy_from_slice(bytemuck::cast_slice(bits)),
                4 => bytes.as_chunks_mut().0.iter_mut().zip(bits).for_each(|(to, from)| *to = from.to_le_bytes()),
                2 => bytes
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(to, &from)| *to = (from as u16).to_le_bytes()),
                _ => bytes.iter_mut().zip(bits).for_each(|(to, &from)| *to = from as u8),
            }
            chip.defined[at / 32] |= chip::low_bits(bits.len() * size);
            if self.dirty != 0 {
                for lane in (0..bits.len()).filter(|lane| self.dirty >> (block * c0 + lane) & 1 != 0) {
                    chip.defined[at / 32] &= !(chip::low_bits(size) << (lane * size));
                }
            }
        }
    }

    /// Replaces each lane, letting only clean lanes fail.
    #[inline]
    fn try_map(&mut self, lanes: usize, function: impl Fn(u32) -> Checked<u32>) -> Checked {
        for (lane, bits) in self.bits[..lanes].iter_mut().enumerate() {
            if self.dirty >> lane & 1 == 0 {
                *bits = function(*bits)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn map(&mut self, lanes: usize, function: impl Fn(u32) -> u32) {
        self.bits[..lanes].iter_mut().for_each(|bits| *bits = function(*bits));
    }
}

/// The greater or the lesser; NaN wins, and -0 is less than +0.
#[inline]
fn extreme(a: f32, b: f32, greatest: bool) -> f32 {
    match () {
        () if a.is_nan() || b.is_nan() => f32::NAN,
        () if a.total_cmp(&b).is_gt() == greatest => a,
        () => b,
    }
}

#[inline]
fn floats(a: &mut [u32], b: &[u32], function: impl Fn(f32, f32) -> f32) {
    for (a, &b) in a.iter_mut().zip(b) {
        *a = number::canonical(function(f32::from_bits(*a), f32::from_bits(b))).to_bits();
    }
}

fn float_arithmetic(function: Function, a: &mut [u32], b: &[u32]) {
    use Function::*;
    match function {
        Add | Adds => floats(a, b, |a, b| a + b),
        Sub => floats(a, b, |a, b| a - b),
        Mul | Muls => floats(a, b, |a, b| a * b),
        Div => floats(a, b, |a, b| a / b),
        Max | Maxs => floats(a, b, |a, b| extreme(a, b, true)),
        Min | Mins => floats(a, b, |a, b| extreme(a, b, false)),
        Relu => floats(a, b, |a, _| extreme(a, 0.0, true)),
        Abs => floats(a, b, |a, _| a.abs()),
        Exp => floats(a, b, |a, _| libm::expf(a)),
        Sqrt => floats(a, b, |a, _| a.sqrt()),
        Duplicate | Cast => {}
    }
}

fn integer_arithmetic(function: Function, element: Element, a: &mut [u32], b: &[u32]) {
    use Function::*;
    for (a, &b) in a.iter_mut().zip(b) {
        let [x, y] = [*a, b].map(|bits| number::sign_extend(bits, element));
        *a = match function {
            Add | Adds => x.wrapping_add(y),
            Sub => x.wrapping_sub(y),
            Mul | Muls => x.wrapping_mul(y),
            Max | Maxs => x.max(y),
            Min | Mins => x.min(y),
            Relu => x.max(0),
            Div | Abs | Exp | Sqrt | Duplicate | Cast => unreachable!("{function:?} is no integer arithmetic"),
        } as u32;
    }
}

pub(super) fn element_wise(vector: &Vector, chip: &mut Chip) -> Checked {
    let &Vector { function, rounding, overflow, .. } = vector;
    let (from, to) = (vector.sources[0].element, vector.dst.element);
    let (mut a, mut b) = (Register::splat(vector.scalar), Register::splat(vector.scalar));
    for repeat in 0..vector.repeats {
        let lanes = vector.lanes_of(repeat) as usize;
        for (register, source) in [&mut a, &mut b].into_iter().zip(&vector.sources).take(function.arity()) {
            register.load(chip, source, repeat, lanes);
        }
        a.dirty |= b.dirty;
        match (function, to.kind()) {
            (Function::Duplicate, _) => {}
            (Function::Cast, _) => a.try_map(lanes, |bits| number::convert(bits, from, to, rounding, overflow))?,
            (_, Kind::Float(Float::F32)) => float_arithmetic(function, &mut a.bits[..lanes], &b.bits),
            (_, Kind::Float(float @ (Float::F16 | Float::Bf16))) => {
                let widen = |bits| number::widen(bits, float).to_bits();
                a.map(lanes, widen);
                float_arithmetic(function, &mut a.bits[..lanes], &b.bits.map(widen));
                a.try_map(lanes, |bits| number::narrow(f32::from_bits(bits), float, overflow))?;
            }
            (_, Kind::Signed) => integer_arithmetic(function, to, &mut a.bits[..lanes], &b.bits),
            (_, Kind::Unsigned) => unreachable!("no architecture lists {function:?} on {to}"),
        }
        a.store(chip, &vector.dst, repeat, lanes);
    }
    Ok(())
}

pub(super) fn broadcast(brcb: &Brcb, chip: &mut Chip) {
    let size = brcb.dst.element.bytes();
    for index in 0..8 * brcb.repeats {
        let to = chip::offset(Space::Ub, brcb.dst.block_address(index / 8, index % 8));
        chip.fill(to..to + 32, size, chip.element(chip::offset(Space::Ub, brcb.src + index * size), size));
    }
}

pub(super) fn reduce_max(reduce: &ReduceMax, chip: &mut Chip) -> Checked {
    let (element, lanes, mut register) = (reduce.src.element, reduce.lanes as usize, Register::splat(0));
    for repeat in 0..reduce.repeats {
        register.load(chip, &reduce.src, repeat, lanes);
        let values = register.bits[..lanes].iter().map(|&bits| number::widen(bits, reduce.float));
        let greatest = values.fold(f32::NEG_INFINITY, |a, b| extreme(a, b, true));
        let clean = register.dirty << (128 - lanes) == 0;
        let bits = number::narrow(greatest, reduce.float, if clean { reduce.overflow } else { Overflow::Keep })?;
        let to = chip::offset(Space::Ub, reduce.dst + repeat * reduce.dst_stride);
        chip.set_element(to, element.bytes(), clean.then_some(bits.into()));
    }
    Ok(())
}
