//! Estimates a kernel's time on a device, and says what limits it.
//!
//! The figures come from the simulator's timing model. They are estimates, and may change between versions.
//!
//! ```
//! use gemm_dsl::{In, Kernel, Out, f16};
//! use gemm_runtime::Device;
//! use gemm_runtime::check::Problem;
//! use gemm_runtime::profile::{ProfileOptions, profile};
//!
//! #[derive(Kernel)]
//! struct Gemm<'a> {
//!     a: In<'a, f16>,
//!     b: In<'a, f16>,
//!     c: Out<'a, f32>,
//! }
//!
//! let gemm = Device::simulator()?.load(&Gemm::SPEC)?;
//! let profile = profile(&gemm, &Problem::new(2048, 2048, 2048), ProfileOptions::new())?;
//! assert!(profile.estimated_us() >= profile.bound().us());
//! println!("{profile}");
//! # Ok::<(), gemm_runtime::Error>(())
//! ```

mod accuracy;
mod bottleneck;
mod bound;
mod launch;
mod summary;
mod svg;

use gemm_codegen::Choice;
use gemm_dsl::{KernelSpec, Tile};
pub use gemm_sim::{Core, CoreKind, CoreTime, Estimate, LoadCost, Pipe, Span};
use gemm_sim::{EstimateOptions, Fitted};

pub use self::accuracy::{ErrorBand, Regime};
pub use self::bottleneck::Bottleneck;
pub use self::bound::Bound;
pub(crate) use self::launch::mmad_steps;
use crate::check::Problem;
use crate::{Module, Result};

/// How [`profile`] launches a kernel.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ProfileOptions {
    blocks: Option<u32>,
    tile: Option<Tile>,
    choice: Option<Choice>,
    warm: bool,
    model: EstimateOptions,
}

impl ProfileOptions {
    /// The default block count, a cold L2 and no timeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of blocks, or `None` for the default.
    pub fn blocks(self, blocks: impl Into<Option<u32>>) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    /// The L1 tile, for a policy that takes it at run time.
    pub fn tile(self, tile: Tile) -> Self {
        Self { tile: Some(tile), ..self }
    }

    /// What an auto kernel does, in place of its own choice.
    #[doc(hidden)]
    pub fn choice(self, choice: Choice) -> Self {
        Self { choice: Some(choice), ..self }
    }

    /// Whether L2 starts with what the same launch has just left in it, as in a benchmark loop.
    pub fn warm(self, warm: bool) -> Self {
        Self { warm, model: self.model.warm(warm), ..self }
    }

    /// Whether to keep the timeline that [`Profile::write_trace`] and [`Profile::write_svg`] draw on.
    pub fn timeline(self, timeline: bool) -> Self {
        Self { model: self.model.timeline(timeline), ..self }
    }

    /// Other values for the model's fitted parameters, for calibration.
    #[doc(hidden)]
    pub fn fitted(self, fitted: Fitted) -> Self {
        Self { model: self.model.fitted(fitted), ..self }
    }
}

/// Estimates one launch on the chip that the kernel's simulated device models.
///
/// No tensor is allocated and no value is computed. Any number of threads may profile one kernel at once.
pub fn profile(kernel: &Module, problem: &Problem, options: ProfileOptions) -> Result<Profile> {
    let bound = Bound::new(kernel.spec(), problem, kernel.device().soc())?;
    let (estimate, plan) = launch::without_data(kernel, problem, &options, |launch| launch.estimate(options.model))?;
    Ok(Profile {
        spec: *kernel.spec(),
        launched: kernel.source().frozen(plan.choice()),
        problem: problem.clone(),
        warm: options.warm,
        blocks: plan.blocks(),
        tile: plan.tile(),
        bound: if options.warm { bound.warm() } else { bound },
        estimate,
    })
}

