//! Rewrites an expression as steps that are one vector instruction each. Every step rounds to f32 as written.

use gemm_dsl::internal::{Binary, Node, Unary};
use gemm_dsl::{Expr, KernelSpec, Role};

/// Operands are indices of earlier steps.
#[derive(Debug)]
pub(super) enum Step {
    Input(String),
    /// A scalar, spread over a buffer for the instructions that have no scalar form.
    Fill(String),
    Unary(&'static str, usize),
    WithScalar(&'static str, usize, String),
    Binary(&'static str, usize, usize),
}

impl Step {
    pub fn operands(&self) -> Vec<usize> {
        match *self {
            Self::Input(_) | Self::Fill(_) => vec![],
            Self::Unary(_, x) | Self::WithScalar(_, x, _) => vec![x],
            Self::Binary(_, x, y) if x == y => vec![x],
            Self::Binary(_, x, y) => vec![x, y],
        }
    }
}

#[derive(Clone)]
enum Term {
    /// C++ of type float.
    Scalar(String),
    Step(usize),
}

fn number(value: f32) -> Term {
    Term::Scalar(format!("{value:?}f"))
}

/// The result is the last step.
pub(super) fn lower(spec: &KernelSpec, expression: &Expr) -> Vec<Step> {
    let mut steps = Steps(Vec::new());
    let mut terms: Vec<Term> = Vec::new();
    for node in expression.nodes() {
        let term = match *node {
            Node::Constant(bits) => number(f32::from_bits(bits)),
            Node::Input(index) => match expression.input_name(index) {
                name if spec.argument(name).is_some_and(|input| input.role() == Role::Scalar) => {
                    Term::Scalar(format!("p.{name}_value"))
                }
                name => steps.push(Step::Input(name.into())),
            },
            Node::Unary(op, x) => steps.unary(op, &terms[usize::from(x)]),
            Node::Binary(op, x, y) => steps.binary(op, &terms[usize::from(x)], &terms[usize::from(y)]),
        };
        terms.push(term);
    }
    steps.0
}

struct Steps(Vec<Step>);

impl Steps {
    fn push(&mut self, step: Step) -> Term {
        self.0.push(step);
        Term::Step(self.0.len() - 1)
    }

    fn in_buffer(&mut self, term: &Term) -> usize {
        match term {
            Term::Step(index) => *index,
            Term::Scalar(scalar) => {
                self.push(Step::Fill(scalar.clone()));
                self.0.len() - 1
            }
        }
    }

    fn binary(&mut self, op: Binary, x: &Term, y: &Term) -> Term {
        let (name, with_scalar) = match op {
            Binary::Add => ("Add", Some("Adds")),
            Binary::Mul => ("Mul", Some("Muls")),
            Binary::Min => ("Min", Some("Mins")),
            Binary::Max => ("Max", Some("Maxs")),
            Binary::Div => ("Div", None),
            Binary::Sub if matches!((x, y), (Term::Step(_), Term::Step(_))) => ("Sub", None),
            Binary::Sub => {
                let negated = self.unary(Unary::Neg, y);
                return self.binary(Binary::Add, x, &negated);
            }
        };
        let step = match (with_scalar, x, y) {
            (Some(name), other, Term::Scalar(scalar)) | (Some(name), Term::Scalar(scalar), other) => {
                Step::WithScalar(name, self.in_buffer(other), scalar.clone())
            }
            _ => Step::Binary(name, self.in_buffer(x), self.in_buffer(y)),
        };
        self.push(step)
    }

    fn unary(&mut self, op: Unary, x: &Term) -> Term {
        let name = match (op, x) {
            (Unary::Neg, Term::Scalar(scalar)) => {
                return Term::Scalar(scalar.strip_prefix('-').map_or_else(|| format!("-{scalar}"), String::from));
            }
            (Unary::Neg, _) => return self.binary(Binary::Mul, x, &number(-1.0)),
            (Unary::Sigmoid | Unary::Silu, _) => {
                let exponent = self.unary(Unary::Neg, x);
                return self.logistic(&if op == Unary::Silu { x.clone() } else { number(1.0) }, &exponent);
            }
            (Unary::Gelu, _) => return self.gelu(x),
            (Unary::Tanh, _) => return self.tanh(x),
            (Unary::Abs, _) => "Abs",
            (Unary::Exp, _) => "Exp",
            (Unary::Sqrt, _) => "Sqrt",
            (Unary::Relu, _) => "Relu",
        };
        let step = Step::Unary(name, self.in_buffer(x));
        self.push(step)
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
