//! Which lines of GM are in L2. The least recently used go first, one generation at a time.

use std::collections::VecDeque;

use super::parameters::LINE;
use crate::Region;
use crate::memory::ADDRESSES;

/// A full cache holds this many generations, so eviction is exact to this fraction of its capacity.
const GENERATIONS: u64 = 256;
const PAGE_LINES: u64 = 1 << 14;

pub(super) struct Cache {
    /// The generation in which each line was last used, or 0. A page exists once it is touched.
    pages: Vec<Option<Box<[u32; PAGE_LINES as usize]>>>,
    /// How many lines each generation from `oldest` on still has.
    sizes: VecDeque<u64>,
    oldest: u32,
    lines: u64,
    capacity: u64,
}

impl Cache {
    pub fn new(bytes: u64) -> Self {
        let pages = vec![None; ((ADDRESSES.end - ADDRESSES.start) / LINE / PAGE_LINES) as usize];
        Self { pages, sizes: VecDeque::from([0]), oldest: 1, lines: 0, capacity: bytes / LINE }
    }

    /// The generation that a use now belongs to.
    pub fn generation(&self) -> u32 {
        self.oldest + self.sizes.len() as u32 - 1
    }

    /// Whether lines used in that generation are so far from eviction that another use need not be recorded.
    pub fn is_recent(&self, generation: u32) -> bool {
        u64::from(self.generation() - generation) < GENERATIONS / 32
    }

    /// Uses every line of a region of GM, and returns how many were absent.
    pub fn touch(&mut self, region: Region) -> u64 {
        let (now, mut missed, mut renewed) = (self.generation(), 0, 0);
        for row in region.row_ranges() {
            for line in (row.start - ADDRESSES.start) / LINE..(row.end - ADDRESSES.start).div_ceil(LINE) {
                let page = self.pages[(line / PAGE_LINES) as usize].get_or_insert_with(empty_page);
                let last_use = std::mem::replace(&mut page[(line % PAGE_LINES) as usize], now);
                if last_use < self.oldest {
                    missed += 1;
                } else if last_use != now {
                    self.sizes[(last_use - self.oldest) as usize] -= 1;
                    renewed += 1;
                }
            }
        }
        self.lines += missed;
        let newest = self.sizes.len() - 1;
        self.sizes[newest] += missed + renewed;
        if self.sizes[newest] >= self.capacity / GENERATIONS {
            self.sizes.push_back(0);
        }
        while self.sizes.len() > 1 && (self.lines > self.capacity || self.sizes[0] == 0) {
            self.lines -= self.sizes.pop_front().unwrap_or(0);
            self.oldest += 1;
        }
        missed
    }
}

#[cold]
fn empty_page() -> Box<[u32; PAGE_LINES as usize]> {
    Box::new([0; PAGE_LINES as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The lines missed by a sweep over some mebibytes, in pieces of 4 KiB.
    fn sweep(cache: &mut Cache, mebibytes: std::ops::Range<u64>) -> u64 {
        let starts = (mebibytes.start * MIB..mebibytes.end * MIB).step_by(4096);
        starts.map(|start| cache.touch(Region::contiguous(ADDRESSES.start + start, 4096))).sum()
    }

    #[test]
    fn a_sweep_hits_if_it_fits_and_never_if_it_does_not() {
        let mut cache = Cache::new(8 * MIB);
        assert_eq!([sweep(&mut cache, 0..8), sweep(&mut cache, 0..8)], [8 * MIB / LINE, 0]);
        assert_eq!([sweep(&mut cache, 16..25), sweep(&mut cache, 16..25)], [9 * MIB / LINE; 2]);
    }

    #[test]
    fn lines_in_use_outlive_a_stream() {
        let mut cache = Cache::new(8 * MIB);
        sweep(&mut cache, 0..2);
        for start in (8..40).step_by(4) {
            sweep(&mut cache, start..start + 4);
            assert_eq!(sweep(&mut cache, 0..2), 0);
        }
    }

    #[test]
    fn a_short_burst_brings_in_its_whole_line() {
        let mut cache = Cache::new(MIB);
        let column = |offset| Region::strided(ADDRESSES.start + offset, 128, 4, 2048);
        assert_eq!([0, 384, 448].map(|offset| cache.touch(column(offset))), [4, 0, 4]);
    }
}
