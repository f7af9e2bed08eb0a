//! Learns whether launches were queued. A launch returns nothing: its error stays with its thread until
//! `aclrtGetLastError` takes it, and each call of that writes to CANN's log.
//!
//! So a kernel's first launch on a stream is checked at once, and later ones together at the next wait.

use std::cell::RefCell;
use std::thread::{self, ThreadId};

use super::acl::{self, Acl};
use crate::{Error, Result};

thread_local! {
    /// How many errors this thread has found that no one call could be blamed for, and the latest.
    static FOUND: RefCell<(u64, Option<Error>)> = const { RefCell::new((0, None)) };
}

/// One stream's launches.
#[derive(Default)]
pub(super) struct Submissions {
    /// The launchers that have been queued here with no error.
    proven: Vec<usize>,
    /// The thread that has made unchecked launches, and how many errors it had found before them.
    unchecked: Option<(ThreadId, u64)>,
    /// Set once one thread has followed another's unchecked launches, whose errors it cannot see.
    changes_hands: bool,
}

impl Submissions {
    #[inline]
    pub(super) fn submit(&mut self, acl: &Acl, launcher: usize, launch: impl FnOnce()) -> Result<()> {
        let this_thread = thread::current().id();
        self.changes_hands |= self.unchecked.is_some_and(|(thread, _)| thread != this_thread);
        let is_proven = self.proven.contains(&launcher);
        if is_proven && !self.changes_hands {
            self.unchecked.get_or_insert_with(|| (this_thread, FOUND.with_borrow(|(count, _)| *count)));
            launch();
            return Ok(());
        }
        collect(acl);
        launch();
        last_error(acl, "the launch")?;
        self.proven.extend((!is_proven).then_some(launcher));
        Ok(())
    }

    /// Fails if a launch since the last call may not have been queued.
    pub(super) fn settle(&mut self, acl: &Acl) -> Result<()> {
        match self.unchecked.take() {
            Some((thread, before)) if thread == thread::current().id() => {
                collect(acl);
                FOUND.with_borrow(|(count, latest)| latest.clone().filter(|_| *count != before)).map_or(Ok(()), Err)
            }
            Some(_) => {
                self.changes_hands = true;
                Ok(())
            }
            None => Ok(()),
        }
    }
}

/// Keeps the thread's error for every stream on which it has unchecked launches.
fn collect(acl: &Acl) {
    if let Err(error) = last_error(acl, "a launch since the last wait, or other code's ACL call on this thread,") {
        FOUND.with_borrow_mut(|(count, latest)| (*count, *latest) = (*count + 1, Some(error)));
    }
}

fn last_error(acl: &Acl, what: &str) -> Result<()> {
    // SAFETY: a plain value.
    acl::check(what, unsafe { (acl.aclrtGetLastError)(acl::THIS_THREAD) })
}
