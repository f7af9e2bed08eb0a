//! The timing model's mechanisms, one at a time. How well it matches silicon is scored in `tests/calibration`.

use gemm_sim::{Error, Estimate, EstimateOptions, FaultKind, Launch, LoadCost, Memory, Pipe, Soc};

use crate::support::*;

const MIB: u64 = 1 << 20;

/// The input and the output are a gibibyte each, and never touched.
fn try_estimate(kernel: &Kernel, blocks: u32, variant: u32, options: EstimateOptions) -> Result<Estimate, Error> {
    let memory = Memory::new()?;
    let (input, output) = (memory.allocate(1 << 30)?, memory.allocate(1 << 30)?);
    let slots = [input.address(), output.address(), variant.into(), Launch::SYNC_ADDRESS];
    Launch::new(&kernel.program, &memory, Soc::default(), blocks, &slots).estimate(options)
}

fn estimate(kernel: &Kernel, blocks: u32, variant: u32) -> Estimate {
    try_estimate(kernel, blocks, variant, EstimateOptions::new()).unwrap()
}

fn to_cycles(us: f64) -> f64 {
    us * f64::from(Soc::default().clock_mhz())
}

/// From the first instruction to the end.
fn cycles(estimate: &Estimate) -> f64 {
    to_cycles(estimate.total_us() - estimate.launch_us())
}

#[test]
fn the_cube_runs_at_each_types_rate_on_whole_fractals() {
    let kernel = Kernel::new(
        CUBE,
        "SetHF32Mode(bug == 3);
        for (int step = 0; step < 100; ++step) {
            if (bug == 0) Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64));
            if (bug == 1) Mmad(l0c<int32_t>(), l0a<int8_t>(), l0b<int8_t>(), shape(128, 256, 64));
            if (bug == 2 || bug == 3) Mmad(l0c(), l0a<float>(), l0b<float>(), shape(128, 256, 64));
            if (bug == 4) Mmad(l0c(), l0a(), l0b(), shape(113, 241, 49));
        }
        SetHF32Mode(false);",
    );
    for (variant, each) in (0..).zip([512.0, 256.0, 2048.0, 1024.0, 512.0]) {
        assert_near(cycles(&estimate(&kernel, 1, variant)), 100.0 * (each + 10.0), 0.005);
    }
}

#[test]
fn pipes_overlap_unless_flags_or_a_full_queue_hold_them() {
    let kernel = Kernel::new(
        CUBE,
        "const auto load = [] { LoadData(l0b(), l1(), LoadData2DParams(0, 64, 1, 0, 0, false, 0)); };
        for (int step = 0; step < 320; ++step) {
            if (bug < 2) load();
            if (bug == 1) pass<HardEvent::MTE1_M>();
            Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64));
            if (bug == 1) pass<HardEvent::M_MTE1>();
        }
        for (int step = 0; step < 320 && bug == 2; ++step) load();",
    );
    let per_step = |variant| cycles(&estimate(&kernel, 1, variant)) / 320.0;
    assert_near(per_step(0), 522.0, 0.005);
    assert_near(per_step(1), 522.0 + 52.0 + 260.0 + 39.0, 0.005);
    // The loads issue only once the last 32 Mmads are in the queue.
    assert_near(per_step(2), 0.9 * 522.0 + 260.0, 0.005);
}

#[test]
fn the_unit_flag_overlaps_a_store_with_the_mmads_around_it() {
    let kernel = Kernel::new(
        CUBE,
        "for (int turn = 0; turn < 100; ++turn) {
            Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64, true, bug ? 2 : 0));
            Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64, false, bug ? 3 : 0));
            if (!bug) pass<HardEvent::M_FIX>();
            Fixpipe(gm(out), l0c(), tile(128, 256, bug ? 3 : 0));
            if (!bug) pass<HardEvent::FIX_M>();
        }",
    );
    let (with_events, with_flag) = (estimate(&kernel, 1, 0), estimate(&kernel, 1, 1));
    let busy = |pipe| to_cycles(with_flag.cores()[0].busy_us(pipe));
    assert!(cycles(&with_events) > busy(Pipe::M) + busy(Pipe::Fix));
    assert!((busy(Pipe::Fix)..cycles(&with_events) - busy(Pipe::M)).contains(&cycles(&with_flag)));
}

