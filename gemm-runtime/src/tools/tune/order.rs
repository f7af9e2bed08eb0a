//! The order in which a kernel adds. Kernels that go along k in order, and add a bias at the same point, give a row the
//! same bits.

use gemm_dsl::internal::{Class, Settings};
use gemm_dsl::{KernelSpec, PolicyKind, TuningTable};

use crate::{Error, Result};

/// Whether `spec` gives a row the bits that `model` does. The model adds in order.
pub(super) fn adds_like(spec: &KernelSpec, model: &KernelSpec) -> bool {
    !reorders(spec) && bias_comes_first(spec) == bias_comes_first(model)
}

/// The nearest kernel that adds along k in order.
pub(super) fn in_order(spec: &KernelSpec) -> Result<KernelSpec> {
    if spec.resolved().atomic() {
        return Err(Error::input("atomics add in no fixed order, so this kernel cannot be batch-invariant"));
    }
    if !reorders(spec) {
        return Ok(*spec);
    }
    let mut nearest = spec.without(Class::Order);
    if spec.policy() == PolicyKind::Auto {
        nearest = nearest.with_policy(PolicyKind::Preload);
    }
    Ok(if nearest.validate().is_ok() { nearest } else { spec.scheduled_like(&Settings::NONE) })
}

/// The nearest table in which a row has the same bits, whichever of its kernels a launch gets.
#[doc(hidden)]
pub fn batch_invariant_table(table: &TuningTable) -> Result<TuningTable> {
    let fallback = in_order(table.fallback())?;
    table.entries().try_fold(TuningTable::new(fallback), |table, (shape, spec)| {
        let nearest = in_order(spec).ok().filter(|nearest| adds_like(nearest, &fallback));
        Ok(table.with_entry(shape, nearest.unwrap_or(fallback))?)
    })
}

/// The auto policy chooses settings of this class itself, unless it is told not to.
fn reorders(spec: &KernelSpec) -> bool {
    !spec.resolved().batch_invariant() && (spec.policy() == PolicyKind::Auto || !spec.has_defaults(Class::Order))
}

/// The bias table starts the sum, where every other way adds the bias last.
fn bias_comes_first(spec: &KernelSpec) -> bool {
    spec.design().is_ok_and(|design| design.pipeline.table_bias)
}
