//! Checks the names that each expression reads against the arguments.

use super::expression;
use crate::const_util::same_text;
use crate::formula::{Formula, Scope};
use crate::{Argument, KernelSpec, Role, SpecError};

pub(super) const fn check(spec: &KernelSpec) -> Result<(), SpecError> {
    for_each_formula!(formula in spec => {
        attempt!(expression::check(formula));
        attempt!(check_names(spec, formula));
    });
    for_each!(argument in spec.arguments() => {
        let (name, mut is_read) = (argument.name(), false);
        for_each_formula!(formula in spec => { is_read |= formula.expression.reads(name) });
        if is_input(argument) && !is_read {
            refuse!(Argument name, "the $ never reads `$`: use it there, or $",
                if matches!(argument.role(), Role::PerDepth) { "prologue" } else { "epilogue" }, name,
                if argument.is_written() { "make it a plain output" } else { "remove it" });
        }
        if matches!(argument.role(), Role::PerElement | Role::Out) {
            attempt!(check_layout(spec, argument));
        }
    });
    Ok(())
}

const fn is_input(argument: &Argument) -> bool {
    use Role::{InOut, PerColumn, PerDepth, PerElement, PerGroup, PerRow, Scalar};
    matches!(argument.role(), Scalar | PerRow | PerColumn | PerElement | PerDepth | PerGroup | InOut)
}

const fn is_own(scope: Scope, name: &str) -> bool {
    for_each!(own in scope.own_names() => {
        if same_text(own, name) {
            return true;
        }
    });
    false
}

const fn check_names(spec: &KernelSpec, formula: &Formula<'_>) -> Result<(), SpecError> {
    let mut index = 0;
    while let Some((text, is_cut_short)) = formula.expression.input(index) {
        index += 1;
        let is_of_another_scope = is_own(Scope::Prologue, text)
            || is_own(Scope::Epilogue, text)
            || (spec.gated().is_some() && is_own(Scope::Gated, text));
        match spec.argument(text) {
            _ if is_own(formula.scope, text) => {}
            _ if is_of_another_scope => refuse_at!(
                formula,
                text,
                "`$` cannot read `$`: a prologue starts from `a`, an \
                epilogue from `acc`, `gated` from `gate` and `up`, and a further output from one of those",
                text
            ),
            Some(argument) if !is_cut_short && is_input(argument) => attempt!(check_extent(spec, formula, argument)),
            Some(_) if same_text(text, "c") => refuse_at!(formula, text, "`$` reads `c`, so `c` must be an InOut"),
            Some(_) if spec.shelf.get(text).is_some() => {
                refuse_at!(
                    formula,
                    text,
                    "`$` cannot read the output `$`; repeat its expression, which is computed once",
                    text
                )
            }
            Some(_) => refuse_at!(formula, text, "`$` cannot read `$`, which is not an epilogue input", text),
            None => refuse_at!(formula, text, "`$` reads `$`, but the kernel has no such argument", text),
        }
    }
    for_each!(name in formula.scope.own_names() => {
        if formula.output.is_none() && !formula.expression.reads(name) {
            let lost = if formula.scope.is(Scope::Prologue) { "operand" } else { "product" };
            refuse_at!(formula, "", "`$` never reads `$`, so the $ would be thrown away", name, lost);
        }
    });
    Ok(())
}

/// Each scope has columns of its own.
const fn check_extent(spec: &KernelSpec, formula: &Formula<'_>, input: &Argument) -> Result<(), SpecError> {
    let (name, is_prologue) = (input.name(), formula.scope.is(Scope::Prologue));
    match input.role() {
        Role::PerDepth if !is_prologue => {
            refuse_at!(
                formula,
                name,
                "`$` comes after the product, but `$` has a value for each k; read it in \
                `prologue`, or make it per column",
                name
            )
        }
        Role::PerColumn | Role::InOut if is_prologue => {
            refuse_at!(
                formula,
                name,
                "`$` comes before the product, but `$` has the product's columns; read it in \
                `epilogue`, or use an input per depth",
                name
            )
        }
        Role::PerColumn | Role::PerElement if !spec.scope_of(input).is(formula.scope) => {
            refuse_at!(
                formula,
                name,
                "`$` reads `$`, which has the columns of `$` already; give each an input of its own",
                name,
                spec.scope_of(input).key()
            )
        }
        _ => Ok(()),
    }
}

const fn check_layout(spec: &KernelSpec, matrix: &Argument) -> Result<(), SpecError> {
    let [a, _, c, ..] = spec.arguments() else { unreachable!() };
    let model = if spec.scope_of(matrix).is(Scope::Prologue) { a } else { c };
    if matrix.layout() as u8 != model.layout() as u8 {
        refuse!(Argument matrix.name(), "`$` must be $, as `$` is", matrix.name(), model.layout().name(), model.name());
    }
    Ok(())
}
