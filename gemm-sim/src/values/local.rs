//! One core's on-chip memories, end to end in one array, with one bit a byte that says whether it is defined.

use std::io;
use std::ops::Range;

use memmap2::MmapMut;

use crate::arch::Arch;
use crate::hardware::Space;
use crate::host::limits;
use crate::instructions::Tensor;
use crate::report::Problem;

/// Where each memory starts, in the order of `Space`. Each has whole pages, and room for any architecture, so that the
/// offsets are constants.
///
/// What a core writes to another's memory waits here until the round ends. A cube core has no UB of its own, nor a vector
/// core an L1, so only the second UB needs a place.
const BASES: [usize; Space::Gm as usize] = {
    let (mut bases, mut index) = ([0; Space::Gm as usize], 0);
    while index < Space::ON_CHIP.len() {
        bases[index + 1] = bases[index] + (Arch::largest(Space::ON_CHIP[index]) as usize).next_multiple_of(4096);
        index += 1;
    }
    bases[Space::FirstUb as usize] = bases[Space::Ub as usize];
    bases[Space::CubeL1 as usize] = bases[Space::L1 as usize];
    bases
};
const BYTES: usize = BASES[Space::SecondUb as usize] + Arch::largest(Space::SecondUb) as usize;

pub(crate) fn offset(space: Space, address: u64) -> usize {
    BASES[space as usize] + address as usize
}

pub(crate) fn at(tensor: &Tensor) -> usize {
    offset(tensor.space, tensor.address)
}

/// The low `count` bits.
pub(crate) fn low_bits(count: usize) -> u32 {
    ((1u64 << count) - 1) as u32
}

pub(crate) struct LocalMemory {
    /// Mapped, so that only the pages that a kernel uses cost anything.
    pub bytes: MmapMut,
    /// A word for each block of 32 bytes.
    pub defined: Vec<u32>,
    /// What the last scalar read of UB found.
    pub scalar: u64,
    #[allow(dead_code)]
    pub vector: VectorRegisters,
    /// What the last instruction warns of.
    pub warning: Option<Box<Problem>>,
}

/// What the vector unit keeps outside UB. `None` is dirty.
#[derive(Default)]
#[allow(dead_code)]
pub(crate) struct VectorRegisters {
    pub sum: Option<u32>,
    pub extreme: Option<(u32, u32)>,
    pub comparison: [Option<u8>; 16],
}

impl LocalMemory {
    pub fn new() -> io::Result<Self> {
        let bytes = MmapMut::map_anon(BYTES).map_err(limits::blame_address_space)?;
        Ok(Self { bytes, defined: vec![0; BYTES / 32], scalar: 0, vector: VectorRegisters::default(), warning: None })
    }

    /// A memory's bytes, with `None` for each dirty one.
    pub fn contents(&self, space: Space, arch: &Arch) -> Vec<Option<u8>> {
        (0..arch.memory(space).bytes)
            .map(|address| self.element(offset(space, address), 1).map(|byte| byte as u8))
            .collect()
    }

    pub fn mark(&mut self, range: Range<usize>, defined: bool) {
        let fill = if defined { u32::MAX } else { 0 };
        let whole = range.start.div_ceil(32)..range.end / 32;
        let mut partly = |part: Range<usize>| {
            if !part.is_empty() {
                let (word, mask) = (&mut self.defined[part.start / 32], low_bits(part.len()) << (part.start % 32));
                *word = *word & !mask | fill & mask;
            }
        };
        if whole.start > whole.end {
            return partly(range);
        }
        partly(range.start..whole.start * 32);
        partly(whole.end * 32..range.end);
        self.defined[whole].fill(fill);
    }

    /// How far into `len` bytes from `start`, the start of a block, the first dirty one is.
    pub fn first_dirty(&self, start: usize, len: usize) -> Option<usize> {
        let words = &self.defined[start / 32..(start + len).div_ceil(32)];
        let block = words.iter().position(|&word| word != u32::MAX)?;
        Some(block * 32 + words[block].trailing_ones() as usize).filter(|&dirty| dirty < len)
    }

    /// Whether whole blocks are defined throughout.
    #[inline]
    pub fn is_clean(&self, start: usize, len: usize) -> bool {
        self.defined[start / 32..][..len / 32].iter().fold(u32::MAX, |all, word| all & word) == u32::MAX
    }

    /// An aligned element's bits, if it is defined.
    #[inline]
    pub fn element(&self, at: usize, size: u64) -> Option<u64> {
        let (size, mut bits) = (size as usize, [0; 8]);
        bits[..size].copy_from_slice(&self.bytes[at..at + size]);
        (!self.defined[at / 32] >> (at % 32) & low_bits(size) == 0).then_some(u64::from_le_bytes(bits))
    }

    #[inline]
    pub fn set_element(&mut self, at: usize, size: u64, bits: Option<u64>) {
        let size = size as usize;
        self.bytes[at..at + size].copy_from_slice(&bits.unwrap_or(0).to_le_bytes()[..size]);
        let (word, mask) = (&mut self.defined[at / 32], low_bits(size) << (at % 32));
        *word = if bits.is_some() { *word | mask } else { *word & !mask };
    }

    /// Copies whole blocks with their dirt.
    #[inline(always)]
    pub fn copy_blocks(&mut self, to: usize, from: usize, len: usize) {
        self.bytes.copy_within(from..from + len, to);
        self.defined.copy_within(from / 32..from / 32 + len / 32, to / 32);
    }

    /// The same for one fractal, whose fixed size saves two calls of `memmove`.
    #[inline]
    pub fn copy_fractal(&mut self, to: usize, from: usize) {
        // L1 lies below L0.
        let (l1, l0) = self.bytes.split_at_mut(to);
        l0[..512].copy_from_slice(&l1[from..][..512]);
        let (l1, l0) = self.defined.split_at_mut(to / 32);
        l0[..16].copy_from_slice(&l1[from / 32..][..16]);
    }

    /// Takes bytes, with their dirt, from another core's copy of this core's memory.
    pub fn receive(&mut self, to: usize, sender: &Self, from: usize, len: usize) {
        if !(from | len).is_multiple_of(32) {
            return (0..len).for_each(|byte| self.set_element(to + byte, 1, sender.element(from + byte, 1)));
        }
        self.bytes[to..to + len].copy_from_slice(&sender.bytes[from..from + len]);
        self.defined[to / 32..][..len / 32].copy_from_slice(&sender.defined[from / 32..][..len / 32]);
    }

    /// Repeats an element over a range.
    pub fn fill(&mut self, range: Range<usize>, size: u64, bits: Option<u64>) {
        let pattern = bits.unwrap_or(0).to_le_bytes();
        for element in self.bytes[range.clone()].chunks_exact_mut(size as usize) {
            element.copy_from_slice(&pattern[..size as usize]);
        }
        self.mark(range, bits.is_some());
    }
}
