//! Tensors on the host. They are always logical: row-major, little-endian and without gaps. A 4-bit element
//! has a byte to itself, and lies in its low half.

use std::collections::BTreeMap;
use std::fmt;

use gemm_dsl::internal::Encoding;
use gemm_dsl::{Element, ElementType, bf16, e8m0, f4e2m1, f8e4m3, f8e5m2, f16, i4};

use crate::error::no_memory;
use crate::{Error, Result};

/// Logical tensors under the names of their arguments.
///
/// A scalar has no axes. The members of three lists that no group list ties together are `a.0`, `a.1` and so on.
pub type Tensors = BTreeMap<String, HostTensor>;

/// An array in host memory, whose element type is known at run time.
#[derive(Clone, PartialEq, Eq)]
pub struct HostTensor {
    element: ElementType,
    shape: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl HostTensor {
    /// A tensor of these row-major values.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        Self::from_bytes(T::TYPE, shape, bytemuck::cast_slice(values).to_vec())
    }

    /// A tensor of these row-major, little-endian elements. A 4-bit one is the low half of a byte of its own.
    pub fn from_bytes(element: ElementType, shape: &[usize], mut bytes: Vec<u8>) -> Result<Self> {
        if byte_len(element, shape) != bytes.len() {
            return Err(Error::input(format!("{} bytes are not a {element} tensor of shape {shape:?}", bytes.len())));
        }
        if element.is_nibble() {
            bytes.iter_mut().for_each(|byte| *byte &= 15);
        }
        Ok(Self { element, shape: shape.to_vec(), bytes })
    }

    /// A tensor of the numbers that `next` gives, in row-major order. They are rounded to nearest even; what is out
    /// of range becomes infinite in a float type of 16 bits or more, and saturates in any other.
    pub fn from_fn(element: ElementType, shape: &[usize], mut next: impl FnMut() -> f64) -> Result<Self> {
        fn fill<const N: usize>(bytes: &mut [u8], mut next: impl FnMut() -> [u8; N]) {
            for element in bytes.as_chunks_mut().0 {
                *element = next();
            }
        }
        let mut tensor = Self::filled(element, shape, 0)?;
        let bytes = &mut tensor.bytes;
        match element.format().encoding {
            Encoding::F16 => fill(bytes, || f16::from_f32(rounded_to_odd(next())).to_le_bytes()),
            Encoding::Bf16 => fill(bytes, || bf16::from_f32(rounded_to_odd(next())).to_le_bytes()),
            Encoding::F32 => fill(bytes, || (next() as f32).to_le_bytes()),
            Encoding::I8 => fill(bytes, || (next().round_ties_even() as i8).to_le_bytes()),
            Encoding::I32 => fill(bytes, || (next().round_ties_even() as i32).to_le_bytes()),
            Encoding::I4 => fill(bytes, || [i4::from_f64(next()).to_bits()]),
            Encoding::F8E4M3 => fill(bytes, || [f8e4m3::from_f64(next()).to_bits()]),
            Encoding::F8E5M2 => fill(bytes, || [f8e5m2::from_f64(next()).to_bits()]),
            Encoding::F4E2M1 => fill(bytes, || [f4e2m1::from_f64(next()).to_bits()]),
            Encoding::E8M0 => fill(bytes, || [e8m0::from_f64(next()).to_bits()]),
            Encoding::I64 => fill(bytes, || (next().round_ties_even() as i64).to_le_bytes()),
        }
        Ok(tensor)
    }

    pub(super) fn filled(element: ElementType, shape: &[usize], byte: u8) -> Result<Self> {
        Ok(Self { element, shape: shape.to_vec(), bytes: filled_bytes(byte_len(element, shape), byte)? })
    }

