//! Prints an expression as the derive reads it. The text grows in step with the nodes, however much they are shared.

use std::fmt::{self, Formatter};

use crate::Expr;
use crate::expr::{Binary, Logic, MAX_NODES, Node, Unary, Whole};

/// Past this many terms written out, shared ones get a `let`.
const MAX_WRITTEN_OUT: u64 = 2 * MAX_NODES as u64;

/// How tightly a term binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Branch,
    Either,
    Both,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Sum,
    Product,
    Prefix,
    Receiver,
}

struct Printer<'a> {
    expression: &'a Expr,
    /// For each node, whether a `let` holds it.
    is_named: Vec<bool>,
    is_swizzle: bool,
}

/// Prints what `#[kernel(epilogue = ..)]` and [`str::parse`] read back as the same expression.
impl fmt::Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        Printer::new(self, false).fmt(out)
    }
}

/// As a closure.
pub(super) fn swizzle(pair: &Expr) -> String {
    format!("|tile, rows, columns| {}", Printer::new(pair, true))
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let result = self.expression.nodes().len() - 1;
        if !self.is_named.contains(&true) {
            return self.definition(out, result);
        }
        out.write_str("{ ")?;
        for index in (0..result).filter(|&index| self.is_named[index]) {
            // No argument's name starts with an underscore.
            write!(out, "let _t{index} = ")?;
            self.definition(out, index)?;
            out.write_str("; ")?;
        }
        self.definition(out, result)?;
        out.write_str(" }")
    }
}

fn shared_nodes(nodes: &[Node]) -> Vec<bool> {
    let (mut terms, mut uses) = (vec![1_u64; nodes.len()], vec![0; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for operand in node.operands() {
            terms[index] = terms[index].saturating_add(terms[operand]);
            uses[operand] += 1;
        }
    }
    let is_long = terms[nodes.len() - 1] > MAX_WRITTEN_OUT;
    terms.iter().zip(uses).map(|(&terms, uses)| is_long && terms > 1 && uses > 1).collect()
}

impl<'a> Printer<'a> {
    fn new(expression: &'a Expr, is_swizzle: bool) -> Self {
        Self { expression, is_named: shared_nodes(expression.nodes()), is_swizzle }
    }

    fn definition(&self, out: &mut Formatter<'_>, index: usize) -> fmt::Result {
        let node = self.expression.nodes()[index];
        match node {
            Node::Input(name) => match self.expression.input_name(name) {
                name if super::parse_expr::needs_raw_prefix(name) => write!(out, "r#{name}"),
                name => out.write_str(name),
            },
            Node::Constant(literal) if self.is_swizzle => write!(out, "{}", literal.value()),
            Node::Constant(literal) => write!(out, "{:?}", literal.value()),
            Node::Unary(Unary::Neg, x) => self.pieces(out, &[("-", x, Binding::Receiver)], ""),
            Node::Not(x) => self.pieces(out, &[("!", x, Binding::Receiver)], ""),
            Node::Unary(_, x) | Node::Reduce(_, x) => {
                self.pieces(out, &[("", x, Binding::Receiver)], &format!(".{}()", node.spelling()))
            }
            Node::Binary(Binary::Min | Binary::Max, x, y) => {
                let call = format!(".{}(", node.spelling());
                self.pieces(out, &[("", x, Binding::Receiver), (&call, y, Binding::Branch)], ")")
            }
            Node::Binary(_, x, y) | Node::Compare(_, x, y) | Node::Logic(_, x, y) | Node::Whole(_, x, y) => {
                let (sign, [left, right]) = infix(node).expect("the others are methods");
                // Comparisons do not chain.
                let left = if left == Binding::Comparison { right } else { left };
                self.pieces(out, &[("", x, left), (&format!(" {sign} "), y, right)], "")
            }
            Node::Select(condition, x, y) => {
                let branches = [(" { ", x, Binding::Branch), (" } else { ", y, Binding::Branch)];
                self.pieces(out, &[("if ", condition, Binding::Either), branches[0], branches[1]], " }")
            }
            Node::Pair(x, y) => self.pieces(out, &[("(", x, Binding::Branch), (", ", y, Binding::Branch)], ")"),
        }
    }

    /// Operands, each after some text.
    fn pieces(&self, out: &mut Formatter<'_>, pieces: &[(&str, u8, Binding)], end: &str) -> fmt::Result {
        for &(before, operand, needed) in pieces {
            out.write_str(before)?;
            self.operand(out, operand, needed)?;
        }
        out.write_str(end)
    }

    fn operand(&self, out: &mut Formatter<'_>, index: u8, needed: Binding) -> fmt::Result {
        let index = usize::from(index);
        let binding = match self.expression.nodes()[index] {
            _ if self.is_named[index] => return write!(out, "_t{index}"),
            Node::Select(..) => Binding::Branch,
            Node::Unary(Unary::Neg, _) | Node::Not(_) | Node::Constant(_) => Binding::Prefix,
            node => infix(node).map_or(Binding::Receiver, |(_, [own, _])| own),
        };
        if binding >= needed {
            return self.definition(out, index);
        }
        out.write_str("(")?;
        self.definition(out, index)?;
        out.write_str(")")
    }
}

/// An operator's sign, how tightly it binds, and how tightly its right operand must.
fn infix(node: Node) -> Option<(&'static str, [Binding; 2])> {
    use Binding::{BitAnd, BitOr, BitXor, Both, Comparison, Either, Prefix, Product, Sum};
    Some(match node {
        Node::Binary(Binary::Add, ..) => ("+", [Sum, Product]),
        Node::Binary(Binary::Sub, ..) => ("-", [Sum, Product]),
        Node::Binary(Binary::Mul, ..) => ("*", [Product, Prefix]),
        Node::Binary(Binary::Div, ..) => ("/", [Product, Prefix]),
        Node::Whole(Whole::Rem, ..) => ("%", [Product, Prefix]),
        Node::Whole(Whole::And, ..) => ("&", [BitAnd, Sum]),
        Node::Whole(Whole::Xor, ..) => ("^", [BitXor, BitAnd]),
        Node::Whole(Whole::Or, ..) => ("|", [BitOr, BitXor]),
        Node::Compare(relation, ..) => (relation.spelling(), [Comparison, BitOr]),
        Node::Logic(Logic::And, ..) => ("&&", [Both, Comparison]),
        Node::Logic(Logic::Or, ..) => ("||", [Either, Both]),
        _ => return None,
    })
}
