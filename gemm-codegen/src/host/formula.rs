//! Integer arithmetic that both the kernel and the host need. It prints as C++ and evaluates in Rust, so the two
//! cannot disagree about where things lie in the workspace.

use std::{fmt, ops};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Add,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    DivideUp,
    RoundUp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Formula {
    Number(u64),
    /// A member of the kernel's `Params`, and its place among the host's values.
    Member(String, usize),
    Apply(Op, Box<[Formula; 2]>),
}

impl Formula {
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.apply(Op::Min, other.into())
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.apply(Op::Max, other.into())
    }

    pub fn divide_up(self, other: impl Into<Self>) -> Self {
        self.apply(Op::DivideUp, other.into())
    }

    pub fn round_up(self, other: impl Into<Self>) -> Self {
        self.apply(Op::RoundUp, other.into())
    }

    /// 1 unless this is 0.
    pub fn is_nonzero(&self) -> Self {
        self.clone().min(1)
    }

    fn apply(self, op: Op, other: Self) -> Self {
        match (op, self, other) {
            (Op::Add, Self::Number(0), only) | (Op::Mul, Self::Number(1), only) | (Op::Mul, only, Self::Number(1)) => {
                only
            }
            (_, left, right) => Self::Apply(op, Box::new([left, right])),
        }
    }

    /// `None` if it overflows or divides by 0.
    pub fn evaluate(&self, values: &[u64]) -> Option<u64> {
        let (op, [left, right]) = match self {
            Self::Number(number) => return Some(*number),
            Self::Member(_, index) => return Some(values[*index]),
            Self::Apply(op, operands) => (op, &**operands),
        };
        let (left, right) = (left.evaluate(values)?, right.evaluate(values)?);
        match op {
            Op::Add => left.checked_add(right),
            Op::Mul => left.checked_mul(right),
            Op::Div => left.checked_div(right),
            Op::Rem => left.checked_rem(right),
            Op::Min => Some(left.min(right)),
            Op::Max => Some(left.max(right)),
            Op::DivideUp => left.checked_add(right.checked_sub(1)?)?.checked_div(right),
            Op::RoundUp => left.checked_next_multiple_of(right),
        }
    }

    fn is_one_of(&self, ops: &[Op]) -> bool {
        matches!(self, Self::Apply(op, _) if ops.contains(op))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (op, [left, right]) = match self {
            Self::Number(number) => return write!(formatter, "{number}"),
            Self::Member(name, _) => return write!(formatter, "p.{name}"),
            Self::Apply(op, operands) => (op, &**operands),
        };
        let symbol = match op {
            Op::Min => return write!(formatter, "MinOf({left}, {right})"),
            Op::Max => return write!(formatter, "MaxOf({left}, {right})"),
            Op::DivideUp => return write!(formatter, "DivideUp({left}, {right})"),
            Op::RoundUp => return write!(formatter, "RoundUpTo({left}, {right})"),
            Op::Add => return write!(formatter, "{left} + {right}"),
            Op::Mul => "*",
            Op::Div => "/",
            Op::Rem => "%",
        };
        let bracketed =
            |formula: &Self, ops| if formula.is_one_of(ops) { format!("({formula})") } else { formula.to_string() };
        let (left, right) = (bracketed(left, &[Op::Add]), bracketed(right, &[Op::Add, Op::Mul, Op::Div, Op::Rem]));
        write!(formatter, "{left} {symbol} {right}")
    }
}

impl From<u32> for Formula {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Formula>> ops::$operator<T> for Formula {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.apply(Op::$operator, other.into())
            }
        }
    )*};
}

operators!(Add add, Mul mul, Div div, Rem rem);
