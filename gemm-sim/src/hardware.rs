//! The parts of an Atlas A2 core: pipes, memories and element types.

use std::fmt;

use crate::CoreKind;

/// The unit of most on-chip addresses and lengths, in bytes.
pub(crate) const BLOCK: u64 = 32;
/// A fractal of L1, L0A or L0B: 16 lines of one block.
pub(crate) const FRACTAL: u64 = 512;
/// A fractal of L0C: 16 x 16 four-byte values.
pub(crate) const L0C_FRACTAL: u64 = 1024;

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
    /// Writes to GM from L0C.
    Fix,
}

impl Pipe {
    /// In the order of the header's `pipe_t`.
    pub(crate) const ALL: [Self; 7] = [Self::S, Self::V, Self::M, Self::Mte1, Self::Mte2, Self::Mte3, Self::Fix];

    pub(crate) fn exists_on(self, kind: CoreKind) -> bool {
        match self {
            Self::S | Self::Mte2 | Self::Mte3 => true,
            Self::V => kind == CoreKind::Vector,
            Self::M | Self::Mte1 | Self::Fix => kind == CoreKind::Cube,
        }
    }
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
    Ub,
    Gm,
}

impl Space {
    pub const ON_CHIP: [Self; 6] = [Self::L1, Self::L0A, Self::L0B, Self::L0C, Self::Bt, Self::Ub];

    pub const fn bytes(self) -> u64 {
        match self {
            Self::L1 => 512 << 10,
            Self::L0A | Self::L0B => 64 << 10,
            Self::L0C => 128 << 10,
            Self::Bt => 1 << 10,
            Self::Ub => 192 << 10,
            Self::Gm => u64::MAX,
        }
    }

    /// What an instruction's start address must be a multiple of.
    pub fn alignment(self) -> u64 {
        match self {
            Self::L1 | Self::Ub => BLOCK,
            Self::L0A | Self::L0B => FRACTAL,
            Self::L0C | Self::Bt => 64,
            Self::Gm => 1,
        }
    }

    pub fn exists_on(self, kind: CoreKind) -> bool {
        self == Self::Gm || (self == Self::Ub) == (kind == CoreKind::Vector)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["L1", "L0A", "L0B", "L0C", "BT", "UB", "GM"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    I8,
    U8,
    I16,
    U16,
    F16,
    Bf16,
    I32,
    U32,
    F32,
    I64,
    U64,
}

impl Element {
    /// In the order of the header's `sim::element`.
    pub const ALL: [Self; 11] = {
        use Element::*;
        [I8, U8, I16, U16, F16, Bf16, I32, U32, F32, I64, U64]
    };

    pub fn bytes(self) -> u64 {
        [1, 1, 2, 2, 2, 2, 4, 4, 4, 8, 8][self as usize]
    }

    /// The elements in one block: C0.
    pub fn per_block(self) -> u64 {
        [32, 32, 16, 16, 16, 16, 8, 8, 8, 4, 4][self as usize]
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 11] = [
            "int8_t",
            "uint8_t",
            "int16_t",
            "uint16_t",
            "half",
            "bfloat16_t",
            "int32_t",
            "uint32_t",
            "float",
            "int64_t",
            "uint64_t",
        ];
        f.pad(NAMES[*self as usize])
    }
}
