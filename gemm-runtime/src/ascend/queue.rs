//! ACL streams and events. No wait here is without a time limit: the device itself gives up only after 18 minutes.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use super::acl::{self, GetStreamLimit, Handle, call};
use super::context::{Context, Entered};
use super::submission::Submissions;
use super::{Launcher, codes};
use crate::backend::{Launch, Marker, Outcome, Queue};
use crate::{Error, Result};

pub(super) struct AclStream {
    pub context: Arc<Context>,
    pub handle: Handle,
    owned: bool,
    timeout_ms: i32,
    /// Whether work may be running that no wait has seen the end of.
    busy: bool,
    /// After a fault, ACL would go on to run later kernels on the garbage that it left.
    fault: Option<Error>,
    submissions: Submissions,
    get_limit: Option<GetStreamLimit>,
}

impl AclStream {
    pub(super) fn create(context: &Arc<Context>, timeout_ms: i32) -> Result<Self> {
        let _entered = context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: a pointer to a local.
        unsafe { call!(context.acl, aclrtCreateStream(&mut handle))? };
        Ok(Self::new(context, handle, true, timeout_ms))
    }

    /// # Safety
    /// `handle` is a stream of the context that outlives the result.
    pub(super) unsafe fn borrow(context: &Arc<Context>, handle: *mut c_void, timeout_ms: i32) -> Self {
        Self::new(context, Handle(handle), false, timeout_ms)
    }

    fn new(context: &Arc<Context>, handle: Handle, owned: bool, timeout_ms: i32) -> Self {
        let (submissions, get_limit) = (Submissions::default(), context.acl.get_stream_limit());
        Self { context: context.clone(), handle, owned, timeout_ms, busy: false, fault: None, submissions, get_limit }
    }

    /// Runs `submit`, which queues work on the handle, unless the stream has faulted.
    #[inline]
    pub(super) fn submit<T>(&mut self, submit: impl FnOnce(&Arc<Context>, Handle) -> Result<T>) -> Result<T> {
        let _entered = self.begin_work()?;
        submit(&self.context, self.handle)
    }

    #[inline]
    fn begin_work(&mut self) -> Result<Entered> {
        self.check_usable()?;
        let entered = self.context.enter()?;
        self.busy = true;
        Ok(entered)
    }
}

impl Queue for AclStream {
    fn check_usable(&self) -> Result<()> {
        match &self.fault {
            Some(fault) => Err(fault.clone().context("this stream has failed, so make a new one")),
            None => Ok(()),
        }
    }

    fn core_limit(&mut self, mixed: bool) -> Result<Option<u32>> {
        let Some(get_limit) = self.get_limit else { return Ok(None) };
        let _entered = self.context.enter()?;
        let limit = |resource| {
            let mut cores = 0;
            // SAFETY: the handle is live, and the pointer is to a local.
            acl::check("aclrtGetStreamResLimit", unsafe { get_limit(self.handle, resource, &mut cores) })
                .map(|()| cores)
        };
        let vector_pairs = if mixed { limit(acl::VECTOR_CORE_LIMIT)? / 2 } else { u32::MAX };
        Ok(Some(limit(acl::CUBE_CORE_LIMIT)?.min(vector_pairs).max(1)))
    }

    fn launch(&mut self, mut launch: Launch) -> Result<()> {
        let launcher: &Launcher = launch.program();
        let (blocks, slots) = (launch.plan.blocks(), launch.slots(launcher.sync_address));
        let _entered = self.begin_work()?;
        let (acl, stream) = (self.context.acl, self.handle);
        // SAFETY: the slots follow the signature from which the launcher was generated, and are read before it returns.
        let call = || unsafe { (launcher.function)(blocks, stream, slots.as_ptr()) };
        let mut submit = || self.submissions.submit(acl, launcher.function as usize, call);
        if launcher.must_run_alone && self.owned { self.context.turns.take(acl, stream, submit) } else { submit() }
    }

