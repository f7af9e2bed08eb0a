//! Group lists: which axis they split, and how their entries are read.

use crate::sealed::Sealed;

/// The axis that a group list splits, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Split {
    /// See [`SplitM`].
    M,
    /// See [`SplitK`].
    K,
}

/// The meaning of a group list's entries, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListKind {
    /// See [`Counts`].
    Counts,
    /// See [`Cumulative`].
    Cumulative,
    /// See [`Sparse`].
    Sparse,
}

/// The axis that a group list splits, known at compile time.
pub trait SplitAxis: Sealed {
    /// This axis as a value.
    const SPLIT: Split;
}

markers! {
    SplitAxis::SPLIT: Split;
    /// Each group takes some rows of `a` and `c`, and has a `b` of its own: a mixture-of-experts layer.
    SplitM => Split::M,
    /// Each group takes some columns of `a` and rows of `b`, and has a `c` of its own: weight gradients.
    SplitK => Split::K,
}

/// The meaning of a group list's entries, known at compile time.
pub trait ListForm: Sealed {
    /// This form as a value.
    const KIND: ListKind;
}

markers! {
    ListForm::KIND: ListKind;
    /// Each entry is a group's size: `[5, 0, 3]`.
    Counts => ListKind::Counts,
    /// Each entry is where a group ends: `[5, 5, 8]`.
    Cumulative => ListKind::Cumulative,
    /// Entries are (group, size) pairs in row order, with empty groups last: `[0, 5, 2, 3, 1, 0]`.
    Sparse => ListKind::Sparse,
}

/// Why a group list is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct GroupListError(String);

/// One entry of a group list, whatever its form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct GroupSize {
    pub group: u64,
    pub size: u64,
}

/// Reads a list, and refuses what is wrong with it whatever the problem's shape.
pub fn decode_groups(kind: ListKind, entries: &[i64]) -> Result<Vec<GroupSize>, GroupListError> {
    let fault = |index: usize, why: String| {
        Err(GroupListError(format!("entry {index} of the group list is {}, {why}", entries[index])))
    };
    if let Some(index) = entries.iter().position(|&entry| entry < 0) {
        return fault(index, "but entries cannot be negative".into());
    }
    let mut sizes = Vec::with_capacity(entries.len());
    if kind != ListKind::Sparse {
        let mut start = 0;
        for (index, &entry) in entries.iter().enumerate() {
            if entry < start {
                return fault(index, format!("but a cumulative list cannot fall below the {start} before it"));
            }
            sizes.push(GroupSize { group: index as u64, size: (entry - start) as u64 });
            start = if kind == ListKind::Cumulative { entry } else { 0 };
        }
        return Ok(sizes);
    }
    let (pairs, []) = entries.as_chunks() else {
        return fault(entries.len() - 1, "a group with no size: a sparse list holds (group, size) pairs".into());
    };
    let mut seen = std::collections::HashSet::new();
    for (index, &[group, size]) in pairs.iter().enumerate() {
        if size > 0 && sizes.last().is_some_and(|last: &GroupSize| last.size == 0) {
            return fault(2 * index + 1, "but an empty group before it has ended the list".into());
        }
        if size > 0 && !seen.insert(group) {
            return fault(2 * index, "a group that the list has named already".into());
        }
        sizes.push(GroupSize { group: group as u64, size: size as u64 });
    }
    Ok(sizes)
}
