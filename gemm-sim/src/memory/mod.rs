//! Global memory (GM). Every byte of an allocation is either written or dirty, and addresses never move.

mod mapping;
mod ranges;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

pub(crate) use mapping::{ADDRESSES, Mapping};
pub(crate) use ranges::RangeSet;

use crate::Error;

/// Unused addresses between allocations, so that an overrun does not land in a neighbour.
const GUARD: u64 = 1 << 20;

/// What the host sees of a byte that was never written: NaN in every float type.
const DIRTY_BYTE: u8 = 0xff;

/// The global memory of one simulated device. Clones share it.
#[derive(Clone, Debug)]
pub struct Memory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    mapping: Mapping,
    table: Mutex<Table>,
}

#[derive(Debug, Default)]
struct Table {
    /// Addresses in use, guards included.
    taken: RangeSet,
    live: BTreeMap<u64, Weak<Extent>>,
    bytes: u64,
    /// Searches start here, so that a freed address stays invalid for as long as possible.
    cursor: u64,
}

impl Memory {
    /// The most bytes that may be allocated at one time: 64 GiB, the HBM of the largest chip.
    pub const CAPACITY: u64 = 64 << 30;

    /// An empty memory.
    pub fn new() -> Result<Self, Error> {
        let mapping = Mapping::new().map_err(Error::io("reserve 256 GiB of address space for the simulated device"))?;
        Ok(Self(Arc::new(Shared { mapping, table: Mutex::default() })))
    }

    /// Allocates dirty bytes, at an address that is a multiple of 1 MiB. They cost RAM only once they are touched.
    pub fn allocate(&self, bytes: u64) -> Result<Allocation, Error> {
        let mut table = self.table();
        let full = Error::OutOfMemory { requested: bytes, available: Self::CAPACITY - table.bytes };
        if bytes > Self::CAPACITY - table.bytes {
            return Err(full);
        }
        let first = ADDRESSES.start + GUARD;
        let start = [table.cursor.max(first), first]
            .into_iter()
            .find_map(|from| table.taken.gaps(from..ADDRESSES.end).find(|gap| gap.end - gap.start >= footprint(bytes)))
            .ok_or(full)?
            .start;
        let extent = Arc::new(Extent { memory: self.clone(), range: start..start + bytes, written: RwLock::default() });
        table.cursor = start + footprint(bytes);
        table.taken.insert(start..start + footprint(bytes));
        table.live.insert(start, Arc::downgrade(&extent));
        table.bytes += bytes;
        Ok(Allocation(extent))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn mapping(&self) -> &Mapping {
        &self.0.mapping
    }

    /// The allocations that exist now. They live at least as long as the result.
    pub(crate) fn extents(&self) -> Extents {
        Extents(self.table().live.values().filter_map(Weak::upgrade).collect())
    }
}

fn footprint(bytes: u64) -> u64 {
    bytes.next_multiple_of(GUARD) + GUARD
}

#[derive(Debug)]
pub(crate) struct Extent {
    memory: Memory,
    pub range: Range<u64>,
    written: RwLock<RangeSet>,
}

impl Extent {
    pub fn written(&self) -> RwLockReadGuard<'_, RangeSet> {
        self.written.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn written_mut(&self) -> RwLockWriteGuard<'_, RangeSet> {
        self.written.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        let bytes = self.range.end - self.range.start;
        let addresses = self.range.start..self.range.start + footprint(bytes);
        // If this fails, the pages merely stay in RAM.
        let _ = self.memory.mapping().zero(addresses.clone());
        let mut table = self.memory.table();
        table.live.remove(&addresses.start);
        table.taken.remove(addresses);
        table.bytes -= bytes;
    }
}

/// The allocations of a launch, in order of address.
pub(crate) struct Extents(Vec<Arc<Extent>>);

impl Extents {
    /// The addresses of each allocation that shares a byte with `range`.
    pub fn touching(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let from = &self.0[self.0.partition_point(|extent| extent.range.end <= range.start)..];
        from.iter().map(|extent| extent.range.clone()).take_while(move |extent| extent.start < range.end)
    }

    /// The last allocation that starts at or below `address`.
    pub fn below(&self, address: u64) -> Option<&Extent> {
        self.0[..self.0.partition_point(|extent| extent.range.start <= address)].last().map(Arc::as_ref)
    }
}

/// A block of device memory, freed when it is dropped.
#[derive(Debug)]
pub struct Allocation(Arc<Extent>);

impl Allocation {
    /// The device address of the first byte, to pass in a slot or store in a table.
    pub fn address(&self) -> u64 {
        self.0.range.start
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.0.range.end - self.0.range.start
    }

    /// Copies `bytes` to the device.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let range = self.addresses(offset, bytes.len() as u64)?;
        let mut written = self.0.written_mut();
        self.0.memory.mapping().write(range.start, bytes);
        written.insert(range);
        Ok(())
    }

    /// Writes `len` zero bytes, which cost no RAM.
    pub fn zero(&self, offset: u64, len: u64) -> Result<(), Error> {
        let range = self.addresses(offset, len)?;
        let mut written = self.0.written_mut();
        self.0.memory.mapping().zero(range.clone()).map_err(Error::io("clear device memory"))?;
        written.insert(range);
        Ok(())
    }

    /// Copies from the device into `bytes`. Dirty bytes read as 0xff.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let range = self.addresses(offset, bytes.len() as u64)?;
        let index = |address: u64| (address - range.start) as usize;
        let mut at = range.start;
        for gap in self.0.written().gaps(range.clone()).chain(std::iter::once(range.end..range.end)) {
            self.0.memory.mapping().read(at, &mut bytes[index(at)..index(gap.start)]);
            bytes[index(gap.start)..index(gap.end)].fill(DIRTY_BYTE);
            at = gap.end;
        }
        Ok(())
    }

    /// The offset of the first byte of this range that neither the host nor a kernel has written.
    #[doc(hidden)]
    pub fn first_dirty(&self, offset: u64, len: u64) -> Result<Option<u64>, Error> {
        let range = self.addresses(offset, len)?;
        Ok(self.0.written().gaps(range).next().map(|gap| gap.start - self.address()))
    }

    /// Makes a range dirty again, as a workspace should be before each launch.
    #[doc(hidden)]
    pub fn make_dirty(&self, offset: u64, len: u64) -> Result<(), Error> {
        let range = self.addresses(offset, len)?;
        self.0.written_mut().remove(range);
        Ok(())
    }

    fn addresses(&self, offset: u64, len: u64) -> Result<Range<u64>, Error> {
        match offset.checked_add(len) {
            Some(end) if end <= self.size() => Ok(self.address() + offset..self.address() + end),
            _ => Err(Error::InvalidArgument(format!(
                "{len} bytes at offset {offset} do not fit in an allocation of {} bytes",
                self.size()
            ))),
        }
    }
}
