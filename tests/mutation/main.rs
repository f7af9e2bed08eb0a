//! Takes each piece of synchronisation out of each kernel in turn, and expects the simulator to report it. This shows
//! that the checker sees what it should, and that these kernels carry nothing needless.
//!
//! `cargo test --test mutation -- --nocapture` prints the counts. `ASCEND_GEMM_MUTATE=a,b` takes only the samples
//! with such a word in their names.

mod auto;
mod mutants;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

use gemm_dsl::{PolicyKind, Tile};
use gemm_runtime::check::{Case, Fill, Problem};
use gemm_runtime::internal::{Sample, catalogue};
use gemm_runtime::{Device, LaunchOptions, LoadOptions, SimulatorOptions};

use crate::mutants::Mutants;

/// Shapes and block counts for pieces that guard a reuse which the sample's own problem does not bring about.
const HARDER: [([usize; 3], u32); 12] = [
    ([400, 600, 20], 2),
    ([16, 16, 9000], 1),
    ([70, 150, 300], 1),
    ([1400, 70, 20], 2),
    ([96, 64, 700], 4),
    ([32, 64, 700], 4),
    ([512, 160, 700], 6),
    ([6000, 70, 20], 2),
    ([6000, 70, 0], 1),
    ([3, 9000, 20], 2),
    ([3, 9000, 300], 1),
    ([700, 330, 1500], 1),
];

/// The pieces whose loss no launch here shows. The generator puts a barrier between any two phases that take their buffers
/// from one memory, before it knows where those will lie. And a prologue's flag follows that for the copy of MX scales.
const SPARE: [&str; 3] = ["digits_in_groups_950: barrier", "mxfp4_chained: cross-core flag 3", "w4a4_950: barrier"];

/// The catalogue, with some other tiles. Only a tall one gives a vector core enough of stream-K's tail to reuse a buffer,
/// and only a large one on Ascend 950 crowds UB so that the epilogue's buffers lie on those of another phase.
fn samples() -> impl Iterator<Item = Sample> {
    let words = std::env::var("ASCEND_GEMM_MUTATE").unwrap_or_default();
    let is_wanted = move |sample: &Sample| words.split(',').any(|word| sample.name().contains(word));
    catalogue().into_iter().filter(is_wanted).map(|sample| match sample.name() {
        "stream_k" | "stream_k_950" => {
            Sample { spec: sample.spec.with_l1(Tile::new(512, 32, 64)).with_l0(Tile::new(512, 32, 32)), ..sample }
        }
        "fp8_blocks_chained" => {
            Sample { spec: sample.spec.with_l1(Tile::new(128, 256, 128)).with_l0(Tile::new(128, 256, 64)), ..sample }
        }
        _ => sample,
    })
}

/// The sample's own launch, and then the harder ones.
fn launches(sample: &Sample) -> impl Iterator<Item = (Problem, Option<u32>)> {
    let harder = HARDER.into_iter().map(|([m, n, k], blocks)| {
        let (problem, grouped) = (Problem::new(m, n, k), sample.problem.groups().is_some());
        (if grouped { problem.with_groups(&[1, 0, m as u64 - 1]) } else { problem }, sample.blocks.and(Some(blocks)))
    });
    [(sample.problem.clone(), sample.blocks)].into_iter().chain(harder)
}

fn mutate(sample: &Sample) -> Vec<Mutants> {
    let source = gemm_codegen::generate(&sample.spec).unwrap();
    if sample.spec.policy() == PolicyKind::Auto {
        return (0..source.units().len()).map(|unit| auto::mutate(&source, unit)).collect();
    }
    let mut mutants = Mutants::new(sample.name(), &source.to_string());
    let device =
        Device::simulator_with(SimulatorOptions::new().arch(sample.spec.arch()).values(false).deny_warnings(true))
            .unwrap();
    let kernel = device.load_with(&sample.spec, &LoadOptions::new().source("mutant.cpp", mutants.text())).unwrap();
    let stream = device.stream().unwrap();
    for (problem, blocks) in launches(sample) {
        let case = Case::new(&sample.spec, &problem, Fill::WholeNumbers, 0).unwrap();
        let mut operands = case.upload(&stream).unwrap();
        let survivors = mutants.survive(|| {
            operands.launch(&stream, &kernel, LaunchOptions::new().blocks(blocks)).unwrap();
            let error = stream.synchronize().err()?;
            Some(error.fault().unwrap_or_else(|| panic!("{error}")).clone())
        });
        if !survivors {
            break;
        }
    }
    vec![mutants]
}

#[test]
fn every_missing_event_flag_and_barrier_is_reported() {
    let queue = Mutex::new(samples());
    let next = || queue.lock().unwrap().next();
    let work = || std::iter::from_fn(next).flat_map(|sample| mutate(&sample)).collect::<Vec<_>>();
    let kernels: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(kernels.iter().all(|kernel| !kernel.verdicts.is_empty()), "a kernel was never launched");
    let (mut reports, mut survivors) = (BTreeMap::<String, usize>::new(), Vec::new());
    for (piece, verdict) in kernels.iter().flat_map(|kernel| &kernel.verdicts) {
        match verdict {
            Some(kind) => *reports.entry(kind.to_string()).or_default() += 1,
            None => survivors.push(piece),
        }
    }
    println!("{} mutants of {} kernels were reported: {reports:?}", reports.values().sum::<usize>(), kernels.len());
    survivors.sort();
    let spare =
        SPARE.into_iter().filter(|piece| samples().any(|sample| piece.starts_with(&format!("{}:", sample.name()))));
    let found = survivors.iter().map(|piece| piece.split_once(" on line").map_or(piece.as_str(), |(piece, _)| piece));
    assert!(found.eq(spare), "these mutants ran clean: {survivors:#?}");
}
