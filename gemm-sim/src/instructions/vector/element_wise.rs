//! The element-wise instructions: their operands and rules. `arithmetic` and `cast` compute them.

use super::lanes::{Lanes, check_overlap, check_types, full_repeat};
use super::mask::{Cover, Form, Mask};
use super::{Function, VectorOp, arithmetic, banks, cast, copy};
use crate::Region;
use crate::arch::Timing;
use crate::element::Element;
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::Checked;
use crate::values::{LocalMemory, Overflow, Rounding};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ElementWise {
    pub function: Function,
    pub dst: Lanes,
    /// Those that the function lacks repeat `dst`.
    pub sources: [Lanes; 2],
    pub mask: Mask,
    /// A scalar operand's bits, or those of SetDeqScale's half.
    pub scalar: u32,
    /// Cast's mode. ShiftRight has `Floor`, or `NearestAway` for `roundEn`.
    pub rounding: Rounding,
    pub overflow: Overflow,
    /// Whether subnormal operands and results are taken as 0.
    pub flushes: bool,
}

impl Function {
    /// The number of an element-wise function's source tensors.
    pub(super) fn arity(self) -> usize {
        match self {
            Self::Duplicate | Self::CreateVecIndex => 0,
            _ if (self as u8) < Self::Adds as u8 => 2,
            _ => 1,
        }
    }

    pub(super) fn reads_destination(self) -> bool {
        matches!(self, Self::Axpy | Self::MulAddDst | Self::FusedMulAdd | Self::FusedMulAddRelu)
    }
}

impl ElementWise {
    pub fn sources(&self) -> &[Lanes] {
        &self.sources[..self.function.arity()]
    }
}

impl VectorOp for ElementWise {
    fn function(&self) -> Function {
        self.function
    }

    /// A destination that is also read counts as written, which conflicts with everything that a read would.
    #[inline]
    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        for source in self.sources() {
            self.mask.regions(source, |region| touch(Use::Read, region));
        }
        self.mask.regions(&self.dst, |region| touch(Use::Write, region));
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        match self.function {
            Function::Cast => cast::execute(self, local),
            _ => arithmetic::execute(self, local),
        }
        Ok(())
    }

    #[inline]
    fn cycles(&self, timing: &Timing) -> f64 {
        use Function::*;
        let slow = timing.vector_rate / self.dst.element.bytes() as f64 / timing.slow_function_rate;
        let arithmetic = match self.function {
            Exp | Ln | Div | Sqrt => slow,
            Reciprocal if timing.has_slow_reciprocals => slow,
            Rsqrt if timing.has_slow_reciprocals => 2.0 * slow,
            // Three different operands cannot be read in one cycle.
            MulAddDst | FusedMulAdd | FusedMulAddRelu if !self.sources.contains(&self.dst) => 2.0,
            // CANN makes it of an addition, a cast and a maximum.
            AddDeqRelu => 3.0,
            _ => 1.0,
        };
        let operands = banks::cycles_per_repeat(&timing.ub_banks, &self.mask, &self.dst, self.sources());
        self.mask.repeats() as f64 * operands.max(arithmetic)
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    use Function::*;
    let (constant, option, arity) = (args.word(), args.word(), function.arity());
    let (block_bits, repeat_bits) = (if arity == 2 { 8 } else { 16 }, if function == Copy { 12 } else { 8 });
    let mut operands = [Lanes::read(args, block_bits, repeat_bits)?; 3];
    for source in &mut operands[1..=arity] {
        *source = Lanes::read(args, block_bits, repeat_bits)?;
    }
    let (to, from, cover) = (operands[0].element, operands[1].element, Cover::read(args)?);
    let rounding = if function == Cast {
        cast::rounding(from, to, option, args)?
    } else {
        check_types(function, to, from, args)?;
        if option == 0 { Rounding::Floor } else { Rounding::NearestAway }
    };
    if function == Copy && cover.form == Form::Counter {
        return copy::decode(operands[0], operands[1], cover, args);
    }
    if from == to && to.bits() == 8 && cover.form != Form::Count {
        return Err(args.unsupported(&format!("{to} with a mask and repeats")).help("give it a count"));
    }
    let full = full_repeat(if to.bits() > from.bits() { to } else { from });
    let Some(mask) = cover.resolve(full, &mut operands, args)? else { return Ok(None) };
    let scalar = match function {
        Cast | AddDeqRelu if (from, to) == (Element::I32, Element::F16) => cast::half_scale(constant, args)?,
        ShiftLeft | ShiftRight => args.within("the shift", constant, 0..=to.bits()).map(|()| constant as u32)?,
        _ => constant as u32,
    };
    if let Some(packed) = [from, to].into_iter().find(|element| element.bits() == 4) {
        cast::check_whole_bytes(&mask, packed, args)?;
    }
    let [dst, a, b] = operands;
    dst.check_destination(&mask, args)?;
    let overflow = match function {
        Cast => args.registers.conversion_overflow(to),
        _ => args.registers.arithmetic_overflow(to, &args.arch.vector),
    };
    let flushes = args.arch.vector.flushes_subnormals && matches!(function, Exp | Ln | Div | Sqrt | Rsqrt | Reciprocal);
    let op = ElementWise { function, dst, sources: [a, b], mask, scalar, rounding, overflow, flushes };
    for (index, src) in op.sources().iter().enumerate() {
        // The manual allows these to accumulate into their second source.
        let accumulates = index == 1
            && matches!(function, Add | Sub | Mul | Max | Min | AddRelu | SubRelu)
            && (dst.repeat_stride == 0 || src.repeat_stride == 0);
        check_overlap(&mask, &dst, src, accumulates, args)?;
    }
    op.issue()
}
