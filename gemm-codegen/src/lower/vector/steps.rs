//! Rewrites an expression as steps that are one map each. Every step rounds to f32 as written, but for
//! sums of integers, which are rounded once, and products with a launch scalar of 0, which are 0.

use std::collections::HashMap;

use gemm_dsl::ElementType::{self, F32, I32};
use gemm_dsl::internal::{Binary, Node, Unary};
use gemm_dsl::{Expr, Role};

use crate::ir::{Condition, ConditionKind, Elementwise, Scalar, UnaryOp};
use crate::lower::context::Context;
use crate::target::Target;

/// Adding this and taking it away again rounds an f32 to a multiple of 2^32.
const ROUNDS_TO_WRAPS: f32 = (3u64 << 54) as f32;

#[derive(Debug)]
pub(super) struct Step {
    pub op: Op,
    /// Of the result.
    pub element: ElementType,
    /// Under this condition the result is 0.
    pub zero_if: Condition,
}

#[derive(Debug)]
pub(super) enum Op {
    Input(String),
    /// Operands are indices of earlier steps.
    Compute(Elementwise<usize>),
}

impl Step {
    pub fn operands(&self) -> Vec<usize> {
        let Op::Compute(function) = &self.op else { return Vec::new() };
        let mut operands = function.operands();
        operands.dedup();
        operands
    }
}

#[derive(Clone, Copy)]
enum Term {
    Scalar(Scalar),
    Step(usize),
}

fn number(value: f32) -> Term {
    Term::Scalar(value.into())
}

/// The result is the last step.
pub(super) fn steps_of(context: &Context<'_>, expression: &Expr) -> Vec<Step> {
    let mut lowering = Lowering::new(context, expression);
    let form = if context.result.element == I32 { Form::Wrapping } else { Form::Final };
    lowering.term(expression.nodes().len() - 1, form);
    lowering.steps.list
}

/// How a node is computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Final,
    /// In f32 throughout.
    Rough,
    /// In i32, which keeps the low 32 bits.
    Wrapping,
}

/// What is known of a node before the launch.
#[derive(Clone, Default)]
struct Facts {
    is_integer: bool,
    reads_tensor: bool,
    has_sum: bool,
    /// If it is a launch scalar or a constant.
    scalar: Option<Scalar>,
    is_constant: bool,
    /// Under each of these conditions it has a factor of 0.
    zero_if: Vec<Condition>,
}

struct Lowering<'a> {
    expression: &'a Expr,
    facts: Vec<Facts>,
    terms: HashMap<(usize, Form), Term>,
    steps: Steps,
}

impl<'a> Lowering<'a> {
    fn new(context: &Context<'_>, expression: &'a Expr) -> Self {
        let mut facts: Vec<Facts> = Vec::new();
        for node in expression.nodes() {
            facts.push(facts_of(context, expression, node, &facts));
        }
        Self {
            expression,
            facts,
            terms: HashMap::new(),
            steps: Steps { target: context.target, list: Vec::new(), element: F32 },
        }
    }

    fn term(&mut self, index: usize, form: Form) -> Term {
        let Facts { is_integer, has_sum, .. } = self.facts[index];
        let form = if form == Form::Rough && !has_sum { Form::Final } else { form };
        if let Some(term) = self.terms.get(&(index, form)) {
            return *term;
        }
        let term =
            if form == Form::Final && is_integer && has_sum { self.exact(index) } else { self.plain(index, form) };
        self.terms.insert((index, form), term);
        term
    }

    /// The i32 sum has every bit but may have wrapped. The f32 sum tells how often.
    fn exact(&mut self, index: usize) -> Term {
        let (wrapped, rough) = (self.term(index, Form::Wrapping), self.term(index, Form::Rough));
        let steps = &mut self.steps;
        steps.element = F32;
        let wrapped = steps.in_buffer(&wrapped);
        let low = steps.compute(Elementwise::Convert(wrapped));
        let lost = steps.binary(Binary::Sub, &rough, &low);
        let shifted = steps.binary(Binary::Add, &lost, &number(ROUNDS_TO_WRAPS));
        let wraps = steps.binary(Binary::Sub, &shifted, &number(ROUNDS_TO_WRAPS));
        steps.binary(Binary::Add, &low, &wraps)
    }

