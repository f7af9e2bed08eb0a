//! A tensor as a file held it.

use std::{fmt, io};

use gemm_dsl::internal::Encoding;
use gemm_dsl::{ElementType, bf16, f16};
use gemm_runtime::check::HostTensor;

/// Axes past this would only be a damaged header, and so would a longer axis of an empty tensor.
const MAX_AXES: usize = 32;
const MAX_AXIS: u64 = u32::MAX as u64;

/// An element type of a file, by kind and size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Float(usize),
    Bfloat,
    Signed(usize),
    Unsigned(usize),
    Bool,
    /// One of 8 bits or fewer that only kernels have, in a byte of its own.
    Narrow(ElementType),
}

/// Row-major, little-endian elements.
pub(crate) struct Array {
    pub number: Number,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// The same, borrowed, to be written.
#[derive(Clone, Copy)]
pub(crate) struct ArrayView<'a> {
    pub number: Number,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

impl<'a> From<&'a HostTensor> for ArrayView<'a> {
    fn from(tensor: &'a HostTensor) -> Self {
        Self { number: Number::of(tensor.element()), shape: tensor.shape(), bytes: tensor.bytes() }
    }
}

impl Number {
    pub fn of(element: ElementType) -> Self {
        match element.format().encoding {
            Encoding::F16 | Encoding::F32 => Self::Float(element.size()),
            Encoding::Bf16 => Self::Bfloat,
            Encoding::I4 | Encoding::F8E4M3 | Encoding::F8E5M2 | Encoding::F4E2M1 | Encoding::E8M0 => {
                Self::Narrow(element)
            }
            Encoding::I8 | Encoding::I32 | Encoding::I64 => Self::Signed(element.size()),
        }
    }

    /// Takes our names, NumPy's and Ascend C's.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = name.strip_prefix("torch.").unwrap_or(&name).trim_end_matches("_t");
        let (kind, bits) = name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
        Some(match (kind, bits.parse::<usize>()) {
            ("bool", Err(_)) => Self::Bool,
            ("half", Err(_)) => Self::Float(2),
            ("float", Err(_)) if bits.is_empty() => Self::Float(4),
            ("double", Err(_)) => Self::Float(8),
            ("bf" | "bfloat", Ok(16)) => Self::Bfloat,
            ("f" | "fp" | "float", Ok(bits @ (16 | 32 | 64))) => Self::Float(bits / 8),
            ("i" | "s" | "int", Ok(bits @ (8 | 16 | 32 | 64))) => Self::Signed(bits / 8),
            ("u" | "uint", Ok(bits @ (8 | 16 | 32 | 64))) => Self::Unsigned(bits / 8),
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::Narrow(_) => 1,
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
            Self::Narrow(element) => {
                HostTensor::from_bytes(element, &[], vec![bits as u8]).map_or(f64::NAN, |one| one.values().sum())
            }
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
            Self::Narrow(element) => return element.fmt(f),
        };
        write!(f, "{kind}{}", 8 * self.size())
    }
}

/// The bytes that a header's shape stands for.
pub(crate) fn byte_len(number: Number, shape: &[u64]) -> io::Result<u64> {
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
