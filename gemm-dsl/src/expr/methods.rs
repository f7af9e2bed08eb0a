//! The methods and operators with which users build an [`Expr`].

use std::ops;

use super::{Binary, Expr, Logic, Node, Reduction, Relation, Unary, Whole};

macro_rules! methods {
    ($variant:ident($kind:ident, x) $($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub const fn $name(self) -> Self {
            self.applying(Node::$variant($kind::$op, 0), &[])
        }
    )*};
    ($variant:ident($kind:ident, x, y) $($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub const fn $name(self, other: Self) -> Self {
            self.applying(Node::$variant($kind::$op, 0, 1), &[other])
        }
    )*};
}

// The operator traits are implemented too, but const code cannot call them.
#[allow(clippy::should_implement_trait)]
impl Expr {
    methods! { Binary(Binary, x, y)
        /// `self + other`.
        add => Add,
        /// `self - other`.
        sub => Sub,
        /// `self * other`.
        mul => Mul,
        /// `self / other`.
        div => Div,
        /// The smaller of the two.
        min => Min,
        /// The larger of the two.
        max => Max,
    }

    methods! { Unary(Unary, x)
        /// The absolute value.
        abs => Abs,
        /// e to the power of `self`.
        exp => Exp,
        /// The natural logarithm.
        ln => Ln,
        /// The square root.
        sqrt => Sqrt,
        /// `1 / self.sqrt()`.
        rsqrt => Rsqrt,
        /// `1 / self`.
        recip => Recip,
        /// `max(self, 0)`.
        relu => Relu,
        /// `1 / (1 + exp(-self))`.
        sigmoid => Sigmoid,
        /// `self * sigmoid(self)`, also called swish.
        silu => Silu,
        /// GELU in its tanh form.
        gelu => Gelu,
        /// The exact GELU, `self * (1 + erf(self / sqrt(2))) / 2`, which is PyTorch's default.
        gelu_erf => GeluErf,
        /// The error function.
        erf => Erf,
        /// The hyperbolic tangent.
        tanh => Tanh,
        /// `ln(1 + exp(self))`, with no overflow.
        softplus => Softplus,
        /// The nearest whole number. A tie goes to the even one, as in PyTorch and unlike [`f32::round`].
        round => Round,
        /// Another name for [`round`](Self::round).
        round_ties_even => Round,
        /// The largest whole number that is not above `self`.
        floor => Floor,
        /// The least whole number that is not below `self`.
        ceil => Ceil,
        /// The nearest f16, as if the value had been stored and read again.
        to_f16 => ToF16,
        /// The nearest bf16, as if the value had been stored and read again.
        to_bf16 => ToBf16,
    }

    methods! { Reduce(Reduction, x)
        /// The sum over the whole row, in a fixed order.
        row_sum => Sum,
        /// The largest value of the whole row.
        row_max => Max,
        /// The row's sum over its length.
        row_mean => Mean,
    }

    methods! { Compare(Relation, x, y)
        /// The condition `self < other`.
        lt => Less,
        /// The condition `self <= other`.
        le => AtMost,
        /// The condition `self > other`.
        gt => Greater,
        /// The condition `self >= other`.
        ge => AtLeast,
        /// The condition `self == other`.
        equals => Equal,
        /// The condition `self != other`.
        differs => Unequal,
    }

    methods! { Logic(Logic, x, y)
        /// The condition `self && other`.
        and => And,
        /// The condition `self || other`.
        or => Or,
    }

    methods! { Whole(Whole, x, y)
        /// `self % other`, in a swizzle.
        rem => Rem,
        /// `self & other`, in a swizzle.
        bitand => And,
        /// `self | other`, in a swizzle.
        bitor => Or,
        /// `self ^ other`, in a swizzle.
        bitxor => Xor,
    }

    /// `-self`.
    pub const fn neg(self) -> Self {
        match self.nodes() {
            [Node::Constant(literal)] => Self::constant(-literal.value()),
            _ => self.applying(Node::Unary(Unary::Neg, 0), &[]),
        }
    }

    /// `self.max(low).min(high)`.
    pub const fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// The condition `!self`.
    pub const fn not(self) -> Self {
        self.applying(Node::Not(0), &[])
    }

    /// `if self { then } else { otherwise }`. Nothing of the branch not taken reaches the result, not even a NaN.
    pub const fn select(self, then: Self, otherwise: Self) -> Self {
        self.applying(Node::Select(0, 1, 2), &[then, otherwise])
    }

    /// `(self, column)`, the result of a swizzle.
    #[doc(hidden)]
    pub const fn pair(self, column: Self) -> Self {
        self.applying(Node::Pair(0, 1), &[column])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> ops::$operator<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                Expr::$method(self, other.into())
            }
        }

        impl ops::$operator<Expr> for f32 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                Expr::$method(self.into(), other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl ops::Neg for Expr {
    type Output = Self;
    fn neg(self) -> Self {
        Expr::neg(self)
    }
}

impl ops::Not for Expr {
    type Output = Self;
    fn not(self) -> Self {
        Expr::not(self)
    }
}

impl From<f32> for Expr {
    fn from(value: f32) -> Self {
        Self::constant(value)
    }
}
