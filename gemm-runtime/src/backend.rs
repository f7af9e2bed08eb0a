//! What the safe layer needs of a device.
//!
//! A back end checks nothing: it is given ranges that lie inside their memory, memory that no running kernel uses, and
//! programs and markers of its own making.

use std::any::Any;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use gemm_codegen::Plan;
use gemm_dsl::internal::Value;

use crate::cache::{Artifact, Key};
use crate::{LoadOptions, Module, Result};

pub(crate) type Program = dyn Any + Send + Sync;

pub(crate) trait Backend: Any + Send + Sync {
    /// Looked for only when needed, as a host that runs precompiled kernels has none.
    fn compiler(&self) -> Result<&dyn Compiler>;
    fn open(&self, job: &Job, artifact: Artifact) -> Result<Box<Program>>;
    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>>;
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// One kernel file to compile.
pub(crate) struct Job<'a> {
    pub entry: &'a str,
    pub kernel: &'a str,
    pub launcher: &'a str,
    pub arch: gemm_dsl::ArchKind,
    pub mixed: bool,
    pub needs_sync_address: bool,
    pub cache_hint: bool,
    pub options: &'a LoadOptions,
}

impl Job<'_> {
    /// The flags for bisheng that this job adds to its route's.
    pub(crate) fn flags(&self) -> impl Iterator<Item = OsString> {
        let includes = self.options.include_dirs.iter().flat_map(|directory| ["-I".into(), directory.into()]);
        let hint = self.cache_hint.then(|| "-DL2_CACHE_HINT".into());
        hint.into_iter().chain(includes).chain(self.options.bisheng_flags.iter().cloned())
    }
}

pub(crate) trait Compiler: Sync {
    /// Covers everything that decides what `compile` builds, but for files under the job's include directories.
    fn key(&self, job: &Job) -> Key;
    fn compile(&self, job: &Job, directory: &Path) -> Result<()>;
}

/// Each call has ended when it returns, and is never made for zero bytes.
pub(crate) trait Memory: Any + Send + Sync {
    fn address(&self) -> u64;
    fn write(&self, offset: u64, data: &[u8]) -> Result<()>;
    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()>;
    fn clear(&self) -> Result<()>;
}

/// A launch that has passed every check.
pub(crate) struct Launch<'a> {
    pub module: &'a Module,
    pub plan: &'a mut Plan,
    /// In the order of the spec's arguments.
    pub values: &'a [Value<'a>],
    /// The memory, and how many of its bytes the kernel uses.
    pub workspace: Option<(&'a dyn Memory, u64)>,
}

impl<'a> Launch<'a> {
    pub(crate) fn program<P: Any>(&self) -> &'a P {
        self.module.program(self.plan).downcast_ref().expect("the device was checked")
    }

    pub(crate) fn slots(&mut self, sync_address: u64) -> &[u64] {
        self.plan.bind(self.workspace.map_or(0, |(memory, _)| memory.address()), sync_address)
    }
}

/// What a wait found.
pub(crate) enum Outcome {
    /// The device has finished with every buffer, rightly or not.
    Ended(Result<()>),
    /// The device may still be using the buffers.
    Running(crate::Error),
}

pub(crate) trait Queue: Any + Send {
    /// Fails if the queue takes no more work.
    fn check_usable(&self) -> Result<()> {
        Ok(())
    }
    /// The cube cores that the host lets work on this queue use, each with its vector cores if `mixed`.
    fn core_limit(&mut self, _mixed: bool) -> Result<Option<u32>> {
        Ok(None)
    }
    fn launch(&mut self, launch: Launch) -> Result<()>;
    fn wait(&mut self) -> Outcome;
    /// Whether all work is known to have ended well. Does not wait.
    fn is_idle(&mut self) -> bool;
    fn record(&mut self) -> Result<Box<dyn Marker>>;
}

pub(crate) trait Marker: Any + Send + Sync {
    /// Waits for this marker. `start` was recorded before it on the same queue.
    fn elapsed_since(&self, start: &dyn Marker) -> Result<Duration>;
}
