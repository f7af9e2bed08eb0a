//! One core's pipes. An instruction starts as soon as it is issued, unless its pipe is stalled; then it queues.
//! The order in which instructions start is therefore one that the hardware allows.

use std::collections::VecDeque;

use super::cache::ScalarCache;
use super::local::{Interlock, LocalRaces};
use super::unit_flag::UnitFlags;
use super::{Clock, CrossCore, GlobalRaces, Heard, PeerRaces, Remote, Touch};
use crate::FaultKind;
use crate::arch::Arch;
use crate::hardware::{Pipe, Space};
use crate::instructions::{Access, CrossId, Event, Instruction, Op, UnitFlag, Use};
use crate::report::{Checked, Problem, Site};

/// What all cores share.
pub(crate) struct Shared {
    pub flags: CrossCore,
    /// `None` turns all race checks off.
    pub races: Option<GlobalRaces>,
    pub peers: Option<PeerRaces>,
    pub warnings: Vec<Problem>,
}

/// What the scalar pipe knew at some point.
#[derive(Clone, Default)]
pub(super) struct Knowledge {
    pub clock: Clock,
    pub remote: Remote,
}

#[derive(Clone, Copy, Default)]
struct Flag {
    /// The Set that has raised the bit, and what had finished by then.
    raised: Option<(Clock, Site)>,
    /// Sets less Waits, in program order.
    balance: i64,
    last_set: Option<Site>,
    last_wait: Option<(u64, Site)>,
}

pub(crate) struct Pipes {
    core: usize,
    ticks: Clock,
    /// What has finished before each pipe's next instruction starts.
    known: [Clock; 7],
    /// What the scalar pipe knows of other cores.
    remote: Remote,
    /// The same for each other pipe, once a cross-core wait on a pipe has told it more.
    heard: [Option<Heard>; 7],
    /// By event, what its Set's pipe had heard. Empty until a pipe has heard anything.
    relayed: Vec<Option<Remote>>,
    queues: [VecDeque<(Instruction, Knowledge)>; 7],
    queued: usize,
    flags: Vec<Flag>,
    unit_flags: UnitFlags,
    races: LocalRaces,
    cache: ScalarCache,
    /// The compiler is assumed to make a scalar access wait for the pipes that it depends on.
    auto_sync: bool,
    /// Each pipe's last instruction.
    last_sites: [Option<Site>; 7],
}

impl Pipes {
    /// `first` is the lowest-numbered of the cores that run together.
    pub fn new(core: usize, first: usize, arch: &'static Arch, auto_sync: bool) -> Self {
        Self {
            core,
            ticks: Clock::default(),
            known: Default::default(),
            remote: Remote { first, ..Remote::default() },
            heard: Default::default(),
            relayed: Vec::new(),
            queues: Default::default(),
            queued: 0,
            flags: vec![Flag::default(); Event::COUNT],
            unit_flags: UnitFlags::default(),
            races: LocalRaces::new(arch, auto_sync),
            cache: ScalarCache::default(),
            auto_sync,
            last_sites: [None; 7],
        }
    }

    /// Issues an instruction, and passes each one that starts as a result to `started`. Returns false, having done
    /// nothing, if the scalar unit must first wait for another core.
    #[inline]
    pub fn issue(
        &mut self,
        instruction: &Instruction,
        shared: &mut Shared,
        started: &mut impl FnMut(&Instruction),
    ) -> Checked<bool> {
        let Instruction { pipe, site, ref op } = *instruction;
        let is_ready = self.queues[pipe as usize].is_empty() && self.is_ready(op, shared);
        // A stalled S or a full queue lets nothing more be issued.
        let capacity = match pipe {
            Pipe::S => 0,
            Pipe::M | Pipe::Mte1 => 32,
            _ => 1024,
        };
        let is_full = !is_ready && self.queues[pipe as usize].len() >= capacity;
        if !is_ready && (is_full || op.answers()) && self.cross_wait().is_some() {
            return Ok(false);
        }
        match *op {
            Op::CrossWait { id } if pipe == Pipe::S => {
                return Ok(self.hear(shared.flags.wait(self.core, id, pipe, self.ticks[pipe] + 1)));
            }
            Op::Take(mailbox) => return Ok(self.hear(shared.flags.mail.messages(mailbox).pop_front())),
            Op::SetFlag(event) => self.count_set(event, site)?,
            Op::WaitFlag(event) => self.flags[event.index()].balance -= 1,
            _ => {}
        }
        if is_ready {
            let scalar = self.known[Pipe::S as usize];
            self.start(instruction, &scalar, None, shared)?;
            started(instruction);
            if self.queued > 0 {
                self.drain(shared, started)?;
            }
            return Ok(true);
        }
        // Only a later instruction could end the stall.
        if is_full {
            return Err(self.deadlock().unwrap_or_else(|| self.stalled(instruction)));
        }
        let knowledge = Knowledge { clock: self.known[Pipe::S as usize], remote: self.remote.clone() };
        self.queues[pipe as usize].push_back((*instruction, knowledge));
        self.queued += 1;
        Ok(true)
    }

