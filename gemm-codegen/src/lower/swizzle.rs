//! The function that finds a tile from its number: in bands, or by the user's own expression.

use gemm_dsl::internal::{Binary, Logic, Node, Number, Relation, Whole};
use gemm_dsl::{Expr, TileOrder};

use crate::ir::{Block, Condition, Function, Index, Kernel, Kind};

pub(super) const SWIZZLE: &str = "Swizzle";

pub(super) fn function(order: TileOrder, kernel: &mut Kernel) -> Function {
    order.pair().map_or_else(|| in_bands(order, kernel), |pair| custom(&pair))
}

fn in_bands(order: TileOrder, kernel: &mut Kernel) -> Function {
    let comment = "Finds tile `index` among `lines` lines of `length` tiles. Bands of lines are walked back and forth.";
    let mut function = Function::new(comment, SWIZZLE);
    let [mut index, lines, mut length] = function.takes_indices(["index", "lines", "length"]);
    let [line, position] = ["line", "position"].map(|name| function.changes(name, Kind::Index));
    let (code, band_lines) = (&mut function.body, kernel.constant("BAND", order.offset()));
    let mut origin = Index::from(0);
    if order.panel() > 0 {
        code.comment("One panel is finished before the next begins, so that its operand stays in L2.");
        let panel = kernel.constant("PANEL", order.panel());
        origin = code.define("origin", index / (panel * lines) * panel);
        index = code.define("inPanel", index - origin * lines);
        length = code.define("panelLength", panel.min(length - origin));
    }
    let (band, width) = if order.is_aswt() {
        code.comment("The last band takes the lines that are left over.");
        let last = code.define("lastBand", (lines / band_lines).max(1) - 1);
        let band = code.define("band", (index / (band_lines * length)).min(last));
        (band, Index::select(band.equals(last), lines - band * band_lines, band_lines))
    } else {
        let band = code.define("band", index / (band_lines * length));
        (band, band_lines.min(lines - band * band_lines))
    };
    let width = code.define("width", width);
    let within = code.define("within", index - band * band_lines * length);
    code.set(line, band * band_lines + within % width);
    code.set(position, origin + Index::select((band % 2).equals(0), within / width, length - 1 - within / width));
    function
}

fn custom(pair: &Expr) -> Function {
    let comment = "The spec's own order. Whatever it computes, the tile stays inside the matrix.";
    let mut function = Function::new(comment, SWIZZLE);
    let inputs @ [_, rows, columns] = function.takes_indices(["tile", "rows", "columns"]);
    let targets = ["row", "column"].map(|name| function.changes(name, Kind::Index));
    let mut terms = Vec::new();
    for (index, &node) in pair.nodes().iter().enumerate() {
        let operands: Vec<_> = node.operands().map(|operand| terms[operand]).collect();
        terms.push(term(node, &operands, inputs).named(&mut function.body, &format!("term{index}")));
    }
    let Some(Term::Pair(place)) = terms.pop() else { unreachable!("the validator asks for a pair") };
    for ((target, found), count) in targets.into_iter().zip(place).zip([rows, columns]) {
        function.body.set(target, found.min(count - 1));
    }
    function
}

#[derive(Clone, Copy)]
enum Term {
    Number(Index),
    Condition(Condition),
    Pair([Index; 2]),
}

impl Term {
    /// A variable is 64 bits wide, even if C++ would take its operands for ints.
    fn named(self, code: &mut Block, name: &str) -> Self {
        let mut number = |name: &str, value: Index| if value.is_leaf() { value } else { code.define(name, value) };
        match self {
            Self::Number(value) => Self::Number(number(name, value)),
            Self::Pair([row, column]) => {
                Self::Pair([number(&format!("{name}Row"), row), number(&format!("{name}Column"), column)])
            }
            Self::Condition(holds) => Self::Condition(code.define_flag(name, holds)),
        }
    }
}

fn term(node: Node, operands: &[Term], inputs: [Index; 3]) -> Term {
    use Term::{Condition, Number, Pair};
    match (node, operands) {
        (Node::Input(name), _) => Number(inputs[usize::from(name)]),
        (Node::Constant(literal), _) => Number((literal.value() as u64).into()),
        (Node::Binary(operation, ..), &[Number(x), Number(y)]) => Number(match operation {
            Binary::Add => x + y,
            Binary::Sub => x - y,
            Binary::Mul => x * y,
            Binary::Div => x / y.max(1),
            Binary::Min => x.min(y),
            Binary::Max => x.max(y),
        }),
        (Node::Whole(operation, ..), &[Number(x), Number(y)]) => Number(match operation {
            Whole::Rem => x % y.max(1),
            Whole::And => x & y,
            Whole::Or => x | y,
            Whole::Xor => x ^ y,
        }),
        (Node::Compare(relation, ..), &[Number(x), Number(y)]) => Condition(match relation {
            Relation::Less => x.below(y),
            Relation::AtMost => x.at_most(y),
            Relation::Greater => x.above(y),
            Relation::AtLeast => x.at_least(y),
            Relation::Equal => x.equals(y),
            Relation::Unequal => !x.equals(y),
        }),
        (Node::Logic(Logic::And, ..), &[Condition(x), Condition(y)]) => Condition(x & y),
        (Node::Logic(Logic::Or, ..), &[Condition(x), Condition(y)]) => Condition(x | y),
        (Node::Not(_), &[Condition(x)]) => Condition(!x),
        (Node::Select(..), &[Condition(holds), Number(x), Number(y)]) => Number(Index::select(holds, x, y)),
        (Node::Select(..), &[Condition(holds), Pair(x), Pair(y)]) => {
            Pair([0, 1].map(|axis| Index::select(holds, x[axis], y[axis])))
        }
        (Node::Pair(..), &[Number(row), Number(column)]) => Pair([row, column]),
        _ => unreachable!("the validator has checked each operand's kind"),
    }
}
