//! Atlas A2 and A3, which share one core design.

use super::*;
use crate::element::Element::*;
use crate::hardware::Pipe::{Fix, M, Mte1, Mte2, Mte3, S, V};
use crate::hardware::Space::{Bt, Fb, Gm, L0A, L0B, L0C, L1, Ub};
use crate::hardware::{BLOCK, FRACTAL};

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
        load_3d: &[(L1, L0A, Mte1), (L1, L0B, Mte1)],
        fixpipe: &[(L0C, Gm, Fix), (L0C, L1, Fix)],
        fill: &[(L1, Mte2), (L0A, Mte1), (L0B, Mte1)],
    },
    cross_core_modes: &[CrossMode::AllOfKind, CrossMode::VectorPair, CrossMode::OtherKind],
    atomics: &[I8, I16, I32, F16, Bf16, F32],
    cube: CubeUnit {
        products: &[
            Product {
                inputs: &[I8],
                input: CubeInput::I8,
                sum: I32,
                macs_per_cycle: 8192.0,
                hf32_macs_per_cycle: None,
            },
            Product {
                inputs: &[F16],
                input: CubeInput::F16,
                sum: F32,
                macs_per_cycle: 4096.0,
                hf32_macs_per_cycle: None,
            },
            Product {
                inputs: &[Bf16],
                input: CubeInput::Bf16,
                sum: F32,
                macs_per_cycle: 4096.0,
                hf32_macs_per_cycle: None,
            },
            Product {
                inputs: &[F32],
                input: CubeInput::F32,
                sum: F32,
                macs_per_cycle: 1024.0,
                hf32_macs_per_cycle: Some(2048.0),
            },
            Product {
                inputs: &[I4],
                input: CubeInput::I8,
                sum: I32,
                macs_per_cycle: 16384.0,
                hf32_macs_per_cycle: None,
            },
        ],
        left_layout,
        biases: &[(F32, F32), (F16, F32), (I32, I32)],
        bias_block: 64,
        quant_modes: &[
            QuantMode { name: "NoQuant", conversions: &[(F32, F32), (I32, I32)], scaling: Scaling::None },
            QuantMode { name: "F322F16", conversions: &[(F32, F16)], scaling: Scaling::None },
            QuantMode { name: "F322BF16", conversions: &[(F32, Bf16)], scaling: Scaling::None },
            QuantMode { name: "DEQF16", conversions: &[(I32, F16)], scaling: Scaling::Uniform },
            QuantMode { name: "VDEQF16", conversions: &[(I32, F16)], scaling: Scaling::PerColumn },
            QuantMode { name: "QF322B8_PRE", conversions: &[(F32, I8), (F32, U8)], scaling: Scaling::Uniform },
            QuantMode { name: "VQF322B8_PRE", conversions: &[(F32, I8), (F32, U8)], scaling: Scaling::PerColumn },
            QuantMode { name: "REQ8", conversions: &[(I32, I8), (I32, U8)], scaling: Scaling::Uniform },
            QuantMode { name: "VREQ8", conversions: &[(I32, I8), (I32, U8)], scaling: Scaling::PerColumn },
        ],
    },
    vector: a2_vector::UNIT,
    timing: Timing {
        mmad_gap: 10.0,
        mmad_latency: 52.0,
        l0a_rate: 256.0,
        l0b_rate: 128.0,
        on_chip_gap: 4.0,
        on_chip_latency: 39.0,
        vector_gap: 22.0,
        vector_latency: 11.0,
        ub_banks: Banks { span: 64 << 10, read_conflict: 1.0, write_conflict: 0.77 },
        vector_rate: 256.0,
        slow_function_rate: 32.0,
        reduction_cycles: 7.0,
        gather_rate: 5.0,
        block_gather_rate: 2.625,
        sort_rate: 2.0,
        cube_read_rate: 128.0,
        cube_write_rate: 68.0,
        vector_port_rate: 64.0,
        // Huawei's nominal figure. 5.0 TB/s was measured into L1.
        l2_bytes_per_second: 5.2e12,
        block_us: 0.14,
        mixed_block_us: 0.41,
    },
};

/// zZ, except that one row always switches the cube to GEMV.
fn left_layout(element: Element, m: u64, k: u64, k_aligned: bool) -> LeftLayout {
    if m == 1 {
        return LeftLayout::Flat;
    }
    let padded_k = k.next_multiple_of(if element == F32 && k_aligned { 16 } else { element.per_block() });
    LeftLayout::Fractals { m_stride: element.bytes_of(16 * padded_k) as u32, k_stride: FRACTAL as u32 }
}
