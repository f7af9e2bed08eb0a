//! Host threads that meet in device memory: a launch's workers, other launches, and copies.

use std::thread;

use gemm_sim::{Launch, Memory, Soc};

use crate::support::*;

#[test]
fn racing_cores_give_the_same_bits_on_any_number_of_threads() {
    // Core 0 comes first in order, but last in time if it has a thread of its own.
    let kernel = Kernel::new(
        VECTOR,
        "for (int step = 0; step < (GetBlockIdx() ? 1 : 2000); ++step) Duplicate(ub(), GetBlockIdx() + 1.0f, 8192);
        if (bug == 1 && GetBlockIdx() == 0) DataCopy(ub(), gm(in), 8);
        DataCopy(gm(bug == 1 && GetBlockIdx() == 1 ? in : out), ub(), 8);",
    )
    .blocks(2);
    for (bug, expected) in [(0, 2.0), (1, 0.0)] {
        for threads in [1, 2, 8] {
            let run = kernel.launch(bug, |launch| launch.hazards(false).threads(threads)).unwrap();
            assert_eq!(run.output::<f32>(8), [expected; 8], "bug {bug} on {threads} threads");
        }
    }
}

#[test]
fn launches_and_copies_at_once_never_see_half_of_each_other() {
    const BYTES: usize = 1 << 16;
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub<uint32_t>(), bug, 1 << 14);
        for (int step = 0; step < 40000; ++step) {
            drain();
            DataCopy(gm<uint32_t>(out), ub<uint32_t>(), {64, 32, 0, 0});
        }",
    );
    let memory = Memory::new().unwrap();
    let out = memory.allocate(BYTES as u64).unwrap();
    out.zero(0, out.size()).unwrap();
    let run = |byte: u64| {
        let slots = [0, out.address(), byte * 0x0101_0101, Launch::SYNC_ADDRESS];
        Launch::new(&kernel.program, &memory, Soc::default(), 1, &slots).run().unwrap();
    };
    thread::scope(|scope| {
        let launches = [1, 2].map(|byte| scope.spawn(move || run(byte)));
        let mut seen = vec![0; BYTES];
        while !launches.iter().all(|launch| launch.is_finished()) {
            out.write(0, &[3; BYTES]).unwrap();
            // This grows the memory's mapping under the launches, and may move it.
            memory.allocate(1 << 24).unwrap().write(0, &[4]).unwrap();
            out.read(0, &mut seen).unwrap();
            assert!(seen == [seen[0]; BYTES], "a store was torn");
        }
    });
}
