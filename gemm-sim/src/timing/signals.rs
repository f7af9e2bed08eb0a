//! When cross-core flags arrive.

use std::collections::{HashMap, VecDeque};

use crate::hazards::Mailboxes;
use crate::instructions::{CrossId, CrossMode, Mailbox};
use crate::stream::Topology;

pub(super) struct Signals {
    topology: Topology,
    /// The times of Sets that wait for the rest of their party, by core, id and mode.
    unmatched: HashMap<(usize, CrossId, CrossMode), VecDeque<f64>>,
    /// The times of signals that no wait has taken, by core and id.
    arrived: HashMap<(usize, CrossId), VecDeque<f64>>,
    mail: Mailboxes<f64>,
    /// The cores that have found a mailbox empty.
    polling: Vec<(Mailbox, usize)>,
    /// The cores that have had a signal since this was last emptied, each with its time.
    pub notified: Vec<(usize, f64)>,
}

impl Signals {
    pub fn new(topology: Topology) -> Self {
        Self {
            topology,
            unmatched: HashMap::new(),
            arrived: HashMap::new(),
            mail: Mailboxes::default(),
            polling: Vec::new(),
            notified: Vec::new(),
        }
    }

    pub fn set(&mut self, core: usize, mode: CrossMode, id: CrossId, time: f64) {
        self.unmatched.entry((core, id, mode)).or_default().push_back(time);
        let (setters, waiters) = self.topology.parties(core, mode);
        if !setters.iter().all(|&setter| self.unmatched.get(&(setter, id, mode)).is_some_and(|sets| !sets.is_empty())) {
            return;
        }
        let times = setters.iter().filter_map(|&setter| self.unmatched.get_mut(&(setter, id, mode))?.pop_front());
        let last = times.fold(0.0, f64::max);
        for waiter in waiters {
            self.arrived.entry((waiter, id)).or_default().push_back(last);
            self.notified.push((waiter, last));
        }
    }

    pub fn post(&mut self, mailbox: Mailbox, time: f64) {
        self.mail.messages(mailbox).push_back(time);
        self.notified
            .extend(self.polling.extract_if(.., |(polled, _)| *polled == mailbox).map(|(_, core)| (core, time)));
    }

    /// Takes a message if one has been posted, and returns when it arrives.
    pub fn collect(&mut self, core: usize, mailbox: Mailbox) -> Option<f64> {
        let message = self.mail.messages(mailbox).pop_front();
        self.polling.extend(message.is_none().then_some((mailbox, core)));
        message
    }

    /// Takes a signal if one has been sent, and returns when it arrives.
    pub fn take(&mut self, core: usize, id: CrossId) -> Option<f64> {
        self.arrived.get_mut(&(core, id))?.pop_front()
    }
}
