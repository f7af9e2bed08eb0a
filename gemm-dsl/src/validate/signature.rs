//! Checks the names, roles, element types and layouts of the arguments, and finds the kernel's family.

use crate::ElementType::{Bf16, F16, F32, I8, I32, I64};
use crate::const_util::same_text;
use crate::name::Name;
use crate::spec::MAX_ARGUMENTS;
use crate::{Argument, KernelSpec, LayoutKind, ListKind, Role, SpecError, Split};

/// How one launch divides into problems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Dense,
    Batched,
    Grouped(Split, ListKind),
    /// `a`, `b` and `c` are lists of problems that share nothing.
    Unrelated,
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
    for_each!(name in &["a", "b", "c"] as &[&str] => {
        if spec.argument(name).is_none() {
            refuse!(Argument name, "the argument `$` is missing: a kernel computes `c` from `a` and `b`", name);
        }
    });
    let [a, b, c, extras @ ..] = spec.arguments() else { unreachable!() };
    attempt!(check_matrices(a, b, c));
    attempt!(check_elements(spec, a, b, c));
    let (mut groups, mut scales) = (None, false);
    for_each!(extra in extras => {
        attempt!(check_extra(spec, extra, c));
        let repeated = match extra.role() {
            Role::Groups(split, kind) => groups.replace((split, kind)).is_some(),
            Role::RowScales => std::mem::replace(&mut scales, true),
            _ => false,
        };
        if repeated {
            refuse!(Argument extra.name(), "a kernel takes one argument of the kind of `$`, not two", extra.name());
        }
    });
    let family = match groups {
        Some((split, kind)) => Family::Grouped(split, kind),
        None if a.is_list() && b.is_list() && c.is_list() => Family::Unrelated,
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
    if b.layout().is_fractal() && b.element().size() > 2 {
        refuse!(Argument "b", "$ holds 8- and 16-bit elements, not $", b.layout().name(), b.element().name());
    }
    Ok(())
}

const fn check_elements(spec: &KernelSpec, a: &Argument, b: &Argument, c: &Argument) -> Result<(), SpecError> {
    let is_in_place = matches!(c.role(), Role::InOut);
    let (a, b, c) = (a.element(), b.element(), c.element());
    if matches!(a, I32 | I64) {
        refuse!(Argument "a", "the cube multiplies f16, bf16, f32 or i8, not $", a.name());
    }
    if !a.is(b) && !matches!((a, b), (F16 | Bf16, I8)) {
        refuse!(Argument "b", "`a` is $ and `b` is $: they must be alike, or `b` i8 against f16 or bf16", a.name(), b.name());
    }
    if spec.is_hf32() && !a.is(F32) {
        refuse!(Setting "hf32", "hf32 applies to f32 operands, but `a` is $", a.name());
    }
    if c.is(I64) || (c.is(I32) && !a.is(I8)) {
        refuse!(Argument "c", "a product of $ cannot be stored as $", a.name(), c.name());
    }
    if c.is(I8) && is_in_place {
        refuse!(Argument "c", "the epilogue reads f16, bf16, f32 or i32, so an i8 `c` cannot be an InOut");
    }
    // Without an epilogue these would lose range unasked.
    let converted = spec.settings.epilogue.is_some() || spec.gated().is_some() || requantises(spec);
    if !converted && (c.is(I8) || (a.is(I8) && !c.is(I32)) || (a.is(F32) && !c.is(F32))) {
        let natural = if a.is(I8) { "i32" } else { "f32" };
        refuse!(Argument "c", "a product of $ is $: storing it as $ takes an epilogue, such as `acc * scale`", a.name(), natural, c.name());
    }
    Ok(())
}

pub(super) const fn requantises(spec: &KernelSpec) -> bool {
    for_each!(argument in spec.arguments() => {
        if matches!(argument.role(), Role::RowScales) {
            return true;
        }
    });
    false
}

const fn check_extra(spec: &KernelSpec, extra: &Argument, c: &Argument) -> Result<(), SpecError> {
    let (name, element) = (extra.name(), extra.element());
    if !extra.name.is_identifier() {
        refuse!(Argument name, NAME_RULE, name; Name::MAX_LEN);
    }
    if same_text(name, "acc") || (spec.gated().is_some() && (same_text(name, "gate") || same_text(name, "up"))) {
        refuse!(Argument name, "`$` already has a meaning in the epilogue; give the argument another name", name);
    }
    if !extra.is_matrix() && !matches!(extra.layout(), LayoutKind::RowMajor) {
        refuse!(Argument name, "`$` is not a matrix, so it has no layout", name);
    }
    match extra.role() {
        Role::In | Role::InList | Role::Out | Role::OutList | Role::InOut => {
            refuse!(Argument name, "only `a`, `b` and `c` are plain matrices; make `$` per launch, per row, per column or per element", name)
        }
        Role::Scalar if !element.is_float() => {
            refuse!(Argument name, "the scalar `$` must be f16, bf16 or f32, not $", name, element.name())
        }
        Role::PerRow | Role::PerColumn | Role::PerElement if matches!(element, I8 | I64) => {
            refuse!(Argument name, "the epilogue input `$` must be f16, bf16, f32 or i32, not $", name, element.name())
        }
        Role::PerElement if extra.layout() as u8 != c.layout() as u8 => {
            refuse!(Argument name, "`$` must be $, as `c` is", name, c.layout().name())
        }
        Role::RowScales if !element.is(F32) || !c.element().is(I8) || c.layout().is_transposed() => {
            refuse!(Argument name, "requantisation stores f32 scales in `$` and needs a row-major i8 `c`", name)
        }
        Role::Groups(..) if !matches!(element, I32 | I64) => {
            refuse!(Argument name, "the group list `$` must be i32 or i64, not $", name, element.name())
        }
        Role::Groups(Split::K, ListKind::Sparse) => {
            refuse!(Argument name, "a sparse list splits m only: along k, every group has a result to write")
        }
        _ => Ok(()),
    }
}