/// Runs the same launch through the hazard checks instead. A warning fails it too.
pub(crate) fn check_hazards(kernel: &Module, problem: &Problem, options: ProfileOptions) -> Result<()> {
    let (report, _) = launch::without_data(kernel, problem, &options, |launch| launch.values(false).run())?;
    report.warnings().first().map_or(Ok(()), |warning| Err(gemm_sim::Error::from(warning.clone()).into()))
}

/// The estimated course of one launch. It prints as a short report.
#[derive(Clone, Debug)]
pub struct Profile {
    spec: KernelSpec,
    /// Of a table or the auto policy, the kernel that was chosen.
    launched: KernelSpec,
    problem: Problem,
    warm: bool,
    blocks: u32,
    tile: Tile,
    bound: Bound,
    estimate: Estimate,
}

impl Profile {
    /// The estimated time on the device in microseconds, launch included.
    pub fn estimated_us(&self) -> f64 {
        self.estimate.total_us()
    }

    /// The time that no kernel can beat on this problem.
    pub fn bound(&self) -> Bound {
        self.bound
    }

    /// The problem's multiply-adds, as a share of what the whole chip could do in the estimated time.
    pub fn peak_share(&self) -> f64 {
        self.bound.cube_us() / self.estimated_us()
    }

    /// The number of blocks.
    pub fn blocks(&self) -> u32 {
        self.blocks
    }

    /// The L1 tile that the launch uses.
    pub fn tile(&self) -> Tile {
        self.tile
    }

    /// The cube cores that multiply anything.
    pub fn working_cores(&self) -> usize {
        self.cores(CoreKind::Cube).filter(|core| core.busy_us(Pipe::M) > 0.0).count()
    }

    /// The mean running time of the chip's cube cores over the longest one's: 1 if all end together.
    pub fn balance(&self) -> f64 {
        let working = self.cores(CoreKind::Cube).filter(|core| core.busy_us(Pipe::M) > 0.0).map(CoreTime::running_us);
        let (sum, longest) = working.fold((0.0, 0.0), |(sum, longest), time| (sum + time, time.max(longest)));
        if longest == 0.0 { 1.0 } else { sum / f64::from(self.estimate.soc().cube_cores()) / longest }
    }

    /// For each pipe of the launch's cores, the share of the estimated time that it is busy on its busiest core.
    pub fn busy_shares(&self) -> impl Iterator<Item = (CoreKind, Pipe, f64)> {
        let share = |(kind, pipe)| {
            let busiest = self.cores(kind).map(|core| core.busy_us(pipe)).reduce(f64::max)?;
            Some((kind, pipe, busiest / self.estimated_us()))
        };
        pipes().filter_map(share)
    }

    /// Writes the timeline as JSON that [Perfetto](https://ui.perfetto.dev) opens.
    ///
    /// It holds no instruction unless [`ProfileOptions::timeline`] was set.
    pub fn write_trace(&self, out: impl std::io::Write) -> std::io::Result<()> {
        self.estimate.write_trace(&self.title(), out)
    }

    /// Traffic, each core's times and the timeline.
    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    fn cores(&self, kind: CoreKind) -> impl Iterator<Item = &CoreTime> {
        self.estimate.cores().iter().filter(move |core| core.core().kind() == kind)
    }

    fn title(&self) -> String {
        let cache = if self.warm { "warm" } else { "cold" };
        format!("{} on {}, {}, {cache} L2", self.spec.name(), self.problem, self.estimate.soc())
    }
}

/// What a pipe does, in a few words.
fn describe(kind: CoreKind, pipe: Pipe) -> &'static str {
    kind.pipes().iter().find(|(known, _)| *known == pipe).map_or("other work", |(_, job)| job)
}

fn pipes() -> impl Iterator<Item = (CoreKind, Pipe)> {
    [CoreKind::Cube, CoreKind::Vector]
        .into_iter()
        .flat_map(|kind| kind.pipes().iter().map(move |&(pipe, _)| (kind, pipe)))
}
