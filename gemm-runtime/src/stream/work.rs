//! A stream's queue, and the memory that its unfinished launches use.
//!
//! A stream's lock is taken before an allocation's, and never together with another stream's.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;
use crate::backend::{Outcome, Queue};
use crate::buffer::Allocation;

pub(crate) struct Work(Mutex<State>);

pub(crate) struct State {
    pub queue: Box<dyn Queue>,
    /// Each holds a claim that points back here. If the work never ends, that cycle leaks the memory, as it must.
    pub retained: Vec<Arc<Allocation>>,
    /// The last is the one in use.
    pub workspaces: Vec<Arc<Allocation>>,
    /// Scratch space for the overlap check: bytes, and whose they are.
    pub spans: Vec<(Range<u64>, usize)>,
    pub events: u64,
}

impl Work {
    pub(super) fn new(queue: Box<dyn Queue>) -> Self {
        let (retained, spans) = (Vec::with_capacity(256), Vec::with_capacity(32));
        Self(Mutex::new(State { queue, retained, workspaces: Vec::new(), spans, events: 0 }))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let mut state = self.lock();
        match state.queue.wait() {
            Outcome::Ended(result) => {
                self.release(&mut state);
                result
            }
            Outcome::Running(error) => Err(error),
        }
    }

    /// Lets go of memory without waiting, so that a loop that never waits does not pile it up.
    pub(super) fn release_if_idle(&self) {
        let mut state = self.lock();
        if !state.retained.is_empty() && state.queue.is_idle() {
            self.release(&mut state);
        }
    }

    fn release(&self, state: &mut State) {
        state.retained.drain(..).for_each(|allocation| allocation.release(self));
    }
}
