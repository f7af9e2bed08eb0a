//! Races in GM, between cores and between the pipes of one core.
//!
//! An access is compared only with those that overlap it and could race with it. A write drops the accesses that it
//! covers, since whatever races with those races with the write too. So does a repeated access its earlier self.

use std::collections::BTreeMap;

use super::cache::IN_CACHE;
use super::{Clock, Remote, Touch, race};
use crate::hardware::{Pipe, Space};
use crate::instructions::Use;
use crate::memory::Extents;
use crate::region_map::RegionMap;
use crate::report::{Checked, Problem};
use crate::stream::Topology;
use crate::{FaultKind, Launch};

/// The last access to one region by each core and pipe.
type Accesses = BTreeMap<(usize, u8), Touch>;

/// One allocation's accesses.
#[derive(Default)]
struct History {
    /// Most allocations are only ever read, so reads wait here, with their cores, until the first write.
    unfiled: Vec<(usize, Touch)>,
    /// By [`Use`].
    filed: [RegionMap<Accesses>; 3],
}

pub(crate) struct GlobalRaces {
    topology: Topology,
    /// By the allocation's first address, with its end. An allocation that is missing cannot be written.
    allocations: BTreeMap<u64, (u64, History)>,
    compared: u64,
}

impl History {
    fn file(&mut self, core: usize, touch: Touch) {
        if touch.usage == Use::Write {
            self.filed.iter_mut().for_each(|accesses| accesses.remove_within(touch.region));
        }
        self.filed[touch.usage as usize].entry(touch.region).insert((core, touch.pipe as u8), touch);
    }
}

impl GlobalRaces {
    pub fn new(launch: &Launch<'_>, extents: &Extents, topology: Topology) -> Self {
        let ranges: Vec<_> = match launch.writable {
            Some(outputs) => outputs.iter().flat_map(|output| extents.touching(output.start..output.end())).collect(),
            None => extents.touching(0..u64::MAX).collect(),
        };
        let allocations = ranges.into_iter().map(|range| (range.start, (range.end, History::default()))).collect();
        Self { topology, allocations, compared: 0 }
    }

    /// The regions and accesses that were looked at so far.
    pub fn compared(&self) -> u64 {
        let filed = self.allocations.values().flat_map(|(_, history)| &history.filed);
        self.compared + filed.map(RegionMap::compared).sum::<u64>()
    }

    /// Gives an access that was recorded a new tick.
    pub(super) fn amend(&mut self, core: usize, touch: Touch) {
        let found = self.allocations.range_mut(..=touch.region.start).next_back();
        if let Some((_, (_, history))) = found.filter(|(_, (end, _))| touch.region.start < *end) {
            history.filed[touch.usage as usize].entry(touch.region).insert((core, touch.pipe as u8), touch);
        }
    }

    /// Checks an access against those that the core's own and remote clocks do not cover, and records it.
    pub(super) fn access(&mut self, core: usize, touch: Touch, known: &Clock, remote: &Remote) -> Checked {
        let found = self.allocations.range_mut(..=touch.region.start).next_back();
        let Some((_, (_, history))) = found.filter(|(_, (end, _))| touch.region.start < *end) else { return Ok(()) };
        if touch.usage == Use::Read && history.filed.iter().all(RegionMap::is_empty) {
            history.unfiled.push((core, touch));
            return Ok(());
        }
        std::mem::take(&mut history.unfiled).into_iter().for_each(|(core, read)| history.file(core, read));
        // Reads commute with each other, and so do adds.
        let conflicts = |usage: &Use| *usage == Use::Write || *usage != touch.usage;
        for usage in [Use::Write, Use::Add, Use::Read].into_iter().filter(conflicts) {
            let overlapping = history.filed[usage as usize].overlapping(touch.region);
            for (&(other, _), earlier) in overlapping.into_iter().flat_map(|(_, accesses)| accesses) {
                self.compared += 1;
                let finished = if other == core { known[earlier.pipe] } else { remote.clock(other)[earlier.pipe] };
                let own_scalar = other == core && earlier.pipe == Pipe::S && touch.pipe == Pipe::S;
                if earlier.tick > finished && !own_scalar {
                    return Err(report(&self.topology, (other, earlier), (core, &touch)));
                }
            }
        }
        history.file(core, touch);
        Ok(())
    }
}

fn report(topology: &Topology, (other, earlier): (usize, &Touch), (core, later): (usize, &Touch)) -> Box<Problem> {
    let mut problem = race(Space::Gm, earlier, later);
    problem.sites[0].1 += &format!(", on {}", topology.core(other));
    if let Some(index) = [earlier, later].iter().position(|touch| (touch.tick, touch.usage) == (IN_CACHE, Use::Read)) {
        problem.message =
            "SetValue writes a whole 64-byte line of GM back, which can undo another write to that line".into();
        let (line, core) = ([earlier, later][index].region, topology.core([other, core][index]));
        problem.sites[index].1 = format!("SetValue holds the line at GM {line}, on {core}");
        return problem.help("give each writer lines of its own, or store from UB with DataCopyPad");
    }
    if earlier.tick == IN_CACHE {
        return problem
            .help("SetValue only writes the core's cache: call DataCacheCleanAndInvalid after it, then synchronise");
    }
    if later.name == "GetValue" {
        problem.kind = FaultKind::StaleRead;
        problem.message = "GetValue reads GM through a cache that may not show a write made during this launch".into();
        let poll = if other == core { "" } else { "; a loop that polls for the write is not modelled" };
        return problem.help(format!("wait for the write, then call DataCacheCleanAndInvalid, then read{poll}"));
    }
    if other == core {
        return problem;
    }
    if let ("ReadGmByPassDCache", "WriteGmByPassDCache") | ("WriteGmByPassDCache", "ReadGmByPassDCache") =
        (earlier.name, later.name)
    {
        problem.kind = FaultKind::NotModelled;
        problem.message = "the simulator does not model one core polling for another's WriteGmByPassDCache".into();
        return problem.help("if the read is not a poll, it races with the write: put SyncAll between them");
    }
    let pipe = if earlier.pipe == Pipe::S { Pipe::Mte3 } else { earlier.pipe };
    problem.help(format!(
        "put CrossCoreSetFlag<mode, PIPE_{pipe}>(id) after the first, and CrossCoreWaitFlag(id) before the second; \
         a flag covers only the pipe that it names"
    ))
}
