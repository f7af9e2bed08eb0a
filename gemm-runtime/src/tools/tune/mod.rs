//! Searches for the fastest kernel for one problem.
//!
//! The search is ranked by [estimates](crate::profile) and is the same on every run. On an NPU the best few are then
//! timed, and the measurement decides.
//!
//! ```
//! use gemm_dsl::{In, Kernel, Out, TuningTable, f16};
//! use gemm_runtime::Device;
//! use gemm_runtime::check::Problem;
//! use gemm_runtime::tune::{TuneOptions, tune};
//!
//! #[derive(Kernel)]
//! struct Gemm<'a> {
//!     a: In<'a, f16>,
//!     b: In<'a, f16>,
//!     c: Out<'a, f16>,
//! }
//!
//! # fn slow() -> gemm_runtime::Result<()> {
//! let (device, router) = (Device::from_env()?, Problem::new(8, 256, 7168));
//! let tuned = tune(&device, &Gemm::SPEC, &router, TuneOptions::new())?;
//! println!("{}", tuned.best().spec().to_attributes());
//!
//! let table = TuningTable::new(Gemm::SPEC).with_entry(router.shape(), *tuned.best().spec())?;
//! let gemm = device.load_table(&table)?;
//! # Ok(())
//! # }
//! ```

mod judge;
mod moves;
mod order;
mod search;

use std::time::Duration;

use gemm_dsl::KernelSpec;

use self::judge::Judge;
#[doc(hidden)]
pub use self::order::batch_invariant_table;
use crate::check::Problem;
use crate::profile::{Bound, mmad_steps};
use crate::tools::bench::{Workload, plan};
use crate::{Device, Error, Result};

/// How many of the best estimates are timed on an NPU, beside the kernel that was given.
const TIMED: usize = 8;

/// What [`tune`] may change, and how it judges.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct TuneOptions {
    blocks: Option<u32>,
    warm: bool,
    batch_invariant: bool,
    progress: bool,
}

impl TuneOptions {
    /// The default block count, a cold L2, every technique but atomics, and no progress bar.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of blocks that launches will use, or `None` for the default.
    pub fn blocks(self, blocks: impl Into<Option<u32>>) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    /// Whether estimates start with the operands in L2.
    pub fn warm(self, warm: bool) -> Self {
        Self { warm, ..self }
    }

    /// Whether to try only kernels that add along k in order, so that a row's bits depend on neither the batch nor the
    /// kernel that is chosen. In a table, the fallback and the other entries must add in order too.
    pub fn batch_invariant(self, batch_invariant: bool) -> Self {
        Self { batch_invariant, ..self }
    }

    /// Whether to show a progress bar, if stderr is a terminal.
    pub fn progress(self, progress: bool) -> Self {
        Self { progress, ..self }
    }
}

/// Finds a kernel that computes what `spec` does, and is no slower on `problem` unless the options rule `spec` out.
///
/// Only tiles, swizzle, padding and policy change. The winner has passed the simulator's hazard checks on `problem`.
pub fn tune(device: &Device, spec: &KernelSpec, problem: &Problem, options: TuneOptions) -> Result<Tuned> {
    tunable(device, spec, problem, options)?;
    let bound = Bound::new(spec, problem, device.soc())?;
    let judge = Judge::new(device, spec, problem, options)?;
    let mut given = judge.trial(spec)?;
    let search::Outcome { mut ranked, estimates } = search::search(&judge, &given)?;

    if !device.is_simulator() {
        judge.announce("timing on the device");
        ranked.truncate(TIMED);
        ranked.extend((judge.allows(spec) && !ranked.contains(&given)).then_some(given));
        let stream = device.stream()?;
        let mut workload = Workload::new(&stream, spec, problem, Workload::LAUNCHES)?;
        for trial in ranked.iter_mut().chain([&mut given]) {
            trial.measured = Some(workload.time(&device.load(&trial.spec)?, options.blocks, None)?.median);
        }
        // One kernel has one time, or noise could make it look faster than itself.
        given = ranked.iter().copied().find(|trial| trial.spec == given.spec).unwrap_or(given);
        ranked.sort_by_key(|trial| trial.measured);
    }
    judge.announce("checking for hazards");
    judge.check_hazards(&ranked[0].spec)?;
    Ok(Tuned { best: ranked[0], given, bound: if options.warm { bound.warm() } else { bound }, estimates })
}

/// Refuses a problem that the kernel does not take, that has no result, or that is too large. Nothing is compiled.
#[doc(hidden)]
pub fn tunable(device: &Device, spec: &KernelSpec, problem: &Problem, options: TuneOptions) -> Result<()> {
    let plan = plan(device, spec, problem, options.blocks)?;
    if plan.blocks() == 0 {
        return Err(Error::input("there is nothing to compute, and so nothing to tune"));
    }
    mmad_steps(spec, problem, plan.tile())?;
    if device.is_simulator() { Ok(()) } else { Workload::check(device, spec, problem, options.blocks) }
}

/// A kernel and its time on the problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    spec: KernelSpec,
    estimated_us: f64,
    instructions: u64,
    measured: Option<Duration>,
}

impl Trial {
    /// The kernel.
    pub fn spec(&self) -> &KernelSpec {
        &self.spec
    }

    /// The timing model's estimate, in microseconds.
    pub fn estimated_us(&self) -> f64 {
        self.estimated_us
    }

    /// The median time of a launch on the NPU, in microseconds. `None` on the simulator.
    pub fn measured_us(&self) -> Option<f64> {
        self.measured.map(|time| time.as_secs_f64() * 1e6)
    }
}

/// What [`tune`] found.
#[derive(Clone, Copy, Debug)]
pub struct Tuned {
    best: Trial,
    given: Trial,
    bound: Bound,
    estimates: usize,
}

impl Tuned {
    /// The winner.
    pub fn best(&self) -> &Trial {
        &self.best
    }

    /// The kernel that the search started from.
    pub fn given(&self) -> &Trial {
        &self.given
    }

    /// The time that no kernel can beat.
    pub fn bound(&self) -> Bound {
        self.bound
    }

    /// How many candidates were estimated.
    pub fn estimates(&self) -> usize {
        self.estimates
    }
}
