//! The model's constants besides those in `arch`. `docs/time-estimates.md` gives the source of each.

/// The instructions that a pipe can hold before it stalls the scalar unit.
pub(super) const QUEUE_DEPTH: usize = 32;

/// Bytes of an L2 line, which is also the longest request.
pub(super) const LINE: u64 = 512;
/// The lines in each of L2's sets.
pub(super) const L2_WAYS: u32 = 16;
/// Bytes of the shortest request.
pub(super) const SECTOR: u64 = 128;

/// What a fit knows of a parameter before it sees a measurement.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its field in [`Fitted`].
    pub name: &'static str,
    /// A round figure from a source.
    pub prior: f64,
    /// The lower bound.
    pub least: f64,
    /// The upper bound.
    pub most: f64,
}

macro_rules! fitted {
    ($($(#[$doc:meta])* $name:ident = $value:literal, prior $prior:literal in $least:literal to $most:literal;)*) => {
        /// The parameters that are fitted to measurements.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Fitted {
            $($(#[$doc])* pub $name: f64,)*
        }

        const COUNT: usize = [$($value),*].len();

        impl Fitted {
            /// In the order of the fields.
            pub const PARAMETERS: [Parameter; COUNT] =
                [$(Parameter { name: stringify!($name), prior: $prior, least: $least, most: $most }),*];

            /// From values in the order of the fields.
            pub fn from_values([$($name),*]: [f64; COUNT]) -> Self {
                Self { $($name),* }
            }
        }

        impl Default for Fitted {
            fn default() -> Self {
                Self { $($name: $value),* }
            }
        }
    };
}

fitted! {
    /// Cycles for each request with which a cube core reads or writes GM.
    request_cycles = 4.708, prior 3.7 in 0.0 to 20.0;
    /// The same for a vector core.
    vector_request_cycles = 8.388, prior 7.4 in 0.0 to 40.0;
    /// What each further request of a misaligned read costs, as a share of that.
    split_read = 0.821, prior 1.0 in 0.0 to 4.0;
    /// The same for a write.
    split_write = 3.256, prior 2.0 in 0.0 to 8.0;
    /// Nanoseconds more for such a request of a read, if it misses L2.
    split_miss_ns = 1.002, prior 0.9 in 0.0 to 10.0;
    /// Cycles between two transfers of one pipe.
    transfer_gap = 11.417, prior 12.0 in 0.0 to 200.0;
    /// Nanoseconds that a line which misses L2 holds up one core's transfer.
    miss_ns = 1.7, prior 1.6 in 0.0 to 1.7;
    /// Nanoseconds more for each separate run of addresses that such lines form.
    run_ns = 1.0, prior 0.9 in 0.0 to 1.0;
    /// The share by which the costs of a miss grow while HBM is busy with other cores.
    loaded_miss = 0.689, prior 0.6 in 0.0 to 4.0;
    /// The share by which 512-byte bursts slow L2 and HBM down when they are a multiple of 16 KiB apart.
    pitch_conflict = 0.402, prior 0.3 in 0.0 to 2.0;
    /// Nanoseconds between two cores' requests for one address.
    same_address_ns = 0.233, prior 0.23 in 0.0 to 5.0;
    /// Nanoseconds for a round trip to L2, which is also what a cross-core flag takes.
    l2_latency_ns = 318.609, prior 200.0 in 50.0 to 1000.0;
    /// Nanoseconds more for one to HBM.
    hbm_latency_ns = 159.398, prior 200.0 in 50.0 to 1000.0;
    /// Scalar cycles for each instruction issued, with the arithmetic that leads to it.
    issue_cycles = 4.108, prior 4.0 in 1.0 to 20.0;
    /// Microseconds that any launch takes before its first instruction.
    launch_us = 1.286, prior 0.8 in 0.4 to 1.4;
    /// How many times as long a core's transfers take on a chip with half the memory system.
    halved_slowdown = 2.115, prior 2.0 in 1.0 to 3.0;
}
