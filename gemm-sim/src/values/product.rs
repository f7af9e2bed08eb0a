//! Mmad's product. A float result is one chain of fused multiply-adds in order of k, so every host gives the same bits.
//!
//! Inputs are first widened to 32-bit words: an `f32`, or two neighbouring `i8` as a pair of `i16`.

use super::local::{self, LocalMemory};
use super::small_inputs::SmallInput;
use super::{avx2, avx512, number};
use crate::arch::{Arch, LeftLayout};
use crate::element::{CubeInput, Float};
use crate::hardware::{L0C_FRACTAL, Space};
use crate::instructions::{Initial, Mmad};

/// Sixteen words: a row of an L0C fractal, or of a 16-column panel of B.
pub(super) type Row = [u32; 16];
pub(super) type Block = [u8; 32];

/// A thread's buffers for widened inputs.
#[derive(Default)]
pub(crate) struct Scratch {
    left: Vec<u32>,
    right: Vec<u32>,
}

/// The inner loops, which a CPU's vector instructions can replace.
#[derive(Clone, Copy)]
pub(super) struct InnerLoops {
    /// Widens consecutive blocks into runs of words whose starts are `stride` apart.
    pub widen: fn(CubeInput, &[Block], &mut [u32], usize),
    /// Widens a fractal of B, whose blocks are columns, into rows.
    pub widen_transposed: fn(CubeInput, &[Block; 16], &mut [Row]),
    /// Adds `left`, whose rows are `stride` words apart, times one panel to that panel's rows of C.
    pub accumulate: fn(CubeInput, &[u32], usize, &[Row], &mut [Row]),
    /// The same for floats and several panels at once, where there are registers enough for that to gain.
    pub accumulate_together: Option<AccumulateTogether>,
}

pub(super) const TOGETHER: usize = 4;
type AccumulateTogether = fn(&[u32], usize, [&[Row]; TOGETHER], [&mut [Row]; TOGETHER]);

pub(super) const PORTABLE: InnerLoops = InnerLoops { widen, widen_transposed, accumulate, accumulate_together: None };

pub(super) fn words_per_block(input: CubeInput) -> usize {
    match input {
        CubeInput::F32 => 8,
        CubeInput::I8 | CubeInput::F16 | CubeInput::Bf16 => 16,
    }
}

/// The first `len` words of each of `left`'s first rows. Loops over them need no bounds checks.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn rows<const ROWS: usize>(left: &[u32], stride: usize, len: usize) -> [&[u32]; ROWS] {
    let mut rows = [left; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &left[index * stride..][..len];
    }
    rows
}

/// Calls `add` with each sum, its word of `left` and the panel's row, in order of k.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn sweep<T, const ROWS: usize>(
    left: &[u32],
    stride: usize,
    panel: &[Row],
    sums: &mut [T; ROWS],
    add: impl Fn(&mut T, u32, Row),
) {
    // Unrolled, since addressing would otherwise cost as much as the arithmetic.
    let (eights, rest) = panel.as_chunks::<8>();
    let left: [&[u32]; ROWS] = rows(left, stride, panel.len());
    for (at, eight) in eights.iter().enumerate() {
        let mut words = [&[0; 8]; ROWS];
        for (words, left) in words.iter_mut().zip(left) {
            *words = &left.as_chunks().0[at];
        }
        for (p, &b) in eight.iter().enumerate() {
            for row in 0..ROWS {
                add(&mut sums[row], words[row][p], b);
            }
        }
    }
    for (p, &b) in (8 * eights.len()..).zip(rest) {
        sums.iter_mut().zip(left).for_each(|(sum, left)| add(sum, left[p], b));
    }
}

fn word(input: CubeInput, block: &Block, index: usize) -> u32 {
    let pair = || -> [u8; 2] { block.as_chunks().0[index] };
    let widen = |float| number::widen(u16::from_le_bytes(pair()).into(), float).to_bits();
    match input {
        CubeInput::I8 => u32::from(pair()[0] as i8 as u16) | u32::from(pair()[1] as i8 as u16) << 16,
        CubeInput::F16 => widen(Float::F16),
        CubeInput::Bf16 => widen(Float::Bf16),
        CubeInput::F32 => u32::from_le_bytes(block.as_chunks().0[index]),
    }
}

