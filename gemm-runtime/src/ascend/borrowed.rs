//! The way in for hosts that own ACL themselves, such as PyTorch. Nothing that is borrowed is ever freed.

use std::ffi::c_void;

use gemm_dsl::Element;

use super::Ascend;
use super::context::Context;
use super::memory::DeviceMemory;
use super::queue::AclStream;
use crate::buffer::{Allocation, byte_size};
use crate::{Buffer, Device, Error, Result, Stream};

impl Device {
    /// The NPU of a context that someone else has made. Each call leaves its thread's current context as it was.
    ///
    /// # Safety
    /// `context` is an `aclrtContext` that outlives the device and everything made from it.
    pub unsafe fn borrow_context(context: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ascend::in_context(unsafe { Context::borrow(context) }?)
    }

    /// A stream that someone else has made. Dropping it waits only if it has used memory that this crate owns.
    ///
    /// # Safety
    /// `stream` is an `aclrtStream` of this device's context, and outlives the result. If launches on it are captured
    /// in a graph, the result and their buffers outlive every replay.
    pub unsafe fn borrow_stream(&self, stream: *mut c_void) -> Result<Stream> {
        let npu = self.npu()?;
        // SAFETY: the caller's promise.
        Ok(Stream::new(self, Box::new(unsafe { AclStream::borrow(&npu.context, stream, npu.timeout_ms) }), true))
    }

    /// Device memory that someone else has allocated. Its owner orders its use between streams.
    ///
    /// # Safety
    /// `pointer` is the device address of `len` elements on this device. They outlive the result and every launch that
    /// uses it.
    pub unsafe fn borrow_buffer<T: Element>(&self, pointer: *mut c_void, len: usize) -> Result<Buffer<T>> {
        let bytes = byte_size(T::TYPE, len)?;
        if (pointer.is_null() && len > 0) || !pointer.cast::<T>().is_aligned() {
            return Err(Error::input(format!("{pointer:p} cannot be the address of {len} elements of {}", T::TYPE)));
        }
        // SAFETY: the caller's promise.
        let memory = unsafe { DeviceMemory::borrow(&self.npu()?.context, pointer, bytes as usize) };
        Ok(Buffer::new(Allocation::borrowed(self, Box::new(memory), bytes), T::TYPE, len))
    }

    pub(super) fn npu(&self) -> Result<&Ascend> {
        self.backend_as().ok_or_else(|| Error::input("this needs an NPU, but the device is the simulator"))
    }
}
