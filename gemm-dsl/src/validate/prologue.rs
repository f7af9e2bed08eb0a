//! Checks that vector cores can prepare `a`.

use super::scales::is_quantised_block;
use super::signature::Family;
use crate::ElementType::F4E2M1;
use crate::{KernelSpec, Role, SpecError, Split};

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    if spec.settings.dynamic.is_some() && spec.settings.quantise.is_none() {
        refuse!(Setting "dynamic", "`dynamic` says how `a` is quantised: set `quantise` too, or remove it");
    }
    match (spec.settings.quantise_block, spec.operand_element()) {
        (Some(_), element)
            if spec.settings.quantise.is_none() || !element.is_narrow_float() || !spec.resolved().dynamic() =>
        {
            refuse!(Setting "quantise_block", "`quantise_block` takes `quantise` to a float of 8 or 4 bits, and no `dynamic = false`")
        }
        (Some(size), _) if !is_quantised_block(size) => {
            refuse!(Setting "quantise_block", "quantise_block is #; it must be 32, which is MX, 64 or 128"; size)
        }
        (None, F4E2M1) if spec.settings.quantise.is_some() => {
            refuse!(Setting "quantise", "4-bit floats are quantised as MX: add `quantise_block = 32`")
        }
        _ => {}
    }
    if !spec.has_prologue() {
        return Ok(());
    }
    let (a, key) = (&spec.arguments()[0], spec.settings.first_written(&["quantise", "prologue"]));
    if a.element().is_narrow_float() {
        refuse!(Setting key, "`$` takes an `a` of 16 or 32 bits, not $", key, a.element().name());
    }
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
