//! Mmad's inputs of 8- and 4-bit floats. Each value is looked up and multiplied by its MX scale, which is exact, and the
//! product then runs as one of `f32`.

use super::local::{self, LocalMemory};
use super::product::{Block, Row};
use super::small;
use crate::element::Element;
use crate::hardware::{L0_PER_SCALE, SCALED_DEPTH, Space};
use crate::instructions::Mmad;

/// With a scale up to this, the greatest input still fits an `f32`. The least does with any.
const GREATEST_SAFE_SCALE: u8 = 238;

/// A or B. Its lines are A's rows or B's columns.
#[derive(Clone, Copy)]
pub(super) struct SmallInput {
    values: &'static [f32; 256],
    is_packed: bool,
    /// The first block of its scales in local memory, and the blocks for each 16 lines.
    scales: Option<(usize, usize)>,
}

impl SmallInput {
    pub fn both(mmad: &Mmad) -> Option<[Self; 2]> {
        let one = |element: Element, space, address| {
            let scales = (local::offset(space, address / L0_PER_SCALE) / 32, (mmad.k / SCALED_DEPTH) as usize);
            let values = small::values(element.small()?);
            Some(Self { values, is_packed: element.bits() == 4, scales: mmad.is_scaled.then_some(scales) })
        };
        Some([one(mmad.elements[0], Space::ScalesA, mmad.a)?, one(mmad.elements[1], Space::ScalesB, mmad.b)?])
    }

    /// The code of the scale for a line's `run`th 32 steps of k.
    #[inline]
    fn scale(&self, blocks: &[Block], line: usize, run: usize) -> u8 {
        self.scales.map_or(127, |(first, band)| blocks[first + line / 16 * band + run / 2][line % 16 * 2 + run % 2])
    }

    /// Calls `put` with the index and the scaled value of each element of a line's `group`th block.
    #[inline(always)]
    fn decode(&self, blocks: &[Block], at: usize, line: usize, group: usize, mut put: impl FnMut(usize, u32)) {
        let (block, values) = (&blocks[at], self.values);
        if !self.is_packed {
            let scale = small::scale(self.scale(blocks, line, group));
            return (0..32).for_each(|index| put(index, (values[usize::from(block[index])] * scale).to_bits()));
        }
        for half in 0..2 {
            let scale = small::scale(self.scale(blocks, line, 2 * group + half));
            for index in 16 * half..16 * half + 16 {
                put(2 * index, (values[usize::from(block[index])] * scale).to_bits());
                put(2 * index + 1, (values[usize::from(block[index] >> 4)] * scale).to_bits());
            }
        }
    }

    /// Widens the block `at` into a run of words.
    pub fn widen(&self, blocks: &[Block], at: usize, line: usize, group: usize, words: &mut [u32]) {
        self.decode(blocks, at, line, group, |index, word| words[index] = word);
    }

    /// Widens the fractal `at`, whose blocks are the columns from `first` on, into rows.
    pub fn widen_transposed(&self, blocks: &[Block], at: usize, first: usize, group: usize, rows: &mut [Row]) {
        for (column, block) in (at..at + 16).enumerate() {
            self.decode(blocks, block, first + column, group, |index, word| rows[index][column] = word);
        }
    }

    /// A bit for each of 16 lines, from `first` on, whose scales are all defined.
    pub fn clean_lines(&self, local: &LocalMemory, first: usize) -> u16 {
        let Some((start, band)) = self.scales else { return u16::MAX };
        let all = local.defined[start + first / 16 * band..][..band].iter().fold(u32::MAX, |all, word| all & word);
        (0..16).fold(0, |set, line| set | u16::from(all >> (2 * line) & 3 == 3) << line)
    }

    /// Whether a scaled value could be too large for an `f32`, although its product with the other input's is not.
    pub fn may_overflow(&self, blocks: &[Block], lines: usize) -> bool {
        self.scales.is_some_and(|(first, band)| {
            let scales = blocks[first..][..lines.div_ceil(16) * band].as_flattened();
            scales.iter().any(|&scale| scale > GREATEST_SAFE_SCALE && scale != 0xff)
        })
    }

    /// A line's first `depth` scaled values, given where each of its blocks is.
    pub fn exact_line(&self, blocks: &[Block], line: usize, depth: usize, at: impl Fn(usize) -> usize) -> Vec<f64> {
        let value = |step: usize| {
            let (byte, shift) = if self.is_packed { (step / 2, step % 2 * 4) } else { (step, 0) };
            let value = self.values[usize::from(blocks[at(byte / 32)][byte % 32] >> shift)];
            f64::from(value) * f64::from(small::scale(self.scale(blocks, line, step / 32)))
        };
        (0..depth).map(value).collect()
    }
}
