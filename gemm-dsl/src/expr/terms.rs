//! An expression as it is read, wherever it is kept.

use super::{Expr, Node};
use crate::const_util::same_text;
use crate::name::Name;

/// In the byte before a name, which otherwise is its length.
const CUT_SHORT: u8 = 0x80;

#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Terms<'a> {
    pub(super) nodes: &'a [Node],
    /// The inputs' names, end to end.
    pub(super) names: &'a [u8],
    /// Set once storage ran out. Such an expression means nothing, and the validator refuses it.
    pub(crate) too_large: bool,
}

impl<'a> Terms<'a> {
    pub const fn nodes(&self) -> &'a [Node] {
        self.nodes
    }

    pub const fn input_name(&self, index: u8) -> &'a str {
        self.input(index).expect("a node names an input").0
    }

    pub const fn reads(&self, name: &str) -> bool {
        let mut rest = self.names;
        while let Some((known, _, tail)) = first_name(rest) {
            if same_text(known, name) {
                return true;
            }
            rest = tail;
        }
        false
    }

    /// With whether it was cut short.
    pub(crate) const fn input(&self, mut index: u8) -> Option<(&'a str, bool)> {
        let mut rest = self.names;
        while let Some((name, is_cut_short, tail)) = first_name(rest) {
            if index == 0 {
                return Some((name, is_cut_short));
            }
            (rest, index) = (tail, index - 1);
        }
        None
    }

    pub const fn to_expr(self) -> Expr {
        Expr::from_terms(self)
    }
}

/// The name, whether it was cut short, and the bytes after it.
pub(super) const fn first_name(bytes: &[u8]) -> Option<(&str, bool, &[u8])> {
    let [head, rest @ ..] = bytes else { return None };
    let (name, rest) = rest.split_at((*head & !CUT_SHORT) as usize);
    let Ok(name) = str::from_utf8(name) else { unreachable!() };
    Some((name, *head & CUT_SHORT != 0, rest))
}

/// Items end to end, with filler after them so that equal runs compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Run<T, const N: usize> {
    items: [T; N],
    len: u16,
}

impl<T: Copy, const N: usize> Run<T, N> {
    pub const fn empty(filler: T) -> Self {
        Self { items: [filler; N], len: 0 }
    }

    pub const fn as_slice(&self) -> &[T] {
        self.items.split_at(self.len as usize).0
    }

    /// False, and nothing is added, if they do not fit.
    pub const fn extend(&mut self, items: &[T]) -> bool {
        let room = self.items.split_at_mut(self.len as usize).1;
        if items.len() > room.len() {
            return false;
        }
        room.split_at_mut(items.len()).0.copy_from_slice(items);
        self.len += items.len() as u16;
        true
    }
}

impl<const N: usize> Run<u8, N> {
    pub const fn push_name(&mut self, name: &str, was_cut_short: bool) -> bool {
        let kept = name.split_at(name.floor_char_boundary(Name::MAX_LEN)).0;
        let head = kept.len() as u8 | if was_cut_short || kept.len() < name.len() { CUT_SHORT } else { 0 };
        self.len as usize + kept.len() < N && self.extend(&[head]) && self.extend(kept.as_bytes())
    }
}
