//! Estimates a launch's time on the device from its instructions alone. No value is computed and no tensor is touched.
//!
//! Inside this module, times are in core cycles until they are put into an [`Estimate`].

mod cache;
mod core;
mod estimate;
mod memory;
mod parameters;
mod schedule;
mod signals;
mod transfer;

use estimate::Timeline;
pub use estimate::{CoreTime, Estimate, LoadCost, Span};
use memory::MemorySystem;
pub use parameters::{Calibration, Fitted};
pub(crate) use parameters::{Parameter, Requests, calibration};
use signals::Signals;
pub(crate) use transfer::Transfer;

use crate::arch::Timing;
use crate::hardware::Pipe;
use crate::instructions::{Cost, CrossId, CrossMode, Instruction};
use crate::stream::Streams;
use crate::{CoreKind, Error, Launch, Soc};

/// How [`Launch::estimate`] runs.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct EstimateOptions {
    warm: bool,
    timeline: bool,
    fitted: Option<Fitted>,
}

impl EstimateOptions {
    /// A cold L2, and no timeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether L2 starts with what the same launch has just left in it. This takes twice as long to estimate.
    pub fn warm(self, warm: bool) -> Self {
        Self { warm, ..self }
    }

    /// Whether to keep the [timeline](Estimate::timeline).
    pub fn timeline(self, timeline: bool) -> Self {
        Self { timeline, ..self }
    }

    /// Values in place of the architecture's fitted parameters, for calibration.
    #[doc(hidden)]
    pub fn fitted(self, fitted: Fitted) -> Self {
        Self { fitted: Some(fitted), ..self }
    }

    fn fitted_for(&self, soc: Soc) -> Fitted {
        self.fitted.unwrap_or(soc.calibration().shipped)
    }
}

/// What the cores share.
struct Chip {
    timing: &'static Timing,
    issue_cycles: f64,
    memory: MemorySystem,
    signals: Signals,
    timeline: Option<Timeline>,
    /// What the Mmads so far would take on one core at its peak.
    peak_cycles: f64,
    /// From the end of one block to the start of the next on its cores.
    block_start: f64,
    /// When another core is next due.
    rival: f64,
}

impl Chip {
    /// Whether an instruction reads GM, and another core may have a read before its `start`.
    #[inline]
    fn must_put_off(&self, instruction: &Instruction, start: f64) -> bool {
        // A core that this one has just woken may have earlier reads.
        instruction.pipe == Pipe::Mte2
            && (start > self.rival || !self.signals.notified.is_empty())
            && matches!(instruction.op.cost(self.timing), Cost::Read(_))
    }

    /// Sends a cross-core flag that fires at `time`.
    fn signal(&mut self, core: usize, mode: CrossMode, id: CrossId, time: f64) {
        let delay = if id.is_single { self.timing.single_flag_cycles } else { self.memory.latency(false) };
        self.signals.set(core, mode, id, time + delay);
    }
}

pub(crate) fn estimate(launch: &Launch<'_>, options: EstimateOptions) -> Result<Estimate, Error> {
    let cold = MemorySystem::new(launch.soc, options.fitted_for(launch.soc));
    let memory = if options.warm { run(launch, options.timeline(false), cold)?.1.warmed(launch.soc) } else { cold };
    Ok(run(launch, options, memory)?.0)
}

fn run(launch: &Launch<'_>, options: EstimateOptions, memory: MemorySystem) -> Result<(Estimate, MemorySystem), Error> {
    let (soc, mut streams) = (launch.soc, Streams::open(launch)?);
    let (topology, per_us) = (streams.topology(), f64::from(soc.clock_mhz()));
    let (fitted, timing) = (options.fitted_for(soc), &soc.arch().timing);
    let has = |kind| launch.program.kernel_type().cores_per_block(kind) > 0;
    let is_mixed = has(CoreKind::Cube) && has(CoreKind::Vector);
    let block_us = fitted.block_us + if is_mixed { fitted.mixed_block_us } else { 0.0 };
    let mut chip = Chip {
        timing,
        issue_cycles: fitted.issue_cycles,
        memory,
        signals: Signals::new(topology),
        timeline: options.timeline.then(Timeline::default),
        peak_cycles: 0.0,
        block_start: block_us * per_us,
        rival: f64::INFINITY,
    };
    let mut cores = schedule::run(&mut streams, &mut chip)?;

    let launch = fitted.launch_us + block_us * topology.blocks.min(topology.resident_blocks) as f64;
    let end = cores.iter().map(|core| core.end).fold(chip.memory.drained(), f64::max);
    for core in &mut cores {
        (core.busy, core.end) = (core.busy.map(|cycles| cycles / per_us), core.end / per_us);
    }
    let mut timeline = chip.timeline.unwrap_or_default();
    for span in &mut timeline.spans {
        (span.start, span.end) = (launch + span.start / per_us, launch + span.end / per_us);
    }
    let estimate = Estimate {
        soc,
        total: launch + end / per_us,
        launch,
        at_peak: chip.peak_cycles / per_us / f64::from(soc.cube_cores()),
        cores,
        traffic: chip.memory.traffic,
        load_time: chip.memory.load_cycles.map(|cycles| cycles / per_us),
        timeline,
        instructions: streams.issued(),
    };
    Ok((estimate, chip.memory))
}
