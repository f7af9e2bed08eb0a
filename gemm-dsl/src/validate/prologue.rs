//! Checks that vector cores can prepare `a`.

use super::signature::Family;
use crate::{KernelSpec, Role, SpecError, Split};

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    if spec.settings.dynamic.is_some() && spec.settings.quantise.is_none() {
        refuse!(Setting "dynamic", "`dynamic` says how `a` is quantised: set `quantise` too, or remove it");
    }
    if !spec.has_prologue() {
        return Ok(());
    }
    let (a, key) = (&spec.arguments()[0], spec.settings.first_written(&["quantise", "prologue"]));
    if !a.element().is_float() {
        refuse!(Setting key, "`$` takes a float `a`, not $; with `quantise`, the cube still multiplies i8", key, a.element().name());
    }
    if a.layout().is_transposed() {
        refuse!(Setting key, "`$` works along the rows of `a`, so `a` must be row-major", key);
    }
    if matches!(family, Family::Grouped(Split::K, _)) {
        refuse!(Setting key, "`$` works on whole rows of `a`, which groups along k cut up; prepare `a` in a launch of its own", key);
    }
    for_each!(input in spec.arguments() => {
        if matches!((input.role(), family), (Role::PerDepth, Family::Independent)) {
            refuse!(Argument input.name(), "independent products differ in k, so `$` cannot be per depth; use groups, \
                or an input per element", input.name());
        }
    });
    Ok(())
}
