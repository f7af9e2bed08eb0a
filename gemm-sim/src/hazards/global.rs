//! Races in GM, between cores and between the pipes of one core.
//!
//! Accesses are filed under each page that they touch. A write drops the accesses that it covers, since whatever
//! races with those races with the write too.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Clock, Remote, Touch, race};
use crate::hardware::{Pipe, Space};
use crate::report::{Checked, Problem};
use crate::stream::{Topology, Use};
use crate::{FaultKind, Launch, Region};

const PAGE_BITS: u32 = 18;

struct Entry {
    core: usize,
    touch: Touch,
}

#[derive(Default)]
struct Page {
    reads: Vec<Rc<Entry>>,
    writes: Vec<Rc<Entry>>,
}

/// One allocation's accesses.
#[derive(Default)]
struct History {
    /// Most allocations are only ever read, so reads wait here until the first write.
    unfiled: Vec<Entry>,
    pages: HashMap<u64, Page>,
}

pub(crate) struct GlobalRaces {
    topology: Topology,
    /// By the allocation's first address, with its end. An allocation that is missing cannot be written.
    allocations: BTreeMap<u64, (u64, History)>,
}

fn pages(region: Region) -> impl Iterator<Item = u64> {
    let sparse = region.rows > 1 && region.stride >> PAGE_BITS > 0;
    let runs = if sparse { region } else { Region::contiguous(region.start, region.end() - region.start) };
    (0..runs.rows).map(move |row| runs.row(row)).flat_map(|row| row.start >> PAGE_BITS..=(row.end - 1) >> PAGE_BITS)
}

impl History {
    fn file(&mut self, entry: Entry) {
        let entry = Rc::new(entry);
        let Touch { region, usage, pipe, .. } = entry.touch;
        for page in pages(region) {
            let page = self.pages.entry(page).or_default();
            if usage == Use::Write {
                page.reads.retain(|old| !region.contains(&old.touch.region));
                page.writes.retain(|old| !region.contains(&old.touch.region));
            }
            let list = if usage == Use::Read { &mut page.reads } else { &mut page.writes };
            // A repeated access replaces its earlier self. Looking only a little way back keeps this cheap.
            let same = |old: &&mut Rc<Entry>| {
                (old.core, old.touch.pipe, old.touch.usage, old.touch.region) == (entry.core, pipe, usage, region)
            };
            match list.iter_mut().rev().take(16).find(same) {
                Some(old) => *old = entry.clone(),
                None => list.push(entry.clone()),
            }
        }
    }
}

impl GlobalRaces {
    pub fn new(launch: &Launch<'_>, topology: Topology) -> Self {
        let extents = launch.memory.extents();
        let ranges: Vec<_> = match launch.writable {
            Some(outputs) => outputs.iter().flat_map(|output| extents.touching(output.start..output.end())).collect(),
            None => extents.touching(0..u64::MAX).collect(),
        };
        let allocations = ranges.into_iter().map(|range| (range.start, (range.end, History::default()))).collect();
        Self { topology, allocations }
    }

    /// Checks an access against those that the core's own and remote clocks do not cover, and records it.
    pub(super) fn access(&mut self, core: usize, touch: Touch, known: &Clock, remote: &Remote) -> Checked {
        let found = self.allocations.range_mut(..=touch.region.start).next_back();
        let Some((_, (_, history))) = found.filter(|(_, (end, _))| touch.region.start < *end) else { return Ok(()) };
        if touch.usage == Use::Read && history.pages.is_empty() {
            history.unfiled.push(Entry { core, touch });
            return Ok(());
        }
        std::mem::take(&mut history.unfiled).into_iter().for_each(|entry| history.file(entry));
        for page in pages(touch.region).filter_map(|page| history.pages.get(&page)) {
            let reads = if touch.usage == Use::Read { &[][..] } else { &page.reads };
            for earlier in page.writes.iter().chain(reads) {
                let Touch { pipe, tick, usage, region, .. } = earlier.touch;
                let finished =
                    tick <= if earlier.core == core { known[pipe] } else { remote.clock(earlier.core)[pipe] };
                if !finished && (usage, touch.usage) != (Use::Add, Use::Add) && region.overlap(&touch.region).is_some()
                {
                    return Err(report(&self.topology, earlier, core, &touch));
                }
            }
        }
        history.file(Entry { core, touch });
        Ok(())
    }
}

fn report(topology: &Topology, earlier: &Entry, core: usize, later: &Touch) -> Box<Problem> {
    let mut problem = race(Space::Gm, &earlier.touch, later);
    problem.sites[0].1 += &format!(", on {}", topology.core(earlier.core));
    if later.pipe == Pipe::S {
        problem.kind = FaultKind::StaleRead;
        problem.message = "GetValue reads GM through a cache that may not show a write made during this launch".into();
        return problem.help("wait for the write, then call DataCacheCleanAndInvalid, then read");
    }
    if earlier.core == core {
        return problem;
    }
    let pipe = earlier.touch.pipe;
    problem.help(format!(
        "put CrossCoreSetFlag<mode, PIPE_{pipe}>(id) after the first, and CrossCoreWaitFlag(id) before the second; \
         a flag covers only the pipe that it names"
    ))
}
