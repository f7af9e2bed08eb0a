//! Atlas A2 and A3.

use super::{Capacities, CubeSupport, Description, KIB};
use crate::ElementType::{self, Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I4, I8, I32, I64};
use crate::Tile;

pub(super) const DESCRIPTION: Description = Description {
    spellings: &["atlas-a2", "atlas-a3", "a2", "a3"],
    capacities: Capacities {
        l1: 512 * KIB,
        l0: 64 * KIB,
        l0c: 128 * KIB,
        bias_table: KIB,
        // Some vector instructions use the last 8 KiB as scratch.
        unified_buffer: 184 * KIB,
        vector: 256,
        // Two more are reserved.
        event_ids: 6,
        max_mmad: 4095,
        has_direct_paths: false,
    },
    default_tile: [128, 256],
    full_rate_bytes: 512,
    scaled_stores: "i8 operands, an f16 `c`",
};

const FLOATS: CubeSupport = CubeSupport {
    unit: Tile::new(16, 16, 16),
    transposed_unit: 16,
    biases: &[F16, F32],
    row_biases: &[Bf16],
    fixpipe_outputs: &[F16, Bf16, F32],
    scaled_outputs: &[],
    pads_to_squares: false,
};

const BYTES: CubeSupport = CubeSupport {
    unit: Tile::new(16, 16, 32),
    transposed_unit: 32,
    biases: &[I32],
    row_biases: &[],
    fixpipe_outputs: &[I32],
    scaled_outputs: &[F16],
    pads_to_squares: true,
};

pub(super) const fn cube_support(element: ElementType) -> Option<CubeSupport> {
    match element {
        F16 | Bf16 | F32 => Some(FLOATS),
        I8 => Some(BYTES),
        I4 => Some(CubeSupport { unit: Tile::new(16, 16, 64), transposed_unit: 64, biases: &[], ..BYTES }),
        I32 | I64 | F8E4M3 | F8E5M2 | F4E2M1 | E8M0 => None,
    }
}
