//! The timing model's figures for Atlas A2.

use super::{Banks, Timing};
use crate::timing::{Calibration, Requests, calibration};

pub(super) const TIMING: Timing = Timing {
    mmad_gap: 10.0,
    mmad_latency: 52.0,
    l0a_rate: 256.0,
    l0b_rate: 128.0,
    // It has no scales, and its other memories are taken to match L0B.
    scale_rate: 128.0,
    other_rate: 128.0,
    on_chip_gap: 4.0,
    on_chip_latency: 39.0,
    vector_gap: 22.0,
    vector_latency: 11.0,
    ub_banks: Banks { span: 64 << 10, read_conflict: 1.0, write_conflict: 0.77 },
    vector_rate: 256.0,
    slow_function_rate: 32.0,
    has_slow_reciprocals: false,
    reduction_cycles: 7.0,
    gather_rate: 5.0,
    block_gather_rate: 2.625,
    sort_rate: 2.0,
    cube_read_rate: 128.0,
    vector_port_rate: 64.0,
    // Huawei's nominal figure. 5.0 TB/s was measured into L1.
    l2_bytes_per_second: 5.2e12,
    requests: Requests::ByAlignment,
    line_visit_bytes: 0.0,
    single_flag_cycles: 0.0,
    calibration: CALIBRATION,
};

const CALIBRATION: Calibration = calibration! {
    free {
        request_cycles = 4.708, prior 3.7 in 0.0 to 20.0;
        vector_request_cycles = 8.388, prior 7.4 in 0.0 to 40.0;
        split_read = 0.821, prior 1.0 in 0.0 to 4.0;
        split_write = 3.256, prior 2.0 in 0.0 to 8.0;
        split_miss_ns = 1.002, prior 0.9 in 0.0 to 10.0;
        transfer_gap = 11.417, prior 12.0 in 0.0 to 200.0;
        miss_ns = 1.7, prior 1.6 in 0.0 to 1.7;
        run_ns = 1.0, prior 0.9 in 0.0 to 1.0;
        loaded_miss = 0.689, prior 0.6 in 0.0 to 4.0;
        pitch_conflict = 0.402, prior 0.3 in 0.0 to 2.0;
        same_address_ns = 0.233, prior 0.23 in 0.0 to 5.0;
        l2_latency_ns = 318.609, prior 200.0 in 50.0 to 1000.0;
        hbm_latency_ns = 159.398, prior 200.0 in 50.0 to 1000.0;
        issue_cycles = 4.108, prior 4.0 in 1.0 to 20.0;
        launch_us = 1.286, prior 0.8 in 0.4 to 1.4;
        halved_slowdown = 2.115, prior 2.0 in 1.0 to 3.0;
    }
    fixed {
        store_rate = 68.0;
        block_us = 0.14;
        mixed_block_us = 0.27;
    }
};
