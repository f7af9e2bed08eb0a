//! Buffers, and the views of them that fill a kernel's fields. A view is checked when it is made: it lies inside its
//! buffer, and one that a kernel writes borrows the buffer mutably.

mod allocation;
mod geometry;
mod group_list;
mod tensor_list;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use gemm_dsl::internal::{Owner, Shape, Value, View};
use gemm_dsl::{
    BlockScales, ColumnMajor, Element, ElementType, Groups, In, InOut, Layout, LayoutKind, ListForm, OfB, Out,
    OutPerRow, PerColumn, PerDepth, PerElement, PerGroup, PerRow, RowScales, Scaled, Scales, SplitAxis, Zeros,
};

pub(crate) use self::allocation::{Allocation, byte_size, spans, tensors};
pub use self::geometry::Geometry;
pub use self::group_list::GroupList;
pub use self::tensor_list::TensorList;
use crate::{Error, Result};
pub use group_list::decode_entries;
#[cfg(feature = "tools")]
pub(crate) use group_list::encode_entries;

/// Stands for a type parameter that is known only at run time. Such values are bound through
/// [`Arguments`](crate::Arguments).
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

/// Elements in device memory, made by a [`Stream`](crate::Stream).
///
/// It may be dropped at any time: the memory is freed once the launches that use it have ended.
pub struct Buffer<T = Untyped> {
    owner: Owner,
    element: ElementType,
    len: usize,
    marker: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(allocation: Allocation, element: ElementType, len: usize) -> Self {
        Self { owner: Arc::new(allocation), element, len, marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element type.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The device address of the first element, for code outside this crate.
    pub fn address(&self) -> u64 {
        self.allocation().address
    }

    pub(crate) fn owner(&self) -> &Owner {
        &self.owner
    }

    pub(crate) fn allocation(&self) -> &Allocation {
        Allocation::of(&self.owner)
    }

    /// The byte offset of a range of elements that lies inside the buffer.
    pub(crate) fn byte_offset(&self, range: &Range<usize>) -> Result<u64> {
        if range.start > range.end || range.end > self.len {
            return Err(Error::input(format!("elements {range:?} are not inside a buffer of {}", self.len)));
        }
        byte_address(self.element, range.start)
    }

    pub(crate) fn value(&self, shape: Shape<'static>) -> Value<'_> {
        Value { owner: Some(&self.owner), address: self.address(), shape }
    }

    pub(crate) fn vector_value(&self) -> Value<'_> {
        self.value(Shape::Vector(self.len as u64))
    }

    pub(crate) fn matrix_value(&self, geometry: Geometry, layout: LayoutKind) -> Result<Value<'_>> {
        geometry.select(self.vector_value(), self.element, layout)
    }

    fn range_value(&self, range: Range<usize>) -> Result<Value<'_>> {
        Ok(Value {
            address: self.address() + self.byte_offset(&range)?,
            ..self.value(Shape::Vector(range.len() as u64))
        })
    }
}

