//! Keeps kernels with all-core barriers from starting together on two streams. Each would hold some cores and wait for
//! the rest. From CANN 9.1 the device prevents that itself.
//!
//! Only streams that this crate made take part: a borrowed one may be capturing a graph, which an event would break.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::acl::{self, Acl, Handle, call};
use crate::Result;

#[derive(Default)]
pub(super) struct Turns(Mutex<Option<Handle>>);

impl Turns {
    /// Has `stream` wait on the device for the stream whose turn it was, and then calls `launch`. The host waits for
    /// nothing. The streams' context must be current.
    pub(super) fn take<T>(&self, acl: &Acl, stream: Handle, launch: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut holder = self.holder();
        if let Some(other) = holder.filter(|&other| other != stream) {
            let mut event = Handle::NULL;
            // SAFETY: a stream gives up its turn before it is destroyed, and ACL keeps an event that is still queued.
            unsafe {
                call!(acl, aclrtCreateEventExWithFlag(&mut event, acl::EVENT_BETWEEN_STREAMS))?;
                let ordered = call!(acl, aclrtRecordEvent(event, other))
                    .and_then(|()| call!(acl, aclrtStreamWaitEvent(stream, event)));
                ordered.and(call!(acl, aclrtDestroyEvent(event)))?;
            }
        }
        *holder = Some(stream);
        launch()
    }

    /// For a stream whose work has ended, or that is about to be destroyed.
    pub(super) fn give_up(&self, stream: Handle) {
        self.holder().take_if(|holder| *holder == stream);
    }

    fn holder(&self) -> MutexGuard<'_, Option<Handle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
