//! Chip architectures and the sizes of their on-chip memories.

use crate::sealed::Sealed;

/// An architecture, known at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArchKind {
    /// See [`AtlasA2`].
    AtlasA2,
}

/// [`ArchKind`] for the sibling crates, which can match this one without a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Chip {
    AtlasA2,
}

/// What one core has, in bytes.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Capacities {
    pub l1: u64,
    /// Each of L0A and L0B.
    pub l0: u64,
    pub l0c: u64,
    pub bias_table: u64,
    /// Less the last 8 KiB, which some vector instructions use as scratch.
    pub unified_buffer: u64,
    /// Event ids for each pair of pipes, less the two that are reserved.
    pub event_ids: u32,
}

impl ArchKind {
    /// The name of the marker type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::AtlasA2 => "AtlasA2",
        }
    }

    #[doc(hidden)]
    pub const fn chip(self) -> Chip {
        match self {
            Self::AtlasA2 => Chip::AtlasA2,
        }
    }

    #[doc(hidden)]
    pub const fn capacities(self) -> Capacities {
        const KIB: u64 = 1024;
        match self {
            Self::AtlasA2 => Capacities {
                l1: 512 * KIB,
                l0: 64 * KIB,
                l0c: 128 * KIB,
                bias_table: KIB,
                unified_buffer: 184 * KIB,
                event_ids: 6,
            },
        }
    }
}

/// An architecture, known at compile time.
pub trait Arch: Sealed {
    /// This architecture as a value.
    const KIND: ArchKind;
}

markers! {
    Arch::KIND: ArchKind;
    /// Atlas A2 (Ascend 910B) and Atlas A3 (Ascend 910_93), which share one core design.
    AtlasA2 => ArchKind::AtlasA2,
}
