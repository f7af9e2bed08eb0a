//! Expressions. Nodes are stored operands first, equal nodes once, and the result last.

mod methods;
mod node;
mod shelf;
mod terms;

use std::fmt;

pub use self::node::{Binary, Literal, Logic, Node, Reduction, Relation, Unary, Whole};
pub(crate) use self::shelf::{MAX_SHELVED_LETTERS, MAX_SHELVED_NODES, Shelf};
pub(crate) use self::terms::Run;
pub use self::terms::Terms;
use crate::const_util::same_text;
use crate::name::Name;
use crate::spec::MAX_ARGUMENTS;

pub(crate) const MAX_NODES: usize = 64;
/// Room for the longest name of every argument that an expression can read, and for its own short ones.
const MAX_LETTERS: usize = (MAX_ARGUMENTS - 3) * (Name::MAX_LEN + 1) + 16;

/// What a kernel computes for each element, before or after the product. Arithmetic is in f32.
///
/// A comparison gives a condition, which only [`select`](Self::select) takes. A swizzle computes in whole numbers.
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
    nodes: Run<Node, MAX_NODES>,
    names: Run<u8, MAX_LETTERS>,
    too_large: bool,
}

impl Expr {
    /// The element of the product `a` x `b`.
    pub const ACC: Self = Self::input("acc");
    /// In a prologue, the element of `a`.
    pub const A: Self = Self::input("a");
    /// In a gated expression, the epilogue's value in the first half of the columns.
    pub const GATE: Self = Self::input("gate");
    /// In a gated expression, the epilogue's value in the second half of the columns.
    pub const UP: Self = Self::input("up");
    /// In a swizzle, the tile's number, from 0.
    pub const TILE: Self = Self::input("tile");
    /// In a swizzle, the number of rows of tiles.
    pub const ROWS: Self = Self::input("rows");
    /// In a swizzle, the number of columns of tiles.
    pub const COLUMNS: Self = Self::input("columns");

    /// The argument of this name.
    pub const fn input(name: &str) -> Self {
        let mut leaf = Self::leaf(Node::Input(0));
        leaf.names.push_name(name, false);
        leaf
    }

    /// A finite number.
    pub const fn constant(value: f32) -> Self {
        Self::leaf(Node::Constant(Literal::new(value)))
    }

    /// Whether the expression reads the input of this name.
    pub const fn reads(&self, name: &str) -> bool {
        self.terms().reads(name)
    }

    #[doc(hidden)]
    pub const fn terms(&self) -> Terms<'_> {
        Terms { nodes: self.nodes.as_slice(), names: self.names.as_slice(), too_large: self.too_large }
    }

    #[doc(hidden)]
    pub const fn nodes(&self) -> &[Node] {
        self.nodes.as_slice()
    }

    #[doc(hidden)]
    pub const fn input_name(&self, index: u8) -> &str {
        self.terms().input_name(index)
    }

    const fn leaf(node: Node) -> Self {
        Self::from_terms(Terms { nodes: &[node], names: &[], too_large: false })
    }

    const fn from_terms(terms: Terms<'_>) -> Self {
        let mut expression = Self { nodes: Run::empty(Node::FILLER), names: Run::empty(0), too_large: terms.too_large };
        expression.nodes.extend(terms.nodes);
        expression.names.extend(terms.names);
        expression
    }

    /// From nodes in this type's own order, whose inputs are indices into `names`.
    pub(crate) const fn from_nodes(nodes: &[Node], names: &[&str], too_large: bool) -> Self {
        let mut expression = Self::from_terms(Terms { nodes, names: &[], too_large });
        for_each!(name in names => { expression.names.push_name(name, false); });
        expression
    }

    /// In `operation`, operand 0 is `self`, and 1 and 2 are the `others`.
    pub(crate) const fn applying(mut self, operation: Node, others: &[Self]) -> Self {
        let (mut operands, mut count) = ([self.nodes().len() as u8 - 1; 3], 1);
        for_each!(other in others => {
            operands[count] = self.include(other);
            count += 1;
        });
        self.intern(operation.renumbered(&operands));
        self
    }

    /// Returns the index of `other`'s result.
    const fn include(&mut self, other: &Self) -> u8 {
        let (mut moved, mut index) = ([0; MAX_NODES], 0);
        for_each!(node in other.nodes() => {
            let node = match *node {
                Node::Input(name) => Node::Input(self.intern_name(other.terms().input(name).expect("a node names an input"))),
                node => node.renumbered(&moved),
            };
            moved[index] = self.intern(node);
            index += 1;
        });
        self.too_large |= other.too_large;
        moved[index - 1]
    }

    const fn intern(&mut self, node: Node) -> u8 {
        let (mut index, key) = (0, node.key());
        for_each!(known in self.nodes() => {
            if known.key() == key {
                return index;
            }
            index += 1;
        });
        let fits = self.nodes.extend(&[node]);
        self.index_if(fits, index)
    }

    const fn intern_name(&mut self, (name, is_cut_short): (&str, bool)) -> u8 {
        let mut index = 0;
        while let Some((known, _)) = self.terms().input(index) {
            if same_text(known, name) {
                return index;
            }
            index += 1;
        }
        let fits = (index as usize) < MAX_ARGUMENTS && self.names.push_name(name, is_cut_short);
        self.index_if(fits, index)
    }

    const fn index_if(&mut self, fits: bool, index: u8) -> u8 {
        self.too_large |= !fits;
        if fits { index } else { 0 }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = (0..).map_while(|index| Some(self.terms().input(index)?.0)).collect();
        formatter.debug_struct("Expr").field("nodes", &self.nodes()).field("inputs", &inputs).finish()
    }
}

/// Lets a name in `expr!` be an `Expr` or a number, with no trait call.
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

#[doc(hidden)]
impl Lift<u32> {
    pub const fn expr(self) -> Expr {
        Expr::constant(self.0 as f32)
    }
}
