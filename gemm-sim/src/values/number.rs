//! Conversions between number formats, with the same bits on every host. Elements travel as their bits in a `u32`.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::small;
use crate::element::{Element, Float, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    Floor,
    Ceiling,
    NearestAway,
    TowardZero,
    Odd,
}

/// What becomes of a float result of 16 or 8 bits that is not finite, and of an integer one that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    /// The kernel has not said, which acts as `Keep`.
    #[default]
    Unset,
    Saturate,
    /// Only for results of 8 bits.
    SaturateKeepingNan,
    Keep,
}

/// Hosts differ in the NaNs that their arithmetic makes.
#[inline]
pub(crate) fn canonical(value: f32) -> f32 {
    if value.is_nan() { f32::NAN } else { value }
}

/// A float's value.
#[inline]
pub(crate) fn widen(bits: u32, float: Float) -> f32 {
    match float {
        Float::F16 => f16::from_bits(bits as u16).to_f32(),
        Float::Bf16 => bf16::from_bits(bits as u16).to_f32(),
        Float::F32 => f32::from_bits(bits),
    }
}

/// The value of a signed integer of up to 32 bits.
#[inline]
pub(crate) fn sign_extend(bits: u32, element: Element) -> i32 {
    let unused = 32 - element.bits();
    (bits << unused) as i32 >> unused
}

#[inline(always)]
fn nearest(value: f32, float: Float) -> u32 {
    match float {
        Float::F16 => f16::from_f32(value).to_bits().into(),
        Float::Bf16 => bf16::from_f32(value).to_bits().into(),
        Float::F32 => value.to_bits(),
    }
}

/// Rounds to the nearest even value of a float type.
#[inline]
pub(crate) fn narrow(value: f32, float: Float, overflow: Overflow) -> u32 {
    limit(nearest(canonical(value), float), float, overflow)
}

/// [`narrow`] to a 16-bit type for many values at once, whose NaNs are already canonical.
pub(crate) fn narrow_all(values: &[f32], into: &mut [u16], float: Float, overflow: Overflow) {
    match float {
        Float::F16 => bytemuck::cast_slice_mut::<_, f16>(into).convert_from_f32_slice(values),
        Float::Bf16 => bytemuck::cast_slice_mut::<_, bf16>(into).convert_from_f32_slice(values),
        Float::F32 => unreachable!("a float does not fit in 16 bits"),
    }
    // Half's infinity is the smaller of the two types'.
    if into.iter().fold(0, |greatest, bits| greatest.max(bits & 0x7fff)) >= 0x7c00 {
        for bits in into {
            *bits = limit((*bits).into(), float, overflow) as u16;
        }
    }
}

/// Applies the core's overflow mode, which governs only 16-bit results.
#[inline]
fn limit(bits: u32, float: Float, overflow: Overflow) -> u32 {
    let infinity = match float {
        Float::F16 => 0x7c00,
        Float::Bf16 => 0x7f80,
        Float::F32 => return bits,
    };
    match bits & 0x7fff {
        size if size < infinity || overflow != Overflow::Saturate => bits,
        size if size == infinity => bits - 1,
        _ => 0,
    }
}

/// Rounds to a float type in any mode. Towards a 16-bit type, `exact` is an `f32`.
#[inline]
fn round_float(exact: f64, float: Float, rounding: Rounding) -> u32 {
    let value = |bits| f64::from(widen(bits, float));
    let near = nearest(canonical(exact as f32), float);
    if rounding == Rounding::NearestEven || !exact.is_finite() || value(near) == exact {
        return near;
    }
    // Neighbouring floats of one sign have neighbouring bits.
    let inner = if value(near).abs() > exact.abs() { near - 1 } else { near };
    let outer = inner + 1;
    let outward = match rounding {
        Rounding::Floor => exact < 0.0,
        Rounding::Ceiling => exact > 0.0,
        Rounding::TowardZero => false,
        Rounding::Odd => inner & 1 == 0,
        Rounding::NearestAway | Rounding::NearestEven => near == outer || exact - value(inner) == value(outer) - exact,
    };
    if outward { outer } else { inner }
}

