//! Which lines of GM are in L2.
//!
//! Lines are taken to be hashed into sets, each of which drops its least recently used line. So the chance that a line
//! has gone follows from how many others were used since, and misses grow gradually as the data nears the capacity.
//! That count is kept by generations of uses. Where L2 fetches sectors by themselves, each counts as a line here.

use std::collections::VecDeque;

use super::parameters::L2_WAYS;
use crate::Region;
use crate::memory::ADDRESSES;

/// A full cache holds this many generations, so a line's age is exact to this fraction of its capacity.
const GENERATIONS: u64 = 256;
/// A line is forgotten once this many capacities of others were used after it. Under one in a million would be left.
const HORIZON: u64 = 3;
const PAGE_LINES: u64 = 1 << 14;

pub(super) struct Cache {
    /// The generation in which each line was last used, or 0. A page exists once it is touched.
    pages: Vec<Option<Box<[u32; PAGE_LINES as usize]>>>,
    /// How many lines each generation from `oldest` on still has.
    sizes: VecDeque<u64>,
    oldest: u32,
    lines: u64,
    capacity: u64,
    /// The logarithm of a line's bytes.
    shift: u32,
    /// The fraction of a line that was lost but not yet counted as a miss.
    lost: f64,
}

impl Cache {
    pub fn new(bytes: u64, line: u64) -> Self {
        let pages = vec![None; ((ADDRESSES.end - ADDRESSES.start) / line / PAGE_LINES) as usize];
        let (capacity, shift) = (bytes / line, line.ilog2());
        Self { pages, sizes: VecDeque::from([0]), oldest: 1, lines: 0, capacity, shift, lost: 0.0 }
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
        let (now, shift, mut new, mut renewed) = (self.generation(), self.shift, 0, 0);
        // Neighbouring lines were mostly last used together.
        let (mut known, mut chance) = (now, 0.0);
        for row in region.row_ranges() {
            for line in (row.start - ADDRESSES.start) >> shift..(row.end - ADDRESSES.start + (1 << shift) - 1) >> shift
            {
                let page = self.pages[(line / PAGE_LINES) as usize].get_or_insert_with(empty_page);
                let last_use = std::mem::replace(&mut page[(line % PAGE_LINES) as usize], now);
                if last_use < self.oldest {
                    new += 1;
                } else if last_use != now {
                    if last_use != known {
                        (known, chance) = (last_use, self.chance_of_loss(last_use));
                    }
                    self.lost += chance;
                    self.sizes[(last_use - self.oldest) as usize] -= 1;
                    renewed += 1;
                }
            }
        }
        self.lines += new;
        let newest = self.sizes.len() - 1;
        self.sizes[newest] += new + renewed;
        if self.sizes[newest] >= self.capacity / GENERATIONS {
            self.sizes.push_back(0);
        }
        while self.sizes.len() > 1 && (self.lines > HORIZON * self.capacity || self.sizes[0] == 0) {
            self.lines -= self.sizes.pop_front().unwrap_or(0);
            self.oldest += 1;
        }
        let lost = self.lost as u64;
        self.lost -= lost as f64;
        new + lost
    }

    /// The chance that a set has taken in a full set's worth of lines since this generation: a Poisson tail.
    fn chance_of_loss(&self, generation: u32) -> f64 {
        let since: u64 = self.sizes.range((generation - self.oldest) as usize + 1..).sum();
        let mean = f64::from(L2_WAYS) * since as f64 / self.capacity as f64;
        let series = (1..L2_WAYS).rev().fold(1.0, |sum, count| 1.0 + sum * mean / f64::from(count));
        (1.0 - series * libm::exp(-mean)).max(0.0)
    }
}

/// The written lines that L2 still holds. One leaves once as many lines as L2 holds have come in after it.
pub(super) struct Dirty {
    capacity: u64,
    arrivals: u64,
    /// The arrivals up to each write, and the lines that it brought in.
    writes: VecDeque<(u64, u64)>,
}

impl Dirty {
    pub fn new(l2_bytes: u64, line: u64) -> Self {
        Self { capacity: l2_bytes / line, arrivals: 0, writes: VecDeque::new() }
    }

    /// Returns how many written lines these push out.
    pub fn admit(&mut self, lines: u64, are_written: bool) -> u64 {
        self.arrivals += lines;
        if are_written && lines > 0 {
            self.writes.push_back((self.arrivals, lines));
        }
        let gone = self.writes.iter().take_while(|(arrival, _)| arrival + self.capacity <= self.arrivals).count();
        self.writes.drain(..gone).map(|(_, lines)| lines).sum()
    }
}

#[cold]
fn empty_page() -> Box<[u32; PAGE_LINES as usize]> {
    Box::new([0; PAGE_LINES as usize])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timing::parameters::{LINE, SECTOR};

    const MIB: u64 = 1 << 20;

    /// The lines missed by a sweep over some mebibytes, in pieces of 4 KiB.
    fn sweep(cache: &mut Cache, mebibytes: std::ops::Range<u64>) -> u64 {
        let starts = (mebibytes.start * MIB..mebibytes.end * MIB).step_by(4096);
        starts.map(|start| cache.touch(Region::contiguous(ADDRESSES.start + start, 4096))).sum()
    }

    #[test]
    fn a_second_sweep_misses_more_as_it_nears_and_passes_the_capacity() {
        // The shares are P(X >= 16) for a Poisson X of mean 4, 12, 16, 24 and 64.
        for (size, expected) in [(2, 0.0), (6, 0.156), (8, 0.533), (12, 0.966), (32, 1.0)] {
            let (mut cache, lines) = (Cache::new(8 * MIB, LINE), size * MIB / LINE);
            assert_eq!(sweep(&mut cache, 0..size), lines);
            let share = sweep(&mut cache, 0..size) as f64 / lines as f64;
            assert!((share - expected).abs() < 0.01, "{size} MiB: {share}");
        }
    }

    #[test]
    fn lines_in_use_outlive_a_stream() {
        let mut cache = Cache::new(8 * MIB, LINE);
        sweep(&mut cache, 0..1);
        for start in 8..40 {
            sweep(&mut cache, start..start + 1);
            assert_eq!(sweep(&mut cache, 0..1), 0);
        }
    }

    #[test]
    fn a_short_burst_brings_in_its_whole_line_unless_sectors_come_alone() {
        let column = |offset| Region::strided(ADDRESSES.start + offset, 128, 4, 2048);
        for (line, misses) in [(LINE, [4, 0, 4]), (SECTOR, [4, 4, 4])] {
            let mut cache = Cache::new(MIB, line);
            assert_eq!([0, 384, 448].map(|offset| cache.touch(column(offset))), misses);
        }
    }
}