    /// A cross-core wait at which a pipe is stalled.
    pub fn cross_wait(&self) -> Option<(CrossId, Site)> {
        self.queues.iter().find_map(|queue| match queue.front()?.0 {
            Instruction { op: Op::CrossWait { id }, site, .. } => Some((id, site)),
            _ => None,
        })
    }

    fn count_set(&mut self, event: Event, site: Site) -> Checked {
        let flag = &mut self.flags[event.index()];
        flag.balance += 1;
        match flag.last_set.replace(site) {
            Some(first) if flag.balance > 1 => Err(FaultKind::Event
                .because(format!("SetFlag{event} runs twice with no WaitFlag between, but an event is one bit"))
                .noting(first, "the first")
                .noting(site, "the second")
                .help(match (event.from, event.to, event.id) {
                    (Pipe::M, Pipe::Mte1, 0..=2) => {
                        "wait for it in between; note that a TPipe holds this event until its Destroy()"
                    }
                    _ => "wait for it in between, or use another id",
                })),
            _ => Ok(()),
        }
    }

    /// Ends a wait for other cores, if their signal has come.
    fn hear(&mut self, signal: Option<Remote>) -> bool {
        let tick = self.ticks[Pipe::S] + 1;
        let Some(knowledge) = signal else { return false };
        self.remote.join(&knowledge);
        let scalar = &mut self.known[Pipe::S as usize];
        scalar.join(&knowledge.clock(self.core));
        (self.ticks[Pipe::S], scalar[Pipe::S]) = (tick, tick);
        true
    }

    /// Tells a pipe what is known of other cores.
    fn tell(&mut self, pipe: Pipe, news: &Remote) {
        if pipe == Pipe::S {
            return self.remote.join(news);
        }
        self.relayed.resize(Event::COUNT, None);
        let blank = || Heard { all: Remote { first: self.remote.first, ..Remote::default() }, ..Heard::default() };
        self.heard[pipe as usize].get_or_insert_with(blank).all.join(news);
    }

    #[inline]
    fn is_ready(&self, op: &Op, shared: &Shared) -> bool {
        match op {
            Op::CrossWait { id } => shared.flags.is_raised(self.core, *id),
            Op::SetFlag(event) => self.flags[event.index()].raised.is_none(),
            Op::WaitFlag(event) => self.flags[event.index()].raised.is_some(),
            Op::BarrierAll => self.queued == 0,
            Op::Mmad(mmad) => self.unit_flags.admits_mmad(mmad),
            Op::Fixpipe(fixpipe) => self.unit_flags.admits_fixpipe(fixpipe),
            _ => true,
        }
    }

    /// Starts the queued instructions that can, and returns whether there were any.
    pub fn drain(&mut self, shared: &mut Shared, started: &mut impl FnMut(&Instruction)) -> Checked<bool> {
        let ready = |pipes: &Self, shared: &Shared| {
            pipes
                .queues
                .iter()
                .position(|queue| queue.front().is_some_and(|(next, _)| pipes.is_ready(&next.op, shared)))
        };
        let before = self.queued;
        while let Some((instruction, knowledge)) = ready(self, shared).and_then(|pipe| self.queues[pipe].pop_front()) {
            self.queued -= 1;
            self.start(&instruction, &knowledge.clock, Some(knowledge.remote), shared)?;
            started(&instruction);
        }
        Ok(self.queued < before)
    }

