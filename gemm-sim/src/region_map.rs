//! Values by region. Finding the regions that overlap another costs about as much as its rows and the answer, however
//! many the map holds.
//!
//! Regions of one stride and of about one size form a class. It is laid out as the matrix that they are tiles of: by
//! band of rows, then by the column at which each starts.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Region;

/// Band and column, then the region's start, rows and row bytes to tell it from others.
type Place = [u64; 5];

/// The sizes are upper bounds, and less than twice the true ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// Single rows all lie in one row of the greatest length.
    stride: u64,
    rows: u64,
    row_bytes: u64,
}

impl Class {
    fn of(region: Region) -> Self {
        let round = |size: u64| size.checked_next_power_of_two().unwrap_or(u64::MAX);
        let stride = if region.rows == 1 { u64::MAX } else { region.stride };
        Self { stride, rows: round(region.rows), row_bytes: round(region.row_bytes).min(stride) }
    }

    fn band(self, address: u64) -> u64 {
        address / self.stride / self.rows
    }

    fn place(self, region: Region) -> Place {
        [self.band(region.start), region.start % self.stride, region.start, region.rows, region.row_bytes]
    }

    /// Where the members that overlap `region` can be. Its rows must share their columns: one row, or this stride.
    fn near(self, region: Region) -> impl Iterator<Item = RangeInclusive<Place>> {
        let (reach, column) = (self.row_bytes - 1, region.start % self.stride);
        let lowest = region.start.saturating_sub((self.rows - 1).saturating_mul(self.stride).saturating_add(reach));
        let width = reach.saturating_add(region.row_bytes).min(self.stride);
        let first = if column >= reach { column - reach } else { self.stride - (reach - column) };
        // Columns wrap round at the stride.
        let unwrapped = width.min(self.stride - first);
        let columns = [first..first + unwrapped, 0..width - unwrapped];
        (self.band(lowest)..=self.band(region.end() - 1)).flat_map(move |band| {
            let runs = columns.clone().into_iter().filter(|run| !run.is_empty());
            runs.map(move |run| [band, run.start, 0, 0, 0]..=[band, run.end - 1, u64::MAX, u64::MAX, u64::MAX])
        })
    }
}

pub(crate) struct RegionMap<T> {
    classes: BTreeMap<Class, BTreeMap<Place, (Region, T)>>,
    compared: Cell<u64>,
}

impl<T> Default for RegionMap<T> {
    fn default() -> Self {
        Self { classes: BTreeMap::new(), compared: Cell::new(0) }
    }
}

impl<T> RegionMap<T> {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// How many regions all searches so far have had to look at.
    pub fn compared(&self) -> u64 {
        self.compared.get()
    }

    /// The value of this very region.
    pub fn entry(&mut self, region: Region) -> &mut T
    where
        T: Default,
    {
        let class = Class::of(region);
        &mut self.classes.entry(class).or_default().entry(class.place(region)).or_insert((region, T::default())).1
    }

    /// Removes the regions that lie wholly in `cover`.
    pub fn remove_within(&mut self, cover: Region) {
        let overlapping = self.overlapping(cover).into_iter().map(|&(region, _)| region);
        for region in overlapping.filter(|region| cover.contains(region)).collect::<Vec<_>>() {
            let class = Class::of(region);
            if let Some(members) = self.classes.get_mut(&class)
                && members.remove(&class.place(region)).is_some()
                && members.is_empty()
            {
                self.classes.remove(&class);
            }
        }
    }

    /// Each region that shares a byte with `region`, once.
    pub fn overlapping(&self, region: Region) -> Vec<&(Region, T)> {
        let mut found = Vec::new();
        if region.is_empty() {
            return found;
        }
        for (&class, members) in &self.classes {
            let near = |part| class.near(part).flat_map(|places| members.range(places)).map(|(_, member)| member);
            if region.rows == 1 || region.stride == class.stride {
                found.extend(near(region));
                continue;
            }
            // Between the rows there are mostly few members. If there are many, going row by row is quicker.
            let (before, rows) = (found.len(), region.rows as usize);
            let ends = [region.start, region.end() - 1];
            let is_short = class.band(ends[1]) - class.band(ends[0]) <= region.rows;
            if is_short {
                found.extend(near(Region::contiguous(region.start, region.end() - region.start)).take(rows));
            }
            if !is_short || found.len() - before == rows {
                found.truncate(before);
                let rows = region.row_ranges().map(|row| Region::contiguous(row.start, row.end - row.start));
                let distinct: BTreeMap<_, _> = rows.flat_map(near).map(|each| (class.place(each.0), each)).collect();
                found.extend(distinct.into_values());
            }
        }
        self.compared.set(self.compared.get() + found.len() as u64);
        found.retain(|(member, _)| member.overlap(&region).is_some());
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut map, mut list) = (RegionMap::<()>::default(), Vec::new());
        let sorted = |mut regions: Vec<Region>| {
            regions.sort_by_key(|region| (region.start, region.rows, region.row_bytes, region.stride));
            regions
        };
        for _ in 0..4000 {
            let stride = [0, 7, 16, 40, 300][rng.usize(..5)];
            let region = Region::strided(rng.u64(0..1500), rng.u64(1..24), rng.u64(1..12), stride);
            let expected = list.iter().copied().filter(|other: &Region| other.overlap(&region).is_some()).collect();
            let found = map.overlapping(region).into_iter().map(|&(region, ())| region).collect();
            assert_eq!(sorted(found), sorted(expected), "{region}");
            if rng.bool() {
                map.remove_within(region);
                list.retain(|other| !region.contains(other));
            } else if !list.contains(&region) {
                map.entry(region);
                list.push(region);
            }
        }
    }

    #[test]
    fn a_search_among_narrow_tiles_looks_only_at_its_neighbours() {
        const PITCH: u64 = 64 * 10_000;
        let mut map = RegionMap::<()>::default();
        for column in (0..PITCH).step_by(64) {
            map.entry(Region::strided(column, 64, 16, PITCH));
            map.entry(Region::contiguous(17 * PITCH + column, 64));
        }
        assert_eq!(map.overlapping(Region::strided(6400, 64, 20, PITCH)).len(), 2);
        assert_eq!(map.overlapping(Region::strided(PITCH + 6400, 64, 10, 2 * PITCH)).len(), 2);
        assert!(map.compared() <= 8, "{}", map.compared());
    }

    #[test]
    fn regions_may_reach_the_end_of_the_addresses() {
        let mut map = RegionMap::<()>::default();
        for region in [Region::contiguous(0, u64::MAX), Region::strided(0, 8, u64::MAX, 16), Region::contiguous(4, 0)] {
            map.entry(region);
        }
        assert_eq!([1 << 44, (1 << 44) + 8].map(|at| map.overlapping(Region::contiguous(at, 8)).len()), [2, 1]);
    }
}
