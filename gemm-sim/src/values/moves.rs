//! The moves that take most of a launch's time besides the product, with an x86-64 CPU's own instructions.
#![allow(unsafe_code)]

use super::product::Block;

/// Asks for bytes that will be read soon. Rows of a matrix lie on different pages, where the CPU does not look ahead.
#[inline]
pub(crate) fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has the instruction, and it accesses no memory that a program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) }
    }
    let _ = bytes;
}

/// Transposes the square of `size`-byte elements whose first line is at `from`. Each half of its lines goes to one of
/// `to`. False if this CPU has no quick way for that size.
#[inline]
pub(crate) fn transpose(lines: &mut [Block], size: usize, from: usize, to: [usize; 2]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if size <= 2 && is_x86_feature_detected!("avx2") {
        // SAFETY: the functions need only the feature that was just detected.
        unsafe { if size == 2 { x86::transpose::<8>(lines, from, to) } else { x86::transpose::<16>(lines, from, to) } };
        return true;
    }
    let _ = (lines, size, from, to);
    false
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Block;

    /// The square has twice `HALF` lines.
    #[target_feature(enable = "avx2")]
    pub fn transpose<const HALF: usize>(lines: &mut [Block], from: usize, to: [usize; 2]) {
        let (upper, lower) = (within_lanes::<HALF>(&lines[from..]), within_lanes::<HALF>(&lines[from + HALF..]));
        for (line, (upper, lower)) in lines[to[0]..][..HALF].iter_mut().zip(upper.iter().zip(&lower)) {
            *line = cast(_mm256_permute2x128_si256::<0x20>(*upper, *lower));
        }
        for (line, (upper, lower)) in lines[to[1]..][..HALF].iter_mut().zip(upper.iter().zip(&lower)) {
            *line = cast(_mm256_permute2x128_si256::<0x31>(*upper, *lower));
        }
    }

    /// Transposes the left and the right square of `HALF` lines. Each perfect shuffle rotates an index's bits by one.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn within_lanes<const HALF: usize>(lines: &[Block]) -> [__m256i; HALF] {
        let mut rows = [_mm256_setzero_si256(); HALF];
        for (row, line) in rows.iter_mut().zip(&lines[..HALF]) {
            *row = cast(*line);
        }
        for _ in 0..HALF.ilog2() {
            let before = rows;
            for index in 0..HALF / 2 {
                let (x, y) = (before[index], before[index + HALF / 2]);
                (rows[2 * index], rows[2 * index + 1]) = match HALF {
                    8 => (_mm256_unpacklo_epi16(x, y), _mm256_unpackhi_epi16(x, y)),
                    _ => (_mm256_unpacklo_epi8(x, y), _mm256_unpackhi_epi8(x, y)),
                };
            }
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_transpose_puts_each_element_across_the_diagonal() {
        let mut rng = fastrand::Rng::with_seed(5);
        for size in [1, 2] {
            let (side, mut lines) = (32 / size, vec![[0; 32]; 100]);
            rng.fill(lines.as_flattened_mut());
            if transpose(&mut lines, size, 1, [40, 70]) {
                for (row, column) in (0..side).flat_map(|row| (0..side).map(move |column| (row, column))) {
                    let line = [40, 70][row / (side / 2)] + row % (side / 2);
                    assert_eq!(lines[line][column * size..][..size], lines[1 + column][row * size..][..size]);
                }
            }
        }
    }
}
