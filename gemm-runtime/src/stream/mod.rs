//! Streams. Whatever is done through them takes effect in program order, across streams too: a copy or a launch first
//! waits for any launch that it would race with.

mod event;
mod launch;
mod transfer;
mod work;

use std::fmt;
use std::sync::Arc;

pub use self::event::Event;
pub use self::launch::LaunchOptions;
pub(crate) use self::work::Work;
use crate::backend::Queue;
use crate::{Device, Result};

/// A queue of launches that run one after another.
///
/// A launch returns at once. If its kernel fails, the error comes from the next [`download`](Self::download) or
/// [`synchronize`](Self::synchronize). Dropping a stream waits for its work.
pub struct Stream {
    device: Device,
    work: Arc<Work>,
    borrowed: bool,
}

impl Stream {
    pub(crate) fn new(device: &Device, queue: Box<dyn Queue>, borrowed: bool) -> Self {
        Self { device: device.clone(), work: Arc::new(Work::new(queue)), borrowed }
    }

    /// The device that the stream belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Waits for every launch so far, and reports the first that failed.
    ///
    /// On an NPU, a stream whose kernel has faulted refuses all further work; make a new one. After a timeout the
    /// kernel may still be running, and this may be called again.
    pub fn synchronize(&self) -> Result<()> {
        self.work.synchronize()
    }

    /// Lends the back end's own queue, whose type the caller knows from the device.
    pub(crate) fn with_queue<Q: Queue, R>(&self, visit: impl FnOnce(&mut Q) -> R) -> R {
        visit((&mut *self.work.lock().queue as &mut dyn std::any::Any).downcast_mut().expect("the device was checked"))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let unseen = !self.work.lock().retained.is_empty();
        if self.borrowed && !unseen {
            return;
        }
        if let (Err(error), true) = (self.synchronize(), unseen) {
            eprintln!("warning: a stream was dropped with a failed launch: {error}");
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream(on {})", self.device.name())
    }
}
