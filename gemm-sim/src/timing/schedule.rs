//! The event loop. Cores meet only at GM and at cross-core flags, so each runs on until its next read of GM would
//! start after another core's, or until it waits for a signal that has not been sent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Chip;
use super::core::CoreClock;
use super::estimate::CoreTime;
use crate::hardware::Pipe;
use crate::instructions::{Cost, Instruction, Op};
use crate::stream::Streams;
use crate::{Fault, FaultKind};

enum State {
    /// In the agenda, perhaps with an instruction that it has put off.
    Due(Option<Instruction>),
    /// At a cross-core wait.
    Waiting(Instruction),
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
        states: cores.clone().map(|_| State::Due(None)).collect(),
        agenda: cores.map(|slot| Reverse((0, slot))).collect(),
        next_block,
    };
    while let Some(Reverse((_, slot))) = schedule.agenda.pop() {
        schedule.states[slot] = schedule.advance(slot)?;
        schedule.wake();
        schedule.start_next_block(slot);
    }
    for (clock, state) in schedule.clocks.iter().zip(&schedule.states) {
        if let State::Waiting(wait) = state {
            let problem = FaultKind::Deadlock.because(format!("{} never ends", wait.op.name())).at(wait.site);
            return Err(schedule.streams.fault(clock.number, *problem));
        }
    }
    Ok(schedule.clocks.into_iter().map(|clock| CoreTime { end: clock.now, ..clock.time }).collect())
}

impl Schedule<'_> {
    fn advance(&mut self, slot: usize) -> Result<State, Fault> {
        let (clock, streams) = (&mut self.clocks[slot], &mut *self.streams);
        let number = clock.number;
        let mut put_off = if let State::Due(instruction) = &self.states[slot] { instruction.as_ref() } else { None };
        let rival = self.agenda.peek().map_or(f64::INFINITY, |&Reverse((bits, _))| f64::from_bits(bits));
        loop {
            let next = if put_off.is_some() { put_off.take() } else { streams.lend(number)? };
            let Some(instruction) = next else {
                clock.settle().map_err(|problem| streams.fault(number, *problem))?;
                return Ok(State::Finished);
            };
            let answers = instruction.op.answers();
            match instruction.op {
                _ if instruction.pipe == Pipe::Mte2
                    && matches!(instruction.op.cost(self.chip.timing), Cost::Read(_)) =>
                {
                    let start = clock.next_start(Pipe::Mte2);
                    // A core that this one has just woken may have earlier reads.
                    if start > rival || !self.chip.signals.notified.is_empty() {
                        self.agenda.push(Reverse((start.to_bits(), slot)));
                        return Ok(State::Due(Some(*instruction)));
                    }
                }
                Op::CrossWait { id } => match self.chip.signals.take(number, id) {
                    Some(arrival) => clock.now = clock.now.max(arrival),
                    None => return Ok(State::Waiting(*instruction)),
                },
                // A store to L2, and a load from it.
                Op::Post(mailbox) => self.chip.signals.post(mailbox, clock.now + 2.0 * self.chip.memory.latency(false)),
                Op::Take(mailbox) => match self.chip.signals.collect(number, mailbox) {
                    Some(arrival) => clock.now = clock.now.max(arrival),
                    None => return Ok(State::Waiting(*instruction)),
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
        for (number, time) in self.chip.signals.notified.drain(..) {
            if let Some(slot) = self.clocks.iter().position(|clock| clock.number == number)
                && let State::Waiting(wait) = self.states[slot]
            {
                self.states[slot] = State::Due(Some(wait));
                self.agenda.push(Reverse((time.to_bits(), slot)));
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
            self.states[slot] = State::Due(None);
            self.agenda.push(Reverse((start.to_bits(), slot)));
        }
        self.next_block += 1;
    }
}
