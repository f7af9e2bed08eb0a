//! The element-wise vector instructions.

use super::arguments::Arguments;
use super::lanes::{Lanes, REPEAT, Repeat, check_type, collect, extreme, lanes, overlap};
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::Region;
use crate::arch::Timing;
use crate::element::{Element, Float, Kind};
use crate::hardware::{BLOCK, Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory, Overflow, Rounding, number};

/// An element-wise instruction. The count form becomes dense repeats, of which the last may be short.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    pub function: Function,
    pub dst: Lanes,
    /// Only the first [`arity`](Function::arity) mean anything.
    pub sources: [Lanes; 2],
    pub repeats: u64,
    pub lanes: u64,
    pub last_lanes: u64,
    /// A scalar operand's bits.
    pub scalar: u32,
    pub rounding: Rounding,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Adds,
    Muls,
    Maxs,
    Mins,
    Abs,
    Relu,
    Exp,
    Sqrt,
    Duplicate,
    Cast,
}

impl Function {
    /// In the order of the header's `sim::Function`.
    pub const ALL: [Self; 16] = {
        use Function::*;
        [Add, Sub, Mul, Div, Max, Min, Adds, Muls, Maxs, Mins, Abs, Relu, Exp, Sqrt, Duplicate, Cast]
    };

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 16] = [
            "Add",
            "Sub",
            "Mul",
            "Div",
            "Max",
            "Min",
            "Adds",
            "Muls",
            "Maxs",
            "Mins",
            "Abs",
            "Relu",
            "Exp",
            "Sqrt",
            "Duplicate",
            "Cast",
        ];
        NAMES[self as usize]
    }

    /// The number of source tensors.
    pub fn arity(self) -> usize {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Max | Self::Min => 2,
            Self::Duplicate => 0,
            Self::Adds | Self::Muls | Self::Maxs | Self::Mins => 1,
            Self::Abs | Self::Relu | Self::Exp | Self::Sqrt | Self::Cast => 1,
        }
    }
}

impl Vector {
    pub fn lanes_of(&self, repeat: u64) -> u64 {
        if repeat + 1 == self.repeats { self.last_lanes } else { self.lanes }
    }

    pub fn regions(&self, operand: &Lanes, mut visit: impl FnMut(Region)) {
        if self.last_lanes == self.lanes {
            operand.regions(0, self.repeats, self.lanes, visit);
        } else {
            // Only the count form has a short last repeat, and it is dense.
            let count = (self.repeats - 1) * self.lanes + self.last_lanes;
            visit(Region::contiguous(operand.address.into(), operand.element.bytes_of(count)));
        }
    }
}

impl DataOp for Vector {
    fn name(&self) -> &'static str {
        self.function.name()
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        for source in &self.sources[..self.function.arity()] {
            self.regions(source, |region| touch(Use::Read, Space::Ub, region));
        }
        self.regions(&self.dst, |region| touch(Use::Write, Space::Ub, region));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        element_wise(self, data.local)
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        Cost::Cycles(match self.function {
            Function::Exp | Function::Div | Function::Sqrt => {
                self.repeats as f64 * timing.vector_rate / self.dst.element.bytes() as f64 / timing.slow_function_rate
            }
            _ => self.repeats as f64,
        })
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let function = *args.choice("the function", &Function::ALL)?;
    args.name = function.name();
    let (constant, repeating, count, repeats) = (args.word(), args.flag(), args.word(), args.u8("repeatTimes")?);
    let mut operand = || {
        let tensor = args.tensor_in("operands", &[Space::Ub])?;
        let field = "a block stride";
        let block_stride = if function.arity() == 2 { args.u8(field)? } else { args.u16(field)? };
        Checked::Ok(lanes(tensor, block_stride, args.u8("a repeat stride")?))
    };
    let mut dst = operand()?;
    let mut sources = [dst; 2];
    for source in &mut sources[..function.arity()] {
        *source = operand()?;
    }
    let rounding = match function {
        Function::Cast => cast_rounding(sources[0].element, dst.element, constant, args)?,
        _ => check_type(dst.element, (args.arch.vector.elements)(function), args).map(|()| Rounding::NearestEven)?,
    };
    let full = 8 * REPEAT / dst.element.bits().max(sources[0].element.bits());
    let (repeats, lanes, last_lanes) = if repeating {
        args.within("mask", count, 0..=full)?;
        if count > dst.element.per_block() {
            args.within("dstBlkStride", u64::from(dst.block_stride) / BLOCK, 1..=65535)?;
        }
        (repeats, count, count)
    } else {
        args.within("the count", count, 0..=i32::MAX as u64)?;
        for operand in sources.iter_mut().chain([&mut dst]) {
            (operand.block_stride, operand.repeat_stride) = (BLOCK as u32, operand.element.bytes_of(full) as u32);
        }
        (count.div_ceil(full), full, (count + full - 1) % full + 1)
    };
    if count == 0 || repeats == 0 {
        return Ok(None);
    }
    let (scalar, overflow) = (constant as u32, args.registers.overflow);
    let vector = Vector { function, dst, sources, repeats, lanes, last_lanes, scalar, rounding, overflow };
    (0..function.arity()).try_for_each(|source| check_overlap(&vector, source, args))?;
    Ok(Some((Pipe::V, Op::Vector(vector))))
}

