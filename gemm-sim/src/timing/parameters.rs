//! The model's constants besides those in `arch`. `docs/time-estimates.md` gives the source of each.

/// The instructions that a pipe can hold before it stalls the scalar unit.
pub(super) const QUEUE_DEPTH: usize = 32;

/// Bytes of an L2 line, which is also the longest request.
pub(super) const LINE: u64 = 512;
/// The lines in each of L2's sets.
pub(super) const L2_WAYS: u32 = 16;
/// Bytes of the shortest request.
pub(super) const SECTOR: u64 = 128;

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
