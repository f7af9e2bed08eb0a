//! Checks the names, roles and layouts of the arguments, and finds the kernel's family.

use super::elements;
use crate::const_util::same_text;
use crate::expr::{MAX_SHELVED_LETTERS, MAX_SHELVED_NODES};
use crate::formula::Weights;
use crate::fractal::is_packable;
use crate::name::Name;
use crate::spec::{MAX_ARGUMENTS, MAX_OUTPUTS};
use crate::{Argument, KernelSpec, LayoutKind, ListKind, Role, SpecError, Split};

/// How one launch divides into problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Dense,
    Batched,
    Grouped(Split, ListKind),
    /// `a`, `b` and `c` are lists of problems that share nothing.
    Independent,
}

const NAME_RULE: &str = "`$` is not a valid name: use at most # ASCII letters and digits, starting with a letter, \
                         with single underscores between words";

pub(super) const fn check(spec: &KernelSpec) -> Result<Family, SpecError> {
    if !spec.name.is_identifier() {
        refuse!(Setting "name", NAME_RULE, spec.name(); Name::MAX_LEN);
    }
    if spec.too_many_arguments {
        refuse!(Setting "arguments", "a kernel takes at most # arguments"; MAX_ARGUMENTS);
    }
    let mut outputs = 0;
    for_each_formula!(formula in spec => { outputs += formula.output.is_some() as usize });
    if spec.shelf.has_overflowed || outputs > MAX_OUTPUTS {
        refuse!(Setting "outputs", "a kernel has at most # further outputs. They and the prologue together have at most # terms, \
            and # letters in the names that each one has and reads"; MAX_OUTPUTS, MAX_SHELVED_NODES, MAX_SHELVED_LETTERS);
    }
    for_each!(name in &["a", "b", "c"] as &[&str] => {
        if spec.argument(name).is_none() {
            refuse!(Argument name, "the argument `$` is missing: a kernel computes `c` from `a` and `b`", name);
        }
    });
    let [a, b, c, extras @ ..] = spec.arguments() else { unreachable!() };
    attempt!(check_matrices(a, b, c));
    attempt!(elements::check_matrices(spec, a, b, c));
    let (mut groups, mut scales, mut weight, mut blocks) = (None, false, false, [false; 4]);
    for_each!(extra in extras => {
        attempt!(check_extra(spec, extra));
        let repeated = match extra.role() {
            Role::Groups(split, kind) => groups.replace((split, kind)).is_some(),
            Role::RowScales | Role::BlockScales => std::mem::replace(&mut scales, true),
            Role::In | Role::InList => std::mem::replace(&mut weight, true),
            Role::Scales(operand) => std::mem::replace(&mut blocks[operand as usize], true),
            Role::Zeros(operand) => std::mem::replace(&mut blocks[2 + operand as usize], true),
            _ => false,
        };
        if repeated {
            refuse!(Argument extra.name(), "a kernel takes one argument of the kind of `$`, not two", extra.name());
        }
    });
    let family = match groups {
        Some((split, kind)) => Family::Grouped(split, kind),
        None if a.is_list() && b.is_list() && c.is_list() => Family::Independent,
        None if matches!(spec.weights(), Weights::Listed) => Family::Dense,
        None if a.is_list() || b.is_list() || c.is_list() => {
            let list = if a.is_list() {
                a
            } else if b.is_list() {
                b
            } else {
                c
            };
            refuse!(Argument list.name(), "`$` is a list: add a group list, or make all of `a`, `b` and `c` lists", list.name())
        }
        None if spec.is_batched() => return Ok(Family::Batched),
        None => Family::Dense,
    };
    if spec.is_batched() {
        refuse!(Setting "batched", "a kernel is either batched or grouped, not both");
    }
    Ok(family)
}

const fn check_matrices(a: &Argument, b: &Argument, c: &Argument) -> Result<(), SpecError> {
    for_each!(operand in &[a, b] as &[&Argument] => {
        if !matches!(operand.role(), Role::In | Role::InList) {
            refuse!(Argument operand.name(), "`$` must be an input matrix (In) or a list of them (InList)", operand.name());
        }
    });
    if !matches!(c.role(), Role::Out | Role::OutList | Role::InOut) {
        refuse!(Argument "c", "`c` must be an output matrix (Out or InOut) or a list of them (OutList)");
    }
    for_each!(matrix in &[a, c] as &[&Argument] => {
        if matrix.layout().is_fractal() {
            refuse!(Argument matrix.name(), "only `b` can be $; make `$` row-major or column-major", matrix.layout().name(), matrix.name());
        }
    });
    if b.layout().is_fractal() && !is_packable(b.element()) {
        refuse!(Argument "b", "$ holds 4-, 8- and 16-bit elements, not $", b.layout().name(), b.element().name());
    }
    Ok(())
}

pub(super) const fn splits_k(spec: &KernelSpec) -> bool {
    for_each!(argument in spec.arguments() => {
        if matches!(argument.role(), Role::Groups(Split::K, _)) {
            return true;
        }
    });
    false
}

const fn check_extra(spec: &KernelSpec, extra: &Argument) -> Result<(), SpecError> {
    let name = extra.name();
    if !extra.name.is_identifier() {
        refuse!(Argument name, NAME_RULE, name; Name::MAX_LEN);
    }
    let is_taken_by_gating = same_text(name, "gate") || (same_text(name, "up") && !extra.is_weight());
    if same_text(name, "acc") || (spec.gated().is_some() && is_taken_by_gating) {
        refuse!(Argument name, "`$` already has a meaning in the epilogue; give the argument another name", name);
    }
    if !extra.is_matrix() && !matches!(extra.layout(), LayoutKind::RowMajor) {
        refuse!(Argument name, "`$` is not a matrix, so it has no layout", name);
    }
    attempt!(elements::check_extra(extra));
    match extra.role() {
        Role::In | Role::InList if spec.gated().is_some() && !is_read(spec, name) => Ok(()),
        Role::Out | Role::OutPerRow if spec.shelf.get(name).is_some() => Ok(()),
        Role::Out | Role::OutPerRow => {
            refuse!(Argument name, "the output `$` has no expression; give it one, as in `outputs($ = acc)`", name, name)
        }
        Role::In | Role::InList | Role::OutList | Role::InOut => {
            refuse!(Argument name, "only `a`, `b` and `c` are plain matrices; make `$` per launch, per row, per column or per element", name)
        }
        Role::Groups(Split::K, ListKind::Sparse) => {
            refuse!(Argument name, "a sparse list splits m only: along k, every group has a result to write")
        }
        _ => Ok(()),
    }
}

/// As an input. `gated` reads `up` whatever the second weight is called.
const fn is_read(spec: &KernelSpec, name: &str) -> bool {
    for_each_formula!(formula in spec => {
        if formula.expression.reads(name) && !same_text(name, "up") {
            return true;
        }
    });
    false
}
