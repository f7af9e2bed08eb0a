//! Mmad's innermost loop for x86-64 CPUs with AVX-512 and VNNI, where a row of a fractal is one register. It gives the
//! same bits as the portable one.
#![allow(unsafe_code)]

use super::product::InnerLoops;

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn loops() -> Option<InnerLoops> {
    None
}

/// The loops, if this CPU can run them.
#[cfg(target_arch = "x86_64")]
pub(super) fn loops() -> Option<InnerLoops> {
    let usable = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
    super::avx2::loops().filter(|_| usable).map(|narrow| InnerLoops {
        // SAFETY: the function needs only the features that were just detected.
        accumulate: |input, left, stride, panel, c| unsafe { x86::accumulate(input, left, stride, panel, c) },
        // SAFETY: as above.
        accumulate_together: Some(|left, stride, panels, c| unsafe {
            x86::accumulate_together(left, stride, panels, c)
        }),
        ..narrow
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use crate::element::CubeInput;
    use crate::values::product::{Row, TOGETHER, rows, sweep};

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn accumulate(input: CubeInput, mut left: &[u32], stride: usize, panel: &[Row], mut c: &mut [Row]) {
        while !c.is_empty() {
            // Eight rows hide an FMA's latency, and their addresses still fit in registers.
            let done = match (c.len(), input.is_integer()) {
                (8.., true) => integers::<8>(left, stride, panel, c),
                (_, true) => integers::<1>(left, stride, panel, c),
                (8.., false) => floats::<8>(left, stride, panel, c),
                (_, false) => floats::<1>(left, stride, panel, c),
            };
            (left, c) = (left.get(done * stride..).unwrap_or_default(), &mut c[done..]);
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512vnni")]
    fn floats<const ROWS: usize>(left: &[u32], stride: usize, panel: &[Row], c: &mut [Row]) -> usize {
        let mut sums = [_mm512_setzero_ps(); ROWS];
        for (sum, &row) in sums.iter_mut().zip(&c[..ROWS]) {
            *sum = cast(row);
        }
        sweep(left, stride, panel, &mut sums, |sum, a, b| {
            *sum = _mm512_fmadd_ps(_mm512_set1_ps(f32::from_bits(a)), cast(b), *sum);
        });
        for (row, sum) in c[..ROWS].iter_mut().zip(sums) {
            *row = cast(sum);
        }
        ROWS
    }

    /// With one panel each product needs a load of its own, which halves the rate.
    #[target_feature(enable = "avx512f,avx512vnni")]
    pub fn accumulate_together(left: &[u32], stride: usize, panels: [&[Row]; TOGETHER], mut c: [&mut [Row]; TOGETHER]) {
        const ROWS: usize = 4;
        let (depth, whole) = (panels[0].len(), c[0].len() / ROWS * ROWS);
        let panels = panels.map(|panel| &panel[..depth]);
        for first in (0..whole).step_by(ROWS) {
            let left: [&[u32]; ROWS] = rows(&left[first * stride..], stride, depth);
            let mut sums = [[_mm512_setzero_ps(); ROWS]; TOGETHER];
            for (sums, c) in sums.iter_mut().zip(&c) {
                sums.iter_mut().zip(&c[first..][..ROWS]).for_each(|(sum, &row)| *sum = cast(row));
            }
            for p in 0..depth {
                for row in 0..ROWS {
                    let a = _mm512_set1_ps(f32::from_bits(left[row][p]));
                    for panel in 0..TOGETHER {
                        sums[panel][row] = _mm512_fmadd_ps(a, cast(panels[panel][p]), sums[panel][row]);
                    }
                }
            }
            for (sums, c) in sums.iter().zip(&mut c) {
                c[first..][..ROWS].iter_mut().zip(sums).for_each(|(row, &sum)| *row = cast(sum));
            }
        }
        for (panel, c) in panels.into_iter().zip(c) {
            accumulate(CubeInput::F32, left.get(whole * stride..).unwrap_or_default(), stride, panel, &mut c[whole..]);
        }
    }

    /// One Mmad's own sum fits in 32 bits, so only adding it to C can saturate.
    #[inline]
    #[target_feature(enable = "avx512f,avx512vnni")]
    fn integers<const ROWS: usize>(left: &[u32], stride: usize, panel: &[Row], c: &mut [Row]) -> usize {
        let mut sums = [_mm512_setzero_si512(); ROWS];
        sweep(left, stride, panel, &mut sums, |sum, a, b| {
            *sum = _mm512_dpwssd_epi32(*sum, cast(b), _mm512_set1_epi32(a as i32));
        });
        for (row, sum) in c[..ROWS].iter_mut().zip(sums) {
            *row = cast(saturating_add(cast(*row), sum));
        }
        ROWS
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512vnni")]
    fn saturating_add(a: __m512i, b: __m512i) -> __m512i {
        let sum = _mm512_add_epi32(a, b);
        let overflowed = _mm512_and_si512(_mm512_xor_si512(a, sum), _mm512_xor_si512(b, sum));
        let limit = _mm512_xor_si512(_mm512_srai_epi32::<31>(a), _mm512_set1_epi32(i32::MAX));
        _mm512_mask_blend_epi32(_mm512_cmplt_epi32_mask(overflowed, _mm512_setzero_si512()), sum, limit)
    }
}
