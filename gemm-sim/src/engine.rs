//! Runs a launch in rounds. In a round, each core in turn issues instructions until it must wait for another core or
//! has a batch of work; hazards are checked as it goes. Then the batches' values are computed in parallel.
//!
//! Signals between cores arrive only between rounds, so the batches of one round are independent unless they race.
//! Atomic adds end a batch and are applied in order of core, and so are batches that race while hazard checks are off.
//! What a core writes to another's on-chip memory arrives between rounds too.
//! Results therefore do not depend on the threads.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Mutex, Once, PoisonError};
use std::thread;

use crate::hardware::Space;
use crate::hazards::{CrossCore, GlobalRaces, PeerRaces, Pipes, Shared};
use crate::instructions::{Access, Instruction, Op, Use};
use crate::memory::Extent;
use crate::region_map::RegionMap;
use crate::report::{Checked, Problem};
use crate::stream::{Streams, Topology};
use crate::values::{Data, Global, LocalMemory, Scratch, local};
use crate::{CoreKind, Error, FaultKind, Launch, Progress, Region, Report};

/// A turn ends after this many instructions, which bounds a batch's memory.
const TURN: usize = 4096;
/// Below this many bytes touched, a round is not worth starting threads for.
const PARALLEL_BYTES: u64 = 2 << 20;

/// A core's data, and the instructions whose values are still to be computed.
struct Work {
    local: LocalMemory,
    batch: Vec<Instruction>,
    /// Where the batch's first atomic add is.
    first_atomic: Option<usize>,
    /// What the batch writes to other cores' memories.
    sent: Vec<(Space, Region)>,
    problem: Option<Box<Problem>>,
    warnings: Vec<Problem>,
}

impl Work {
    fn compute(&mut self, range: Range<usize>, gm: &Global<'_>, scratch: &mut Scratch) {
        if self.problem.is_none() {
            let data = &mut Data { local: &mut self.local, gm, scratch };
            let execute = |next: &Instruction| {
                next.execute(data)?;
                self.warnings.extend(data.local.warning.take().map(|warning| *warning.at(next.site)));
                Ok(())
            };
            self.problem = self.batch[range].iter().try_for_each(execute).err();
        }
    }

    fn independent(&self) -> usize {
        self.first_atomic.unwrap_or(self.batch.len())
    }
}

/// Whether one batch writes bytes of GM that another touches.
fn batches_race(busy: &[&mut Work]) -> bool {
    let (mut writers, mut race) = (RegionMap::<usize>::default(), false);
    for usage in [Use::Write, Use::Read] {
        for (index, work) in busy.iter().enumerate() {
            let mut visit = |access: Access| {
                if !race && (access.space, access.usage) == (Space::Gm, usage) {
                    race = writers.overlapping(access.region).iter().any(|&&(_, writer)| writer != index);
                    if usage == Use::Write {
                        *writers.entry(access.region) = index;
                    }
                }
            };
            work.batch[..work.independent()].iter().for_each(|instruction| instruction.op.accesses(&mut visit));
        }
    }
    race
}

struct CoreRun {
    number: usize,
    pipes: Pipes,
    work: Option<Work>,
    /// The instruction that it cannot issue until another core has moved.
    waiting: Option<Instruction>,
    finished: bool,
}

/// Copies what one core has written to others' memories. A core that has ended has no use for it.
fn deliver(cores: &mut [CoreRun], sender: usize, topology: Topology) {
    let sent = cores[sender].work.as_mut().map(|work| std::mem::take(&mut work.sent));
    for (space, region) in sent.into_iter().flatten() {
        let Some((place, home)) = space.home() else { continue };
        let number = topology.peer(cores[sender].number, place);
        if let Ok(owner) = cores.binary_search_by_key(&number, |core| core.number)
            && let Ok([CoreRun { work: Some(from), .. }, CoreRun { work: Some(to), .. }]) =
                cores.get_disjoint_mut([sender, owner])
        {
            for row in region.row_ranges() {
                let (target, source) = (local::offset(home, row.start), local::offset(space, row.start));
                to.local.receive(target, &from.local, source, region.row_bytes as usize);
            }
        }
    }
}

struct Engine<'a> {
    launch: &'a Launch<'a>,
    streams: Streams,
    shared: Shared,
    scratch: Scratch,
    threads: usize,
    report: Report,
    round_bytes: u64,
}

pub(crate) fn run(launch: &Launch<'_>) -> Result<Report, Error> {
    let is = |error: &Error, kind| matches!(error, Error::Fault(fault) if fault.kind() == kind);
    run_once(launch).map_err(|error| {
        // A read that no wait holds back finds nothing written yet, and ends the run before the write shows the race.
        let may_be_a_race = launch.hazards && launch.values && is(&error, FaultKind::Uninitialized);
        let cause = may_be_a_race.then(|| run_once(&launch.clone().values(false)).err()).flatten();
        cause.filter(|cause| is(cause, FaultKind::Race)).unwrap_or(error)
    })
}

