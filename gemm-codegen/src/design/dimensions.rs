//! The shape of each argument, in terms of the launch's sizes. Rust, C and Python all check arguments against this.

use gemm_dsl::internal::Family;
use gemm_dsl::{Argument, KernelSpec, ListKind, Role, Split};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    M,
    N,
    /// The columns of a gated `c`.
    HalfN,
    K,
    /// The number of problems, or of weights under a sparse list.
    Count,
    /// The number of pairs in a sparse list.
    Pairs,
    Two,
    /// The n of independent problems, added up.
    AllColumns,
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
            Self::Two => "2",
            Self::AllColumns => "the sum of n",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dimensions {
    /// Of one problem's part: two for a matrix, one for a vector, and none for a scalar.
    pub axes: &'static [Axis],
    /// Whether there is a part for each problem, a stride apart.
    pub is_stacked: bool,
    /// Whether one part may stand for all. One bias for all groups is more likely a mistake than a wish.
    pub may_share: bool,
}

impl Dimensions {
    pub(super) fn of(spec: &KernelSpec, family: Family, argument: &Argument) -> Self {
        use Axis::{AllColumns, Count, HalfN, K, M, N, Pairs, Two};
        let (name, role) = (argument.name(), argument.role());
        let axes: &[Axis] = match (name, role) {
            ("a", _) => &[M, K],
            ("b", _) => &[K, N],
            ("c", _) if spec.gated().is_some() => &[M, HalfN],
            (_, Role::Scalar) => &[],
            (_, Role::PerRow | Role::RowScales) => &[M],
            (_, Role::PerColumn) if family == Family::Independent => &[AllColumns],
            (_, Role::PerColumn) => &[N],
            (_, Role::Groups(_, ListKind::Sparse)) => &[Pairs, Two],
            (_, Role::Groups(..)) => &[Count],
            _ => &[M, N],
        };
        let per_problem = match (family, role) {
            (_, Role::Scalar | Role::Groups(..)) | (Family::Dense | Family::Independent, _) => false,
            (Family::Batched, _) | (_, Role::PerColumn) => true,
            (Family::Grouped(Split::M, _), _) => name == "b",
            (Family::Grouped(..), role) => role != Role::In,
        };
        let is_stacked = per_problem && !argument.is_list();
        let may_share = is_stacked && !argument.is_written() && (family == Family::Batched || role == Role::PerRow);
        Self { axes, is_stacked, may_share }
    }
}
