//! What each row of a product's outputs may hold. It knows the DSL's expressions, and nothing of how a kernel works.

use std::ops::Range;

use gemm_dsl::internal::{Binary, Finish, Node, NumberKind, Unary};
use gemm_dsl::{ElementType, Expr, Role};

use super::bounds::Bounded;
use super::frame::{Frame, Part, Window};
use super::product::{Product, product};
use super::seeded::{WHOLE_INPUT, WHOLE_OPERAND};
use super::term::Term;
use super::{Fill, HostTensor, Tensors};
use crate::Result;

/// Each of two operands keeps at least 10 bits after the point, rounded to nearest.
const HF32_ERROR: f64 = (1.0 + 1.0 / 2048.0) * (1.0 + 1.0 / 2048.0) - 1.0;
/// What Fixpipe reads of the f32 in a scale.
const SCALE_BITS: u32 = !0x1fff;
const SMALLEST_ROW_MAXIMUM: f32 = 1e-30;

type Input<'a> = (&'a HostTensor, Window);

/// Some rows of one product.
pub(super) struct Reference<'a> {
    frame: &'a Frame,
    part: &'a Part,
    first_row: usize,
    product: Product,
    /// The error of a sum for each unit of its terms' magnitudes.
    error_rate: f64,
    /// What may be in the accumulator before the first term, and so is rounded with each.
    addend: Option<Input<'a>>,
    inputs: Vec<(&'a str, Input<'a>)>,
    is_integer: bool,
}

impl<'a> Reference<'a> {
    pub fn new(frame: &'a Frame, tensors: &'a Tensors, fill: Fill, part: &'a Part, rows: Range<usize>) -> Result<Self> {
        let spec = &frame.spec;
        let input = |index: usize| {
            let window = frame.window(&spec.arguments()[index], part);
            (&tensors[&window.tensor], window)
        };
        let (a, b) = (input(0), input(1));
        let largest_whole_sum = part.k as f64 * f64::from(WHOLE_OPERAND.pow(2)) + f64::from(WHOLE_INPUT);
        let is_exact = sums_integers(a.0.element())
            || (fill == Fill::WholeNumbers && largest_whole_sum <= f64::from(1 << f32::MANTISSA_DIGITS));
        let addend = match spec.design().map(|design| design.finish) {
            Ok(Finish::Fixpipe(on_cube)) => on_cube.table_bias.map(input),
            Ok(Finish::Atomic) => Some(input(2)),
            _ => None,
        };
        let is_read = |name: &str| spec.epilogue().reads(name) || spec.gated().is_some_and(|gated| gated.reads(name));
        let read = spec.arguments().iter().enumerate().filter(|(_, argument)| is_read(argument.name()));
        Ok(Self {
            frame,
            part,
            first_row: rows.start,
            product: product((a.0, &a.1), (b.0, &b.1), rows, !is_exact)?,
            error_rate: part.k as f64 * f64::from(f32::EPSILON) + if spec.is_hf32() { HF32_ERROR } else { 0.0 },
            addend,
            inputs: read.map(|(index, argument)| (argument.name(), input(index))).collect(),
            is_integer: spec.arguments()[2].element() == ElementType::I32,
        })
    }

    /// A row of `c`, before it is requantised or rounded to its type.
    pub fn row(&self, row: usize) -> Vec<Bounded> {
        let spec = &self.frame.spec;
        let finished = self.evaluate(spec.epilogue(), row, &[("acc", self.accumulators(row))]);
        let Some(gated) = spec.gated() else { return finished };
        let (gate, up) = finished.split_at(finished.len() / 2);
        self.evaluate(gated, row, &[("gate", Term::floats(gate.to_vec())), ("up", Term::floats(up.to_vec()))])
    }

    fn accumulators(&self, row: usize) -> Term {
        let start = (row - self.first_row) * self.part.n;
        if sums_integers(self.frame.spec.arguments()[0].element()) {
            return Term::integers(&self.product.sums[start..][..self.part.n]);
        }
        let accumulator = |column: usize| {
            let radius = self.product.magnitudes.get(start + column).map_or(0.0, |magnitude| {
                let addend = self.addend.as_ref().map_or(0.0, |(tensor, window)| tensor.get(window.at(row, column)));
                self.error_rate * magnitude + self.part.k as f64 * f64::from(f32::EPSILON) * addend.abs()
            });
            Bounded::within(self.product.sums[start + column], radius)
        };
        Term::floats((0..self.part.n).map(accumulator).collect())
    }

    /// `own` are the expression's inputs that are not arguments; they give the row its width.
    fn evaluate(&self, expression: &Expr, row: usize, own: &[(&str, Term)]) -> Vec<Bounded> {
        let width = own[0].1.width();
        let mut terms: Vec<Term> = Vec::new();
        for node in expression.nodes() {
            let term = |index: u8| &terms[usize::from(index)];
            terms.push(match *node {
                Node::Constant(bits) => Term::constant(f32::from_bits(bits).into(), width),
                Node::Input(name) => match own.iter().find(|(own, _)| *own == expression.input_name(name)) {
                    Some((_, values)) => values.clone(),
                    None => self.input_row(expression.input_name(name), row, width),
                },
                // The validator lets an i32 result take only additions and relu.
                Node::Unary(_, x) if self.is_integer => term(x).integer_relu(),
                Node::Unary(function, x) => term(x).unary(function),
                Node::Binary(operation, x, y) => term(x).binary(operation, term(y)),
            });
        }
        let result = terms.pop().expect("an expression has a result");
        if self.is_integer { result.unrounded() } else { result.bounds().into_owned() }
    }

    fn input_row(&self, name: &str, row: usize, width: usize) -> Term {
        let (_, (tensor, window)) = self.inputs.iter().find(|(known, _)| *known == name).expect("the spec is valid");
        if self.frame.spec.argument(name).is_some_and(|argument| argument.role() == Role::Scalar) {
            return Term::launch_scalar(tensor.get(0), width);
        }
        let values: Vec<_> = (0..width).map(|column| tensor.get(window.at(row, column))).collect();
        match tensor.element().format().kind {
            _ if self.frame.spec.argument(name).is_some_and(|argument| argument.holds_fixpipe_scales()) => {
                let scale = |word: f64| Bounded::exactly(f32::from_bits(word as i64 as u32 & SCALE_BITS).into());
                Term::floats(values.into_iter().map(scale).collect())
            }
            NumberKind::Integer => Term::integers(&values),
            NumberKind::Float => Term::floats(values.into_iter().map(|value| Bounded::within(value, 0.0)).collect()),
        }
    }
}

fn sums_integers(operand: ElementType) -> bool {
    operand.format().accumulator.is_some_and(|sum| !sum.is_float())
}

/// The scale by which requantisation divides a row.
pub(super) fn row_scale(row: &[Bounded]) -> Bounded {
    let floor = Bounded::exactly(SMALLEST_ROW_MAXIMUM.into());
    let largest = row.iter().fold(floor, |largest, x| largest.binary(Binary::Max, x.unary(Unary::Abs)));
    largest.binary(Binary::Div, Bounded::exactly(127.0))
}
