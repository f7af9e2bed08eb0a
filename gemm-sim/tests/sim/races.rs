//! The race checks beyond the traps: exact byte ranges, waits that come first, all-core barriers, long histories.

use gemm_sim::FaultKind::*;
use gemm_sim::{Launch, Memory, Region, Soc};

use crate::support::*;

#[test]
fn interleaved_rows_do_not_race() {
    let kernel = Kernel::new(
        VECTOR,
        "Duplicate(ub<int16_t>(), int16_t(GetBlockIdx()), 1024);
        drain();
        DataCopyPad(gm<int8_t>(out + 3 * GetBlockIdx()), ub<int8_t>(), {50, 3 + bug, 0, 117 - bug, 0});",
    )
    .blocks(40);
    assert_eq!(kernel.passes(0).output::<u8>(126)[117..], [39, 0, 39, 0, 0, 0, 1, 0, 1]);
    let fault = kernel.fails(1, Race, "50 rows of 4 bytes, 120 apart");
    assert_eq!(fault.core().to_string(), "vector core 1");
}

#[test]
fn a_wait_may_be_issued_before_its_set() {
    let kernel = Kernel::new(
        VECTOR,
        "WaitFlag<HardEvent::MTE2_MTE3>(0);
        DataCopy(gm(out), ub(), 8);
        if (bug == 1) drain();
        if (bug == 2) SetFlag<HardEvent::MTE2_MTE3>(0);
        DataCopy(ub(), gm(in), 8);
        if (bug != 2) SetFlag<HardEvent::MTE2_MTE3>(0);",
    )
    .input(&ramp(8));
    assert_eq!(kernel.passes(0).output::<f32>(8), ramp(8));
    kernel.fails(1, Deadlock, "MTE2_MTE3");
    kernel.fails(2, Race, "UB");
}

#[test]
fn order_is_transitive_but_needs_the_right_direction() {
    let kernel = Kernel::new(
        VECTOR,
        "DataCopy(ub(), gm(in), 8);
        if (bug == 1) pass<HardEvent::V_MTE3>();
        pass<HardEvent::MTE2_V>();
        if (bug == 0) pass<HardEvent::V_MTE3>();
        if (bug == 2) pass<HardEvent::MTE3_MTE2>();
        DataCopy(gm(out), ub(), 8);",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "MTE2_MTE3");
    kernel.fails(2, Race, "MTE2_MTE3");
}

#[test]
fn an_old_access_is_not_forgotten() {
    let kernel = Kernel::new(
        VECTOR,
        "for (int step = 0; step < 20000; ++step) {
            Duplicate(ub(step ? 32 + step % 500 * 32 : 0), 0.0f, 8);
            PipeBarrier<PIPE_V>();
            if (step == 0 && !bug) pass<HardEvent::V_MTE3>();
        }
        DataCopy(gm(out), ub(), 8);",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "V_MTE3");
}

#[test]
fn a_workspace_slot_is_not_rewritten_until_both_readers_are_done() {
    let kernel = Kernel::new(
        MIXED,
        "if ASCEND_IS_AIC ones();
        for (int step = 0; step < 3; ++step) {
            if ASCEND_IS_AIC {
                product(out, shape(16, 16, 16));
                CrossCoreSetFlag<2, PIPE_FIX>(0);
                CrossCoreWaitFlag(1);
            } else {
                CrossCoreWaitFlag(0);
                const bool early = bug && GetSubBlockIdx() == 1;
                if (early) CrossCoreSetFlag<2, PIPE_MTE2>(1);
                DataCopy(ub(512 * step), gm(out + 512 * GetSubBlockIdx()), 128);
                if (!early) CrossCoreSetFlag<2, PIPE_MTE2>(1);
            }
        }",
    );
    kernel.passes(0);
    kernel.fails(1, Race, "on vector core 1");
}

#[test]
fn barriers_join_a_pair_a_kind_or_every_core() {
    // Each vector core stores a block. The next block's cube core and the core's own partner read it.
    let kernel = Kernel::new(
        MIXED,
        "const auto blockOf = [&](int core) { return gm(out)[8 * (core % (2 * GetBlockNum()))]; };
        if ASCEND_IS_AIV {
            Duplicate(ub(), 1.0f, 8);
            drain();
            DataCopy(blockOf(GetBlockIdx()), ub(), 8);
            CrossCoreSetFlag<1, PIPE_MTE3>(0);
            CrossCoreWaitFlag(0);
            DataCopy(ub(32), blockOf(GetBlockIdx() ^ (bug == 1 ? 2 : 1)), 8);
            if (bug == 2) SyncAll();
        }
        if (bug != 2) SyncAll<false>();
        if ASCEND_IS_AIC DataCopy(l1<float>(), blockOf(2 * GetBlockIdx() + 2), 8);",
    )
    .blocks(20);
    kernel.passes(0);
    kernel.fails(1, Race, "GM");
    kernel.fails(2, Race, "on cube core");
    kernel.blocks(24).fails(0, CrossCore, "only 20 at a time");
}

#[test]
fn the_checks_take_work_in_step_with_the_tiles() {
    // Each core stores to a row of narrow tiles, each of which is an output of its own. Then all cores add to them all.
    let kernel = Kernel::new(
        "MIX_AIV_1_0",
        "Duplicate(ub(), 1.0f, 64);
        drain();
        const auto store = [&](uint32_t tile) { DataCopyPad(gm(out + 32 * tile), ub(), {4, 32, 0, 32 * (bug - 1), 0}); };
        for (uint32_t tile = GetBlockIdx(); tile < bug; tile += GetBlockNum()) store(tile);
        SyncAll();
        SetAtomicAdd<float>();
        for (uint32_t tile = 0; tile < bug; ++tile) store(tile);
        SetAtomicNone();",
    );
    let comparisons = |tiles: u64| {
        let memory = Memory::new().unwrap();
        let out = memory.allocate(4 * 32 * tiles).unwrap();
        let outputs: Vec<_> =
            (0..tiles).map(|tile| Region::strided(out.address() + 32 * tile, 32, 4, 32 * tiles)).collect();
        let slots = [0, out.address(), tiles, Launch::SYNC_ADDRESS];
        Launch::new(&kernel.program, &memory, Soc::default(), 8, &slots).writable(&outputs).run().unwrap().comparisons()
    };
    let (few, many) = (comparisons(100), comparisons(1000));
    assert!(few >= 800 && many <= 11 * few, "{few} and {many}");
}
