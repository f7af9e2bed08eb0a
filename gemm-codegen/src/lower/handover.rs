//! How cube and vector cores pass data through the workspace. Both sides find their places here.
//!
//! Accumulators are staged the way `c` is stored, so the vector cores always work along its contiguous axis.

use gemm_dsl::ElementType;
use gemm_dsl::internal::{Finish, Number};

use super::context::Context;
use super::problems::{Matrix, Problem};
use crate::design::{KernelDesign, RING_SLOTS, STAGING_STAGES, Side, WAVE_SLOTS};
use crate::host::Slots;
use crate::ir::{Condition, Index, Kernel, Owner, Pointer, Ring, RingId, Type};

/// The rings over the workspace.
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
}

impl Handovers {
    pub fn new(design: &KernelDesign, kernel: &mut Kernel) -> Self {
        let staging = match design.finish {
            Finish::Tiles => Some(Ring::new("tile", STAGING_STAGES)),
            Finish::Rows if design.scales_groups() => Some(Ring::once_among_all_blocks("wave")),
            Finish::Rows => Some(Ring { among_all_blocks: true, ..Ring::new("wave", STAGING_STAGES) }),
            Finish::Fixpipe(_) | Finish::Atomic => None,
        };
        let widened = design.has_ring().then(|| Ring { counted: true, ..Ring::new("widened", RING_SLOTS) });
        let group_sums = design.scales_groups().then(|| Ring::new("groupSums", STAGING_STAGES));
        let [staging, widened, group_sums] =
            [staging, widened, group_sums].map(|ring| ring.map(|ring| (kernel.add_ring(ring), ring.stage())));
        Self {
            staging,
            widened,
            group_sums,
            repacked: design.repacked_sides().next().map(|_| kernel.add_ring(Ring::once_among_all_blocks("repacked"))),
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
        Condition::any(self.design.repacked_sides().map(|side| self.repacks(side)))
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
