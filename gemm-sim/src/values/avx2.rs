//! Mmad's inner loops for x86-64 CPUs with AVX2, FMA and F16C. They give the same bits as the portable ones.
#![allow(unsafe_code)]

use super::product::InnerLoops;

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn loops() -> Option<InnerLoops> {
    None
}

/// The loops, if this CPU can run them.
#[cfg(target_arch = "x86_64")]
pub(super) fn loops() -> Option<InnerLoops> {
    let usable =
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
    usable.then_some(InnerLoops {
        // SAFETY: the functions need only the features that were just detected.
        widen: |input, blocks, words, stride| unsafe { x86::widen(input, blocks, words, stride) },
        // SAFETY: likewise.
        widen_transposed: |input, fractal, rows| unsafe { x86::widen_transposed(input, fractal, rows) },
        // SAFETY: likewise.
        accumulate: |input, left, stride, panel, c| unsafe { x86::accumulate(input, left, stride, panel, c) },
        accumulate_together: None,
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use crate::element::CubeInput;
    use crate::values::product::{Block, Row, sweep, words_per_block};

    /// The first or second eight words of a block.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn words(input: CubeInput, block: &Block, part: usize) -> __m256 {
        let narrow: __m128i = cast(block.as_chunks::<16>().0[part]);
        match input {
            CubeInput::F16 => _mm256_cvtph_ps(narrow),
            CubeInput::Bf16 => cast(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(narrow))),
            CubeInput::I8 => cast(_mm256_cvtepi8_epi16(narrow)),
            CubeInput::F32 => cast(*block),
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn widen(input: CubeInput, blocks: &[Block], into: &mut [u32], stride: usize) {
        for (line, block) in blocks.iter().enumerate() {
            let (parts, _) = into[line * stride..][..words_per_block(input)].as_chunks_mut::<8>();
            for (part, into) in parts.iter_mut().enumerate() {
                *into = cast(words(input, block, part));
            }
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn widen_transposed(input: CubeInput, fractal: &[Block; 16], rows: &mut [Row]) {
        for (part, rows) in rows.as_chunks_mut::<8>().0.iter_mut().enumerate().take(2) {
            for side in 0..2 {
                let mut v = [_mm256_setzero_ps(); 8];
                for (column, v) in v.iter_mut().enumerate() {
                    *v = words(input, &fractal[8 * side + column], part);
                }
                let mut quads = v;
                for at in [0, 4] {
                    let (a, b) = (_mm256_unpacklo_ps(v[at], v[at + 1]), _mm256_unpacklo_ps(v[at + 2], v[at + 3]));
                    let (c, d) = (_mm256_unpackhi_ps(v[at], v[at + 1]), _mm256_unpackhi_ps(v[at + 2], v[at + 3]));
                    (quads[at], quads[at + 1]) = (_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b));
                    (quads[at + 2], quads[at + 3]) = (_mm256_shuffle_ps::<0x44>(c, d), _mm256_shuffle_ps::<0xee>(c, d));
                }
                for at in 0..4 {
                    rows[at].as_chunks_mut::<8>().0[side] =
                        cast(_mm256_permute2f128_ps::<0x20>(quads[at], quads[at + 4]));
                    rows[at + 4].as_chunks_mut::<8>().0[side] =
                        cast(_mm256_permute2f128_ps::<0x31>(quads[at], quads[at + 4]));
                }
            }
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn accumulate(input: CubeInput, mut left: &[u32], stride: usize, panel: &[Row], mut c: &mut [Row]) {
        while !c.is_empty() {
            // Six rows fill the registers, and four are the fewest that hide an FMA's latency.
            let done = match (c.len(), input.is_integer()) {
                (4.., true) => integers::<4>(left, stride, panel, c),
                (_, true) => integers::<1>(left, stride, panel, c),
                (4 | 5 | 8, _) => floats::<4>(left, stride, panel, c),
                (6.., _) => floats::<6>(left, stride, panel, c),
                _ => floats::<1>(left, stride, panel, c),
            };
            (left, c) = (left.get(done * stride..).unwrap_or_default(), &mut c[done..]);
        }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn floats<const ROWS: usize>(left: &[u32], stride: usize, panel: &[Row], c: &mut [Row]) -> usize {
        let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
        for (sums, &row) in sums.iter_mut().zip(&c[..ROWS]) {
            *sums = cast(row);
        }
        sweep(left, stride, panel, &mut sums, |sums, a, b| {
            let (a, [low, high]): (_, [__m256; 2]) = (_mm256_set1_ps(f32::from_bits(a)), cast(b));
            *sums = [_mm256_fmadd_ps(a, low, sums[0]), _mm256_fmadd_ps(a, high, sums[1])];
        });
        for (row, sums) in c[..ROWS].iter_mut().zip(sums) {
            *row = cast(sums);
        }
        ROWS
    }

    /// One Mmad's own sum fits in 32 bits, so only adding it to C can saturate.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn integers<const ROWS: usize>(left: &[u32], stride: usize, panel: &[Row], c: &mut [Row]) -> usize {
        let mut sums = [[_mm256_setzero_si256(); 2]; ROWS];
        sweep(left, stride, panel, &mut sums, |sums, a, b| {
            let (a, [low, high]): (_, [__m256i; 2]) = (_mm256_set1_epi32(a as i32), cast(b));
            *sums = [
                _mm256_add_epi32(sums[0], _mm256_madd_epi16(a, low)),
                _mm256_add_epi32(sums[1], _mm256_madd_epi16(a, high)),
            ];
        });
        for (row, sums) in c.iter_mut().zip(sums) {
            let [low, high]: [__m256i; 2] = cast(*row);
            *row = cast([saturating_add(low, sums[0]), saturating_add(high, sums[1])]);
        }
        ROWS
    }

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    fn saturating_add(a: __m256i, b: __m256i) -> __m256 {
        let sum = _mm256_add_epi32(a, b);
        let overflowed = _mm256_and_si256(_mm256_xor_si256(a, sum), _mm256_xor_si256(b, sum));
        let limit = _mm256_xor_si256(_mm256_srai_epi32::<31>(a), _mm256_set1_epi32(i32::MAX));
        _mm256_blendv_ps(cast(sum), cast(limit), cast(overflowed))
    }
}
