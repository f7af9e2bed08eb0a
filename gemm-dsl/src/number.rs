//! Arithmetic that is written once and serves twice: on [`Saturating`] numbers it computes, and on the generator's
//! expressions it builds code that computes the same.

use std::fmt;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Rem, Sub};

/// The arithmetic operators, with this on the right.
pub trait Operators<Right>:
    Sized
    + Add<Right, Output = Self>
    + Sub<Right, Output = Self>
    + Mul<Right, Output = Self>
    + Div<Right, Output = Self>
    + Rem<Right, Output = Self>
{
}

impl<T, R> Operators<R> for T where
    T: Add<R, Output = T> + Sub<R, Output = T> + Mul<R, Output = T> + Div<R, Output = T> + Rem<R, Output = T>
{
}

/// An unsigned 64-bit number.
pub trait Number: Copy + From<u64> + Operators<Self> + Operators<u64> {
    type Truth: Copy
        + From<bool>
        + Not<Output = Self::Truth>
        + BitAnd<Output = Self::Truth>
        + BitOr<Output = Self::Truth>;

    fn min(self, other: impl Into<Self>) -> Self;
    fn max(self, other: impl Into<Self>) -> Self;
    fn div_ceil(self, other: impl Into<Self>) -> Self;
    fn round_up(self, unit: impl Into<Self>) -> Self;
    fn equals(self, other: impl Into<Self>) -> Self::Truth;
    fn below(self, other: impl Into<Self>) -> Self::Truth;
    fn at_most(self, other: impl Into<Self>) -> Self::Truth;
    fn select(condition: Self::Truth, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self;

    fn above(self, other: impl Into<Self>) -> Self::Truth {
        !self.at_most(other)
    }

    fn at_least(self, other: impl Into<Self>) -> Self::Truth {
        !self.below(other)
    }
}

/// A number that never wraps. What overflows or is divided by 0 becomes [`Self::TOO_LARGE`], and stays so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saturating(pub u64);

impl Saturating {
    pub const TOO_LARGE: u64 = u64::MAX;

    #[inline]
    fn reduced(self, reduce: impl FnOnce(u64) -> Option<u64>) -> Self {
        Self(if self.0 == Self::TOO_LARGE { self.0 } else { reduce(self.0).unwrap_or(Self::TOO_LARGE) })
    }
}

impl From<u64> for Saturating {
    #[inline]
    fn from(value: u64) -> Self {
        Self(value)
    }
}

impl fmt::Display for Saturating {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident |$x:ident, $y:ident| $body:expr;)*) => {$(
        impl<T: Into<Saturating>> $operator<T> for Saturating {
            type Output = Self;
            #[inline]
            fn $method(self, other: T) -> Self {
                let ($x, Self($y)) = (self, other.into());
                $body
            }
        }
    )*};
}

operators! {
    Add add |x, y| Self(x.0.saturating_add(y));
    Mul mul |x, y| Self(x.0.saturating_mul(y));
    Sub sub |x, y| x.reduced(|x| Some(x.saturating_sub(y)));
    Div div |x, y| x.reduced(|x| x.checked_div(y));
    Rem rem |x, y| x.reduced(|x| x.checked_rem(y));
}

impl Number for Saturating {
    type Truth = bool;

    fn min(self, other: impl Into<Self>) -> Self {
        Self(self.0.min(other.into().0))
    }

    fn max(self, other: impl Into<Self>) -> Self {
        Self(self.0.max(other.into().0))
    }

    fn div_ceil(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        (self + (other - 1)) / other
    }

    fn round_up(self, unit: impl Into<Self>) -> Self {
        let unit = unit.into();
        self.div_ceil(unit) * unit
    }

    fn equals(self, other: impl Into<Self>) -> bool {
        self.0 == other.into().0
    }

    fn below(self, other: impl Into<Self>) -> bool {
        self.0 < other.into().0
    }

    fn at_most(self, other: impl Into<Self>) -> bool {
        self.0 <= other.into().0
    }

    fn select(condition: bool, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        if condition { then.into() } else { otherwise.into() }
    }
}
