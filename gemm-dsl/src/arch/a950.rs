//! Ascend 950.

use super::{Capacities, CubeSupport, Description, KIB};
use crate::ElementType::{self, Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I4, I8, I32, I64};
use crate::Tile;

pub(super) const DESCRIPTION: Description = Description {
    spellings: &["ascend-950", "950", "a5"],
    capacities: Capacities {
        l1: 512 * KIB,
        l0: 64 * KIB,
        l0c: 256 * KIB,
        bias_table: 4 * KIB,
        unified_buffer: 248 * KIB,
        vector: 256,
        // Two more are reserved.
        event_ids: 6,
        max_mmad: 4095,
        has_direct_paths: true,
    },
    default_tile: [256, 256],
    full_rate_bytes: 256,
    scaled_stores: "a 16-bit `c`, or an f32 one of floats",
};

const FLOATS: CubeSupport = CubeSupport {
    unit: Tile::new(16, 16, 16),
    transposed_unit: 16,
    pads_to_squares: false,
    biases: &[F16, Bf16, F32],
    row_biases: &[],
    fixpipe_outputs: &[F16, Bf16, F32],
    scaled_outputs: &[F16, Bf16, F32],
};

const BYTES: CubeSupport = CubeSupport { unit: Tile::new(16, 16, 32), transposed_unit: 32, ..FLOATS };

pub(super) const fn cube_support(element: ElementType) -> Option<CubeSupport> {
    match element {
        F16 | Bf16 | F32 => Some(FLOATS),
        I8 => Some(CubeSupport { biases: &[I32], fixpipe_outputs: &[I32], scaled_outputs: &[F16, Bf16], ..BYTES }),
        F8E4M3 | F8E5M2 => Some(BYTES),
        F4E2M1 => Some(CubeSupport { unit: Tile::new(16, 16, 64), transposed_unit: 64, ..FLOATS }),
        I4 | I32 | I64 | E8M0 => None,
    }
}