    fn plain(&mut self, index: usize, form: Form) -> Term {
        let node = self.expression.nodes()[index];
        let operands: Vec<_> = operands(&node).into_iter().map(|operand| self.term(operand, form)).collect();
        self.steps.element = if form == Form::Wrapping { I32 } else { F32 };
        match (node, &self.facts[index].scalar) {
            (Node::Constant(bits), _) if form == Form::Wrapping => {
                Term::Scalar(Scalar::Integer(f32::from_bits(bits) as i32))
            }
            (Node::Constant(_) | Node::Input(_), Some(scalar)) => Term::Scalar(*scalar),
            (Node::Constant(bits), None) => number(f32::from_bits(bits)),
            (Node::Input(name), None) => self.steps.push(Op::Input(self.expression.input_name(name).into())),
            (Node::Unary(op, _), _) => self.steps.unary(op, &operands[0]),
            (Node::Binary(op, ..), _) => {
                let term = self.steps.binary(op, &operands[0], &operands[1]);
                if op == Binary::Mul && !self.facts[index].is_integer && !self.is_only_a_factor(index) {
                    self.steps.list.last_mut().expect("just pushed").zero_if =
                        Condition::any(self.facts[index].zero_if.clone());
                }
                term
            }
        }
    }

    /// Then the products that it is part of take care of a factor of 0.
    fn is_only_a_factor(&self, index: usize) -> bool {
        let mut readers = self.expression.nodes().iter().filter(|node| operands(node).contains(&index)).peekable();
        readers.peek().is_some() && readers.all(|node| matches!(node, Node::Binary(Binary::Mul, ..)))
    }
}

fn operands(node: &Node) -> Vec<usize> {
    match *node {
        Node::Input(_) | Node::Constant(_) => vec![],
        Node::Unary(_, x) => vec![x.into()],
        Node::Binary(_, x, y) => vec![x.into(), y.into()],
    }
}

fn facts_of(context: &Context<'_>, expression: &Expr, node: &Node, earlier: &[Facts]) -> Facts {
    match *node {
        Node::Constant(bits) => {
            let value = f32::from_bits(bits);
            Facts {
                is_integer: value.fract() == 0.0 && value.abs() < i32::MAX as f32,
                scalar: Some(value.into()),
                is_constant: true,
                zero_if: Vec::from_iter((value == 0.0).then(|| true.into())),
                ..Facts::default()
            }
        }
        Node::Input(name) => {
            let (name, arguments) = (expression.input_name(name), context.design.spec.arguments());
            let input = arguments.iter().zip(context.launch.arguments).find(|(input, _)| input.name() == name);
            if let Some((_, placement)) = input.filter(|(input, _)| input.role() == Role::Scalar) {
                let scalar = Scalar::Parameter { name: placement.address, negated: false };
                return Facts { zero_if: vec![equal(scalar, 0.0.into())], scalar: Some(scalar), ..Facts::default() };
            }
            let own = if name == "acc" { context.accumulator.element } else { F32 };
            let is_integer = input.map_or(own, |(input, _)| input.element()) == I32;
            Facts { is_integer, reads_tensor: true, ..Facts::default() }
        }
        Node::Unary(Unary::Neg, x) => {
            let x = &earlier[usize::from(x)];
            Facts { scalar: x.scalar.map(|scalar| -scalar), ..x.clone() }
        }
        Node::Unary(..) => Facts::default(),
        Node::Binary(op, x, y) => {
            let [x, y] = [x, y].map(|operand| &earlier[usize::from(operand)]);
            let (is_sum, reads_tensor) = (matches!(op, Binary::Add | Binary::Sub), x.reads_tensor || y.reads_tensor);
            let zero_if = match (op, x.scalar, y.scalar) {
                (Binary::Mul, ..) => {
                    let further = y.zero_if.iter().filter(|condition| !x.zero_if.contains(condition));
                    x.zero_if.iter().chain(further).copied().collect()
                }
                (Binary::Div, ..) => x.zero_if.clone(),
                _ if x.is_constant && y.is_constant => vec![],
                (Binary::Sub, Some(x), Some(y)) => vec![equal(x, y)],
                (Binary::Add, Some(x), Some(y)) => vec![equal(x, -y)],
                _ => vec![],
            };
            let is_integer = x.is_integer && y.is_integer && (is_sum || op == Binary::Mul);
            let has_sum = is_integer && (x.has_sum || y.has_sum || (is_sum && reads_tensor));
            Facts { is_integer, reads_tensor, has_sum, zero_if, ..Facts::default() }
        }
    }
}

fn equal(x: Scalar, y: Scalar) -> Condition {
    ConditionKind::ScalarsEqual(x, y).into()
}

struct Steps {
    target: &'static dyn Target,
    list: Vec<Step>,
    /// Of the steps that are being added.
    element: ElementType,
}

