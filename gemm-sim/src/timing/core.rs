//! One core's pipes. The scalar unit issues in program order, and each pipe works through its own queue in order.
//!
//! An instruction's times follow from earlier ones', so they are worked out as it is issued. The exception is a
//! WaitFlag whose SetFlag comes later in the program, or a cross-core wait whose signal has not been sent: its pipe
//! holds what follows until then.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::Chip;
use super::estimate::{CoreTime, Span};
use super::parameters::QUEUE_DEPTH;
use crate::arch::Timing;
use crate::hardware::{Pipe, SCALAR_CACHE_LINE, Space};
use crate::instructions::{Cost, Event, Fixpipe, Instruction, Mmad, Op, ScalarRead, UnitFlag};
use crate::report::{Checked, Problem};
use crate::{Core, FaultKind};

/// The time of a flag that is not set.
const LOW: f64 = -1.0;

#[derive(Default)]
struct Queue {
    /// When the pipe can start its next instruction.
    free: f64,
    /// When all that it has started is complete.
    done: f64,
    /// When each of its last instructions left the queue, as a ring.
    departures: [f64; QUEUE_DEPTH],
    count: usize,
    /// Behind a wait, each with the time of its issue.
    held: VecDeque<(Instruction, f64)>,
}

/// An Mmad or a Fixpipe under the unit flag, which lets the other follow it fractal by fractal.
struct Sweep {
    bytes: Range<u64>,
    time: Range<f64>,
}

pub(super) struct CoreClock {
    /// The launch's number for the block's core that runs here now.
    pub number: usize,
    /// When the scalar unit issues its next instruction.
    pub now: f64,
    queues: [Queue; Pipe::ALL.len()],
    flags: [f64; Event::COUNT],
    fills: Vec<Sweep>,
    drains: Vec<Sweep>,
    scalar_cache: HashSet<u64>,
    /// Whether a pipe has waited for another core. Any of them may then fall far behind the scalar unit.
    may_lag: bool,
    /// The start of a held read that must let other cores' reads go first.
    put_off: Option<f64>,
    /// In cycles.
    pub time: CoreTime,
}

impl CoreClock {
    pub fn new(number: usize, core: Core) -> Self {
        Self {
            number,
            now: 0.0,
            queues: Default::default(),
            flags: [LOW; Event::COUNT],
            fills: Vec::new(),
            drains: Vec::new(),
            scalar_cache: HashSet::new(),
            may_lag: false,
            put_off: None,
            time: CoreTime { core, busy: [0.0; Pipe::ALL.len()], end: 0.0 },
        }
    }

    /// When an instruction that is issued now would start on this pipe.
    pub fn next_start(&self, pipe: Pipe) -> f64 {
        self.now.max(self.queues[pipe as usize].free)
    }

    /// Runs the held instructions that can go on. Returns when the core is next due, if that leaves a read put off.
    #[inline]
    pub fn catch_up(&mut self, chip: &mut Chip) -> Checked<Option<f64>> {
        let held = |clock: &Self| clock.queues.iter().map(|queue| queue.held.len()).sum::<usize>();
        let mut before = 0;
        while self.may_lag && held(self) != before {
            (before, self.put_off) = (held(self), None);
            Pipe::ALL.into_iter().try_for_each(|pipe| self.release(pipe, chip))?;
        }
        Ok(self.put_off.take())
    }

    /// A cross-core wait at which a pipe is held.
    pub fn cross_wait(&self) -> Option<&Instruction> {
        let heads = self.queues.iter().filter_map(|queue| Some(&queue.held.front()?.0));
        heads.into_iter().find(|head| matches!(head.op, Op::CrossWait { .. }))
    }

    /// Whether the scalar unit cannot issue this until another core has moved.
    #[inline]
    pub fn is_stalled(&self, instruction: &Instruction) -> bool {
        let cannot_issue = || match (instruction.pipe, &instruction.op) {
            (Pipe::S, Op::WaitFlag(event)) => self.flags[event.index()] == LOW,
            (Pipe::S, Op::SetFlag(event)) => self.flags[event.index()] != LOW,
            (Pipe::S, op) => matches!(op, Op::BarrierAll),
            (pipe, _) => self.queues[pipe as usize].held.len() >= QUEUE_DEPTH,
        };
        self.may_lag && cannot_issue() && self.cross_wait().is_some()
    }