    fn wait(&mut self) -> Outcome {
        let acl = self.context.acl;
        // The error of a launch on a borrowed stream is its owner's to read, and most likely that of the owner's call.
        let submitted = if self.owned { self.submissions.settle(acl) } else { Ok(()) };
        // SAFETY: the handle is live.
        let wait = |_entered| unsafe { call!(acl, aclrtSynchronizeStreamWithTimeout(self.handle, self.timeout_ms)) };
        let result = self.check_usable().and_then(|()| self.context.enter()).and_then(wait);
        if let Err(error) = &submitted {
            self.fault.get_or_insert_with(|| error.clone());
        }
        let code = result.as_ref().err().and_then(Error::acl_code);
        match result {
            Err(error) if code == Some(codes::STREAM_TIMED_OUT) => Outcome::Running(error.context(format_args!(
                "waited {} ms (ASCEND_GEMM_TIMEOUT sets the limit, in seconds)",
                self.timeout_ms
            ))),
            Err(error) => {
                self.fault.get_or_insert_with(|| error.clone());
                self.busy &= !code.is_some_and(codes::is_core_fault);
                if self.busy { Outcome::Running(error) } else { Outcome::Ended(Err(error)) }
            }
            Ok(()) => {
                self.busy = false;
                self.context.turns.give_up(self.handle);
                Outcome::Ended(submitted)
            }
        }
    }

    fn is_idle(&mut self) -> bool {
        let mut status = -1;
        // SAFETY: the handle is live, and the pointer is to a local.
        let query = |_entered| unsafe { call!(self.context.acl, aclrtStreamQuery(self.handle, &mut status)) };
        let complete = self.context.enter().and_then(query).is_ok() && status == acl::STREAM_COMPLETE;
        // A faulted stream is complete too. Only a wait tells, and it keeps the fault for the next one.
        complete && matches!(self.wait(), Outcome::Ended(Ok(())))
    }

    fn record(&mut self) -> Result<Box<dyn Marker>> {
        let timeout_ms = self.timeout_ms;
        self.submit(|context, stream| {
            let mut handle = Handle::NULL;
            // SAFETY: a pointer to a local.
            unsafe { call!(context.acl, aclrtCreateEventWithFlag(&mut handle, acl::EVENT_WITH_TIMESTAMP))? };
            let event = AclEvent { context: context.clone(), handle, timeout_ms };
            // SAFETY: both handles are live.
            unsafe { call!(context.acl, aclrtRecordEvent(handle, stream))? };
            Ok(Box::new(event) as Box<dyn Marker>)
        })
    }
}

impl Drop for AclStream {
    fn drop(&mut self) {
        if self.owned {
            let acl = self.context.acl;
            self.context.turns.give_up(self.handle);
            // SAFETY: the handle came from aclrtCreateStream. The plain form would wait for a hung kernel.
            let destroy = |_entered| unsafe {
                if self.busy {
                    call!(acl, aclrtDestroyStreamForce(self.handle))
                } else {
                    call!(acl, aclrtDestroyStream(self.handle))
                }
            };
            super::warn_on_failure(self.context.enter().and_then(destroy));
        }
    }
}

struct AclEvent {
    context: Arc<Context>,
    handle: Handle,
    timeout_ms: i32,
}

impl Marker for AclEvent {
    fn elapsed_since(&self, start: &dyn Marker) -> Result<Duration> {
        let start: &Self = (start as &dyn Any).downcast_ref().expect("the stream was checked");
        let _entered = self.context.enter()?;
        let mut milliseconds = 0.0;
        // SAFETY: both handles are live and recorded, and the pointer is to a local.
        unsafe {
            call!(self.context.acl, aclrtSynchronizeEventWithTimeout(self.handle, self.timeout_ms))?;
            call!(self.context.acl, aclrtEventElapsedTime(&mut milliseconds, start.handle, self.handle))?;
        }
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3)
            .map_err(|_| Error::environment(format!("aclrtEventElapsedTime gave {milliseconds} ms")))
    }
}

impl Drop for AclEvent {
    fn drop(&mut self) {
        // SAFETY: the handle came from aclrtCreateEventWithFlag; ACL keeps an event that is still queued.
        let destroy = |_entered| unsafe { call!(self.context.acl, aclrtDestroyEvent(self.handle)) };
        super::warn_on_failure(self.context.enter().and_then(destroy));
    }
}
