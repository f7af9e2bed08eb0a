//! Whether the expressions fit UB. The generator shrinks its chunks until they do, down to one vector for each buffer.

use super::footprint::MOST_SCALED_ON_CHIP;
use crate::arch::Capacities;
use crate::const_util::max;
use crate::expr::{Node, Terms};
use crate::{KernelSpec, SpecError};

/// A sum of integers is computed in i32 and in f32, and the two are then combined.
const FORMS_OF_A_TERM: u64 = 3;
/// An input is read into one buffer while the other is used.
const STAGES_OF_AN_INPUT: u64 = 2;
/// Partial sums, results, a row's scale, and what the steps of a function such as tanh leave along the way.
const FURTHER_BUFFERS: u64 = 64;

/// The most buffers that finishing a chunk can take.
pub(super) const fn buffers(spec: &KernelSpec) -> u64 {
    const fn of(expression: Terms<'_>) -> u64 {
        let mut buffers = 0;
        for_each!(node in expression.nodes() => {
            buffers += FORMS_OF_A_TERM + if let Node::Input(_) = node { STAGES_OF_AN_INPUT } else { 0 };
        });
        buffers
    }
    let mut buffers = FURTHER_BUFFERS * (1 + (spec.has_prologue() || super::method_of(spec).planes > 1) as u64);
    for_each_formula!(formula in spec => { buffers += of(formula.expression) });
    buffers
}

/// Whole vectors and whole blocks. Interleaved columns fill one each for the gate and the up projection.
pub(super) const fn least_chunk(spec: &KernelSpec) -> u64 {
    let block = max(or!(spec.settings.quantise_block, 0), or!(spec.result_block(), 0));
    max(spec.arch().capacities().vector as u32 / 4, block) as u64 * (1 + spec.resolved().interleaved() as u64)
}

pub(super) const fn check(spec: &KernelSpec, capacities: &Capacities) -> Result<(), SpecError> {
    // Two tiles of sums arrive, and each core gets half of each.
    let taken = if super::method_of(spec).scales_on_chip() { 4 * MOST_SCALED_ON_CHIP as u64 } else { 0 };
    let (needed, available) = (buffers(spec) * least_chunk(spec) * 4, capacities.unified_buffer - taken);
    if needed > available {
        refuse!(Setting "epilogue", "the expressions may need # bytes of UB, which has #; give them fewer terms or inputs"; needed, available);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epilogue_that_may_not_fit_is_refused() {
        let text = "epilogue = \"acc * s\"\n[args]\na = \"f16\"\nb = \"f16\"\nc = \"f16\"\ns = { type = \"f32\", per = \"row\" }";
        let spec = KernelSpec::from_toml(text).unwrap();
        let with = |unified_buffer| check(&spec, &Capacities { unified_buffer, ..spec.arch().capacities() });
        assert!(with(77 * 256).is_ok());
        let error = with(19_000).unwrap_err().to_string();
        assert!(
            error.ends_with("may need 19712 bytes of UB, which has 19000; give them fewer terms or inputs"),
            "{error}"
        );
    }
}
