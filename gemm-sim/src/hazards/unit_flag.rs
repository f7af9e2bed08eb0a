//! The unit flag: a bit for each fractal of L0C, which Mmad raises and Fixpipe lowers.

use super::{Clock, Remote};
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

/// An Mmad that has raised flags.
struct Raised {
    /// Those that are still up.
    set: Fractals,
    mmad: Mmad,
    /// What had finished before it started, and what its pipe had heard of other cores.
    known: Clock,
    heard: Option<Remote>,
    site: Site,
}

#[derive(Default)]
pub(super) struct UnitFlags {
    /// Oldest first.
    raised: Vec<Raised>,
}

impl UnitFlags {
    pub fn admits_mmad(&self, mmad: &Mmad) -> bool {
        let is_up = |raised: &Raised| raised.set.meets(Fractals::of(mmad.destination()));
        mmad.unit_flag == UnitFlag::Off || !self.raised.iter().any(is_up)
    }

    pub fn admits_fixpipe(&self, fixpipe: &Fixpipe) -> bool {
        let down = || self.raised.iter().fold(Fractals::of(fixpipe.source()), |rest, raised| rest.without(raised.set));
        fixpipe.unit_flag == UnitFlag::Off || down().is_empty()
    }

    pub fn mmad(&mut self, mmad: &Mmad, known: &Clock, heard: Option<&Remote>, site: Site) {
        if mmad.unit_flag == UnitFlag::Flip {
            let set = Fractals::of(mmad.destination());
            self.raised.push(Raised { set, mmad: *mmad, known: *known, heard: heard.cloned(), site });
        }
    }

    /// What had finished, here and on other cores, before each Mmad whose flags a Fixpipe waits for. Oldest first.
    pub fn awaited_by(&self, fixpipe: &Fixpipe) -> impl Iterator<Item = (&Clock, Option<&Remote>)> {
        let read =
            if fixpipe.unit_flag == UnitFlag::Off { Fractals::default() } else { Fractals::of(fixpipe.source()) };
        self.raised.iter().filter(move |raised| raised.set.meets(read)).map(|it| (&it.known, it.heard.as_ref()))
    }

    /// Returns a warning if only the padding of a narrow type is left unread, which CATLASS does and the manuals do not cover.
    pub fn fixpipe(&mut self, fixpipe: &Fixpipe, site: Site) -> Option<Box<Problem>> {
        if fixpipe.unit_flag != UnitFlag::Flip {
            return None;
        }
        let (read, mut warning) = (Fractals::of(fixpipe.source()), None);
        self.raised.retain_mut(|Raised { set, mmad, site: raised_at, .. }| {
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
        self.raised.first().map(|raised| raised.site)
    }
}
