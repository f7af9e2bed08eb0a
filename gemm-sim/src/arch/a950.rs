//! Ascend 950PR and 950DT.

use super::*;
use crate::element::Element::*;
use crate::hardware::Pipe::{Fix, M, Mte1, Mte2, Mte3, S, V};
use crate::hardware::Space::{Bt, CubeL1, Fb, FirstUb, Gm, L0A, L0B, L0C, L1, Ub};
use crate::hardware::{BLOCK, FRACTAL};

pub(crate) const A950: Arch = Arch {
    name: "ascend-950",
    cube_core: CoreDesign {
        predefined_macro: "__DAV_C310_CUBE__",
        pipes: &[S, M, Mte1, Mte2, Fix],
        memories: &[Gm, L1, L0A, L0B, L0C, Bt, Fb],
    },
    vector_core: CoreDesign { predefined_macro: "__DAV_C310_VEC__", pipes: &[S, V, Mte2, Mte3], memories: &[Gm, Ub] },
    memories: Memories {
        l1: MemoryDesign { bytes: 512 << 10, alignment: BLOCK, pipes: &[Mte1, Mte2, Fix] },
        l0a: MemoryDesign { bytes: 64 << 10, alignment: FRACTAL, pipes: &[M, Mte1] },
        l0b: MemoryDesign { bytes: 64 << 10, alignment: FRACTAL, pipes: &[M, Mte1] },
        l0c: MemoryDesign { bytes: 256 << 10, alignment: 64, pipes: &[M, Fix] },
        bt: MemoryDesign { bytes: 4 << 10, alignment: 64, pipes: &[M, Mte1] },
        // The part for scales. ReLU's slopes have 2 KiB of their own.
        fb: MemoryDesign { bytes: 4 << 10, alignment: 128, pipes: &[Fix] },
        index: ABSENT,
        scales: MemoryDesign { bytes: 4 << 10, alignment: BLOCK, pipes: &[M, Mte1] },
        ub: MemoryDesign { bytes: 248 << 10, alignment: BLOCK, pipes: &[S, V, Mte2, Mte3] },
    },
    paths: Paths {
        copy: &[
            (Gm, L1, Mte2),
            (Gm, Ub, Mte2),
            (Ub, Gm, Mte3),
            (Ub, CubeL1, Mte3),
            (L1, FirstUb, Mte1),
            (L1, Bt, Mte1),
            (L1, Fb, Fix),
            (Ub, Ub, V),
        ],
        load_2d: &[(L1, L0A, Mte1), (L1, L0B, Mte1), (Gm, L1, Mte2)],
        load_transposed: &[(L1, L0B, Mte1)],
        load_3d: None,
        load_tile: &[(L1, L0A, Mte1), (L1, L0B, Mte1), (Gm, L1, Mte2)],
        fixpipe: &[(L0C, Gm, Fix), (L0C, L1, Fix), (L0C, FirstUb, Fix)],
        fill: &[(L1, Mte2)],
    },
    sync: Synchronisation { has_single_mode: true, waits_on_pipes: true, needs_address: false, orders_vectors: true },
    copies: Copies { has_long_strides: true, emulates_load_2d: true },
    atomics: &[I8, I16, I32, F16, Bf16, F32],
    cube: CubeUnit {
        products: &[
            Product::new(&[E2m1, E1m2], CubeInput::F32, F32, 16384.0),
            Product::new(&[I8], CubeInput::I8, I32, 8192.0),
            Product::new(&[E4m3, E5m2], CubeInput::F32, F32, 8192.0),
            Product::new(&[Hif8], CubeInput::F32, F32, 8192.0),
            Product::new(&[F16], CubeInput::F16, F32, 4096.0),
            Product::new(&[Bf16], CubeInput::Bf16, F32, 4096.0),
            Product { hf32_macs_per_cycle: Some(2048.0), ..Product::new(&[F32], CubeInput::F32, F32, 256.0) },
        ],
        left_layout,
        aligns_depth: false,
        biases: &[(F32, F32), (F16, F32), (Bf16, F32), (I32, I32)],
        bias_block: 32,
    },
    fixpipe: FixpipeUnit {
        quant_modes: QUANT_MODES,
        has_all_layouts: true,
        most_rows: 65535,
        matrix_stride: (64, 65535),
        dst_matrix_stride_bits: 32,
        strips_by_element: true,
        has_shift: false,
    },
    vector: a950_vector::UNIT,
    timing: a950_timing::TIMING,
};

/// zN, so that m sets the stride and k does not.
fn left_layout(_: Element, m: u64, _: u64, _: bool) -> LeftLayout {
    LeftLayout::Fractals { m_stride: FRACTAL as u32, k_stride: (m.div_ceil(16) * FRACTAL) as u32 }
}
