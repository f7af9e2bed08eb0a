//! The shape of each argument, in terms of the launch's sizes. Rust, C and Python all check arguments against this.

use gemm_dsl::internal::{Family, Number, Scope};
use gemm_dsl::{Argument, KernelSpec, ListKind, Operand, Role, Split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Axis {
    M,
    N,
    /// The columns of a gated `c`, or of one of two weights.
    HalfN,
    K,
    /// The number of problems, or of weights under a sparse list.
    Count,
    /// The number of pairs in a sparse list.
    Pairs,
    One,
    Two,
    /// The n of independent problems, added up.
    AllColumns,
    HalfOfAllColumns,
}

impl Axis {
    pub fn name(self) -> &'static str {
        match self {
            Self::M => "m",
            Self::N => "n",
            Self::HalfN => "n / 2",
            Self::K => "k",
            Self::Count => "count",
            Self::Pairs => "pairs",
            Self::One => "1",
            Self::Two => "2",
            Self::AllColumns => "the sum of n",
            Self::HalfOfAllColumns => "the sum of n / 2",
        }
    }
}

#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Dimensions {
    /// Of one problem's part: two for a matrix, one for a vector, and none for a scalar.
    pub axes: &'static [Axis],
    /// Whether there is a part for each problem, a stride apart.
    pub is_stacked: bool,
    /// Whether one part may stand for all. One bias for all groups is more likely a mistake than a wish.
    pub may_share: bool,
    /// For scales and zero points: how much of each axis shares a value, where 0 is all.
    pub block: Option<[u32; 2]>,
}

impl Dimensions {
    pub fn of(spec: &KernelSpec, family: Family, argument: &Argument) -> Self {
        use Axis::{AllColumns, Count, HalfN, HalfOfAllColumns, K, M, N, One, Pairs, Two};
        let (role, is_independent) = (argument.role(), family == Family::Independent);
        let axes: &[Axis] = match (role, spec.scope_of(argument)) {
            _ if argument.is_weight() && spec.has_two_weights() => &[K, HalfN],
            _ if argument.is_weight() => &[K, N],
            (Role::In | Role::InList | Role::Scales(Operand::A), _) => &[M, K],
            (Role::Scales(_) | Role::Zeros(_), _) => &[K, N],
            (Role::Scalar, _) => &[],
            (Role::PerRow | Role::RowScales | Role::OutPerRow, _) => &[M],
            (Role::PerColumn, Scope::Gated) if is_independent => &[HalfOfAllColumns],
            (Role::PerColumn, Scope::Gated) => &[HalfN],
            (Role::PerColumn, _) if is_independent => &[AllColumns],
            (Role::PerColumn, _) => &[N],
            (Role::PerDepth, _) => &[K],
            (Role::PerGroup, _) if family == Family::Dense => &[One],
            (Role::Groups(_, ListKind::Sparse), _) => &[Pairs, Two],
            (Role::Groups(..) | Role::PerGroup, _) => &[Count],
            (_, Scope::Prologue) => &[M, K],
            (_, Scope::Epilogue) => &[M, N],
            (_, Scope::Gated) => &[M, HalfN],
        };
        let per_problem = match (family, role) {
            (_, Role::Scalar | Role::Groups(..) | Role::PerGroup) | (Family::Dense | Family::Independent, _) => false,
            (Family::Batched, _) | (_, Role::PerColumn | Role::PerDepth) => true,
            (Family::Grouped(Split::M, _), _) => axes[0] == K,
            (Family::Grouped(..), role) => role != Role::In,
        };
        let is_stacked = per_problem && !argument.is_list();
        let is_often_shared = family == Family::Batched || matches!(role, Role::PerRow | Role::PerDepth);
        let may_share = is_stacked && !argument.is_written() && is_often_shared;
        Self { axes, is_stacked, may_share, block: argument.has_blocks().then(|| argument.block()) }
    }

    /// How many entries it has along one side, if that axis is so long.
    pub fn entries<N: Number>(&self, side: usize, length: N) -> N {
        match self.block.map(|block| block[side]) {
            None => length,
            Some(0) => 1.into(),
            Some(size) => length.div_ceil(u64::from(size)),
        }
    }
}
