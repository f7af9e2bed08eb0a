//! The auto policy: a few kernels with run-time tiles, and the rule that picks one for each launch.

use gemm_dsl::internal::Value;
use gemm_dsl::{KernelSpec, PolicyKind, Tile};

use super::plan::Choice;
use super::shapes::Size;
use crate::blueprint::Blueprint;
use crate::source::Unit;

/// The plain kernel comes first. A variant that the signature rules out is left out.
pub(crate) fn auto_variants(name: &str, spec: &KernelSpec) -> Vec<Blueprint> {
    let plain = spec.with_policy(PolicyKind::Preload);
    let variants = [("", plain), ("_split", plain.with_split_k(2))];
    let blueprint = |(suffix, variant)| Blueprint::new(format!("{name}{suffix}"), variant, true).ok();
    variants.into_iter().filter_map(blueprint).collect()
}

/// `cores` is the number of blocks to plan for. A mixed kernel cannot have more than the device's `physical_cores`.
pub(super) fn choose(units: &[Unit], size: &Size, _values: &[Value<'_>], cores: u32, physical_cores: u32) -> Choice {
    let pipeline = &units[0].blueprint.pipeline;
    let fitted = |length: u64, most: u32, unit: u32| (length.clamp(1, most.into()) as u32).next_multiple_of(unit);
    let (l1, unit) = (pipeline.l1, pipeline.unit);
    let tile = Tile::new(fitted(size.m, l1.m(), unit.m()), fitted(size.n, l1.n(), unit.n()), l1.k());
    let tiles =
        size.m.div_ceil(tile.m().into()).saturating_mul(size.n.div_ceil(tile.n().into())).saturating_mul(size.count);
    let splits = (u64::from(cores) / tiles.max(1)).min(size.k / u64::from(2 * tile.k()));
    if splits > 1 && cores <= physical_cores {
        return Choice { unit: 1, tile, splits: splits as u32 };
    }
    Choice { unit: 0, tile, splits: 1 }
}
