//! Joins the DSL's architectures to the simulator's chips, which know nothing of each other but a name.

use std::fmt::Display;

use gemm_dsl::{ArchKind, KernelSpec};

use crate::{Error, Result, Soc};

/// The chip that is simulated for an architecture unless another is asked for.
pub fn default_soc(arch: ArchKind) -> Soc {
    Soc::default_for(arch.spelling()).expect("the simulator models every architecture")
}

/// The architecture of a chip's cores.
pub fn arch_of(soc: Soc) -> ArchKind {
    let found = ArchKind::ALL.iter().find(|arch| arch.spelling() == soc.architecture());
    *found.expect("the DSL names every architecture")
}

/// Refuses a spec for another architecture than `soc`'s. `holder` is what has that chip, and `other` how to get one
/// that fits.
pub fn check_arch(spec: &KernelSpec, soc: Soc, holder: impl Display, other: impl Display) -> Result<()> {
    let arch = arch_of(soc);
    if spec.arch() == arch {
        return Ok(());
    }
    Err(Error::input(format!(
        "{} is a kernel for {}, but {holder} is a {soc}, which is {}. Set `arch = \"{2}\"` in the spec (`arch = {}` in \
         the derive), or {other}",
        spec.name(),
        spec.arch().spelling(),
        arch.spelling(),
        arch.name()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_know_the_same_architectures() {
        assert!(ArchKind::ALL.iter().all(|&arch| arch_of(default_soc(arch)) == arch));
        assert!(Soc::all().iter().all(|&soc| default_soc(arch_of(soc)).architecture() == soc.architecture()));
    }
}
