//! What each row of a product's outputs may hold. It knows the DSL's expressions, and nothing of how a kernel works.

use std::ops::Range;

use gemm_dsl::internal::{Binary, Finish, MX_BLOCK, Node, NumberKind, Scope, Terms, Unary};
use gemm_dsl::{Argument, ElementType, Operand as Side, PolicyKind, Role, Widening};

use super::bounds::Bounded;
use super::frame::{Frame, Part};
use super::product::{Operand, Product, Rows, product};
use super::quantise::{Quantising, peak};
use super::seeded::{WHOLE_INPUT, WHOLE_OPERAND, WHOLE_SCALE};
use super::term::Term;
use super::weights::{Blocks, Weights};
use super::{Fill, Tensors};
use crate::Result;

/// Each of two operands keeps at least 10 bits after the point, rounded to nearest.
const HF32_ERROR: f64 = (1.0 + 1.0 / 2048.0) * (1.0 + 1.0 / 2048.0) - 1.0;
/// What Fixpipe reads of the f32 in a scale.
const SCALE_BITS: u32 = !0x1fff;
/// With digits, an element may be off by this share of its row's largest.
const DIGITS_ERROR: f64 = 1.0 / 60_000.0;
/// The roundings that digits, zero points and scales add to those along k.
const FURTHER_ROUNDINGS: usize = 16;

/// What one row of an output may hold, before it is requantised or rounded to its type.
pub(super) type Expected<'a> = (&'a Argument, Vec<Bounded>);

/// Some rows of one product.
pub(super) struct Reference<'a> {
    frame: &'a Frame,
    part: &'a Part,
    first_row: usize,
    product: Product,
    /// What the prologue divided each row by, if it did.
    scales: Vec<Bounded>,
    /// The scales that multiply the product: those of its rows first.
    factors: Vec<(Operand<'a>, [u32; 2])>,
    /// What may be in the accumulator before the first term, and so is rounded with each.
    addend: Option<Operand<'a>>,
    inputs: Vec<(&'a str, Operand<'a>)>,
}

impl<'a> Reference<'a> {
    pub fn new(frame: &'a Frame, tensors: &'a Tensors, fill: Fill, part: &'a Part, rows: Range<usize>) -> Result<Self> {
        let spec = &frame.spec;
        let input = |argument: &Argument| {
            let window = frame.window(argument, part);
            (&tensors[&window.tensor], window)
        };
        // Under the auto policy, the cube may add a bias to widened weights.
        let mut finishes = [*spec, spec.with_policy(PolicyKind::Preload).with_widen(Widening::Ring)].into_iter();
        let addend = finishes.find_map(|spec| match spec.design().map(|design| design.finish) {
            Ok(Finish::Fixpipe(on_cube)) => on_cube.table_bias,
            Ok(Finish::Atomic) => Some(2),
            _ => None,
        });
        let factors = [Side::A, Side::B].into_iter().filter_map(|side| spec.outer_scales(side));
        let is_read = |argument: &&Argument| spec.formulas().any(|formula| formula.expression.reads(argument.name()));
        let mut reference = Self {
            frame,
            part,
            first_row: rows.start,
            product: Product { sums: Vec::new(), radii: Vec::new() },
            scales: Vec::new(),
            factors: factors.map(|each| (input(each), each.block())).collect(),
            addend: addend.map(|index| input(&spec.arguments()[index])),
            inputs: spec
                .arguments()
                .iter()
                .filter(is_read)
                .map(|argument| (argument.name(), input(argument)))
                .collect(),
        };

        let (weights, has_digits) = (Weights::new(spec, input), spec.resolved().digits());
        let is_integer = !spec.operand_element().is_float() && weights.are_plain();
        let a_scales = spec.inner_scales(Side::A).map(|scales| Blocks::new(scales, input(scales)));
        let has_blocks = a_scales.is_some() || spec.settings().quantise_block.is_some();
        let roundings = part.k + if has_digits || has_blocks || !weights.are_plain() { FURTHER_ROUNDINGS } else { 0 };
        let error_rate = roundings as f64 * f64::from(f32::EPSILON) + if spec.is_hf32() { HF32_ERROR } else { 0.0 };
        reference.product = if spec.has_prologue() || has_digits {
            let prepared: Vec<_> = rows.map(|row| reference.prepare(row, &input(&spec.arguments()[0]))).collect();
            product(&Rows::Prepared(&prepared), &weights, Some(if is_integer { 0.0 } else { error_rate }))?
        } else {
            let largest_weight = if weights.are_plain() { WHOLE_OPERAND } else { 2 * WHOLE_OPERAND * WHOLE_SCALE };
            let largest_whole_sum = part.k as f64
                * f64::from(WHOLE_OPERAND * if has_blocks { WHOLE_SCALE } else { 1 } * largest_weight)
                + f64::from(WHOLE_INPUT);
            let is_exact =
                is_integer || (fill == Fill::WholeNumbers && largest_whole_sum <= f64::from(1 << f32::MANTISSA_DIGITS));
            product(
                &Rows::Given(&input(&spec.arguments()[0]), a_scales, rows),
                &weights,
                (!is_exact).then_some(error_rate),
            )?
        };
        Ok(reference)
    }

