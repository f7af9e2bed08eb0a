//! Whether a user's swizzle reaches every tile of a launch once. It takes time for each tile, so only simulations ask.

use std::collections::BTreeSet;

use gemm_dsl::internal::{Binary, Logic, Node, Saturating, Shape, Value, Whole};
use gemm_dsl::{Expr, Split};

use super::{Checked, Launch, Plan, ShapeError, Sizes, Workspace, measure, tiles_across};
use crate::design::KernelDesign;
use crate::source::Source;

/// No simulation follows more tiles than this.
const MOST_TILES: u64 = 1 << 26;

impl Source {
    /// A group list among `values` must be known to the host.
    #[doc(hidden)]
    pub fn check_tile_order(&self, values: &[Value<'_>], plan: &Plan) -> Result<(), ShapeError> {
        let design = &self.units()[plan.unit()].design;
        let Some(pair) = design.order().pair() else { return Ok(()) };
        let mut launch = Launch::new(measure::sizes(design, values)?, plan.choice().tiling());
        launch.blocks = u64::from(plan.blocks()).into();
        let wave_rows = Workspace::lay_out(design, &launch, &mut |_, value| value).waves.rows.0;
        let ([tile_m, tile_n], mut filled, mut grids) = (launch.covered(design), 0, BTreeSet::new());
        for [mut left, n] in problems(design, values, &launch.sizes).filter(|&[_, n]| n > 0) {
            // Each slice of a wave has an order of its own.
            while left > 0 {
                let mut rows = left;
                if design.has_waves() {
                    filled = if wave_rows - filled < left.min(tile_m.0) { 0 } else { filled };
                    let room = wave_rows - filled;
                    rows = if left <= room { left } else { room - room % tile_m.0 };
                    filled += rows;
                }
                grids.insert([rows.div_ceil(tile_m.0), tiles_across(design, Saturating(n), tile_n).0]);
                left -= rows;
            }
        }
        grids.into_iter().try_for_each(|grid| check_grid(&pair, grid))
    }
}

/// The m and n of each.
fn problems(design: &KernelDesign, values: &[Value<'_>], sizes: &Sizes<Saturating>) -> impl Iterator<Item = [u64; 2]> {
    let groups =
        values.iter().find_map(|value| if let Shape::Groups { sizes, .. } = value.shape { sizes } else { None });
    let (listed, alike): (Vec<_>, _) = match (values[0].shape, values[1].shape) {
        _ if design.split() == Some(Split::M) => {
            (groups.unwrap_or_default().iter().map(|group| [group.size, sizes.n.0]).collect(), 0)
        }
        (Shape::List(a), Shape::List(b)) if design.is_independent() => {
            (a.iter().zip(b).map(|(a, b)| [a.rows, b.columns]).collect(), 0)
        }
        _ => (Vec::new(), sizes.count.0 as usize),
    };
    listed.into_iter().chain(std::iter::repeat_n([sizes.m.0, sizes.n.0], alike))
}

fn check_grid(pair: &Expr, [rows, columns]: [u64; 2]) -> Checked {
    let tiles = rows.saturating_mul(columns);
    if tiles > MOST_TILES {
        reject!("a swizzle of your own is checked on at most {MOST_TILES} tiles, and this is {rows}x{columns}");
    }
    let (mut numbers, mut fault, mut terms) = (vec![None; tiles as usize], None, Vec::new());
    for tile in 0..tiles {
        let [row, column] = evaluate(pair, [tile, rows, columns], &mut terms);
        if row >= rows || column >= columns {
            fault.get_or_insert_with(|| format!("number {tile} leads to ({row}, {column}), which is outside"));
        } else if let Some(earlier) = numbers[(row * columns + column) as usize].replace(tile as u32) {
            fault.get_or_insert_with(|| {
                format!("tile ({row}, {column}) is done twice, as numbers {earlier} and {tile}")
            });
        }
    }
    let Some((fault, missed)) = fault.zip((0..tiles).find(|&tile| numbers[tile as usize].is_none())) else {
        return Ok(());
    };
    let (row, column) = (missed / columns, missed % columns);
    reject!("on {rows} rows and {columns} columns of tiles, the swizzle misses tile ({row}, {column}), and {fault}")
}

/// As the kernel computes it: sums wrap, and a divisor of 0 counts as 1. Only a pair uses the second number.
fn evaluate(pair: &Expr, inputs: [u64; 3], terms: &mut Vec<[u64; 2]>) -> [u64; 2] {
    terms.clear();
    for &node in pair.nodes() {
        let mut operands = node.operands().map(|operand| terms[operand]);
        let [[x, _], second @ [y, _], third] = [(); 3].map(|()| operands.next().unwrap_or_default());
        let number = |value: u64| [value, 0];
        terms.push(match node {
            Node::Input(name) => number(inputs[usize::from(name)]),
            Node::Constant(literal) => number(literal.value() as u64),
            Node::Binary(operation, ..) => number(match operation {
                Binary::Add => x.wrapping_add(y),
                Binary::Sub => x.wrapping_sub(y),
                Binary::Mul => x.wrapping_mul(y),
                Binary::Div => x / y.max(1),
                Binary::Min => x.min(y),
                Binary::Max => x.max(y),
            }),
            Node::Whole(Whole::Rem, ..) => number(x % y.max(1)),
            Node::Whole(Whole::And, ..) | Node::Logic(Logic::And, ..) => number(x & y),
            Node::Whole(Whole::Or, ..) | Node::Logic(Logic::Or, ..) => number(x | y),
            Node::Whole(Whole::Xor, ..) => number(x ^ y),
            Node::Compare(relation, ..) => number(relation.holds(x, y).into()),
            Node::Not(_) => number(1 - x),
            Node::Select(..) => [third, second][x as usize],
            Node::Pair(..) => [x, y],
            Node::Unary(..) | Node::Reduce(..) => unreachable!("the validator keeps these out of a swizzle"),
        });
    }
    terms[terms.len() - 1]
}
