//! Lets one thread follow, and stop, the long work of another. Nothing is watched unless a host asks for it.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

thread_local! {
    static CURRENT: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

/// Clones are the same watch.
#[derive(Clone, Debug, Default)]
pub struct Watch(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    is_stopped: AtomicBool,
    status: Mutex<String>,
}

impl Watch {
    /// The watch over this thread, for a thread that it starts to be put [`under`](Self::under).
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Runs `work` on this thread.
    pub fn under<R>(watch: Option<Self>, work: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(watch);
        let result = work();
        CURRENT.set(outer);
        result
    }

    /// Whether this thread's work is no longer wanted. It should then fail as soon as it can.
    pub fn is_stopped() -> bool {
        CURRENT.with_borrow(|watch| watch.as_ref().is_some_and(|watch| watch.0.is_stopped.load(Ordering::Relaxed)))
    }

    /// Tells whoever watches this thread how far it has come.
    pub fn report(status: impl FnOnce() -> String) {
        if let Some(watch) = Self::current() {
            *watch.0.status.lock().unwrap_or_else(PoisonError::into_inner) = status();
        }
    }

    /// Asks the work to end.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }

    /// The latest report.
    pub fn status(&self) -> String {
        self.0.status.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