fn widen(input: CubeInput, blocks: &[Block], words: &mut [u32], stride: usize) {
    for (block, words) in blocks.iter().zip(words.chunks_mut(stride)) {
        (0..words_per_block(input)).for_each(|index| words[index] = word(input, block, index));
    }
}

fn widen_transposed(input: CubeInput, fractal: &[Block; 16], rows: &mut [Row]) {
    for (index, row) in rows.iter_mut().enumerate() {
        *row = fractal.each_ref().map(|block| word(input, block, index));
    }
}

fn accumulate(input: CubeInput, left: &[u32], stride: usize, panel: &[Row], c: &mut [Row]) {
    for (row, left) in c.iter_mut().zip(left.chunks(stride)) {
        if input.is_integer() {
            let dot = |a: u32, b: u32| i32::from(a as i16) * i32::from(b as i16) + (a as i32 >> 16) * (b as i32 >> 16);
            let mut sums = [0; 16];
            for (&a, b) in left.iter().zip(panel) {
                (0..16).for_each(|j| sums[j] += dot(a, b[j]));
            }
            (0..16).for_each(|j| row[j] = (row[j] as i32).saturating_add(sums[j]) as u32);
        } else {
            let mut sums = row.map(f32::from_bits);
            for (&a, b) in left.iter().zip(panel) {
                (0..16).for_each(|j| sums[j] = f32::from_bits(a).mul_add(f32::from_bits(b[j]), sums[j]));
            }
            *row = sums.map(f32::to_bits);
        }
    }
}

/// Where an Mmad's operands are, in blocks of local memory.
struct Layout {
    m: usize,
    n: usize,
    /// The blocks along k.
    groups: usize,
    a: usize,
    a_band: usize,
    a_group: usize,
    b: usize,
    c: usize,
}

impl Layout {
    fn new(mmad: &Mmad) -> Self {
        let (a_band, a_group) = match mmad.left_layout {
            LeftLayout::Flat => (0, 1),
            LeftLayout::Fractals { m_stride, k_stride } => (m_stride as usize / 32, k_stride as usize / 32),
        };
        Self {
            m: mmad.m as usize,
            n: mmad.n as usize,
            groups: mmad.depth_blocks() as usize,
            a: local::offset(Space::L0A, mmad.a) / 32,
            a_band,
            a_group,
            b: local::offset(Space::L0B, mmad.b) / 32,
            c: local::offset(Space::L0C, mmad.c) / 32,
        }
    }

    fn left(&self, row: usize, group: usize) -> usize {
        self.a + row / 16 * self.a_band + group * self.a_group + row % 16
    }

    fn right(&self, column: usize, group: usize) -> usize {
        self.b + group * self.n.next_multiple_of(16) + column
    }

    /// The first row of a panel of C. A row takes two blocks.
    fn result(&self, panel: usize) -> usize {
        self.c + panel * self.m.next_multiple_of(16) * 2
    }
}

/// `len` words that start on a cache line.
fn aligned(buffer: &mut Vec<u32>, len: usize) -> &mut [u32] {
    buffer.resize(buffer.len().max(len + 16), 0);
    let skip = buffer.as_ptr().align_offset(64).min(16);
    &mut buffer[skip..skip + len]
}