fn run_once(launch: &Launch<'_>) -> Result<Report, Error> {
    let extents = launch.memory.extents();
    if launch.values {
        extents.iter().try_for_each(Extent::back)?;
    }
    let streams = Streams::with_extents(launch, extents)?;
    let topology = streams.topology();
    let races = launch.hazards.then(|| GlobalRaces::new(launch, streams.extents(), topology));
    let mut engine = Engine {
        launch,
        streams,
        shared: Shared { flags: CrossCore::new(topology), races, peers: None, warnings: Vec::new() },
        scratch: Scratch::default(),
        threads: launch.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)),
        report: Report::default(),
        round_bytes: 0,
    };
    // Blocks beyond the chip's cores wait for a later wave.
    let wave = topology.resident_blocks * topology.cores_per_block();
    for first in (0..topology.cores()).step_by(wave) {
        engine.run_wave(first..topology.cores().min(first + wave))?;
    }
    if let Some((core, problem)) = engine.shared.flags.leftover() {
        return Err(engine.streams.fault(core, *problem).into());
    }
    engine.report.comparisons =
        engine.streams.compared() + engine.shared.races.as_ref().map_or(0, GlobalRaces::compared);
    engine.report.printed = engine.streams.printed();
    Ok(Report { instructions: engine.streams.issued(), warnings: engine.streams.into_warnings(), ..engine.report })
}

/// Cargo lets only the final workspace set a dependency's profile, so the most that this crate can do is to say so.
fn advise_if_unoptimized(multiply_adds: u64) {
    static ADVICE: Once = Once::new();
    // About a second's work without optimisation.
    if env!("GEMM_SIM_OPT_LEVEL") == "0" && multiply_adds > 1 << 27 {
        ADVICE.call_once(|| {
            let advice = "note: the simulator was built without optimisation, which makes it many times slower. \
                Use --release, or add this to your workspace's Cargo.toml:\n\n\
                [profile.dev.package.gemm-sim]\nopt-level = 3\ndebug-assertions = false\n";
            let _ = writeln!(io::stderr(), "{advice}");
        });
    }
}