    /// A row of `c`, and then of each further output.
    pub fn row(&self, row: usize) -> Vec<Expected<'a>> {
        let spec = &self.frame.spec;
        let acc = [("acc", self.accumulators(row))];
        let mut result = match spec.arguments()[2].element() {
            ElementType::I32 => self.integer_row(row),
            _ => self.evaluate(spec.epilogue().terms(), row, &acc, self.part.n),
        };
        let mut halves = Vec::new();
        if let Some(gated) = spec.gated() {
            let (first, step) = if spec.resolved().interleaved() { (1, 2) } else { (self.part.n / 2, 1) };
            let half = |start: usize| {
                Term::floats(result[start..].iter().step_by(step).take(self.part.n / 2).copied().collect())
            };
            halves = vec![("gate", half(0)), ("up", half(first))];
            result = self.evaluate(gated.terms(), row, &halves, self.part.n / 2);
        }
        let further = spec.formulas().filter_map(|formula| {
            let output = spec.argument(formula.output?)?;
            let mut values = match formula.scope {
                Scope::Prologue => self.evaluate(formula.expression, row, &[], self.part.k),
                Scope::Epilogue => self.evaluate(formula.expression, row, &acc, self.part.n),
                Scope::Gated => self.evaluate(formula.expression, row, &halves, self.part.n / 2),
            };
            values.truncate(if output.is_matrix() { self.frame.sides(output, self.part).1 } else { 1 });
            Some((output, values))
        });
        [(&spec.arguments()[2], result)].into_iter().chain(further).collect()
    }

    /// A row of `a` as the cube gets it.
    fn prepare(&mut self, row: usize, (tensor, window): &Operand<'_>) -> Vec<Bounded> {
        let (spec, element) = (&self.frame.spec, self.frame.spec.operand_element());
        let mut values = match spec.prologue() {
            Some(prologue) => self.evaluate(prologue.terms(), row, &[], self.part.k),
            None => (0..self.part.k).map(|column| Bounded::within(tensor.get(window.at(row, column)), 0.0)).collect(),
        };
        values.truncate(self.part.k);
        if let Some(size) = spec.settings().quantise_block {
            let quantising = Quantising { codes: element, is_power: size == MX_BLOCK };
            values.chunks_mut(size as usize).for_each(|block| quantising.round_trip(block));
            return values;
        }
        if spec.quantises_dynamically() {
            let scale = *self.scales.push_mut(Quantising { codes: element, is_power: false }.scale(&values));
            values.iter_mut().for_each(|x| *x = x.binary(Binary::Div, scale));
        }
        if !spec.resolved().digits() {
            return values.into_iter().map(|x| x.stored_as(element)).collect();
        }
        // A kernel may cut the row into digits, or need not.
        let lost = Bounded::within(0.0, peak(&values).high * DIGITS_ERROR);
        values.into_iter().map(|x| x.binary(Binary::Add, lost).either(x.stored_as(element))).collect()
    }

    /// Each sum, and how far it may be off.
    fn sums(&self, row: usize) -> impl Iterator<Item = (f64, f64)> {
        let start = (row - self.first_row) * self.part.n;
        (start..start + self.part.n)
            .map(|at| (self.product.sums[at], self.product.radii.get(at).copied().unwrap_or(0.0)))
    }

    fn accumulators(&self, row: usize) -> Term {
        let is_integer = self.frame.spec.has_integer_acc();
        if is_integer && self.sums(row).all(|(_, radius)| radius == 0.0) {
            return Term::integers(&self.sums(row).map(|(sum, _)| sum).collect::<Vec<_>>());
        }
        let accumulator = |(column, (sum, radius)): (usize, (f64, f64))| {
            let addend = self.addend.as_ref().filter(|_| !is_integer && !self.product.radii.is_empty());
            let addend = addend.map_or(0.0, |(tensor, window)| tensor.get(window.at(row, column)));
            let sum = Bounded::within(sum, radius + self.part.k as f64 * f64::from(f32::EPSILON) * addend.abs());
            let factors = self.factors.iter().map(|((tensor, window), [rows, columns])| {
                Bounded::within(tensor.get(window.at(row * *rows as usize, column * *columns as usize)), 0.0)
            });
            let factors = self.scales.get(row - self.first_row).copied().into_iter().chain(factors);
            factors.fold(sum, |product, factor| product.binary(Binary::Mul, factor))
        };
        Term::floats(self.sums(row).enumerate().map(accumulator).collect())
    }

    /// The validator lets an i32 result take only additions and relu, which keep the order of their operands.
    fn integer_row(&self, row: usize) -> Vec<Bounded> {
        let [low, high] = [-1.0, 1.0].map(|side| {
            let acc: Vec<_> = self.sums(row).map(|(sum, radius)| sum + side * radius).collect();
            let own = [("acc", Term::integers(&acc))];
            self.last_term(self.frame.spec.epilogue().terms(), row, &own, self.part.n, |x, _| x.integer_relu())
                .unrounded()
        });
        let is_defined = self.sums(row).map(|(sum, _)| !sum.is_nan());
        let range = |((low, high), is_defined): ((Bounded, Bounded), bool)| {
            if is_defined { low.either(high) } else { Bounded::exactly(f64::NAN) }
        };
        low.into_iter().zip(high).zip(is_defined).map(range).collect()
    }

    /// `own` are the expression's inputs that are not arguments. An empty row gives one value, for its reductions.
    fn evaluate(&self, expression: Terms<'_>, row: usize, own: &[(&str, Term)], length: usize) -> Vec<Bounded> {
        self.last_term(expression, row, own, length, Term::unary).bounds().into_owned()
    }

    fn last_term(
        &self,
        expression: Terms<'_>,
        row: usize,
        own: &[(&str, Term)],
        length: usize,
        unary: fn(&Term, Unary) -> Term,
    ) -> Term {
        let width = length.max(1);
        let mut terms: Vec<Term> = Vec::new();
        for node in expression.nodes() {
            let term = |index: u8| &terms[usize::from(index)];
            terms.push(match *node {
                Node::Constant(literal) => Term::constant(literal.value().into(), width),
                Node::Input(name) => match own.iter().find(|(own, _)| *own == expression.input_name(name)) {
                    Some((_, values)) => values.clone(),
                    None => self.input_row(expression.input_name(name), row, length),
                },
                Node::Unary(function, x) => unary(term(x), function),
                Node::Binary(operation, x, y) => term(x).binary(operation, term(y)),
                Node::Reduce(reduction, x) => term(x).reduced(reduction, length),
                Node::Compare(relation, x, y) => term(x).compared(relation, term(y)),
                Node::Logic(logic, x, y) => term(x).combined(logic, term(y)),
                Node::Not(x) => term(x).negated_condition(),
                Node::Select(condition, x, y) => term(condition).select(term(x), term(y)),
                Node::Whole(..) | Node::Pair(..) => unreachable!("the validator leaves these to swizzles"),
            });
        }
        terms.pop().expect("an expression has a result")
    }

    fn input_row(&self, name: &str, row: usize, length: usize) -> Term {
        let width = length.max(1);
        let (_, (tensor, window)) = self.inputs.iter().find(|(known, _)| *known == name).expect("the spec is valid");
        if self.frame.spec.argument(name).is_some_and(|argument| argument.role() == Role::Scalar) {
            return Term::launch_scalar(tensor.get(0), width);
        }
        let is_there = |column: usize| column < length || window.column_step == 0;
        let value = |column| if is_there(column) { tensor.get(window.at(row, column)) } else { 0.0 };
        let values: Vec<_> = (0..width).map(value).collect();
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
