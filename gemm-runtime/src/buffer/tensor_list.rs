//! Separate tensors behind one argument. The list owns them, so its table on the device never goes stale.

use std::marker::PhantomData;

use gemm_dsl::internal::{Extent, Shape, Value, View};
use gemm_dsl::{Element, ElementType, InList, Layout, LayoutKind, OutList};

use super::allocation::{Allocation, Member};
use crate::{Buffer, Error, Geometry, Result, Stream, Untyped};

/// A tensor for each group, with the table through which a kernel finds them.
#[derive(Debug)]
pub struct TensorList<T = Untyped, L = Untyped> {
    table: Buffer<i64>,
    buffers: Vec<Buffer<T>>,
    extents: Vec<Extent>,
    pub(crate) layout: LayoutKind,
    marker: PhantomData<L>,
}

impl<T, L> TensorList<T, L> {
    /// The tensors, to read back.
    pub fn buffers(&self) -> &[Buffer<T>] {
        &self.buffers
    }

    /// Gives the tensors back.
    pub fn into_buffers(self) -> Vec<Buffer<T>> {
        self.buffers
    }

    /// `None` for an empty list.
    pub(crate) fn element(&self) -> Option<ElementType> {
        self.buffers.first().map(Buffer::element)
    }

    pub(crate) fn value(&self) -> Value<'_> {
        Value { shape: Shape::List(&self.extents), ..self.table.vector_value() }
    }
}

impl<T: Element, L: Layout> TensorList<T, L> {
    /// The list as the operand `a` or `b`.
    pub fn view(&self) -> InList<'_, T, L> {
        View::from_value(self.value())
    }

    /// The list as the result `c`.
    pub fn view_mut(&mut self) -> OutList<'_, T, L> {
        View::from_value(self.value())
    }
}

impl Stream {
    /// Makes a list of buffers, each with the geometry of one matrix. The layout is inferred from the field it fills.
    pub fn tensor_list<T: Element, L: Layout>(
        &self,
        tensors: impl IntoIterator<Item = (Buffer<T>, impl Into<Geometry>)>,
    ) -> Result<TensorList<T, L>> {
        self.list_in(L::KIND, tensors)
    }

    /// As [`tensor_list`](Self::tensor_list), for a layout known at run time.
    pub fn tensor_list_as<T>(
        &self,
        layout: LayoutKind,
        tensors: impl IntoIterator<Item = (Buffer<T>, impl Into<Geometry>)>,
    ) -> Result<TensorList<T>> {
        self.list_in(layout, tensors)
    }

    fn list_in<T, L>(
        &self,
        layout: LayoutKind,
        tensors: impl IntoIterator<Item = (Buffer<T>, impl Into<Geometry>)>,
    ) -> Result<TensorList<T, L>> {
        let (mut buffers, mut extents, mut members, mut words) = (Vec::<Buffer<T>>::new(), vec![], vec![], vec![]);
        for (index, (buffer, geometry)) in tensors.into_iter().enumerate() {
            let which = format!("tensor {index} of the list");
            self.device().check_owns(&buffer.allocation().device, &which)?;
            if let Some(first) = buffers.first().filter(|first| first.element() != buffer.element()) {
                return Err(Error::input(format!(
                    "{which} is {}, but the first is {}",
                    buffer.element(),
                    first.element()
                )));
            }
            let value = buffer.matrix_value(geometry.into(), layout).map_err(|error| error.context(&which))?;
            let Shape::Matrices(extent @ Extent { count: 1, .. }) = value.shape else {
                return Err(Error::input(format!("{which} must be a single matrix")));
            };
            words.extend(extent.list_entry(value.address));
            members.push(Member { allocation: Allocation::shared(buffer.owner()), address: value.address, extent });
            extents.push(extent);
            buffers.push(buffer);
        }
        let mut table = self.allocation_holding(bytemuck::cast_slice(&words))?;
        table.members = members;
        let table = Buffer::new(table, ElementType::I64, words.len());
        Ok(TensorList { table, buffers, extents, layout, marker: PhantomData })
    }
}
