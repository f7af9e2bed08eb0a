//! An ACL context. ACL keeps the current one per thread, so every call is made under an [`Entered`], which puts the
//! thread's own context back afterwards.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use super::acl::{self, Acl, Handle, call};
use super::codes;
use super::turns::Turns;
use crate::{Error, Result};

/// The devices that this crate has set. They stay set: a reset would pull them from under any other user of ACL.
static OPENED: Mutex<BTreeMap<u32, Arc<Context>>> = Mutex::new(BTreeMap::new());

pub(super) struct Context {
    pub acl: &'static Acl,
    handle: Handle,
    pub turns: Turns,
}

/// While this lives, a context is current on the thread.
pub(super) struct Entered {
    acl: &'static Acl,
    previous: Option<Handle>,
}

impl Context {
    /// The default context of a device.
    pub(super) fn open(ordinal: u32) -> Result<Arc<Self>> {
        let acl = Acl::get()?;
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(context) = opened.get(&ordinal) {
            return Ok(context.clone());
        }
        let count = device_count()?;
        if ordinal >= count {
            return Err(Error::environment(format!(
                "there is no npu:{ordinal}: ACL sees {count} devices. Check npu-smi info, ASCEND_RT_VISIBLE_DEVICES and \
                 the container's devices"
            )));
        }
        let _restore = Entered { acl, previous: current(acl) };
        let mut handle = Handle::NULL;
        // SAFETY: plain values and a pointer to a local.
        unsafe {
            call!(acl, aclrtSetDevice(ordinal as i32))?;
            call!(acl, aclrtGetCurrentContext(&mut handle))?;
            // Modes are left to whoever initialised ACL.
            if acl.initialise()? {
                match call!(acl, aclrtSetDeviceSatMode(acl::OVERFLOW_TO_INFINITY)) {
                    Err(error) if error.acl_code() != Some(codes::FEATURE_UNSUPPORTED) => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(opened.entry(ordinal).or_insert(Arc::new(Self { acl, handle, turns: Turns::default() })).clone())
    }

    /// # Safety
    /// `handle` is an `aclrtContext` that outlives the result.
    pub(super) unsafe fn borrow(handle: *mut c_void) -> Result<Arc<Self>> {
        if handle.is_null() {
            return Err(Error::input("the borrowed context is null"));
        }
        Ok(Arc::new(Self { acl: Acl::get()?, handle: Handle(handle), turns: Turns::default() }))
    }

    #[inline]
    pub(super) fn enter(&self) -> Result<Entered> {
        let previous = current(self.acl);
        if previous != Some(self.handle) {
            // SAFETY: the handle is live for as long as `self`.
            unsafe { call!(self.acl, aclrtSetCurrentContext(self.handle))? };
        }
        Ok(Entered { acl: self.acl, previous: previous.filter(|&previous| previous != self.handle) })
    }

    /// The device's ordinal, SoC name and cube core count.
    pub(super) fn identify(&self) -> Result<(u32, String, u32)> {
        let _entered = self.enter()?;
        let (mut ordinal, mut cores) = (0, 0);
        // SAFETY: pointers to locals; the name is null or a C string.
        let name = unsafe {
            call!(self.acl, aclrtGetDevice(&mut ordinal))?;
            call!(self.acl, aclGetDeviceCapability(ordinal as u32, acl::CUBE_CORE_COUNT, &mut cores))?;
            acl::text((self.acl.aclrtGetSocName)())
        };
        let name = name.ok_or_else(|| {
            Error::environment("aclrtGetSocName gave no name; the driver is missing or does not match CANN")
        })?;
        match u16::try_from(cores) {
            Ok(cores @ 1..) => Ok((ordinal as u32, name, cores.into())),
            _ => Err(Error::environment(format!("npu:{ordinal} reports {cores} cube cores"))),
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: the handle was current on this thread a moment ago.
            super::warn_on_failure(unsafe { call!(self.acl, aclrtSetCurrentContext(previous)) });
        }
    }
}

/// A thread with no context gets an error here, which is an answer and not a failure.
fn current(acl: &Acl) -> Option<Handle> {
    let mut handle = Handle::NULL;
    // SAFETY: a pointer to a local.
    unsafe { call!(acl, aclrtGetCurrentContext(&mut handle)) }.ok().map(|()| handle).filter(|&h| h != Handle::NULL)
}

pub(crate) fn device_count() -> Result<u32> {
    let acl = Acl::get()?;
    acl.initialise()?;
    let mut count = 0;
    // SAFETY: a pointer to a local.
    unsafe { call!(acl, aclrtGetDeviceCount(&mut count))? };
    Ok(count)
}

/// Resets the devices and finalises ACL, if this crate initialised it and nothing of this crate still uses it.
/// That lets ACL flush its logs at the end of an executable; no NPU can be opened afterwards.
pub fn shut_down() -> Result<()> {
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(acl) = Acl::if_loaded().filter(|_| !opened.is_empty()) else { return Ok(()) };
    if !acl.initialise()? || opened.values().any(|context| Arc::strong_count(context) > 1) {
        return Ok(());
    }
    // SAFETY: no stream, buffer or event of these devices is left.
    unsafe {
        while let Some((ordinal, _)) = opened.pop_first() {
            call!(acl, aclrtResetDevice(ordinal as i32))?;
        }
        call!(acl, aclFinalize())
    }
}
