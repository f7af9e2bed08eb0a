//! The GM side of an instruction, as the bursts that it is made of.

use super::parameters::{LINE, Requests, SECTOR};
use crate::Region;
use crate::instructions::Tensor;

/// The longest burst, and the largest power of two in a pitch, that were measured. The costs stop growing there.
const LONGEST_BURST: u64 = 2048;
const LONGEST_PERIOD: u64 = 32 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// Repeated `matrices` times, `matrix_stride` apart.
    pub region: Region,
    pub matrices: u64,
    pub matrix_stride: u64,
    /// Of each matrix. A copy to NZ takes its rows one by one even where they touch.
    pub bursts: u64,
    pub burst_bytes: u64,
    pub pitch: u64,
    pub bypasses_l2: bool,
    pub atomic: bool,
}

impl Transfer {
    pub fn new(region: Region, tensor: &Tensor, atomic: bool) -> Self {
        let (bursts, burst_bytes) = (region.rows, region.row_bytes);
        let (pitch, bypasses_l2) = (region.stride, tensor.bypasses_l2);
        Self { region, matrices: 1, matrix_stride: 0, bursts, burst_bytes, pitch, bypasses_l2, atomic }
    }

    pub fn regions(&self) -> impl Iterator<Item = Region> {
        (0..self.matrices)
            .map(|matrix| Region { start: self.region.start + matrix * self.matrix_stride, ..self.region })
    }

    /// The bytes that cross the port, in whole sectors.
    pub fn moved(&self) -> u64 {
        self.matrices * self.bursts * self.burst_bytes.next_multiple_of(SECTOR)
    }

    /// The requests that it would take if every burst began a line.
    pub fn lines(&self) -> u64 {
        self.matrices * self.bursts * self.burst_bytes.div_ceil(LINE)
    }

    /// The requests that it would take if it were aligned, and the further ones that it does take.
    #[inline]
    pub fn requests(&self, kind: Requests) -> (f64, f64) {
        match kind {
            Requests::ByAlignment => (self.lines() as f64, self.splits()),
            Requests::Sectors => {
                let each = touched(self.region.start, self.bursts, self.burst_bytes, self.pitch, SECTOR);
                let sectors = (self.moved() / SECTOR) as f64;
                (sectors, (self.matrices * self.bursts) as f64 * each - sectors)
            }
        }
    }

    /// The share of its bursts that do not start a sector, and reach into the next.
    pub fn straddling(&self) -> f64 {
        touched(self.region.start, self.bursts, self.burst_bytes.min(SECTOR), self.pitch, SECTOR) - 1.0
    }

    /// The share by which it holds HBM longer than whole lines would, if entering a line costs so many bytes.
    #[inline]
    pub fn scattering(&self, visit_bytes: f64) -> f64 {
        let Region { start, rows, row_bytes, stride } = self.region;
        let lines = row_bytes.next_multiple_of(SECTOR).max(SECTOR) as f64 / LINE as f64;
        (touched(start, rows, row_bytes, stride, LINE) / lines - 1.0) * visit_bytes / (LINE as f64 + visit_bytes)
    }

    /// A burst is cut into pieces no longer than its start is aligned.
    fn splits(&self) -> f64 {
        let lowest_bit = |value: u64| 1u64 << (value | LINE).trailing_zeros();
        let (first, step) = (lowest_bit(self.region.start), lowest_bit(if self.bursts > 1 { self.pitch } else { 0 }));
        let each = if first < step {
            self.requests_from(first)
        } else {
            // The starts go round every multiple of the step in a line.
            let share = |alignment: u64| step as f64 / (2 * alignment).min(LINE) as f64;
            let alignments = (step.ilog2()..=LINE.ilog2()).map(|bit| 1 << bit);
            alignments.map(|alignment| share(alignment) * self.requests_from(alignment)).sum()
        };
        (self.matrices * self.bursts) as f64 * each - self.lines() as f64
    }

    /// Those of one burst whose start has this alignment.
    fn requests_from(&self, alignment: u64) -> f64 {
        let head = self.burst_bytes.min(LONGEST_BURST);
        let pieces = match alignment {
            _ if head <= alignment => 1,
            SECTOR.. => head.div_ceil(alignment),
            _ => (head + SECTOR / 2).div_ceil(SECTOR),
        };
        (pieces + (self.burst_bytes - head).div_ceil(LINE)) as f64
    }

    /// Into how many separate runs of addresses this many of its lines fall.
    pub fn runs(&self, lines: u64) -> f64 {
        lines as f64 / self.region.row_bytes.div_ceil(LINE) as f64
    }

    /// Bursts a large power of two apart crowd into few channels. This is 1 for 512 bytes in every 16 KiB.
    pub fn crowding(&self) -> f64 {
        if self.bursts == 1 || self.pitch <= self.burst_bytes {
            return 0.0;
        }
        let period = 1u64 << (self.pitch | LONGEST_PERIOD).trailing_zeros();
        period as f64 / self.burst_bytes.max(LINE) as f64 / 32.0
    }
}

/// The mean number of aligned units that a burst touches. The starts go round every multiple of the pitch's lowest bit.
#[inline]
fn touched(start: u64, bursts: u64, bytes: u64, pitch: u64, unit: u64) -> f64 {
    let step = 1u64 << (if bursts > 1 { pitch | unit } else { unit }).trailing_zeros();
    let last = (start & (step - 1)) + bytes.max(1) - 1;
    (last & !(step - 1)) as f64 / unit as f64 + 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_units_that_bursts_touch_are_those_counted_one_by_one() {
        for (start, bytes, pitch) in [(0, 512, 1024), (256, 512, 1024), (0, 1024, 8152), (6, 64, 224), (3, 1, 7)] {
            for unit in [SECTOR, LINE] {
                let each = |burst: u64| (start + burst * pitch + bytes - 1) / unit - (start + burst * pitch) / unit + 1;
                let mean = (0..512).map(each).sum::<u64>() as f64 / 512.0;
                assert_eq!(touched(start, 512, bytes, pitch, unit), mean, "{start} {bytes} {pitch} {unit}");
            }
        }
    }
}
