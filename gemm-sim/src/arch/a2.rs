//! Atlas A2 and A3, which share one core design.

use super::*;
use crate::element::Element::*;
use crate::hardware::Pipe::{Fix, M, Mte1, Mte2, Mte3, S, V};
use crate::hardware::Space::{Bt, Fb, Gm, L0A, L0B, L0C, L1, Ub};
use crate::hardware::{BLOCK, FRACTAL, L0C_FRACTAL};

pub(crate) const A2: Arch = Arch {
    name: "atlas-a2",
    cube_core: CoreDesign {
        predefined_macro: "__DAV_C220_CUBE__",
        pipes: &[S, M, Mte1, Mte2, Mte3, Fix],
        memories: &[Gm, L1, L0A, L0B, L0C, Bt, Fb],
    },
    vector_core: CoreDesign { predefined_macro: "__DAV_C220_VEC__", pipes: &[S, V, Mte2, Mte3], memories: &[Gm, Ub] },
    memories: Memories {
        l1: MemoryDesign { bytes: 512 << 10, alignment: BLOCK, pipes: &[Mte1, Mte2, Mte3, Fix] },
        l0a: MemoryDesign { bytes: 64 << 10, alignment: FRACTAL, pipes: &[M, Mte1, Mte2] },
        l0b: MemoryDesign { bytes: 64 << 10, alignment: FRACTAL, pipes: &[M, Mte1, Mte2] },
        l0c: MemoryDesign { bytes: 128 << 10, alignment: 64, pipes: &[M, Fix] },
        bt: MemoryDesign { bytes: 1 << 10, alignment: 64, pipes: &[M, Mte1] },
        fb: MemoryDesign { bytes: 7 << 10, alignment: 128, pipes: &[Fix] },
        index: MemoryDesign { bytes: 16 << 10, alignment: FRACTAL / 4, pipes: &[M, Mte1] },
        scales: ABSENT,
        ub: MemoryDesign { bytes: 192 << 10, alignment: BLOCK, pipes: &[S, V, Mte2, Mte3] },
    },
    paths: Paths {
        copy: &[
            (Gm, L1, Mte2),
            (Gm, Ub, Mte2),
            (L1, Gm, Mte3),
            (Ub, Gm, Mte3),
            (L1, Bt, Mte1),
            (L1, Fb, Fix),
            (Ub, Ub, V),
        ],
        load_2d: &[(L1, L0A, Mte1), (L1, L0B, Mte1), (Gm, L0A, Mte2), (Gm, L0B, Mte2), (Gm, L1, Mte2)],
        load_transposed: &[(L1, L0A, Mte1), (L1, L0B, Mte1)],
        load_3d: Some(&[(L1, L0A, Mte1), (L1, L0B, Mte1)]),
        load_tile: &[],
        fixpipe: &[(L0C, Gm, Fix), (L0C, L1, Fix)],
        fill: &[(L1, Mte2), (L0A, Mte1), (L0B, Mte1)],
    },
    sync: Synchronisation { has_single_mode: false, waits_on_pipes: false, needs_address: true, orders_vectors: false },
    copies: Copies { has_long_strides: false, emulates_load_2d: false },
    atomics: &[I8, I16, I32, F16, Bf16, F32],
    cube: CubeUnit {
        products: &[
            Product::new(&[I4], CubeInput::I8, I32, 16384.0),
            Product::new(&[I8], CubeInput::I8, I32, 8192.0),
            Product::new(&[F16], CubeInput::F16, F32, 4096.0),
            Product::new(&[Bf16], CubeInput::Bf16, F32, 4096.0),
            Product { hf32_macs_per_cycle: Some(2048.0), ..Product::new(&[F32], CubeInput::F32, F32, 1024.0) },
        ],
        left_layout,
        aligns_depth: true,
        biases: &[(F32, F32), (F16, F32), (I32, I32)],
        bias_block: 64,
    },
    fixpipe: FixpipeUnit {
        quant_modes: QUANT_MODES.split_at(9).0,
        has_all_layouts: false,
        most_rows: 8192,
        matrix_stride: (L0C_FRACTAL, 512),
        dst_matrix_stride_bits: 16,
        strips_by_element: false,
        has_shift: true,
    },
    vector: a2_vector::UNIT,
    timing: a2_timing::TIMING,
};

/// zZ.
fn left_layout(element: Element, _: u64, k: u64, k_aligned: bool) -> LeftLayout {
    let padded_k = k.next_multiple_of(if element == F32 && k_aligned { 16 } else { element.per_block() });
    LeftLayout::Fractals { m_stride: element.bytes_of(16 * padded_k) as u32, k_stride: FRACTAL as u32 }
}