    /// `scalar` and `remote` are what was known when the instruction was issued; `None` stands for now.
    #[inline]
    fn start(
        &mut self,
        instruction: &Instruction,
        scalar: &Clock,
        remote: Option<Remote>,
        shared: &mut Shared,
    ) -> Checked {
        let Instruction { pipe, site, ref op } = *instruction;
        self.ticks[pipe] += 1;
        self.last_sites[pipe as usize] = Some(site);
        let (tick, known) = (self.ticks[pipe], &mut self.known[pipe as usize]);
        known.join(scalar);
        // What has finished once this pipe has drained.
        let drained = |known: &Clock| {
            let mut clock = *known;
            clock[pipe] = tick;
            clock
        };
        match *op {
            Op::SetFlag(event) => {
                let flag = &mut self.flags[event.index()];
                flag.raised = Some((drained(known), site));
                if let Some(heard) = &self.heard[pipe as usize] {
                    self.relayed[event.index()] = Some(heard.all.clone());
                }
                if let Some((_, wait)) = flag.last_wait.filter(|&(tick, _)| tick > known[event.to] && !event.pooled) {
                    let problem = FaultKind::Event
                        .because(format!("SetFlag{event} may fire before the last WaitFlag has cleared the bit"))
                        .help("give each buffer its own id, so that its release orders the two");
                    shared.warnings.push(*problem.at(wait).at(site));
                }
            }
            Op::WaitFlag(event) => {
                let flag = &mut self.flags[event.index()];
                known.join(&flag.raised.take().map(|(clock, _)| clock).unwrap_or_default());
                flag.last_wait = Some((tick, site));
                if let Some(news) = self.relayed.get_mut(event.index()).and_then(Option::take) {
                    self.tell(pipe, &news);
                }
            }
            Op::CrossWait { id } => {
                let news = shared.flags.wait(self.core, id, pipe, tick).unwrap_or_default();
                known.join(&news.clock(self.core));
                self.tell(pipe, &news);
            }
            Op::Barrier => known[pipe] = tick,
            Op::BarrierAll => {
                *known = self.ticks;
                self.heard.iter_mut().filter_map(Option::take).for_each(|heard| self.remote.join(&heard.all));
            }
            Op::CrossSet { mode, id } => {
                let mut knowledge = remote.unwrap_or_else(|| self.remote.clone());
                self.heard[pipe as usize].iter().for_each(|heard| knowledge.join(&heard.all));
                knowledge.learn(self.core, &drained(known));
                shared.flags.set(self.core, mode, id, site, knowledge)?;
            }
            Op::Post(mailbox) => {
                let mut knowledge = self.remote.clone();
                knowledge.learn(self.core, &drained(known));
                shared.flags.posted.push((mailbox, knowledge));
            }
            Op::Invalidate(address) => {
                known[pipe] = tick;
                if let Some(global) = &mut shared.races {
                    let now = Knowledge { clock: *known, remote: self.remote.clone() };
                    self.cache.clean(self.core, address, tick, now, global);
                }
            }
            Op::LowerUnitFlags => self.unit_flags = UnitFlags::default(),
            Op::Configure | Op::Take(_) => {}
            Op::Fixpipe(ref fixpipe) => {
                // It may start before the flags are up, so only what follows it gains from them.
                let (mut awaited, mut news) = (Clock::default(), None);
                for (known, heard) in self.unit_flags.awaited_by(fixpipe) {
                    awaited.join(known);
                    news = heard.cloned().or(news);
                }
                self.work(instruction, remote, shared)?;
                self.known[pipe as usize].join(&awaited);
                news.iter().for_each(|news| self.tell(pipe, news));
            }
            _ => self.work(instruction, remote, shared)?,
        }
        Ok(())
    }

