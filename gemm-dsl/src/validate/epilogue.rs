//! Checks the epilogue against the way that `c` is stored.

use super::elements::{accumulator, cube_operand};
use super::outputs::has_more_than_an_epilogue;
use crate::ElementType::I32;
use crate::expr::{Binary, Node, Unary};
use crate::{Expr, KernelSpec, SpecError};

pub(super) const fn check(spec: &KernelSpec) -> Result<(), SpecError> {
    let [_, _, c, ..] = spec.arguments() else { unreachable!() };
    if c.element().is(I32) && !is_exact_in_integers(spec) {
        refuse!(Setting "epilogue", "an i32 `c` is exact, so its epilogue can only add i32 inputs and apply relu");
    }
    if !spec.resolved().atomic() {
        return Ok(());
    }
    if has_more_than_an_epilogue(spec) {
        refuse!(Setting "atomic", "atomics add the bare accumulator, with no scale and no further output; remove `atomic`");
    }
    let accumulator = accumulator(cube_operand(spec).0);
    if !(c.element().is(accumulator) && adds_to_c(spec.epilogue())) {
        refuse!(Setting "atomic", "atomics add the accumulator to what `c` holds: make `c` an $ InOut, with the epilogue `acc + c`", accumulator.name());
    }
    Ok(())
}

const fn is_exact_in_integers(spec: &KernelSpec) -> bool {
    let epilogue = spec.epilogue();
    for_each!(node in epilogue.nodes() => {
        let exact = match *node {
            Node::Input(name) => match spec.argument(epilogue.input_name(name)) {
                Some(argument) => argument.element().is(I32),
                None => true,
            },
            Node::Unary(Unary::Relu, _) | Node::Binary(Binary::Add, ..) => true,
            _ => false,
        };
        if !exact {
            return false;
        }
    });
    true
}

const fn adds_to_c(epilogue: &Expr) -> bool {
    epilogue.reads("c") && matches!(epilogue.nodes(), [Node::Input(_), Node::Input(_), Node::Binary(Binary::Add, ..)])
}
