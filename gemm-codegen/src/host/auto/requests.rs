//! The requests into which a core cuts a burst. `starts` is any number whose lowest bit divides every burst's start.

use super::arithmetic::{Arithmetic, Count, Real};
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
    pub fn splits<A: Arithmetic>(self, starts: Count<A>, bytes: Real<A>) -> Real<A> {
        match self {
            Self::ByAlignment => splits_by_alignment(starts, bytes),
            Self::Sectors => touched(starts, bytes, SECTOR) - (bytes * SECTORS_A_BYTE).round_up(),
        }
    }

    /// What Fixpipe's burst is charged for: its requests if aligned, and the further ones.
    #[inline]
    pub fn of_store<A: Arithmetic>(self, starts: Count<A>, bytes: Real<A>) -> [Real<A>; 2] {
        match self {
            Self::ByAlignment => [1.0.into(), splits_by_alignment(starts, bytes)],
            // It makes a row piece by piece, so every piece of a misaligned one is split.
            Self::Sectors => {
                let sectors = (bytes * SECTORS_A_BYTE).round_up();
                [sectors, sectors * self.splits(starts, bytes.at_most(SECTOR as f32))]
            }
        }
    }
}

/// The mean number of aligned units that a burst touches.
#[inline]
pub(super) fn touched<A: Arithmetic>(starts: Count<A>, bytes: Real<A>, unit: u32) -> Real<A> {
    let alignment = (starts | unit).lowest_bit().real();
    ((bytes / alignment).round_up() - 1.0) * alignment / unit as f32 + 1.0
}

#[inline]
fn splits_by_alignment<A: Arithmetic>(starts: Count<A>, bytes: Real<A>) -> Real<A> {
    let alignment = (starts | LINE).lowest_bit();
    let splits = || {
        let (mut per_line, mut more) = (Real::from(3.8), Real::from(0.8));
        for (known, its_per_line, its_more) in [(256, 1.5, 0.0), (128, 2.75, 0.0), (64, 3.4, 0.5)] {
            let is_it = alignment.equals(known);
            (per_line, more) = (is_it.select(its_per_line, per_line), is_it.select(its_more, more));
        }
        let lines = (bytes * LINES_A_BYTE).at_most(4.0);
        (per_line * lines + more - lines.at_least(1.0)).at_least(0.0)
    };
    (alignment.equals(LINE) | bytes.is_at_most(alignment.real())).branch(|| 0.0.into(), splits)
}
