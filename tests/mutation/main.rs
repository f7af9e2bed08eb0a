//! Takes each piece of synchronisation out of each kernel in turn, and expects the simulator to report it. This shows
//! that the checker sees what it should, and that these kernels carry nothing needless.
//!
//! `cargo test --test mutation -- --nocapture` prints the counts.

mod mutants;

use std::collections::BTreeMap;

use gemm_dsl::PolicyKind;
use gemm_runtime::check::Problem;
use gemm_runtime::internal::{Sample, catalogue};
use gemm_sim::FaultKind;

use crate::mutants::Mutants;

/// Shapes and block counts for pieces that guard a reuse which the sample's own problem does not bring about.
const HARDER: [([usize; 3], u32); 6] = [
    ([400, 600, 20], 2),
    ([16, 16, 9000], 1),
    ([70, 150, 300], 1),
    ([1400, 70, 20], 2),
    ([96, 64, 700], 4),
    ([32, 64, 700], 4),
];

/// With this tile and no epilogue, a vector core gets at most two chunks of the streamed tail, so it never reuses a
/// result buffer. An epilogue can make the chunks smaller, and the same code then does.
const NEVER_NEEDED: [&str; 2] = ["stream_k: vector event MTE3_V 0", "stream_k: vector event MTE3_V 1"];

/// The sample's own launch, and then the harder ones.
fn launches(sample: &Sample) -> impl Iterator<Item = (Problem, Option<u32>)> {
    let harder = HARDER.into_iter().map(|([m, n, k], blocks)| {
        let (problem, grouped) = (Problem::new(m, n, k), sample.problem.groups().is_some());
        (if grouped { problem.with_groups(&[1, 0, m as u64 - 1]) } else { problem }, sample.blocks.and(Some(blocks)))
    });
    [(sample.problem.clone(), sample.blocks)].into_iter().chain(harder)
}

/// Each piece, with the first report of its loss.
fn mutate(sample: &Sample) -> BTreeMap<String, Option<FaultKind>> {
    let (mutants, mut verdicts) = (Mutants::new(&sample.spec), BTreeMap::new());
    for (problem, blocks) in launches(sample) {
        let mut launch_without = mutants.on(&problem, blocks);
        if let Some(fault) = launch_without("nothing") {
            panic!("{} on {problem}: {fault}", sample.name());
        }
        for piece in mutants.pieces() {
            let verdict: &mut Option<_> = verdicts.entry(format!("{}: {piece}", sample.name())).or_default();
            *verdict = verdict.or_else(|| launch_without(&piece).map(|fault| fault.kind()));
        }
        if verdicts.values().all(Option::is_some) {
            break;
        }
    }
    assert!(!verdicts.is_empty(), "{} has no mutants", sample.name());
    verdicts
}

#[test]
fn every_missing_event_flag_and_barrier_is_reported() {
    // The auto policy only chooses among kernels of the other policies.
    let samples: Vec<_> = catalogue().into_iter().filter(|sample| sample.spec.policy() != PolicyKind::Auto).collect();
    let (mut reports, mut survivors) = (BTreeMap::<String, usize>::new(), Vec::new());
    for (piece, verdict) in samples.iter().flat_map(mutate) {
        match verdict {
            Some(kind) => *reports.entry(kind.to_string()).or_default() += 1,
            None => survivors.push(piece),
        }
    }
    println!("{} mutants of {} kernels were reported: {reports:?}", reports.values().sum::<usize>(), samples.len());
    assert_eq!(survivors, NEVER_NEEDED, "mutants that ran clean");
}
