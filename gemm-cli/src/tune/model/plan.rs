//! The distinct problems that a model's layers pose.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::RangeInclusive;

use gemm_dsl::{KernelSpec, Role};
use gemm_runtime::Result;
use gemm_runtime::check::Problem;
use gemm_runtime::checkpoint::Checkpoint;

/// A table compares sizes after rounding them up to a multiple of this.
const FRACTAL: usize = 16;

#[derive(Default)]
pub(super) struct Plan {
    /// By the name of the table.
    pub signatures: BTreeMap<String, Signature>,
    /// Why layers were left out, once for each kind of layer.
    pub refusals: Vec<String>,
    pub refused: usize,
}

pub(super) struct Signature {
    pub spec: KernelSpec,
    /// By n, k and m.
    pub jobs: BTreeMap<[usize; 3], Job>,
}

pub(super) struct Job {
    pub problem: Problem,
    /// The last part of each one's name.
    pub layers: BTreeSet<String>,
}

impl Plan {
    pub fn new(checkpoint: &Checkpoint, ranks: usize, tokens: &RangeInclusive<usize>) -> Self {
        let (mut plan, mut refused_kinds) = (Self::default(), BTreeSet::new());
        for name in checkpoint.layer_names() {
            if let Err(error) = plan.add(checkpoint, &name, ranks, tokens) {
                plan.refused += 1;
                if refused_kinds.insert(error.to_string().replace(|letter: char| letter.is_ascii_digit(), "")) {
                    plan.refusals.push(error.to_string());
                }
            }
        }
        plan
    }

    fn add(&mut self, checkpoint: &Checkpoint, name: &str, ranks: usize, tokens: &RangeInclusive<usize>) -> Result<()> {
        let layer = checkpoint.layer(name)?;
        let (spec, [n, k]) = (layer.spec(checkpoint.element())?, layer.split(ranks)?);
        let signature = self.signatures.entry(table_name(&spec)).or_insert(Signature { spec, jobs: BTreeMap::new() });
        let copies = layer.experts().map_or(1, |experts| checkpoint.experts_per_token().unwrap_or(1).min(experts));
        for m in covering(tokens.start() * copies, tokens.end() * copies) {
            let problem = Problem::new(m, n, k);
            let problem =
                layer.experts().into_iter().fold(problem, |problem, count| problem.with_groups(&spread(m, count)));
            let job = signature.jobs.entry([n, k, m]).or_insert(Job { problem, layers: BTreeSet::new() });
            job.layers.extend(name.rsplit('.').next().map(String::from));
        }
        Ok(())
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", Vec::from_iter(self.layers.iter().cloned()).join(", "), self.problem)
    }
}

/// The fewest entries that serve every m of a range, since each serves down to just over half of its own.
fn covering(low: usize, high: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(high), move |m| Some(m.div_ceil(FRACTAL) / 2 * FRACTAL).filter(|&next| next >= low))
}

/// As evenly as can be.
fn spread(rows: usize, experts: usize) -> Vec<u64> {
    (0..experts).map(|expert| ((expert + 1) * rows / experts - expert * rows / experts) as u64).collect()
}

/// Spells out all that a layer's spec can differ in, such as `linear-bf16-i4-scales_f16_128x1-bias`.
fn table_name(spec: &KernelSpec) -> String {
    let [a, b, c, others @ ..] = spec.arguments() else { unreachable!("the spec is valid") };
    let mut parts = vec![spec.name().into(), c.element().to_string()];
    parts.extend((a.element() != c.element()).then(|| format!("as_{}", a.element())));
    if spec.operand_element() != a.element() {
        parts.push(format!(
            "{}_{}",
            if spec.resolved().dynamic() { "dynamic" } else { "static" },
            spec.operand_element()
        ));
        parts.extend(spec.settings().quantise_block.map(|size| format!("in_{size}")));
    }
    parts.push(b.element().to_string());
    parts.extend(others.iter().filter_map(|other| match (other.name(), other.role(), other.block()) {
        (name, Role::Scales(_) | Role::Zeros(_), [rows, columns]) => {
            Some(format!("{name}_{}_{rows}x{columns}", other.element()))
        }
        ("bias", ..) => Some("bias".into()),
        _ => None,
    }));
    parts.join("-")
}

#[cfg(test)]
mod tests {
    use gemm_dsl::{Tile, TuningTable};

    use super::*;

    #[test]
    fn the_entries_serve_the_whole_range() {
        let plain = KernelSpec::from_toml("args = { a = 'f16', b = 'f16', c = 'f16' }").unwrap();
        let tuned = plain.with_l1(Tile::new(16, 128, 512));
        for (low, high) in [(1, 1), (1, 17), (16, 33), (1, 4096), (100, 1000), (48, 49)] {
            let entry = |table: TuningTable, m| table.with_entry([m, 64, 64], tuned).unwrap();
            let table = covering(low, high).fold(TuningTable::new(plain), entry);
            assert!((low..=high).all(|m| *table.spec_for([m, 64, 64]) == tuned), "{low}..{high}");
        }
        assert_eq!(Vec::from_iter(covering(1, 128)), [128, 64, 32, 16]);
    }
}
