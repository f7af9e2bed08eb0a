//! The timing model's figures for Ascend 950. Those that Huawei does not publish are A2's.

use super::{A2, Banks, Timing};
use crate::timing::{Calibration, Fitted, Requests, calibration};

pub(super) const TIMING: Timing = Timing {
    mmad_gap: 9.0,
    mmad_latency: 83.0,
    l0a_rate: 256.0,
    l0b_rate: 256.0,
    scale_rate: 32.0,
    other_rate: 128.0,
    // Each call waits for the one before it, as on A2 after a barrier.
    vector_gap: A2.timing.vector_gap + A2.timing.vector_latency,
    vector_latency: 0.0,
    // Operands pass through registers, and no cost of a conflict is known.
    ub_banks: Banks { read_conflict: 0.0, write_conflict: 0.0, ..A2.timing.ub_banks },
    vector_rate: 256.0,
    slow_function_rate: 16.0,
    has_slow_reciprocals: true,
    l2_bytes_per_second: 5.2e12,
    // It does not leave the block, so it is taken to be as quick as a move inside a core.
    single_flag_cycles: A2.timing.on_chip_latency,
    requests: Requests::Sectors,
    // Rows of 128 bytes were measured to take 29% longer than rows of 512.
    line_visit_bytes: 55.0,
    calibration: CALIBRATION,
    ..A2.timing
};

const ON_A2: Fitted = A2.timing.calibration.shipped;

const CALIBRATION: Calibration = calibration! {
    free {
        // 32 cores were measured to read L2 at 5.2 TB/s, which allows no more.
        request_cycles = 1.3, prior 1.3 in 1.0 to 1.3;
        split_write = 2.078, prior 2.0 in 0.0 to 8.0;
        // With HBM far from busy, cores were measured to load 2 MiB that L2 lacked in 16.8 us, which allows no more.
        miss_ns = 1.7, prior 1.6 in 0.0 to 1.7;
        launch_us = 1.141, prior 1.3 in 0.4 to 4.0;
        block_us = 0.056, prior 0.07 in 0.0 to 0.3;
        mixed_block_us = 0.021, prior 0.03 in 0.0 to 0.3;
    }
    fixed {
        store_rate = 80.0;
        vector_request_cycles = 2.0;
        split_read = 1.0;
        // What short and misaligned bursts cost at HBM is in `line_visit_bytes`.
        split_miss_ns = 0.0;
        run_ns = 0.0;
        // Rows 16 KiB apart were measured to load as fast as L2 allows.
        pitch_conflict = 0.0;
        // Cores that read in one order were measured to take 97% longer than HBM needs.
        same_address_ns = 0.156;
        transfer_gap = ON_A2.transfer_gap;
        loaded_miss = ON_A2.loaded_miss;
        l2_latency_ns = ON_A2.l2_latency_ns;
        hbm_latency_ns = ON_A2.hbm_latency_ns;
        issue_cycles = ON_A2.issue_cycles;
        halved_slowdown = 1.0;
    }
};
