//! A tensor as a file held it.

use std::{fmt, io};

use gemm_dsl::internal::Encoding;
use gemm_dsl::{ElementType, bf16, f16};

/// Axes past this would only be a damaged header, and so would a longer axis of an empty tensor.
const MAX_AXES: usize = 32;
const MAX_AXIS: u64 = u32::MAX as u64;

/// An element type of a file, by kind and size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    Float(usize),
    Bfloat,
    Signed(usize),
    Unsigned(usize),
    Bool,
}

/// Row-major, little-endian elements.
pub(crate) struct Array {
    pub(super) number: Number,
    pub(super) shape: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl Number {
    pub fn of(element: ElementType) -> Self {
        match element.format().encoding {
            Encoding::F16 | Encoding::F32 => Self::Float(element.size()),
            Encoding::Bf16 => Self::Bfloat,
            Encoding::I8 | Encoding::I32 | Encoding::I64 => Self::Signed(element.size()),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Bfloat => 2,
            Self::Float(size) | Self::Signed(size) | Self::Unsigned(size) => size,
        }
    }

    fn decode(self, bits: u64) -> f64 {
        let unused = 64 - 8 * self.size();
        match self {
            Self::Bfloat => bf16::from_bits(bits as u16).to_f64(),
            Self::Float(2) => f16::from_bits(bits as u16).to_f64(),
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(8) => f64::from_bits(bits),
            Self::Float(size) => unreachable!("no IEEE type of {size} bytes is read"),
            Self::Signed(_) => ((bits << unused) as i64 >> unused) as f64,
            Self::Unsigned(_) => bits as f64,
            Self::Bool => (bits != 0).into(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::Float(_) => "f",
            Self::Bfloat => "bf",
            Self::Signed(_) => "i",
            Self::Unsigned(_) => "u",
            Self::Bool => return f.write_str("bool"),
        };
        write!(f, "{kind}{}", 8 * self.size())
    }
}

/// The bytes that a header's shape stands for.
pub(super) fn byte_len(number: Number, shape: &[u64]) -> io::Result<u64> {
    let bytes = shape.iter().try_fold(number.size() as u64, |bytes, &axis| bytes.checked_mul(axis));
    let is_sane = shape.len() <= MAX_AXES && shape.iter().all(|&axis| axis <= MAX_AXIS);
    bytes.filter(|_| is_sane).ok_or_else(|| io::Error::other("its header gives a shape that is too large"))
}

impl Array {
    /// The bits of each element.
    pub(super) fn words(&self) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.number.size()).map(|bytes| {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            u64::from_le_bytes(word)
        })
    }

    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        self.words().map(|bits| self.number.decode(bits))
    }
}
