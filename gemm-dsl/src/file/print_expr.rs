//! Prints an expression as the derive reads it. The text grows in step with the nodes, however much they are shared.

use std::fmt::{self, Formatter};

use crate::Expr;
use crate::expr::{Binary, MAX_NODES, Node, Unary};

/// Past this many terms written out, shared ones get a `let`.
const MAX_WRITTEN_OUT: u64 = 2 * MAX_NODES as u64;

/// How tightly a term binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Prefix,
    Receiver,
}

struct Printer<'a> {
    expression: &'a Expr,
    /// For each node, whether a `let` holds it.
    is_named: Vec<bool>,
}

/// Prints what `#[kernel(epilogue = ..)]` and [`str::parse`] read back as the same expression.
impl fmt::Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer { expression: self, is_named: shared_nodes(self.nodes()) };
        let result = self.nodes().len() - 1;
        if !printer.is_named.contains(&true) {
            return printer.definition(out, result);
        }
        out.write_str("{ ")?;
        for index in (0..result).filter(|&index| printer.is_named[index]) {
            // No argument's name starts with an underscore.
            write!(out, "let _t{index} = ")?;
            printer.definition(out, index)?;
            out.write_str("; ")?;
        }
        printer.definition(out, result)?;
        out.write_str(" }")
    }
}

fn shared_nodes(nodes: &[Node]) -> Vec<bool> {
    let (mut terms, mut uses) = (vec![1_u64; nodes.len()], vec![0; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        let operands = match *node {
            Node::Input(_) | Node::Constant(_) => vec![],
            Node::Unary(_, x) => vec![x],
            Node::Binary(_, x, y) => vec![x, y],
        };
        for operand in operands.into_iter().map(usize::from) {
            terms[index] = terms[index].saturating_add(terms[operand]);
            uses[operand] += 1;
        }
    }
    let is_long = terms[nodes.len() - 1] > MAX_WRITTEN_OUT;
    terms.iter().zip(uses).map(|(&terms, uses)| is_long && terms > 1 && uses > 1).collect()
}

impl Printer<'_> {
    fn definition(&self, out: &mut Formatter<'_>, index: usize) -> fmt::Result {
        match self.expression.nodes()[index] {
            Node::Input(name) => match self.expression.input_name(name) {
                name if super::parse_expr::needs_raw_prefix(name) => write!(out, "r#{name}"),
                name => out.write_str(name),
            },
            Node::Constant(bits) => write!(out, "{:?}", f32::from_bits(bits)),
            Node::Unary(Unary::Neg, x) => {
                out.write_str("-")?;
                self.operand(out, x, Binding::Receiver)
            }
            Node::Unary(function, x) => {
                self.operand(out, x, Binding::Receiver)?;
                write!(out, ".{}()", format!("{function:?}").to_lowercase())
            }
            Node::Binary(Binary::Add, x, y) => self.infix(out, (x, Binding::Sum), "+", (y, Binding::Product)),
            Node::Binary(Binary::Sub, x, y) => self.infix(out, (x, Binding::Sum), "-", (y, Binding::Product)),
            Node::Binary(Binary::Mul, x, y) => self.infix(out, (x, Binding::Product), "*", (y, Binding::Prefix)),
            Node::Binary(Binary::Div, x, y) => self.infix(out, (x, Binding::Product), "/", (y, Binding::Prefix)),
            Node::Binary(function @ (Binary::Min | Binary::Max), x, y) => {
                self.operand(out, x, Binding::Receiver)?;
                out.write_str(if function == Binary::Min { ".min(" } else { ".max(" })?;
                self.operand(out, y, Binding::Sum)?;
                out.write_str(")")
            }
        }
    }

    fn infix(&self, out: &mut Formatter<'_>, left: (u8, Binding), sign: &str, right: (u8, Binding)) -> fmt::Result {
        self.operand(out, left.0, left.1)?;
        write!(out, " {sign} ")?;
        self.operand(out, right.0, right.1)
    }

    fn operand(&self, out: &mut Formatter<'_>, index: u8, needed: Binding) -> fmt::Result {
        let index = usize::from(index);
        let binding = match self.expression.nodes()[index] {
            _ if self.is_named[index] => return write!(out, "_t{index}"),
            Node::Binary(Binary::Add | Binary::Sub, ..) => Binding::Sum,
            Node::Binary(Binary::Mul | Binary::Div, ..) => Binding::Product,
            Node::Unary(Unary::Neg, _) | Node::Constant(_) => Binding::Prefix,
            _ => Binding::Receiver,
        };
        if binding >= needed {
            return self.definition(out, index);
        }
        out.write_str("(")?;
        self.definition(out, index)?;
        out.write_str(")")
    }
}
