//! The timing model's figures for Ascend 950. Those that Huawei does not publish are A2's.

use super::{A2, Banks, Timing};
use crate::Fitted;

pub(super) const TIMING: Timing = Timing {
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
    fitted,
    ..A2.timing
};

fn fitted() -> Fitted {
    Fitted::default()
}
