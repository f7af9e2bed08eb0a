//! The floats of 8 and 4 bits: each code's value, and rounding to a code.

use std::sync::LazyLock;

use super::number::{self, Overflow, Rounding};
use crate::element::Small;

/// A format whose codes are a sign, an exponent and a mantissa.
struct Format {
    sign: u32,
    mantissa_bits: u32,
    /// That of the subnormal values, and of the least normal one.
    least_exponent: i32,
    greatest: u32,
    /// What a value beyond the greatest becomes unless the core saturates: infinity, or NaN if there is none.
    beyond: u32,
}

const NAN: u32 = 0x7f;
const HIF8_NAN: u32 = 0x80;
const HIF8_INFINITY: u32 = 0x6f;

/// `None` for hifloat8, whose fields vary in width.
fn format(small: Small) -> Option<Format> {
    let (sign, mantissa_bits, least_exponent, greatest, beyond) = match small {
        Small::E4m3 => (0x80, 3, -6, 0x7e, NAN),
        Small::E5m2 => (0x80, 2, -14, 0x7b, 0x7c),
        Small::E2m1 => (8, 1, 0, 7, 7),
        Small::E1m2 => (8, 2, 0, 7, 7),
        Small::Hif8 => return None,
    };
    Some(Format { sign, mantissa_bits, least_exponent, greatest, beyond })
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The value of every byte. A 4-bit format goes by the low half.
pub(crate) fn values(small: Small) -> &'static [f32; 256] {
    static TABLES: LazyLock<[[f32; 256]; 5]> = LazyLock::new(|| {
        [Small::E4m3, Small::E5m2, Small::Hif8, Small::E2m1, Small::E1m2]
            .map(|small| std::array::from_fn(|code| decode(code as u32, small)))
    });
    &TABLES[small as usize]
}

fn decode(code: u32, small: Small) -> f32 {
    let (sign, size) = match format(small) {
        None if code == HIF8_NAN => return f32::NAN,
        None if code & 0x7f == HIF8_INFINITY => (0x80, f64::INFINITY),
        None => (0x80, hif8_size(code & 0x7f)),
        Some(Format { sign, mantissa_bits, least_exponent, greatest, beyond }) => match code & (sign - 1) {
            size if size <= greatest => {
                let above_least = (size >> mantissa_bits).saturating_sub(1);
                let unit = power_of_two(least_exponent + above_least as i32 - mantissa_bits as i32);
                (sign, f64::from(size - (above_least << mantissa_bits)) * unit)
            }
            size if size == beyond && beyond != NAN => (sign, f64::INFINITY),
            _ => return f32::NAN,
        },
    };
    (if code & sign == 0 { size } else { -size }) as f32
}

/// A prefix says how many bits the exponent has, the first of which is its sign. The mantissa has the rest.
fn hif8_size(code: u32) -> f64 {
    let (exponent_bits, mantissa_bits) = match code {
        0 => return 0.0,
        1..8 => return power_of_two(code as i32 - 23),
        8..16 => (0, 3),
        16..32 => (1, 3),
        _ => (1 + (code >> 5), 4 - (code >> 5)),
    };
    let field = code >> mantissa_bits & ((1 << exponent_bits) - 1);
    // The sign's place is that of the exponent's hidden 1.
    let hidden = 1 << exponent_bits >> 1;
    let exponent = if field & hidden == 0 { (field | hidden) as i32 } else { -(field as i32) };
    f64::from(1 << mantissa_bits | code & ((1 << mantissa_bits) - 1)) * power_of_two(exponent - mantissa_bits as i32)
}

