//! What the auto policy knows of each architecture, besides its capacities.

mod a2;
mod a950;

use gemm_dsl::ArchKind;
use gemm_dsl::internal::Chip;

use super::recipes::{Recipe, Situation};
use super::requests::Requests;
use super::rule::Rule;

pub(super) struct Figures {
    pub rule: Rule,
    pub requests: Requests,
    /// Bytes a cycle: into L0B, and from L0C to GM.
    pub l0b_rate: f32,
    pub store_rate: f32,
    /// How many times as long a product takes in f32 as in 16 bits.
    pub f32_slowdown: f32,
    /// The rows and columns of a tile that fills L0C.
    pub full_tile: [u32; 2],
    /// Whether cores gain more by starting apart along k than they lose by all missing L2 at once.
    pub shuffles: bool,
    /// Whether a full tile reads so much that holding an operand in L1 can pay.
    pub holds: bool,
    /// Whether misaligned operands load so slowly that copying them can pay.
    pub pads: bool,
    pub recipes: fn(Situation) -> &'static [Recipe],
}

pub(super) fn of(arch: ArchKind) -> &'static Figures {
    match arch.chip() {
        Chip::AtlasA2 => &a2::FIGURES,
        Chip::Ascend950 => &a950::FIGURES,
    }
}
