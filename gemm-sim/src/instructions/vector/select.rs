//! Select. A lane takes the dirt of its bit and of the source that it picks, and not of the other.

use super::lanes::{Lanes, Repeat, check_overlap, check_types, full_repeat, operand, ub};
use super::mask::{Cover, Mask, members, reach};
use super::{Function, VectorOp};
use crate::Region;
use crate::arch::Timing;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::LocalMemory;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Select {
    dst: Lanes,
    /// Where the bits of all repeats follow each other. `None` is the comparison register, for every repeat alike.
    bits: Option<u32>,
    ones: Lanes,
    zeros: Otherwise,
    mask: Mask,
}

#[derive(Clone, Copy, Debug)]
enum Otherwise {
    Tensor(Lanes),
    Scalar(u32),
    /// The comparison register's first element.
    Register,
}

impl VectorOp for Select {
    fn function(&self) -> Function {
        Function::Select
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        if let Some(bits) = self.bits {
            let stride = full_repeat(self.dst.element) / 8;
            for (repeats, set) in self.mask.uniform(0..self.mask.repeats()) {
                let (start, rows) = (u64::from(bits) + repeats.start * stride, repeats.end - repeats.start);
                touch(Use::Read, Region::strided(start, reach(set).div_ceil(8), rows, stride));
            }
        }
        self.mask.regions(&self.ones, |region| touch(Use::Read, region));
        if let Otherwise::Tensor(zeros) = &self.zeros {
            self.mask.regions(zeros, |region| touch(Use::Read, region));
        }
        self.mask.regions(&self.dst, |region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let (register, full) = (local.vector.comparison, full_repeat(self.dst.element));
        let scalar = match self.zeros {
            Otherwise::Scalar(bits) => Some(bits),
            Otherwise::Tensor(_) | Otherwise::Register => super::registers::word(&register, self.dst.element.bytes()),
        };
        let (mut ones, mut zeros) = (Repeat::splat(0), Repeat::splat(scalar.unwrap_or(0)));
        zeros.dirty = if scalar.is_some() { 0 } else { u128::MAX };
        for (repeat, set) in self.mask.iter() {
            ones.load(local, &self.ones, repeat, set);
            if let Otherwise::Tensor(source) = &self.zeros {
                zeros.load(local, source, repeat, set);
            }
            for lane in members(set) {
                let byte = match self.bits {
                    Some(bits) => local.element(ub(u64::from(bits) + (repeat * full + lane) / 8), 1),
                    None => register[lane as usize / 8].map(u64::from),
                };
                let picked = byte.and_then(|byte| if byte >> (lane % 8) & 1 != 0 { &ones } else { &zeros }.lane(lane));
                ones.bits[lane as usize] = picked.unwrap_or(0);
                ones.dirty = ones.dirty & !(1 << lane) | u128::from(picked.is_none()) << lane;
            }
            ones.store(local, &self.dst, repeat, set);
        }
        Ok(())
    }

    fn cycles(&self, _: &Timing) -> f64 {
        self.mask.repeats() as f64
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    // By the header's `SELMODE` and `Selection::Otherwise`.
    let (mode, otherwise, scalar) = (args.field("the SELMODE", 8, 2)?, args.word(), args.word() as u32);
    if (mode == 1) == (otherwise == 0) {
        let what =
            if mode == 1 { "a second tensor in VSEL_TENSOR_SCALAR_MODE" } else { "a scalar in a mode for two tensors" };
        return Err(args.unsupported(what));
    }
    let bits = operand(args)?.address as u32;
    let mut operands = [Lanes::read(args, 8, 8)?, Lanes::read(args, 8, 8)?, Lanes::read(args, 8, 8)?];
    let element = operands[0].element;
    check_types(function, element, element, args)?;
    let Some(mask) = Cover::read(args)?.resolve(full_repeat(element), &mut operands, args)? else { return Ok(None) };
    let [dst, ones, second] = operands;
    dst.check_destination(&mask, args)?;
    check_overlap(&mask, &dst, &ones, false, args)?;
    let zeros = match otherwise {
        0 => check_overlap(&mask, &dst, &second, false, args).map(|()| Otherwise::Tensor(second))?,
        1 => Otherwise::Scalar(scalar),
        _ => Otherwise::Register,
    };
    Select { dst, bits: (mode != 0).then_some(bits), ones, zeros, mask }.issue()
}