    /// Waits for every pipe.
    pub fn settle(&mut self) -> Checked {
        self.now = self.queues.iter().fold(self.now, |time, queue| time.max(queue.done).max(queue.free));
        self.queues.iter().find_map(|queue| queue.held.front()).map_or(Ok(()), |(wait, _)| Err(endless(wait)))
    }

    #[inline]
    pub fn issue(&mut self, instruction: &Instruction, chip: &mut Chip) -> Checked {
        self.now += chip.issue_cycles;
        self.time.busy[Pipe::S as usize] += chip.issue_cycles;
        if instruction.pipe == Pipe::S {
            return self.run_scalar(instruction, chip);
        }
        let queue = &mut self.queues[instruction.pipe as usize];
        let place = queue.count + if self.may_lag { queue.held.len() } else { 0 };
        self.now = self.now.max(queue.departures[place % QUEUE_DEPTH]);
        if !queue.held.is_empty() || !self.start(instruction, self.now, chip)? {
            self.queues[instruction.pipe as usize].held.push_back((*instruction, self.now));
        }
        Ok(())
    }

    fn run_scalar(&mut self, instruction: &Instruction, chip: &mut Chip) -> Checked {
        match instruction.op {
            Op::WaitFlag(event) => self.now = self.now.max(self.take(event).ok_or_else(|| endless(instruction))?),
            Op::SetFlag(event) => self.set(event, self.now, instruction, chip)?,
            Op::BarrierAll => self.settle()?,
            Op::CrossSet { mode, id } => chip.signal(self.number, mode, id, self.now),
            Op::ScalarRead(ScalarRead { src, .. })
                if src.space == Space::Gm && self.scalar_cache.insert(src.address / SCALAR_CACHE_LINE) =>
            {
                let wait = chip.memory.read_scalar(src.address);
                self.record(instruction, self.now..self.now + wait, chip);
                self.now += wait;
            }
            Op::Invalidate(Some(address)) => drop(self.scalar_cache.remove(&(address / SCALAR_CACHE_LINE))),
            Op::Invalidate(None) => self.scalar_cache.clear(),
            _ => {}
        }
        Ok(())
    }

    /// Runs an instruction at the head of its queue. Returns false if it must wait for a flag whose time is not known yet.
    #[inline]
    fn start(&mut self, instruction: &Instruction, issued: f64, chip: &mut Chip) -> Checked<bool> {
        let pipe = instruction.pipe as usize;
        let (ready, done) = (self.queues[pipe].free.max(issued), self.queues[pipe].done);
        let (start, free) = match &instruction.op {
            Op::WaitFlag(event) => match self.take(*event) {
                Some(set) => (ready.max(set), ready.max(set)),
                None => return Ok(false),
            },
            Op::Barrier => (ready.max(done), ready.max(done)),
            &Op::CrossWait { id } => {
                self.may_lag = true;
                let Some(arrival) = chip.signals.take(self.number, id) else { return Ok(false) };
                (ready.max(arrival), ready.max(arrival))
            }
            // The last one's WaitFlag is still held.
            Op::SetFlag(event)
                if self.may_lag
                    && self.flags[event.index()] != LOW
                    && !self.queues[event.to as usize].held.is_empty() =>
            {
                return Ok(false);
            }
            Op::SetFlag(_) => (ready, ready),
            &Op::CrossSet { mode, id } => {
                chip.signal(self.number, mode, id, ready.max(done));
                (ready, ready)
            }
            op => {
                let (time, latency) = self.work(op, ready, chip);
                self.queues[pipe].done = done.max(time.end + latency);
                self.record(instruction, time.clone(), chip);
                (time.start, time.end)
            }
        };
        let queue = &mut self.queues[pipe];
        queue.free = free;
        queue.departures[queue.count % QUEUE_DEPTH] = start;
        queue.count += 1;
        if let Op::SetFlag(event) = instruction.op {
            self.set(event, ready.max(done), instruction, chip)?;
        }
        Ok(true)
    }

