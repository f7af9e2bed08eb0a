//! The mailboxes behind IBSet, IBWait, the software SyncAll and WaitPreBlock.

use std::collections::{HashMap, VecDeque};

use crate::instructions::Mailbox;

/// Messages are times for an estimate, and what their senders knew for the race check.
pub(crate) struct Mailboxes<T>(HashMap<Mailbox, VecDeque<T>>);

impl<T> Default for Mailboxes<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Default> Mailboxes<T> {
    pub fn messages(&mut self, mailbox: Mailbox) -> &mut VecDeque<T> {
        self.0.entry(mailbox).or_insert_with(|| mailbox.starts_full().then(T::default).into_iter().collect())
    }
}
