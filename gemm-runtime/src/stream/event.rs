//! Points in a stream, to time the work between them.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Work;
use crate::backend::Marker;
use crate::{Error, Result, Stream};

/// A point in a stream, made by [`Stream::record`].
pub struct Event {
    marker: Box<dyn Marker>,
    stream: Weak<Work>,
    position: u64,
}

impl Stream {
    /// Marks the point after the launches so far.
    pub fn record(&self) -> Result<Event> {
        let mut state = self.work.lock();
        state.events += 1;
        Ok(Event { marker: state.queue.record()?, stream: Arc::downgrade(&self.work), position: state.events })
    }
}

impl Event {
    /// Waits for this event, and gives the time since an earlier one of the same stream.
    ///
    /// On the simulator that is the time that the host took, which says nothing of an NPU's.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        if !self.stream.ptr_eq(&start.stream) || start.position > self.position {
            return Err(Error::input("the start event must be recorded earlier on the same stream"));
        }
        self.marker.elapsed_since(&*start.marker)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Event").field(&self.position).finish()
    }
}
