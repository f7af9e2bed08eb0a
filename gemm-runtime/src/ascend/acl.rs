//! ACL's functions, found at run time. The library is loaded once and never unloaded.
//!
//! Each signature is the same in the headers of CANN 8.1 and 9.1, where an enum is a 32-bit integer and a handle is
//! a pointer.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

pub(super) use libloading::os::unix::RTLD_NOW;
use libloading::os::unix::{Library, RTLD_LOCAL};

use super::codes;
use crate::cann::Toolkit;
use crate::{Error, Result};

pub(super) const HOST_TO_DEVICE: i32 = 1;
pub(super) const DEVICE_TO_HOST: i32 = 2;
pub(super) const HUGE_PAGES_FIRST: i32 = 0;
pub(super) const OVERFLOW_TO_INFINITY: i32 = 1;
pub(super) const CUBE_CORE_COUNT: i32 = 0;
pub(super) const THIS_THREAD: i32 = 0;
pub(super) const STREAM_COMPLETE: i32 = 0;
pub(super) const EVENT_WITH_TIMESTAMP: u32 = 0x8;
pub(super) const EVENT_BETWEEN_STREAMS: u32 = 0x1;
pub(super) const CUBE_CORE_LIMIT: i32 = 0;
pub(super) const VECTOR_CORE_LIMIT: i32 = 1;

pub(super) type GetStreamLimit = unsafe extern "C" fn(Handle, i32, *mut u32) -> i32;

/// A pointer that only ACL looks behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub *mut c_void);

// SAFETY: ACL's handles may be used from any thread on which their context is current.
unsafe impl Send for Handle {}
// SAFETY: as above; ACL does its own locking.
unsafe impl Sync for Handle {}

impl Handle {
    pub(super) const NULL: Self = Self(ptr::null_mut());
}

/// Declares a struct of C functions, and `resolve`, which fills it from the first library that has each.
macro_rules! functions {
    ($table:ident { $(fn $name:ident($($parameter:ty),* $(,)?) -> $result:ty;)* }) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl $table {
            fn resolve(libraries: &[&'static libloading::os::unix::Library]) -> $crate::Result<Self> {
                // SAFETY: each type is the one that CANN's headers declare for the name.
                unsafe { Ok(Self { $($name: $crate::ascend::acl::symbol(libraries, stringify!($name))?,)* }) }
            }
        }
    };
}
#[cfg(feature = "tools")]
pub(super) use functions;

/// Calls a function of a table, and turns a return code other than 0 into an error.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::ascend::acl::check(stringify!($name), ($table.$name)($($argument),*))
    };
}
pub(super) use call;

functions!(Acl {
    fn aclInit(*const c_char) -> i32;
    fn aclFinalize() -> i32;
    fn aclGetRecentErrMsg() -> *const c_char;
    fn aclGetDeviceCapability(u32, i32, *mut i64) -> i32;
    fn aclrtGetLastError(i32) -> i32;
    fn aclrtGetDeviceCount(*mut u32) -> i32;
    fn aclrtGetSocName() -> *const c_char;
    fn aclrtSetDevice(i32) -> i32;
    fn aclrtGetDevice(*mut i32) -> i32;
    fn aclrtResetDevice(i32) -> i32;
    fn aclrtSetDeviceSatMode(i32) -> i32;
    fn aclrtGetCurrentContext(*mut Handle) -> i32;
    fn aclrtSetCurrentContext(Handle) -> i32;
    fn aclrtCreateStream(*mut Handle) -> i32;
    fn aclrtDestroyStream(Handle) -> i32;
    fn aclrtDestroyStreamForce(Handle) -> i32;
    fn aclrtSynchronizeStreamWithTimeout(Handle, i32) -> i32;
    fn aclrtStreamQuery(Handle, *mut i32) -> i32;
    fn aclrtCreateEventWithFlag(*mut Handle, u32) -> i32;
    fn aclrtCreateEventExWithFlag(*mut Handle, u32) -> i32;
    fn aclrtStreamWaitEvent(Handle, Handle) -> i32;
    fn aclrtDestroyEvent(Handle) -> i32;
    fn aclrtRecordEvent(Handle, Handle) -> i32;
    fn aclrtSynchronizeEventWithTimeout(Handle, i32) -> i32;
    fn aclrtEventElapsedTime(*mut f32, Handle, Handle) -> i32;
    fn aclrtMalloc(*mut Handle, usize, i32) -> i32;
    fn aclrtFree(Handle) -> i32;
    fn aclrtMemcpy(*mut c_void, usize, *const c_void, usize, i32) -> i32;
    fn aclrtMemset(*mut c_void, usize, i32, usize) -> i32;
    fn aclrtMemsetAsync(*mut c_void, usize, i32, usize, Handle) -> i32;
});

static LOADED: OnceLock<(Acl, &Library)> = OnceLock::new();

