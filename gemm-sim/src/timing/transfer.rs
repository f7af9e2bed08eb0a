//! The GM side of an instruction, as the bursts that it is made of.

use super::parameters::{LINE, SECTOR};
use crate::Region;
use crate::hardware::BLOCK;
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

    pub fn requests(&self) -> u64 {
        self.matrices * self.bursts * self.burst_bytes.div_ceil(LINE)
    }

    /// Into how many separate runs of addresses this many of its requests fall.
    pub fn runs(&self, requests: u64) -> f64 {
        requests as f64 / self.region.row_bytes.div_ceil(LINE) as f64
    }

    /// The share of the full cost of misalignment that the bursts pay, times their bytes, in lines.
    pub fn misaligned_lines(&self) -> f64 {
        let pitch = if self.bursts > 1 { self.pitch } else { 0 };
        let alignment = 1 << (self.region.start | pitch | LINE).trailing_zeros();
        let share = match alignment {
            _ if self.burst_bytes <= alignment => 0.0,
            LINE => 0.0,
            256 => 0.09,
            128 => 0.41,
            BLOCK.. => 0.65,
            _ => 1.0,
        };
        share * (self.matrices * self.bursts * self.burst_bytes.min(LONGEST_BURST)) as f64 / LINE as f64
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
