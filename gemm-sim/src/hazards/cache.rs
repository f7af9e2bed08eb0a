//! One core's scalar cache. A line shows GM as it was when it was fetched. SetValue changes only the line, and all of
//! the line goes back to GM when it is cleaned, or when the kernel ends.

use std::collections::HashMap;

use super::pipes::Knowledge;
use super::{GlobalRaces, Touch};
use crate::Region;
use crate::hardware::SCALAR_CACHE_LINE;
use crate::instructions::Use;
use crate::report::Checked;

/// The tick of an access that has not left the cache, which no clock reaches.
pub(super) const IN_CACHE: u64 = u64::MAX;

#[derive(Default)]
struct Line {
    /// What had finished when the line was last dropped, or fetched by a store.
    fetched: Knowledge,
    present: bool,
    /// The line's own claim on GM, and then its stores.
    held: Vec<Touch>,
}

#[derive(Default)]
pub(super) struct ScalarCache {
    lines: HashMap<u64, Line>,
    /// What had finished when the whole cache was last dropped.
    dropped: Knowledge,
}

impl ScalarCache {
    fn line(&mut self, address: u64) -> &mut Line {
        let absent = || Line { fetched: self.dropped.clone(), ..Line::default() };
        self.lines.entry(address / SCALAR_CACHE_LINE).or_insert_with(absent)
    }

    /// A read sees only what had been written when its line was last dropped.
    pub fn read(&mut self, core: usize, touch: Touch, global: &mut GlobalRaces) -> Checked {
        let line = self.line(touch.region.start);
        line.present = true;
        global.access(core, touch, &line.fetched.clock, &line.fetched.remote)
    }

    pub fn write(&mut self, core: usize, touch: Touch, now: &Knowledge, global: &mut GlobalRaces) -> Checked {
        let line = self.line(touch.region.start);
        if !std::mem::replace(&mut line.present, true) {
            line.fetched = now.clone();
        }
        let touch = Touch { tick: IN_CACHE, ..touch };
        global.access(core, touch, &now.clock, &now.remote)?;
        if line.held.is_empty() {
            // Writing the line back undoes any other write since it was fetched, so it races as a long read would.
            let region = Region::contiguous(touch.region.start & !(SCALAR_CACHE_LINE - 1), SCALAR_CACHE_LINE);
            let claim = Touch { region, usage: Use::Read, ..touch };
            global.access(core, claim, &line.fetched.clock, &line.fetched.remote)?;
            line.held.push(claim);
        }
        line.held.retain(|held| (held.region, held.usage) != (touch.region, touch.usage));
        line.held.push(touch);
        Ok(())
    }

    /// Writes back and drops the line that holds an address, or every line. That ends at `tick` of the scalar pipe.
    pub fn clean(&mut self, core: usize, address: Option<u64>, tick: u64, now: Knowledge, global: &mut GlobalRaces) {
        let mut write_back =
            |line: Line| line.held.into_iter().for_each(|held| global.amend(core, Touch { tick, ..held }));
        match address {
            Some(address) => {
                write_back(std::mem::replace(self.line(address), Line { fetched: now, ..Line::default() }))
            }
            None => {
                self.lines.drain().for_each(|(_, line)| write_back(line));
                self.dropped = now;
            }
        }
    }
}
