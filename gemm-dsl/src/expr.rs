//! Epilogue expressions. Nodes are stored operands first, equal nodes once, and the result last.

use std::{fmt, ops};

use crate::const_util::same_text;
use crate::name::Name;
use crate::spec::MAX_ARGUMENTS;

pub(crate) const MAX_NODES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Unary {
    Neg,
    Abs,
    Exp,
    Sqrt,
    Relu,
    Sigmoid,
    Silu,
    Gelu,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

/// Operands are indices into [`Expr::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Node {
    /// An index for [`Expr::input_name`].
    Input(u8),
    /// The bits of an f32.
    Constant(u32),
    Unary(Unary, u8),
    Binary(Binary, u8, u8),
}

impl Node {
    const fn key(self) -> u64 {
        match self {
            Self::Input(name) => name as u64,
            Self::Constant(bits) => 1 << 32 | bits as u64,
            Self::Unary(op, x) => 2 << 32 | (op as u64) << 8 | x as u64,
            Self::Binary(op, x, y) => 3 << 32 | (op as u64) << 16 | (x as u64) << 8 | y as u64,
        }
    }
}

/// What becomes of each element of the product before it is stored. Arithmetic is in f32.
///
/// Operators are not const, so inside a `const fn` write them in [`expr!`](crate::expr):
///
/// ```
/// use gemm_dsl::{Expr, expr};
///
/// const fn leaky_relu(x: Expr) -> Expr {
///     expr!(x.max(0.01 * x))
/// }
///
/// assert_eq!(leaky_relu(Expr::ACC), Expr::ACC.max(0.01 * Expr::ACC));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Expr {
    nodes: [Node; MAX_NODES],
    node_count: u8,
    names: [Name; MAX_ARGUMENTS],
    name_count: u8,
    /// Set once storage ran out. Such an expression means nothing, and the validator refuses it.
    pub(crate) too_large: bool,
}

macro_rules! functions {
    (unary $($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub const fn $name(mut self) -> Self {
            self.intern(Node::Unary(Unary::$op, self.node_count - 1));
            self
        }
    )*};
    (binary $($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        pub const fn $name(self, other: Self) -> Self {
            self.combine(Binary::$op, &other)
        }
    )*};
}

// The operator traits are implemented too, but const code cannot call them.
#[allow(clippy::should_implement_trait)]
impl Expr {
    /// The element of the product `a` x `b`.
    pub const ACC: Self = Self::input("acc");
    /// In a gated expression, the epilogue's value in the first half of the columns.
    pub const GATE: Self = Self::input("gate");
    /// In a gated expression, the epilogue's value in the second half of the columns.
    pub const UP: Self = Self::input("up");

    /// The argument of this name.
    pub const fn input(name: &str) -> Self {
        let mut leaf = Self::leaf(Node::Input(0));
        leaf.names[0] = Name::new(name);
        leaf.name_count = 1;
        leaf
    }

    /// A finite number.
    pub const fn constant(value: f32) -> Self {
        Self::leaf(Node::Constant(value.to_bits()))
    }

    functions! { binary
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

    functions! { unary
        /// The absolute value.
        abs => Abs,
        /// e to the power of `self`.
        exp => Exp,
        /// The square root.
        sqrt => Sqrt,
        /// `max(self, 0)`.
        relu => Relu,
        /// `1 / (1 + exp(-self))`.
        sigmoid => Sigmoid,
        /// `self * sigmoid(self)`, also called swish.
        silu => Silu,
        /// GELU in its tanh form.
        gelu => Gelu,
        /// The hyperbolic tangent.
        tanh => Tanh,
    }

    /// `-self`.
    pub const fn neg(mut self) -> Self {
        if let [Node::Constant(bits)] = self.nodes() {
            return Self::constant(-f32::from_bits(*bits));
        }
        self.intern(Node::Unary(Unary::Neg, self.node_count - 1));
        self
    }

    /// `self.max(low).min(high)`.
    pub const fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// Whether the expression reads the input of this name.
    pub const fn reads(&self, name: &str) -> bool {
        for_each!(known in self.names() => {
            if same_text(known.as_str(), name) {
                return true;
            }
        });
        false
    }

    #[doc(hidden)]
    pub const fn nodes(&self) -> &[Node] {
        self.nodes.split_at(self.node_count as usize).0
    }

    #[doc(hidden)]
    pub const fn input_name(&self, index: u8) -> &str {
        self.names[index as usize].as_str()
    }

    pub(crate) const fn names(&self) -> &[Name] {
        self.names.split_at(self.name_count as usize).0
    }

    const fn leaf(node: Node) -> Self {
        let mut nodes = [Node::Constant(0); MAX_NODES];
        nodes[0] = node;
        Self { nodes, node_count: 1, names: [Name::EMPTY; MAX_ARGUMENTS], name_count: 0, too_large: false }
    }

    const fn combine(mut self, op: Binary, other: &Self) -> Self {
        let left = self.node_count - 1;
        let mut moved = [0; MAX_NODES];
        let mut index = 0;
        for_each!(node in other.nodes() => {
            let node = match *node {
                Node::Input(name) => Node::Input(self.intern_name(&other.names[name as usize])),
                Node::Constant(bits) => Node::Constant(bits),
                Node::Unary(op, x) => Node::Unary(op, moved[x as usize]),
                Node::Binary(op, x, y) => Node::Binary(op, moved[x as usize], moved[y as usize]),
            };
            moved[index] = self.intern(node);
            index += 1;
        });
        self.intern(Node::Binary(op, left, moved[index - 1]));
        self.too_large |= other.too_large;
        self
    }

    const fn intern(&mut self, node: Node) -> u8 {
        let mut index = 0;
        while index < self.node_count && self.nodes[index as usize].key() != node.key() {
            index += 1;
        }
        if index as usize == MAX_NODES {
            self.too_large = true;
            return 0;
        }
        self.nodes[index as usize] = node;
        self.node_count += (index == self.node_count) as u8;
        index
    }

    const fn intern_name(&mut self, name: &Name) -> u8 {
        let mut index = 0;
        while index < self.name_count && !same_text(self.input_name(index), name.as_str()) {
            index += 1;
        }
        if index as usize == MAX_ARGUMENTS {
            self.too_large = true;
            return 0;
        }
        self.names[index as usize] = *name;
        self.name_count += (index == self.name_count) as u8;
        index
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

operators!(Add add, Sub sub, Mul mul, Div div);

impl ops::Neg for Expr {
    type Output = Self;
    fn neg(self) -> Self {
        Expr::neg(self)
    }
}

impl From<f32> for Expr {
    fn from(value: f32) -> Self {
        Self::constant(value)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Expr").field("nodes", &self.nodes()).field("inputs", &self.names()).finish()
    }
}

/// Lets a name in `expr!` be either an `Expr` or an `f32`, with no trait call.
#[doc(hidden)]
pub struct Lift<T>(pub T);

#[doc(hidden)]
impl Lift<Expr> {
    pub const fn expr(self) -> Expr {
        self.0
    }
}

#[doc(hidden)]
impl Lift<f32> {
    pub const fn expr(self) -> Expr {
        Expr::constant(self.0)
    }
}
