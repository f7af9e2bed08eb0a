//! Launch arguments with their types erased. Nothing here is trusted: the runtime checks each against its owner.

use std::any::Any;
use std::sync::Arc;

use crate::groups::GroupSize;
use crate::number::{Number, Saturating};
use crate::{ElementType, LayoutKind};

/// The runtime's allocation, which a stream retains until the launch has ended.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// A fractal layout pads the stored rows to a multiple of this.
pub const FRACTAL_ROWS: u64 = 16;

/// What the table of a tensor list has for each tensor, as 64-bit words. See [`Extent::list_entry`].
pub const LIST_ENTRY: [&str; 4] = ["data", "rows", "columns", "ld"];

/// `count` logical matrices of `rows` x `columns`. All lengths are in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent<N = u64> {
    pub count: N,
    pub rows: N,
    pub columns: N,
    /// From one stored row to the next. For fractal layouts, the stored row count padded to 16.
    pub leading: N,
    /// From one matrix to the next; 0 repeats the first.
    pub stride: N,
}

impl<N: Copy> Extent<N> {
    pub fn map<M>(&self, convert: impl Fn(N) -> M) -> Extent<M> {
        let [count, rows, columns, leading, stride] =
            [self.count, self.rows, self.columns, self.leading, self.stride].map(convert);
        Extent { count, rows, columns, leading, stride }
    }

    /// The words that [`LIST_ENTRY`] names.
    pub fn list_entry(&self, address: N) -> [N; 4] {
        [address, self.rows, self.columns, self.leading]
    }
}

impl<N: Number> Extent<N> {
    /// The address and the matrix that a list's entry stands for.
    pub fn from_list_entry([address, rows, columns, leading]: [N; 4]) -> (N, Self) {
        (address, Self { count: 1.into(), rows, columns, leading, stride: 0.into() })
    }

    /// The leading dimension that leaves no gaps but the layout's own padding.
    pub fn least_leading(&self, layout: LayoutKind) -> N {
        let (outer, inner) = layout.stored(self.rows, self.columns);
        if layout.is_fractal() { outer.round_up(FRACTAL_ROWS) } else { inner }
    }

    /// The stride at which each matrix follows the last one's last stored row, or strip.
    pub fn least_stride(&self, element: ElementType, layout: LayoutKind) -> N {
        let (outer, inner) = layout.stored(self.rows, self.columns);
        (if layout.is_fractal() { inner.round_up(u64::from(element.format().c0())) } else { outer }) * self.leading
    }

    /// Elements from the first that is addressed to just past the last.
    pub fn reach(&self, element: ElementType, layout: LayoutKind) -> N {
        let (outer, inner) = layout.stored(self.rows, self.columns);
        let one =
            if layout.is_fractal() { self.least_stride(element, layout) } else { (outer - 1) * self.leading + inner };
        N::select(self.count.equals(0) | outer.equals(0) | inner.equals(0), 0, (self.count - 1) * self.stride + one)
    }
}

impl Extent {
    /// Matrices with no gaps but the layout's own padding. Sizes that overflow saturate, and so fit no buffer.
    pub fn dense(element: ElementType, layout: LayoutKind, count: u64, rows: u64, columns: u64) -> Self {
        let mut extent = Self { count, rows, columns, leading: 0, stride: 0 }.map(Saturating);
        extent.leading = extent.least_leading(layout);
        extent.stride = extent.least_stride(element, layout);
        extent.map(|length| length.0)
    }

    /// As [`reach`](Self::reach). Saturates.
    pub fn span(&self, element: ElementType, layout: LayoutKind) -> u64 {
        self.map(Saturating).reach(element, layout).0
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Shape<'a> {
    Matrices(Extent),
    /// The address is that of a table with a [`LIST_ENTRY`] for each tensor.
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
