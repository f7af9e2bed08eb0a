//! A group list that the host has checked. It cannot be changed, so what the host knows of it stays true.

use std::marker::PhantomData;

use gemm_dsl::internal::{Encoding, GroupSize, Shape, Value, View, decode_groups};
use gemm_dsl::{Element, ElementType, Groups, ListForm, ListKind, SplitAxis};

use crate::{Buffer, Error, Result, Stream, Untyped};

/// A checked group list on the device. Each launch compares it with the problem's shape.
#[derive(Debug)]
pub struct GroupList<T = Untyped, F = Untyped> {
    pub(crate) buffer: Buffer,
    pub(crate) kind: ListKind,
    sizes: Vec<GroupSize>,
    marker: PhantomData<(T, F)>,
}

impl<T, F> GroupList<T, F> {
    pub(crate) fn value(&self) -> Value<'_> {
        let shape = Shape::Groups { len: self.buffer.len() as u64, sizes: Some(&self.sizes) };
        Value { shape, ..self.buffer.vector_value() }
    }
}

impl<T: Element, F: ListForm> GroupList<T, F> {
    /// The list as a kernel's argument.
    pub fn view<S: SplitAxis>(&self) -> Groups<'_, T, S, F> {
        View::from_value(self.value())
    }
}

impl Stream {
    /// Checks a list of `i32` or `i64` and copies it to the device. Its form is inferred from the field that it fills.
    pub fn upload_groups<T: Element + Into<i64>, F: ListForm>(&self, entries: &[T]) -> Result<GroupList<T, F>> {
        self.group_list(T::TYPE, F::KIND, &entries.iter().map(|&entry| entry.into()).collect::<Vec<_>>())
    }

    /// As [`upload_groups`](Self::upload_groups), for an element type and form known at run time.
    pub fn upload_groups_as(&self, element: ElementType, kind: ListKind, entries: &[i64]) -> Result<GroupList> {
        self.group_list(element, kind, entries)
    }

    fn group_list<T, F>(&self, element: ElementType, kind: ListKind, entries: &[i64]) -> Result<GroupList<T, F>> {
        let sizes = decode_groups(kind, entries)?;
        let buffer = self.upload_bytes(element, &encode_entries(element, entries)?)?;
        Ok(GroupList { buffer, kind, sizes, marker: PhantomData })
    }
}

/// A list as the device holds it.
pub(crate) fn encode_entries(element: ElementType, entries: &[i64]) -> Result<Vec<u8>> {
    let narrow = |(index, &entry)| {
        i32::try_from(entry)
            .map_err(|_| Error::input(format!("entry {index} of the group list is {entry}, too large for i32")))
    };
    match element.format().encoding {
        Encoding::I64 => Ok(bytemuck::cast_slice(entries).to_vec()),
        Encoding::I32 => {
            let entries: Vec<i32> = entries.iter().enumerate().map(narrow).collect::<Result<_>>()?;
            Ok(bytemuck::cast_slice(&entries).to_vec())
        }
        Encoding::F16
        | Encoding::Bf16
        | Encoding::F32
        | Encoding::I8
        | Encoding::I4
        | Encoding::F8E4M3
        | Encoding::F8E5M2
        | Encoding::F4E2M1
        | Encoding::E8M0 => Err(Error::input(format!("a group list holds i32 or i64, not {element}"))),
    }
}

/// The entries of a list as the device holds it.
pub fn decode_entries(element: ElementType, bytes: &[u8]) -> Vec<i64> {
    match element.format().encoding {
        Encoding::I64 => bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect(),
        Encoding::I32 => bytes.as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry).into()).collect(),
        Encoding::F16
        | Encoding::Bf16
        | Encoding::F32
        | Encoding::I8
        | Encoding::I4
        | Encoding::F8E4M3
        | Encoding::F8E5M2
        | Encoding::F4E2M1
        | Encoding::E8M0 => {
            unreachable!("the validator refuses a group list of {element}")
        }
    }
}
