//! Checks that the policy, the scheduling of tiles and the repacking agree with each other and with the family.

use super::elements::{accumulator, cube_operand};
use super::expression::check_swizzle;
use super::finish::finish;
use super::method::method_of;
use super::outputs::needs_whole_rows;
use super::signature::Family;
use crate::settings::Settings;
use crate::{KernelSpec, PolicyKind, SpecError};

const MAX_SPLITS: u32 = 64;
const MAX_PADDING: u32 = 32768;
const MAX_BAND: u32 = 65536;

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    attempt!(check_policy(spec, family));
    attempt!(check_scheduling(spec));
    attempt!(check_invariance(spec));
    check_repacking(spec)
}

const fn check_policy(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    let policy = spec.policy();
    for_each!(setting in Settings::ALL => {
        if setting.is_settled_by(policy) && spec.settings.has(setting.key) {
            refuse!(Setting setting.key, "the $ policy settles `$` itself: remove it, or use pingpong or preload", policy.name(), setting.key);
        }
    });
    if matches!(policy, PolicyKind::Small) {
        if spec.resolved().stages() != 1 {
            refuse!(Setting "stages", "the small policy has one stage");
        }
        if !matches!(family, Family::Dense | Family::Batched) {
            refuse!(Setting "policy", "the small policy gives each core one tile, which groups cannot promise; use auto");
        }
    }
    Ok(())
}

const fn check_scheduling(spec: &KernelSpec) -> Result<(), SpecError> {
    let settings = &spec.settings;
    let swizzle = spec.swizzle();
    if swizzle.offset() == 0 || swizzle.offset() > MAX_BAND {
        refuse!(Setting "swizzle", "the swizzle's offset is #; it must be from 1 to #"; swizzle.offset(), MAX_BAND);
    }
    if let Some(pair) = swizzle.pair() {
        attempt!(check_swizzle(pair.terms()));
    }
    if (swizzle.is_aswt() || swizzle.is_custom()) && swizzle.panel() > 0 {
        refuse!(Setting "swizzle", "only the identity swizzle has panels");
    }
    let splits = spec.resolved().split_k();
    if splits == 0 || splits > MAX_SPLITS {
        refuse!(Setting "split_k", "split_k is #; it must be from 1 to #"; splits, MAX_SPLITS);
    }
    let stream_k = spec.resolved().stream_k();
    if stream_k && splits > 1 {
        refuse!(Setting "stream_k", "stream_k and split_k both cut k: choose one");
    }
    if stream_k && needs_whole_rows(spec) {
        refuse!(Setting "stream_k", "gating, requantisation and row reductions finish whole rows, which stream_k cuts up; use split_k");
    }
    if settings.resident.is_some() && (stream_k || splits > 1) {
        refuse!(Setting "resident", "a resident operand holds all of k, so it excludes split_k and stream_k");
    }
    if settings.resident.is_some() && settings.swizzle.is_some() {
        refuse!(Setting "swizzle", "a resident operand settles the order of the tiles: remove the swizzle");
    }
    Ok(())
}

/// Sums of integers are exact in any order.
const fn check_invariance(spec: &KernelSpec) -> Result<(), SpecError> {
    let settings = spec.resolved();
    if !settings.batch_invariant() || !(accumulator(cube_operand(spec).0).is_float() || method_of(spec).has_digits) {
        return Ok(());
    }
    let reorderings = [
        ("shuffle_k", settings.shuffle_k()),
        ("split_k", settings.split_k() > 1),
        ("stream_k", settings.stream_k()),
        ("atomic", settings.atomic()),
    ];
    for_each!((key, is_on) in &reorderings as &[(&str, bool)] => {
        if *is_on {
            refuse!(Setting key, "a batch-invariant kernel adds along k in order, and `$` does not", key);
        }
    });
    let untiled = spec.scheduled_like(&Settings::NONE);
    if finish(&untiled).on_cube().table_bias.is_some() && finish(spec).on_cube().table_bias.is_none() {
        let key = spec.settings.first_written(&["l1", "l0"]);
        refuse!(Setting key, "a batch-invariant kernel adds this bias first, through the bias table, and the tile is too wide for that");
    }
    Ok(())
}

const fn check_repacking(spec: &KernelSpec) -> Result<(), SpecError> {
    let [a, b, ..] = spec.arguments() else { unreachable!() };
    if let Some(padding) = spec.settings.padding {
        if padding == 0 || padding > MAX_PADDING {
            refuse!(Setting "padding", "padding is #; it must be from 1 to # elements"; padding, MAX_PADDING);
        }
        if a.is_list() || b.is_list() {
            refuse!(Setting "padding", "padding repacks single tensors, not lists; pad the leading dimensions of a list yourself");
        }
    }
    Ok(())
}
