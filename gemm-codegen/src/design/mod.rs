//! The decisions that shape one kernel. Only a validated spec gives a design, and both the kernel and its host follow it.

mod dimensions;
mod method;
mod parameters;

use gemm_dsl::internal::{Design, Family, Finish, Method, Pipeline, Scope, Weights};
use gemm_dsl::{
    Argument, Direction, ElementType, KernelSpec, LayoutKind, Operand, PolicyKind, Role, SpecError, Split, TileOrder,
};

pub use self::dimensions::{Axis, Dimensions};
pub(crate) use self::parameters::{Parameter, Slot};

/// The alignment of a repacked operand where the spec asks for none.
const DEFAULT_PADDING: u32 = 256;
/// What the ASWT swizzle cuts tiles down to.
const ASWT_PIECE: u64 = 32;

/// Each stage of each operand takes an event id.
pub(crate) const MOST_RUN_TIME_STAGES: u32 = 3;

/// Tiles, or waves of them, that a cube core may be ahead of the vector cores.
pub(crate) const STAGING_STAGES: u64 = 2;
/// A wave's slot is known to be free only once the next wave is whole, so there is one slot more than there are stages.
pub(crate) const WAVE_SLOTS: u64 = STAGING_STAGES + 1;

/// The stages of `b` that vector cores may widen ahead of their cube core. Handing one over takes as long as making two.
pub(crate) const RING_SLOTS: u64 = 4;

/// A cube core answers no wave of the prologue, and its flag counts only to 15.
pub(crate) const MOST_PREPARED_WAVES: u64 = 14;

/// Which core computes which tile: CUTLASS's tile scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheduler {
    /// Each core has one tile.
    OneTile,
    RoundRobin,
    /// Each core has a run of neighbouring tiles, which share the resident operand.
    Contiguous,
    /// Every tile is cut along k.
    SplitK,
    /// The tiles of the last round are cut along k.
    StreamK,
    /// The tiles of the last round are cut along m and n.
    Aswt,
}

impl Scheduler {
    pub fn cuts_k(self) -> bool {
        matches!(self, Self::SplitK | Self::StreamK)
    }

    /// Whether a core must know the number of tiles to find its own.
    pub fn counts_tiles(self) -> bool {
        matches!(self, Self::Contiguous | Self::StreamK | Self::Aswt)
    }
}

/// Why vector cores copy an operand into the workspace before the cube reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repack {
    /// Only if its leading dimension is not a multiple of the padding.
    IfUnaligned,
    /// The cube cannot read it as it is.
    Always,
    /// Only if k is odd, to clear the half byte that follows each row. Where the spec asks for padding, for that too.
    IfOdd,
}

/// `a` or `b`, as the cube sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    A,
    B,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::A, Self::B];

    pub fn pick<T>(self, a: T, b: T) -> T {
        if self == Self::A { a } else { b }
    }

    /// Its place among the arguments.
    pub fn index(self) -> usize {
        self.pick(0, 1)
    }

    pub fn operand(self) -> Operand {
        self.pick(Operand::A, Operand::B)
    }

    pub fn lower(self) -> &'static str {
        self.pick("a", "b")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct KernelDesign {
    pub name: String,
    pub spec: Box<KernelSpec>,
    pub family: Family,
    pub method: Method,
    pub pipeline: Pipeline,
    pub finish: Finish,
    /// What the validator has made sure that UB holds.
    pub epilogue_buffers: u64,
    pub least_chunk: u64,
    /// The bytes of each vector core's half of a tile, if the cube core writes its sums straight to UB.
    pub direct_sums: Option<u64>,
    /// Whether the tile and the number of parts along k are launch parameters.
    pub run_time_tiles: bool,
    pub scheduler: Scheduler,
    /// For each argument.
    pub dimensions: Vec<Dimensions>,
    pub parameters: Vec<Parameter>,
    /// Whether vector cores prepare `a` in the workspace.
    pub has_prologue: bool,
    pub weights: Weights,
    /// The index of an output that is written even where the product has no columns.
    pub output_without_columns: Option<usize>,
    band: u64,
    repacks: [Option<Repack>; 2],
}

