//! Cast: its legal types and modes, and its values.

use super::element_wise::ElementWise;
use super::lanes::{Repeat, ub};
use super::mask::{Mask, members, reach};
use super::quantize::Scale;
use crate::FaultKind;
use crate::element::{Element, Float};
use crate::instructions::Arguments;
use crate::instructions::quantise::overflow_warning;
use crate::report::Checked;
use crate::values::{LocalMemory, Overflow, Rounding, number, small};

pub(super) fn rounding(from: Element, to: Element, mode: u64, args: &Arguments<'_>) -> Checked<Rounding> {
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
        return Err(args.unsupported(&format!("{from} to {to}")).help("convert in two steps, through float or half"));
    };
    if mode == 7 && to == Element::Hif8 {
        return Err(args.not_modelled("CAST_HYBRID, which is stochastic"));
    }
    args.within("the RoundMode", mode, 0..=6)?;
    let (name, rounding) = MODES[mode as usize];
    if cast.modes.contains(&mode) {
        return Ok(rounding);
    }
    let help = format!("use {}", MODES[*cast.modes.start() as usize].0);
    Err(args.unsupported(&format!("{name} from {from} to {to}")).help(help))
}

/// The bits of the half that int32 is multiplied by on its way to half.
pub(super) fn half_scale(register: u64, args: &Arguments<'_>) -> Checked<u32> {
    match Scale::from_word(register) {
        Some(Scale::Half(bits)) => Ok(bits.into()),
        _ => Err(FaultKind::Uninitialized
            .because(format!("{} from int32_t to half multiplies by a scale that was never set", args.name))
            .help("call SetDeqScale with a half first")),
    }
}

pub(super) fn check_whole_bytes(mask: &Mask, packed: Element, args: &Arguments<'_>) -> Checked {
    let paired = |(_, set): (_, u128)| (set ^ set >> 1) & (u128::MAX / 3) == 0;
    if mask.uniform(0..mask.repeats()).all(paired) {
        return Ok(());
    }
    let message = format!("{}: the count or mask covers half of a byte of {packed}", args.name);
    Err(FaultKind::Misaligned.because(message))
}

pub(super) fn execute(op: &ElementWise, local: &mut LocalMemory) {
    let &ElementWise { dst, sources: [src, _], rounding, overflow, .. } = op;
    let (from, to) = (src.element, dst.element);
    if [from, to].iter().any(|element| !(8..=32).contains(&element.bits())) {
        return lane_by_lane(op, local);
    }
    let (mut values, nearest) = (Repeat::splat(0), rounding == Rounding::NearestEven);
    for (repeat, set) in op.mask.iter() {
        let lanes = reach(set) as usize;
        values.load(local, &src, repeat, set);
        let undecided = from.float().zip(to.small()).filter(|_| overflow == Overflow::Unset);
        let watched = undecided.map(|(float, small)| (Repeat { ..values }, float, small));
        match (from, to) {
            (Element::I32, Element::F16) => {
                let scale = number::widen(op.scalar, Float::F16);
                values.map(lanes, |bits| number::dequantize(bits as i32, scale, Float::F16, overflow));
            }
            (Element::F32, Element::F32) => {
                values.map(lanes, |bits| (number::whole(f32::from_bits(bits).into(), rounding) as f32).to_bits());
                values.map(lanes, |bits| number::canonical(f32::from_bits(bits)).to_bits());
            }
            (Element::F32, Element::F16) if nearest => values.narrow(lanes, Float::F16, overflow),
            (Element::F32, Element::Bf16) if nearest => values.narrow(lanes, Float::Bf16, overflow),
            _ => values.map(lanes, |bits| number::convert(bits, from, to, rounding, overflow)),
        }
        if let Some((exact, float, small)) = watched {
            let overflowed = |lane| {
                let pair = exact.lane(lane).zip(values.lane(lane));
                pair.is_some_and(|(bits, code)| small::overflowed(number::widen(bits, float), code, small))
            };
            if members(set).any(overflowed) {
                local.warning = Some(overflow_warning("value", to));
            }
        }
        values.store(local, &dst, repeat, set);
    }
}

/// For the types of 4 and 64 bits.
fn lane_by_lane(op: &ElementWise, local: &mut LocalMemory) {
    let &ElementWise { dst, sources: [src, _], rounding, overflow, .. } = op;
    let (from, to) = (src.element, dst.element);
    let convert = |bits: u64| match (from, to) {
        (Element::I64, Element::F32) => number::long_to_float(bits as i64, rounding).into(),
        (Element::F32, _) => number::whole(f32::from_bits(bits as u32).into(), rounding) as i64 as u64,
        (Element::I64 | Element::I32, _) => number::saturate(number::integer(bits, from), to) as u64,
        _ => number::convert(bits as u32, from, to, rounding, overflow).into(),
    };
    let mut results = [None; 128];
    for (repeat, set) in op.mask.iter() {
        for lane in members(set) {
            let shift = if from.bits() == 4 { lane % 2 * 4 } else { 0 };
            results[lane as usize] = src.get(local, repeat, lane).map(|bits| convert(bits >> shift));
        }
        for lane in members(set) {
            let result = results[lane as usize];
            if to.bits() != 4 {
                dst.set(local, repeat, lane, result);
            } else if lane % 2 == 0 {
                let byte = result.zip(results[lane as usize + 1]).map(|(low, high)| low & 15 | high << 4);
                local.set_element(ub(dst.lane_address(repeat, lane)), 1, byte);
            }
        }
    }
}
