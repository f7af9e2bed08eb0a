//! Allocations and copies. Each has ended when it returns.

use std::borrow::Cow;
use std::ops::Range;

use gemm_dsl::internal::{pack_nibbles, unpack_nibbles};
use gemm_dsl::{Element, ElementType};

use crate::buffer::{Allocation, byte_address, byte_size};
use crate::error::no_memory;
use crate::{Buffer, Error, Result, Stream};

impl Stream {
    /// A new buffer with a copy of `data`. It packs 4-bit elements two to a byte, the earlier in the low half.
    pub fn upload<T: Element>(&self, data: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.allocation_holding(&device_bytes(data))?, T::TYPE, data.len()))
    }

    /// A new buffer of zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.zeroed_allocation(byte_size(T::TYPE, len)?)?, T::TYPE, len))
    }

    /// A new buffer of arbitrary values. The simulator reports a kernel whose result depends on them.
    pub fn uninitialized<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.allocation(byte_size(T::TYPE, len)?)?, T::TYPE, len))
    }

    /// As [`upload`](Self::upload), for little-endian elements of a type known at run time. 4-bit ones come packed.
    pub fn upload_bytes(&self, element: ElementType, bytes: &[u8]) -> Result<Buffer> {
        if !bytes.len().is_multiple_of(element.size()) {
            return Err(Error::input(format!("{} bytes are not a whole number of {element} elements", bytes.len())));
        }
        Ok(Buffer::new(
            self.allocation_holding(bytes)?,
            element,
            element.format().elements_in(bytes.len() as u64) as usize,
        ))
    }

    /// As [`zeros`](Self::zeros), for a type known at run time.
    pub fn zeros_as(&self, element: ElementType, len: usize) -> Result<Buffer> {
        Ok(Buffer::new(self.zeroed_allocation(byte_size(element, len)?)?, element, len))
    }

    /// As [`uninitialized`](Self::uninitialized), for a type known at run time.
    pub fn uninitialized_as(&self, element: ElementType, len: usize) -> Result<Buffer> {
        Ok(Buffer::new(self.allocation(byte_size(element, len)?)?, element, len))
    }

    /// Overwrites the elements from `offset` on, once the launches that use the buffer have ended.
    pub fn write<T: Element>(&self, buffer: &mut Buffer<T>, offset: usize, data: &[T]) -> Result<()> {
        let allocation = buffer.allocation();
        self.device.check_owns(&allocation.device, "the buffer")?;
        let start = buffer.byte_offset(&(offset..offset.saturating_add(data.len())))?;
        if offset + data.len() < buffer.len() {
            byte_address(T::TYPE, offset + data.len())?;
        }
        if allocation.borrowed {
            self.synchronize()?;
        }
        allocation.settle(true, None)?;
        if data.is_empty() { Ok(()) } else { allocation.memory.write(start, &device_bytes(data)) }
    }

    /// Waits for the stream, reports a launch that failed, and otherwise copies the buffer to the host.
    pub fn download<T: Element>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        self.download_range(buffer, 0..buffer.len())
    }

    /// As [`download`](Self::download), for some of the elements.
    pub fn download_range<T: Element>(&self, buffer: &Buffer<T>, range: Range<usize>) -> Result<Vec<T>> {
        let start = buffer.byte_offset(&range)?;
        if !T::TYPE.is_nibble() {
            return self.read(buffer.allocation(), start, range.len());
        }
        let codes = unpack_nibbles(&self.read(buffer.allocation(), start, range.len().div_ceil(2))?);
        Ok(bytemuck::cast_slice(&codes[..range.len()]).to_vec())
    }

    /// As [`download`](Self::download), as little-endian bytes.
    pub fn download_bytes<T>(&self, buffer: &Buffer<T>) -> Result<Vec<u8>> {
        self.read(buffer.allocation(), 0, byte_size(buffer.element(), buffer.len())? as usize)
    }

    fn read<T: bytemuck::Pod>(&self, allocation: &Allocation, offset: u64, len: usize) -> Result<Vec<T>> {
        self.device.check_owns(&allocation.device, "the buffer")?;
        self.synchronize()?;
        allocation.settle(false, None)?;
        let mut data = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| no_memory(format!("{len} elements")))?;
        if len > 0 {
            allocation.memory.read(offset, bytemuck::cast_slice_mut(&mut data))?;
        }
        Ok(data)
    }

    pub(super) fn allocation(&self, bytes: u64) -> Result<Allocation> {
        self.work.release_if_idle();
        let memory = self.device.backend().allocate(bytes).or_else(|error| {
            // Dropped buffers that only queued launches hold may be what fills the memory.
            if self.work.lock().retained.is_empty() {
                return Err(error);
            }
            self.synchronize()?;
            self.device.backend().allocate(bytes)
        })?;
        Ok(Allocation::owned(&self.device, memory, bytes))
    }

    pub(crate) fn allocation_holding(&self, bytes: &[u8]) -> Result<Allocation> {
        let allocation = self.allocation(bytes.len() as u64)?;
        if !bytes.is_empty() {
            allocation.memory.write(0, bytes)?;
        }
        Ok(allocation)
    }

    fn zeroed_allocation(&self, bytes: u64) -> Result<Allocation> {
        let allocation = self.allocation(bytes)?;
        if bytes > 0 {
            allocation.memory.clear()?;
        }
        Ok(allocation)
    }
}

fn device_bytes<T: Element>(data: &[T]) -> Cow<'_, [u8]> {
    let bytes = bytemuck::cast_slice(data);
    if T::TYPE.is_nibble() { pack_nibbles(bytes).into() } else { bytes.into() }
}
