//! Device memory. ACL's copies and frees wait for no stream, so the layer above calls these only on idle memory.

use std::ffi::c_void;
use std::sync::Arc;

use super::acl::{self, Handle, call};
use super::context::Context;
use crate::Result;
use crate::backend::Memory;

pub(super) struct DeviceMemory {
    context: Arc<Context>,
    pointer: Handle,
    bytes: usize,
    owned: bool,
}

impl DeviceMemory {
    pub(super) fn allocate(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _entered = context.enter()?;
        let mut pointer = Handle::NULL;
        // SAFETY: a pointer to a local. ACL refuses a size of 0.
        unsafe { call!(context.acl, aclrtMalloc(&mut pointer, bytes.max(1), acl::HUGE_PAGES_FIRST)) }
            .map_err(|error| error.context(format_args!("cannot allocate {bytes} bytes")))?;
        Ok(Self { context: context.clone(), pointer, bytes, owned: true })
    }

    /// # Safety
    /// `pointer` is `bytes` of the context's device memory, which outlive the result.
    pub(super) unsafe fn borrow(context: &Arc<Context>, pointer: *mut c_void, bytes: usize) -> Self {
        Self { context: context.clone(), pointer: Handle(pointer), bytes, owned: false }
    }

    fn at(&self, offset: u64) -> *mut c_void {
        self.pointer.0.wrapping_byte_add(offset as usize)
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.pointer.0 as u64
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let _entered = self.context.enter()?;
        let (target, source, len) = (self.at(offset), data.as_ptr().cast(), data.len());
        // SAFETY: the caller has checked the range, and the copy has ended when ACL returns.
        unsafe { call!(self.context.acl, aclrtMemcpy(target, len, source, len, acl::HOST_TO_DEVICE)) }
    }

    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        let _entered = self.context.enter()?;
        let (target, source, len) = (data.as_mut_ptr().cast(), self.at(offset), data.len());
        // SAFETY: as in `write`.
        unsafe { call!(self.context.acl, aclrtMemcpy(target, len, source, len, acl::DEVICE_TO_HOST)) }
    }

    fn clear(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the range is this allocation.
        unsafe { call!(self.context.acl, aclrtMemset(self.pointer.0, self.bytes, 0, self.bytes)) }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the pointer came from aclrtMalloc, and every stream that used it has let go.
            let free = |_entered| unsafe { call!(self.context.acl, aclrtFree(self.pointer)) };
            super::warn_on_failure(self.context.enter().and_then(free));
        }
    }
}
