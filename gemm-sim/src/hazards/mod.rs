//! Orders a core's instructions as its flags demand, and finds what they leave unordered.
//!
//! Every instruction takes the next tick of its pipe. A [`Clock`] holds, for each pipe, the last tick that is known to
//! have finished. Two accesses race unless the later one's clock has reached the earlier one's tick, so the verdict
//! covers every schedule that the modelled rules allow, and not only the one that was simulated.

mod cache;
mod cross_core;
mod global;
mod local;
mod mail;
mod peers;
mod pipes;
mod unit_flag;

use std::rc::Rc;

pub(crate) use cross_core::CrossCore;
pub(crate) use global::GlobalRaces;
pub(crate) use mail::Mailboxes;
pub(crate) use peers::PeerRaces;
pub(crate) use pipes::{Pipes, Shared};

use crate::hardware::{Pipe, Space};
use crate::instructions::Use;
use crate::report::{Problem, Raced, Site};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug, Default)]
struct Clock([u64; 7]);

impl Clock {
    #[inline]
    fn join(&mut self, other: &Self) {
        (0..7).for_each(|pipe| self.0[pipe] = self.0[pipe].max(other.0[pipe]));
    }
}

impl std::ops::Index<Pipe> for Clock {
    type Output = u64;

    fn index(&self, pipe: Pipe) -> &u64 {
        &self.0[pipe as usize]
    }
}

impl std::ops::IndexMut<Pipe> for Clock {
    fn index_mut(&mut self, pipe: Pipe) -> &mut u64 {
        &mut self.0[pipe as usize]
    }
}

/// What is known to have finished on the cores that run together, from core `first` on. Only cross-core flags add to it.
#[derive(Clone, Debug, Default)]
struct Remote {
    first: usize,
    clocks: Rc<Vec<Clock>>,
}

impl Remote {
    fn clock(&self, core: usize) -> Clock {
        self.clocks.get(core.wrapping_sub(self.first)).copied().unwrap_or_default()
    }

    fn learn(&mut self, core: usize, clock: &Clock) {
        let clocks = Rc::make_mut(&mut self.clocks);
        clocks.resize(clocks.len().max(core - self.first + 1), Clock::default());
        clocks[core - self.first].join(clock);
    }

    fn join(&mut self, other: &Self) {
        if Rc::ptr_eq(&self.clocks, &other.clocks) || self.covers(other) {
            return;
        }
        if self.first == other.first && other.covers(self) {
            // Sharing makes the next join of the two free.
            return self.clocks = other.clocks.clone();
        }
        (other.first..).zip(other.clocks.iter()).for_each(|(core, clock)| self.learn(core, clock));
    }

    fn covers(&self, other: &Self) -> bool {
        let covers = |ours: Clock, theirs: &Clock| ours.0.iter().zip(theirs.0).all(|(&ours, theirs)| ours >= theirs);
        other.clocks.iter().enumerate().rev().all(|(index, clock)| covers(self.clock(other.first + index), clock))
    }
}

/// What one pipe knows of other cores, once that is more than the scalar unit does.
#[derive(Clone, Default)]
struct Heard {
    all: Remote,
    /// The scalar unit's knowledge that `all` was last joined with.
    inherited: Remote,
}

impl Heard {
    /// Adds what the scalar unit knew when it issued an instruction.
    #[inline]
    fn inherit(&mut self, scalar: &Remote) -> &Remote {
        if !Rc::ptr_eq(&self.inherited.clocks, &scalar.clocks) {
            self.all.join(scalar);
            self.inherited = scalar.clone();
        }
        &self.all
    }
}

/// One access by one instruction.
#[derive(Clone, Copy, Debug)]
struct Touch {
    region: Region,
    usage: Use,
    pipe: Pipe,
    tick: u64,
    site: Site,
    name: &'static str,
}

impl Touch {
    fn describe(&self, space: Space) -> String {
        let verb = match self.usage {
            Use::Read => "reads",
            Use::Write => "writes",
            Use::Add => "adds to",
        };
        format!("{} on PIPE_{} {verb} {space} {}", self.name, self.pipe, self.region)
    }
}

/// The report of a race inside one core.
fn race(space: Space, earlier: &Touch, later: &Touch) -> Box<Problem> {
    let bytes = earlier.region.overlap(&later.region).unwrap_or_default();
    let (from, to) = (earlier.pipe, later.pipe);
    let help = if from == to {
        format!("put PipeBarrier<PIPE_{from}>() between them")
    } else {
        format!("put SetFlag<HardEvent::{from}_{to}>(id) after the first, and its WaitFlag before the second")
    };
    let mut problem = FaultKind::Race
        .because(format!("nothing orders two accesses to {space} bytes {:#x}..{:#x}", bytes.start, bytes.end))
        .noting(earlier.site, earlier.describe(space))
        .noting(later.site, later.describe(space))
        .help(help);
    problem.raced = Some(Raced { space, starts: [earlier.region.start, later.region.start], earlier: from, later: to });
    problem
}
