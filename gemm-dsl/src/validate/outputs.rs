//! Checks the further outputs, and finds what needs whole rows.

use crate::expr::{MAX_NODES, Node};
use crate::formula::{Formula, Scope};
use crate::{KernelSpec, Operand, Role, SpecError};

pub(super) const fn check(spec: &KernelSpec) -> Result<(), SpecError> {
    let [_, _, c, ..] = spec.arguments() else { unreachable!() };
    for_each_formula!(formula in spec => {
        if let Some(name) = formula.output {
            attempt!(check_target(spec, formula, name));
        }
        if let Some(token) = need_of_rows(spec, formula) && c.layout().is_transposed() {
            refuse_at!(formula, token, "`$` works on whole rows, which takes a row-major `c`");
        }
    });
    Ok(())
}

const fn check_target(spec: &KernelSpec, formula: &Formula<'_>, name: &str) -> Result<(), SpecError> {
    match spec.argument(name) {
        _ if matches!(name.as_bytes(), b"c") => {
            refuse_at!(formula, "", "`$` takes the value of `epilogue`; set that instead")
        }
        Some(output) if matches!(output.role(), Role::Out) => Ok(()),
        Some(output) if matches!(output.role(), Role::OutPerRow) => match varying_input(spec, formula) {
            Some(input) => refuse_at!(
                formula,
                input,
                "`$` has one value for each row, but `$` varies along the row; \
                reduce it with row_sum, row_max or row_mean",
                input
            ),
            None => Ok(()),
        },
        _ => refuse_at!(formula, "", "`$` has an expression, so the kernel needs an Out or OutPerRow of that name"),
    }
}

/// An input through which the result differs from column to column.
const fn varying_input<'a>(spec: &KernelSpec, formula: &Formula<'a>) -> Option<&'a str> {
    let (expression, mut sources, mut index) = (formula.expression, [None; MAX_NODES], 0);
    for_each!(node in expression.nodes() => {
        let (operands, count) = node.operand_list();
        match *node {
            Node::Input(name) => match spec.argument(expression.input_name(name)) {
                Some(input) if matches!(input.role(), Role::Scalar | Role::PerRow | Role::PerGroup) => {}
                _ => sources[index] = Some(expression.input_name(name)),
            },
            Node::Reduce(..) => {}
            _ => {
                for_each!(operand in operands.split_at(count).0 => {
                    if sources[index].is_none() {
                        sources[index] = sources[*operand as usize];
                    }
                });
            }
        }
        index += 1;
    });
    sources[index - 1]
}

/// If a formula needs whole rows of the product: the method at fault, or nothing if it is the output itself.
const fn need_of_rows(spec: &KernelSpec, formula: &Formula<'_>) -> Option<&'static str> {
    match (formula.reduction(), spec.argument(or!(formula.output, ""))) {
        _ if formula.scope.is(Scope::Prologue) => None,
        (Some(method), _) => Some(method),
        (None, Some(output)) if matches!(output.role(), Role::OutPerRow) => Some(""),
        _ => None,
    }
}

/// Whether no tile can be finished by itself.
pub(super) const fn needs_whole_rows(spec: &KernelSpec) -> bool {
    for_each_formula!(formula in spec => {
        if need_of_rows(spec, formula).is_some() {
            return true;
        }
    });
    let scales_rows = spec.result_scales().is_some() && spec.result_block().is_none();
    scales_rows || (spec.gated().is_some() && !spec.resolved().interleaved())
}

/// Whether more becomes of the accumulator than `epilogue` says.
pub(super) const fn has_more_than_an_epilogue(spec: &KernelSpec) -> bool {
    for_each_formula!(formula in spec => {
        if formula.output.is_some() && !formula.scope.is(Scope::Prologue) {
            return true;
        }
    });
    let is_scaled = spec.outer_scales(Operand::A).is_some() || spec.outer_scales(Operand::B).is_some();
    spec.gated().is_some() || spec.quantises_dynamically() || is_scaled || super::method_of(spec).leaves_parts()
}