fn cast_rounding(from: Element, to: Element, mode: u64, args: &Arguments<'_>) -> Checked<Rounding> {
    use Rounding::*;
    const MODES: [(&str, Rounding); 7] = [
        ("CAST_NONE", NearestEven),
        ("CAST_RINT", NearestEven),
        ("CAST_FLOOR", Floor),
        ("CAST_CEIL", Ceiling),
        ("CAST_ROUND", NearestAway),
        ("CAST_TRUNC", TowardZero),
        ("CAST_ODD", Odd),
    ];
    let Some(cast) = args.arch.vector.casts.iter().find(|cast| cast.from.contains(&from) && cast.to.contains(&to))
    else {
        return Err(args.not_modelled(&format!("{from} to {to}")));
    };
    let Some(legal) = &cast.modes else {
        return Err(args.unsupported(&format!("{from} to {to}")).help("convert in two steps, through float or half"));
    };
    args.within("the RoundMode", mode, 0..=6)?;
    let (name, rounding) = MODES[mode as usize];
    if legal.contains(&mode) {
        return Ok(rounding);
    }
    let help = format!("use {}", MODES[*legal.start() as usize].0);
    Err(args.unsupported(&format!("{name} from {from} to {to}")).help(help))
}

/// Within a repeat, source and destination coincide or are disjoint; and no repeat reads an earlier one's output.
fn check_overlap(vector: &Vector, index: usize, args: &Arguments<'_>) -> Checked {
    use Function::*;
    let (dst, src) = (&vector.dst, &vector.sources[index]);
    let end = |operand: &Lanes| operand.block_address(vector.repeats - 1, 7) + BLOCK;
    let apart = u64::from(src.address) >= end(dst) || u64::from(dst.address) >= end(src);
    let dense =
        u64::from(dst.block_stride) == BLOCK && u64::from(dst.repeat_stride) >= dst.element.bytes_of(vector.lanes);
    // The bounds check refuses a count that is too large to look at here.
    if apart || (dst == src && dense) || vector.repeats > args.arch.memory(Space::Ub).bytes / BLOCK {
        return Ok(());
    }
    // The manual allows these to accumulate into their second source.
    let accumulates = index == 1
        && matches!(vector.function, Add | Sub | Mul | Max | Min)
        && (dst.repeat_stride == 0 || src.repeat_stride == 0);
    for repeat in 0..vector.repeats {
        let read = collect(src, repeat, 1, vector.lanes_of(repeat));
        let coincide = dst.block_address(repeat, 0) == src.block_address(repeat, 0)
            && dst.block_stride == src.block_stride
            && dst.element.bits() <= src.element.bits();
        if !coincide && overlap(&read, &collect(dst, repeat, 1, vector.lanes_of(repeat))) {
            return Err(args.overlapping(&format!("reads and writes partly the same bytes in repeat {repeat}")));
        }
        if !accumulates && overlap(&read, &collect(dst, 0, repeat, vector.lanes)) {
            return Err(args.overlapping(&format!("reads in repeat {repeat} what an earlier repeat writes")));
        }
    }
    Ok(())
}

fn element_wise(vector: &Vector, local: &mut LocalMemory) -> Checked {
    let &Vector { function, rounding, overflow, .. } = vector;
    let (from, to) = (vector.sources[0].element, vector.dst.element);
    let (mut a, mut b) = (Repeat::splat(vector.scalar), Repeat::splat(vector.scalar));
    for repeat in 0..vector.repeats {
        let lanes = vector.lanes_of(repeat) as usize;
        for (operand, source) in [&mut a, &mut b].into_iter().zip(&vector.sources).take(function.arity()) {
            operand.load(local, source, repeat, lanes);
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
        a.store(local, &vector.dst, repeat, lanes);
    }
    Ok(())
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
