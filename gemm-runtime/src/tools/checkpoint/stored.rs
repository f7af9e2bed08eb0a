//! A tensor in a mapped file, and the work that will turn it into a kernel's input.

use std::rc::Rc;

use gemm_dsl::ElementType::{self, Bf16, F16, F32, I4, I8, I32, I64};
use safetensors::Dtype;

use crate::Result;
use crate::check::HostTensor;

/// It has at least one element.
#[derive(Clone)]
pub(super) struct Stored<'a> {
    pub name: &'a str,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: &'a [u8],
}

/// A tensor whose type is known, and whose bytes are not touched until it is read.
#[derive(Clone)]
pub(super) struct Lazy<'a> {
    pub element: ElementType,
    read: Rc<dyn Fn() -> Result<HostTensor> + 'a>,
}

impl<'a> Stored<'a> {
    pub fn axes<const N: usize>(&self) -> Result<[usize; N]> {
        match self.shape[..].try_into() {
            Ok(axes) => Ok(axes),
            Err(_) => refuse!("{} has the shape {:?}, but should have {N} axes", self.name, self.shape),
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Axes of length 1 do not count, since writers differ on `[n]` and `[n, 1]`.
    pub fn shaped(self, shape: &[usize]) -> Result<Self> {
        let is_long = |axis: &&usize| **axis != 1;
        if !self.shape.iter().filter(is_long).eq(shape.iter().filter(is_long)) {
            refuse!("{} has the shape {:?}, but the layer's description implies {shape:?}", self.name, self.shape);
        }
        Ok(Self { shape: shape.into(), ..self })
    }

    /// One slice along the first axis, of a tensor whose elements are whole bytes.
    pub fn member(&self, index: usize) -> Self {
        let each = self.bytes.len() / self.shape[0];
        Self { shape: self.shape[1..].into(), bytes: &self.bytes[index * each..][..each], ..*self }
    }

    pub fn typed(self, dtype: Dtype) -> Result<Self> {
        if self.dtype != dtype {
            refuse!("{} holds {}, but the layer's description implies {dtype}", self.name, self.dtype);
        }
        Ok(self)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.dtype, Dtype::F16 | Dtype::BF16 | Dtype::F32)
    }

    /// The bytes as elements of this type, whatever the file calls them.
    pub fn bits(self, element: ElementType) -> Lazy<'a> {
        Lazy::new(element, move || HostTensor::from_bytes(element, &self.shape, self.bytes.into()))
    }

    pub fn floats(self) -> Result<Lazy<'a>> {
        match self.dtype {
            Dtype::F16 => Ok(self.bits(F16)),
            Dtype::BF16 => Ok(self.bits(Bf16)),
            Dtype::F32 => Ok(self.bits(F32)),
            other => refuse!("{} holds {other}, but the layer's description implies F16, BF16 or F32", self.name),
        }
    }

    /// Floats or signed integers.
    pub fn numbers(self) -> Result<Lazy<'a>> {
        match self.dtype {
            Dtype::I8 => Ok(self.bits(I8)),
            Dtype::I32 => Ok(self.bits(I32)),
            Dtype::I64 => Ok(self.bits(I64)),
            _ => self.floats(),
        }
    }

    pub fn values(self) -> Result<Vec<f64>> {
        Ok(self.numbers()?.read()?.values().collect())
    }

    pub fn is_zero(&self) -> bool {
        let has_zero_values = || self.clone().values().is_ok_and(|values| values.iter().all(|&value| value == 0.0));
        self.bytes.iter().all(|&byte| byte == 0) || has_zero_values()
    }

    /// Signed integers of up to 8 bits, each in a byte of its own.
    pub fn integers(self, bits: u32) -> Result<Lazy<'a>> {
        let (stored, element) = (self.typed(Dtype::I8)?, if bits <= 4 { I4 } else { I8 });
        let range = -(1 << (bits - 1))..1 << (bits - 1);
        Ok(Lazy::new(element, move || {
            if bits < 8
                && let Some(&byte) = stored.bytes.iter().find(|&&byte| !range.contains(&i32::from(byte as i8)))
            {
                refuse!("{} holds {}, which is not an integer of {bits} bits", stored.name, byte as i8);
            }
            HostTensor::from_bytes(element, &stored.shape, stored.bytes.into())
        }))
    }
}

impl<'a> Lazy<'a> {
    pub fn new(element: ElementType, read: impl Fn() -> Result<HostTensor> + 'a) -> Self {
        Self { element, read: Rc::new(read) }
    }

    /// An f32 vector of one value.
    pub fn repeated(value: f64, len: usize) -> Self {
        Self::new(F32, move || HostTensor::from_fn(F32, &[len], || value))
    }

    pub fn read(&self) -> Result<HostTensor> {
        (self.read)()
    }

    pub fn map(self, element: ElementType, change: impl Fn(HostTensor) -> Result<HostTensor> + 'a) -> Self {
        Self::new(element, move || change(self.read()?))
    }

    pub fn transposed(self) -> Self {
        let element = self.element;
        self.map(element, |tensor| tensor.transposed())
    }

    pub fn converted(self, element: ElementType) -> Self {
        if self.element == element { self } else { self.map(element, move |tensor| converted(&tensor, element)) }
    }
}

pub(super) fn converted(tensor: &HostTensor, element: ElementType) -> Result<HostTensor> {
    from_values(element, tensor.shape(), tensor.values())
}

pub(super) fn from_values(
    element: ElementType,
    shape: &[usize],
    mut values: impl Iterator<Item = f64>,
) -> Result<HostTensor> {
    HostTensor::from_fn(element, shape, || values.next().unwrap_or_default())
}
