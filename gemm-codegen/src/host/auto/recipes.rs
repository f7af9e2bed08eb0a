//! Which tiles a launch weighs on each kernel. Weighing one takes about a sixth of a microsecond, so they are few.

use super::arithmetic::{Arithmetic, Count, Truth};
use super::chips;
use super::flow::Flow;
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

/// Each with the most rows of the one before it.
const HEIGHTS: [(Height, u32); 4] =
    [(Height::Flat, 0), (Height::Low, 32), (Height::Middling, 128), (Height::Tall, 512)];
const SITUATIONS: u32 = 2 * HEIGHTS.len() as u32;

/// One kernel's list for one launch.
pub(super) struct Recipes<A: Arithmetic> {
    lists: fn(Situation) -> &'static [Recipe],
    kind: Kind,
    /// Twice the index of the height, and 1 more if there is one round.
    situation: Count<A>,
}

impl<A: Arithmetic> Recipes<A> {
    pub fn of(kernel: &KernelDesign, work: &Work<A>) -> Self {
        let figures = chips::of(kernel.spec.arch());
        let [rows, columns] = figures.full_tile;
        let full_tiles = work.m.div_ceil(rows).saturating_mul(work.problems).saturating_mul(work.n.div_ceil(columns));
        let heights = HEIGHTS[1..].iter().map(|&(_, lower)| work.m.is_above(lower).select::<u32>(2, 0));
        let situation = heights.fold(full_tiles.is_at_most(work.cores).select(1, 0), |sum, step| sum + step);
        Self { lists: figures.recipes, kind: Kind::of(kernel), situation }
    }

    pub fn has_any(&self) -> Truth<A> {
        let listed = self.possible().filter(|(_, list)| !list.is_empty());
        listed.fold(false.into(), |any: Truth<A>, (situation, _)| any | self.situation.equals(situation))
    }

    pub fn each<F: Flow<A>>(&self, flow: &mut F, mut visit: impl FnMut(&mut F, Recipe)) {
        for (situation, list) in self.possible() {
            flow.when(self.situation.equals(situation), |flow| list.iter().for_each(|&recipe| visit(flow, recipe)));
        }
    }

    /// The one situation if it is known, and else all.
    fn possible(&self) -> impl Iterator<Item = (u32, &'static [Recipe])> {
        self.situation.known().map_or(0..SITUATIONS, |known| known..known + 1).map(|situation| {
            let (height, is_one_round) = (HEIGHTS[situation as usize / 2].0, situation % 2 == 1);
            (situation, (self.lists)(Situation { kind: self.kind, height, is_one_round }))
        })
    }
}

impl Kind {
    fn of(kernel: &KernelDesign) -> Self {
        match (kernel.scheduler, kernel.resident()) {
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
        }
    }
}
