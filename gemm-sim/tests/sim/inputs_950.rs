//! Inputs for the kernels that use `prelude_950.h`, and their products, worked out with none of the simulator's code.

use bytemuck::Pod;
use half::f16;

use crate::support::*;

pub const B_AT: usize = 16384;
pub const SCALES_AT: [usize; 2] = [32768, 49152];

pub fn half_input() -> Vec<f16> {
    halves(scattered(1 << 15))
}

/// The same, with other values where A's scales would be.
pub fn half_input_with<T: Pod>(values: &[T]) -> Vec<u8> {
    [&bytemuck::cast_slice(&half_input())[..SCALES_AT[0]], bytemuck::cast_slice(values)].concat()
}

/// Of A as m x k and B as n x k, in [`half_input`].
pub fn half_product(shape @ [.., k]: [usize; 3]) -> Vec<f32> {
    let values = scattered(1 << 15);
    product(shape, |i, p| values[i * k + p].into(), |j, p| values[B_AT / 2 + j * k + p].into())
}

/// A format, as some of its codes with their values.
#[derive(Clone, Copy)]
pub struct Codes(pub &'static [(u8, f64)]);

pub const E4M3: Codes = Codes(&[(0, 0.0), (0x38, 1.0), (0xbc, -1.5), (0x41, 2.25), (0xb0, -0.5)]);
pub const E5M2: Codes = Codes(&[(0, 0.0), (0x3c, 1.0), (0xbe, -1.5), (0x41, 2.5), (0xb8, -0.5)]);
pub const HIF8: Codes = Codes(&[(0, 0.0), (0x08, 1.0), (0x8c, -1.5), (0x2e, 14.0), (0x98, -0.5)]);
pub const E2M1: Codes = Codes(&[(0, 0.0), (1, 0.5), (11, -1.5), (5, 3.0), (15, -6.0)]);
pub const E1M2: Codes = Codes(&[(0, 0.0), (1, 0.25), (11, -0.75), (5, 1.25), (15, -1.75)]);

/// A and B in small floats, and a scale for each 32 steps, few enough in bits for every sum to be exact.
pub struct Small {
    pub bytes: Vec<u8>,
    values: [Vec<f64>; 2],
}

impl Small {
    pub fn new(formats: [Codes; 2]) -> Self {
        let (mut rng, mut bytes) = (fastrand::Rng::with_seed(2), Vec::new());
        let values = formats.map(|Codes(codes)| {
            let per_byte = if codes.iter().all(|&(code, _)| code < 16) { 2 } else { 1 };
            let drawn: Vec<_> = (0..per_byte * B_AT).map(|_| codes[rng.usize(..codes.len())]).collect();
            bytes.extend(
                drawn.chunks(per_byte).map(|pair| pair.iter().rev().fold(0, |byte, &(code, _)| byte << 4 | code)),
            );
            drawn.into_iter().map(|(_, value)| value).collect()
        });
        bytes.extend((0..2 * B_AT).map(|_| rng.u8(126..=128)));
        Self { bytes, values }
    }

    /// The first `k` steps of lines that are `depth` long.
    pub fn product(&self, shape: [usize; 3], depth: usize, is_scaled: bool) -> Vec<f32> {
        let value = |side: usize, line: usize, p: usize| {
            let scale = self.bytes[SCALES_AT[side] + line * depth.next_multiple_of(64) / 32 + p / 32];
            self.values[side][line * depth + p] * if is_scaled { 2f64.powi(i32::from(scale) - 127) } else { 1.0 }
        };
        product(shape, |i, p| value(0, i, p), |j, p| value(1, j, p))
    }
}