impl KernelDesign {
    pub fn new(name: String, spec: KernelSpec, run_time_tiles: bool) -> Result<Self, SpecError> {
        let Design { family, method, pipeline, finish, epilogue_buffers, least_chunk, .. } = spec.design()?;
        let mut design = Self {
            name,
            spec: Box::new(spec),
            family,
            method,
            pipeline,
            finish,
            epilogue_buffers,
            least_chunk,
            direct_sums: None,
            run_time_tiles,
            scheduler: scheduler(&spec, finish),
            dimensions: spec.arguments().iter().map(|argument| Dimensions::of(&spec, family, argument)).collect(),
            parameters: Vec::new(),
            has_prologue: spec.has_prologue() || method.planes > 1,
            weights: spec.weights(),
            output_without_columns: spec.arguments().iter().position(|argument| {
                argument.role() == Role::OutPerRow
                    || (argument.is_written() && spec.scope_of(argument) == Scope::Prologue)
            }),
            band: 0,
            repacks: [None; 2],
        };
        design.band = design.order().offset().into();
        design.repacks = Side::BOTH.map(|side| design.reason_to_repack(side));
        design.direct_sums = design.room_for_sums();
        design.parameters = parameters::list(&design);
        Ok(design)
    }

    /// Parts of sums are added up from the workspace, and a tile that is stored in pieces would not be halved by rows.
    fn room_for_sums(&self) -> Option<u64> {
        let Pipeline { capacities, l1, l0, l0c_stages, .. } = self.pipeline;
        let most =
            if self.run_time_tiles { capacities.l0c / u64::from(l0c_stages) } else { 4 * u64::from(l1.m() * l1.n()) };
        let is_whole = self.run_time_tiles || (l0.m(), l0.n()) == (l1.m(), l1.n());
        let has_room = most / 2 + 4 * self.epilogue_buffers * self.least_chunk <= capacities.unified_buffer;
        let suits =
            self.finish == Finish::Tiles && !self.scheduler.cuts_k() && self.planes() == 1 && is_whole && has_room;
        (self.method.scales_on_chip() || (capacities.has_direct_paths && suits)).then_some(most / 2)
    }

    pub fn operand(&self, side: Side) -> &Argument {
        &self.spec.arguments()[side.pick(0, 1)]
    }

    pub fn c(&self) -> &Argument {
        &self.spec.arguments()[2]
    }

    pub fn row_scales(&self) -> Option<&Argument> {
        self.spec.arguments().iter().find(|argument| argument.role() == Role::RowScales)
    }

    /// The place among the arguments of the first that has such a role.
    pub fn position(&self, has_role: impl Fn(Role) -> bool) -> Option<usize> {
        self.spec.arguments().iter().position(|argument| has_role(argument.role()))
    }

    pub fn index_of(&self, argument: &Argument) -> usize {
        self.spec.arguments().iter().position(|known| known == argument).expect("it is one of the spec's")
    }

    pub fn accumulator(&self) -> ElementType {
        self.pipeline.element.format().accumulator.expect("the validator takes only what the cube multiplies")
    }

    /// Whether the k of each operand's L1 stages is a launch parameter too, as under the auto policy.
    pub fn has_run_time_depths(&self) -> bool {
        self.run_time_tiles && self.spec.policy() == PolicyKind::Preload
    }

    /// Whether their number is too, up to [`MOST_RUN_TIME_STAGES`].
    pub fn has_run_time_stages(&self, side: Side) -> bool {
        self.has_run_time_depths() && self.resident() != Some(side)
    }

    /// Whether one L1 stage of an operand may span several steps of the tile's k.
    pub fn is_deep(&self, side: Side) -> bool {
        side.pick(self.pipeline.a, self.pipeline.b).depth > self.pipeline.l1.k() || self.has_run_time_depths()
    }

    pub fn splits(&self) -> u32 {
        self.spec.resolved().split_k()
    }

    /// The operand that stays in L1 from tile to tile.
    pub fn resident(&self) -> Option<Side> {
        self.spec.resolved().resident().map(|operand| if operand == Operand::A { Side::A } else { Side::B })
    }

    pub fn order(&self) -> TileOrder {
        match self.resident() {
            Some(Side::A) => TileOrder::identity(1, Direction::Rows),
            Some(Side::B) => TileOrder::identity(1, Direction::Columns),
            None => self.spec.swizzle(),
        }
    }

    /// The lines of tiles in a band of the swizzle.
    pub fn band(&self) -> u64 {
        self.band
    }

    pub fn padding(&self) -> u32 {
        let padding = self.spec.resolved().padding().unwrap_or(DEFAULT_PADDING);
        // Rows start on a byte.
        padding.next_multiple_of(self.pipeline.element.format().elements_in(1).max(1) as u32)
    }

    pub fn repack(&self, side: Side) -> Option<Repack> {
        self.repacks[side.index()]
    }

