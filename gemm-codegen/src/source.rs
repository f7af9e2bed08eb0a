//! The generator's result: one kernel, or the few that the auto policy chooses from.

use std::fmt;

use gemm_dsl::{KernelSpec, PolicyKind, SpecError};

use crate::abi::{self, Parameter};
use crate::blueprint::Blueprint;
use crate::host::{Sizing, auto_variants};
use crate::print;

/// Validates `spec` and prints it as Ascend C. This needs no device and no CANN.
pub fn generate(spec: &KernelSpec) -> Result<Source, SpecError> {
    spec.validate()?;
    let blueprints = match spec.policy() {
        PolicyKind::Auto => auto_variants(spec),
        policy => vec![Blueprint::new(spec.name().into(), *spec, policy.has_run_time_tiles())?],
    };
    Ok(Source { spec: *spec, units: blueprints.into_iter().map(Unit::new).collect() })
}

/// Generated Ascend C. It displays as the text of its kernels.
#[derive(Clone, Debug)]
pub struct Source {
    spec: KernelSpec,
    units: Vec<Unit>,
}

impl Source {
    /// What this was generated from.
    pub fn spec(&self) -> &KernelSpec {
        &self.spec
    }

    /// The kernels, each of which is compiled alone. Only the auto policy has more than one.
    pub fn units(&self) -> &[Unit] {
        &self.units
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.units.iter().map(Unit::text).collect::<Vec<_>>().join("\n"))
    }
}

/// One kernel and its launcher.
#[derive(Clone, Debug)]
pub struct Unit {
    pub(crate) blueprint: Blueprint,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) sizing: Sizing,
    entry: String,
    text: String,
    launcher: String,
}

impl Unit {
    fn new(blueprint: Blueprint) -> Self {
        let parameters = abi::parameters(&blueprint);
        let sizing = Sizing::new(&blueprint, &parameters);
        let entry = format!("{}_kernel", blueprint.name);
        let (text, launcher) = (print::kernel(&blueprint, &parameters, &sizing), print::launcher(&entry, &parameters));
        Self { blueprint, parameters, sizing, entry, text, launcher }
    }

    /// The name of the `__global__` function.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The kernel file, which includes only `kernel_operator.h`.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The host file. It includes the kernel as `<entry>.cpp`, and defines `<entry>_launch`.
    pub fn launcher(&self) -> &str {
        &self.launcher
    }

    /// Whether the kernel runs on vector cores as well as cube cores.
    pub fn is_mixed(&self) -> bool {
        self.blueprint.is_mixed()
    }

    /// Whether the kernel must be compiled with `-DL2_CACHE_HINT`.
    pub fn uses_l2_hint(&self) -> bool {
        self.blueprint.bypasses_l2()
    }
}
