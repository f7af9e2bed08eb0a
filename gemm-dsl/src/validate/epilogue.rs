//! Checks the epilogue against the arguments.

use super::elements::accumulator;
use crate::ElementType::I32;
use crate::const_util::same_text;
use crate::expr::{Binary, MAX_NODES, Node, Unary};
use crate::{Argument, Expr, KernelSpec, Role, SpecError};

pub(super) const fn check(spec: &KernelSpec) -> Result<(), SpecError> {
    let [a, _, c, ..] = spec.arguments() else { unreachable!() };
    let epilogue = spec.epilogue();
    attempt!(check_expression(spec, epilogue, "epilogue", &["acc"]));
    if let Some(gated) = spec.gated() {
        attempt!(check_expression(spec, gated, "gated", &["gate", "up"]));
        attempt!(check_gating(spec, gated, c));
    }
    for_each!(argument in spec.arguments() => {
        let name = argument.name();
        let read = epilogue.reads(name) || matches!(spec.gated(), Some(gated) if gated.reads(name));
        if is_epilogue_input(argument) && !read {
            refuse!(Argument name, "the epilogue never reads `$`: use it there, or $", name,
                if argument.is_written() { "make it a plain output" } else { "remove it" });
        }
    });
    if c.element().is(I32) && !is_exact_in_integers(spec) {
        refuse!(Setting "epilogue", "an i32 `c` is exact, so its epilogue can only add i32 inputs and apply relu");
    }
    let accumulator = accumulator(a.element());
    if spec.resolved().atomic() && !(c.element().is(accumulator) && adds_to_c(epilogue)) {
        refuse!(Setting "atomic", "atomics add the accumulator to what `c` holds: make `c` an $ InOut, with the epilogue `acc + c`", accumulator.name());
    }
    Ok(())
}

const fn is_epilogue_input(argument: &Argument) -> bool {
    matches!(argument.role(), Role::Scalar | Role::PerRow | Role::PerColumn | Role::PerElement | Role::InOut)
}

/// `own` are the names that the expression must read, and that are not arguments.
const fn check_expression(spec: &KernelSpec, expression: &Expr, key: &str, own: &[&str]) -> Result<(), SpecError> {
    if expression.too_large {
        refuse!(Setting key, "`$` has more than # distinct terms, or more inputs than a kernel can have", key; MAX_NODES);
    }
    for_each!(node in expression.nodes() => {
        if matches!(*node, Node::Constant(bits) if !f32::from_bits(bits).is_finite()) {
            refuse!(Setting key, "`$` has a constant that is not a finite f32", key);
        }
    });
    for_each!(name in expression.names() => {
        let text = name.as_str();
        let is_own = same_text(text, own[0]) || same_text(text, own[own.len() - 1]);
        match spec.argument(text) {
            Some(argument) if name.is_identifier() && is_epilogue_input(argument) => {}
            Some(_) if same_text(text, "c") => refuse!(Setting key, "`$` reads `c`, so `c` must be an InOut", key),
            Some(_) => refuse!(Setting key, "`$` cannot read `$`, which is not an epilogue input", key, text),
            None if is_own => {}
            None => refuse!(Setting key, "`$` reads `$`, but the kernel has no such argument", key, text),
        }
    });
    for_each!(name in own => {
        if !expression.reads(name) {
            refuse!(Setting key, "`$` never reads `$`, so the product would be thrown away", key, name);
        }
    });
    Ok(())
}

const fn check_gating(spec: &KernelSpec, gated: &Expr, c: &Argument) -> Result<(), SpecError> {
    if c.layout().is_transposed() || matches!(c.role(), Role::InOut) || c.element().is(I32) {
        refuse!(Setting "gated", "a gated kernel needs a row-major `c` that is neither an InOut nor i32");
    }
    for_each!(argument in spec.arguments() => {
        if gated.reads(argument.name()) && !matches!(argument.role(), Role::Scalar | Role::PerRow) {
            refuse!(Setting "gated", "`gated` reads only scalars and per-row inputs; apply `$` in `epilogue`, which sees all n columns", argument.name());
        }
    });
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
