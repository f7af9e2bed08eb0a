//! How cube and vector cores pass data, through the workspace or on the chip. Both sides find their places here.
//!
//! Accumulators are staged the way `c` is stored, so the vector cores always work along its contiguous axis.

use gemm_dsl::ElementType;
use gemm_dsl::internal::{Finish, Number};

use super::context::Context;
use super::cube::Operand;
use super::problems::{Matrix, Problem};
use crate::design::{KernelDesign, MOST_RUN_TIME_STAGES, RING_SLOTS, Repack, STAGING_STAGES, Side, WAVE_SLOTS};
use crate::host::{Launch, Packed, Placement, Slots};
use crate::ir::{
    Buffer, Condition, CoreQuery, Index, Kernel, Layout, Memory, Owner, Phase, Pointer, Ring, RingId, Type, View,
};

/// The 32-bit elements of a block of UB, on which each row starts.
const ROW_UNIT: u64 = 8;

/// The rings between cores.
pub(super) struct Handovers {
    /// Accumulators, in tiles or in waves, with the stage that this core is at.
    pub staging: Option<(RingId, Index)>,
    pub repacked: Option<RingId>,
    /// The parts of the tiles that stream-K cuts.
    pub tail: Option<RingId>,
    /// Waves of the rows that the prologue has prepared.
    pub prepared: Option<RingId>,
    /// Each block's widened stages of `b`, and its tiles' sums for each group along k. Both with this core's stage.
    widened: Option<(RingId, Index)>,
    group_sums: Option<(RingId, Index)>,
    /// The sums that go straight to UB: of a tile, or of one of its groups.
    direct_sums: Option<(RingId, View)>,
    /// The stages of `b` in L1, if vector cores fill them.
    pub pushed: Option<(RingId, Operand)>,
}

impl Handovers {
    pub fn new(design: &KernelDesign, launch: &Launch<Index>, element: Type, sums: Type, kernel: &mut Kernel) -> Self {
        let direct_sums = design.direct_sums.map(|bytes| {
            // The next tile waits in L0C. Groups come too fast for that.
            let ring = kernel.add_ring(Ring::new("sums", 1 + u64::from(design.scales_groups())));
            let buffer =
                Buffer { phase: Phase::Handover, ..Buffer::new("halfTile", Memory::Unified, sums, Some(bytes.into())) };
            (ring, kernel.add_view(buffer.in_ring(ring), Layout::RepeatedRow, [0.into(); 2]))
        });
        let pushed = design.pipeline.pushed.then(|| {
            let (tiling, b) = (launch.tiling, Side::B.index());
            let ring = kernel
                .add_ring(Ring { counted: true, ..Ring::with_stages("b", tiling.stages[b], MOST_RUN_TIME_STAGES) });
            let bytes = element.bytes(tiling.n * tiling.depths[b]);
            (
                ring,
                Operand::new(
                    design,
                    &tiling,
                    kernel,
                    Side::B,
                    Buffer::new("bSlab", Memory::L1, element, Some(bytes)).in_ring(ring),
                ),
            )
        });
        let staging = match design.finish {
            Finish::Tiles => direct_sums.is_none().then(|| Ring::new("tile", STAGING_STAGES)),
            Finish::Rows if design.scales_groups() => Some(Ring::once_among_all_blocks("wave")),
            Finish::Rows => Some(Ring { among_all_blocks: true, ..Ring::new("wave", STAGING_STAGES) }),
            Finish::Fixpipe(_) | Finish::Atomic => None,
        };
        let widened = design.has_staged_ring().then(|| Ring { counted: true, ..Ring::new("widened", RING_SLOTS) });
        let group_sums = design.stages_groups().then(|| Ring::new("groupSums", STAGING_STAGES));
        let [staging, widened, group_sums] =
            [staging, widened, group_sums].map(|ring| ring.map(|ring| (kernel.add_ring(ring), ring.stage())));
        Self {
            staging,
            widened,
            group_sums,
            direct_sums,
            pushed,
            repacked: design.may_repack().then(|| kernel.add_ring(Ring::once_among_all_blocks("repacked"))),
            tail: design.has_streamed_tail().then(|| kernel.add_ring(Ring::once_among_all_blocks("tail"))),
            prepared: design.has_prologue.then(|| kernel.add_ring(Ring::once_among_all_blocks("prepared"))),
        }
    }
}

/// A matrix in the workspace.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub pointer: Pointer,
    pub leading: Index,
}

