//! The numbers that the auto policy reckons with. On [`Numbers`] they are plain `f32`, `u32`, `u64` and `bool`; for an
//! exported project they are terms, which print as C++ that gives the same bits.
//!
//! Each operation is defined once, in both languages side by side. A printed choice evaluates both of its branches, so
//! every C++ form is defined for all operands; those that are calls are in `templates/export/arithmetic.cpp`.

use std::{fmt, ops};

pub(crate) trait Scalar: Copy + PartialOrd + fmt::Debug {
    const CPP: &str;
    /// What ends a literal.
    const SUFFIX: &str;

    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! scalars {
    ($($kind:ty: $cpp:literal $suffix:literal $to:expr, $from:expr;)*) => {$(
        impl Scalar for $kind {
            const CPP: &str = $cpp;
            const SUFFIX: &str = $suffix;

            fn to_word(self) -> u64 {
                $to(self)
            }

            fn from_word(word: u64) -> Self {
                $from(word)
            }
        }
    )*};
}

scalars! {
    bool: "bool" "" u64::from, |word| word != 0;
    u32: "uint32_t" "u" u64::from, |word| word as u32;
    u64: "uint64_t" "ul" u64::from, u64::from;
    f32: "float" "f" |real: f32| real.to_bits().into(), |word| f32::from_bits(word as u32);
}

pub(crate) trait Arithmetic: Copy {
    type Of<T: Scalar>: Copy;

    fn constant<T: Scalar>(value: T) -> Self::Of<T>;

    /// `None` if only the printed code will know.
    fn known<T: Scalar>(value: Self::Of<T>) -> Option<T>;

    /// `cpp` has a `{}` for each operand.
    fn apply<T: Scalar, R: Scalar, const N: usize>(
        cpp: &'static str,
        operands: [Self::Of<T>; N],
        compute: impl FnOnce([T; N]) -> R,
    ) -> Self::Of<R>;

    fn select<T: Scalar>(condition: Self::Of<bool>, then: Self::Of<T>, otherwise: Self::Of<T>) -> Self::Of<T>;
}

/// Computes at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Numbers;

impl Arithmetic for Numbers {
    type Of<T: Scalar> = T;

    #[inline(always)]
    fn constant<T: Scalar>(value: T) -> T {
        value
    }

    #[inline(always)]
    fn known<T: Scalar>(value: T) -> Option<T> {
        Some(value)
    }

    #[inline(always)]
    fn apply<T: Scalar, R: Scalar, const N: usize>(_: &str, operands: [T; N], compute: impl FnOnce([T; N]) -> R) -> R {
        compute(operands)
    }

    #[inline(always)]
    fn select<T: Scalar>(condition: bool, then: T, otherwise: T) -> T {
        if condition { then } else { otherwise }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Quantity<A: Arithmetic, T: Scalar>(pub A::Of<T>);

/// Never NaN.
pub(crate) type Real<A> = Quantity<A, f32>;
pub(crate) type Count<A> = Quantity<A, u32>;
pub(crate) type Wide<A> = Quantity<A, u64>;
pub(crate) type Truth<A> = Quantity<A, bool>;

impl<A: Arithmetic, T: Scalar> From<T> for Quantity<A, T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self(A::constant(value))
    }
}

/// Of what is known.
impl<A: Arithmetic, T: Scalar> PartialEq for Quantity<A, T> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.known().is_some() && self.known() == other.known()
    }
}

impl<A: Arithmetic, T: Scalar> fmt::Debug for Quantity<A, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.known().fmt(formatter)
    }
}

/// Methods, each with its C++ and its Rust.
macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($x:ident $(, $y:ident)?) -> $result:ty = $cpp:literal, $rust:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self $(, $y: impl Into<Self>)?) -> Quantity<A, $result> {
            Quantity(A::apply($cpp, [self.0 $(, $y.into().0)?], |[$x $(, $y)?]| $rust))
        }
    )*};
}

impl<A: Arithmetic, T: Scalar> Quantity<A, T> {
    #[inline(always)]
    pub fn known(self) -> Option<T> {
        A::known(self.0)
    }

    methods! {
        /// `f32::max` and `f32::min` take four instructions to mind NaN.
        at_least(x, least) -> T = "AtLeast({}, {})", if x > least { x } else { least };
        at_most(x, most) -> T = "AtMost({}, {})", if x < most { x } else { most };
        equals(x, y) -> bool = "{} == {}", x == y;
        is_below(x, y) -> bool = "{} < {}", x < y;
        is_above(x, y) -> bool = "{} > {}", x > y;
        is_at_most(x, y) -> bool = "{} <= {}", x <= y;
        is_at_least(x, y) -> bool = "{} >= {}", x >= y;
    }
}

impl<A: Arithmetic> Real<A> {
    methods! {
        sqrt(x) -> f32 = "std::sqrt({})", x.sqrt();
        count(x) -> u32 = "Truncated({})", x as u32;
    }

    /// `f32::ceil` is a library call on x86-64's baseline. Adding 2^23 rounds to a whole number.
    #[inline(always)]
    pub fn round_up(self) -> Self {
        const WHOLE: f32 = (1 << 23) as f32;
        let nearest = self + WHOLE - WHOLE;
        nearest + nearest.is_below(self).real()
    }
}