#[test]
fn l2_holds_its_capacity_and_hbm_is_shared() {
    // Two passes over 4 or 20 MiB for each core.
    let kernel = Kernel::new(
        CUBE,
        "const uint64_t pieces = bug == 1 ? 320 : 64;
        auto source = gm<half>(in + GetBlockIdx() * pieces * 65536);
        if (bug == 2) source.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
        for (uint64_t piece = 0; piece < 2 * pieces; ++piece) DataCopy(l1(), source[piece % pieces * 32768], 32768);",
    );
    let traffic = |estimate: &Estimate| {
        [estimate.hbm_read_bytes(), estimate.l2_read_bytes()].map(|bytes| (bytes + MIB / 2) / MIB)
    };
    let warm = try_estimate(&kernel, 20, 0, EstimateOptions::new().warm(true)).unwrap();
    let [fits, too_large, bypassed] = [0, 1, 2].map(|variant| estimate(&kernel, 20, variant));
    assert_eq!([&warm, &fits, &too_large, &bypassed].map(traffic), [[0, 160], [80, 80], [800, 0], [160, 0]]);

    let rate = |estimate: &Estimate| 1e6 * estimate.hbm_read_bytes() as f64 / estimate.total_us();
    let share = rate(&too_large) / Soc::default().hbm_bytes_per_second();
    assert!((0.95..1.0).contains(&share), "{share}");
    assert!(warm.total_us() < fits.total_us() && fits.total_us() < bypassed.total_us());
}

#[test]
fn reads_pay_for_short_misaligned_crowded_and_shared_bursts() {
    let kernel = Kernel::new(
        CUBE,
        "const int rows = bug == 1 ? 512 : 128, pitch = bug == 2 ? 1279 : bug == 3 ? 16384 : 1280;
        const auto source = gm<half>(in + (bug == 4 ? 0 : GetBlockIdx() << 23));
        DataCopy(l1(), source, Nd2NzParams(1, rows, 32768 / rows, 0, pitch, rows, 1, 0));",
    );
    let warm = |blocks, variant| try_estimate(&kernel, blocks, variant, EstimateOptions::new().warm(true)).unwrap();
    let costs = [LoadCost::Bursts, LoadCost::Misalignment, LoadCost::PitchConflict, LoadCost::SameAddress];
    for (variant, cost) in (1..).zip(costs) {
        let (plain, slow) = (warm(20, 0), warm(20, variant));
        assert!(slow.total_us() > plain.total_us() && slow.load_us(cost) > 3.0 * plain.load_us(cost), "{cost:?}");
    }
    // Crowding is the memory's, so a few cores do not feel it.
    assert_eq!(warm(4, 3).total_us(), warm(4, 0).total_us());
}

#[test]
fn a_lone_core_reads_a_cold_l2_at_about_100_gb_a_second() {
    let kernel = Kernel::new(
        CUBE,
        "for (int piece = 0; piece < 256; ++piece) {
            DataCopy(l1(), gm<half>(in)[piece % 32 * 256 + piece / 32 * 1048576], Nd2NzParams(1, 128, 256, 0, 8192, 128, 1, 0));
        }",
    );
    let found = estimate(&kernel, 1, 0);
    assert_near(found.hbm_read_bytes() as f64 / (found.total_us() - found.launch_us()), 100e3, 0.1);
}

#[test]
fn a_launch_waits_only_for_the_writes_that_l2_cannot_hold() {
    // 1 or 20 MiB from each vector core.
    let kernel = Kernel::new(
        VECTOR,
        "const uint64_t pieces = bug ? 320 : 16;
        for (uint64_t piece = 0; piece < pieces; ++piece) {
            DataCopy(gm<half>(out)[(GetBlockIdx() * pieces + piece) * 32768], ub<half>(), 32768);
        }",
    );
    let (held, spilled) = (estimate(&kernel, 40, 0), estimate(&kernel, 40, 1));
    assert_eq!((held.hbm_written_bytes(), held.hbm_busy_us()), (40 * MIB, 0.0));
    assert_near(cycles(&held), to_cycles(held.cores()[0].running_us()), 1e-9);
    let beyond_l2 = (800 * MIB - Soc::default().l2_bytes()) as f64;
    assert_near(
        spilled.total_us() - spilled.launch_us(),
        1e6 * beyond_l2 / Soc::default().hbm_bytes_per_second(),
        0.01,
    );
}

