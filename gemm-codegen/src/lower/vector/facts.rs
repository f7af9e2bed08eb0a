//! What is known of each term before the launch. It serves two rules: a sum of integers is rounded once, and a product
//! with a launch scalar of 0 is 0.

use gemm_dsl::internal::{Binary, Unary};
use gemm_dsl::{ElementType, Role};

use super::graph::{Graph, Source, Term};
use crate::ir::{Condition, ConditionKind, Scalar};
use crate::lower::context::Context;

#[derive(Clone, Default)]
pub(super) struct Facts {
    pub is_integer: bool,
    reads_tensor: bool,
    pub has_sum: bool,
    /// If it is a launch scalar or a constant.
    pub scalar: Option<Scalar>,
    is_constant: bool,
    /// Under each of these conditions it has a factor of 0.
    pub zero_if: Vec<Condition>,
}

pub(super) fn of(context: &Context<'_>, graph: &Graph) -> Vec<Facts> {
    let mut facts = Vec::new();
    for &term in &graph.terms {
        facts.push(of_term(context, term, &facts));
    }
    facts
}

fn of_term(context: &Context<'_>, term: Term, earlier: &[Facts]) -> Facts {
    let tensor = |element| Facts { is_integer: element == ElementType::I32, reads_tensor: true, ..Facts::default() };
    match term {
        Term::Constant(bits) => {
            let value = f32::from_bits(bits);
            Facts {
                is_integer: value.fract() == 0.0 && value.abs() < i32::MAX as f32,
                scalar: Some(value.into()),
                is_constant: true,
                zero_if: Vec::from_iter((value == 0.0).then(|| true.into())),
                ..Facts::default()
            }
        }
        Term::Input(Source::Argument(index)) => match context.design.spec.arguments()[index] {
            input if input.role() == Role::Scalar => {
                let scalar = Scalar::Parameter { name: context.launch.arguments[index].address, negated: false };
                Facts { zero_if: vec![equal(scalar, 0.0.into())], scalar: Some(scalar), ..Facts::default() }
            }
            input => tensor(input.element()),
        },
        Term::Input(Source::Sums) => tensor(context.sums().element),
        Term::Unary(Unary::Neg, x) => Facts { scalar: earlier[x].scalar.map(|scalar| -scalar), ..earlier[x].clone() },
        Term::Binary(operation, x, y) => of_binary(operation, &earlier[x], &earlier[y]),
        _ => Facts::default(),
    }
}

fn of_binary(operation: Binary, x: &Facts, y: &Facts) -> Facts {
    let (is_sum, reads_tensor) = (matches!(operation, Binary::Add | Binary::Sub), x.reads_tensor || y.reads_tensor);
    let zero_if = match (operation, x.scalar, y.scalar) {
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
    let is_integer = x.is_integer && y.is_integer && (is_sum || operation == Binary::Mul);
    let has_sum = is_integer && (x.has_sum || y.has_sum || (is_sum && reads_tensor));
    Facts { is_integer, reads_tensor, has_sum, zero_if, ..Facts::default() }
}

fn equal(x: Scalar, y: Scalar) -> Condition {
    ConditionKind::ScalarsEqual(x, y).into()
}
