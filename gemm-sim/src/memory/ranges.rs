//! A set of addresses, kept as disjoint ranges of which no two touch.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug, Default)]
pub(crate) struct RangeSet {
    end_by_start: BTreeMap<u64, u64>,
}

impl RangeSet {
    pub fn insert(&mut self, Range { mut start, mut end }: Range<u64>) {
        if start >= end {
            return;
        }
        while let Some((&other_start, &other_end)) = self.end_by_start.range(..=end).next_back() {
            if other_start <= start && end <= other_end {
                return;
            }
            if other_end < start {
                break;
            }
            self.end_by_start.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.end_by_start.insert(start, end);
    }

    pub fn remove(&mut self, Range { start, end }: Range<u64>) {
        if start >= end {
            return;
        }
        while let Some((&other_start, &other_end)) = self.end_by_start.range(..end).next_back() {
            if other_end <= start {
                break;
            }
            self.end_by_start.remove(&other_start);
            if other_end > end {
                self.end_by_start.insert(end, other_end);
            }
            if other_start < start {
                self.end_by_start.insert(other_start, start);
            }
        }
    }

    /// The parts of `range` that are not in the set, in order.
    pub fn gaps(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            at = self.end_by_start.range(..=at).next_back().map_or(at, |(_, &end)| end.max(at));
            (at < range.end).then(|| {
                let start = at;
                at = self.end_by_start.range(at..range.end).next().map_or(range.end, |(&next, _)| next);
                start..at
            })
        })
    }

    /// One past the highest address, or 0.
    pub fn end(&self) -> u64 {
        self.end_by_start.last_key_value().map_or(0, |(_, &end)| end)
    }

    pub fn covers(&self, range: Range<u64>) -> bool {
        self.gaps(range).next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_bit_set() {
        let mut rng = fastrand::Rng::with_seed(2);
        let (mut set, mut bits) = (RangeSet::default(), [false; 80]);
        for _ in 0..5000 {
            let start = rng.usize(0..64);
            let (range, present) = (start..start + rng.usize(0..12), rng.bool());
            let wide = range.start as u64..range.end as u64;
            if present {
                set.insert(wide)
            } else {
                set.remove(wide)
            }
            bits[range].fill(present);
            let missing: Vec<u64> = (5..70).filter(|&at| !bits[at as usize]).collect();
            assert_eq!(set.gaps(5..70).flatten().collect::<Vec<_>>(), missing);
        }
    }
}