pub(crate) fn multiply(mmad: &Mmad, local: &mut LocalMemory, scratch: &mut Scratch) {
    let loops = avx512::loops().or_else(avx2::loops).unwrap_or(PORTABLE);
    let (layout, input) = (Layout::new(mmad), mmad.input);
    let (m, smalls) = (layout.m, SmallInput::both(mmad));
    let per_block = if smalls.is_some() { mmad.elements[0].per_block() as usize } else { words_per_block(input) };
    let stride = layout.groups * per_block;
    let depth = if input.is_integer() { mmad.k.div_ceil(2) } else { mmad.k } as usize;
    let round = |words: &mut [u32]| {
        if let Some(rounding) = mmad.hf32 {
            words.iter_mut().for_each(|word| *word = number::to_hf32(*word, rounding));
        }
    };
    start(mmad, &layout, local);
    spread_dirt(mmad, &layout, smalls, local);

    let (blocks, _) = local.bytes.as_chunks_mut::<32>();
    if let Some(smalls) = smalls.filter(|[a, b]| a.may_overflow(blocks, m) || b.may_overflow(blocks, layout.n)) {
        return multiply_exactly(&layout, smalls, depth, blocks);
    }
    let left = aligned(&mut scratch.left, m * stride);
    for first in (0..m).step_by(16) {
        for group in 0..layout.groups {
            let (at, rows, words) =
                (layout.left(first, group), (m - first).min(16), first * stride + group * per_block);
            match smalls {
                Some([a, _]) => (0..rows)
                    .for_each(|row| a.widen(blocks, at + row, first + row, group, &mut left[words + row * stride..])),
                None => (loops.widen)(input, &blocks[at..][..rows], &mut left[words..], stride),
            }
        }
    }
    round(left);
    if input.is_integer() && mmad.k % 2 == 1 {
        left.chunks_exact_mut(stride).for_each(|row| row[depth - 1] &= 0xffff);
    }
    let (right, _) = aligned(&mut scratch.right, TOGETHER * stride * 16).as_chunks_mut::<16>();
    let panels = layout.n.div_ceil(16);
    for first in (0..panels).step_by(TOGETHER) {
        let count = TOGETHER.min(panels - first);
        for (panel, rows) in (first..first + count).zip(right.chunks_exact_mut(stride)) {
            for (group, rows) in rows.chunks_exact_mut(per_block).enumerate() {
                let at = layout.right(16 * panel, group);
                match smalls {
                    Some([_, b]) => b.widen_transposed(blocks, at, 16 * panel, group, rows),
                    None => (loops.widen_transposed)(input, &blocks[at..].as_chunks().0[0], rows),
                }
            }
            round(rows.as_flattened_mut());
        }
        let c: &mut [Row] = bytemuck::cast_slice_mut(&mut blocks[layout.result(first)..layout.result(first + count)]);
        let mut results = c.chunks_exact_mut(m.next_multiple_of(16)).map(|rows| &mut rows[..m]);
        let factor = |panel: usize| &right[panel * stride..][..depth];
        match loops.accumulate_together.filter(|_| count == TOGETHER && !input.is_integer()) {
            Some(together) => {
                let results = std::array::from_fn(|_| results.next().expect("there are as many as panels"));
                together(left, stride, std::array::from_fn(factor), results);
            }
            None => {
                results.enumerate().for_each(|(panel, c)| (loops.accumulate)(input, left, stride, factor(panel), c))
            }
        }
    }
}

/// The same chain of sums, for scales so large that the inputs need an `f64`. Each product is exact in one, and rounding
/// a sum of two twice is as good as rounding it once.
#[cold]
fn multiply_exactly(layout: &Layout, [a, b]: [SmallInput; 2], depth: usize, blocks: &mut [Block]) {
    let rows: Vec<_> = (0..layout.m).map(|i| a.exact_line(blocks, i, depth, |group| layout.left(i, group))).collect();
    for j in 0..layout.n {
        let column = b.exact_line(blocks, j, depth, |group| layout.right(j, group));
        for (i, row) in rows.iter().enumerate() {
            let bytes = &mut blocks[layout.result(j / 16) + 2 * i + j % 16 / 8].as_chunks_mut().0[j % 8];
            let add = |sum: f32, (a, b): (&f64, &f64)| (f64::from(sum) + a * b) as f32;
            *bytes = row.iter().zip(&column).fold(f32::from_le_bytes(*bytes), add).to_le_bytes();
        }
    }
}

fn start(mmad: &Mmad, layout: &Layout, local: &mut LocalMemory) {
    for panel in 0..layout.n.div_ceil(16) {
        let rows = layout.result(panel) * 32..layout.result(panel) * 32 + layout.m * 64;
        match mmad.initial {
            Initial::Accumulator => {}
            Initial::Zero => {
                local.bytes[rows.clone()].fill(0);
                local.mark(rows, true);
            }
            Initial::Bias(address) => {
                rows.step_by(64)
                    .for_each(|row| local.copy_blocks(row, local::offset(Space::Bt, address) + 64 * panel, 64));
            }
        }
    }
}