    fn work(&mut self, instruction: &Instruction, remote: Option<Remote>, shared: &mut Shared) -> Checked {
        let Instruction { pipe, site, ref op } = *instruction;
        let tick = self.ticks[pipe];
        // A Fixpipe can write no result before the first Mmad that it waits for has started.
        let mut before_writes = None;
        let interlock = match op {
            Op::Mmad(mmad) => {
                let heard = self.heard[pipe as usize].as_ref().map(|heard| &heard.all);
                self.unit_flags.mmad(mmad, &self.known[pipe as usize], heard, site);
                Interlock { unit_flag: mmad.unit_flag != UnitFlag::Off, large_mmad: mmad.orders_itself(), load: false }
            }
            Op::Fixpipe(fixpipe) => {
                before_writes = self.unit_flags.awaited_by(fixpipe).next().and_then(|(_, heard)| heard.cloned());
                shared.warnings.extend(self.unit_flags.fixpipe(fixpipe, site).map(|problem| *problem));
                if fixpipe.unit_flag == UnitFlag::Flip {
                    self.races.retire_mmads(&fixpipe.source());
                }
                Interlock { unit_flag: fixpipe.unit_flag != UnitFlag::Off, ..Interlock::default() }
            }
            Op::Load2d(_) | Op::Load3d(_) | Op::LoadTile(_) => {
                Interlock { load: pipe == Pipe::Mte1, ..Interlock::default() }
            }
            _ => Interlock::default(),
        };
        let Some(global) = &mut shared.races else { return Ok(()) };
        if pipe == Pipe::S {
            return self.scalar_access(instruction, global, shared.peers.as_mut());
        }
        let (known, remote) = (&self.known[pipe as usize], remote.as_ref().unwrap_or(&self.remote));
        let remote = self.heard[pipe as usize].as_mut().map_or(remote, |heard| heard.inherit(remote));
        before_writes.iter_mut().for_each(|heard| heard.join(remote));
        let known_to_all = if self.queued == 0 { self.known[Pipe::S as usize][pipe] } else { 0 };
        let mut result = Ok(());
        op.accesses(|Access { space, region, usage }| {
            let touch = Touch { region, usage, pipe, tick, site, name: op.name() };
            let remote = before_writes.as_ref().filter(|_| usage != Use::Read).unwrap_or(remote);
            let mut among_peers =
                || shared.peers.as_mut().map_or(Ok(()), |peers| peers.access(self.core, space, touch, known, remote));
            let outcome = match space {
                Space::Gm => global.access(self.core, touch, known, remote),
                _ if space.home().is_some() => among_peers(),
                _ => {
                    let interlock =
                        if space == Space::L0C || interlock.load { interlock } else { Interlock::default() };
                    let outcome = self.races.check(space, &touch, interlock, known);
                    self.races.record(space, touch, interlock, known_to_all);
                    outcome.and_then(|()| among_peers())
                }
            };
            if result.is_ok() {
                result = outcome;
            }
        });
        result
    }

    fn scalar_access(
        &mut self,
        instruction: &Instruction,
        global: &mut GlobalRaces,
        peers: Option<&mut PeerRaces>,
    ) -> Checked {
        let Instruction { pipe, site, ref op } = *instruction;
        let (mut access, tick) = (None, self.ticks[pipe]);
        op.accesses(|only| access = Some(only));
        let Some(Access { space, region, usage }) = access else { return Ok(()) };
        let touch = Touch { region, usage, pipe, tick, site, name: op.name() };
        let cached = match op {
            Op::ScalarRead(read) => read.is_cached(),
            Op::ScalarWrite(write) => write.cached,
            _ => false,
        };
        if space == Space::Gm {
            let clock = if self.auto_sync { self.ticks } else { self.known[pipe as usize] };
            match usage {
                Use::Read if cached => self.cache.read(self.core, touch, global),
                _ if cached => {
                    self.cache.write(self.core, touch, &Knowledge { clock, remote: self.remote.clone() }, global)
                }
                _ => global.access(self.core, touch, &clock, &self.remote),
            }?;
        } else {
            while let Err(problem) = self.races.check(space, &touch, Interlock::default(), &self.known[pipe as usize]) {
                let Some(raced) = problem.raced.filter(|_| self.auto_sync) else { return Err(problem) };
                // The compiler's event comes just before the access, so it orders all that follows too.
                let mut drained = self.known[raced.earlier as usize];
                drained[raced.earlier] = self.ticks[raced.earlier];
                self.known[pipe as usize].join(&drained);
            }
            if let Some(peers) = peers {
                peers.access(self.core, space, touch, &self.known[pipe as usize], &self.remote)?;
            }
            let known_to_all = if self.queued == 0 { self.known[pipe as usize][pipe] } else { 0 };
            self.races.record(space, touch, Interlock::default(), known_to_all);
        }
        // The scalar pipe has its value before it issues anything else.
        if usage == Use::Read || space == Space::Gm {
            self.known[pipe as usize][pipe] = tick;
        }
        Ok(())
    }

