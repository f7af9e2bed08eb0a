//! The event loop. Cores meet only at GM and at cross-core flags, so each runs on until its next read of GM would
//! start after another core's, or until it waits for a signal that has not been sent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Chip;
use super::core::{CoreClock, endless};
use super::estimate::CoreTime;
use crate::Fault;
use crate::hardware::Pipe;
use crate::instructions::{Instruction, Op};
use crate::stream::Streams;

enum State {
    /// In the agenda at this time, perhaps with an instruction that it has put off.
    Due(f64, Option<Instruction>),
    /// Until a signal comes, at an instruction or at its end.
    Waiting(Option<Instruction>),
    Finished,
}

struct Schedule<'a> {
    streams: &'a mut Streams,
    chip: &'a mut Chip,
    /// The chip's cores, numbered as the launch's first blocks are.
    clocks: Vec<CoreClock>,
    states: Vec<State>,
    /// Times as bits, which sort as the times do.
    agenda: BinaryHeap<Reverse<(u64, usize)>>,
    next_block: usize,
}

/// Runs every block, and returns what each of the chip's cores did, in cycles.
pub(super) fn run(streams: &mut Streams, chip: &mut Chip) -> Result<Vec<CoreTime>, Fault> {
    let topology = streams.topology();
    let next_block = topology.blocks.min(topology.resident_blocks);
    let cores = 0..next_block * topology.cores_per_block();
    let mut schedule = Schedule {
        streams,
        chip,
        clocks: cores.clone().map(|number| CoreClock::new(number, topology.core(number))).collect(),
        states: cores.clone().map(|_| State::Due(0.0, None)).collect(),
        agenda: cores.map(|slot| Reverse((0, slot))).collect(),
        next_block,
    };
    while let Some(Reverse((time, slot))) = schedule.agenda.pop() {
        // A signal can bring a core forward, which leaves its old entry behind.
        let State::Due(due, put_off) = schedule.states[slot] else { continue };
        if due.to_bits() != time {
            continue;
        }
        let state = schedule.advance(slot, put_off)?;
        schedule.set(slot, state);
        schedule.wake();
        schedule.start_next_block(slot);
    }
    for (clock, state) in schedule.clocks.iter().zip(&schedule.states) {
        if let State::Waiting(next) = state
            && let Some(wait) = clock.cross_wait().or(next.as_ref())
        {
            return Err(schedule.streams.fault(clock.number, *endless(wait)));
        }
    }
    Ok(schedule.clocks.into_iter().map(|clock| CoreTime { end: clock.now, ..clock.time }).collect())
}

impl Schedule<'_> {
    fn set(&mut self, slot: usize, state: State) {
        if let State::Due(time, _) = state {
            self.agenda.push(Reverse((time.to_bits(), slot)));
        }
        self.states[slot] = state;
    }

    fn advance(&mut self, slot: usize, put_off: Option<Instruction>) -> Result<State, Fault> {
        let (clock, streams) = (&mut self.clocks[slot], &mut *self.streams);
        let (number, mut put_off) = (clock.number, put_off.as_ref());
        self.chip.rival = self.agenda.peek().map_or(f64::INFINITY, |&Reverse((bits, _))| f64::from_bits(bits));
        loop {
            if let Some(start) = clock.catch_up(self.chip).map_err(|problem| streams.fault(number, *problem))? {
                return Ok(State::Due(start, put_off.copied()));
            }
            let next = if put_off.is_some() { put_off.take() } else { streams.lend(number)? };
            let Some(instruction) = next else {
                if clock.cross_wait().is_some() {
                    return Ok(State::Waiting(None));
                }
                clock.settle().map_err(|problem| streams.fault(number, *problem))?;
                return Ok(State::Finished);
            };
            let (answers, start) = (instruction.op.answers(), clock.next_start(Pipe::Mte2));
            match instruction.op {
                _ if clock.is_stalled(instruction) => return Ok(State::Waiting(Some(*instruction))),
                _ if self.chip.must_put_off(instruction, start) => return Ok(State::Due(start, Some(*instruction))),
                Op::CrossWait { id } if instruction.pipe == Pipe::S => match self.chip.signals.take(number, id) {
                    Some(arrival) => clock.now = clock.now.max(arrival),
                    None => return Ok(State::Waiting(Some(*instruction))),
                },
                // A store to L2, and a load from it.
                Op::Post(mailbox) => self.chip.signals.post(mailbox, clock.now + 2.0 * self.chip.memory.latency(false)),
                Op::Take(mailbox) => match self.chip.signals.collect(number, mailbox) {
                    Some(arrival) => clock.now = clock.now.max(arrival),
                    None => return Ok(State::Waiting(Some(*instruction))),
                },
                _ => {}
            }
            clock.issue(instruction, self.chip).map_err(|problem| streams.fault(number, *problem))?;
            // No value is computed, so UB reads as zeros, as GM does.
            if answers {
                streams.answer(number, 0);
            }
        }
    }

    fn wake(&mut self) {
        for (number, time) in std::mem::take(&mut self.chip.signals.notified) {
            let Some(slot) = self.clocks.iter().position(|clock| clock.number == number) else { continue };
            match self.states[slot] {
                State::Waiting(next) => self.set(slot, State::Due(time, next)),
                State::Due(due, next) if time < due && self.clocks[slot].cross_wait().is_some() => {
                    self.set(slot, State::Due(time, next));
                }
                _ => {}
            }
        }
    }

    /// If the block on this core has ended, gives its cores to the next block that waits for some.
    fn start_next_block(&mut self, slot: usize) {
        let topology = self.streams.topology();
        let size = topology.cores_per_block();
        let slots = slot - slot % size..slot - slot % size + size;
        if self.next_block == topology.blocks || !slots.clone().all(|slot| matches!(self.states[slot], State::Finished))
        {
            return;
        }
        let start =
            self.clocks[slots.clone()].iter().map(|clock| clock.now).fold(0.0, f64::max) + self.chip.block_start;
        for slot in slots {
            (self.clocks[slot].number, self.clocks[slot].now) = (self.next_block * size + slot % size, start);
            self.set(slot, State::Due(start, None));
        }
        self.next_block += 1;
    }
}
