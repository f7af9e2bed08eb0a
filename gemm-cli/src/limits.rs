//! A shared host's `ulimit`s: meeting one ends the command with a message and status 3, and not with a signal.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use gemm_runtime::internal::no_memory;
use rustix::process::{Resource, getrlimit};
use signal_hook::consts::{SIGABRT, SIGXFSZ};
use signal_hook::low_level;

/// Must come before the first thread starts.
pub(crate) fn prepare() -> io::Result<()> {
    // The write then fails with an error. Unlike an ignored signal, a handler is not passed on to compilers.
    signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
    if getrlimit(Resource::As).current.is_some() {
        share_one_arena();
        report_failed_allocations()?;
    }
    Ok(())
}

/// glibc would reserve 64 MiB of address space for each thread.
#[allow(unsafe_code)]
fn share_one_arena() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes no pointer, and no other thread is allocating yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Tensors fail with an error, but any small allocation may be the one that meets the limit, and Rust then aborts.
#[allow(unsafe_code)]
fn report_failed_allocations() -> io::Result<()> {
    let message = format!("error: {}\n", no_memory("this problem"));
    let report = move || {
        if io::Error::last_os_error().kind() == io::ErrorKind::OutOfMemory {
            let _ = rustix::io::write(rustix::stdio::stderr(), message.as_bytes());
            low_level::exit(3);
        }
    };
    // SAFETY: the handler only reads errno and calls `write` and `_exit`, which are async-signal-safe.
    unsafe { low_level::register(SIGABRT, report) }.map(drop)
}