/// The layout of a view is inferred from the field that it fills. Rows and columns are the logical matrix's.
impl<T: Element> Buffer<T> {
    /// The operand `a` or `b`.
    pub fn matrix<L: Layout>(&self, rows: usize, columns: usize) -> Result<In<'_, T, L>> {
        self.view((rows, columns))
    }

    /// The result `c`, or a further output.
    pub fn matrix_mut<L: Layout>(&mut self, rows: usize, columns: usize) -> Result<Out<'_, T, L>> {
        self.view_mut((rows, columns))
    }

    /// An operand for each of `count` groups or batches, back to back.
    pub fn matrices<L: Layout>(&self, count: usize, rows: usize, columns: usize) -> Result<In<'_, T, L>> {
        self.view((count, rows, columns))
    }

    /// A result for each of `count` groups or batches, back to back.
    pub fn matrices_mut<L: Layout>(&mut self, count: usize, rows: usize, columns: usize) -> Result<Out<'_, T, L>> {
        self.view_mut((count, rows, columns))
    }

    /// An operand with an offset, a leading dimension or a batch stride.
    pub fn view<L: Layout>(&self, geometry: impl Into<Geometry>) -> Result<In<'_, T, L>> {
        self.matrix_value(geometry.into(), L::KIND).map(View::from_value)
    }

    /// The operand `b` in a fractal layout, from [`pack_nz`](gemm_dsl::pack_nz): `(k, n)`, or `(count, k, n)`.
    pub fn packed<L: Layout>(&self, geometry: impl Into<Geometry>) -> Result<In<'_, T, L>> {
        self.view(geometry.into().packed())
    }

    /// A result with an offset, a leading dimension or a batch stride. The gaps are left as they are.
    pub fn view_mut<L: Layout>(&mut self, geometry: impl Into<Geometry>) -> Result<Out<'_, T, L>> {
        self.matrix_value(geometry.into(), L::KIND).map(View::from_value)
    }

    /// A result whose old value the epilogue reads.
    pub fn in_out<L: Layout>(&mut self, geometry: impl Into<Geometry>) -> Result<InOut<'_, T, L>> {
        self.matrix_value(geometry.into(), L::KIND).map(View::from_value)
    }

    /// An epilogue input with a value for each element, such as a residual.
    pub fn per_element<L: Layout>(&self, geometry: impl Into<Geometry>) -> Result<PerElement<'_, T, L>> {
        self.matrix_value(geometry.into(), L::KIND).map(View::from_value)
    }

    /// Scales, as a row-major matrix with a value for each block, or one such matrix for each group or product.
    pub fn scales<const ROWS: u32, const COLUMNS: u32, O: Scaled>(
        &self,
        blocks: impl Into<Geometry>,
    ) -> Result<Scales<'_, T, ROWS, COLUMNS, O>> {
        self.matrix_value(blocks.into(), LayoutKind::RowMajor).map(View::from_value)
    }

    /// The MX scales of `b` as checkpoints keep them, with a row of blocks for each column. The cube reads these in place.
    pub fn column_major_scales<const ROWS: u32, const COLUMNS: u32>(
        &self,
        blocks: impl Into<Geometry>,
    ) -> Result<Scales<'_, T, ROWS, COLUMNS, OfB, ColumnMajor>> {
        self.matrix_value(blocks.into(), LayoutKind::ColumnMajor).map(View::from_value)
    }

    /// The second output of requantisation in blocks. The geometry counts blocks.
    pub fn block_scales<const ROWS: u32, const COLUMNS: u32>(
        &mut self,
        blocks: impl Into<Geometry>,
    ) -> Result<BlockScales<'_, T, ROWS, COLUMNS>> {
        self.matrix_value(blocks.into(), LayoutKind::RowMajor).map(View::from_value)
    }

    /// A zero point for each block of `b`. The geometry counts blocks.
    pub fn zero_points<const ROWS: u32, const COLUMNS: u32, O: Scaled>(
        &self,
        blocks: impl Into<Geometry>,
    ) -> Result<Zeros<'_, T, ROWS, COLUMNS, O>> {
        self.matrix_value(blocks.into(), LayoutKind::RowMajor).map(View::from_value)
    }

    /// The whole buffer as an epilogue input with a value for each row.
    pub fn per_row(&self) -> PerRow<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as an epilogue input with a value for each row.
    pub fn per_row_in(&self, range: Range<usize>) -> Result<PerRow<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as an epilogue input with a value for each column, group after group.
    pub fn per_column(&self) -> PerColumn<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as an epilogue input with a value for each column.
    pub fn per_column_in(&self, range: Range<usize>) -> Result<PerColumn<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as a prologue input with a value for each k.
    pub fn per_depth(&self) -> PerDepth<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as a prologue input with a value for each k.
    pub fn per_depth_in(&self, range: Range<usize>) -> Result<PerDepth<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as an input with a value for each group or product.
    pub fn per_group(&self) -> PerGroup<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as an input with a value for each group or product.
    pub fn per_group_in(&self, range: Range<usize>) -> Result<PerGroup<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as a further output with a value for each row.
    pub fn per_row_mut(&mut self) -> OutPerRow<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as a further output with a value for each row.
    pub fn per_row_mut_in(&mut self, range: Range<usize>) -> Result<OutPerRow<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as the second output of requantisation.
    pub fn row_scales(&mut self) -> RowScales<'_, T> {
        View::from_value(self.vector_value())
    }

    /// Part of the buffer as the second output of requantisation.
    pub fn row_scales_in(&mut self, range: Range<usize>) -> Result<RowScales<'_, T>> {
        self.range_value(range).map(View::from_value)
    }

    /// The whole buffer as a group list that the host has not seen, such as a router's output.
    ///
    /// The kernel clamps a bad list, so it stays inside its buffers. The simulator reports one at the next wait.
    pub fn groups<S: SplitAxis, F: ListForm>(&self) -> Groups<'_, T, S, F> {
        View::from_value(self.value(Shape::Groups { len: self.len as u64, sizes: None }))
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer([{}; {}] on {})", self.element, self.len, self.allocation().device.name())
    }
}

/// The offset in bytes of an element of a buffer.
pub(crate) fn byte_address(element: ElementType, index: usize) -> Result<u64> {
    if element.is_nibble() && index % 2 == 1 {
        return Err(Error::input(format!(
            "element {index} of an {element} buffer lies inside a byte; use an even offset"
        )));
    }
    Ok(element.format().bytes(index as u64))
}
