//! The way in for hosts that own ACL themselves, such as PyTorch. Nothing that is borrowed is ever freed.

use std::ffi::c_void;
use std::ops::Range;

use gemm_codegen::Plan;
use gemm_dsl::Element;
use gemm_dsl::internal::Value;

use super::Ascend;
use super::acl::call;
use super::context::Context;
use super::memory::DeviceMemory;
use super::queue::AclStream;
use crate::buffer::{Allocation, byte_size};
use crate::{Buffer, Device, Error, Module, Result, Stream};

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

#[doc(hidden)]
impl Stream {
    /// Queues zeros for each range of `cleared`, and then the kernel, with no buffer made for any of them.
    ///
    /// # Safety
    /// `plan` is the module's for `values`. They, `cleared` and the plan's bytes at `workspace` are memory of this
    /// device, which stays theirs until the stream has passed this launch. Nothing that is written overlaps anything else.
    pub unsafe fn launch_in_place(
        &self,
        module: &Module,
        values: &[Value],
        plan: &mut Plan,
        workspace: u64,
        cleared: &[Range<u64>],
    ) -> Result<()> {
        let npu = self.device().npu()?;
        for range in cleared.iter().filter(|range| !range.is_empty()) {
            let (start, bytes) = (range.start as *mut c_void, (range.end - range.start) as usize);
            // SAFETY: the caller's promise.
            let clear =
                |_: &_, stream| unsafe { call!(npu.context.acl, aclrtMemsetAsync(start, bytes, 0, bytes, stream)) };
            self.with_queue(|queue: &mut AclStream| queue.submit(clear))?;
        }
        if plan.blocks() == 0 {
            return Ok(());
        }
        let room = plan.workspace_bytes();
        // SAFETY: the caller's promise.
        let workspace = unsafe { DeviceMemory::borrow(&npu.context, workspace as *mut c_void, room as usize) };
        self.submit_unchecked(module, values, plan, (&workspace, room))
    }
}