    /// Explains the stall that has kept instructions queued, if there is one and no other core could end it.
    pub fn deadlock(&self) -> Option<Box<Problem>> {
        if self.cross_wait().is_some() {
            return None;
        }
        let heads = || self.queues.iter().filter_map(|queue| queue.front().map(|(head, _)| head));
        // A wait whose Set is merely queued is a consequence, not the cause.
        let is_cause = |head: &&Instruction| match head.op {
            Op::WaitFlag(event) => !self.queues[event.from as usize]
                .iter()
                .any(|(queued, _)| matches!(queued.op, Op::SetFlag(set) if set.index() == event.index())),
            Op::SetFlag(_) => false,
            _ => true,
        };
        heads().find(is_cause).or(heads().next()).map(|head| self.stalled(head))
    }

    fn stalled(&self, head: &Instruction) -> Box<Problem> {
        match head.op {
            Op::WaitFlag(event) => FaultKind::Deadlock
                .because(format!("WaitFlag{event} never ends"))
                .at(head.site)
                .help(format!("put a SetFlag{event} before it")),
            Op::Mmad(_) => (self.unit_flags.raised_at().into_iter())
                .fold(
                    FaultKind::UnitFlag.because("Mmad waits for unit flags that no Fixpipe lowers"),
                    |problem, site| problem.noting(site, "raised here"),
                )
                .at(head.site)
                .help("use unitFlag = 3 on a tile's last Mmad only, and on a Fixpipe that reads the whole tile"),
            Op::Fixpipe(_) => FaultKind::UnitFlag
                .because("Fixpipe waits for unit flags that no Mmad raises")
                .at(head.site)
                .help("use unitFlag = 3 on the tile's last Mmad, and read no fractal that it does not write"),
            _ => FaultKind::Deadlock.because(format!("{} never starts", head.op.name())).at(head.site),
        }
    }

    /// Checks that the core leaves nothing behind for the next kernel.
    pub fn finish(&self, shared: &mut Shared) -> Checked {
        if let Some(problem) = self.deadlock() {
            return Err(problem);
        }
        let unclean = |what: &str| FaultKind::UncleanExit.because(format!("{what} when the kernel ends"));
        if let Some((_, site)) = self.flags.iter().find_map(|flag| flag.raised) {
            let problem = unclean("an event, which the next kernel would see, is still set");
            return Err(problem
                .noting(site, "set here")
                .help("match it with a WaitFlag, or an EnQue with a DeQue, before the kernel returns"));
        }
        if let Some(site) = self.unit_flags.raised_at() {
            let problem = unclean("unit flags, which the next kernel would see, are still up");
            return Err(problem.noting(site, "raised here").help("read the whole tile by a Fixpipe with unitFlag = 3"));
        }
        let scalar = &self.known[Pipe::S as usize];
        let running =
            |pipe: Pipe| self.last_sites[pipe as usize].filter(|_| pipe != Pipe::S && self.ticks[pipe] > scalar[pipe]);
        if let Some(site) = Pipe::ALL.into_iter().rev().find_map(running) {
            let problem = unclean("an instruction may still be running").at(site);
            shared.warnings.push(*problem.help("end the kernel with PipeBarrier<PIPE_ALL>()"));
        }
        Ok(())
    }
}