impl Acl {
    pub(super) fn get() -> Result<&'static Self> {
        if let Some(acl) = Self::if_loaded() {
            return Ok(acl);
        }
        let library = open_first(&["libascendcl.so", "libacl_rt.so"], RTLD_NOW)?;
        let acl = Self::resolve(&[library])?;
        Ok(&LOADED.get_or_init(|| (acl, library)).0)
    }

    pub(super) fn if_loaded() -> Option<&'static Self> {
        LOADED.get().map(|(acl, _)| acl)
    }

    /// Initialises ACL if nobody has, and tells whether it was this crate that did.
    pub(super) fn initialise(&self) -> Result<bool> {
        static OURS: Mutex<Option<bool>> = Mutex::new(None);
        let mut ours = OURS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(ours) = *ours {
            return Ok(ours);
        }
        // SAFETY: null asks for the default configuration.
        match unsafe { call!(self, aclInit(ptr::null())) } {
            Ok(()) => Ok(*ours.insert(true)),
            Err(error) if error.acl_code() == Some(codes::ALREADY_INITIALISED) => Ok(*ours.insert(false)),
            Err(error) => Err(error),
        }
    }

    /// `aclrtGetStreamResLimit`, which older releases lack.
    pub(super) fn get_stream_limit(&self) -> Option<GetStreamLimit> {
        // SAFETY: the type is that of acl_rt.h.
        unsafe { symbol(&[LOADED.get()?.1], "aclrtGetStreamResLimit") }.ok()
    }

    /// The address through which the current device's cube and vector cores signal each other.
    pub(super) fn sync_address(&self) -> Result<u64> {
        // The process comes first, so that CANN's own simulator can put its functions in front by preloading.
        let mut libraries = vec![&*Box::leak(Box::new(Library::this()))];
        libraries.extend(LOADED.get().map(|(_, library)| *library));
        let mut address = 0;
        // SAFETY: the types are those of acl_rt.h (8.5 on) and rt_ffts.h, and the pointers are to live locals.
        unsafe {
            if let Ok(get) = symbol::<unsafe extern "C" fn(*mut u64) -> i32>(&libraries, "aclrtGetHardwareSyncAddr") {
                check("aclrtGetHardwareSyncAddr", get(&mut address))?;
            } else {
                libraries.push(open_first(&["libruntime.so"], RTLD_NOW)?);
                let get = symbol::<unsafe extern "C" fn(*mut u64, *mut u32) -> i32>(&libraries, "rtGetC2cCtrlAddr")?;
                check("rtGetC2cCtrlAddr", get(&mut address, &mut 0))?;
            }
        }
        Ok(address)
    }
}

#[inline]
pub(super) fn check(call: &str, code: i32) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    // SAFETY: ACL returns null or a string that lasts until this thread's next call.
    let message = Acl::if_loaded().and_then(|acl| unsafe {
        // Left there, this error would later be taken for a launch's.
        (acl.aclrtGetLastError)(THIS_THREAD);
        text((acl.aclGetRecentErrMsg)())
    });
    Err(codes::error(call, code, message))
}

/// # Safety
/// `pointer` is null or points to a C string.
pub(super) unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

/// # Safety
/// `F` is the type of the function called `name`.
pub(super) unsafe fn symbol<F: Copy>(libraries: &[&'static Library], name: &str) -> Result<F> {
    // SAFETY: the caller's promise; the libraries stay loaded for good, so the copy stays valid.
    let found = libraries.iter().find_map(|library| unsafe { library.get::<F>(name) }.ok());
    found.map(|symbol| *symbol).ok_or_else(|| {
        Error::environment(format!("CANN's libraries have no function {name}; CANN 8.2 or later is needed"))
    })
}

/// Loads a library for the rest of the process: CANN keeps pointers into every kernel library that it has seen.
///
/// # Safety
/// Loading runs the library's initialisers, so it must be CANN's or built by CANN.
pub(super) unsafe fn open(path: &Path, binding: c_int) -> Result<&'static Library, String> {
    // SAFETY: the caller's promise.
    match unsafe { Library::open(Some(path), binding | RTLD_LOCAL) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)),
    }
}

/// The first of CANN's libraries by these names. The loader is asked before the toolkit's directory, so that a process
/// which already has ACL gets the same copy.
pub(super) fn open_first(names: &[&str], binding: c_int) -> Result<&'static Library> {
    let toolkit = Toolkit::find();
    let in_toolkit = toolkit.iter().flat_map(|toolkit| names.iter().map(|name| toolkit.root.join("lib64").join(name)));
    let mut cause = None;
    for path in names.iter().map(PathBuf::from).chain(in_toolkit.filter(|path| path.exists())) {
        // SAFETY: the names are those of CANN's libraries.
        match unsafe { open(&path, binding) } {
            Ok(library) => return Ok(library),
            Err(error) if cause.is_none() || path.is_absolute() => cause = Some(error),
            Err(_) => {}
        }
    }
    let problem = format!("cannot load {} ({})", names[0], cause.unwrap_or_default());
    Err(Error::environment(match toolkit {
        Ok(toolkit) => format!(
            "{problem}. Source the set_env.sh of {toolkit} before starting the program, and check that the NPU driver \
             is installed"
        ),
        Err(missing) => format!("{problem}. {missing}"),
    }))
}
