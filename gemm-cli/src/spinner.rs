//! A sign of life during slow work that has no progress bar of its own.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

/// Runs `work`. Once it has taken a second, a terminal shows `activity` and the time so far.
pub(crate) fn while_showing<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        // A host that refuses the thread just shows nothing.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            let (start, spinner) = (Instant::now(), ProgressBar::new_spinner());
            while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                spinner.set_message(format!("{activity}, {} s", start.elapsed().as_secs()));
            }
            spinner.finish_and_clear();
        });
        let _running = running;
        work()
    })
}
