//! The decisions that shape one kernel. Only a validated spec gives a blueprint, and every part prints from one.

use gemm_dsl::internal::{Design, Family, Finish, Pipeline};
use gemm_dsl::{
    Argument, Direction, ElementType, KernelSpec, LayoutKind, Operand, PolicyKind, Role, SpecError, Split, TileOrder,
};

/// The alignment of a repacked operand where the spec asks for none.
const DEFAULT_PADDING: u32 = 256;

/// How tiles are dealt to cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dealing {
    Single,
    RoundRobin,
    Runs,
    Split,
    Stream,
    Pieces,
}

/// Why vector cores copy an operand into the workspace before the cube reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repack {
    /// Only if its leading dimension is not a multiple of the padding.
    IfUnaligned,
    /// The cube cannot read it as it is.
    Always,
}

/// The C++ for the three sizes of a tile.
#[derive(Clone, Copy)]
pub(crate) struct TileText {
    pub m: &'static str,
    pub n: &'static str,
    pub k: &'static str,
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

    pub fn lower(self) -> &'static str {
        self.pick("a", "b")
    }

    pub fn upper(self) -> &'static str {
        self.pick("A", "B")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Blueprint {
    pub name: String,
    pub spec: KernelSpec,
    pub family: Family,
    pub pipeline: Pipeline,
    pub finish: Finish,
    /// Whether the tile and the number of parts along k are launch parameters.
    pub run_time_tiles: bool,
}

impl Blueprint {
    pub fn new(name: String, spec: KernelSpec, run_time_tiles: bool) -> Result<Self, SpecError> {
        let Design { family, pipeline, finish, .. } = spec.design()?;
        Ok(Self { name, spec, family, pipeline, finish, run_time_tiles })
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

    pub fn group_list(&self) -> Option<&Argument> {
        self.spec.arguments().iter().find(|argument| matches!(argument.role(), Role::Groups(..)))
    }

    pub fn accumulator(&self) -> ElementType {
        if self.pipeline.element == ElementType::I8 { ElementType::I32 } else { ElementType::F32 }
    }

    pub fn tile(&self) -> TileText {
        match self.run_time_tiles {
            true => TileText { m: "p.tileM", n: "p.tileN", k: "p.tileK" },
            false => TileText { m: "TILE_M", n: "TILE_N", k: "TILE_K" },
        }
    }

    /// Whether the k of each operand's L1 stages is a launch parameter too, as under the auto policy.
    pub fn has_run_time_depths(&self) -> bool {
        self.run_time_tiles && self.spec.policy() == PolicyKind::Preload
    }

    pub fn splits(&self) -> u32 {
        self.spec.settings().split_k.unwrap_or(1)
    }

    /// The C++ for the number of parts of each tile under [`Dealing::Split`].
    pub fn splits_text(&self) -> &'static str {
        if self.run_time_tiles { "p.splits" } else { "SPLITS" }
    }

    pub fn dealing(&self) -> Dealing {
        let settings = self.spec.settings();
        if self.spec.policy() == PolicyKind::Small {
            Dealing::Single
        } else if self.splits() > 1 {
            Dealing::Split
        } else if settings.stream_k == Some(true) {
            Dealing::Stream
        } else if settings.resident.is_some() && !self.has_waves() {
            // With waves, a run would leave each core alone in a wave of its own.
            Dealing::Runs
        } else if self.spec.swizzle().is_aswt() {
            Dealing::Pieces
        } else {
            Dealing::RoundRobin
        }
    }

    /// The operand that stays in L1 from tile to tile.
    pub fn resident(&self) -> Option<Side> {
        self.spec.settings().resident.map(|operand| if operand == Operand::A { Side::A } else { Side::B })
    }

    pub fn order(&self) -> TileOrder {
        match self.resident() {
            Some(Side::A) => TileOrder::identity(1, Direction::Rows),
            Some(Side::B) => TileOrder::identity(1, Direction::Columns),
            None => self.spec.swizzle(),
        }
    }

    pub fn padding(&self) -> u32 {
        self.spec.settings().padding.unwrap_or(DEFAULT_PADDING)
    }

    pub fn repack(&self, side: Side) -> Option<Repack> {
        let operand = self.operand(side);
        // A group may start anywhere along k, which is the axis that these fractals cut into strips.
        let cut_across_strips =
            operand.layout() == LayoutKind::FractalNzTransposed && self.split() == Some(Split::K) && !operand.is_list();
        if operand.element() != self.pipeline.element || cut_across_strips {
            return Some(Repack::Always);
        }
        (self.spec.settings().padding.is_some() && !operand.layout().is_fractal()).then_some(Repack::IfUnaligned)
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

    pub fn has_groups(&self) -> bool {
        self.family != Family::Dense
    }

    pub fn is_unrelated(&self) -> bool {
        self.family == Family::Unrelated
    }

    pub fn has_lists(&self) -> bool {
        self.spec.arguments().iter().any(Argument::is_list)
    }

    /// Whether the problems share out the launch's m rows, rather than each having m of its own.
    pub fn stacks_rows(&self) -> bool {
        self.is_unrelated() || self.split() == Some(Split::M)
    }

    pub fn has_first_row(&self) -> bool {
        self.stacks_rows() || self.has_waves()
    }

    /// Whether an argument holds a matrix or a vector for each problem, a stride apart.
    pub fn is_strided(&self, argument: &Argument) -> bool {
        let per_problem = match (self.family, argument.role()) {
            (_, Role::Scalar | Role::Groups(..)) | (Family::Dense | Family::Unrelated, _) => false,
            (Family::Batched, _) | (_, Role::PerColumn) => true,
            (Family::Grouped(Split::M, _), _) => argument.name() == "b",
            (Family::Grouped(..), role) => role != Role::In,
        };
        per_problem && !argument.is_list()
    }

    pub fn has_waves(&self) -> bool {
        self.finish == Finish::Rows
    }

    /// Whether vector cores add up the parts of the last round's tiles.
    pub fn has_streamed_tail(&self) -> bool {
        self.dealing() == Dealing::Stream && self.finish != Finish::Atomic
    }

    pub fn has_vector_epilogue(&self) -> bool {
        matches!(self.finish, Finish::Tiles | Finish::Rows) || self.has_streamed_tail()
    }

    pub fn has_all_core_barrier(&self) -> bool {
        self.has_waves() || self.has_streamed_tail() || self.repacked_sides().next().is_some()
    }

    pub fn is_mixed(&self) -> bool {
        self.has_vector_epilogue() || self.has_all_core_barrier()
    }

    pub fn bypasses_l2(&self) -> bool {
        self.spec.settings().bypass_l2 == Some(true)
    }
}

pub(crate) fn cpp_type(element: ElementType) -> &'static str {
    match element {
        ElementType::F16 => "half",
        ElementType::Bf16 => "bfloat16_t",
        ElementType::F32 => "float",
        ElementType::I8 => "int8_t",
        ElementType::I32 => "int32_t",
        _ => "int64_t",
    }
}
