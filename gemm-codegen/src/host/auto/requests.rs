//! The requests into which a core cuts a burst. `starts` is any number whose lowest bit divides every burst's start.

use super::quick::{Limited, round_up};
use super::work::LINE;

pub(super) const LINES_A_BYTE: f32 = 1.0 / LINE as f32;
/// The shortest request.
pub(super) const SECTOR: u32 = 128;
const SECTORS_A_BYTE: f32 = 1.0 / SECTOR as f32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Requests {
    /// Pieces no longer than the burst's start is aligned, from a line down to a sector.
    ByAlignment,
    /// One for each sector that it touches.
    Sectors,
}

impl Requests {
    /// In a long, aligned burst.
    #[inline]
    pub fn a_byte(self) -> f32 {
        match self {
            Self::ByAlignment => LINES_A_BYTE,
            Self::Sectors => SECTORS_A_BYTE,
        }
    }

    /// Those that a burst takes beyond an aligned one's.
    #[inline]
    pub fn splits(self, starts: u64, bytes: f32) -> f32 {
        match self {
            Self::ByAlignment => splits_by_alignment(starts, bytes),
            Self::Sectors => touched(starts, bytes, SECTOR) - round_up(bytes * SECTORS_A_BYTE),
        }
    }

    /// What Fixpipe's burst is charged for: its requests if aligned, and the further ones.
    #[inline]
    pub fn of_store(self, starts: u64, bytes: f32) -> (f32, f32) {
        match self {
            Self::ByAlignment => (1.0, splits_by_alignment(starts, bytes)),
            // It makes a row piece by piece, so every piece of a misaligned one is split.
            Self::Sectors => {
                let sectors = round_up(bytes * SECTORS_A_BYTE);
                (sectors, sectors * self.splits(starts, bytes.at_most(SECTOR as f32)))
            }
        }
    }
}

/// The mean number of aligned units that a burst touches.
#[inline]
pub(super) fn touched(starts: u64, bytes: f32, unit: u32) -> f32 {
    let alignment = (1u32 << (starts | u64::from(unit)).trailing_zeros()) as f32;
    (round_up(bytes / alignment) - 1.0) * alignment / unit as f32 + 1.0
}

#[inline]
fn splits_by_alignment(starts: u64, bytes: f32) -> f32 {
    let alignment = 1u32 << (starts | u64::from(LINE)).trailing_zeros();
    let (per_line, more) = match alignment {
        _ if bytes <= alignment as f32 => return 0.0,
        LINE => return 0.0,
        256 => (1.5, 0.0),
        128 => (2.75, 0.0),
        64 => (3.4, 0.5),
        _ => (3.8, 0.8),
    };
    let lines = (bytes * LINES_A_BYTE).at_most(4.0);
    (per_line * lines + more - lines.at_least(1.0)).at_least(0.0)
}
