//! The unit flag: a bit for each fractal of L0C, which Mmad raises and Fixpipe lowers.

use super::Clock;
use crate::arch::Arch;
use crate::hardware::{L0C_FRACTAL, Space};
use crate::instructions::{Fixpipe, Mmad, UnitFlag};
use crate::report::{Problem, Site};
use crate::{FaultKind, Region};

const WORDS: usize = (Arch::largest(Space::L0C) / L0C_FRACTAL).div_ceil(128) as usize;

/// A set of L0C's fractals.
#[derive(Clone, Copy, Default, PartialEq)]
struct Fractals([u128; WORDS]);

impl Fractals {
    /// Those that a region touches. One that is partly read counts as read.
    fn of(region: Region) -> Self {
        let mut set = Self::default();
        for row in region.row_ranges() {
            for (word, first) in set.0.iter_mut().zip((0..).step_by(128)) {
                let from = |fractal: u64| u128::MAX.unbounded_shl(fractal.saturating_sub(first) as u32);
                *word |= from(row.start / L0C_FRACTAL) & !from(row.end.div_ceil(L0C_FRACTAL));
            }
        }
        set
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    fn meets(self, other: Self) -> bool {
        self.without(other) != self
    }

    fn is_empty(self) -> bool {
        self == Self::default()
    }
}

#[derive(Default)]
pub(super) struct UnitFlags {
    /// The Mmads that have raised flags, each with those that are still up, and what had finished before it started.
    raised: Vec<(Fractals, Mmad, Clock, Site)>,
}

impl UnitFlags {
    pub fn admits_mmad(&self, mmad: &Mmad) -> bool {
        let is_up = |(set, ..): &(Fractals, _, _, _)| set.meets(Fractals::of(mmad.destination()));
        mmad.unit_flag == UnitFlag::Off || !self.raised.iter().any(is_up)
    }

    pub fn admits_fixpipe(&self, fixpipe: &Fixpipe) -> bool {
        let down = || self.raised.iter().fold(Fractals::of(fixpipe.source()), |rest, (set, ..)| rest.without(*set));
        fixpipe.unit_flag == UnitFlag::Off || down().is_empty()
    }

    pub fn mmad(&mut self, mmad: &Mmad, known: &Clock, site: Site) {
        if mmad.unit_flag == UnitFlag::Flip {
            self.raised.push((Fractals::of(mmad.destination()), *mmad, *known, site));
        }
    }

    /// What has finished once a Fixpipe has seen the flags that it waits for.
    pub fn awaited_by(&self, fixpipe: &Fixpipe) -> Clock {
        let read =
            if fixpipe.unit_flag == UnitFlag::Off { Fractals::default() } else { Fractals::of(fixpipe.source()) };
        let mut finished = Clock::default();
        self.raised.iter().filter(|(set, ..)| set.meets(read)).for_each(|(_, _, known, _)| finished.join(known));
        finished
    }

    /// Returns a warning if only the padding of a narrow type is left unread, which CATLASS does and the manuals do not cover.
    pub fn fixpipe(&mut self, fixpipe: &Fixpipe, site: Site) -> Option<Box<Problem>> {
        if fixpipe.unit_flag != UnitFlag::Flip {
            return None;
        }
        let (read, mut warning) = (Fractals::of(fixpipe.source()), None);
        self.raised.retain_mut(|(set, mmad, _, raised_at)| {
            *set = set.without(read);
            let (element, side) = (mmad.elements[0], mmad.elements[0].per_block());
            // A transposed load rounds a tile of narrow elements up to whole squares.
            let side = if element.small().is_some() { side } else { 32 };
            if !set.is_empty()
                && mmad.c == fixpipe.src.address
                && element.bits() <= 8
                && mmad.m <= fixpipe.m.next_multiple_of(side)
                && mmad.n <= fixpipe.n.next_multiple_of(side)
            {
                let problem =
                    FaultKind::UnitFlag.because("Fixpipe leaves fractals of padding unread with their unit flags up");
                warning =
                    Some(problem.at(*raised_at).at(site).help(format!("use M_FIX and FIX_M events for {element}")));
                *set = Fractals::default();
            }
            !set.is_empty()
        });
        warning
    }

    /// Where the oldest flags that are still up were raised.
    pub fn raised_at(&self) -> Option<Site> {
        self.raised.first().map(|&(.., site)| site)
    }
}