impl<A: Arithmetic> Count<A> {
    methods! {
        real(x) -> f32 = "float({})", x as f32;
        wide(x) -> u64 = "uint64_t({})", u64::from(x);
        div_ceil(x, y) -> u32 = "QuotientUp({}, {})", x.div_ceil(y);
        saturating_mul(x, y) -> u32 = "SaturatingProduct({}, {})", x.saturating_mul(y);
        wrapping_mul(x, y) -> u32 = "{} * {}", x.wrapping_mul(y);
        ilog2(x) -> u32 = "Log2({})", x.ilog2();
        next_power_of_two(x) -> u32 = "NextPowerOfTwo({})", x.next_power_of_two();
        lowest_bit(x) -> u32 = "LowestBit({})", x & x.wrapping_neg();
    }
}

impl<A: Arithmetic> Wide<A> {
    methods! {
        low_half(x) -> u32 = "uint32_t({})", x as u32;
        div_ceil(x, y) -> u64 = "QuotientUp({}, {})", x.div_ceil(y);
        saturating_mul(x, y) -> u64 = "SaturatingProduct({}, {})", x.saturating_mul(y);
    }
}

impl<A: Arithmetic> Truth<A> {
    methods! {
        real(x) -> f32 = "float({})", f32::from(x);
    }

    #[inline(always)]
    pub fn select<T: Scalar>(
        self,
        then: impl Into<Quantity<A, T>>,
        otherwise: impl Into<Quantity<A, T>>,
    ) -> Quantity<A, T> {
        Quantity(A::select(self.0, then.into().0, otherwise.into().0))
    }

    /// As [`select`](Self::select), for several quantities, or where the other one is slow or undefined.
    #[inline(always)]
    pub fn branch<S: Selected<A>>(self, then: impl FnOnce() -> S, otherwise: impl FnOnce() -> S) -> S {
        match self.known() {
            Some(true) => then(),
            Some(false) => otherwise(),
            None => S::selected(self, then(), otherwise()),
        }
    }

    /// `decisive` is the operand that settles the result.
    #[inline(always)]
    fn joined(self, other: Self, decisive: bool, cpp: &'static str) -> Self {
        match (self.known(), other.known()) {
            (Some(known), _) if known == decisive => self,
            (Some(_), _) => other,
            (_, Some(known)) if known == decisive => other,
            (_, Some(_)) => self,
            _ => Self(A::apply(cpp, [self.0, other.0], |[x, y]| if decisive { x || y } else { x && y })),
        }
    }
}

impl<A: Arithmetic> ops::Not for Truth<A> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(A::apply("!{}", [self.0], |[x]: [bool; 1]| !x))
    }
}

impl<A: Arithmetic, R: Into<Self>> ops::BitAnd<R> for Truth<A> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: R) -> Self {
        self.joined(other.into(), false, "{} && {}")
    }
}

impl<A: Arithmetic, R: Into<Self>> ops::BitOr<R> for Truth<A> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: R) -> Self {
        self.joined(other.into(), true, "{} || {}")
    }
}

/// Operators, which take a plain number on either side.
macro_rules! operators {
    ($($kind:ty: $($operator:ident $method:ident $cpp:literal),*;)*) => {$($(
        impl<A: Arithmetic, R: Into<Self>> ops::$operator<R> for Quantity<A, $kind> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                Self(A::apply($cpp, [self.0, other.into().0], |[x, y]: [$kind; 2]| ops::$operator::$method(x, y)))
            }
        }

        impl<A: Arithmetic> ops::$operator<Quantity<A, $kind>> for $kind {
            type Output = Quantity<A, $kind>;

            #[inline(always)]
            fn $method(self, other: Self::Output) -> Self::Output {
                ops::$operator::$method(Self::Output::from(self), other)
            }
        }
    )*)*};
}

operators! {
    f32: Add add "{} + {}", Sub sub "{} - {}", Mul mul "{} * {}", Div div "{} / {}";
    u32: Add add "{} + {}", Sub sub "{} - {}", Mul mul "{} * {}", Div div "Quotient({}, {})", Rem rem "Remainder({}, {})";
    u32: BitAnd bitand "{} & {}", BitOr bitor "{} | {}", Shl shl "{} << {}", Shr shr "{} >> {}";
    u64: Add add "{} + {}", Mul mul "{} * {}", BitOr bitor "{} | {}";
}

/// What a branch can give.
pub(crate) trait Selected<A: Arithmetic>: Copy {
    fn selected(condition: Truth<A>, then: Self, otherwise: Self) -> Self;
}

impl<A: Arithmetic, T: Scalar> Selected<A> for Quantity<A, T> {
    fn selected(condition: Truth<A>, then: Self, otherwise: Self) -> Self {
        condition.select(then, otherwise)
    }
}

impl<A: Arithmetic, S: Selected<A>, const N: usize> Selected<A> for [S; N] {
    fn selected(condition: Truth<A>, then: Self, otherwise: Self) -> Self {
        std::array::from_fn(|index| S::selected(condition, then[index], otherwise[index]))
    }
}
