//! The layout of the workspace. The host sizes it and the kernel finds its way in it by this one piece of code.
//!
//! It holds, in this order, the repacked operands and MX scales, the staged accumulators, the parts of streamed tiles, what
//! the prologue makes of `a`, and each block's ring of widened weights or of its groups' sums.

use gemm_dsl::Split;
use gemm_dsl::internal::{Finish, MX_BLOCK, MX_SPAN, Number};

use super::{Launch, Placement, Sizes};
use crate::design::{KernelDesign, MOST_PREPARED_WAVES, RING_SLOTS, Repack, STAGING_STAGES, Side, WAVE_SLOTS};
use crate::ir::Type;

/// GM moves fastest from multiples of this many bytes.
const ALIGNMENT: u64 = 512;
/// Rows of scales are short, and start on what one fetch takes of them.
const SCALES_ALIGNMENT: u64 = (MX_SPAN / MX_BLOCK) as u64;
/// A wave is at least this many tiles high, so that `b` is not read again more often than a swizzle would read it.
const WAVE_TILE_ROWS: u64 = 4;

/// Gives a value a name, and returns what stands for it from then on.
type Define<'a, N> = &'a mut dyn FnMut(&'static str, N) -> N;

/// Places are in bytes from its start, and other lengths in elements. What a kernel does not use is 0.
#[derive(Clone, Copy)]
pub(crate) struct Workspace<N> {
    pub packed: [Packed<N>; 2],
    pub packed_scales: [Packed<N>; 2],
    pub staging: N,
    pub waves: Waves<N>,
    pub tail_parts: N,
    pub prepared: Prepared<N>,
    pub ring: Slots<N>,
    pub group_sums: Slots<N>,
    /// Of all problems together.
    pub all_rows: N,
    pub end: N,
}

/// Equal matrices, a few for each block.
#[derive(Clone, Copy)]
pub(crate) struct Slots<N> {
    pub place: N,
    pub leading: N,
    pub size: N,
}

/// The copy of an operand, or of its scales.
#[derive(Clone, Copy)]
pub(crate) struct Packed<N> {
    /// 1 if this launch makes one.
    pub is_made: N,
    pub place: N,
    pub leading: N,
    pub stride: N,
    pub count: N,
}

/// A wave is some whole rows of the product, once for each part of k.
#[derive(Clone, Copy)]
pub(crate) struct Waves<N> {
    pub rows: N,
    pub leading: N,
    pub part_size: N,
    pub size: N,
}

/// The prologue's result: the rows of all problems, end to end. The cube gets them a wave at a time.
#[derive(Clone, Copy)]
pub(crate) struct Prepared<N> {
    pub place: N,
    pub leading: N,
    /// The place of an f32 for each row, or of the scales of each row's blocks, which lie `scales_leading` apart.
    pub scales: N,
    pub scales_leading: N,
    pub wave_rows: N,
}

impl<N: Number> Workspace<N> {
    pub fn lay_out(design: &KernelDesign, launch: &Launch<N>, define: Define<'_, N>) -> Self {
        let zero = 0.into();
        let packed = [Packed { is_made: zero, place: zero, leading: zero, stride: zero, count: zero }; 2];
        let mut workspace = Self {
            packed,
            packed_scales: packed,
            staging: zero,
            waves: Waves { rows: zero, leading: zero, part_size: zero, size: zero },
            tail_parts: zero,
            prepared: Prepared { place: zero, leading: zero, scales: zero, scales_leading: zero, wave_rows: zero },
            ring: Slots { place: zero, leading: zero, size: zero },
            group_sums: Slots { place: zero, leading: zero, size: zero },
            all_rows: zero,
            end: zero,
        };
        if design.has_waves() || design.has_prologue {
            workspace.all_rows = define("allRows", launch.all_rows(design));
        }
        for side in design.repacked_sides() {
            workspace.place_packed(design, launch, side, define);
        }
        for side in design.sides_with_mx_scales() {
            workspace.place_packed_scales(design, launch, side, define);
        }
        let sums = Type::from(design.accumulator());
        let two_tiles_each = || launch.blocks * STAGING_STAGES * sums.bytes(launch.tiling.m * launch.tiling.n);
        match design.finish {
            Finish::Tiles if design.direct_sums.is_some() => {}
            Finish::Tiles => workspace.staging = workspace.place("staging", two_tiles_each(), define),
            Finish::Rows => workspace.place_waves(design, launch, sums, define),
            Finish::Fixpipe(_) | Finish::Atomic => {}
        }
        if design.has_streamed_tail() {
            // A core's share of the tail reaches into at most two tiles.
            let parts = launch.blocks * 2 * sums.bytes(launch.tiling.m * launch.tiling.n);
            workspace.tail_parts = workspace.place("tailParts", parts, define);
        }
        if design.has_prologue {
            workspace.place_prepared(design, launch, define);
        }
        if design.has_staged_ring() {
            workspace.place_ring(design, launch, define);
        }
        if design.stages_groups() {
            let tile = launch.tiling;
            let size = define("groupSumsSize", design.groups_in(launch.sizes.k).max(1) * tile.m * tile.n);
            let place = workspace.place("groupSums", sums.bytes(launch.blocks * STAGING_STAGES * size), define);
            workspace.group_sums = Slots { place, leading: tile.n, size };
        }
        workspace
    }

    /// 1 if this launch repacks the operand.
    pub(super) fn repacks(design: &KernelDesign, launch: &Launch<N>, side: Side) -> N {
        let (outer, inner) = launch.stored_extent(design, side);
        let misalignment = launch.arguments[side.index()].leading % u64::from(design.padding());
        let reason = match design.repack(side) {
            Some(Repack::Always) => 1.into(),
            Some(Repack::IfOdd) if design.spec.resolved().padding().is_none() => inner % 2,
            Some(Repack::IfOdd) => misalignment + inner % 2,
            _ => misalignment,
        };
        outer.min(inner).min(reason).min(1)
    }

    /// The same for its MX scales.
    pub(super) fn repacks_scales(design: &KernelDesign, launch: &Launch<N>, side: Side) -> N {
        let ([lanes, blocks], given) = (launch.mx_extent(side), launch.given_scales(design, side));
        let reason = match design.scales_repack(side) {
            Some(Repack::Always) => 1.into(),
            _ => blocks % 2 + given.leading % 2 + given.stride % 2,
        };
        lanes.min(blocks).min(reason).min(1)
    }

    /// Scales that lie along k keep their rows. The others get a row for each pair.
    fn place_packed_scales(&mut self, design: &KernelDesign, launch: &Launch<N>, side: Side, define: Define<'_, N>) {
        let (mut packed, [lanes, blocks]) = (self.packed_scales[side.index()], launch.mx_extent(side));
        let (outer, inner) = match design.scales_repack(side) {
            Some(Repack::Always) => (blocks.div_ceil(2), (lanes * 2).round_up(ALIGNMENT)),
            _ => (lanes, blocks.round_up(SCALES_ALIGNMENT)),
        };
        packed.is_made =
            define(side.pick("repackScalesA", "repackScalesB"), Self::repacks_scales(design, launch, side));
        packed.leading = define(side.pick("scalesLdA", "scalesLdB"), inner);
        let mut bytes = outer * packed.leading;
        if design.mx_scales(side).is_some_and(|index| design.dimensions[index].is_stacked) {
            let distinct =
                if design.split().is_some() { 1.into() } else { launch.given_scales(design, side).stride.min(1) };
            packed.stride = define(side.pick("scalesStrideA", "scalesStrideB"), bytes * distinct);
            packed.count = define(side.pick("scalesCountA", "scalesCountB"), (launch.sizes.count * distinct).max(1));
            bytes = bytes * packed.count;
        }
        packed.place = self.place(side.pick("scalesA", "scalesB"), packed.is_made * bytes, define);
        self.packed_scales[side.index()] = packed;
    }

    fn place(&mut self, name: &'static str, bytes: N, define: Define<'_, N>) -> N {
        let start = define(name, self.end);
        self.end = start + bytes.round_up(ALIGNMENT);
        start
    }

    fn place_packed(&mut self, design: &KernelDesign, launch: &Launch<N>, side: Side, define: Define<'_, N>) {
        let (mut packed, (outer, inner)) = (self.packed[side.index()], launch.stored_extent(design, side));
        packed.is_made = define(side.pick("repackA", "repackB"), Self::repacks(design, launch, side));
        packed.leading = define(side.pick("packedLdA", "packedLdB"), inner.round_up(u64::from(design.padding())));
        let mut elements = packed.leading * outer;
        if design.dimensions[side.index()].is_stacked {
            // A batch that shares one matrix gets one copy. Groups are copied one by one, so each needs a place.
            let distinct = match design.split() {
                Some(Split::M) => 1.into(),
                _ => {
                    let blocks = side.pick([None; 2], [design.weight_scales(), design.spec.zeros()]);
                    let strides =
                        blocks.into_iter().flatten().map(|each| launch.arguments[design.index_of(each)].stride);
                    strides.fold(launch.arguments[side.index()].stride, N::max).min(1)
                }
            };
            packed.stride = define(side.pick("packedStrideA", "packedStrideB"), elements * distinct);
            packed.count = define(side.pick("packedCountA", "packedCountB"), (launch.sizes.count * distinct).max(1));
            elements = elements * packed.count;
        }
        let bytes = Type::from(design.pipeline.element).bytes(packed.is_made * elements);
        packed.place = self.place(side.pick("packedA", "packedB"), bytes, define);
        self.packed[side.index()] = packed;
    }

    /// A wave has about two tiles for each core, so the workspace grows with the cores and with n, but not with m.
    fn place_waves(&mut self, design: &KernelDesign, launch: &Launch<N>, sums: Type, define: Define<'_, N>) {
        let (n, tile, all_rows) = (launch.sizes.n, launch.tiling, self.all_rows);
        let [tile_m, tile_n] = launch.covered(design);
        let tile_rows = (launch.blocks * 2).div_ceil(n.div_ceil(tile_n) * tile.splits);
        let rows = define("waveRows", (tile_rows.max(WAVE_TILE_ROWS) * tile_m).min(all_rows.round_up(tile_m)));
        let (outer, inner) = design.c().layout().stored(rows, n);
        let leading = define("waveLd", inner.round_up(sums.element.format().elements_in(ALIGNMENT)));
        let part_size = define("partSize", outer * design.staged().1 * leading);
        let size = define("waveSize", part_size * tile.splits);
        // Rows that do not fit one wave may take any number, since slices end on a tile's edge. Going by the lowest
        // wave lets a workspace serve fewer blocks too.
        let slots = N::select(all_rows.above(tile_m * WAVE_TILE_ROWS), WAVE_SLOTS, 1);
        self.waves = Waves { rows, leading, part_size, size };
        self.staging = self.place("staging", sums.bytes(size * slots), define);
    }

    /// A wave is whole bands of the swizzle, with two tiles for each core or more.
    fn place_prepared(&mut self, design: &KernelDesign, launch: &Launch<N>, define: Define<'_, N>) {
        let (Sizes { n, k, .. }, tile, element) = (launch.sizes, launch.tiling, design.pipeline.element);
        // Rows that lie an odd number of lines apart do not crowd into few of L2's channels.
        let line = element.format().elements_in(ALIGNMENT);
        let leading = define("preparedLd", (k.div_ceil(line) / 2 * 2 + 1) * line);
        let [tile_m, tile_n] = launch.covered(design);
        let busy_rows = (launch.blocks * 2).div_ceil(n.div_ceil(tile_n) * tile.splits) * tile_m;
        let least = if design.has_waves() { self.waves.rows } else { busy_rows };
        let unit = if design.has_waves() { tile_m } else { tile_m * design.band() };
        let wave_rows =
            define("preparedWaveRows", least.max(self.all_rows.div_ceil(MOST_PREPARED_WAVES)).round_up(unit));
        let place =
            self.place("prepared", Type::from(element).bytes(self.all_rows * design.planes() * leading), define);
        self.prepared = Prepared { place, leading, wave_rows, ..self.prepared };
        if design.scales_rows() {
            self.prepared.scales = self.place("preparedScales", self.all_rows * 4, define);
        }
        if let Some((size, element)) = design.prepared_blocks() {
            let leading =
                define("preparedScalesLd", k.div_ceil(size).round_up(element.format().elements_in(SCALES_ALIGNMENT)));
            let scales = self.place("preparedScales", Type::from(element).bytes(self.all_rows * leading), define);
            self.prepared = Prepared { scales, scales_leading: leading, ..self.prepared };
        }
    }

    /// A slot holds one stage of `b`, which may begin and end inside a strip.
    fn place_ring(&mut self, design: &KernelDesign, launch: &Launch<N>, define: Define<'_, N>) {
        let (tile, element) = (launch.tiling, design.pipeline.element);
        let (outer, inner) = design.operand(Side::B).layout().stored(tile.depths[Side::B.index()], tile.n);
        let leading =
            define("ringLd", (inner + design.strip_of_weights()).round_up(element.format().elements_in(ALIGNMENT)));
        let size = define("ringSlot", outer * leading);
        let place = self.place("ring", Type::from(element).bytes(launch.blocks * RING_SLOTS * size), define);
        self.ring = Slots { place, leading, size };
    }
}

impl<N: Number> Launch<N> {
    /// The lanes of one matrix of an operand, and the MX scales of each.
    pub fn mx_extent(&self, side: Side) -> [N; 2] {
        [side.pick(self.sizes.m, self.sizes.n), self.sizes.k.div_ceil(u64::from(MX_BLOCK))]
    }

    pub fn given_scales(&self, design: &KernelDesign, side: Side) -> Placement<N> {
        self.arguments[design.mx_scales(side).expect("the operand has MX scales")]
    }

    /// The stored rows and columns of one matrix of an operand.
    pub fn stored_extent(&self, design: &KernelDesign, side: Side) -> (N, N) {
        let Sizes { m, n, k, .. } = self.sizes;
        let (rows, columns) = side.pick((m, k), (k, n));
        design.operand(side).layout().stored(rows, columns)
    }
}
