//! The model's constants besides those in `arch`. `docs/time-estimates.md` gives the source of each.

/// The instructions that a pipe can hold before it stalls the scalar unit.
pub(super) const QUEUE_DEPTH: usize = 32;

/// Bytes of an L2 line, which is also the longest request.
pub(super) const LINE: u64 = 512;
/// The lines in each of L2's sets.
pub(super) const L2_WAYS: u32 = 16;
/// Bytes of the shortest request.
pub(super) const SECTOR: u64 = 128;

/// How a core's port cuts a burst into requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Requests {
    /// Into pieces no longer than its start is aligned, from a line down to a sector.
    ByAlignment,
    /// One for each sector that it touches.
    Sectors,
}

impl Requests {
    /// The bytes that a miss brings into L2.
    pub(super) fn fill(self) -> u64 {
        match self {
            Self::ByAlignment => LINE,
            Self::Sectors => SECTOR,
        }
    }
}

/// The parameters that can be fitted to measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fitted {
    /// Cycles for each request with which a cube core reads or writes GM.
    pub request_cycles: f64,
    /// The same for a vector core.
    pub vector_request_cycles: f64,
    /// What each further request of a misaligned read costs, as a share of that.
    pub split_read: f64,
    /// The same for a write.
    pub split_write: f64,
    /// Nanoseconds more for such a request of a read, if it misses L2.
    pub split_miss_ns: f64,
    /// Cycles between two transfers of one pipe.
    pub transfer_gap: f64,
    /// Nanoseconds that a line which misses L2 holds up one core's transfer.
    pub miss_ns: f64,
    /// Nanoseconds more for each separate run of addresses that such lines form.
    pub run_ns: f64,
    /// The share by which the costs of a miss grow while HBM is busy with other cores.
    pub loaded_miss: f64,
    /// The share by which 512-byte bursts slow L2 and HBM down when they are a multiple of 16 KiB apart.
    pub pitch_conflict: f64,
    /// Nanoseconds between two cores' requests for one address.
    pub same_address_ns: f64,
    /// Nanoseconds for a round trip to L2, which is also what a cross-core flag takes.
    pub l2_latency_ns: f64,
    /// Nanoseconds more for one to HBM.
    pub hbm_latency_ns: f64,
    /// Scalar cycles for each instruction issued, with the arithmetic that leads to it.
    pub issue_cycles: f64,
    /// Microseconds that any launch takes before its first instruction.
    pub launch_us: f64,
    /// How many times as long a core's transfers take on a chip with half the memory system.
    pub halved_slowdown: f64,
    /// Bytes per cycle from a cube core to L2.
    pub store_rate: f64,
    /// Microseconds that each block adds to a launch.
    pub block_us: f64,
    /// And what it adds more if it has both kinds of core.
    pub mixed_block_us: f64,
}

/// What a fit knows of a parameter before it sees a measurement.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its field in [`Fitted`].
    pub name: &'static str,
    /// That field.
    pub field: fn(&mut Fitted) -> &mut f64,
    /// A round figure from a source.
    pub prior: f64,
    /// The lower bound.
    pub least: f64,
    /// The upper bound.
    pub most: f64,
}

/// One architecture's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    /// What estimates use.
    pub shipped: Fitted,
    /// Those that its measurements are enough to decide.
    pub free: &'static [Parameter],
}

impl Calibration {
    /// With other values for the free parameters, in their order.
    pub fn with(&self, values: &[f64]) -> Fitted {
        let mut fitted = self.shipped;
        self.free.iter().zip(values).for_each(|(parameter, &value)| *(parameter.field)(&mut fitted) = value);
        fitted
    }
}

macro_rules! calibration {
    (
        free { $($name:ident = $value:literal, prior $prior:literal in $least:literal to $most:literal;)* }
        fixed { $($fixed:ident = $figure:expr;)* }
    ) => {
        $crate::timing::Calibration {
            shipped: $crate::timing::Fitted { $($name: $value,)* $($fixed: $figure,)* },
            free: &[$($crate::timing::Parameter {
                name: stringify!($name),
                field: |fitted| &mut fitted.$name,
                prior: $prior,
                least: $least,
                most: $most,
            }),*],
        }
    };
}
pub(crate) use calibration;
