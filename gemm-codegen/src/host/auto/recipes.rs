//! Which tiles a launch weighs on each kernel. Weighing one takes about a sixth of a microsecond, so they are few.

use super::chips;
use super::work::Work;
use crate::design::{KernelDesign, Scheduler, Side};

/// A way to cut `c`. The numbers are the most rows and columns of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    /// Even rows, and a power of two of columns.
    Full(u32, u32),
    /// Even rows, and the fewest columns that add no round of tiles.
    Narrowed(u32, u32),
    /// These columns, and the fewest rows that add no round.
    Lowered(u32),
}

/// What an architecture's lists go by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Situation {
    pub kind: Kind,
    pub height: Height,
    /// Whether there is a core for each full tile.
    pub is_one_round: bool,
}

/// What sets one of the policy's kernels apart.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Plain,
    Paired,
    Padded,
    Pieces,
    Holding(Side),
    Split,
    Streamed,
    Ring,
    SplitRing,
    Groups,
}

/// The rows of a product.
#[derive(Clone, Copy, Debug)]
pub(super) enum Height {
    Flat,
    Low,
    Middling,
    Tall,
}

pub(super) fn of(kernel: &KernelDesign, work: &Work) -> &'static [Recipe] {
    let figures = chips::of(kernel.spec.arch());
    (figures.recipes)(Situation::new(kernel, work, figures.full_tile))
}

impl Situation {
    pub fn new(kernel: &KernelDesign, work: &Work, [rows, columns]: [u32; 2]) -> Self {
        let kind = match (kernel.scheduler, kernel.resident()) {
            (Scheduler::SplitK, _) if kernel.has_ring() => Kind::SplitRing,
            _ if kernel.has_ring() => Kind::Ring,
            _ if kernel.scales_groups() => Kind::Groups,
            (_, Some(side)) => Kind::Holding(side),
            (Scheduler::SplitK, _) => Kind::Split,
            (Scheduler::StreamK, _) => Kind::Streamed,
            _ if kernel.spec.settings().padding.is_some() => Kind::Padded,
            _ if kernel.pipeline.l0c_stages > 1 => Kind::Paired,
            (Scheduler::Aswt, _) => Kind::Pieces,
            _ => Kind::Plain,
        };
        let height = match work.m {
            ..=32 => Height::Flat,
            33..=128 => Height::Low,
            129..=512 => Height::Middling,
            _ => Height::Tall,
        };
        let full_tiles = work.m.div_ceil(rows).saturating_mul(work.problems).saturating_mul(work.n.div_ceil(columns));
        Self { kind, height, is_one_round: full_tiles <= work.cores }
    }
}
