//! Finds the cheapest place that can compute an epilogue.

use super::elements::{accumulator, cube_operand};
use super::outputs::{has_more_than_an_epilogue, needs_whole_rows};
use crate::const_util::same_text;
use crate::expr::{Binary, Node, Unary};
use crate::formula::Scope;
use crate::{Argument, KernelSpec, Role, SpecError, Tile};

/// How the accumulator becomes `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// On the cube core alone.
    Fixpipe(OnCube),
    /// Fixpipe adds the accumulator to `c`.
    Atomic,
    /// The two vector cores of each cube core finish its tiles.
    Tiles,
    /// All vector cores together finish whole rows, once every part of them is there.
    Rows,
}

/// What the cube core adds to a plain product. Each number is an argument's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OnCube {
    /// A bias that starts the sums, through the bias table.
    pub table_bias: Option<usize>,
    /// One that the table cannot hold. It ends the sums, as a row of the operand that meets a column of ones.
    pub row_bias: Option<usize>,
    /// Scales in Fixpipe's own format.
    pub scales: Option<usize>,
    pub relu: bool,
}

impl Finish {
    /// Nothing, unless Fixpipe finishes the kernel.
    pub const fn on_cube(self) -> OnCube {
        if let Self::Fixpipe(on_cube) = self { on_cube } else { OnCube::NOTHING }
    }
}

impl OnCube {
    const NOTHING: Self = Self { table_bias: None, row_bias: None, scales: None, relu: false };
}

/// Also answers for an invalid spec, whose tiles can still be asked for. A row bias may yet find no room in L1.
pub(super) const fn finish(spec: &KernelSpec) -> Finish {
    if spec.resolved().atomic() {
        return Finish::Atomic;
    }
    if needs_whole_rows(spec) || spec.resolved().split_k() > 1 || super::method_of(spec).group.is_some() {
        return Finish::Rows;
    }
    let [_, _, c, ..] = spec.arguments() else { return Finish::Tiles };
    match on_cube(spec, c) {
        _ if has_more_than_an_epilogue(spec) => Finish::Tiles,
        // The parts of a streamed tile must not each get the bias, the scale or the ReLU.
        Some(_) if spec.resolved().stream_k() && spec.epilogue().nodes().len() > 1 => Finish::Tiles,
        Some(on_cube) => Finish::Fixpipe(on_cube),
        None => Finish::Tiles,
    }
}

const fn on_cube(spec: &KernelSpec, c: &Argument) -> Option<OnCube> {
    let ((operand, support), nodes) = (cube_operand(spec), spec.epilogue().nodes());
    let (mut found, mut root) = (OnCube::NOTHING, nodes.len() as u8 - 1);
    match nodes[root as usize] {
        Node::Unary(Unary::Relu, inner) => (found.relu, root) = (true, inner),
        Node::Binary(Binary::Mul, x, y) => match along_c(spec, c, [x, y]) {
            Some((index, other)) if spec.arguments()[index].holds_fixpipe_scales() => {
                (found.scales, root) = (Some(index), other);
            }
            _ => return None,
        },
        _ => {}
    }
    if let Node::Binary(Binary::Add, x, y) = nodes[root as usize] {
        let Some((index, other)) = along_c(spec, c, [x, y]) else { return None };
        let element = spec.arguments()[index].element();
        if element.is_among(support.biases) && table_spans_tile(spec, c) {
            found.table_bias = Some(index);
        } else if element.is_among(support.row_biases) && element.is(operand) {
            found.row_bias = Some(index);
        } else {
            return None;
        }
        root = other;
    }
    let outputs = if found.scales.is_some() { support.scaled_outputs } else { support.fixpipe_outputs };
    let is_product = matches!(nodes[root as usize], Node::Input(_)) && argument_at(spec, root).is_none();
    if is_product && c.element().is_among(outputs) { Some(found) } else { None }
}

/// If one of two nodes is an input that runs along the contiguous axis of `c`: its index, and the other node.
const fn along_c(spec: &KernelSpec, c: &Argument, [x, y]: [u8; 2]) -> Option<(usize, u8)> {
    let (index, other) = match (argument_at(spec, x), argument_at(spec, y)) {
        (Some(index), None) => (index, y),
        (None, Some(index)) => (index, x),
        _ => return None,
    };
    match (spec.arguments()[index].role(), c.layout().is_transposed()) {
        (Role::PerRow, true) | (Role::PerColumn, false) => Some((index, other)),
        _ => None,
    }
}

const fn argument_at(spec: &KernelSpec, node: u8) -> Option<usize> {
    let Node::Input(name) = spec.epilogue().nodes()[node as usize] else { return None };
    let mut index = 0;
    while index < spec.arguments().len() {
        if same_text(spec.arguments()[index].name(), spec.epilogue().input_name(name)) {
            return Some(index);
        }
        index += 1;
    }
    None
}

const fn table_spans_tile(spec: &KernelSpec, c: &Argument) -> bool {
    let tile = or!(spec.settings.l1, or!(spec.settings.l0, Tile::new(0, 0, 0)));
    let lanes = if c.layout().is_transposed() { tile.m } else { tile.n };
    accumulator(cube_operand(spec).0).format().bytes(lanes as u64) <= spec.arch().capacities().bias_table
}

/// Only Fixpipe reads its own scales.
pub(super) const fn check(spec: &KernelSpec) -> Result<(), SpecError> {
    for_each!(argument in spec.arguments() => {
        let scales = finish(spec).on_cube().scales;
        if argument.holds_fixpipe_scales() && scales.is_none() {
            refuse!(Argument argument.name(), "an i64 `$` holds Fixpipe's scales. They take $, \
                `acc * $` or `(acc + bias) * $` with a bias that the cube can add, and no split_k or stream_k; otherwise use f32",
                argument.name(), spec.arch().description().scaled_stores, argument.name(), argument.name());
        }
        if argument.holds_fixpipe_scales() && spec.scope_of(argument).is(Scope::Prologue) {
            refuse!(Argument argument.name(), "an i64 `$` holds Fixpipe's scales, which a prologue cannot read; use f32", argument.name());
        }
    });
    Ok(())
}
