//! The auto policy's kernels. Each is launched directly, so that none is missed for want of a shape that picks it.

use std::collections::BTreeMap;

use gemm_codegen::{Choice, Plan, Request, Source};
use gemm_dsl::ArchKind;
use gemm_dsl::internal::Value;
use gemm_runtime::check::{Problem, with_planned_values};
use gemm_sim::{Allocation, Compiler, Error, Launch, Memory, Soc};

use crate::mutants::Mutants;

/// A choice may depend on k, which it therefore keeps. The short one lets an operand stay in L1; the next splits; the others
/// get deeper stages, as they are or padded.
const DEPTHS: [usize; 4] = [601, 9001, 4096, 4095];
/// The m and n of problems whose candidates, between them, take in every kernel and every kind of depth.
const CHOSEN_FOR: [[usize; 2]; 3] = [[512, 512], [600, 512], [64, 64]];
/// Large enough for every ring to wrap on so many blocks, whatever the tile. The last leaves stream-K a long tail.
const LAUNCHED_ON: [([usize; 2], u32); 3] = [([700, 600], 2), ([5000, 300], 2), ([3584, 16], 8)];

fn request(blocks: u32, choice: Option<Choice>) -> Request {
    Request { cores: Soc::default().cube_cores(), blocks: Some(blocks), tile: None, choice }
}

/// One for each way to divide L1, and for small, middling and tall tiles: some events and barriers matter only then.
fn choices(source: &Source, unit: usize, k: usize) -> impl Iterator<Item = Choice> {
    let mut kinds = BTreeMap::new();
    for [m, n] in CHOSEN_FOR {
        let gather = |values: &[Value<'_>]| {
            for candidate in source.candidates(values, request(20, None)).unwrap() {
                let settings = *source.frozen(candidate.choice).settings();
                if source.plan(values, request(20, Some(candidate.choice))).unwrap().unit() == unit {
                    let feeds = [settings.a_depth, settings.b_depth, settings.a_stages, settings.b_stages];
                    let tile = settings.l1.unwrap();
                    let size = [tile.m() * tile.n() < 2560, tile.m() == 512];
                    kinds.entry((size, feeds.map(|feed| feed.is_some()))).or_insert(candidate.choice);
                }
            }
        };
        with_planned_values(source.spec(), &Problem::new(m, n, k), gather).unwrap();
    }
    kinds.into_values()
}

fn plan(source: &Source, ([m, n, k], blocks): ([usize; 3], u32), choice: Choice, matrices: &[Allocation]) -> Plan {
    let placed = |values: &[Value<'_>]| {
        let values: Vec<_> =
            values.iter().zip(matrices).map(|(value, at)| Value { address: at.address(), ..*value }).collect();
        source.plan(&values, request(blocks, Some(choice))).unwrap()
    };
    with_planned_values(source.spec(), &Problem::new(m, n, k), placed).unwrap()
}

pub fn mutate(source: &Source, unit: usize) -> Mutants {
    let (kernel, dir) = (&source.units()[unit], tempfile::tempdir().unwrap());
    let mut mutants = Mutants::new(kernel.entry(), kernel.text());
    let soc = Soc::default_for(kernel.arch().spelling()).unwrap();
    let text = gemm_sim::Source::new(mutants.text(), "mutant.cpp", kernel.entry()).soc(soc);
    let program = Compiler::find().unwrap().compile(&text, dir.path()).unwrap();
    let memory = Memory::new().unwrap();
    // No values are computed, so these are never touched.
    let [workspace, matrices @ ..] = [(); 4].map(|()| memory.allocate(1 << 30).unwrap());

    let chosen = DEPTHS.into_iter().flat_map(|k| choices(source, unit, k).map(move |choice| (choice, k)));
    // With equal depths, one operand's flags say all that the other's do. Only Atlas A2's rule gives unequal ones.
    let halved = choices(source, unit, DEPTHS[2]).filter(|_| kernel.arch() != ArchKind::AtlasA2);
    let unequal = halved.flat_map(|choice| [0, 1].map(|side| (choice.with_half_the_depth(side), DEPTHS[2])));
    for (choice, shape) in
        unequal.chain(chosen).flat_map(|(choice, k)| LAUNCHED_ON.map(|([m, n], blocks)| (choice, ([m, n, k], blocks))))
    {
        let mut plan = plan(source, shape, choice, &matrices);
        let blocks = plan.blocks();
        let slots = plan.bind(workspace.address(), Launch::SYNC_ADDRESS);
        let launch = Launch::new(&program, &memory, soc, blocks, slots).values(false);
        let survivors = mutants.survive(|| match launch.run() {
            Ok(report) => report.warnings().first().cloned(),
            Err(Error::Fault(fault)) => Some(fault),
            Err(error) => panic!("{error}"),
        });
        if !survivors {
            break;
        }
    }
    mutants
}
