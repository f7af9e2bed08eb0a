//! All that a kernel's parameters say of one launch, and how many blocks and bytes of workspace that takes.

use gemm_dsl::internal::{MAX_ARGUMENTS, Number, Pipeline, Saturating, Weights};

use super::{Checked, Machine, Workspace};
use crate::design::{Axis, KernelDesign, Scheduler, Slot};

const MAX_BLOCKS: u64 = 65535;
/// A prologue on fewer elements than this takes less time than another block takes to start.
const PREPARED_PER_BLOCK: u64 = 16384;

/// No tile spans two weights.
pub(crate) fn tiles_across<N: Number>(design: &KernelDesign, n: N, tile_n: N) -> N {
    if design.has_two_weights() { (n / 2).div_ceil(tile_n) * 2 } else { n.div_ceil(tile_n) }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes<N> {
    pub m: N,
    pub n: N,
    pub k: N,
    pub count: N,
    pub pairs: N,
    pub all_columns: N,
}

impl<N: Number> Sizes<N> {
    /// The tensors in each list.
    pub fn listed(&self, design: &KernelDesign) -> N {
        if design.weights == Weights::Listed { 2.into() } else { self.count }
    }

    pub fn of(&self, axis: Axis) -> N {
        match axis {
            Axis::M => self.m,
            Axis::N => self.n,
            Axis::HalfN => self.n / 2,
            Axis::K => self.k,
            Axis::Count => self.count,
            Axis::Pairs => self.pairs,
            Axis::One => 1.into(),
            Axis::Two => 2.into(),
            Axis::AllColumns => self.all_columns,
            Axis::HalfOfAllColumns => self.all_columns / 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling<N> {
    pub m: N,
    pub n: N,
    pub k: N,
    /// The k of one Mmad.
    pub step: N,
    /// The k of one L1 stage of `a` and of `b`. Each is a multiple of the tile's k.
    pub depths: [N; 2],
    pub stages: [N; 2],
    pub splits: N,
}

impl Tiling<u32> {
    pub fn of(pipeline: &Pipeline, splits: u32) -> Self {
        let Pipeline { l1, l0, a, b, .. } = pipeline;
        let (depths, stages) = ([a.depth, b.depth], [a.stages, b.stages]);
        Self { m: l1.m(), n: l1.n(), k: l1.k(), step: l0.k(), depths, stages, splits }
    }

    pub fn numbers<N: Number>(self) -> Tiling<N> {
        self.map(|size| u64::from(size).into())
    }
}

impl<N> Tiling<N> {
    /// What printed code calls the items of [`into_array`](Self::into_array).
    pub const FIELDS: [&str; 9] = ["m", "n", "k", "step", "depthA", "depthB", "stagesA", "stagesB", "splits"];

    pub fn into_array(self) -> [N; 9] {
        let Self { m, n, k, step, depths: [depth_a, depth_b], stages: [stages_a, stages_b], splits } = self;
        [m, n, k, step, depth_a, depth_b, stages_a, stages_b, splits]
    }

    pub fn from_array([m, n, k, step, depth_a, depth_b, stages_a, stages_b, splits]: [N; 9]) -> Self {
        Self { m, n, k, step, depths: [depth_a, depth_b], stages: [stages_a, stages_b], splits }
    }

    pub fn map<T>(self, change: impl FnMut(N) -> T) -> Tiling<T> {
        Tiling::from_array(self.into_array().map(change))
    }
}

/// Where an argument is. A scalar has its bits in place of an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement<N> {
    pub address: N,
    pub leading: N,
    pub stride: N,
}

/// The cube cores that a launch may use.
#[derive(Clone, Copy)]
pub(crate) struct Cores<N: Number> {
    pub physical: N,
    /// The caller's block count if there is one, and else the most that it can be.
    pub wanted: N,
    pub is_given: N::Truth,
}

impl<N: Number> Cores<N> {
    pub fn check<M: Machine<Number = N>>(&self, machine: &mut M) -> Checked {
        let blocks = self.wanted;
        require!(machine, blocks.at_least(1) & blocks.at_most(MAX_BLOCKS), [blocks]
            "a launch takes 1 to {MAX_BLOCKS} blocks, not {blocks}");
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch<N> {
    pub sizes: Sizes<N>,
    pub tiling: Tiling<N>,
    /// In the order of the spec's arguments.
    pub arguments: [Placement<N>; MAX_ARGUMENTS],
    pub workspace: N,
    pub blocks: N,
}

impl<N: Number> Launch<N> {
    pub fn new(sizes: Sizes<N>, tiling: Tiling<N>) -> Self {
        let zero = 0.into();
        let arguments = [Placement { address: zero, leading: zero, stride: zero }; MAX_ARGUMENTS];
        Self { sizes, tiling, arguments, workspace: zero, blocks: zero }
    }

    pub fn slot(&mut self, slot: Slot) -> &mut N {
        match slot {
            Slot::Address(index) | Slot::Scalar(index) => &mut self.arguments[index].address,
            Slot::Leading(index) => &mut self.arguments[index].leading,
            Slot::Stride(index) => &mut self.arguments[index].stride,
            Slot::M => &mut self.sizes.m,
            Slot::N => &mut self.sizes.n,
            Slot::K => &mut self.sizes.k,
            Slot::Count => &mut self.sizes.count,
            Slot::Pairs => &mut self.sizes.pairs,
            Slot::TileM => &mut self.tiling.m,
            Slot::TileN => &mut self.tiling.n,
            Slot::TileK => &mut self.tiling.k,
            Slot::StepK => &mut self.tiling.step,
            Slot::Depth(side) => &mut self.tiling.depths[side.index()],
            Slot::Stages(side) => &mut self.tiling.stages[side.index()],
            Slot::Splits => &mut self.tiling.splits,
            Slot::Workspace => &mut self.workspace,
        }
    }

    /// Sets the block count, which is 0 if there is nothing to write, and returns the bytes of workspace.
    pub fn size<M: Machine<Number = N>>(
        &mut self,
        machine: &mut M,
        design: &KernelDesign,
        cores: Cores<N>,
    ) -> Checked<N> {
        let Cores { physical, wanted, is_given } = cores;
        if design.is_mixed() {
            require!(machine, wanted.at_most(physical), [wanted, physical]
                "a kernel that uses vector cores would hang on {wanted} blocks: the device has {physical} cube cores");
        }
        for side in design.sides_with_mx_scales() {
            let (address, [lanes, blocks]) = (self.given_scales(design, side).address, self.mx_extent(side));
            let is_read_in_place = (lanes * blocks).above(0) & Workspace::repacks_scales(design, self, side).equals(0);
            require!(machine, !is_read_in_place | (address % 2).equals(0), []
                "the cube reads the scales of `{}` in pairs, so they must start on an even byte", side.lower());
        }
        let work = machine.define("work", self.work(design));
        self.blocks = machine.define("blocksUsed", N::select(is_given & work.above(0), wanted, work.min(wanted)));
        let end = Workspace::lay_out(design, self, &mut |name, value| machine.define(name, value)).end;
        let bytes = machine.define("workspaceBytes", N::select(work.equals(0), 0, end));
        let Sizes { m, n, k, .. } = self.sizes;
        require!(machine, work.max(bytes).below(Saturating::TOO_LARGE), [m, n, k]
            "a launch of {m}x{n}x{k} would need more than 2^64 tiles or bytes of workspace");
        Ok(bytes)
    }

    /// At least the number of cores that would have work, and 0 if there is nothing to write.
    fn work(&self, design: &KernelDesign) -> N {
        let (Sizes { n, k, .. }, tile) = (self.sizes, self.tiling);
        let ([rows, columns], piece) = (self.covered(design), design.aswt_piece());
        let tiles = self.row_blocks(design, rows) * tiles_across(design, n, columns);
        let cube = match design.scheduler {
            Scheduler::StreamK => tiles * k.div_ceil(tile.k).max(1),
            Scheduler::Aswt => self.row_blocks(design, rows.min(piece)) * n.div_ceil(columns.min(piece)),
            _ => tiles * tile.splits,
        };
        // Every vector core can take a share of the repacking.
        let repacking =
            design.repacked_sides().map(|side| Workspace::repacks(design, self, side) * tiles.min(1) * MAX_BLOCKS);
        let preparing = design.has_prologue.then(|| self.all_rows(design) * k / PREPARED_PER_BLOCK * tiles.min(1));
        let pairing = design.sides_with_mx_scales().map(|side| {
            let [lanes, blocks] = self.mx_extent(side);
            Workspace::repacks_scales(design, self, side) * lanes * blocks / PREPARED_PER_BLOCK * tiles.min(1)
        });
        repacking.chain(preparing).chain(pairing).fold(cube, N::max)
    }

    /// The rows and columns of `c` in a whole tile.
    pub fn covered(&self, design: &KernelDesign) -> [N; 2] {
        design.covered([self.tiling.m, self.tiling.n])
    }

    /// Of all problems together. An upper bound.
    pub fn all_rows(&self, design: &KernelDesign) -> N {
        if design.stacks_rows() { self.sizes.m } else { self.sizes.m * self.sizes.count }
    }

    /// The rows of all problems together, counted in whole multiples of `unit` for each problem. An upper bound.
    fn row_blocks(&self, design: &KernelDesign, unit: N) -> N {
        let Sizes { m, count, .. } = self.sizes;
        if design.stacks_rows() { (m / unit + count).min(m) * count.min(1) } else { m.div_ceil(unit) * count }
    }
}
