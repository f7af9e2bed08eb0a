//! Initialisation, two devices with a default context each, and the current context of each thread.

use std::cell::Cell;
use std::env;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use gemm_sim::Soc;

use super::{Failure, INVALID_PARAMETER, Outcome, SYNC_ADDRESS, count, export, require};

pub(super) const DEVICES: usize = 2;
const FIRST_CONTEXT: usize = 0xc0_0000;

static INITIALISED: AtomicBool = AtomicBool::new(false);
static FINALISED: AtomicBool = AtomicBool::new(false);
static REFERENCES: [AtomicU32; DEVICES] = [const { AtomicU32::new(0) }; DEVICES];
static SOC_NAME: LazyLock<CString> =
    LazyLock::new(|| CString::new(env::var("STAND_IN_SOC").unwrap_or("Ascend910B3".into())).unwrap());
/// A part that is not listed has 22 cube cores, as no listed one does.
pub(super) static SOC: LazyLock<Soc> =
    LazyLock::new(|| Soc::of_device(SOC_NAME.to_str().unwrap(), 22).unwrap_or_default());

thread_local! {
    static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The device of this thread's context.
pub(super) fn current() -> Outcome<usize> {
    require(!FINALISED.load(SeqCst), 100_037, "ACL has been finalised")?;
    let live = CURRENT.get().filter(|&device| REFERENCES[device].load(SeqCst) > 0);
    live.ok_or_else(|| Failure(107_002, "the thread has no context".into()))
}

/// ACL's manual lists the call that gives it for Atlas A2 and A3 alone.
pub(super) fn sync_address(device: usize) -> Option<u64> {
    (SOC.architecture() == "atlas-a2").then_some(SYNC_ADDRESS + device as u64)
}

fn device(id: i32) -> Outcome<usize> {
    require(INITIALISED.load(SeqCst), INVALID_PARAMETER, "aclInit comes first")?;
    usize::try_from(id).ok().filter(|&id| id < DEVICES).ok_or_else(|| Failure(107_001, format!("no device {id}")))
}

export! {
    fn aclInit(_config: *const c_char) {
        require(!FINALISED.load(SeqCst), 100_037, "ACL has been finalised")?;
        require(!INITIALISED.swap(true, SeqCst), 100_002, "ACL is initialised already")?;
    }

    fn aclFinalize() {
        require(!FINALISED.swap(true, SeqCst), 100_037, "ACL has been finalised")?;
    }

    fn aclrtGetDeviceCount(devices: *mut u32) {
        *devices = DEVICES as u32;
    }

    fn aclrtSetDevice(id: i32) {
        REFERENCES[device(id)?].fetch_add(1, SeqCst);
        CURRENT.set(Some(id as usize));
    }

    fn aclrtResetDevice(id: i32) {
        let dropped = REFERENCES[device(id)?].fetch_update(SeqCst, SeqCst, |references| references.checked_sub(1));
        require(dropped.is_ok(), 107_002, "the device is not set")?;
    }

    fn aclrtGetDevice(id: *mut i32) {
        *id = current()? as i32;
    }

    fn aclrtGetCurrentContext(context: *mut usize) {
        *context = FIRST_CONTEXT + current()?;
    }

    fn aclrtSetCurrentContext(context: usize) {
        let device = context.wrapping_sub(FIRST_CONTEXT);
        require(device < DEVICES, INVALID_PARAMETER, "not a context")?;
        CURRENT.set(Some(device));
    }

    fn aclrtSetDeviceSatMode(mode: i32) {
        current()?;
        require(mode == 1, INVALID_PARAMETER, "the stand-in overflows to infinity only")?;
    }

    fn aclGetDeviceCapability(id: u32, what: i32, value: *mut i64) {
        device(id as i32)?;
        require(what == 0, INVALID_PARAMETER, "the stand-in knows the cube core count only")?;
        *value = SOC.cube_cores().into();
    }

    fn rtGetC2cCtrlAddr(address: *mut u64, len: *mut u32) {
        let known = sync_address(current()?).ok_or_else(|| Failure(207_000, "this chip has no such address".into()))?;
        (*address, *len) = (known, 32);
    }
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetSocName() -> *const c_char {
    count("aclrtGetSocName").map_or(std::ptr::null(), |()| SOC_NAME.as_ptr())
}
