//! The nodes of an expression, and how each is spelt.

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $spelling:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The method's name, or the operator's sign.
            pub const fn spelling(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelling),*
                }
            }
        }
    )*};
}

operations! {
    Unary {
        Neg "neg", Abs "abs", Exp "exp", Ln "ln", Sqrt "sqrt", Rsqrt "rsqrt", Recip "recip", Relu "relu",
        Sigmoid "sigmoid", Silu "silu", Gelu "gelu", GeluErf "gelu_erf", Erf "erf", Tanh "tanh", Softplus "softplus",
        Round "round", Floor "floor", Ceil "ceil", ToF16 "to_f16", ToBf16 "to_bf16"
    }
    Binary { Add "add", Sub "sub", Mul "mul", Div "div", Min "min", Max "max" }
    Reduction { Sum "row_sum", Max "row_max", Mean "row_mean" }
    Relation { Less "<", AtMost "<=", Greater ">", AtLeast ">=", Equal "==", Unequal "!=" }
    Logic { And "&&", Or "||" }
    /// What only a swizzle's whole numbers have.
    Whole { Rem "%", And "&", Or "|", Xor "^" }
}

impl Relation {
    pub fn holds<T: PartialOrd>(self, x: T, y: T) -> bool {
        match self {
            Self::Less => x < y,
            Self::AtMost => x <= y,
            Self::Greater => x > y,
            Self::AtLeast => x >= y,
            Self::Equal => x == y,
            Self::Unequal => x != y,
        }
    }
}

/// An f32 that needs no alignment, which keeps nodes small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Literal([u8; 4]);

impl Literal {
    pub(crate) const fn new(value: f32) -> Self {
        Self(value.to_le_bytes())
    }

    pub const fn value(self) -> f32 {
        f32::from_le_bytes(self.0)
    }
}

/// Operands are indices of earlier nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Node {
    /// An index for [`Terms::input_name`](super::Terms::input_name).
    Input(u8),
    Constant(Literal),
    Unary(Unary, u8),
    Binary(Binary, u8, u8),
    Reduce(Reduction, u8),
    Compare(Relation, u8, u8),
    Logic(Logic, u8, u8),
    Not(u8),
    /// The condition, and the two branches.
    Select(u8, u8, u8),
    Whole(Whole, u8, u8),
    /// A swizzle's row and column.
    Pair(u8, u8),
}

impl Node {
    /// What unused room holds.
    pub(crate) const FILLER: Self = Self::Input(0);

    /// The operands, and how many of the three there are.
    pub(crate) const fn operand_list(self) -> ([u8; 3], usize) {
        match self {
            Self::Input(_) | Self::Constant(_) => ([0; 3], 0),
            Self::Unary(_, x) | Self::Reduce(_, x) | Self::Not(x) => ([x, 0, 0], 1),
            Self::Binary(_, x, y)
            | Self::Compare(_, x, y)
            | Self::Logic(_, x, y)
            | Self::Whole(_, x, y)
            | Self::Pair(x, y) => ([x, y, 0], 2),
            Self::Select(condition, x, y) => ([condition, x, y], 3),
        }
    }

    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (operands, count) = self.operand_list();
        operands.into_iter().take(count).map(usize::from)
    }

    /// The same operation, where node `i` has become node `moved[i]`.
    pub(super) const fn renumbered(self, moved: &[u8]) -> Self {
        let [x, y, z] = self.operand_list().0;
        let [x, y, z] = [moved[x as usize], moved[y as usize], moved[z as usize]];
        match self {
            Self::Input(_) | Self::Constant(_) => self,
            Self::Unary(op, _) => Self::Unary(op, x),
            Self::Binary(op, ..) => Self::Binary(op, x, y),
            Self::Reduce(op, _) => Self::Reduce(op, x),
            Self::Compare(op, ..) => Self::Compare(op, x, y),
            Self::Logic(op, ..) => Self::Logic(op, x, y),
            Self::Not(_) => Self::Not(x),
            Self::Select(..) => Self::Select(x, y, z),
            Self::Whole(op, ..) => Self::Whole(op, x, y),
            Self::Pair(..) => Self::Pair(x, y),
        }
    }

    /// Equal for equal nodes alone, since const code has no `==`.
    pub(super) const fn key(self) -> u64 {
        let (kind, detail) = match self {
            Self::Input(name) => (0, name as u32),
            Self::Constant(literal) => (1, literal.value().to_bits()),
            Self::Unary(op, _) => (2, op as u32),
            Self::Binary(op, ..) => (3, op as u32),
            Self::Reduce(op, _) => (4, op as u32),
            Self::Compare(op, ..) => (5, op as u32),
            Self::Logic(op, ..) => (6, op as u32),
            Self::Not(_) => (7, 0),
            Self::Select(..) => (8, 0),
            Self::Whole(op, ..) => (9, op as u32),
            Self::Pair(..) => (10, 0),
        };
        let [x, y, z] = self.operand_list().0;
        (u32::from_le_bytes([kind, x, y, z]) as u64) << 32 | detail as u64
    }

    /// Its method or sign, for messages.
    pub(crate) const fn spelling(self) -> &'static str {
        match self {
            Self::Input(_) | Self::Constant(_) | Self::Pair(..) => "",
            Self::Unary(op, _) => op.spelling(),
            Self::Binary(op, ..) => op.spelling(),
            Self::Reduce(op, _) => op.spelling(),
            Self::Compare(op, ..) => op.spelling(),
            Self::Logic(op, ..) => op.spelling(),
            Self::Not(_) => "!",
            Self::Select(..) => "if",
            Self::Whole(op, ..) => op.spelling(),
        }
    }
}
