//! The rules of the vector instructions.

use super::arguments::Arguments;
use super::decode::{Decoded, Decoder};
use super::instruction::*;
use crate::element::Element;
use crate::hardware::{BLOCK, Pipe, Space};
use crate::report::Checked;
use crate::{FaultKind, Region};

/// The bytes of its widest operand that one repeat handles.
const REPEAT: u64 = 256;

fn lanes(tensor: Tensor, block_stride: u64, repeat_stride: u64) -> Lanes {
    let bytes = |blocks| (blocks * BLOCK) as u32;
    let address = tensor.address as u32;
    Lanes { element: tensor.element, address, block_stride: bytes(block_stride), repeat_stride: bytes(repeat_stride) }
}

pub(super) fn element_wise(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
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
    let (scalar, overflow) = (constant as u32, registers.overflow);
    let vector = Vector { function, dst, sources, repeats, lanes, last_lanes, scalar, rounding, overflow };
    (0..function.arity()).try_for_each(|source| check_overlap(&vector, source, args))?;
    Ok(Some((Pipe::V, Op::Vector(vector))))
}

fn check_type(element: Element, supported: &[Element], args: &Arguments<'_>) -> Checked {
    if supported.contains(&element) {
        Ok(())
    } else {
        Err(args.unsupported(&element.to_string()).help("Cast to half or float first"))
    }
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

fn overlap(first: &[Region], second: &[Region]) -> bool {
    first.iter().any(|one| second.iter().any(|other| one.overlap(other).is_some()))
}

fn collect(operand: &Lanes, first: u64, repeats: u64, lanes: u64) -> Vec<Region> {
    let mut regions = Vec::new();
    operand.regions(first, repeats, lanes, |region| regions.push(region));
    regions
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

pub(super) fn broadcast(args: &mut Arguments<'_>) -> Decoded {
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

pub(super) fn reduce_max(args: &mut Arguments<'_>, registers: &Decoder) -> Decoded {
    let (dst, src) = (args.unaligned_tensor()?, args.tensor_in("operands", &[Space::Ub])?);
    check_type(src.element, args.arch.vector.reduce_elements, args)?;
    let float = src.element.float().ok_or_else(|| args.not_modelled("integers"))?;
    let size = src.element.bytes();
    args.aligned(&dst, size)?;
    let reduce = ReduceMax {
        lanes: args.field("mask", 32, REPEAT / size)?,
        repeats: args.u8("repeatTimes")?,
        dst: dst.address,
        dst_stride: args.u16("dstRepStride")? * size,
        src: lanes(src, args.u16("srcBlkStride")?, args.u16("srcRepStride")?),
        float,
        overflow: registers.overflow,
    };
    if reduce.lanes == 0 {
        return Ok(None);
    }
    let reads_own_output = |repeat| {
        let written = Region::strided(reduce.dst, size, repeat, reduce.dst_stride);
        overlap(&collect(&reduce.src, repeat, 1, reduce.lanes), &[written])
    };
    if let Some(repeat) = (1..reduce.repeats).find(|&repeat| reads_own_output(repeat)) {
        return Err(
            FaultKind::Race.because(format!("WholeReduceMax reads in repeat {repeat} what an earlier repeat writes"))
        );
    }
    Ok((reduce.repeats > 0).then_some((Pipe::V, Op::ReduceMax(reduce))))
}
