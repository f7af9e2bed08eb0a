//! The latest choices, since a model launches the same few shapes at every step.

use std::sync::{Arc, Mutex};

use super::arithmetic::Numbers;
use super::work::Given;
use crate::host::plan::Choice;

pub(crate) const REMEMBERED_CHOICES: usize = 16;

/// All that a choice depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Key {
    pub given: Given<Numbers>,
    /// Which of a table's auto kernels.
    pub first_unit: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Memo(Arc<Mutex<Slots>>);

#[derive(Debug, Default)]
struct Slots {
    known: [Option<(Key, Choice)>; REMEMBERED_CHOICES],
    oldest: usize,
}

impl Memo {
    /// A thread that finds another one here chooses afresh rather than wait.
    pub(super) fn recall_or(&self, key: Key, choose: impl FnOnce() -> Choice) -> Choice {
        let Ok(mut slots) = self.0.try_lock() else { return choose() };
        if let Some((_, choice)) = slots.known.iter().flatten().find(|(known, _)| *known == key) {
            return *choice;
        }
        let (choice, oldest) = (choose(), slots.oldest);
        slots.known[oldest] = Some((key, choice));
        slots.oldest = (oldest + 1) % REMEMBERED_CHOICES;
        choice
    }
}