/// Rounds to a code. hifloat8 always rounds to the nearest, and ties away from 0.
#[inline]
pub(crate) fn encode(exact: f64, small: Small, rounding: Rounding, overflow: Overflow) -> u32 {
    let saturates = matches!(overflow, Overflow::Saturate | Overflow::SaturateKeepingNan);
    let Some(Format { sign, mantissa_bits, least_exponent, greatest, beyond }) = format(small) else {
        return encode_hif8(exact, saturates);
    };
    if exact.is_nan() {
        return if overflow == Overflow::Saturate || beyond == greatest { 0 } else { NAN };
    }
    let exponent = ((exact.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(least_exponent, 64);
    let units = number::whole(exact * power_of_two(mantissa_bits as i32 - exponent), rounding).abs();
    let size = (((exponent - least_exponent) as u32) << mantissa_bits).saturating_add(units as u32);
    let limit = if saturates { greatest } else { beyond };
    size.min(limit) | if exact.is_sign_negative() { sign } else { 0 }
}

fn encode_hif8(exact: f64, saturates: bool) -> u32 {
    // Infinity comes last, with the value that its fields would have.
    static ASCENDING: LazyLock<Vec<(f64, u32)>> = LazyLock::new(|| {
        let mut codes: Vec<_> = (0..0x80).map(|code| (hif8_size(code), code)).collect();
        codes.sort_by(|a, b| a.0.total_cmp(&b.0));
        codes
    });
    if exact.is_nan() {
        return if saturates { 0 } else { HIF8_NAN };
    }
    let (codes, size) = (&ASCENDING[..ASCENDING.len() - usize::from(saturates)], exact.abs());
    let above = codes.partition_point(|&(value, _)| value <= size).min(codes.len() - 1);
    let (lower, upper) = (codes[above - 1], codes[above]);
    let code = if 2.0 * size >= lower.0 + upper.0 { upper.1 } else { lower.1 };
    if exact < 0.0 && code != 0 { code | 0x80 } else { code }
}

/// Whether a finite value has become infinity or NaN.
pub(crate) fn overflowed(exact: f32, code: u32, small: Small) -> bool {
    exact.is_finite() && !values(small)[code as usize].is_finite()
}

/// An e8m0 scale's value.
#[inline]
pub(crate) fn scale(code: u8) -> f32 {
    if code == 0xff { f32::NAN } else { power_of_two(i32::from(code) - 127) as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_their_published_values() {
        let cases = [
            (Small::E4m3, &[(0x7e, 448.0), (0x81, -1.0 / 512.0), (0x38, 1.0), (0x08, 1.0 / 64.0)][..]),
            (Small::E5m2, &[(0x7b, 57344.0), (0x01, 1.0 / 65536.0), (0xfc, f32::NEG_INFINITY), (0x3c, 1.0)]),
            (Small::Hif8, &[(0x2e, 14.0), (0x6e, 32768.0), (0x01, 2f32.powi(-22)), (0x08, 1.0), (0x18, 0.5)]),
            (Small::E2m1, &[(1, 0.5), (2, 1.0), (3, 1.5), (4, 2.0), (5, 3.0), (6, 4.0), (15, -6.0)]),
            (Small::E1m2, &[(1, 0.25), (4, 1.0), (15, -1.75)]),
        ];
        for (small, pairs) in cases {
            pairs.iter().for_each(|&(code, value)| assert_eq!(values(small)[code], value, "{small:?} {code:#x}"));
        }
        assert!(values(Small::E4m3)[0xff].is_nan() && values(Small::E5m2)[0x7d].is_nan() && scale(255).is_nan());
        assert_eq!([scale(0), scale(127), scale(254)], [f32::MIN_POSITIVE / 2.0, 1.0, 2f32.powi(127)]);
    }

    #[test]
    fn rounding_finds_the_nearest_code() {
        for (small, count) in
            [(Small::E4m3, 128), (Small::E5m2, 128), (Small::Hif8, 128), (Small::E2m1, 8), (Small::E1m2, 8)]
        {
            let value = |code: u32| f64::from(values(small)[code as usize]);
            let mut codes: Vec<_> = (0..count).filter(|&code| value(code).is_finite()).collect();
            codes.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
            let round = |exact| encode(exact, small, Rounding::NearestEven, Overflow::Saturate);
            for (&low, &high) in codes.iter().zip(&codes[1..]) {
                let middle = (value(low) + value(high)) / 2.0;
                let tie = if small == Small::Hif8 || high % 2 == 0 { high } else { low };
                let found = [value(low), middle.next_down(), middle, middle.next_up(), -value(high)].map(round);
                assert_eq!(found, [low, low, tie, high, high | count], "{small:?}");
            }
            assert_eq!([round(f64::INFINITY), round(f64::NAN)], [codes[codes.len() - 1], 0], "{small:?}");
        }
    }
}
