//! The shapes that each kernel of a tuning table serves, as ranges that C searches without knowing the table's rule.

use gemm_dsl::TuningTable;

/// The launches of two `fixed` sizes whose third is from `least` to `most`.
pub(super) struct Served {
    pub fixed: [u64; 2],
    pub least: u64,
    pub most: u64,
    /// An index into [`TuningTable::specs`].
    pub spec: usize,
}

/// In the order of `fixed`, and then of `most`. `axes` says which of m, n and k are fixed, and then which varies.
pub(super) fn ranges(table: &TuningTable, [first, second, varying]: [usize; 3]) -> Vec<Served> {
    let mut shapes: Vec<_> = table.entries().map(|(shape, _)| shape.map(|size| size as u64)).collect();
    shapes.sort_by_key(|shape| [shape[first], shape[second], shape[varying]]);
    let mut ranges: Vec<Served> = Vec::new();
    for mut shape in shapes {
        let (fixed, most, spec) = ([shape[first], shape[second]], shape[varying], table.index_for(shape));
        let after_last = ranges.last().filter(|last| last.fixed == fixed).map_or(0, |last| last.most + 1);
        // An entry serves one run of sizes up to its own, so the table itself is asked where that starts.
        let (mut least, mut served) = (after_last, most);
        while least < served {
            shape[varying] = least.midpoint(served);
            if table.index_for(shape) == spec { served = shape[varying] } else { least = shape[varying] + 1 }
        }
        ranges.push(Served { fixed, least, most, spec });
    }
    ranges
}
