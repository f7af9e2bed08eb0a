//! Dispatch policies: how a core feeds its cube unit.

use crate::sealed::Sealed;

/// A dispatch policy, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PolicyKind {
    /// See [`Pingpong`].
    Pingpong,
    /// See [`Preload`].
    Preload,
    /// See [`Small`].
    Small,
    /// See [`Auto`].
    Auto,
}

impl PolicyKind {
    /// The name in spec files.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Pingpong => "pingpong",
            Self::Preload => "preload",
            Self::Small => "small",
            Self::Auto => "auto",
        }
    }

    /// Whether the L1 tile is a launch parameter.
    #[doc(hidden)]
    pub const fn has_run_time_tiles(self) -> bool {
        matches!(self, Self::Small | Self::Auto)
    }
}

/// A dispatch policy, known at compile time.
pub trait Policy: Sealed {
    /// This policy as a value.
    const KIND: PolicyKind;
}

markers! {
    Policy::KIND: PolicyKind;
    /// Loads the next steps of k while it multiplies this one, and starts afresh on each tile. The default.
    Pingpong => PolicyKind::Pingpong,
    /// Like [`Pingpong`], but keeps loading ahead across tiles and groups.
    Preload => PolicyKind::Preload,
    /// One tile a core and one L1 stage. The tile is chosen at launch, so one binary serves every small shape.
    Small => PolicyKind::Small,
    /// Chooses the tile and one of a few kernels at each launch, from the shape.
    Auto => PolicyKind::Auto,
}

/// One of the two matrices that are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// The left one, `[m, k]`.
    A,
    /// The right one, `[k, n]`.
    B,
}

/// When vector cores convert weights to a type that the cube multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Widening {
    /// Integer weights go to the cube as they are.
    Never,
    /// Just ahead of the cube, for each tile anew, through a ring that stays in L2. For few rows.
    Ring,
    /// All of them, before the cube starts. For many rows.
    Once,
}
