//! A tensor as a file held it, and its conversion to the type that a kernel takes.

use std::{fmt, io};

use gemm_dsl::{ElementType, bf16, f16};
use gemm_runtime::check::HostTensor;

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
}

/// Row-major, little-endian elements.
pub(crate) struct Array {
    pub(super) number: Number,
    pub(super) shape: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl Number {
    pub fn of(element: ElementType) -> Self {
        match element {
            ElementType::Bf16 => Self::Bfloat,
            _ if element.is_float() => Self::Float(element.size()),
            _ => Self::Signed(element.size()),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bfloat => 2,
            Self::Float(size) | Self::Signed(size) | Self::Unsigned(size) => size,
        }
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let (bits, unused) = (u64::from_le_bytes(word), 64 - 8 * bytes.len());
        match self {
            Self::Bfloat => bf16::from_bits(bits as u16).to_f64(),
            Self::Float(2) => f16::from_bits(bits as u16).to_f64(),
            Self::Float(4) => f32::from_bits(bits as u32).into(),
            Self::Float(_) => f64::from_bits(bits),
            Self::Signed(_) => ((bits << unused) as i64 >> unused) as f64,
            Self::Unsigned(_) => bits as f64,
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
    /// A cast rounds floats to nearest even. It neither quantises nor overflows: those would be silent wrong answers.
    ///
    /// An error completes a sentence that starts with the file's name.
    pub fn into_tensor(self, element: ElementType, cast: bool) -> Result<HostTensor, String> {
        let Self { number, shape, bytes } = self;
        if number == Number::of(element) {
            return HostTensor::from_bytes(element, &shape, bytes).map_err(|error| format!("is damaged: {error}"));
        }
        if !cast {
            return Err(format!("holds {number}, but the kernel takes {element}; --cast converts it"));
        }
        let values = || bytes.chunks_exact(number.size()).map(|each| number.decode(each));
        let mut source = values();
        let tensor = HostTensor::from_fn(element, &shape, || source.next().unwrap_or_default());
        let tensor = tensor.map_err(|error| format!("cannot be converted: {error}"))?;
        let is_lost = |(before, after): &(f64, f64)| match element.is_float() {
            true => before.is_finite() && !after.is_finite(),
            false => before != after,
        };
        let lost = values().zip(tensor.values()).find(is_lost);
        match lost {
            Some((value, _)) if element.is_float() => Err(format!("holds {value:?}, which is too large for {element}")),
            Some((value, _)) => Err(format!("holds {value:?}, which {element} cannot; --cast does not quantise")),
            None => Ok(tensor),
        }
    }
}
