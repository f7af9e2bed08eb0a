//! One launch of a kernel, and its options.

use std::time::Duration;

use crate::host::{Tape, TapeUse};
use crate::{Error, Estimate, EstimateOptions, Memory, Program, Region, Report, Soc};

/// How far a launch has come. The total is not known in advance, but a GEMM needs about m * n * k multiply-adds.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub(crate) instructions: u64,
    pub(crate) multiply_adds: u64,
}

impl Progress {
    /// The instructions issued so far.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }

    /// The sum of m * n * k over the Mmads so far.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds
    }
}

/// A kernel with its arguments, ready to [`run`](Self::run). Values and hazard checks are on unless they are turned
/// off. Any allocation may be written, unless [`writable`](Self::writable) names the outputs.
#[derive(Clone)]
#[must_use]
pub struct Launch<'a> {
    pub(crate) program: &'a Program,
    pub(crate) memory: &'a Memory,
    pub(crate) soc: Soc,
    pub(crate) blocks: u32,
    pub(crate) slots: &'a [u64],
    pub(crate) values: bool,
    pub(crate) hazards: bool,
    pub(crate) auto_sync: bool,
    pub(crate) has_sync_address: bool,
    pub(crate) writable: Option<&'a [Region]>,
    pub(crate) workspaces: Vec<Region>,
    pub(crate) lenient_padding: bool,
    pub(crate) tape: Option<TapeUse>,
    pub(crate) keep_l0: bool,
    pub(crate) progress: Option<&'a dyn Fn(Progress)>,
    pub(crate) instruction_limit: u64,
    pub(crate) silence_limit: Duration,
    pub(crate) threads: Option<usize>,
}

impl<'a> Launch<'a> {
    /// A value for the argument of `SetSyncBaseAddr`. Any but 0 will do.
    pub const SYNC_ADDRESS: u64 = 0x1000_0000;

    /// A launch of `blocks` blocks, with one slot for each [parameter](Program::parameters).
    pub fn new(program: &'a Program, memory: &'a Memory, soc: Soc, blocks: u32, slots: &'a [u64]) -> Self {
        Self {
            program,
            memory,
            soc,
            blocks,
            slots,
            values: true,
            hazards: true,
            auto_sync: false,
            has_sync_address: false,
            writable: None,
            workspaces: Vec::new(),
            lenient_padding: false,
            tape: None,
            keep_l0: false,
            progress: None,
            instruction_limit: 1 << 28,
            silence_limit: Duration::from_secs(10),
            threads: None,
        }
    }

    /// Whether to compute values and track dirty data. Without, only scalar reads touch GM.
    pub fn values(self, values: bool) -> Self {
        Self { values, ..self }
    }

    /// Whether to look for races. Bounds, field ranges and the pairing of flags are checked regardless.
    pub fn hazards(self, hazards: bool) -> Self {
        Self { hazards, ..self }
    }

    /// Assumes the vector barriers and scalar events that bisheng's `--cce-auto-sync` adds on vector cores.
    pub fn assume_auto_sync(self, auto_sync: bool) -> Self {
        Self { auto_sync, ..self }
    }

    /// Assumes that the launcher has set the address of the cross-core flags, as CANN's own do.
    pub fn assume_sync_address(self, has_sync_address: bool) -> Self {
        Self { has_sync_address, ..self }
    }

    /// Makes it a fault to write any byte of GM outside these regions.
    pub fn writable(self, regions: &'a [Region]) -> Self {
        Self { writable: Some(regions), ..self }
    }

    /// Lets the kernel store dirty data, such as a tile's padding, in this region. The bytes are then dirty there too.
    /// Without this, storing dirty data anywhere in GM is a fault. Each call adds a region.
    pub fn workspace(mut self, region: Region) -> Self {
        self.workspaces.push(region);
        self
    }

    /// Makes it a warning, and not a fault, to store dirty elements that share a 32-byte block with a defined one. A
    /// plain `DataCopy` moves only whole blocks, so kernels do that with a reduction's result. It also gives a value
    /// to the filler that `DataCopyPad` adds unasked.
    pub fn lenient_padding(self, lenient_padding: bool) -> Self {
        Self { lenient_padding, ..self }
    }

    /// Keeps the first core's L0A and L0B in the report, for conformance tests.
    #[doc(hidden)]
    pub fn keep_l0(self) -> Self {
        Self { keep_l0: true, ..self }
    }

    /// Calls `callback` on the launching thread after each round of the cores, which can be thousands of times a second.
    pub fn progress(self, callback: &'a dyn Fn(Progress)) -> Self {
        Self { progress: Some(callback), ..self }
    }

    /// Takes a kernel to be endless once its cores have issued this many instructions in all. The default is 2^28.
    pub fn instruction_limit(self, instruction_limit: u64) -> Self {
        Self { instruction_limit, ..self }
    }

    /// Takes a kernel to be endless once a core has spent this much CPU time in scalar code. The default is 10 s.
    pub fn silence_limit(self, silence_limit: Duration) -> Self {
        Self { silence_limit, ..self }
    }

    /// Computes values on at most this many threads, instead of on every CPU. Results do not depend on it, even if
    /// cores race.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Runs the kernel to its end or to its first fault. No process is left behind either way.
    pub fn run(&self) -> Result<Report, Error> {
        crate::engine::run(self)
    }

    /// Estimates the kernel's time on the device. Only scalar reads touch GM, and races are not looked for. A value
    /// that the kernel computes reads as 0.
    pub fn estimate(&self, options: EstimateOptions) -> Result<Estimate, Error> {
        crate::timing::estimate(self, options)
    }

    /// Runs the kernel, and estimates the very instructions that it issued. Unlike [`estimate`](Self::estimate), this
    /// suits a kernel that branches on what it computes, if its records fit 512 MiB.
    ///
    /// The estimate has an error of its own, since the run's results stand without it.
    pub fn run_and_estimate(&self, options: EstimateOptions) -> Result<(Report, Result<Estimate, Error>), Error> {
        let tape = Tape::default();
        let report = Self { tape: Some(TapeUse::Record(tape.clone())), ..self.clone() }.run()?;
        let tape = tape.is_whole().then_some(TapeUse::Play(tape));
        let estimate = Self { tape, ..self.clone() }.estimate(options).and_then(|estimate| {
            let message = "the run is too long to keep, and takes another course without its values";
            let same_course = estimate.instructions() == report.instructions();
            same_course.then_some(estimate).ok_or_else(|| Error::InvalidArgument(message.into()))
        });
        Ok((report, estimate))
    }
}
