//! Element types, in one table. Arithmetic matches on [`Kind`], [`Float`] or [`CubeInput`] with no wildcard, so a new
//! format is a compile error wherever it needs a decision. Which instruction takes which type is up to `arch`.

use std::fmt;

use crate::hardware::BLOCK;

macro_rules! elements {
    ($($element:ident: $name:literal, $bits:literal, $kind:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Element {
            $($element,)*
        }

        impl Element {
            pub const ALL: &[Self] = &[$(Self::$element),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$element => $name,)*
                }
            }

            #[inline]
            pub fn bits(self) -> u64 {
                match self {
                    $(Self::$element => $bits,)*
                }
            }

            /// The elements in one block: C0.
            #[inline]
            pub fn per_block(self) -> u64 {
                match self {
                    $(Self::$element => 8 * BLOCK / $bits,)*
                }
            }

            #[inline]
            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$element => $kind,)*
                }
            }
        }
    };
}

// In the order of the header's `sim::element`.
elements! {
    I8: "int8_t", 8, Kind::Signed;
    U8: "uint8_t", 8, Kind::Unsigned;
    I16: "int16_t", 16, Kind::Signed;
    U16: "uint16_t", 16, Kind::Unsigned;
    F16: "half", 16, Kind::Float(Float::F16);
    Bf16: "bfloat16_t", 16, Kind::Float(Float::Bf16);
    I32: "int32_t", 32, Kind::Signed;
    U32: "uint32_t", 32, Kind::Unsigned;
    F32: "float", 32, Kind::Float(Float::F32);
    I64: "int64_t", 64, Kind::Signed;
    U64: "uint64_t", 64, Kind::Unsigned;
    I4: "int4b_t", 4, Kind::Signed;
    E4m3: "fp8_e4m3fn_t", 8, Kind::Small(Small::E4m3);
    E5m2: "fp8_e5m2_t", 8, Kind::Small(Small::E5m2);
    Hif8: "hifloat8_t", 8, Kind::Small(Small::Hif8);
    E2m1: "fp4x2_e2m1_t", 4, Kind::Small(Small::E2m1);
    E1m2: "fp4x2_e1m2_t", 4, Kind::Small(Small::E1m2);
    // Only Mmad gives a scale its meaning.
    E8m0: "fp8_e8m0_t", 8, Kind::Unsigned;
}

/// What an element's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Signed,
    Unsigned,
    Float(Float),
    Small(Small),
}

/// The floats of 8 and 4 bits, which are converted and multiplied by the cube, and take part in no other arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Small {
    E4m3,
    E5m2,
    Hif8,
    E2m1,
    E1m2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Float {
    F16,
    Bf16,
    F32,
}

/// The types that Mmad's inner loops multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CubeInput {
    I8,
    F16,
    Bf16,
    F32,
}

impl Element {
    /// The element's `sizeof`. A run of 4-bit elements is shorter than that makes it: see [`bytes_of`](Self::bytes_of).
    #[inline]
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }

    /// The bytes that a run of `count` elements covers.
    #[inline]
    pub fn bytes_of(self, count: u64) -> u64 {
        (count * self.bits()).div_ceil(8)
    }

    pub fn float(self) -> Option<Float> {
        match self.kind() {
            Kind::Float(float) => Some(float),
            Kind::Signed | Kind::Unsigned | Kind::Small(_) => None,
        }
    }

    pub fn small(self) -> Option<Small> {
        match self.kind() {
            Kind::Small(small) => Some(small),
            Kind::Signed | Kind::Unsigned | Kind::Float(_) => None,
        }
    }
}

impl CubeInput {
    #[inline]
    pub fn is_integer(self) -> bool {
        match self {
            Self::I8 => true,
            Self::F16 | Self::Bf16 | Self::F32 => false,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
