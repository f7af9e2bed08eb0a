//! The order in which a kernel adds. Kernels that go along k in order, and add a bias at the same point, give a row the
//! same bits.

use gemm_dsl::internal::{Finish, Settings};
use gemm_dsl::{KernelSpec, PolicyKind, TuningTable};

use crate::{Error, Result};

/// Whether `spec` gives a row the bits that `model` does. The model adds in order.
pub(super) fn adds_like(spec: &KernelSpec, model: &KernelSpec) -> bool {
    !reorders(spec) && bias_comes_first(spec) == bias_comes_first(model)
}

/// The nearest kernel that adds along k in order.
pub(super) fn in_order(spec: &KernelSpec) -> Result<KernelSpec> {
    let settings = *spec.settings();
    if settings.atomic == Some(true) {
        return Err(Error::input("atomics add in no fixed order, so this kernel cannot be batch-invariant"));
    }
    if !reorders(spec) {
        return Ok(*spec);
    }
    let policy = if spec.policy() == PolicyKind::Auto { Some(PolicyKind::Preload) } else { settings.policy };
    let nearest = spec.with_settings(Settings { policy, shuffle_k: None, stream_k: None, split_k: None, ..settings });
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

fn reorders(spec: &KernelSpec) -> bool {
    let settings = spec.settings();
    spec.policy() == PolicyKind::Auto
        || [settings.shuffle_k, settings.stream_k].contains(&Some(true))
        || settings.split_k > Some(1)
}

/// The bias table starts the sum, where a vector epilogue adds the bias last.
fn bias_comes_first(spec: &KernelSpec) -> bool {
    spec.design().is_ok_and(|design| matches!(design.finish, Finish::Fixpipe { bias: Some(_), .. }))
}
