//! Integer expressions and conditions. They are interned, so they are as cheap to copy and compare as numbers. The
//! process keeps each distinct one, and kernels share nearly all of them.
//!
//! Constructors fold only what a person would not write, such as `x + 0`.

use std::ops;

use gemm_dsl::internal::Number;
use internment::Intern;

use super::{Call, Pointer, Scalar};

/// An unsigned 64-bit integer, or an address in GM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Index(Intern<IndexKind>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum IndexKind {
    Number(u64),
    /// A variable, a constant, or a path to a member such as `tile.rows`.
    Name(String),
    Binary(Arithmetic, Index, Index),
    Select(Condition, Index, Index),
    Call(Call),
    /// Element `index` of an array in GM, read by scalar code.
    Load(Pointer, Index),
    /// The address that a loaded number stands for.
    Address(Index),
    Core(CoreQuery),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    DivideUp,
    RoundUp,
    BitAnd,
    BitOr,
    BitXor,
}

/// What a core can ask about its place in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CoreQuery {
    Blocks,
    /// Among all cores of its kind.
    InLaunch,
    /// Among its block's cores of its kind.
    InBlock,
    /// How many cores of its kind a block has.
    PerBlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition(Intern<ConditionKind>);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum ConditionKind {
    Constant(bool),
    Name(String),
    Compare(Comparison, Index, Index),
    ScalarsEqual(Scalar, Scalar),
    Call(Call),
    Not(Condition),
    /// The second is evaluated only if it decides, which matters for calls.
    And(Condition, Condition),
    Or(Condition, Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Index {
    pub fn named(name: impl Into<String>) -> Self {
        IndexKind::Name(name.into()).into()
    }

    pub fn kind(self) -> &'static IndexKind {
        self.0.as_ref()
    }

    pub fn as_number(self) -> Option<u64> {
        if let IndexKind::Number(number) = self.kind() { Some(*number) } else { None }
    }

    pub fn is_leaf(self) -> bool {
        matches!(self.kind(), IndexKind::Number(_) | IndexKind::Name(_))
    }

    /// `None` unless it is made of numbers and of names that `known` gives a value.
    pub fn evaluate(self, known: &impl Fn(Index) -> Option<u64>) -> Option<u64> {
        match *self.kind() {
            IndexKind::Number(number) => Some(number),
            IndexKind::Binary(operation, x, y) => operation.apply(x.evaluate(known)?, y.evaluate(known)?),
            _ => known(self),
        }
    }

    fn apply(self, operation: Arithmetic, other: Self) -> Self {
        use Arithmetic::{Add, Div, DivideUp, Mul, Sub};
        let (x, y) = (self.as_number(), other.as_number());
        if let Some(folded) = x.zip(y).and_then(|(x, y)| operation.apply(x, y)) {
            return folded.into();
        }
        match (operation, x, y) {
            (Add | Sub, _, Some(0)) | (Mul | Div | DivideUp, _, Some(1)) | (Mul, Some(0), _) => self,
            (Add, Some(0), _) | (Mul, Some(1), _) | (Mul, _, Some(0)) => other,
            _ => IndexKind::Binary(operation, self, other).into(),
        }
    }

    fn compare(self, comparison: Comparison, other: Self) -> Condition {
        let compared = Condition::from(ConditionKind::Compare(comparison, self, other));
        compared.evaluate(&|_| None).map_or(compared, Condition::from)
    }
}

impl Arithmetic {
    fn apply(self, x: u64, y: u64) -> Option<u64> {
        match self {
            Self::Add => x.checked_add(y),
            Self::Sub => x.checked_sub(y),
            Self::Mul => x.checked_mul(y),
            Self::Div => x.checked_div(y),
            Self::Rem => x.checked_rem(y),
            Self::Min => Some(x.min(y)),
            Self::Max => Some(x.max(y)),
            Self::DivideUp => (y > 0).then(|| x.div_ceil(y)),
            Self::RoundUp => x.checked_next_multiple_of(y),
            Self::BitAnd => Some(x & y),
            Self::BitOr => Some(x | y),
            Self::BitXor => Some(x ^ y),
        }
    }
}

impl Number for Index {
    type Truth = Condition;

    fn min(self, other: impl Into<Self>) -> Self {
        self.apply(Arithmetic::Min, other.into())
    }

    fn max(self, other: impl Into<Self>) -> Self {
        self.apply(Arithmetic::Max, other.into())
    }

    fn div_ceil(self, other: impl Into<Self>) -> Self {
        self.apply(Arithmetic::DivideUp, other.into())
    }

    fn round_up(self, unit: impl Into<Self>) -> Self {
        self.apply(Arithmetic::RoundUp, unit.into())
    }

    fn equals(self, other: impl Into<Self>) -> Condition {
        self.compare(Comparison::Equal, other.into())
    }

    fn below(self, other: impl Into<Self>) -> Condition {
        self.compare(Comparison::Below, other.into())
    }

    fn at_most(self, other: impl Into<Self>) -> Condition {
        self.compare(Comparison::AtMost, other.into())
    }

    fn select(condition: Condition, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        match (condition.as_constant(), then.into(), otherwise.into()) {
            (Some(true), only, _) | (Some(false), _, only) => only,
            (None, then, otherwise) if then == otherwise => then,
            (None, then, otherwise) => IndexKind::Select(condition, then, otherwise).into(),
        }
    }
}

impl From<IndexKind> for Index {
    fn from(kind: IndexKind) -> Self {
        Self(Intern::new(kind))
    }
}

impl From<u64> for Index {
    fn from(number: u64) -> Self {
        IndexKind::Number(number).into()
    }
}

impl From<CoreQuery> for Index {
    fn from(query: CoreQuery) -> Self {
        IndexKind::Core(query).into()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Index>> ops::$operator<T> for Index {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.apply(Arithmetic::$operator, other.into())
            }
        }

        impl ops::$operator<Index> for u64 {
            type Output = Index;
            fn $method(self, other: Index) -> Index {
                Index::from(self).apply(Arithmetic::$operator, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Condition {
    pub fn named(name: impl Into<String>) -> Self {
        ConditionKind::Name(name.into()).into()
    }

    pub fn kind(self) -> &'static ConditionKind {
        self.0.as_ref()
    }

    pub fn as_constant(self) -> Option<bool> {
        if let ConditionKind::Constant(truth) = self.kind() { Some(*truth) } else { None }
    }

    /// False if there are none.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().fold(false.into(), ops::BitOr::bitor)
    }

    /// As [`Index::evaluate`], for a single comparison.
    pub fn evaluate(self, known: &impl Fn(Index) -> Option<u64>) -> Option<bool> {
        let ConditionKind::Compare(comparison, x, y) = *self.kind() else { return self.as_constant() };
        let (x, y) = (x.evaluate(known)?, y.evaluate(known)?);
        Some(match comparison {
            Comparison::Equal => x == y,
            Comparison::Unequal => x != y,
            Comparison::Below => x < y,
            Comparison::AtMost => x <= y,
            Comparison::Above => x > y,
            Comparison::AtLeast => x >= y,
        })
    }
}

impl From<ConditionKind> for Condition {
    fn from(kind: ConditionKind) -> Self {
        Self(Intern::new(kind))
    }
}

impl From<bool> for Condition {
    fn from(truth: bool) -> Self {
        ConditionKind::Constant(truth).into()
    }
}

impl ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        use Comparison::{Above, AtLeast, AtMost, Below, Equal, Unequal};
        match *self.kind() {
            ConditionKind::Constant(truth) => (!truth).into(),
            ConditionKind::Not(inner) => inner,
            ConditionKind::Compare(comparison, x, y) => {
                let opposite = match comparison {
                    Equal => Unequal,
                    Unequal => Equal,
                    Below => AtLeast,
                    AtMost => Above,
                    Above => AtMost,
                    AtLeast => Below,
                };
                x.compare(opposite, y)
            }
            _ => ConditionKind::Not(self).into(),
        }
    }
}

impl ops::BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(false), _) | (_, Some(true)) => self,
            (Some(true), _) => other,
            _ => ConditionKind::And(self, other).into(),
        }
    }
}

impl ops::BitOr for Condition {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(true), _) | (_, Some(false)) => self,
            (Some(false), _) => other,
            _ => ConditionKind::Or(self, other).into(),
        }
    }
}
