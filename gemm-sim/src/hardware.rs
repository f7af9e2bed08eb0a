//! The parts that every generation of core has. `arch` says how large they are and how they are joined.

use std::fmt;

/// The unit of most on-chip addresses and lengths, in bytes.
pub(crate) const BLOCK: u64 = 32;
/// A fractal of L1, L0A or L0B: 16 lines of one block.
pub(crate) const FRACTAL: u64 = 512;
/// A fractal of L0C: 16 x 16 four-byte values.
pub(crate) const L0C_FRACTAL: u64 = 1024;
/// The steps of k that one fractal of MX scales covers: 16 lines of two scales, each for 32 steps.
pub(crate) const SCALED_DEPTH: u64 = 64;
/// An MX buffer's addresses are those of L0 over this.
pub(crate) const L0_PER_SCALE: u64 = 16;
/// A line of the scalar unit's cache, in bytes.
pub(crate) const SCALAR_CACHE_LINE: u64 = 64;

/// A queue of instructions. Pipes run at the same time, and even one pipe overlaps its own instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pipe {
    /// The scalar unit, which issues every instruction.
    S,
    /// The vector unit.
    V,
    /// The cube.
    M,
    /// Moves from L1 to L0.
    Mte1,
    /// Reads of GM.
    Mte2,
    /// Moves out of UB, and from L1 to GM.
    Mte3,
    /// Moves out of L0C.
    Fix,
}

impl Pipe {
    /// In the order of the header's `pipe_t`.
    pub(crate) const ALL: [Self; 7] = [Self::S, Self::V, Self::M, Self::Mte1, Self::Mte2, Self::Mte3, Self::Fix];
}

impl fmt::Display for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"][*self as usize])
    }
}

/// A memory. Positions A1, B1 and C1 are all `L1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    L1,
    L0A,
    L0B,
    L0C,
    Bt,
    /// The Fixpipe buffer, for each column's scale.
    Fb,
    /// The indices of a sparse B: two bits for each byte of L0B. Kernels do not address it.
    Index,
    /// The MX scales of L0A and of L0B, at a sixteenth of their data's address. Kernels do not address them.
    ScalesA,
    ScalesB,
    Ub,
    /// The next three are other cores' memories, as one that writes to them sees them: see [`home`](Self::home).
    SecondUb,
    FirstUb,
    CubeL1,
    Gm,
}

impl Space {
    /// A core's own memories.
    pub const ON_CHIP: [Self; 10] = {
        use Space::*;
        [L1, L0A, L0B, L0C, Bt, Fb, Index, ScalesA, ScalesB, Ub]
    };

    /// For another core's memory: that core's place in the block, and its own name for the memory.
    #[inline]
    pub fn home(self) -> Option<(usize, Self)> {
        match self {
            Self::CubeL1 => Some((0, Self::L1)),
            Self::FirstUb => Some((1, Self::Ub)),
            Self::SecondUb => Some((2, Self::Ub)),
            _ => None,
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::L1 | Self::CubeL1 => "L1",
            Self::L0A => "L0A",
            Self::L0B => "L0B",
            Self::L0C => "L0C",
            Self::Bt => "BT",
            Self::Fb => "FB",
            Self::Index => "the index buffer",
            Self::ScalesA => "L0A's MX buffer",
            Self::ScalesB => "L0B's MX buffer",
            Self::Ub | Self::FirstUb | Self::SecondUb => "UB",
            Self::Gm => "GM",
        })
    }
}
