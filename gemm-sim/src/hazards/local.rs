//! Races in one core's on-chip memories.
//!
//! Each pipe's reads and writes of each memory are listed in order of tick. A new access looks back only as far as the
//! first entry that it knows to have finished, which in a pipelined kernel is a buffer's worth.

use std::collections::HashSet;

use super::{Clock, Touch, race};
use crate::Region;
use crate::arch::Arch;
use crate::hardware::{Pipe, Space};
use crate::instructions::Use;
use crate::report::Checked;

/// Ways in which the hardware orders accesses to L0 without events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Interlock {
    pub unit_flag: bool,
    pub large_mmad: bool,
    /// A LoadData from L1. The manual asks for no barrier between two, and CATLASS's int8 loads overwrite each other's
    /// padding.
    pub load: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The region's bounds, for a quick first test.
    span: (u32, u32),
    interlock: Interlock,
    touch: Touch,
}

impl Entry {
    #[inline]
    pub fn new(touch: Touch, interlock: Interlock) -> Self {
        Self { span: (touch.region.start as u32, touch.region.end() as u32), interlock, touch }
    }
}

/// One pipe's reads or writes of one memory.
#[derive(Default)]
pub(super) struct History {
    entries: Vec<Entry>,
    /// The length after the last compaction.
    distinct: usize,
}

impl History {
    /// The last access after the tick `known` that shares a byte with a region.
    #[inline]
    pub fn unfinished(&self, known: u64, region: &Region) -> Option<&Touch> {
        let recent = self.entries.iter().rev().map(|entry| &entry.touch).take_while(|touch| touch.tick > known);
        recent.into_iter().find(|touch| touch.region.overlap(region).is_some())
    }

    #[inline]
    pub fn push(&mut self, entry: Entry, known_to_all: u64) {
        self.entries.push(entry);
        if self.entries.len() >= 2 * self.distinct + 64 {
            self.compact(known_to_all);
        }
    }

    /// Drops what has surely finished, and all but the last of each repeated access: whatever races with an earlier
    /// one races with the last too.
    fn compact(&mut self, known_to_all: u64) {
        let mut seen = HashSet::with_capacity(self.entries.len());
        self.entries.reverse();
        self.entries.retain(|entry| {
            let Region { row_bytes, stride, .. } = entry.touch.region;
            let key =
                u128::from(entry.span.0) << 96 | u128::from(entry.span.1) << 64 | u128::from(row_bytes << 32 | stride);
            entry.touch.tick > known_to_all && seen.insert((key, entry.interlock))
        });
        self.entries.reverse();
        self.distinct = self.entries.len();
    }
}

pub(super) struct LocalRaces {
    arch: &'static Arch,
    /// By memory, pipe, and whether it wrote.
    histories: [[[History; 2]; 7]; Space::ON_CHIP.len()],
    /// The compiler is assumed to order vector instructions among themselves, and all after scalar accesses.
    auto_sync: bool,
}

impl LocalRaces {
    pub fn new(arch: &'static Arch, auto_sync: bool) -> Self {
        Self { arch, histories: Default::default(), auto_sync }
    }

    /// Checks an access against those that `known` does not cover.
    #[inline]
    pub fn check(&self, space: Space, touch: &Touch, interlock: Interlock, known: &Clock) -> Checked {
        let (start, end) = (touch.region.start as u32, touch.region.end() as u32);
        for &pipe in self.arch.memory(space).pipes {
            let pipes = [pipe, touch.pipe];
            let in_order = pipes == [Pipe::V; 2] && (self.auto_sync || self.arch.sync.orders_vectors);
            if pipes == [Pipe::S; 2] || in_order || (self.auto_sync && pipe == Pipe::S) {
                continue;
            }
            for history in &self.histories[space as usize][pipe as usize][usize::from(touch.usage == Use::Read)..] {
                for earlier in history.entries.iter().rev().take_while(|entry| entry.touch.tick > known[pipe]) {
                    if earlier.span.0 >= end || start >= earlier.span.1 {
                        continue;
                    }
                    let interlocked = if pipe == touch.pipe {
                        (earlier.interlock.large_mmad && interlock.large_mmad && earlier.span.0 == start)
                            || (earlier.interlock.load && interlock.load)
                    } else {
                        earlier.interlock.unit_flag && interlock.unit_flag
                    };
                    let itself = pipe == touch.pipe && earlier.touch.tick == touch.tick;
                    if !interlocked && !itself && earlier.touch.region.overlap(&touch.region).is_some() {
                        return Err(race(space, &earlier.touch, touch));
                    }
                }
            }
        }
        Ok(())
    }

    /// `known_to_all` is the last tick of the access's pipe that every later instruction will know of.
    #[inline]
    pub fn record(&mut self, space: Space, touch: Touch, interlock: Interlock, known_to_all: u64) {
        let entry = Entry::new(touch, interlock);
        self.histories[space as usize][touch.pipe as usize][usize::from(touch.usage != Use::Read)]
            .push(entry, known_to_all);
    }

    /// Forgets the Mmads whose fractals a Fixpipe has taken by their unit flags: they have finished.
    pub fn retire_mmads(&mut self, drained: &Region) {
        let writes = &mut self.histories[Space::L0C as usize][Pipe::M as usize][1].entries;
        writes.retain(|entry| !entry.interlock.unit_flag || entry.touch.region.overlap(drained).is_none());
    }
}
