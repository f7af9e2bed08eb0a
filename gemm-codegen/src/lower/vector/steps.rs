//! A straight list of maps, from which functions and whole expressions are built.

use gemm_dsl::ElementType::{self, F32, I8};
use gemm_dsl::internal::Binary;

use super::graph::Source;
use super::scratch::Spread;
use crate::ir::{Condition, Elementwise, Relation, Scalar, UnaryOp};
use crate::target::Target;

#[derive(Debug)]
pub(super) struct Step {
    pub op: Op,
    /// Of the result.
    pub element: ElementType,
    pub spread: Spread,
    /// Under this condition the result is 0.
    pub zero_if: Condition,
}

/// Operands are indices of earlier steps.
#[derive(Debug)]
pub(super) enum Op {
    Input(Source),
    Compute(Elementwise<usize>),
    /// Hands a value to the job of this number.
    Deliver {
        job: usize,
        value: usize,
    },
}

impl Step {
    pub fn operands(&self) -> Vec<usize> {
        match &self.op {
            Op::Input(_) => vec![],
            Op::Compute(function) => function.operands(),
            Op::Deliver { value, .. } => vec![*value],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value {
    Scalar(Scalar),
    Step(usize),
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::Scalar(value.into())
    }
}

/// The step that holds a bit for each element.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    step: usize,
    is_inverted: bool,
}

impl Bits {
    pub fn inverted(self) -> Self {
        Self { is_inverted: !self.is_inverted, ..self }
    }
}

pub(super) struct Steps {
    target: &'static dyn Target,
    pub list: Vec<Step>,
    /// Of the steps that are being added.
    pub element: ElementType,
}

impl Steps {
    pub fn new(target: &'static dyn Target) -> Self {
        Self { target, list: Vec::new(), element: F32 }
    }

    pub fn push(&mut self, op: Op, element: ElementType, spread: Spread) -> usize {
        self.list.push(Step { op, element, spread, zero_if: false.into() });
        self.list.len() - 1
    }

    /// A value that fills the chunk.
    pub fn full(&mut self, value: Value) -> usize {
        match value {
            Value::Step(step) if self.list[step].spread == Spread::Full => step,
            Value::Step(step) => {
                self.push(Op::Compute(Elementwise::Expand(step)), self.list[step].element, Spread::Full)
            }
            Value::Scalar(scalar) => self.push(Op::Compute(Elementwise::Fill(scalar)), self.element, Spread::Full),
        }
    }

    pub fn converted(&mut self, value: Value, element: ElementType) -> Value {
        let step = self.in_buffer(value);
        Value::Step(self.push(Op::Compute(Elementwise::Convert(step)), element, self.list[step].spread))
    }

    pub fn instruction(&mut self, function: UnaryOp, x: Value) -> Value {
        let x = self.in_buffer(x);
        self.compute(Elementwise::Unary(function, x))
    }

    pub fn binary(&mut self, op: Binary, x: impl Into<Value>, y: impl Into<Value>) -> Value {
        let (x, y) = (x.into(), y.into());
        if op == Binary::Sub && !matches!((x, y), (Value::Step(_), Value::Step(_))) {
            let negated = self.negated(y);
            return self.binary(Binary::Add, x, negated);
        }
        let has_scalar_form = self.target.has_scalar_form(op);
        let function = match (x, y) {
            (x, Value::Scalar(y)) if has_scalar_form => Elementwise::WithScalar(op, self.in_buffer(x), y),
            (Value::Scalar(x), y) if has_scalar_form && op != Binary::Div => {
                Elementwise::WithScalar(op, self.in_buffer(y), x)
            }
            _ => Elementwise::Binary(op, self.in_buffer(x), self.in_buffer(y)),
        };
        self.compute(function)
    }

    pub fn negated(&mut self, x: Value) -> Value {
        match x {
            Value::Scalar(scalar) => Value::Scalar(-scalar),
            _ if self.element.is_float() => self.binary(Binary::Mul, x, -1.0),
            _ => self.binary(Binary::Mul, x, Value::Scalar(Scalar::Integer(-1))),
        }
    }

    pub fn compare(&mut self, relation: Relation, x: Value, y: impl Into<Value>) -> Bits {
        let function = match (self.full(x), y.into()) {
            (x, Value::Scalar(y)) => Elementwise::CompareScalar(relation, x, y),
            (x, y) => Elementwise::Compare(relation, x, self.full(y)),
        };
        Bits { step: self.push(Op::Compute(function), I8, Spread::Full), is_inverted: false }
    }

    pub fn select(&mut self, bits: Bits, then: impl Into<Value>, otherwise: impl Into<Value>) -> Value {
        let (ones, zeros) =
            if bits.is_inverted { (otherwise.into(), then.into()) } else { (then.into(), otherwise.into()) };
        let function = match (self.full(ones), zeros) {
            (ones, Value::Scalar(zeros)) => Elementwise::SelectScalar(bits.step, ones, zeros),
            (ones, zeros) => Elementwise::Select(bits.step, ones, self.full(zeros)),
        };
        self.compute(function)
    }

    fn compute(&mut self, function: Elementwise<usize>) -> Value {
        let spread = function.operands().iter().map(|&operand| self.list[operand].spread).reduce(Spread::join);
        Value::Step(self.push(Op::Compute(function), self.element, spread.expect("only a fill has no operand")))
    }

    fn in_buffer(&mut self, value: Value) -> usize {
        match value {
            Value::Step(step) => step,
            Value::Scalar(scalar) => self.push(Op::Compute(Elementwise::Fill(scalar)), self.element, Spread::OneColumn),
        }
    }
}