    /// The element type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements, row-major and little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The elements as numbers, in row-major order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + '_ {
        (0..self.bytes.len() / self.element.size()).map(|index| self.get(index))
    }

    /// The same elements under another shape.
    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        Self::from_bytes(self.element, shape, self.bytes)
    }

    /// The tensor with its last two axes swapped.
    pub fn transposed(&self) -> Result<Self> {
        let [ref leading @ .., rows, columns] = self.shape[..] else {
            return Err(Error::input(format!("a tensor of shape {:?} has no two axes to swap", self.shape)));
        };
        let size = self.element.size();
        let mut swapped = Self::filled(self.element, &[leading, &[columns, rows]].concat(), 0)?;
        if !self.bytes.is_empty() {
            let each = rows * columns * size;
            for (from, to) in self.bytes.chunks(each).zip(swapped.bytes.chunks_mut(each)) {
                transpose(size, (rows, columns), (from, columns), (to, rows));
            }
        }
        Ok(swapped)
    }

    pub(super) fn get(&self, index: usize) -> f64 {
        let mut value = [0.0];
        self.read(index, &mut value);
        value[0]
    }

    /// Fills `values` with the elements from `start` on.
    pub(super) fn read(&self, start: usize, values: &mut [f64]) {
        fn widen<const N: usize>(bytes: &[u8], values: &mut [f64], decode: impl Fn([u8; N]) -> f64) {
            for (value, element) in values.iter_mut().zip(bytes.as_chunks().0) {
                *value = decode(*element);
            }
        }
        let size = self.element.size();
        let bytes = &self.bytes[start * size..][..values.len() * size];
        match self.element.format().encoding {
            Encoding::F16 => widen(bytes, values, |bits| f16::from_le_bytes(bits).to_f64_const()),
            Encoding::Bf16 => widen(bytes, values, |bits| bf16::from_le_bytes(bits).to_f32().into()),
            Encoding::F32 => widen(bytes, values, |bits| f32::from_le_bytes(bits).into()),
            Encoding::I8 => widen(bytes, values, |bits| i8::from_le_bytes(bits).into()),
            Encoding::I32 => widen(bytes, values, |bits| i32::from_le_bytes(bits).into()),
            Encoding::I4 => widen(bytes, values, |[bits]| i4::from_bits(bits).to_f32().into()),
            Encoding::F8E4M3 => widen(bytes, values, |[bits]| f8e4m3::from_bits(bits).to_f32().into()),
            Encoding::F8E5M2 => widen(bytes, values, |[bits]| f8e5m2::from_bits(bits).to_f32().into()),
            Encoding::F4E2M1 => widen(bytes, values, |[bits]| f4e2m1::from_bits(bits).to_f32().into()),
            Encoding::E8M0 => widen(bytes, values, |[bits]| e8m0::from_bits(bits).to_f32().into()),
            Encoding::I64 => widen(bytes, values, |bits| i64::from_le_bytes(bits) as f64),
        }
    }
}

impl fmt::Debug for HostTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostTensor({} {:?})", self.element, self.shape)
    }
}

/// An f32 that rounds to 16 bits as `value` itself would. The nearest f32 could be a tie that `value` is not.
fn rounded_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    match value.partial_cmp(&nearest.into()) {
        _ if nearest.to_bits() % 2 == 1 => nearest,
        Some(std::cmp::Ordering::Less) => nearest.next_down(),
        Some(std::cmp::Ordering::Greater) => nearest.next_up(),
        _ => nearest,
    }
}

/// Saturates, and so exceeds every limit.
pub(super) fn byte_len(element: ElementType, shape: &[usize]) -> usize {
    shape.iter().fold(element.size(), |bytes, &axis| bytes.saturating_mul(axis))
}

pub(super) fn filled_bytes(len: usize, byte: u8) -> Result<Vec<u8>> {
    let mut bytes =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| no_memory(format!("a tensor of {len} bytes")))?;
    if byte != 0 {
        bytes.fill(byte);
    }
    Ok(bytes)
}

/// Writes the transpose of a `rows` x `columns` matrix. Each side comes with its leading dimension, in elements.
pub(super) fn transpose(size: usize, shape: (usize, usize), from: (&[u8], usize), to: (&mut [u8], usize)) {
    fn sized<const N: usize>((rows, columns): (usize, usize), from: (&[u8], usize), to: (&mut [u8], usize)) {
        // Bands of rows, so that both sides stay in the cache.
        const BAND: usize = 64;
        let (source, target) = (from.0.as_chunks::<N>().0, to.0.as_chunks_mut::<N>().0);
        for first in (0..rows).step_by(BAND) {
            for column in 0..columns {
                for row in first..rows.min(first + BAND) {
                    target[column * to.1 + row] = source[row * from.1 + column];
                }
            }
        }
    }
    match size {
        1 => sized::<1>(shape, from, to),
        2 => sized::<2>(shape, from, to),
        4 => sized::<4>(shape, from, to),
        8 => sized::<8>(shape, from, to),
        _ => unreachable!("no element has {size} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_rounded_once() {
        let rounded = |element, value| HostTensor::from_fn(element, &[], || value).unwrap().get(0);
        assert_eq!(rounded(ElementType::F16, 2049.0), 2048.0);
        assert_eq!(rounded(ElementType::F16, 2_049.000_000_001), 2050.0);
        assert_eq!(rounded(ElementType::Bf16, -257.000_000_001), -258.0);
        assert_eq!(rounded(ElementType::F16, 1e300), f64::INFINITY);
        assert_eq!(rounded(ElementType::I8, 2.5), 2.0);
    }
}
