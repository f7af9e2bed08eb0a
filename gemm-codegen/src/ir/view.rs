//! Buffers on the chip, the rings that guard them, and views of matrices wherever they lie.

use super::{End, Index, Object, Pointer, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Core {
    Cube,
    Vector,
}

/// A memory on the chip, by what it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Memory {
    L1,
    L0A,
    L0B,
    L0C,
    BiasTable,
    Unified,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BufferId(pub usize);

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub name: String,
    pub memory: Memory,
    pub element: Type,
    /// Of one stage. `None` gives each stage an equal share of the memory.
    pub bytes: Option<Index>,
    /// It has one stage for each of the ring's.
    pub ring: Option<RingId>,
    pub phase: Phase,
}

/// Buffers of different phases share addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    /// Also all that the cube core has.
    Repack,
    /// What the cube core writes to UB, at any time after repacking. It keeps its addresses through the other phases.
    Handover,
    Expressions,
    Ring,
    Groups,
}

impl Buffer {
    pub fn new(name: impl Into<String>, memory: Memory, element: impl Into<Type>, bytes: Option<Index>) -> Self {
        Self { name: name.into(), memory, element: element.into(), bytes, ring: None, phase: Phase::Repack }
    }

    pub fn in_ring(self, ring: RingId) -> Self {
        Self { ring: Some(ring), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct RingId(pub usize);

/// Stages of some buffers, or of a stretch of the workspace, between whatever writes them and whatever reads them.
///
/// The producer acquires a stage, fills it and commits it; the consumer waits for it, uses it and releases it. Which
/// pipes and cores those are follows from the nodes that touch the ring's memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub name: &'static str,
    pub stages: u64,
    /// How many of them a launch uses, if it decides that. Only those take memory.
    pub in_use: Option<Index>,
    /// Whether a stage may be filled a second time. If not, nothing need be released.
    pub reused: bool,
    /// Whether a core may read what any block's cores wrote, and not only its own block's. A wait then releases the
    /// stage before, so the memory needs room for one more than `stages`.
    pub among_all_blocks: bool,
    /// Whether the cube and the store wait for each other fractal by fractal, with the unit flag.
    pub by_fractal: bool,
    /// Whether all stages share one flag each way. Flags between cores count, and there are few of them.
    pub counted: bool,
    /// Whether it needs no flags: it moves on at most once for each stage of another ring, which has as many stages.
    pub follows_another: bool,
}

impl Ring {
    pub fn new(name: &'static str, stages: impl Into<u64>) -> Self {
        Self {
            name,
            stages: stages.into(),
            in_use: None,
            reused: true,
            among_all_blocks: false,
            by_fractal: false,
            counted: false,
            follows_another: false,
        }
    }

    /// With a number of stages that a launch may decide, up to `most`.
    pub fn with_stages(name: &'static str, stages: Index, most: u32) -> Self {
        match stages.as_number() {
            Some(stages) => Self::new(name, stages),
            None => Self { in_use: Some(stages), ..Self::new(name, most) },
        }
    }

    /// Hands over results that are never overwritten, from all blocks to all blocks.
    pub fn once_among_all_blocks(name: &'static str) -> Self {
        Self { reused: false, among_all_blocks: true, ..Self::new(name, 1u64) }
    }

    pub fn has_flags(&self) -> bool {
        !self.by_fractal && !self.follows_another
    }

    /// The stage that this core is at, unless it fills stages ahead of using them.
    pub fn stage(&self) -> Index {
        self.stage_at(End::Consumer)
    }

    pub fn stage_at(&self, end: End) -> Index {
        self.variable(end).map_or(0.into(), |variable| Object::named(Self::STAGES).index(&variable))
    }

    /// The member of [`Ring::STAGES`] that holds that. A single stage needs none.
    pub fn variable(&self, end: End) -> Option<String> {
        (self.stages > 1).then(|| format!("{}{}", self.name, if end == End::Producer { "Filling" } else { "" }))
    }

    /// The object in which a core keeps its stages.
    pub const STAGES: &str = "stages";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Global(Pointer),
    /// The current stage.
    Local(BufferId),
}

/// Rows and columns are as stored, so the columns are the contiguous axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// `pitch` elements apart.
    Rows { pitch: Index },
    /// In GM, as `pack_nz` leaves it: strips of `pitch` rows.
    Strips { pitch: Index },
    /// In the format that the chip has for this memory, with room for `pitch` rows.
    Fractals { pitch: Index },
    /// In GM, MX scales that stand in pairs along k: rows of `pitch` elements, each with a pair for every lane.
    Pairs { pitch: Index },
    /// Lanes by k, as the cube takes an operand. It is `transposed` if its source has k by lanes.
    Operand { transposed: bool },
    /// One row stands for all.
    RepeatedRow,
    /// One value for each row stands for the whole row.
    RepeatedColumn,
    /// The same, where each row's value fills the first block of rows that are `pitch` elements apart.
    FirstBlocks { pitch: Index },
    /// One value stands for all.
    RepeatedValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub place: Place,
    pub element: Type,
    pub layout: Layout,
    /// Where the matrix starts in its buffer, in elements.
    pub offset: Index,
    /// The row and column of the matrix at which the view starts.
    pub origin: [Index; 2],
    /// Rows and columns.
    pub extent: [Index; 2],
}

impl View {
    pub fn global(pointer: Pointer, layout: Layout, extent: [Index; 2]) -> Self {
        Self::new(Place::Global(pointer), pointer.element, layout, extent)
    }

    pub fn new(place: Place, element: Type, layout: Layout, extent: [Index; 2]) -> Self {
        Self { place, element, layout, offset: 0.into(), origin: [0.into(); 2], extent }
    }

    /// A part of the same matrix.
    pub fn window(self, origin: [Index; 2], extent: [Index; 2]) -> Self {
        Self { origin, extent, ..self }
    }

    pub fn cut_to(self, extent: [Index; 2]) -> Self {
        Self { extent, ..self }
    }

    /// The same place, holding another type.
    pub fn holding(self, element: impl Into<Type>) -> Self {
        Self { element: element.into(), ..self }
    }

    /// From one row to the next, or for strips and fractals the rows of each.
    pub fn pitch(&self) -> Index {
        let (Layout::Rows { pitch } | Layout::Strips { pitch } | Layout::Pairs { pitch } | Layout::Fractals { pitch }) =
            self.layout
        else {
            unreachable!("{self:?} has no rows of its own")
        };
        pitch
    }

    pub fn buffer(&self) -> Option<BufferId> {
        if let Place::Local(buffer) = self.place { Some(buffer) } else { None }
    }
}