/// A dirty input spoils its row or column of C. The padding of C's fractals is always dirty.
fn spread_dirt(mmad: &Mmad, layout: &Layout, smalls: Option<[SmallInput; 2]>, local: &mut LocalMemory) {
    let (m, n, last) = (layout.m, layout.n, layout.groups - 1);
    let ignored = !local::low_bits(mmad.elements[0].bytes_of(mmad.k) as usize - 32 * last);
    // Which of up to 16 lines, whose blocks along k start at `block(group)`, are clean throughout.
    let clean = |local: &LocalMemory, lines: usize, block: &dyn Fn(usize) -> usize| {
        let mut all = [u32::MAX; 16];
        for group in 0..=last {
            let (words, extra) = (&local.defined[block(group)..][..16], if group == last { ignored } else { 0 });
            (0..16).for_each(|line| all[line] &= words[line] | extra);
        }
        (0..lines.min(16)).fold(0u16, |set, line| set | u16::from(all[line] == u32::MAX) << line)
    };
    let scaled =
        |local: &LocalMemory, side: usize, first| smalls.map_or(u16::MAX, |it| it[side].clean_lines(local, first));
    let mut clean_rows = [0; (Arch::largest(Space::L0C) / L0C_FRACTAL) as usize];
    for (band, rows) in clean_rows[..m.div_ceil(16)].iter_mut().enumerate() {
        *rows = clean(local, m - 16 * band, &|group| layout.left(16 * band, group)) & scaled(local, 0, 16 * band);
    }
    for panel in 0..n.div_ceil(16) {
        let columns =
            clean(local, n - 16 * panel, &|group| layout.right(16 * panel, group)) & scaled(local, 1, 16 * panel);
        let kept = (0..16).fold(0u64, |bytes, j| bytes | (u64::from(columns >> j & 1) * 0xf) << (4 * j));
        for (band, &rows) in clean_rows[..m.div_ceil(16)].iter().enumerate() {
            if rows & columns == u16::MAX {
                continue;
            }
            for (i, row) in local.defined[layout.result(panel) + 32 * band..][..32].chunks_exact_mut(2).enumerate() {
                let kept = kept * u64::from(rows >> i & 1);
                row[0] &= kept as u32;
                row[1] &= (kept >> 32) as u32;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_loops_give_the_portable_loops_bits() {
        let mut rng = fastrand::Rng::with_seed(3);
        for input in [CubeInput::F16, CubeInput::Bf16, CubeInput::F32, CubeInput::I8] {
            for m in 1..=16 {
                // Without its second-highest bit a float is finite, and small enough not to overflow.
                let mask = if input.is_integer() { 0xff } else { 0xbf };
                let [a, b]: [[Block; 16]; 2] =
                    [(); 2].map(|()| [(); 16].map(|()| [(); 32].map(|()| rng.u8(..) & mask)));
                let near_limit = |j: usize| if j < 8 { i32::MAX - 9 } else { i32::MIN + 9 } as u32;
                let first: Row = std::array::from_fn(|j| if input.is_integer() { near_limit(j) } else { 0x3f80_0000 });
                let result = |loops: InnerLoops| {
                    let depth = words_per_block(input);
                    let (mut left, mut panel, mut c) = (vec![0; m * 24], vec![[0; 16]; depth], vec![first; m]);
                    (loops.widen)(input, &a[..m], &mut left, 24);
                    (loops.widen_transposed)(input, &b, &mut panel);
                    (loops.accumulate)(input, &left, 24, &panel[..depth - m % 3], &mut c);
                    c
                };
                for fast in [avx2::loops(), avx512::loops()].into_iter().flatten() {
                    assert_eq!(result(PORTABLE), result(fast), "{input:?}, {m} rows");
                }
            }
        }
    }

    #[test]
    fn panels_taken_together_give_the_portable_loops_bits() {
        let Some(together) = avx512::loops().and_then(|loops| loops.accumulate_together) else { return };
        let mut rng = fastrand::Rng::with_seed(4);
        let mut word = || (rng.f32() - 0.5).to_bits();
        for (m, depth) in (1..=13).zip((1..).step_by(3)) {
            let left: Vec<_> = (0..m * 40).map(|_| word()).collect();
            let mut panels =
                |rows| [(); TOGETHER].map(|()| (0..rows).map(|_| [(); 16].map(|()| word())).collect::<Vec<_>>());
            let (right, mut found) = (panels(depth), panels(m));
            let mut expected = found.clone();
            right.iter().zip(&mut expected).for_each(|(panel, c)| accumulate(CubeInput::F32, &left, 40, panel, c));
            together(&left, 40, right.each_ref().map(Vec::as_slice), found.each_mut().map(Vec::as_mut_slice));
            assert_eq!(found, expected, "{m} rows, {depth} deep");
        }
    }
}
