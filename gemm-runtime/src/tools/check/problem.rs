//! The sizes of one launch, apart from any kernel.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// What a kernel is asked to multiply: `a` is `[m, k]` and `b` is `[k, n]`.
///
/// It parses from `MxNxK`. Whether it suits a kernel is judged when the two meet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Problem {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) groups: Option<Vec<u64>>,
    pub(super) group_order: Option<Vec<usize>>,
    pub(super) members: Option<Vec<[usize; 3]>>,
    pub(super) batch: Option<usize>,
    pub(super) broadcast: Vec<String>,
    pub(super) gap: usize,
}

impl Problem {
    /// One product. For a gated kernel, `n` counts both halves.
    pub fn new(m: usize, n: usize, k: usize) -> Self {
        Self { m, n, k, ..Self::default() }
    }

    /// Products that share nothing, each as `[m, n, k]`, for a kernel of three lists and no group list.
    pub fn independent(members: &[[usize; 3]]) -> Self {
        let axis = |axis: usize| members.iter().map(move |member| member[axis]);
        let (n, k) = (axis(1).max().unwrap_or(0), axis(2).max().unwrap_or(0));
        Self { members: Some(members.to_vec()), ..Self::new(axis(0).fold(0, usize::saturating_add), n, k) }
    }

    /// Another name for [`independent`](Self::independent).
    #[doc(hidden)]
    pub fn unrelated(members: &[[usize; 3]]) -> Self {
        Self::independent(members)
    }

    /// Sets the size of each group, along whichever axis the kernel splits. They sum to at most that axis.
    ///
    /// A kernel of three lists and no group list takes them as each product's m.
    pub fn with_groups(self, sizes: &[u64]) -> Self {
        Self { groups: Some(sizes.to_vec()), ..self }
    }

    /// Sets the order in which the groups take their rows, which only a sparse list can change. Empty groups may be
    /// left out.
    pub fn with_group_order(self, groups: &[usize]) -> Self {
        Self { group_order: Some(groups.to_vec()), ..self }
    }

    /// Sets the number of products in a batch. The default is 1.
    pub fn with_batch(self, count: usize) -> Self {
        Self { batch: Some(count), ..self }
    }

    /// Gives every product of a batch the same value of this input. Groups can share a per-depth input, and along
    /// k a per-row one.
    pub fn with_broadcast(mut self, argument: &str) -> Self {
        self.broadcast.push(argument.into());
        self
    }

    /// Leaves this many unused elements after each stored row, and after each matrix of a stack.
    pub fn with_gap(self, elements: usize) -> Self {
        Self { gap: elements, ..self }
    }

    /// Rows of `a`.
    pub fn m(&self) -> usize {
        self.m
    }

    /// Columns of `b`.
    pub fn n(&self) -> usize {
        self.n
    }

    /// Columns of `a` and rows of `b`.
    pub fn k(&self) -> usize {
        self.k
    }

    /// `[m, n, k]`.
    pub fn shape(&self) -> [usize; 3] {
        [self.m, self.n, self.k]
    }

    /// The size of each group, if there are groups.
    pub fn groups(&self) -> Option<&[u64]> {
        self.groups.as_deref()
    }

    /// The number of products in the batch.
    pub fn batch(&self) -> usize {
        self.batch.unwrap_or(1)
    }
}

impl FromStr for Problem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sizes: Option<Vec<usize>> =
            text.split(['x', 'X', '×', '*', ',']).map(|size| size.trim().parse().ok()).collect();
        match sizes.as_deref() {
            Some(&[m, n, k]) => Ok(Self::new(m, n, k)),
            _ => Err(Error::input(format!("{text:?} is not a shape; write MxNxK, such as 128x4096x1024"))),
        }
    }
}

/// Prints `MxNxK`, then whatever else was set.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_LISTED: usize = 16;
        match &self.members {
            Some(members) if members.len() <= MOST_LISTED => write!(f, "the products {members:?}")?,
            Some(members) => write!(f, "{} products", members.len())?,
            None => write!(f, "{}x{}x{}", self.m, self.n, self.k)?,
        }
        match &self.groups {
            Some(sizes) if sizes.len() <= MOST_LISTED => write!(f, " in groups {sizes:?}")?,
            Some(sizes) => write!(f, " in {} groups", sizes.len())?,
            None => {}
        }
        if let Some(count) = self.batch {
            write!(f, " in a batch of {count}")?;
        }
        if !self.broadcast.is_empty() {
            write!(f, " sharing {}", self.broadcast.join(", "))?;
        }
        if self.gap > 0 {
            write!(f, " with gaps of {}", self.gap)?;
        }
        Ok(())
    }
}
