//! Named expressions that share their room. Specs are passed by value, so users' stacks hold many: they must stay small.

use super::terms::{Run, first_name};
use super::{Node, Terms};
use crate::const_util::{same_text, sorts_before};

/// A prologue and the further outputs.
const MAX_ENTRIES: usize = 1 + crate::spec::MAX_OUTPUTS;
pub(crate) const MAX_SHELVED_NODES: usize = 128;
pub(crate) const MAX_SHELVED_LETTERS: usize = 384;

/// In the order of their names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Shelf {
    nodes: Run<Node, MAX_SHELVED_NODES>,
    /// For each entry its own name, then those of its inputs.
    names: Run<u8, MAX_SHELVED_LETTERS>,
    /// Where each entry's nodes and names end, and whether it was too large already.
    ends: Run<(u8, u16, bool), MAX_ENTRIES>,
    /// Whether an entry found no room.
    pub has_overflowed: bool,
}

impl Shelf {
    pub const EMPTY: Self = Self {
        nodes: Run::empty(Node::FILLER),
        names: Run::empty(0),
        ends: Run::empty((0, 0, false)),
        has_overflowed: false,
    };

    pub const fn entry(&self, index: usize) -> Option<(&str, Terms<'_>)> {
        let ends = self.ends.as_slice();
        if index >= ends.len() {
            return None;
        }
        let ((first_node, first_letter, _), (nodes, letters, too_large)) =
            (if index == 0 { (0, 0, false) } else { ends[index - 1] }, ends[index]);
        let nodes = self.nodes.as_slice().split_at(nodes as usize).0.split_at(first_node as usize).1;
        let names = self.names.as_slice().split_at(letters as usize).0.split_at(first_letter as usize).1;
        let (name, _, names) = first_name(names).expect("an entry has a name");
        Some((name, Terms { nodes, names, too_large }))
    }

    pub const fn get(&self, name: &str) -> Option<Terms<'_>> {
        let mut index = 0;
        while let Some((known, terms)) = self.entry(index) {
            if same_text(known, name) {
                return Some(terms);
            }
            index += 1;
        }
        None
    }

    /// Adds an entry, or replaces the one of that name.
    pub const fn with(&self, name: &str, terms: Terms<'_>) -> Self {
        let (mut shelf, mut index, mut is_placed) =
            (Self { has_overflowed: self.has_overflowed, ..Self::EMPTY }, 0, false);
        while let Some((known, known_terms)) = self.entry(index) {
            if !is_placed && !sorts_before(known, name) {
                shelf.push(name, terms);
                is_placed = true;
            }
            if !same_text(known, name) {
                shelf.push(known, known_terms);
            }
            index += 1;
        }
        if !is_placed {
            shelf.push(name, terms);
        }
        shelf
    }

    const fn push(&mut self, name: &str, terms: Terms<'_>) {
        let mut grown = *self;
        let fits =
            grown.nodes.extend(terms.nodes) && grown.names.push_name(name, false) && grown.names.extend(terms.names);
        let end = (grown.nodes.as_slice().len() as u8, grown.names.as_slice().len() as u16, terms.too_large);
        match fits && grown.ends.extend(&[end]) {
            true => *self = grown,
            false => self.has_overflowed = true,
        }
    }
}