    fn reason_to_repack(&self, side: Side) -> Option<Repack> {
        if side.pick(self.has_prologue, self.has_ring()) {
            return None;
        }
        let operand = self.operand(side);
        // A group may start anywhere along k, which is the axis that these fractals cut into strips.
        let cut_across_strips =
            operand.layout() == LayoutKind::FractalNzTransposed && self.split() == Some(Split::K) && !operand.is_list();
        if operand.element() != self.cube_element(side) || cut_across_strips {
            return Some(Repack::Always);
        }
        if side == Side::A && self.meets_padding_nibbles() && !operand.is_list() {
            return Some(Repack::IfOdd);
        }
        (self.spec.resolved().padding().is_some() && !operand.layout().is_fractal()).then_some(Repack::IfUnaligned)
    }

    pub fn repacked_sides(&self) -> impl Iterator<Item = Side> {
        Side::BOTH.into_iter().filter(|&side| self.repack(side).is_some())
    }

    /// The layout in which the cube finds an operand.
    pub fn cube_layout(&self, side: Side) -> LayoutKind {
        match (self.repack(side), self.operand(side).layout()) {
            (Some(_), LayoutKind::FractalNz) => LayoutKind::RowMajor,
            (Some(_), LayoutKind::FractalNzTransposed) => LayoutKind::ColumnMajor,
            (_, layout) => layout,
        }
    }

    pub fn split(&self) -> Option<Split> {
        if let Family::Grouped(split, _) = self.family { Some(split) } else { None }
    }

    /// The axis that the groups share out.
    pub fn shared_axis(&self) -> Option<Axis> {
        self.split().map(|split| if split == Split::M { Axis::M } else { Axis::K })
    }

    pub fn has_groups(&self) -> bool {
        self.family != Family::Dense
    }

    pub fn is_independent(&self) -> bool {
        self.family == Family::Independent
    }

    pub fn has_two_weights(&self) -> bool {
        self.weights != Weights::Joined
    }

    pub fn has_lists(&self) -> bool {
        self.spec.arguments().iter().any(Argument::is_list)
    }

    /// Whether the problems share out the launch's m rows, rather than each having m of its own.
    pub fn stacks_rows(&self) -> bool {
        self.is_independent() || self.split() == Some(Split::M)
    }

    pub fn has_first_row(&self) -> bool {
        self.stacks_rows() || self.has_waves()
    }

    pub fn has_waves(&self) -> bool {
        self.finish == Finish::Rows
    }

    /// Whether vector cores add up the parts of the last round's tiles.
    pub fn has_streamed_tail(&self) -> bool {
        self.scheduler == Scheduler::StreamK && self.finish != Finish::Atomic
    }

    pub fn has_vector_epilogue(&self) -> bool {
        matches!(self.finish, Finish::Tiles | Finish::Rows) || self.has_streamed_tail()
    }

    pub fn has_all_core_barrier(&self) -> bool {
        self.has_waves() || self.has_streamed_tail() || self.has_prologue || self.may_repack()
    }

    /// An operand, or its scales.
    pub fn may_repack(&self) -> bool {
        self.repacked_sides().chain(self.sides_with_mx_scales()).next().is_some()
    }

    pub fn has_workspace(&self) -> bool {
        self.has_all_core_barrier()
            || self.has_staged_ring()
            || (self.finish == Finish::Tiles && self.direct_sums.is_none())
    }

    pub fn is_mixed(&self) -> bool {
        self.has_vector_epilogue() || self.has_all_core_barrier() || self.has_ring()
    }

    pub fn bypasses_l2(&self) -> bool {
        self.spec.resolved().bypass_l2() && !self.has_ring()
    }

    /// Whether the cube loads on into its next tiles.
    pub fn preloads(&self) -> bool {
        self.spec.policy() == PolicyKind::Preload && !self.has_ring()
    }

    /// What the ASWT swizzle cuts tiles down to. Each piece starts on a fractal.
    pub fn aswt_piece(&self) -> u64 {
        ASWT_PIECE.max(self.pipeline.unit.m().max(self.pipeline.unit.n()).into())
    }
}

fn scheduler(spec: &KernelSpec, finish: Finish) -> Scheduler {
    let settings = spec.resolved();
    if spec.policy() == PolicyKind::Small {
        Scheduler::OneTile
    } else if settings.split_k() > 1 {
        Scheduler::SplitK
    } else if settings.stream_k() {
        Scheduler::StreamK
    } else if settings.resident().is_some() && finish != Finish::Rows {
        // With waves of rows, a run would leave each core alone in a wave of its own.
        Scheduler::Contiguous
    } else if spec.swizzle().is_aswt() {
        Scheduler::Aswt
    } else {
        Scheduler::RoundRobin
    }
}
