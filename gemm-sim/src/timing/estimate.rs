//! What the timing model found. Every figure is an estimate, and times are in microseconds.

use crate::hardware::Pipe;
use crate::{Core, Soc};

/// The estimated course of one launch.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub(super) soc: Soc,
    pub(super) total: f64,
    pub(super) launch: f64,
    pub(super) at_peak: f64,
    pub(super) cores: Vec<CoreTime>,
    pub(super) traffic: Traffic,
    pub(super) load_time: [f64; LoadCost::ALL.len()],
    pub(super) timeline: Timeline,
    pub(super) instructions: u64,
}

impl Estimate {
    /// The chip.
    pub fn soc(&self) -> Soc {
        self.soc
    }

    /// The time on the device, launch included. It corresponds to msprof's task duration.
    pub fn total_us(&self) -> f64 {
        self.total
    }

    /// The part of the total that passes before the first instruction.
    pub fn launch_us(&self) -> f64 {
        self.launch
    }

    /// What the launch's Mmads would take if every cube core of the chip ran at its peak.
    pub fn cube_peak_us(&self) -> f64 {
        self.at_peak
    }

    /// The chip's cores that ran a block.
    pub fn cores(&self) -> &[CoreTime] {
        &self.cores
    }

    /// The bytes that the cores read from HBM.
    pub fn hbm_read_bytes(&self) -> u64 {
        self.traffic.hbm_read
    }

    /// The bytes that are written back to HBM, during the launch or after it.
    pub fn hbm_written_bytes(&self) -> u64 {
        self.traffic.hbm_written
    }

    /// How long HBM takes, at its full rate, for the bytes that it moves during the launch.
    pub fn hbm_busy_us(&self) -> f64 {
        1e6 * (self.traffic.hbm_read + self.traffic.written_back) as f64 / self.soc.hbm_bytes_per_second()
    }

    /// The bytes that the cores read and found in L2.
    pub fn l2_read_bytes(&self) -> u64 {
        self.traffic.l2_read
    }

    /// The time that reads of GM spend on one thing, summed over cores.
    pub fn load_us(&self, cost: LoadCost) -> f64 {
        self.load_time[cost as usize]
    }

    /// The pipes' work, if [a timeline](crate::EstimateOptions::timeline) was asked for.
    pub fn timeline(&self) -> &[Span] {
        &self.timeline.spans
    }

    /// Whether the timeline lacks the end of the launch, because it has reached its limit of a million spans.
    pub fn timeline_is_cut(&self) -> bool {
        self.timeline.is_cut
    }

    /// The instructions that the cores issued.
    pub fn instructions(&self) -> u64 {
        self.instructions
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    pub hbm_read: u64,
    pub hbm_written: u64,
    /// The written bytes that reach HBM before the launch ends.
    pub written_back: u64,
    pub l2_read: u64,
}

/// What a read of GM spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LoadCost {
    /// The bytes themselves, at the rate of the core's port.
    Bytes,
    /// Bursts too short to keep the port busy.
    Bursts,
    /// Bursts that do not start on a 512-byte line.
    Misalignment,
    /// Bursts that lie a large power of two apart.
    PitchConflict,
    /// Waiting for lines that L2 lacks.
    Misses,
    /// Sharing L2's bandwidth with other cores.
    L2Bandwidth,
    /// Sharing HBM's bandwidth with other cores.
    HbmBandwidth,
    /// Waiting behind another core that reads the same bytes.
    SameAddress,
}

impl LoadCost {
    pub(super) const ALL: [Self; 8] = {
        use LoadCost::*;
        [Bytes, Bursts, Misalignment, PitchConflict, Misses, L2Bandwidth, HbmBandwidth, SameAddress]
    };

    /// Every cost.
    pub fn all() -> &'static [Self] {
        &Self::ALL
    }
}

/// What one of the chip's cores did.
#[derive(Clone, Copy, Debug)]
pub struct CoreTime {
    pub(super) core: Core,
    pub(super) busy: [f64; Pipe::ALL.len()],
    pub(super) end: f64,
}

impl CoreTime {
    /// The core, named after the first block that it ran.
    pub fn core(&self) -> Core {
        self.core
    }

    /// How long a pipe was occupied. Waiting for a flag does not count; waiting for memory does.
    pub fn busy_us(&self, pipe: Pipe) -> f64 {
        self.busy[pipe as usize]
    }

    /// From the core's first instruction to the end of its last.
    pub fn running_us(&self) -> f64 {
        self.end
    }
}

/// One instruction's time on its pipe, or that of several from one line with no gap between them.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(super) core: Core,
    pub(super) pipe: Pipe,
    pub(super) name: &'static str,
    pub(super) line: u32,
    pub(super) start: f64,
    pub(super) end: f64,
}

impl Span {
    /// The core.
    pub fn core(&self) -> Core {
        self.core
    }

    /// The pipe.
    pub fn pipe(&self) -> Pipe {
        self.pipe
    }

    /// The Ascend C function.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The line of source that calls it.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// When it starts, from the start of the launch.
    pub fn start_us(&self) -> f64 {
        self.start
    }

    /// When the pipe is free again.
    pub fn end_us(&self) -> f64 {
        self.end
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Timeline {
    pub spans: Vec<Span>,
    is_cut: bool,
}

impl Timeline {
    const MOST_SPANS: usize = 1_000_000;

    pub fn push(&mut self, span: Span) {
        let continued = |last: &&mut Span| {
            (last.core, last.pipe, last.line, last.end) == (span.core, span.pipe, span.line, span.start)
        };
        if let Some(last) = self.spans.last_mut().filter(continued) {
            last.end = span.end;
        } else if self.spans.len() < Self::MOST_SPANS {
            self.spans.push(span);
        } else {
            self.is_cut = true;
        }
    }
}
