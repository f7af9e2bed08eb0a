//! Chip architectures. All that the validator knows of one is in its own file here.

mod a2;
mod a950;

use crate::sealed::Sealed;
use crate::{ElementType, Tile};

const KIB: u64 = 1024;

/// Each row names a marker type, and the module that describes the chip.
macro_rules! architectures {
    ($($(#[$doc:meta])* $name:ident => $module:ident,)*) => {
        /// An architecture, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ArchKind {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name,)*
        }

        /// [`ArchKind`] for the sibling crates, which can match this one without a wildcard.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(hidden)]
        pub enum Chip {
            $($name,)*
        }

        markers! {
            Arch::KIND: ArchKind;
            $($(#[$doc])* $name => ArchKind::$name,)*
        }

        impl ArchKind {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The name of the marker type.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            #[doc(hidden)]
            pub const fn chip(self) -> Chip {
                match self {
                    $(Self::$name => Chip::$name,)*
                }
            }

            pub(crate) const fn description(self) -> &'static Description {
                match self {
                    $(Self::$name => &$module::DESCRIPTION,)*
                }
            }

            /// `None` if the chip cannot multiply the type.
            pub(crate) const fn cube_support(self, element: ElementType) -> Option<CubeSupport> {
                match self {
                    $(Self::$name => $module::cube_support(element),)*
                }
            }
        }
    };
}

architectures! {
    /// Atlas A2 (Ascend 910B) and Atlas A3 (Ascend 910_93), which share one core design.
    AtlasA2 => a2,
    /// Ascend 950PR and 950DT.
    Ascend950 => a950,
}

/// The facts about a chip that hold for every element type.
pub(crate) struct Description {
    /// In spec files. The first is the one that we write.
    pub spellings: &'static [&'static str],
    pub capacities: Capacities,
    /// The m and n of the default L1 tile, before it is shrunk to fit.
    pub default_tile: [u32; 2],
    /// Rows of this many bytes move at the full rate, so the default tile is this deep.
    pub full_rate_bytes: u64,
    /// What Fixpipe can scale, as a message says it.
    pub scaled_stores: &'static str,
}

/// What one core has. Memories are in bytes.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Capacities {
    pub l1: u64,
    /// Each of L0A and L0B.
    pub l0: u64,
    pub l0c: u64,
    pub bias_table: u64,
    /// What a kernel may use of it.
    pub unified_buffer: u64,
    /// One vector.
    pub vector: u64,
    /// The event ids that a kernel may use for each pair of pipes.
    pub event_ids: u32,
    /// The most that one dimension of an Mmad instruction can be.
    pub max_mmad: u32,
    /// Whether L0C reaches the UB of the vector cores, and UB reaches L1, without GM.
    pub has_direct_paths: bool,
}

/// How a chip's cube core multiplies one element type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CubeSupport {
    /// What each dimension of a tile must be a multiple of, if k is contiguous in both operands.
    pub unit: Tile,
    /// What m or n must be a multiple of instead, if its operand is transposed on the way to L0.
    pub transposed_unit: u32,
    /// Whether each product is rounded up to that too. It would then leave unit flags set.
    pub pads_to_squares: bool,
    /// The biases that the bias table converts to the accumulator's type.
    pub biases: &'static [ElementType],
    /// Other biases that the cube can add, if they are of the operands' type.
    pub row_biases: &'static [ElementType],
    /// What Fixpipe converts the accumulator to, with no scale and with one.
    pub fixpipe_outputs: &'static [ElementType],
    pub scaled_outputs: &'static [ElementType],
}

impl ArchKind {
    /// As a spec file has it.
    #[doc(hidden)]
    pub const fn spelling(self) -> &'static str {
        self.description().spellings[0]
    }

    #[doc(hidden)]
    pub const fn capacities(self) -> Capacities {
        self.description().capacities
    }

    /// Whether its cube multiplies the type as it is. Vector cores then convert to it too.
    #[doc(hidden)]
    pub const fn multiplies(self, element: ElementType) -> bool {
        self.cube_support(element).is_some()
    }

    /// The elements in a row that moves at the full rate.
    #[doc(hidden)]
    pub const fn full_rate_depth(self, element: ElementType) -> u32 {
        element.format().elements_in(self.description().full_rate_bytes) as u32
    }
}

/// An architecture, known at compile time.
pub trait Arch: Sealed {
    /// This architecture as a value.
    const KIND: ArchKind;
}