impl Engine<'_> {
    fn run_wave(&mut self, numbers: Range<usize>) -> Result<(), Error> {
        let start = |number| -> Result<_, Error> {
            let local =
                self.launch.values.then(LocalMemory::new).transpose().map_err(Error::io("allocate a core's memory"))?;
            let auto_sync = self.launch.auto_sync && self.streams.topology().core(number).kind == CoreKind::Vector;
            Ok(CoreRun {
                number,
                pipes: Pipes::new(number, numbers.start, self.launch.soc.arch(), auto_sync),
                work: local.map(|local| Work {
                    local,
                    batch: Vec::new(),
                    first_atomic: None,
                    sent: Vec::new(),
                    problem: None,
                    warnings: Vec::new(),
                }),
                waiting: None,
                finished: false,
            })
        };
        let peers = || PeerRaces::new(self.launch.soc.arch(), self.streams.topology(), numbers.clone());
        self.shared.peers = self.launch.hazards.then(peers).flatten();
        let mut cores = numbers.clone().map(start).collect::<Result<Vec<_>, _>>()?;
        while !cores.is_empty() {
            let mut moved = false;
            for core in &mut cores {
                moved |= self.take_turn(core)?;
            }
            if self.launch.values {
                advise_if_unoptimized(self.report.multiply_adds);
                self.compute(&mut cores)?;
            }
            cores.retain(|core| !core.finished);
            if !(self.shared.flags.deliver() || moved) {
                return Err(self.deadlock(&cores));
            }
            if let Some(callback) = self.launch.progress {
                callback(Progress { instructions: self.streams.issued(), multiply_adds: self.report.multiply_adds });
            }
        }
        Ok(())
    }

    /// Returns whether the core got anywhere.
    fn take_turn(&mut self, core: &mut CoreRun) -> Result<bool, Error> {
        let resumed = self.advance(core, None).map_err(|problem| self.streams.fault(core.number, *problem))?;
        for issued in 0..TURN {
            let next = match core.waiting.take() {
                Some(wait) => Some(wait),
                None => self.streams.next(core.number)?,
            };
            let outcome = match &next {
                Some(instruction) => self.advance(core, Some(instruction)),
                None if core.pipes.cross_wait().is_some() => Ok(false),
                None => core.pipes.finish(&mut self.shared).map(|()| true),
            };
            while let Some(warning) = self.shared.warnings.pop() {
                self.streams.warn(core.number, warning);
            }
            if !outcome.map_err(|problem| self.streams.fault(core.number, *problem))? {
                core.waiting = next;
                return Ok(resumed || issued > 0);
            }
            core.finished = next.is_none();
            // After these, the kernel's scalar code looks at data, which must be up to date by then.
            let looks_at_data = next.is_some_and(|next| next.op.answers() || matches!(next.op, Op::Invalidate(_)));
            if core.finished || core.work.as_ref().is_some_and(|work| looks_at_data || work.first_atomic.is_some()) {
                break;
            }
        }
        Ok(true)
    }

    /// Issues an instruction, or else lets the pipes take the signals that have arrived. Returns whether that worked.
    #[inline]
    fn advance(&mut self, core: &mut CoreRun, instruction: Option<&Instruction>) -> Checked<bool> {
        let started = &mut |started: &Instruction| {
            if let Op::Mmad(mmad) = &started.op {
                self.report.multiply_adds += mmad.m * mmad.n * mmad.k;
            }
            if let Some(work) = core.work.as_mut().filter(|_| started.op.touches_data()) {
                started.op.accesses(|access| {
                    self.round_bytes += access.region.rows * access.region.row_bytes;
                    if access.usage == Use::Add {
                        work.first_atomic.get_or_insert(work.batch.len());
                    }
                    if access.space.home().is_some() {
                        work.sent.push((access.space, access.region));
                    }
                });
                work.batch.push(*started);
            }
        };
        match instruction {
            Some(instruction) => core.pipes.issue(instruction, &mut self.shared, started),
            None => core.pipes.drain(&mut self.shared, started),
        }
    }

    fn compute(&mut self, cores: &mut [CoreRun]) -> Result<(), Error> {
        let gm = &Global {
            extents: self.streams.extents(),
            workspaces: &self.launch.workspaces,
            lenient_padding: self.launch.lenient_padding,
        };
        let busy: Vec<_> =
            cores.iter_mut().filter_map(|core| core.work.as_mut()).filter(|work| !work.batch.is_empty()).collect();
        let worth_threads = std::mem::take(&mut self.round_bytes) >= PARALLEL_BYTES && self.threads > 1;
        let parallel = worth_threads && (self.launch.hazards || !batches_race(&busy));
        let threads = if parallel { self.threads.min(busy.len()) } else { 1 };
        let queue = Mutex::new(busy.into_iter());
        let serve = |scratch: &mut Scratch| {
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            std::iter::from_fn(next).for_each(|work| work.compute(0..work.independent(), gm, scratch));
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // If a thread cannot start, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, || serve(&mut Scratch::default()));
            }
            serve(&mut self.scratch);
        });
        for work in cores.iter_mut().filter_map(|core| core.work.as_mut()) {
            work.compute(work.independent()..work.batch.len(), gm, &mut self.scratch);
        }
        (0..cores.len()).for_each(|sender| deliver(cores, sender, self.streams.topology()));
        for core in cores {
            let Some(work) = &mut core.work else { continue };
            if let Some(problem) = work.problem.take() {
                return Err(self.streams.fault(core.number, *problem).into());
            }
            work.warnings.drain(..).for_each(|warning| self.streams.warn(core.number, warning));
            if self.launch.keep_l0 && core.finished && core.number == 0 {
                let arch = self.launch.soc.arch();
                self.report.l0 = [Space::L0A, Space::L0B].map(|space| work.local.contents(space, arch));
            }
            work.batch.clear();
            work.first_atomic = None;
            self.streams.answer(core.number, work.local.scalar);
        }
        Ok(())
    }

    /// Every core that is left is held at a cross-core wait. A stall inside a core is the likelier cause.
    fn deadlock(&self, cores: &[CoreRun]) -> Error {
        let inside = cores.iter().find_map(|core| Some((core.number, core.pipes.deadlock()?)));
        let between = cores.iter().filter_map(|core| match core.waiting {
            Some(Instruction { op: Op::CrossWait { id }, site, .. }) if core.pipes.cross_wait().is_none() => {
                Some((core.number, self.shared.flags.deadlock(core.number, id, site)))
            }
            Some(Instruction { op: Op::Take(_), site, .. }) => {
                let problem = FaultKind::Deadlock.because("this call polls its workspace for ever").at(site);
                Some((core.number, problem.help("every core that takes part must make the matching call")))
            }
            _ => core
                .pipes
                .cross_wait()
                .map(|(id, site)| (core.number, self.shared.flags.deadlock(core.number, id, site))),
        });
        // Prefer a wait that can name the core that it misses.
        let best = inside.or(between.min_by_key(|(_, problem)| std::cmp::Reverse(problem.sites.len())));
        let (core, problem) = best.expect("a core that cannot move is waiting");
        self.streams.fault(core, *problem).into()
    }
}
