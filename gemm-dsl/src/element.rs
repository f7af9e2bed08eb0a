//! The one table of element formats.
//!
//! A fact about a type is a column here. A decision about a type is a `match` on [`Encoding`] with no wildcard, so
//! that a new row fails to compile wherever it needs one.

use std::fmt;

use half::{bf16, f16};

use crate::sealed::Sealed;
use crate::{e8m0, f4e2m1, f8e4m3, f8e5m2, i4};

/// The width of a fractal.
const C0_BITS: u32 = 32 * 8;

/// What the bits of an element stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum NumberKind {
    Float,
    /// Two's complement.
    Integer,
}

/// The facts about one element type.
#[derive(Debug)]
#[doc(hidden)]
pub struct ElementFormat {
    pub encoding: Encoding,
    pub bits: u32,
    pub kind: NumberKind,
    /// In Rust and in spec files.
    pub name: &'static str,
    /// What spec files accept besides `name`, `torch`, and `torch` after "torch.".
    pub aliases: &'static [&'static str],
    /// In Ascend C. A narrow float is held as an integer of its width.
    pub cpp: &'static str,
    /// The attribute of the `torch` module.
    pub torch: &'static str,
    /// The `dtype` in a safetensors header.
    pub safetensors: &'static str,
    /// The attribute of the `numpy` module, if it has the type.
    pub numpy: Option<&'static str>,
    /// What the cube sums products of this type in; `None` if it cannot multiply them.
    pub accumulator: Option<ElementType>,
}

impl ElementFormat {
    /// Elements in one 32-byte line of a fractal, which Huawei calls C0.
    pub const fn c0(&self) -> u32 {
        C0_BITS / self.bits
    }

    /// The bytes that `len` adjacent elements take. Saturates, and then fits no memory.
    pub const fn bytes(&self, len: u64) -> u64 {
        let bytes = (len as u128 * self.bits as u128).div_ceil(8);
        if bytes > u64::MAX as u128 { u64::MAX } else { bytes as u64 }
    }

    /// The whole elements that `bytes` hold.
    pub const fn elements_in(&self, bytes: u64) -> u64 {
        (bytes as u128 * 8 / self.bits as u128) as u64
    }
}

macro_rules! element_formats {
    ($($(#[$doc:meta])* $variant:ident { $($column:ident: $value:expr,)* })*) => {
        /// An element type, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* $variant,)*
        }

        /// [`ElementType`] for the sibling crates, which can match this one without a wildcard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub enum Encoding {
            $($variant,)*
        }

        impl ElementType {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[doc(hidden)]
            pub const fn format(self) -> &'static ElementFormat {
                match self {
                    $(Self::$variant => &ElementFormat { encoding: Encoding::$variant, $($column: $value,)* },)*
                }
            }
        }
    };
}

