//! Seeded inputs. Every element is drawn on its own, so no two groups share weights or scales.

use fastrand::Rng;
use gemm_dsl::internal::{Binary, Encoding, Formula, Node, Scope, Unary};
use gemm_dsl::{Argument, KernelSpec, Role};

use super::frame::Frame;
use super::storage::poison;
use super::{HostTensor, Tensors};
use crate::Result;

/// The largest magnitude in a whole-number operand, and in a whole-number epilogue input.
pub(super) const WHOLE_OPERAND: i32 = 3;
pub(super) const WHOLE_INPUT: i32 = 8;
/// The same in a scale.
pub(super) const WHOLE_SCALE: i32 = 4;

/// What a check's inputs are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fill {
    /// Random numbers that use every bit of their type, scaled so that results are near 1.
    Random,
    /// Small whole numbers, whose sums are exact in any order, so that a single lost term shows at any k.
    WholeNumbers,
}

pub(super) fn tensors(frame: &Frame, fill: Fill, seed: u64) -> Result<Tensors> {
    let mut rng = Rng::with_seed(seed);
    let mut tensors = Tensors::new();
    for argument in frame.arguments() {
        let is_output = argument.is_written() && argument.role() != Role::InOut;
        let (low, high) = range(frame, argument, fill);
        let is_whole = fill == Fill::WholeNumbers || !argument.element().is_float();
        for (name, shape) in frame.tensors(argument) {
            let element = argument.element();
            let tensor = match (is_output, is_whole) {
                (true, _) => HostTensor::filled(element, &shape, poison(argument)),
                _ if argument.holds_fixpipe_scales() => {
                    let mut scale = || low + (high - low) * rng.f64();
                    let mut scale = || if fill == Fill::WholeNumbers { scale().round() } else { scale() };
                    HostTensor::from_fn(element, &shape, || (scale() as f32).to_bits().into())
                }
                // Every binade of a narrow float is drawn from.
                (_, false) if element.size() == 1 && matches!(argument.role(), Role::In | Role::InList) => {
                    HostTensor::from_fn(element, &shape, || {
                        (low + (high - low) * rng.f64()) * rng.f64().powi(3).max(rng.f64().round())
                    })
                }
                (_, true) => HostTensor::from_fn(element, &shape, || rng.i32(low as i32..=high as i32).into()),
                (_, false) => HostTensor::from_fn(element, &shape, || low + (high - low) * rng.f64()),
            };
            tensors.insert(name, tensor?);
        }
    }
    Ok(tensors)
}

fn range(frame: &Frame, argument: &Argument, fill: Fill) -> (f64, f64) {
    let spec = &frame.spec;
    let around_zero = |most: f64| (-most, most);
    let depth = (frame.problem.k.max(1) as f64).sqrt();
    let is_factor_of_result = is_factor(spec, argument);
    let is_positive = is_under_root(spec, argument) || multiplies(spec, argument, |scope| scope == Scope::Prologue);
    // A static scale may be folded in already, and codes should reach past the type's range.
    let is_cast_as_it_is = spec.settings().quantise.is_some() && !spec.quantises_dynamically();
    if fill == Fill::WholeNumbers {
        return match argument.role() {
            Role::In | Role::InList | Role::Zeros(_) => around_zero(WHOLE_OPERAND.into()),
            Role::Scales(_) => (1.0, WHOLE_SCALE.into()),
            _ if is_factor_of_result || is_positive => (1.0, 4.0),
            _ => around_zero(WHOLE_INPUT.into()),
        };
    }
    let is_unscaled = !spec.arguments().iter().any(|each| is_factor(spec, each));
    match (Draw::of(argument), argument.name()) {
        _ if matches!(argument.role(), Role::Zeros(_)) => (-8.0, 7.0),
        // With nothing to scale it down, a product of such operands would leave the range of f16.
        (Draw::Quantised { high, .. }, _) if is_unscaled && spec.operand_element().is_narrow_float() => {
            around_zero(high.min(6.0))
        }
        (Draw::Quantised { low, high }, _) => (low, high),
        (Draw::Integer, _) if is_factor_of_result || is_positive => (1.0, 4.0),
        (Draw::Integer, _) => around_zero(1000.0),
        (Draw::Real, "a") => around_zero(if is_cast_as_it_is { 140.0 } else { 1.0 }),
        (Draw::Real, _) if argument.is_weight() => around_zero(3.0 / depth),
        (Draw::Real, _) if is_factor_of_result => {
            // The factors together undo the size of a quantised product, as real scales do.
            let [a, b, ..] = spec.arguments() else { unreachable!("a valid spec has its matrices") };
            // Each operand's root mean square is its largest magnitude over the root of 3.
            let typical = match [a, b].map(|operand| Draw::of(operand).quantised_magnitude()) {
                [None, None] => 1.0,
                [a, b] => {
                    (a.unwrap_or(if is_cast_as_it_is { 128.0 } else { 1.0 }) * b.unwrap_or(1.0) / 3.0).round() * depth
                }
            };
            let factors = spec.arguments().iter().filter(|each| is_factor(spec, each)).count();
            let middle = typical.powf(-1.0 / factors as f64);
            (0.5 * middle, 1.5 * middle)
        }
        (Draw::Real, _) if is_positive => (0.5, 1.5),
        (Draw::Real, _) => around_zero(1.0),
    }
}

