//! Names what limits a launch, and what to try next.

use super::{CoreKind, LoadCost, Pipe, Profile};

/// A resource that is in use for this share of the time after the launch is taken to be saturated.
const SATURATED: f64 = 0.85;
/// Below this balance, or this share for the busiest pipe, the idle time matters more than any pipe's rate.
const SLACK: f64 = 0.7;

/// What limits a launch most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bottleneck {
    /// Starting the kernel takes longer than running it.
    Launch,
    /// HBM's bandwidth.
    Hbm,
    /// Cores have no work, or end long before others.
    IdleCores,
    /// The cube's rate.
    Cube,
    /// Reading the operands from GM.
    Loads,
    /// Moving the operands from L1 to L0.
    L0Loads,
    /// Writing the results from L0C.
    Stores,
    /// The vector cores' arithmetic or copies.
    Vector,
    /// Issuing instructions.
    Scalar,
    /// No pipe is busy for long: they wait for each other.
    Stalls,
}

impl Bottleneck {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Hbm => "hbm",
            Self::IdleCores => "idle_cores",
            Self::Cube => "cube",
            Self::Loads => "loads",
            Self::L0Loads => "l0_loads",
            Self::Stores => "stores",
            Self::Vector => "vector",
            Self::Scalar => "scalar",
            Self::Stalls => "stalls",
        }
    }
}

impl Profile {
    /// What limits the launch most.
    pub fn bottleneck(&self) -> Bottleneck {
        let running = 1.0 - self.estimate.launch_us() / self.estimated_us();
        let busiest = self.busy_shares().max_by(|a, b| a.2.total_cmp(&b.2));
        let cube = self.busy_shares().find(|&(_, pipe, _)| pipe == Pipe::M).map_or(0.0, |(.., share)| share);
        match busiest {
            _ if running < 0.5 => Bottleneck::Launch,
            _ if self.hbm_share() > SATURATED * running => Bottleneck::Hbm,
            _ if self.balance() < SLACK => Bottleneck::IdleCores,
            _ if cube > SATURATED * running => Bottleneck::Cube,
            Some((kind, pipe, share)) if share > SLACK * running => match (kind, pipe) {
                (CoreKind::Vector, _) => Bottleneck::Vector,
                (_, Pipe::M) => Bottleneck::Cube,
                (_, Pipe::Mte2) => Bottleneck::Loads,
                (_, Pipe::Mte1) => Bottleneck::L0Loads,
                (_, Pipe::Fix) => Bottleneck::Stores,
                _ => Bottleneck::Scalar,
            },
            _ => Bottleneck::Stalls,
        }
    }

    /// The bottleneck in a sentence, with what to try next.
    pub fn advice(&self) -> String {
        let (working, cores) = (self.working_cores(), self.estimate.soc().cube_cores() as usize);
        let rereads = self.estimate.hbm_read_bytes() as f64 / self.bound.bytes().max(1) as f64;
        match self.bottleneck() {
            Bottleneck::Launch => {
                "Starting the kernel takes most of the time; put several products into one grouped or batched launch."
            }
            Bottleneck::Hbm if rereads > 1.3 => {
                "HBM is saturated because operands drop out of L2 before their next use; try a wider swizzle, or a panel."
            }
            Bottleneck::Hbm => "HBM is saturated by bytes that must be moved; only narrower types or a warm L2 would help.",
            Bottleneck::IdleCores if working < cores => {
                return format!("Only {working} of {cores} cube cores have work; try smaller tiles, or split_k.");
            }
            Bottleneck::IdleCores => "Many cores end early; try tiles that divide evenly among them, or stream_k.",
            Bottleneck::Cube if self.peak_share() < SLACK => {
                "The cube is busy, but partly on padding, small steps or a last round that not all cores share; \
                 try tiles that fit the shape better."
            }
            Bottleneck::Cube => "The cube is nearly always busy; little is left to gain but by narrower types.",
            Bottleneck::Loads => self.advice_on_loads(),
            Bottleneck::L0Loads => "Moves from L1 to L0 cannot keep up with the cube; try an L0 tile with a larger m.",
            Bottleneck::Stores => {
                "Writing c takes longer than computing it; try a narrower c, rows of a multiple of 512 bytes, or \
                 l0c_stages = 2."
            }
            Bottleneck::Vector => "The vector cores hold up the cube; try a simpler epilogue, or less padding or splitting.",
            Bottleneck::Scalar => "The instructions are too small for the rate at which they issue; try larger tiles.",
            Bottleneck::Stalls => {
                "The pipes mostly wait for each other; try more stages, the preload policy, or l0c_stages = 2."
            }
        }
        .into()
    }

    /// Goes by the largest cost of a read besides its bytes.
    fn advice_on_loads(&self) -> &'static str {
        let avoidable = LoadCost::all().iter().filter(|&&cost| cost != LoadCost::Bytes);
        match avoidable.max_by(|&&a, &&b| self.estimate.load_us(a).total_cmp(&self.estimate.load_us(b))) {
            Some(LoadCost::Misalignment) => {
                "Reads of GM are slow because rows do not start on 512-byte lines; try padding, or a fractal b."
            }
            Some(LoadCost::PitchConflict) => {
                "Reads of GM are slow because rows lie a large power of two apart; try deeper L1 tiles, a fractal b, \
                 or another leading dimension."
            }
            Some(LoadCost::Misses | LoadCost::HbmBandwidth) => {
                "Reads of GM wait for HBM; try shuffle_k, another swizzle, or tiles that spread the reads over more cores."
            }
            Some(LoadCost::SameAddress) => {
                "Cores wait together for the same lines of GM; try shuffle_k, so that each fetches different ones."
            }
            Some(LoadCost::Bursts) => {
                "Reads of GM cannot keep up with the cube; try longer bursts (a_depth, b_depth or a fractal b), or a \
                 resident operand."
            }
            _ => "Reads of GM cannot keep up with the cube; try larger tiles, or a resident operand.",
        }
    }

    /// The share of the estimated time that HBM is in use.
    pub fn hbm_share(&self) -> f64 {
        self.estimate.hbm_busy_us() / self.estimated_us()
    }
}