impl Context<'_> {
    /// The ring of the staged accumulators, in a kernel that has one.
    pub fn staging(&self) -> (RingId, Index) {
        self.handovers.staging.expect("vector cores finish this kernel")
    }

    /// Where each vector core gets its half of sums that have these stored rows and columns, if they go straight to UB.
    pub fn direct_sums(&self, [rows, columns]: [Index; 2]) -> Option<(RingId, View)> {
        let (layout, extent) = (Layout::Rows { pitch: columns.round_up(ROW_UNIT) }, [rows.div_ceil(2), columns]);
        self.handovers.direct_sums.map(|(ring, half)| (ring, View { layout, extent, ..half }))
    }

    /// The first of those rows that this vector core gets, and how many it does.
    pub fn own_half(&self, rows: Index) -> [Index; 2] {
        let first = Index::from(CoreQuery::InBlock) * rows.div_ceil(2);
        [first, rows.div_ceil(2).min(rows - first)]
    }

    /// This block's current stage of the ring of tiles.
    pub fn tile_slot(&self) -> Staged {
        let (ring, stage) = self.staging();
        self.slot(self.workspace.staging, ring, self.core * STAGING_STAGES + stage)
    }

    /// One part of a streamed tile. The parts of a tile lie in consecutive slots.
    pub fn tail_slot(&self, ring: RingId, part: Index) -> Staged {
        self.slot(self.workspace.tail_parts, ring, part)
    }

    /// The first row of a slice, in part 0 of its wave.
    pub fn wave_slice(&self, slice: &Problem) -> Staged {
        let (waves, (ring, _)) = (self.workspace.waves, self.staging());
        let wave = self.sums_at(self.workspace.staging, ring) + slice.wave % WAVE_SLOTS * waves.size;
        let row = slice.wave_row * self.design.staged().1;
        Staged { pointer: wave + Matrix::C.offset([row, 0.into()], waves.leading), leading: waves.leading }
    }

    /// This block's current slot for a widened stage of `b`.
    pub fn ring_slot(&self) -> (RingId, Staged) {
        self.own_slot(self.handovers.widened, self.workspace.ring, RING_SLOTS, self.element)
    }

    /// Where this block's current tile has its sums for one group along k.
    pub fn group_sums(&self, group: Index) -> (RingId, Staged) {
        let (ring, tile) =
            self.own_slot(self.handovers.group_sums, self.workspace.group_sums, STAGING_STAGES, self.accumulator);
        (ring, Staged { pointer: tile.pointer + group * self.launch.tiling.m * tile.leading, ..tile })
    }

    fn own_slot(
        &self,
        ring: Option<(RingId, Index)>,
        slots: Slots<Index>,
        stages: u64,
        element: Type,
    ) -> (RingId, Staged) {
        let (ring, stage) = ring.expect("this kernel has the ring");
        let first = Pointer::at(self.launch.workspace + slots.place, element).owned_by(Owner::Ring(ring));
        (ring, Staged { pointer: first + (self.core * stages + stage) * slots.size, leading: slots.leading })
    }

    /// Whether this launch repacks the operand.
    pub fn repacks(&self, side: Side) -> Condition {
        !self.workspace.packed[side.index()].is_made.equals(0)
    }

    pub fn repacks_any(&self) -> Condition {
        let scales = self.design.sides_with_mx_scales().map(|side| self.repacks_scales(side));
        Condition::any(self.design.repacked_sides().map(|side| self.repacks(side)).chain(scales))
    }

    pub fn repacks_scales(&self, side: Side) -> Condition {
        !self.workspace.packed_scales[side.index()].is_made.equals(0)
    }

    /// The copy if there is one, and else what was given.
    pub fn placement(
        &self,
        is_repacked: Condition,
        packed: Packed<Index>,
        given: Placement<Index>,
    ) -> Placement<Index> {
        Placement {
            address: Index::select(is_repacked, self.launch.workspace + packed.place, given.address),
            leading: Index::select(is_repacked, packed.leading, given.leading),
            stride: Index::select(is_repacked, packed.stride, given.stride),
        }
    }

    /// An operand's MX scales from a problem's `lane` and `block` on, and how they lie. `None` if they are all 1.
    pub fn mx_scales(&self, side: Side, problem: &Problem, [lane, block]: [Index; 2]) -> Option<(Pointer, Layout)> {
        if side == Side::A && self.design.prepared_blocks().is_some() {
            let (first, pitch) = self.prepared_blocks(problem, lane);
            return Some((first + block, Layout::Rows { pitch }));
        }
        let lie_in_pairs = self.design.scales_repack(side)? == Repack::Always;
        let (packed, given) = (self.workspace.packed_scales[side.index()], self.launch.given_scales(self.design, side));
        let Placement { address, leading: pitch, stride } =
            self.placement(Condition::from(lie_in_pairs) | self.repacks_scales(side), packed, given);
        let owner = self.handovers.repacked.map_or(Owner::Launch, Owner::Ring);
        let first = Pointer::at(address, ElementType::E8M0).owned_by(owner) + problem.group * stride;
        Some(match lie_in_pairs {
            true => (first + block / 2 * pitch + 2 * lane, Layout::Pairs { pitch }),
            false => (first + (side.pick(problem.first_row, 0.into()) + lane) * pitch + block, Layout::Rows { pitch }),
        })
    }

    /// The scales that the prologue gave the blocks of a problem's row, and how far those of the next row are.
    pub fn prepared_blocks(&self, problem: &Problem, row: Index) -> (Pointer, Index) {
        let ((_, element), prepared) = (self.design.prepared_blocks().expect("it has blocks"), self.workspace.prepared);
        let first = Pointer::at(self.launch.workspace + prepared.scales, element);
        (first + (problem.prepared_row + row) * prepared.scales_leading, prepared.scales_leading)
    }

    /// Whose memory the cube may find an operand in.
    pub fn owner_of(&self, side: Side) -> Owner {
        let prepared = self.handovers.prepared.filter(|_| side == Side::A);
        prepared.or(self.design.repack(side).and(self.handovers.repacked)).map_or(Owner::Launch, Owner::Ring)
    }

    /// The scale that the prologue gave a problem's row. The barrier that ends its wave also covers this.
    pub fn prepared_scale(&self, problem: &Problem, row: Index) -> Pointer {
        Pointer::at(self.launch.workspace + self.workspace.prepared.scales, ElementType::F32)
            + problem.prepared_row
            + row
    }

    fn slot(&self, area: Index, ring: RingId, slot: Index) -> Staged {
        let tile = self.launch.tiling;
        let leading = self.design.c().layout().stored(tile.m, tile.n).1;
        Staged { pointer: self.sums_at(area, ring) + slot * tile.m * tile.n, leading }
    }

    fn sums_at(&self, area: Index, ring: RingId) -> Pointer {
        Pointer::at(self.launch.workspace + area, self.staged).owned_by(Owner::Ring(ring))
    }
}