/// Cast. Integer results saturate, and NaN becomes 0.
#[inline]
pub(crate) fn convert(bits: u32, from: Element, to: Element, rounding: Rounding, overflow: Overflow) -> u32 {
    let exact = match from.kind() {
        Kind::Signed => sign_extend(bits, from).into(),
        Kind::Unsigned => bits.into(),
        Kind::Float(float) => f64::from(widen(bits, float)),
        Kind::Small(small) => small::values(small)[bits as usize & 0xff].into(),
    };
    match to.kind() {
        Kind::Small(small) => small::encode(exact, small, rounding, overflow),
        Kind::Signed | Kind::Unsigned => saturate(whole(exact, rounding) as i64, to) as u32,
        Kind::Float(float) => limit(round_float(exact, float, rounding), float, overflow),
    }
}

/// Rounds to a whole number.
#[inline]
pub(crate) fn whole(exact: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Floor => exact.floor(),
        Rounding::Ceiling => exact.ceil(),
        Rounding::NearestAway => exact.round(),
        Rounding::TowardZero => exact.trunc(),
        Rounding::NearestEven | Rounding::Odd => exact.round_ties_even(),
    }
}

/// The value of an integer, other than a `uint64_t`.
#[inline]
pub(crate) fn integer(bits: u64, element: Element) -> i64 {
    let unused = 64 - element.bits();
    if element.kind() == Kind::Signed { (bits << unused) as i64 >> unused } else { (bits << unused >> unused) as i64 }
}

/// The nearest value of an integer type.
#[inline]
pub(crate) fn saturate(value: i64, element: Element) -> i64 {
    let greatest = i64::MAX >> (64 - element.bits());
    if element.kind() == Kind::Signed { value.clamp(!greatest, greatest) } else { value.clamp(0, greatest << 1 | 1) }
}

/// Cast from `int64_t` to `float`.
pub(crate) fn long_to_float(value: i64, rounding: Rounding) -> u32 {
    // An `f64` holds 53 bits. Of those that it would lose, all that matters is whether any is set.
    let sticky = if value.unsigned_abs() < 1 << 53 || value & 0x7ff == 0 { value } else { value & !0x7ff | 0x800 };
    round_float(sticky as f64, Float::F32, rounding)
}

/// A sum times a Fixpipe scale, rounded once to a 16-bit float.
pub(crate) fn dequantize(sum: impl Into<f64>, scale: f32, float: Float, overflow: Overflow) -> u32 {
    // Rounding to odd on the way keeps the second rounding from going wrong at a tie.
    let odd = round_float(sum.into() * f64::from(scale), Float::F32, Rounding::Odd);
    narrow(f32::from_bits(odd), float, overflow)
}

/// A subnormal value becomes a 0 of its sign.
#[inline]
pub(crate) fn flush(bits: u32, float: Float) -> u32 {
    let (exponent, sign) = match float {
        Float::F16 => (0x7c00, 0x8000),
        Float::Bf16 => (0x7f80, 0x8000),
        Float::F32 => (0x7f80_0000, 0x8000_0000),
    };
    if bits & exponent == 0 { bits & sign } else { bits }
}

/// Rounds an Mmad input to HF32, taken to have 10 mantissa bits.
pub(crate) fn to_hf32(bits: u32, rounding: Rounding) -> u32 {
    const DROPPED: u32 = 13;
    if !f32::from_bits(bits).is_finite() {
        return bits;
    }
    let tie = if rounding == Rounding::NearestEven { bits >> DROPPED & 1 } else { 1 };
    (bits + (1 << (DROPPED - 1)) - 1 + tie) >> DROPPED << DROPPED
}
