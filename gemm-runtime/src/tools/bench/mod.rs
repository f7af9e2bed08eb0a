//! Times kernels on an NPU, with device events around back-to-back launches.
//!
//! Launches rotate through copies of the operands, so that none finds its inputs left in L2 by the one before.

mod rows;
mod shapes;
mod vendor;

use std::num::NonZero;
use std::time::Duration;

use gemm_codegen::{Plan, Request};
use gemm_dsl::{KernelSpec, Tile};

pub use self::shapes::{MAX_SHAPE_LIST_BYTES, NamedProblem, ShapeList, parse_group_sizes, parse_shape_list};
use self::vendor::Counterpart;
pub use self::vendor::vendor_operator;
use crate::ascend::time_vendor_calls;
use crate::check::{Case, Fill, MAX_BYTES, Operands, Problem, least_work, with_planned_values};
use crate::{Device, Error, LaunchOptions, Module, Result, Stream};

/// Timed rounds. One more comes first, to warm up.
const ROUNDS: usize = 3;

/// The time of one launch, in each of the rounds.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Timing {
    pub fastest: Duration,
    pub median: Duration,
    pub slowest: Duration,
}

/// Random operands of one problem on an NPU. They serve every kernel with the spec's signature.
#[derive(Debug)]
pub struct Workload<'a> {
    stream: &'a Stream,
    spec: KernelSpec,
    problem: Problem,
    copies: Vec<Operands>,
    launches: usize,
    next: usize,
}

impl<'a> Workload<'a> {
    /// Launches in a round, unless the user asks for another number.
    pub const LAUNCHES: NonZero<u16> = NonZero::new(20).unwrap();

    /// Refuses a problem that could not be timed. Nothing is compiled or allocated.
    pub fn check(device: &Device, spec: &KernelSpec, problem: &Problem, blocks: Option<u32>) -> Result<()> {
        if plan(device, spec, problem, blocks)?.blocks() == 0 {
            return Err(Error::input("there is no result, and so nothing to time"));
        }
        let bytes = least_work(spec, problem)?.1;
        let bytes: f64 = bytes.iter().sum();
        if bytes > MAX_BYTES as f64 {
            let (gib, limit) = (bytes / f64::from(1 << 30), MAX_BYTES >> 30);
            return Err(Error::input(format!("its matrices take {gib:.1} GiB, and timing holds at most {limit} GiB")));
        }
        Ok(())
    }

    /// Uploads copies until they add up to twice the L2 cache, or every launch has its own.
    pub fn new(stream: &'a Stream, spec: &KernelSpec, problem: &Problem, launches: NonZero<u16>) -> Result<Self> {
        if stream.device().is_simulator() {
            return Err(Error::input("only an NPU can be timed; `ascend-gemm profile` estimates a time without one"));
        }
        let (case, launches) = (Case::new(spec, problem, Fill::Random, 0)?, usize::from(launches.get()));
        let bytes: usize = case.tensors().values().map(|tensor| tensor.bytes().len()).sum();
        let wanted = (2 * stream.device().soc().l2_bytes() as usize).div_ceil(bytes.max(1));
        let copies = (0..wanted.min(launches * (ROUNDS + 1))).map(|_| case.upload(stream)).collect::<Result<_>>()?;
        Ok(Self { stream, spec: *spec, problem: problem.clone(), copies, launches, next: 0 })
    }

    /// Times a kernel. It does not look at the results.
    pub fn time(&mut self, kernel: &Module, blocks: Option<u32>, tile: Option<Tile>) -> Result<Timing> {
        let stream = self.stream;
        let options = || tile.into_iter().fold(LaunchOptions::new().blocks(blocks), LaunchOptions::tile);
        if kernel.requirements(&self.copies[0].arguments(), &options())?.blocks() == 0 {
            return Err(Error::input(format!("{} has no result, so there is nothing to time", self.problem)));
        }
        self.rounds(|copies, turns| {
            let start = stream.record()?;
            turns.iter().try_for_each(|&turn| copies[turn].launch(stream, kernel, options()))?;
            let end = stream.record()?;
            stream.synchronize()?;
            end.elapsed_since(&start)
        })
    }

    /// Times the operators that [`vendor_operator`] names.
    pub fn time_vendor(&mut self) -> Result<Timing> {
        let (stream, problem, counterpart) = (self.stream, self.problem.clone(), Counterpart::new(&self.spec)?);
        let extras = self.copies.iter().map(|_| counterpart.upload(stream, &problem)).collect::<Result<Vec<_>>>()?;
        self.rounds(|copies, turns| {
            let calls = turns.iter().flat_map(|&turn| counterpart.calls(&problem, &copies[turn], &extras[turn]));
            time_vendor_calls(stream, &calls.collect::<Vec<_>>())
        })
    }

    /// `round` runs one launch on each of the copies that it is told, and gives the time of them all.
    fn rounds(&mut self, mut round: impl FnMut(&mut [Operands], &[usize]) -> Result<Duration>) -> Result<Timing> {
        let mut times = [Duration::ZERO; ROUNDS + 1];
        for time in &mut times {
            let turns: Vec<_> = (self.next..).take(self.launches).map(|turn| turn % self.copies.len()).collect();
            self.next += self.launches;
            *time = round(&mut self.copies, &turns)? / self.launches as u32;
        }
        let [_warm_up, mut timed @ ..] = times;
        timed.sort();
        Ok(Timing { fastest: timed[0], median: timed[ROUNDS / 2], slowest: timed[ROUNDS - 1] })
    }
}

/// The launch that `problem` would be on `device`.
pub(crate) fn plan(device: &Device, spec: &KernelSpec, problem: &Problem, blocks: Option<u32>) -> Result<Plan> {
    let source = gemm_codegen::generate(spec)?;
    device.check_serves(spec)?;
    let request = Request { cores: device.cube_cores(), blocks, tile: None, choice: None };
    with_planned_values(spec, problem, |values| source.plan(values, request))?.map_err(Error::input)
}
