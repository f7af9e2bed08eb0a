//! Global memory (GM). Every byte of an allocation is either written or dirty, and addresses never move.

mod extent;
mod pool;
mod ranges;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub(crate) use extent::{Extent, Extents, View, ViewMut};
use pool::Pool;
pub(crate) use ranges::RangeSet;

use crate::Error;

/// The device addresses that exist.
pub(crate) const ADDRESSES: Range<u64> = 0x1240_0000_0000..0x1280_0000_0000;

/// Unused addresses between allocations, so that an overrun does not land in a neighbour.
const GUARD: u64 = 1 << 20;

/// What the host sees of a byte that was never written: NaN in every float type.
const DIRTY_BYTE: u8 = 0xff;

/// The global memory of one simulated device. Clones share it.
///
/// Threads may copy and launch at once. Where they touch the same bytes, whole copies and instructions take effect in
/// some order, and no race is reported.
#[derive(Clone, Debug)]
pub struct Memory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    pool: Arc<Pool>,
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
        let pool = Pool::new().map_err(Error::io("create the simulated device's memory"))?;
        Ok(Self(Arc::new(Shared { pool: Arc::new(pool), table: Mutex::default() })))
    }

    /// Allocates dirty bytes, at an address that is a multiple of 1 MiB. They cost RAM only once they are touched.
    ///
    /// They count against the host's limits on address space and file size from the first write, or from the first
    /// launch that computes values. That call fails if they do not fit.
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
        let extent = Arc::new(Extent::new(self.clone(), start..start + bytes));
        table.cursor = start + footprint(bytes);
        table.taken.insert(start..start + footprint(bytes));
        table.live.insert(start, Arc::downgrade(&extent));
        table.bytes += bytes;
        Ok(Allocation(extent))
    }

    fn release(&self, start: u64, bytes: u64) {
        let mut table = self.table();
        table.live.remove(&start);
        table.taken.remove(start..start + footprint(bytes));
        table.bytes -= bytes;
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }

    /// The allocations that exist now. They live at least as long as the result.
    pub(crate) fn extents(&self) -> Extents {
        Extents(self.table().live.values().filter_map(Weak::upgrade).collect())
    }
}

fn footprint(bytes: u64) -> u64 {
    bytes.next_multiple_of(GUARD) + GUARD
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
        self.0.size()
    }

    /// Copies `bytes` to the device.
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.0.copy_in(self.addresses(offset, bytes.len() as u64)?.start, bytes)
    }

    /// Writes `len` zero bytes, which cost no RAM.
    pub fn zero(&self, offset: u64, len: u64) -> Result<(), Error> {
        self.0.zero(self.addresses(offset, len)?)
    }

    /// Copies from the device into `bytes`. Dirty bytes read as 0xff.
    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let range = self.addresses(offset, bytes.len() as u64)?;
        let index = |address: u64| (address - range.start) as usize;
        self.0.read(|view| {
            let mut at = range.start;
            for gap in view.written.gaps(range.clone()).chain(std::iter::once(range.end..range.end)) {
                if at < gap.start {
                    view.read(at, &mut bytes[index(at)..index(gap.start)]);
                }
                bytes[index(gap.start)..index(gap.end)].fill(DIRTY_BYTE);
                at = gap.end;
            }
        });
        Ok(())
    }

    /// The offset of the first byte of this range that neither the host nor a kernel has written.
    #[doc(hidden)]
    pub fn first_dirty(&self, offset: u64, len: u64) -> Result<Option<u64>, Error> {
        let range = self.addresses(offset, len)?;
        Ok(self.0.read(|view| view.written.gaps(range).next()).map(|gap| gap.start - self.address()))
    }

    /// Makes a range dirty again, as a workspace should be before each launch.
    #[doc(hidden)]
    pub fn make_dirty(&self, offset: u64, len: u64) -> Result<(), Error> {
        let range = self.addresses(offset, len)?;
        self.0.write(|view| view.written.remove(range));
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
