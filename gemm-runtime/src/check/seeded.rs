//! Seeded inputs. Every element is drawn on its own, so no two groups share weights or scales.

use fastrand::Rng;
use gemm_dsl::internal::{Binary, Node};
use gemm_dsl::{Argument, ElementType, Expr, KernelSpec, Role};

use super::frame::Frame;
use super::storage::poison;
use super::{HostTensor, Tensors};
use crate::Result;

/// The largest magnitude in a whole-number operand, and in a whole-number epilogue input.
pub(super) const WHOLE_OPERAND: i32 = 3;
pub(super) const WHOLE_INPUT: i32 = 8;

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
    let is_operand = matches!(argument.name(), "a" | "b");
    let depth = (frame.problem.k.max(1) as f64).sqrt();
    match (fill, argument.element()) {
        (Fill::WholeNumbers, _) if is_operand => around_zero(WHOLE_OPERAND.into()),
        (Fill::WholeNumbers, _) if is_factor(spec, argument) => (1.0, 4.0),
        (Fill::WholeNumbers, _) => around_zero(WHOLE_INPUT.into()),
        (_, ElementType::I8) => (-128.0, 127.0),
        _ if argument.name() == "a" => around_zero(1.0),
        _ if argument.name() == "b" => around_zero(3.0 / depth),
        (_, ElementType::I32) if is_factor(spec, argument) => (1.0, 4.0),
        (_, ElementType::I32) => around_zero(1000.0),
        _ if is_factor(spec, argument) => {
            // The factors together undo the size of a product of i8, as real scales do.
            let [a, b, ..] = spec.arguments() else { unreachable!("a valid spec has its matrices") };
            let typical = match (a.element(), b.element()) {
                (ElementType::I8, _) => 5461.0 * depth,
                (_, ElementType::I8) => 43.0 * depth,
                _ => 1.0,
            };
            let factors = spec.arguments().iter().filter(|each| is_factor(spec, each)).count();
            let middle = typical.powf(-1.0 / factors as f64);
            (0.5 * middle, 1.5 * middle)
        }
        _ => around_zero(1.0),
    }
}

/// Whether an expression multiplies by the argument, or divides by it.
fn is_factor(spec: &KernelSpec, argument: &Argument) -> bool {
    let has_factor = |expression: &Expr| {
        let nodes = expression.nodes();
        let is_it = |index: u8| matches!(nodes[usize::from(index)], Node::Input(name) if expression.input_name(name) == argument.name());
        nodes.iter().any(|node| match *node {
            Node::Binary(Binary::Mul, x, y) => is_it(x) || is_it(y),
            Node::Binary(Binary::Div, _, y) => is_it(y),
            _ => false,
        })
    };
    [spec.epilogue()].into_iter().chain(spec.gated()).any(has_factor)
}
