//! The unit flag: a bit for each fractal of L0C, which Mmad raises and Fixpipe lowers.

use super::Clock;
use crate::arch::Arch;
use crate::element::CubeInput;
use crate::hardware::{L0C_FRACTAL, Space};
use crate::instructions::{Fixpipe, Mmad, UnitFlag};
use crate::report::{Problem, Site};
use crate::{FaultKind, Region};

const _: () = assert!(Arch::largest(Space::L0C) / L0C_FRACTAL <= 128, "a set of fractals is a u128");

/// The fractals that a region touches. One that is partly read counts as read.
fn fractals(region: Region) -> u128 {
    region.row_ranges().fold(0, |set, row| {
        let (first, end) = (row.start / L0C_FRACTAL, row.end.div_ceil(L0C_FRACTAL));
        set | u128::MAX >> (128 - (end - first)) << first
    })
}

#[derive(Default)]
pub(super) struct UnitFlags {
    /// The Mmads that have raised flags, each with those that are still up, and what had finished before it started.
    raised: Vec<(u128, Mmad, Clock, Site)>,
}

impl UnitFlags {
    fn all(&self) -> u128 {
        self.raised.iter().fold(0, |all, (set, ..)| all | set)
    }

    pub fn admits_mmad(&self, mmad: &Mmad) -> bool {
        mmad.unit_flag == UnitFlag::Off || self.all() & fractals(mmad.destination()) == 0
    }

    pub fn admits_fixpipe(&self, fixpipe: &Fixpipe) -> bool {
        fixpipe.unit_flag == UnitFlag::Off || fractals(fixpipe.source()) & !self.all() == 0
    }

    pub fn mmad(&mut self, mmad: &Mmad, known: &Clock, site: Site) {
        if mmad.unit_flag == UnitFlag::Flip {
            self.raised.push((fractals(mmad.destination()), *mmad, *known, site));
        }
    }

    /// What has finished once a Fixpipe has seen the flags that it waits for.
    pub fn awaited_by(&self, fixpipe: &Fixpipe) -> Clock {
        let read = if fixpipe.unit_flag == UnitFlag::Off { 0 } else { fractals(fixpipe.source()) };
        let mut finished = Clock::default();
        self.raised.iter().filter(|(set, ..)| set & read != 0).for_each(|(_, _, known, _)| finished.join(known));
        finished
    }

    /// Returns a warning if only int8 padding is left unread, which CATLASS does and the manuals do not cover.
    pub fn fixpipe(&mut self, fixpipe: &Fixpipe, site: Site) -> Option<Box<Problem>> {
        if fixpipe.unit_flag != UnitFlag::Flip {
            return None;
        }
        let (read, mut warning) = (fractals(fixpipe.source()), None);
        self.raised.retain_mut(|(set, mmad, _, raised_at)| {
            *set &= !read;
            let same_tile = mmad.c == fixpipe.src.address && mmad.input == CubeInput::I8;
            if *set != 0
                && same_tile
                && mmad.m <= fixpipe.m.next_multiple_of(32)
                && mmad.n <= fixpipe.n.next_multiple_of(32)
            {
                let problem =
                    FaultKind::UnitFlag.because("Fixpipe leaves fractals of padding unread with their unit flags up");
                warning = Some(problem.at(*raised_at).at(site).help("use M_FIX and FIX_M events for int8_t"));
                *set = 0;
            }
            *set != 0
        });
        warning
    }

    /// Where the oldest flags that are still up were raised.
    pub fn raised_at(&self) -> Option<Site> {
        self.raised.first().map(|&(.., site)| site)
    }
}
