//! The parts that every generation of core has. `arch` says how large they are and how they are joined.

use std::fmt;

/// The unit of most on-chip addresses and lengths, in bytes.
pub(crate) const BLOCK: u64 = 32;
/// A fractal of L1, L0A or L0B: 16 lines of one block.
pub(crate) const FRACTAL: u64 = 512;
/// A fractal of L0C: 16 x 16 four-byte values.
pub(crate) const L0C_FRACTAL: u64 = 1024;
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
    /// Writes to GM from UB or L1.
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
    Ub,
    Gm,
}

impl Space {
    pub const ON_CHIP: [Self; 8] =
        [Self::L1, Self::L0A, Self::L0B, Self::L0C, Self::Bt, Self::Fb, Self::Index, Self::Ub];
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["L1", "L0A", "L0B", "L0C", "BT", "FB", "the index buffer", "UB", "GM"][*self as usize])
    }
}