/// How random numbers of a type are drawn.
enum Draw {
    /// Scaled to suit the argument.
    Real,
    /// From the type's whole range.
    Quantised { low: f64, high: f64 },
    /// Far from the type's limits.
    Integer,
}

impl Draw {
    fn of(argument: &Argument) -> Self {
        match argument.element().format().encoding {
            _ if argument.holds_fixpipe_scales() => Self::Real,
            Encoding::F16 | Encoding::Bf16 | Encoding::F32 => Self::Real,
            Encoding::I8 => Self::Quantised { low: -128.0, high: 127.0 },
            Encoding::I4 => Self::Quantised { low: -8.0, high: 7.0 },
            Encoding::F8E4M3 | Encoding::F8E5M2 => Self::Quantised { low: -448.0, high: 448.0 },
            Encoding::F4E2M1 => Self::Quantised { low: -6.0, high: 6.0 },
            Encoding::E8M0 => Self::Real,
            Encoding::I32 | Encoding::I64 => Self::Integer,
        }
    }

    fn quantised_magnitude(self) -> Option<f64> {
        if let Self::Quantised { low, .. } = self { Some(-low) } else { None }
    }
}

/// Whether the product is multiplied by the argument, or divided by it.
fn is_factor(spec: &KernelSpec, argument: &Argument) -> bool {
    matches!(argument.role(), Role::Scales(_)) || multiplies(spec, argument, |scope| scope != Scope::Prologue)
}

fn multiplies(spec: &KernelSpec, argument: &Argument, counts: fn(Scope) -> bool) -> bool {
    spec.formulas().filter(|formula| counts(formula.scope)).any(|formula| {
        formula.expression.nodes().iter().any(|node| match *node {
            Node::Binary(Binary::Mul, x, y) => is_input(&formula, x, argument) || is_input(&formula, y, argument),
            Node::Binary(Binary::Div, _, y) => is_input(&formula, y, argument),
            _ => false,
        })
    })
}

/// Whether a root or a logarithm is taken of the argument, or of a sum with it, as of a norm's epsilon.
fn is_under_root(spec: &KernelSpec, argument: &Argument) -> bool {
    spec.formulas().any(|formula| {
        let nodes = formula.expression.nodes();
        let mut holds_it = Vec::new();
        for (index, node) in (0..).zip(nodes) {
            let is_in_sum =
                matches!(node, Node::Binary(Binary::Add, ..)) && node.operands().any(|operand| holds_it[operand]);
            holds_it.push(is_in_sum || is_input(&formula, index, argument));
        }
        nodes.iter().any(
            |node| matches!(*node, Node::Unary(Unary::Sqrt | Unary::Rsqrt | Unary::Ln, x) if holds_it[usize::from(x)]),
        )
    })
}

fn is_input(Formula { expression, .. }: &Formula<'_>, node: u8, argument: &Argument) -> bool {
    let is_named = matches!(expression.nodes()[usize::from(node)], Node::Input(name) if expression.input_name(name) == argument.name());
    is_named && !argument.is_weight() && argument.name() != "a"
}
