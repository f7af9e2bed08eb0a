//! How cube and vector cores pass data through the workspace. Both sides find their places here.
//!
//! Accumulators are staged the way `c` is stored, so the vector cores always work along its contiguous axis.

use gemm_dsl::ElementType;
use gemm_dsl::internal::{Finish, Number};

use super::context::Context;
use super::problems::{Matrix, Problem};
use crate::design::{KernelDesign, STAGING_STAGES, Side, WAVE_SLOTS};
use crate::ir::{Condition, Index, Kernel, Owner, Pointer, Ring, RingId};

/// The rings over the workspace.
pub(super) struct Handovers {
    /// Accumulators, in tiles or in waves, with the stage that this core is at.
    pub staging: Option<(RingId, Index)>,
    pub repacked: Option<RingId>,
    /// The parts of the tiles that stream-K cuts.
    pub tail: Option<RingId>,
    /// Waves of the rows that the prologue has prepared.
    pub prepared: Option<RingId>,
}

impl Handovers {
    pub fn new(design: &KernelDesign, kernel: &mut Kernel) -> Self {
        let staging = match design.finish {
            Finish::Tiles => Some(Ring::new("tile", STAGING_STAGES)),
            Finish::Rows => Some(Ring { among_all_blocks: true, ..Ring::new("wave", STAGING_STAGES) }),
            Finish::Fixpipe(_) | Finish::Atomic => None,
        };
        Self {
            staging: staging.map(|ring| (kernel.add_ring(ring), ring.stage())),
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
        Staged { pointer: wave + Matrix::C.offset([slice.wave_row, 0.into()], waves.leading), leading: waves.leading }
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
        Pointer::at(self.launch.workspace + area, self.accumulator).owned_by(Owner::Ring(ring))
    }
}
