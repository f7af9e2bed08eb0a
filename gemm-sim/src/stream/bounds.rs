//! Every instruction's accesses lie inside their memory or inside one allocation, and its writes to GM inside the
//! caller's outputs, if it names any.

use crate::arch::Arch;
use crate::hardware::Space;
use crate::instructions::{Access, Op, Use};
use crate::memory::Extents;
use crate::region_map::RegionMap;
use crate::report::Checked;
use crate::{FaultKind, Launch, Region};

pub(super) struct Bounds {
    arch: &'static Arch,
    pub extents: Extents,
    writable: Option<RegionMap<()>>,
}

impl Bounds {
    pub fn new(launch: &Launch<'_>, extents: Extents) -> Self {
        let index = |regions: &[Region]| {
            let mut map = RegionMap::default();
            for &region in regions {
                map.entry(region);
            }
            map
        };
        Self { arch: launch.soc.arch(), extents, writable: launch.writable.map(index) }
    }

    /// The outputs that were looked at so far.
    pub fn compared(&self) -> u64 {
        self.writable.as_ref().map_or(0, RegionMap::compared)
    }

    #[inline]
    pub fn check(&self, op: &Op) -> Checked {
        let mut result = Ok(());
        op.accesses(|access| {
            if result.is_ok()
                && (access.space == Space::Gm || access.region.end() > self.arch.memory(access.space).bytes)
            {
                result = self.check_access(op, access);
            }
        });
        result
    }

    fn check_access(&self, op: &Op, Access { space, region, usage }: Access) -> Checked {
        let verb = if usage == Use::Read { "reads" } else { "writes" };
        let fail =
            |why: String| Err(FaultKind::OutOfBounds.because(format!("{} {verb} {space} {region}, {why}", op.name())));
        if space != Space::Gm {
            return fail(format!("but {space} ends at {:#x}", self.arch.memory(space).bytes));
        }
        let Some(extent) = self.extents.below(region.start) else {
            return fail("which is in no allocation".into());
        };
        let (base, size) = (extent.range.start, extent.range.end - extent.range.start);
        if region.end() > extent.range.end {
            let excess = region.end() - extent.range.end;
            return fail(format!("which ends {excess} bytes past the allocation of {size} bytes at {base:#x}"));
        }
        match self.writable.as_ref().filter(|_| usage != Use::Read).and_then(|outputs| first_stray(outputs, region)) {
            Some(stray) => fail(format!("but byte {} of the allocation at {base:#x} is in no output", stray - base)),
            None => Ok(()),
        }
    }
}

/// The first byte of `region` that no output holds.
fn first_stray(outputs: &RegionMap<()>, region: Region) -> Option<u64> {
    let around = |address| outputs.overlapping(Region::contiguous(address, 1)).into_iter().map(|(output, ())| output);
    if around(region.start).any(|output| output.contains(&region)) {
        return None;
    }
    region.row_ranges().find_map(|row| {
        let mut at = row.start;
        while at < row.end {
            match around(at).find_map(|output| output.row_at(at)) {
                Some(held) => at = held.end,
                None => return Some(at),
            }
        }
        None
    })
}
