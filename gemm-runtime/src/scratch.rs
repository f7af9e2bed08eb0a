//! Temporary files that a program can remove when a signal ends it, as no destructor runs then.
//!
//! This library installs no signal handler. A program that has one sets [`stopping`] there, and then calls
//! [`abandon`] from an ordinary thread.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};
use std::{fs, io, mem, thread};

static STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static AT_WORK: RwLock<()> = RwLock::new(());
static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// How long a program that is stopping waits for its threads and its children.
const PATIENCE: Duration = Duration::from_secs(5);

/// Keeps a temporary file or directory on the list of those that [`abandon`] removes.
pub struct Listed(PathBuf);

impl Listed {
    /// Makes a temporary thing and lists it, with no moment in between at which it could be missed.
    pub fn new<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(T, Self)> {
        let mut paths = paths();
        let made = make()?;
        let path = made.as_ref().to_owned();
        paths.insert(path.clone());
        Ok((made, Self(path)))
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        paths().remove(&self.0);
    }
}

fn paths() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The flag for a signal handler to set.
pub fn stopping() -> Arc<AtomicBool> {
    STOPPING.clone()
}

/// Never returns once the program is stopping, so that the death of its children is not taken for a failure.
pub fn halt_if_stopping() {
    while STOPPING.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// Runs `work`, which [`abandon`] waits for. Calls must not nest.
pub fn to_its_end<T>(work: impl FnOnce() -> T) -> T {
    let at_work = AT_WORK.read();
    let outcome = (!STOPPING.load(Ordering::SeqCst)).then(work);
    drop(at_work);
    halt_if_stopping();
    outcome.expect("the flag is never cleared")
}

/// Removes everything that is listed, and lets nothing more be made. The caller must end the process next.
///
/// `end_children` is called until it finds none, as a compiler would go on writing.
pub fn abandon(mut end_children: impl FnMut() -> usize) {
    STOPPING.store(true, Ordering::SeqCst);
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        let is_idle = AT_WORK.try_write().is_ok();
        if end_children() == 0 && is_idle {
            break;
        }
        thread::sleep(Duration::from_millis(5));
    }
    let paths = paths();
    for path in paths.iter() {
        fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).ok();
    }
    mem::forget(paths);
}
