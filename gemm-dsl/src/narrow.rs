//! The element types that Rust lacks. On the host each value has a byte to itself; device memory has two 4-bit ones in a
//! byte, the earlier in its low half.

#![allow(non_camel_case_types)]

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A sign, an exponent and a mantissa, with subnormals.
struct Minifloat {
    exponent_bits: u8,
    mantissa_bits: u8,
    /// The code of the largest finite value. The next is infinity, if there is one, and any others are NaN.
    largest: u8,
    has_infinity: bool,
}

impl Minifloat {
    fn sign(&self) -> u8 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The step between subnormals.
    fn least(&self) -> f64 {
        2f64.powi(2 - (1 << (self.exponent_bits - 1)) - i32::from(self.mantissa_bits))
    }

    fn decode(&self, bits: u8) -> f32 {
        let code = bits & (self.sign() - 1);
        let binades = (code >> self.mantissa_bits).saturating_sub(1);
        let magnitude = match code.saturating_sub(self.largest) {
            0 => (f64::from(u32::from(code - (binades << self.mantissa_bits)) << binades) * self.least()) as f32,
            1 if self.has_infinity => f32::INFINITY,
            _ => f32::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    fn encode(&self, value: f64) -> u8 {
        let steps = value.abs() / self.least();
        let binades = (steps as u64 >> self.mantissa_bits).max(1).ilog2();
        let code = f64::from(binades << self.mantissa_bits) + (steps / (1u64 << binades) as f64).round_ties_even();
        let code = match value {
            _ if value.is_nan() => return (self.sign() - 1) * u8::from(self.largest < self.sign() - 1),
            _ if value.is_infinite() && self.has_infinity => self.largest + 1,
            _ => self.largest.min(code as u8),
        };
        if value.is_sign_negative() { code | self.sign() } else { code }
    }
}

macro_rules! narrow_type {
    ($(#[$doc:meta])* $name:ident, $mask:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// From its code, which a 4-bit type takes from the low half.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits & $mask)
            }

            /// Its code.
            pub const fn to_bits(self) -> u8 {
                self.0 & $mask
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), formatter)
            }
        }
    };
}

macro_rules! minifloats {
    ($($(#[$doc:meta])* $name:ident, $mask:literal, $format:expr;)*) => {$(
        narrow_type!($(#[$doc])* $name, $mask);

        impl $name {
            /// Rounds to nearest even. A finite value that is too large becomes the largest, and so does an infinite
            /// one if the type has none.
            pub fn from_f64(value: f64) -> Self {
                Self($format.encode(value))
            }

            /// Its value, exactly.
            pub fn to_f32(self) -> f32 {
                $format.decode(self.0)
            }
        }
    )*};
}

minifloats! {
    /// An 8-bit float up to 448, with NaN and no infinity: PyTorch's `float8_e4m3fn`.
    f8e4m3, 0xff, Minifloat { exponent_bits: 4, mantissa_bits: 3, largest: 0x7e, has_infinity: false };
    /// An 8-bit float up to 57,344: the high byte of an f16.
    f8e5m2, 0xff, Minifloat { exponent_bits: 5, mantissa_bits: 2, largest: 0x7b, has_infinity: true };
    /// A 4-bit float: 0, 0.5, 1, 1.5, 2, 3, 4 or 6, and a sign. NaN becomes 0.
    f4e2m1, 0x0f, Minifloat { exponent_bits: 2, mantissa_bits: 1, largest: 0x7, has_infinity: false };
}

narrow_type! {
    /// An integer from -8 to 7, in two's complement.
    i4, 0x0f
}

impl i4 {
    /// `None` unless it is from -8 to 7.
    pub const fn new(value: i8) -> Option<Self> {
        if -8 <= value && value <= 7 { Some(Self::from_bits(value as u8)) } else { None }
    }

    /// Rounds to nearest even, and saturates.
    pub fn from_f64(value: f64) -> Self {
        Self::from_bits(value.round_ties_even().clamp(-8.0, 7.0) as i8 as u8)
    }

    /// Its value.
    pub const fn to_i8(self) -> i8 {
        (self.0 << 4) as i8 >> 4
    }

    /// Its value, exactly.
    pub fn to_f32(self) -> f32 {
        self.to_i8().into()
    }
}

narrow_type! {
    /// A scale of `2^(code - 127)`. The code 255 is NaN.
    e8m0, 0xff
}

impl e8m0 {
    /// The power of two with the nearest exponent. What is not positive becomes NaN.
    pub fn from_f64(value: f64) -> Self {
        Self(if value > 0.0 { (value.log2().round() + 127.0).clamp(0.0, 254.0) as u8 } else { u8::MAX })
    }

    /// Its value, exactly.
    pub fn to_f32(self) -> f32 {
        match self.0 {
            0 => f32::MIN_POSITIVE / 2.0,
            u8::MAX => f32::NAN,
            exponent => f32::from_bits(u32::from(exponent) << 23),
        }
    }
}

/// Puts the low halves of each two bytes into one.
pub fn pack_nibbles(codes: &[u8]) -> Vec<u8> {
    let (pairs, last) = codes.as_chunks();
    pairs.iter().map(|[low, high]| low & 15 | high << 4).chain(last.iter().map(|low| low & 15)).collect()
}

/// Gives each half of each byte one of its own.
pub fn unpack_nibbles(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| [byte & 15, byte >> 4]).collect::<Vec<_>>().into_flattened()
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn codes_have_their_published_values() {
        let values: Vec<_> = (0..16).map(|code| f4e2m1::from_bits(code).to_f32()).collect();
        assert_eq!(values, [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0]);
        let values = [0x38, 0xc4, 0x7e, 0x01, 0].map(|code| f8e4m3::from_bits(code).to_f32());
        assert_eq!(values, [1.0, -3.0, 448.0, 1.0 / 512.0, 0.0]);
        assert!(f8e4m3::from_bits(0x7f).to_f32().is_nan() && f8e4m3::from_bits(0xff).to_f32().is_nan());
        for code in 0..=255 {
            let (ours, half) = (f8e5m2::from_bits(code).to_f32(), f16::from_bits(u16::from(code) << 8).to_f32());
            assert!(ours == half || (ours.is_nan() && half.is_nan()), "{code:#x}");
        }
        assert_eq!([7, 8, 15].map(|code| i4::from_bits(code).to_i8()), [7, -8, -1]);
        assert_eq!([126, 127].map(|code| e8m0::from_bits(code).to_f32()), [0.5, 1.0]);
    }

    #[test]
    fn rounding_is_to_nearest_even_and_saturates() {
        let rounded = [448.0, 464.0, 465.0, 1000.0, -1000.0].map(|value| f8e4m3::from_f64(value).to_f32());
        assert_eq!(rounded, [448.0, 448.0, 448.0, 448.0, -448.0]);
        assert_eq!(
            [0.25, 0.75, 2.5, 5.0, 1e300].map(|value| f4e2m1::from_f64(value).to_f32()),
            [0.0, 1.0, 2.0, 4.0, 6.0]
        );
        assert!(f8e4m3::from_f64(f64::NAN).to_f32().is_nan() && f8e5m2::from_f64(f64::INFINITY).to_bits() == 0x7c);
        for code in 0..0x7e {
            let [low, high] = [code, code + 1].map(|code| f64::from(f8e4m3::from_bits(code).to_f32()));
            let middle = (low + high) / 2.0;
            let found = [low, middle.next_down(), middle, middle.next_up()].map(|x| f8e4m3::from_f64(x).to_bits());
            assert_eq!(found, [code, code, code + code % 2, code + 1]);
        }
    }
}