impl Steps {
    fn push(&mut self, op: Op) -> Term {
        self.list.push(Step { op, element: self.element, zero_if: false.into() });
        Term::Step(self.list.len() - 1)
    }

    fn compute(&mut self, function: Elementwise<usize>) -> Term {
        self.push(Op::Compute(function))
    }

    fn in_buffer(&mut self, term: &Term) -> usize {
        match *term {
            Term::Step(index) => index,
            Term::Scalar(scalar) => {
                self.compute(Elementwise::Fill(scalar));
                self.list.len() - 1
            }
        }
    }

    fn binary(&mut self, op: Binary, x: &Term, y: &Term) -> Term {
        if op == Binary::Sub && !matches!((x, y), (Term::Step(_), Term::Step(_))) {
            let negated = self.unary(Unary::Neg, y);
            return self.binary(Binary::Add, x, &negated);
        }
        let has_scalar_form = self.target.has_scalar_form(op);
        let function = match (x, y) {
            (x, Term::Scalar(y)) if has_scalar_form => Elementwise::WithScalar(op, self.in_buffer(x), *y),
            (Term::Scalar(x), y) if has_scalar_form && op != Binary::Div => {
                Elementwise::WithScalar(op, self.in_buffer(y), *x)
            }
            _ => Elementwise::Binary(op, self.in_buffer(x), self.in_buffer(y)),
        };
        self.compute(function)
    }

    fn unary(&mut self, op: Unary, x: &Term) -> Term {
        let function = match (op, x) {
            (Unary::Neg, Term::Scalar(scalar)) => return Term::Scalar(-*scalar),
            (Unary::Neg, _) if self.element == I32 => {
                return self.binary(Binary::Mul, x, &Term::Scalar(Scalar::Integer(-1)));
            }
            (Unary::Neg, _) => return self.binary(Binary::Mul, x, &number(-1.0)),
            (Unary::Sigmoid | Unary::Silu, _) => {
                let exponent = self.unary(Unary::Neg, x);
                return self.logistic(&if op == Unary::Silu { *x } else { number(1.0) }, &exponent);
            }
            (Unary::Gelu, _) => return self.gelu(x),
            (Unary::Tanh, _) => return self.tanh(x),
            (Unary::Abs, _) => UnaryOp::Abs,
            (Unary::Exp, _) => UnaryOp::Exp,
            (Unary::Sqrt, _) => UnaryOp::Sqrt,
            (Unary::Relu, _) => UnaryOp::Relu,
        };
        let x = self.in_buffer(x);
        self.compute(Elementwise::Unary(function, x))
    }

    /// `numerator / (1 + exp(exponent))`. An exponential that overflows gives 0, never a NaN.
    fn logistic(&mut self, numerator: &Term, exponent: &Term) -> Term {
        let power = self.unary(Unary::Exp, exponent);
        let denominator = self.binary(Binary::Add, &power, &number(1.0));
        self.binary(Binary::Div, numerator, &denominator)
    }

    /// `x * (linear + cubic * x^2)`.
    fn odd_cubic(&mut self, x: &Term, linear: f32, cubic: f32) -> Term {
        let square = self.binary(Binary::Mul, x, x);
        let scaled = self.binary(Binary::Mul, &square, &number(cubic));
        let factor = self.binary(Binary::Add, &scaled, &number(linear));
        self.binary(Binary::Mul, &factor, x)
    }

    /// `(1 + tanh(u)) / 2` is `sigmoid(2u)`, with `u = sqrt(2 / pi) * (x + 0.044715 x^3)`.
    fn gelu(&mut self, x: &Term) -> Term {
        let linear = -2.0 * std::f64::consts::FRAC_2_PI.sqrt();
        let exponent = self.odd_cubic(x, linear as f32, (linear * 0.044715) as f32);
        self.logistic(x, &exponent)
    }

    /// `2 * sigmoid(2x) - 1` cancels near 0. There `x` and `x - x^3 / 3`, which always enclose tanh, pin it down.
    fn tanh(&mut self, x: &Term) -> Term {
        let exponent = self.binary(Binary::Mul, x, &number(-2.0));
        let shifted = self.logistic(&number(2.0), &exponent);
        let rough = self.binary(Binary::Add, &shifted, &number(-1.0));
        let series = self.odd_cubic(x, 1.0, -1.0 / 3.0);
        let low = self.binary(Binary::Min, x, &series);
        let raised = self.binary(Binary::Max, &rough, &low);
        let high = self.binary(Binary::Max, x, &series);
        self.binary(Binary::Min, &raised, &high)
    }
}
