//! Rewrites terms of a graph as steps. Every step rounds to f32 as written, but for the two rules in [`facts`].

use std::collections::HashMap;

use gemm_dsl::ElementType::{self, F32, I32};
use gemm_dsl::internal::{Binary, Logic};

use super::facts::{self, Facts};
use super::graph::{Graph, Source, Term};
use super::scratch::Spread;
use super::steps::{Bits, Op, Step, Steps, Value};
use crate::ir::{Condition, Index, Relation, Scalar};
use crate::lower::context::Context;

/// Adding this and taking it away again rounds an f32 to a multiple of 2^32.
const ROUNDS_TO_WRAPS: f32 = (3u64 << 54) as f32;

/// How a term is computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Final,
    /// In f32 throughout.
    Rough,
    /// In i32, which keeps the low 32 bits.
    Wrapping,
}

pub(super) struct Lowering<'a> {
    graph: &'a Graph,
    facts: Vec<Facts>,
    /// `None` for a [`Source::Kept`] that has yet to be computed.
    spread_of: &'a dyn Fn(Source) -> Option<Spread>,
    /// Of a row.
    length: Index,
    values: HashMap<(usize, Form), Value>,
    conditions: HashMap<usize, Bits>,
    steps: Steps,
}

impl<'a> Lowering<'a> {
    pub fn new(
        context: &Context<'_>,
        graph: &'a Graph,
        length: Index,
        spread_of: &'a dyn Fn(Source) -> Option<Spread>,
    ) -> Self {
        let (facts, steps) = (facts::of(context, graph), Steps::new(context.target));
        Self { graph, facts, spread_of, length, values: HashMap::new(), conditions: HashMap::new(), steps }
    }

    /// Each job gets a term's value over the whole chunk, as f32 or as i32.
    pub fn steps(mut self, jobs: impl Iterator<Item = (usize, ElementType)>) -> Vec<Step> {
        for (job, (term, element)) in jobs.enumerate() {
            let value = self.value(term, if element == I32 { Form::Wrapping } else { Form::Final });
            self.steps.element = element;
            let value = self.steps.full(value);
            self.steps.push(Op::Deliver { job, value }, element, Spread::Full);
        }
        self.steps.list
    }

    fn value(&mut self, index: usize, form: Form) -> Value {
        let Facts { is_integer, has_sum, .. } = self.facts[index];
        let form = if form == Form::Rough && !has_sum { Form::Final } else { form };
        if let Some(value) = self.values.get(&(index, form)) {
            return *value;
        }
        let value =
            if form == Form::Final && is_integer && has_sum { self.exact(index) } else { self.plain(index, form) };
        self.values.insert((index, form), value);
        value
    }

    /// The i32 sum has every bit but may have wrapped. The f32 sum tells how often.
    fn exact(&mut self, index: usize) -> Value {
        let (wrapped, rough) = (self.value(index, Form::Wrapping), self.value(index, Form::Rough));
        let steps = &mut self.steps;
        steps.element = F32;
        let low = steps.converted(wrapped, F32);
        let lost = steps.binary(Binary::Sub, rough, low);
        let shifted = steps.binary(Binary::Add, lost, ROUNDS_TO_WRAPS);
        let wraps = steps.binary(Binary::Sub, shifted, ROUNDS_TO_WRAPS);
        steps.binary(Binary::Add, low, wraps)
    }

    fn plain(&mut self, index: usize, form: Form) -> Value {
        let element = if form == Form::Wrapping { I32 } else { F32 };
        if let Some(kept) = self.input(Source::Kept(index), element) {
            return kept;
        }
        let term = self.graph.terms[index];
        if let Term::Select(condition, x, y) = term {
            let (bits, x, y) = (self.condition(condition), self.value(x, form), self.value(y, form));
            self.steps.element = element;
            return self.steps.select(bits, x, y);
        }
        let operands: Vec<_> = term.operands().into_iter().map(|operand| self.value(operand, form)).collect();
        self.steps.element = element;
        match (term, self.facts[index].scalar) {
            (Term::Constant(bits), _) if form == Form::Wrapping => {
                Value::Scalar(Scalar::Integer(f32::from_bits(bits) as i32))
            }
            (Term::Constant(_) | Term::Input(_), Some(scalar)) => Value::Scalar(scalar),
            (Term::Length, _) => Value::Scalar(Scalar::Length(self.length)),
            (Term::Input(source), _) => self.input(source, element).expect("every input is somewhere"),
            (Term::Unary(function, _), _) => self.steps.unary(function, operands[0]),
            (Term::Binary(op, ..), _) => {
                let value = self.steps.binary(op, operands[0], operands[1]);
                if op == Binary::Mul && !self.facts[index].is_integer && !self.is_only_a_factor(index) {
                    self.steps.list.last_mut().expect("just pushed").zero_if =
                        Condition::any(self.facts[index].zero_if.clone());
                }
                value
            }
            _ => unreachable!("a reduction is kept before it is read, and a condition is no number"),
        }
    }

    fn input(&mut self, source: Source, element: ElementType) -> Option<Value> {
        (self.spread_of)(source).map(|spread| Value::Step(self.steps.push(Op::Input(source), element, spread)))
    }

    fn condition(&mut self, index: usize) -> Bits {
        if let Some(bits) = self.conditions.get(&index) {
            return *bits;
        }
        let bits = match self.graph.terms[index] {
            Term::Not(inner) => self.condition(inner).inverted(),
            Term::Compare(relation, x, y) => {
                let [x, y] = [x, y].map(|operand| self.value(operand, Form::Final));
                self.steps.element = F32;
                self.steps.compare(relation, x, y)
            }
            // Bits are combined 16 at a time, so the padding of a row would spoil its last columns.
            Term::Logic(logic, x, y) => {
                let [x, y] = [x, y].map(|operand| self.condition(operand));
                self.steps.element = F32;
                let second = self.steps.select(y, 1.0, 0.0);
                let both = if logic == Logic::And {
                    self.steps.select(x, second, 0.0)
                } else {
                    self.steps.select(x, 1.0, second)
                };
                self.steps.compare(Relation::Greater, both, 0.0)
            }
            _ => unreachable!("the validator takes no number as a condition"),
        };
        self.conditions.insert(index, bits);
        bits
    }

    /// Then the products that it is part of take care of a factor of 0.
    fn is_only_a_factor(&self, index: usize) -> bool {
        let is_stored = index == self.graph.result || self.graph.stores.iter().any(|store| store.term == index);
        let mut readers = self.graph.terms.iter().filter(|term| term.operands().contains(&index));
        !is_stored && readers.all(|term| matches!(term, Term::Binary(Binary::Mul, ..)))
    }
}