#[test]
fn each_block_adds_to_a_launch_and_a_mixed_one_adds_more() {
    for (kind, each) in [(CUBE, 0.14), (MIXED, 0.41)] {
        let kernel = Kernel::new(kind, "PipeBarrier<PIPE_ALL>();");
        assert_near(estimate(&kernel, 11, 0).launch_us() - estimate(&kernel, 1, 0).launch_us(), 10.0 * each, 1e-9);
    }
}

/// Huawei's sample counts 1,000 additions of 4,096 floats in ticks of 36 cycles.
#[test]
fn operands_that_meet_in_a_bank_of_ub_cost_what_was_measured() {
    let kernel = Kernel::new(
        VECTOR,
        "const uint32_t places[][3] = {{0, 0x10100, 0x20000}, {0, 0x4000, 0x10000}, {0, 0x10000, 0x14100},
            {0, 0x10100, 0x4000}, {0, 0x10100, 0x4020}, {0, 0x10100, 0x10100}};
        const auto at = [&](int operand) { return LocalTensor<float>(TPosition::VECCALC, places[bug][operand], 4096); };
        for (int step = 0; step < 1000; ++step) Add(at(2), at(0), at(1), 4096);",
    );
    for (variant, ticks) in (0..).zip([2390.0, 4167.0, 4167.0, 2389.0, 3751.0, 2390.0]) {
        assert_near(cycles(&estimate(&kernel, 1, variant)), 36.0 * ticks, 0.005);
    }
}

#[test]
fn cores_that_read_past_l2_are_faster_staggered_than_together() {
    let kernel = Kernel::new(
        CUBE,
        "auto source = gm<half>(in);
        source.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
        for (int piece = 0; piece < 200; ++piece) {
            const int row = (piece + bug * 10 * GetBlockIdx()) % 200 * 128;
            DataCopy(l1(), source[row * 64], Nd2NzParams(1, 128, 64, 0, 64, 128, 1, 0));
        }",
    );
    let (together, staggered) = (estimate(&kernel, 20, 0), estimate(&kernel, 20, 1));
    assert!(staggered.total_us() < 0.95 * together.total_us(), "{} {}", staggered.total_us(), together.total_us());
}

#[test]
fn a_cross_core_wait_lasts_until_the_setters_work_is_done() {
    let kernel = Kernel::new(
        MIXED,
        "if ASCEND_IS_AIC {
            for (int step = 0; step < 100; ++step) Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64));
            if (bug == 1) CrossCoreSetFlag<2, PIPE_M>(0);
        } else {
            if (bug) CrossCoreWaitFlag(0);
            for (int step = 0; step < 100; ++step) Exp(ub(), ub(), 8192);
        }",
    );
    assert_near(cycles(&estimate(&kernel, 3, 0)), 52_200.0, 0.01);
    assert_near(cycles(&estimate(&kernel, 3, 1)), 52_200.0 + 100.0 * (256.0 + 22.0), 0.01);
    let stuck = try_estimate(&kernel, 3, 2, EstimateOptions::new());
    assert!(matches!(stuck, Err(Error::Fault(fault)) if fault.kind() == FaultKind::Deadlock));
}

#[test]
fn a_wait_may_come_before_its_set_but_not_without_one() {
    let kernel = Kernel::new(
        VECTOR,
        "if (bug) WaitFlag<HardEvent::MTE2_V>(0);
        if (bug) Exp(ub(), ub(), 8192);
        DataCopy(ub(), gm(in), 8192);
        if (bug < 2) SetFlag<HardEvent::MTE2_V>(0);
        if (!bug) WaitFlag<HardEvent::MTE2_V>(0);
        if (!bug) Exp(ub(), ub(), 8192);",
    );
    assert_near(cycles(&estimate(&kernel, 1, 1)), cycles(&estimate(&kernel, 1, 0)), 0.01);
    let stuck = try_estimate(&kernel, 1, 2, EstimateOptions::new());
    assert!(matches!(stuck, Err(Error::Fault(fault)) if fault.kind() == FaultKind::Deadlock));
}

#[test]
fn blocks_beyond_the_chips_cores_wait_their_turn() {
    let kernel = Kernel::new(CUBE, "for (int i = 0; i < 400; ++i) Mmad(l0c(), l0a(), l0b(), shape(128, 256, 64));");
    let one = cycles(&estimate(&kernel, 1, 0));
    for (blocks, waves) in [(20, 1.0), (21, 2.0), (60, 3.0)] {
        assert_near(cycles(&estimate(&kernel, blocks, 0)), waves * one, 0.005);
    }
}
