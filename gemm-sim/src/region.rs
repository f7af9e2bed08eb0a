//! Strided sets of bytes, the footprint of every instruction. All tests on them are exact.

use std::fmt;
use std::ops::Range;

/// Equally long rows of bytes, a fixed distance apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub(crate) start: u64,
    pub(crate) row_bytes: u64,
    pub(crate) rows: u64,
    /// Greater than `row_bytes`, unless there is one row: rows that touch are merged.
    pub(crate) stride: u64,
}

impl Region {
    /// `bytes` bytes from `address` on.
    pub fn contiguous(address: u64, bytes: u64) -> Self {
        Self { start: address, row_bytes: bytes, rows: 1, stride: bytes }
    }

    /// `rows` rows of `row_bytes` bytes, whose starts are `stride` bytes apart.
    pub fn strided(address: u64, row_bytes: u64, rows: u64, stride: u64) -> Self {
        if rows == 0 || row_bytes == 0 {
            Self::contiguous(address, 0)
        } else if rows == 1 || stride <= row_bytes {
            Self::contiguous(address, (rows - 1).saturating_mul(stride).saturating_add(row_bytes))
        } else {
            Self { start: address, row_bytes, rows, stride }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.row_bytes == 0
    }

    /// One past the last byte.
    pub(crate) fn end(&self) -> u64 {
        (self.rows - 1).saturating_mul(self.stride).saturating_add(self.row_bytes).saturating_add(self.start)
    }

    pub(crate) fn row(&self, index: u64) -> Range<u64> {
        let start = self.start + index * self.stride;
        start..start.saturating_add(self.row_bytes)
    }

    pub(crate) fn row_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.rows).map(|index| self.row(index))
    }

    /// The index of the first row that ends after `address`, which may be past the last row.
    fn first_row_after(&self, address: u64) -> u64 {
        match address.checked_sub(self.start.saturating_add(self.row_bytes)) {
            Some(distance) => distance / self.stride + 1,
            None => 0,
        }
    }

    /// The row that holds the byte at `address`.
    pub(crate) fn row_at(&self, address: u64) -> Option<Range<u64>> {
        if address < self.start || address >= self.end() {
            return None;
        }
        Some(self.row(self.first_row_after(address))).filter(|row| row.start <= address)
    }

    /// The lowest run of bytes that both regions hold.
    pub(crate) fn overlap(&self, other: &Self) -> Option<Range<u64>> {
        if self.is_empty() || other.is_empty() || self.start >= other.end() || other.start >= self.end() {
            return None;
        }
        if self.stride == other.stride {
            // Tiles of one matrix: if their columns differ, no row needs a look.
            let (low, high) = if self.start <= other.start { (self, other) } else { (other, self) };
            let column = (high.start - low.start) % low.stride;
            if column >= low.row_bytes && column + high.row_bytes <= low.stride {
                return None;
            }
        }
        let mut index = self.first_row_after(other.start);
        while index < self.rows {
            let ours = self.row(index);
            let their_index = other.first_row_after(ours.start);
            if their_index >= other.rows {
                return None;
            }
            let theirs = other.row(their_index);
            if theirs.start < ours.end {
                return Some(ours.start.max(theirs.start)..ours.end.min(theirs.end));
            }
            index = self.first_row_after(theirs.start);
        }
        None
    }

    /// Whether every byte of `other` is in this region.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        if other.start < self.start || other.end() > self.end() {
            return false;
        }
        let holds = |row: Range<u64>| self.row_at(row.start).is_some_and(|ours| row.end <= ours.end);
        self.rows == 1 || if self.stride == other.stride { holds(other.row(0)) } else { other.row_ranges().all(holds) }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:#x}..{:#x}", self.start, self.end())?;
        if self.rows > 1 {
            write!(f, " ({} rows of {} bytes, {} apart)", self.rows, self.row_bytes, self.stride)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_and_containment_agree_with_sets_of_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut random = || {
            let (start, len, rows, stride) = (rng.u64(0..40), rng.u64(1..8), rng.u64(1..6), rng.u64(0..14));
            let bytes = (0..rows).fold(0u128, |set, row| set | ((1 << len) - 1) << (start + row * stride));
            (Region::strided(start, len, rows, stride), bytes)
        };
        for _ in 0..100_000 {
            let ((a, a_bytes), (b, b_bytes)) = (random(), random());
            let common = a_bytes & b_bytes;
            let first = (common != 0).then(|| u64::from(common.trailing_zeros()));
            assert_eq!(a.overlap(&b).map(|run| run.start), first, "{a} and {b}");
            assert_eq!(a.contains(&b), common == b_bytes, "{a} and {b}");
        }
    }
}
