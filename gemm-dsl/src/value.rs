//! Launch arguments with their types erased. Nothing here is trusted: the runtime checks each against its owner.

use std::any::Any;
use std::sync::Arc;

use crate::groups::GroupSize;
use crate::{ElementType, LayoutKind};

/// The runtime's allocation, which a stream retains until the launch has ended.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// `count` logical matrices of `rows` x `columns`. All lengths are in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub count: u64,
    pub rows: u64,
    pub columns: u64,
    /// From one stored row to the next. For fractal layouts, the stored row count padded to 16.
    pub leading: u64,
    /// From one matrix to the next; 0 repeats the first.
    pub stride: u64,
}

impl Extent {
    /// Matrices with no gaps but the layout's own padding. Sizes that overflow saturate, and so fit no buffer.
    pub fn dense(element: ElementType, layout: LayoutKind, count: u64, rows: u64, columns: u64) -> Self {
        let (outer, inner) = layout.stored(rows, columns);
        let leading = if layout.is_fractal() { outer.div_ceil(16).saturating_mul(16) } else { inner };
        let one = Self { count: 1, rows, columns, leading, stride: 0 };
        Self { count, stride: one.span(element, layout), ..one }
    }

    /// Elements from the first that is addressed to just past the last. Saturates.
    pub fn span(&self, element: ElementType, layout: LayoutKind) -> u64 {
        let (outer, inner) = layout.stored(self.rows, self.columns);
        if self.count == 0 || outer == 0 || inner == 0 {
            return 0;
        }
        let line = u64::from(element.line());
        let one = match layout.is_fractal() {
            true => inner.div_ceil(line).saturating_mul(line).saturating_mul(self.leading),
            false => (outer - 1).saturating_mul(self.leading).saturating_add(inner),
        };
        (self.count - 1).saturating_mul(self.stride).saturating_add(one)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Matrices(Extent),
    /// The address is that of a table with four u64 for each tensor: address, rows, columns, leading dimension.
    List(&'a [Extent]),
    /// A length in elements.
    Vector(u64),
    /// `len` elements, and their meaning if the host knows it.
    Groups {
        len: u64,
        sizes: Option<&'a [GroupSize]>,
    },
    Scalar(f32),
}

#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    /// `None` for scalars, and for launches that are only planned.
    pub owner: Option<&'a Owner>,
    pub address: u64,
    pub shape: Shape<'a>,
}
