//! The model's constants. `docs/time-estimates.md` gives the source of each.

/// Cube MACs per cycle on 16-bit inputs: one pair of fractals.
pub(super) const HALF_MACS: f64 = 4096.0;
/// Cycles that a pipelined Mmad adds to its arithmetic.
pub(super) const MMAD_GAP: f64 = 10.0;
/// Cycles from an Mmad's last step to its result.
pub(super) const MMAD_LATENCY: f64 = 52.0;
/// Bytes per cycle from L1.
pub(super) const L0A_RATE: f64 = 256.0;
pub(super) const L0B_RATE: f64 = 128.0;
/// Cycles that an MTE1 or vector instruction adds to its work.
pub(super) const ON_CHIP_GAP: f64 = 4.0;
/// Cycles from an MTE1 or vector instruction's last step to its result.
pub(super) const ON_CHIP_LATENCY: f64 = 39.0;
/// Bytes per cycle that the vector unit produces.
pub(super) const VECTOR_RATE: f64 = 256.0;
/// Elements per cycle of Exp, Div and Sqrt.
pub(super) const SLOW_FUNCTION_RATE: f64 = 32.0;
/// Cycles for each repeat of a reduction.
pub(super) const REDUCTION_CYCLES: f64 = 7.0;

/// Scalar cycles to issue an instruction.
pub(super) const ISSUE_CYCLES: f64 = 4.0;
/// The instructions that a pipe can hold before it stalls the scalar unit.
pub(super) const QUEUE_DEPTH: usize = 32;

/// Bytes of an L2 line, which is also the longest request.
pub(super) const LINE: u64 = 512;
/// The lines in each of L2's sets.
pub(super) const L2_WAYS: u32 = 16;
/// Bytes of the shortest request.
pub(super) const SECTOR: u64 = 128;
/// Bytes per cycle between L2 and one core.
pub(super) const CUBE_READ_RATE: f64 = 128.0;
pub(super) const CUBE_WRITE_RATE: f64 = 68.0;
pub(super) const VECTOR_PORT_RATE: f64 = 64.0;
/// The fewest cycles that a GM transfer occupies its pipe.
pub(super) const SHORTEST_TRANSFER: f64 = 20.0;
/// Nanoseconds for a round trip to L2, which is also what a cross-core flag takes.
pub(super) const L2_LATENCY_NS: f64 = 110.0;
/// Nanoseconds for a round trip to HBM.
pub(super) const HBM_LATENCY_NS: f64 = 300.0;
/// Microseconds that any launch takes before its first instruction.
pub(super) const LAUNCH_US: f64 = 3.0;
/// Microseconds that each block adds to that.
pub(super) const BLOCK_LAUNCH_US: f64 = 0.14;

/// The parameters that are fitted to measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fitted {
    /// The fewest cycles that a burst of a GM transfer takes.
    pub burst_cycles: f64,
    /// Nanoseconds that a line which misses L2 holds up one core's transfer.
    pub miss_ns: f64,
    /// Nanoseconds more for each separate run of addresses that such lines form.
    pub run_ns: f64,
    /// The share by which 512-byte bursts slow down when they are a multiple of 16 KiB apart.
    pub pitch_conflict: f64,
    /// Cycles for each 512 bytes of bursts that are not aligned to 32 bytes.
    pub misaligned_cycles: f64,
    /// Nanoseconds between two cores' requests for one address.
    pub same_address_ns: f64,
    /// Microseconds that a launch takes longer if it starts both kinds of core.
    pub mixed_launch_us: f64,
}

impl Default for Fitted {
    fn default() -> Self {
        Self {
            burst_cycles: 3.713,
            miss_ns: 1.801,
            run_ns: 1.946,
            pitch_conflict: 0.251,
            misaligned_cycles: 25.531,
            same_address_ns: 0.232,
            mixed_launch_us: 5.0,
        }
    }
}