    /// Returns when the pipe is occupied, and the latency of the result after that.
    #[inline]
    fn work(&mut self, op: &Op, ready: f64, chip: &mut Chip) -> (Range<f64>, f64) {
        let (kind, timing) = (self.time.core.kind, chip.timing);
        match (op.cost(timing), op) {
            (Cost::Cycles(cycles), Op::Mmad(mmad)) => {
                (self.multiply(mmad, ready, cycles + timing.mmad_gap, chip), timing.mmad_latency)
            }
            (Cost::Cycles(cycles), Op::Fixpipe(fixpipe)) => {
                (self.drain(fixpipe, ready, cycles + timing.on_chip_gap, timing), timing.on_chip_latency)
            }
            (Cost::Cycles(cycles), Op::Vector(_)) => {
                (ready..ready + (cycles + timing.vector_gap), timing.vector_latency)
            }
            (Cost::Cycles(cycles), _) => (ready..ready + (cycles + timing.on_chip_gap), timing.on_chip_latency),
            (Cost::Read(transfer), _) => {
                let (end, latency) = chip.memory.read(&transfer, kind, ready);
                (ready..end, latency)
            }
            (Cost::Write(transfer), _) => {
                let cycles = chip.memory.write(&transfer, kind, ready);
                let time = match op {
                    Op::Fixpipe(fixpipe) => self.drain(fixpipe, ready, cycles, timing),
                    _ => ready..ready + cycles,
                };
                (time, chip.memory.latency(false))
            }
        }
    }

    fn multiply(&mut self, mmad: &Mmad, ready: f64, cycles: f64, chip: &mut Chip) -> Range<f64> {
        chip.peak_cycles += mmad.cycles_at_peak();
        if mmad.unit_flag == UnitFlag::Off {
            return ready..ready + cycles;
        }
        let bytes = mmad.c..mmad.destination().end();
        self.drains.retain(|drain| drain.time.end + chip.timing.mmad_latency > ready);
        let time = follow(&self.drains, &bytes, ready, cycles, chip.timing);
        if mmad.unit_flag == UnitFlag::Flip {
            self.fills.retain(|fill| !overlap(&fill.bytes, &bytes));
            self.fills.push(Sweep { bytes, time: time.clone() });
        }
        time
    }

    fn drain(&mut self, fixpipe: &Fixpipe, ready: f64, cycles: f64, timing: &Timing) -> Range<f64> {
        if fixpipe.unit_flag == UnitFlag::Off {
            return ready..ready + cycles;
        }
        let bytes = fixpipe.src.address..fixpipe.source().end();
        let time = follow(&self.fills, &bytes, ready, cycles, timing);
        self.drains.push(Sweep { bytes, time: time.clone() });
        time
    }

    fn take(&mut self, event: Event) -> Option<f64> {
        Some(std::mem::replace(&mut self.flags[event.index()], LOW)).filter(|&time| time != LOW)
    }

    #[inline]
    fn set(&mut self, event: Event, time: f64, instruction: &Instruction, chip: &mut Chip) -> Checked {
        if std::mem::replace(&mut self.flags[event.index()], time) != LOW {
            return Err(FaultKind::Event
                .because(format!("SetFlag{event} finds the flag still set"))
                .at(instruction.site));
        }
        if self.queues[event.to as usize].held.is_empty() { Ok(()) } else { self.release(event.to, chip) }
    }

    fn release(&mut self, pipe: Pipe, chip: &mut Chip) -> Checked {
        while let Some((instruction, issued)) = self.queues[pipe as usize].held.pop_front() {
            let start = self.queues[pipe as usize].free.max(issued);
            let is_put_off = self.may_lag && chip.must_put_off(&instruction, start);
            if is_put_off {
                self.put_off = Some(start);
            }
            if is_put_off || !self.start(&instruction, issued, chip)? {
                self.queues[pipe as usize].held.push_front((instruction, issued));
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, instruction: &Instruction, time: Range<f64>, chip: &mut Chip) {
        self.time.busy[instruction.pipe as usize] += time.end - time.start;
        if let Some(timeline) = &mut chip.timeline {
            let (core, pipe, name, line) =
                (self.time.core, instruction.pipe, instruction.op.name(), instruction.site.line);
            timeline.push(Span { core, pipe, name, line, start: time.start, end: time.end });
        }
    }
}

/// Runs just behind the sweeps over the same bytes: it neither starts nor ends before they do.
fn follow(leaders: &[Sweep], bytes: &Range<u64>, ready: f64, cycles: f64, timing: &Timing) -> Range<f64> {
    let ahead = leaders.iter().filter(|leader| overlap(&leader.bytes, bytes));
    let end = ahead.fold(ready + cycles, |end, leader| {
        end.max((leader.time.start + cycles).max(leader.time.end) + timing.mmad_latency)
    });
    end - cycles..end
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn endless(wait: &Instruction) -> Box<Problem> {
    FaultKind::Deadlock.because(format!("{} never ends", wait.op.name())).at(wait.site)
}
