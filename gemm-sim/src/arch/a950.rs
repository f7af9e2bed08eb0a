//! Ascend 950PR and 950DT.

use super::*;
use crate::element::Element::*;

pub(crate) const A950: Arch = Arch {
    name: "ascend-950",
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
                macs_per_cycle: 256.0,
                hf32_macs_per_cycle: Some(2048.0),
            },
        ],
        ..A2.cube
    },
    ..A2
};
