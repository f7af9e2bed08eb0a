//! The NPU back end. With `precompiled`, it holds all of the crate's `unsafe`.
//!
//! What it borrows from a foreign host it never initialises, resets, reconfigures or destroys.

mod acl;
mod borrowed;
mod codes;
mod context;
mod memory;
mod queue;
mod submission;
mod turns;
#[cfg(feature = "tools")]
mod vendor;

use std::env;
use std::sync::{Arc, OnceLock};

use self::acl::Handle;
pub(crate) use self::codes::STREAM_TIMED_OUT;
use self::context::Context;
#[cfg(feature = "tools")]
pub(crate) use self::context::device_count;
pub use self::context::shut_down;
use self::memory::DeviceMemory;
use self::queue::AclStream;
#[cfg(feature = "tools")]
pub(crate) use self::vendor::{Operator, Slot, ToldAs, VendorCall, VendorTensor, time_vendor_calls};
use crate::backend::{Backend, Compiler, Job, Memory, Program, Queue};
use crate::cache::Artifact;
use crate::cann::{Bisheng, LIBRARY_FILE};
use crate::{Device, DeviceName, Error, Result, Soc};

const DEFAULT_TIMEOUT_MS: i32 = 60_000;

pub(crate) struct Ascend {
    context: Arc<Context>,
    soc: Soc,
    timeout_ms: i32,
    compiler: OnceLock<Result<Bisheng>>,
    sync_address: OnceLock<u64>,
}

/// The entry point of a kernel library, which is never unloaded.
struct Launcher {
    function: unsafe extern "C" fn(blocks: u32, stream: Handle, slots: *const u64),
    sync_address: u64,
    /// Whether it has an all-core barrier, and was built by a release that cannot ask for all its cores at once.
    must_run_alone: bool,
}

impl Ascend {
    pub(crate) fn open(ordinal: u32) -> Result<Device> {
        Self::in_context(Context::open(ordinal)?)
    }

    fn in_context(context: Arc<Context>) -> Result<Device> {
        let (ordinal, soc_name, reported_cores) = context.identify()?;
        let soc = Soc::of_device(&soc_name, reported_cores)
            .map_err(|error| Error::environment(format!("npu:{ordinal} is an {error}")))?;
        // A partitioned device reports the whole chip's cores, and a mixed kernel would hang on that many.
        let cores = setting("ASCEND_GEMM_CUBE_CORES", &format!("a number from 1 to {reported_cores}"), |text| {
            text.parse().ok().filter(|cores| (1..=reported_cores).contains(cores))
        })?;
        let timeout_ms = setting("ASCEND_GEMM_TIMEOUT", "a number of seconds, or 0 for no limit", |text| {
            let seconds = text.parse().ok().filter(|seconds: &f64| *seconds >= 0.0)?;
            Some(if seconds == 0.0 { -1 } else { (seconds * 1e3).ceil() as i32 })
        })?;
        let timeout_ms = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let backend = Self { context, soc, timeout_ms, compiler: OnceLock::new(), sync_address: OnceLock::new() };
        Ok(Device::new(DeviceName::Npu(ordinal), soc, cores.unwrap_or(reported_cores), backend))
    }
}

impl Backend for Ascend {
    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self.compiler.get_or_init(|| Bisheng::find()?.for_soc(self.soc)).as_ref().map_err(Error::clone)?)
    }

    fn open(&self, job: &Job, artifact: Artifact) -> Result<Box<Program>> {
        let _entered = self.context.enter()?;
        // SAFETY: bisheng built the library from this job, whose launcher has these signatures.
        let (function, must_run_alone) = unsafe {
            let library = acl::open(&artifact.path().join(LIBRARY_FILE), acl::RTLD_NOW).map_err(|cause| {
                Error::environment(format!(
                    "cannot load the compiled kernel ({cause}). Source CANN's set_env.sh before starting the program, \
                     and keep ASCEND_GEMM_CACHE and TMPDIR off file systems mounted noexec"
                ))
            })?;
            let marker = acl::symbol::<unsafe extern "C" fn()>(&[library], &format!("{}_must_run_alone", job.entry));
            (acl::symbol(&[library], &format!("{}_launch", job.entry))?, marker.is_ok())
        };
        let sync_address = match self.sync_address.get() {
            _ if !job.needs_sync_address => 0,
            Some(&known) => known,
            None => self.context.acl.sync_address().map(|address| *self.sync_address.get_or_init(|| address))?,
        };
        Ok(Box::new(Launcher { function, sync_address, must_run_alone }))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(DeviceMemory::allocate(&self.context, bytes as usize)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(AclStream::create(&self.context, self.timeout_ms)?))
    }
}

fn setting<T>(variable: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(text) = env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(None) };
    let value = parse(text.to_string_lossy().trim());
    value.map(Some).ok_or_else(|| Error::input(format!("{variable} is {text:?}, but must be {expected}")))
}

/// For failures in `drop`, which has nobody to return them to.
fn warn_on_failure(result: Result<()>) {
    if let Err(error) = result {
        eprintln!("warning: {error}");
    }
}
