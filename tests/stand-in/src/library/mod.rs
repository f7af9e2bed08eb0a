//! The exported C functions. Callers keep the promises that CANN's headers ask of them, such as valid pointers.

#![allow(non_snake_case)]

mod device;
mod memory;
mod steering;
mod stream;
mod vendor;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::{LazyLock, Mutex};
use std::{env, process, ptr};

/// What the stand-in gives as the hardware sync address.
pub const SYNC_ADDRESS: u64 = 0x5ca1_ab1e_0000;

const INVALID_PARAMETER: i32 = 100_000;

/// A return code and its message.
struct Failure(i32, String);

type Outcome<T = ()> = Result<T, Failure>;

#[derive(Default)]
struct Calls {
    counts: HashMap<&'static str, u64>,
    /// The code with which the next call of a function fails.
    injected: HashMap<String, i32>,
}

/// `STAND_IN_FAIL=function:code` injects a failure into a process that cannot be steered from inside.
static CALLS: LazyLock<Mutex<Calls>> = LazyLock::new(|| {
    let injected = env::var("STAND_IN_FAIL").ok().map(|text| {
        let (name, code) = text.split_once(':').expect("function:code");
        (name.to_owned(), code.parse().expect("a code"))
    });
    Mutex::new(Calls { injected: injected.into_iter().collect(), ..Calls::default() })
});

thread_local! {
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    static MESSAGE: Cell<Option<CString>> = const { Cell::new(None) };
    static MESSAGE_READ: RefCell<Option<CString>> = const { RefCell::new(None) };
}

fn require(holds: bool, code: i32, why: &str) -> Outcome {
    if holds { Ok(()) } else { Err(Failure(code, why.into())) }
}

/// For mistakes that real ACL does not report, and that end in corruption or a hang.
fn violation(what: &str) -> ! {
    eprintln!("stand-in CANN: rule broken: {what}");
    process::abort()
}

/// Counts a call, and fails it if a test has asked for that.
fn count(name: &'static str) -> Outcome {
    let mut calls = CALLS.lock().unwrap();
    *calls.counts.entry(name).or_default() += 1;
    let injected = if calls.injected.is_empty() { None } else { calls.injected.remove(name) };
    injected.map_or(Ok(()), |code| Err(Failure(code, format!("injected into {name}"))))
}

fn entry(name: &'static str, body: impl FnOnce() -> Outcome) -> i32 {
    let Err(Failure(code, message)) = count(name).and_then(|()| body()) else { return 0 };
    LAST_ERROR.set(code);
    MESSAGE.set(CString::new(message).ok());
    code
}

/// Exports functions that return an ACL code. A body may use `?`, and may rely on its caller's pointers.
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $kind:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $kind),*) -> i32 {
            #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
            // SAFETY: the caller's pointers are valid, as this module requires.
            $crate::library::entry(stringify!($name), || Ok(unsafe { $body }))
        }
    )*};
}
use export;

#[unsafe(no_mangle)]
extern "C" fn aclrtGetLastError(level: i32) -> i32 {
    // The real one writes a line to CANN's log.
    count("aclrtGetLastError").ok();
    if level == 0 { LAST_ERROR.take() } else { INVALID_PARAMETER }
}

#[unsafe(no_mangle)]
extern "C" fn aclGetRecentErrMsg() -> *const c_char {
    MESSAGE_READ.with_borrow_mut(|read| {
        *read = MESSAGE.take();
        read.as_ref().map_or(ptr::null(), |message| message.as_ptr())
    })
}