element_formats! {
    /// IEEE half precision.
    F16 {
        bits: 16, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "f16", aliases: &["fp16", "half"],
        cpp: "half", torch: "float16", safetensors: "F16", numpy: Some("float16"),
    }
    /// bfloat16.
    Bf16 {
        bits: 16, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "bf16", aliases: &[],
        cpp: "bfloat16_t", torch: "bfloat16", safetensors: "BF16", numpy: None,
    }
    /// IEEE single precision.
    F32 {
        bits: 32, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "f32", aliases: &["fp32", "float"],
        cpp: "float", torch: "float32", safetensors: "F32", numpy: Some("float32"),
    }
    /// Signed 8-bit integer.
    I8 {
        bits: 8, kind: NumberKind::Integer, accumulator: Some(ElementType::I32),
        name: "i8", aliases: &["s8"],
        cpp: "int8_t", torch: "int8", safetensors: "I8", numpy: Some("int8"),
    }
    /// Signed 32-bit integer.
    I32 {
        bits: 32, kind: NumberKind::Integer, accumulator: None,
        name: "i32", aliases: &["s32"],
        cpp: "int32_t", torch: "int32", safetensors: "I32", numpy: Some("int32"),
    }
    /// Signed 64-bit integer, for group lists only.
    I64 {
        bits: 64, kind: NumberKind::Integer, accumulator: None,
        name: "i64", aliases: &["s64"],
        cpp: "int64_t", torch: "int64", safetensors: "I64", numpy: Some("int64"),
    }
    /// See [`i4`].
    I4 {
        bits: 4, kind: NumberKind::Integer, accumulator: Some(ElementType::I32),
        name: "i4", aliases: &["s4"],
        cpp: "int4b_t", torch: "int4", safetensors: "I8", numpy: None,
    }
    /// See [`f8e4m3`].
    F8E4M3 {
        bits: 8, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "f8e4m3", aliases: &["fp8", "f8", "e4m3", "e4m3fn", "fp8e4m3", "f8e4m3fn", "float8e4m3"],
        cpp: "int8_t", torch: "float8_e4m3fn", safetensors: "F8_E4M3", numpy: None,
    }
    /// See [`f8e5m2`].
    F8E5M2 {
        bits: 8, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "f8e5m2", aliases: &["e5m2", "fp8e5m2"],
        cpp: "int8_t", torch: "float8_e5m2", safetensors: "F8_E5M2", numpy: None,
    }
    /// See [`f4e2m1`].
    F4E2M1 {
        bits: 4, kind: NumberKind::Float, accumulator: Some(ElementType::F32),
        name: "f4e2m1", aliases: &["fp4", "f4", "e2m1", "fp4e2m1", "float4e2m1", "float4e2m1fn"],
        cpp: "int4b_t", torch: "float4_e2m1fn_x2", safetensors: "F4", numpy: None,
    }
    /// See [`e8m0`]. For scales only.
    E8M0 {
        bits: 8, kind: NumberKind::Float, accumulator: None,
        name: "e8m0", aliases: &["ue8m0", "f8e8m0", "fp8e8m0", "float8e8m0"],
        cpp: "uint8_t", torch: "float8_e8m0fnu", safetensors: "F8_E8M0", numpy: None,
    }
}

impl ElementType {
    /// Whether device memory has two elements in each byte.
    pub const fn is_nibble(self) -> bool {
        self.format().bits < 8
    }

    /// Bytes per element on the host, where a 4-bit one has a byte to itself.
    pub const fn size(self) -> usize {
        self.format().bytes(1) as usize
    }

    /// The name in Rust and in spec files.
    pub const fn name(self) -> &'static str {
        self.format().name
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        match self.format().kind {
            NumberKind::Float => true,
            NumberKind::Integer => false,
        }
    }

    /// Whether it is a float of 8 bits or fewer.
    #[doc(hidden)]
    pub const fn is_narrow_float(self) -> bool {
        self.is_float() && self.format().bits <= 8
    }

    /// What quantising to this type divides a row's or a block's peak by: its largest finite value.
    #[doc(hidden)]
    pub const fn largest_code(self) -> Option<f32> {
        match self {
            Self::I8 => Some(127.0),
            Self::I4 => Some(7.0),
            Self::F8E4M3 => Some(448.0),
            Self::F8E5M2 => Some(57344.0),
            Self::F4E2M1 => Some(6.0),
            Self::F16 | Self::Bf16 | Self::F32 | Self::I32 | Self::I64 | Self::E8M0 => None,
        }
    }

    pub(crate) const fn is(self, other: Self) -> bool {
        self as u8 == other as u8
    }

    pub(crate) const fn is_among(self, elements: &[Self]) -> bool {
        for_each!(element in elements => {
            if self.is(*element) {
                return true;
            }
        });
        false
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A Rust type that device memory can hold.
pub trait Element: Sealed + bytemuck::Pod + Send + Sync + fmt::Debug + PartialEq {
    /// This type as a value.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($rust:ty => $variant:ident),*) => {$(
        impl Sealed for $rust {}
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

elements!(f16 => F16, bf16 => Bf16, f32 => F32, i8 => I8, i32 => I32, i64 => I64);
elements!(i4 => I4, f8e4m3 => F8E4M3, f8e5m2 => F8E5M2, f4e2m1 => F4E2M1, e8m0 => E8M0);
