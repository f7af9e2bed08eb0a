//! Cross-core flags: a counter for each core and id, which goes up when every core of a party has set it.

use std::collections::{BTreeMap, VecDeque};

use super::{Mailboxes, Remote};
use crate::FaultKind;
use crate::hardware::Pipe;
use crate::instructions::{CrossId, CrossMode, Mailbox};
use crate::report::{Checked, Problem, Site};
use crate::stream::Topology;

/// The most that a counter holds.
const LIMIT: usize = 15;

struct Signal {
    mode: CrossMode,
    site: Site,
    knowledge: Remote,
}

#[derive(Default)]
struct Counter {
    pending: VecDeque<Signal>,
    /// The signals so far, taken or not.
    raised: usize,
    /// The pipes and ticks of the last `LIMIT` waits.
    waits: VecDeque<(Pipe, u64)>,
}

pub(crate) struct CrossCore {
    topology: Topology,
    /// Sets that wait for the rest of their party, by core, id and mode.
    unmatched: BTreeMap<(usize, CrossId, CrossMode), VecDeque<Signal>>,
    counters: BTreeMap<(usize, CrossId), Counter>,
    /// Signals that are complete, for the cores that will see them in the next round.
    in_flight: Vec<((usize, CrossId), Signal)>,
    pub(super) mail: Mailboxes<Remote>,
    /// Messages for the next round.
    pub(super) posted: Vec<(Mailbox, Remote)>,
}

impl CrossCore {
    pub fn new(topology: Topology) -> Self {
        Self {
            topology,
            unmatched: BTreeMap::new(),
            counters: BTreeMap::new(),
            in_flight: Vec::new(),
            mail: Mailboxes::default(),
            posted: Vec::new(),
        }
    }

    /// `knowledge` is what has finished, on any core, when the Set fires.
    pub(super) fn set(&mut self, core: usize, mode: CrossMode, id: CrossId, site: Site, knowledge: Remote) -> Checked {
        let (setters, waiters) = self.topology.parties(core, mode);
        let own = self.unmatched.entry((core, id, mode)).or_default();
        for &waiter in &waiters {
            // The wait that makes room for this signal must come before it in every schedule.
            let counter = self.counters.entry((waiter, id)).or_default();
            let seen = knowledge.clock(waiter);
            let taken = counter.raised
                - counter.pending.len()
                - self.in_flight.iter().filter(|(to, _)| *to == (waiter, id)).count();
            let surely_taken = taken - counter.waits.iter().filter(|&&(pipe, tick)| tick > seen[pipe]).count();
            if counter.raised + own.len() - surely_taken >= LIMIT {
                let waiter = self.topology.core(waiter);
                return Err(FaultKind::CrossCore
                    .because(format!("flag {id} can be set {} times before {waiter} takes one, but it counts only to {LIMIT}", LIMIT + 1))
                    .at(site)
                    .help(format!("have the waiting core answer with a flag of its own, and wait for that at least every {LIMIT} sets")));
            }
        }
        own.push_back(Signal { mode, site, knowledge: knowledge.clone() });
        if !setters.iter().all(|&setter| self.unmatched.get(&(setter, id, mode)).is_some_and(|sets| !sets.is_empty())) {
            return Ok(());
        }
        let mut knowledge = knowledge;
        for signal in setters.iter().filter_map(|&setter| self.unmatched.get_mut(&(setter, id, mode))?.pop_front()) {
            knowledge.join(&signal.knowledge);
        }
        for waiter in waiters {
            let counter = self.counters.entry((waiter, id)).or_default();
            let flying = self.in_flight.iter().filter(|(to, _)| *to == (waiter, id)).map(|(_, signal)| signal);
            if let Some(other) = counter.pending.iter().chain(flying).find(|signal| signal.mode != mode) {
                let problem = FaultKind::CrossCore.because(format!("flag {id} is in use in two modes at once"));
                return Err(problem.at(other.site).at(site).help("give each mode its own id"));
            }
            counter.raised += 1;
            self.in_flight.push(((waiter, id), Signal { mode, site, knowledge: knowledge.clone() }));
        }
        Ok(())
    }

    /// Lets cores see the signals of the round that has just ended. Returns whether there were any.
    pub fn deliver(&mut self) -> bool {
        let any = !self.in_flight.is_empty() || !self.posted.is_empty();
        self.posted.drain(..).for_each(|(mailbox, message)| self.mail.messages(mailbox).push_back(message));
        for (to, signal) in self.in_flight.drain(..) {
            self.counters.entry(to).or_default().pending.push_back(signal);
        }
        any
    }

    pub(super) fn is_raised(&self, core: usize, id: CrossId) -> bool {
        self.counters.get(&(core, id)).is_some_and(|counter| !counter.pending.is_empty())
    }

    /// Takes a signal if there is one, and returns what its setters knew.
    pub(super) fn wait(&mut self, core: usize, id: CrossId, pipe: Pipe, tick: u64) -> Option<Remote> {
        let counter = self.counters.get_mut(&(core, id))?;
        let signal = counter.pending.pop_front()?;
        counter.waits.push_back((pipe, tick));
        if counter.waits.len() > LIMIT {
            counter.waits.pop_front();
        }
        Some(signal.knowledge)
    }

    /// Explains why a core's wait never ends.
    pub fn deadlock(&self, core: usize, id: CrossId, site: Site) -> Box<Problem> {
        let problem = FaultKind::Deadlock.because(format!("{} never ends", id.wait())).at(site);
        for (&(setter, set_id, mode), sets) in &self.unmatched {
            let (setters, waiters) = self.topology.parties(setter, mode);
            let has_set = |other: &usize| self.unmatched.get(&(*other, id, mode)).is_some_and(|sets| !sets.is_empty());
            if let (Some(set), Some(&missing)) = (sets.front(), setters.iter().find(|other| !has_set(other)))
                && set_id == id
                && waiters.contains(&core)
            {
                let (setter, missing) = (self.topology.core(setter), self.topology.core(missing));
                return problem
                    .noting(set.site, format!("{setter} sets the flag, but {missing} does not"))
                    .help("every core of the party must set the flag, even one that has no work");
            }
        }
        if let Some(set) =
            self.counters.get(&(core, CrossId { is_single: !id.is_single, ..id })).and_then(|it| it.pending.front())
        {
            return problem
                .noting(set.site, "set here")
                .help("mode 4 has counters of its own: give the wait the set's mode");
        }
        if id.is_single {
            return problem.help(
                "in mode 4 the cube core sets and waits twice: id for one vector core, and id + 16 for the other",
            );
        }
        problem.help("no core sets this flag again: match each wait with one CrossCoreSetFlag")
    }

    /// A flag that is still raised once all cores have ended, and its core.
    pub fn leftover(&self) -> Option<(usize, Box<Problem>)> {
        let pending = self.counters.iter().map(|(&(core, id), counter)| (core, id, &counter.pending));
        let unmatched = self.unmatched.iter().map(|(&(core, id, _), sets)| (core, id, sets));
        let (core, id, signal) =
            pending.chain(unmatched).find_map(|(core, id, signals)| Some((core, id, signals.front()?)))?;
        let problem = FaultKind::UncleanExit
            .because(format!(
                "cross-core flag {id} is still raised when the kernel ends, and would reach the next kernel"
            ))
            .noting(signal.site, "set here")
            .help(format!("match each set with one {}", id.wait()));
        Some((core, problem))
    }
}
