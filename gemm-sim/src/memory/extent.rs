//! One allocation: its addresses, its bytes, and which of those were written.
//!
//! One lock covers the last two, so a copy by the host or by an instruction is never seen half done. The bytes are
//! taken from the pool when they are first needed, so an estimate needs none for its tensors.

use std::io;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::pool::Block;
use super::{Memory, RangeSet};
use crate::Error;

#[derive(Debug)]
pub(crate) struct Extent {
    memory: Memory,
    pub range: Range<u64>,
    contents: RwLock<Contents>,
}

/// Without a block, nothing is written.
#[derive(Debug, Default)]
struct Contents {
    block: Option<Block>,
    written: RangeSet,
}

/// An allocation while it is locked for reading. Everything goes by device address.
pub(crate) struct View<'a> {
    start: u64,
    bytes: &'a [u8],
    pub written: &'a RangeSet,
}

/// The same for writing.
pub(crate) struct ViewMut<'a> {
    start: u64,
    bytes: &'a mut [u8],
    pub written: &'a mut RangeSet,
}

impl View<'_> {
    #[inline]
    pub fn read(&self, address: u64, into: &mut [u8]) {
        into.copy_from_slice(&self.bytes[(address - self.start) as usize..][..into.len()]);
    }

    /// A hint that these bytes are read next. They may lie outside the allocation.
    #[inline]
    pub fn expect(&self, address: u64, len: usize) {
        let rest = self.bytes.get((address - self.start) as usize..).unwrap_or_default();
        crate::values::moves::prefetch(&rest[..len.min(rest.len())]);
    }
}

impl ViewMut<'_> {
    #[inline]
    pub fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        &mut self.bytes[(address - self.start) as usize..][..len]
    }
}

impl Extent {
    pub(super) fn new(memory: Memory, range: Range<u64>) -> Self {
        Self { memory, range, contents: RwLock::default() }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Gives the allocation its bytes, unless it has them.
    pub fn back(&self) -> Result<(), Error> {
        if self.contents().block.is_some() {
            return Ok(());
        }
        let mut contents = self.contents_mut();
        if contents.block.is_none() {
            let action = format!("make room for {} bytes on the simulated device", self.size());
            contents.block = Some(self.memory.pool().take(self.size()).map_err(Error::io(action))?);
        }
        Ok(())
    }

    /// Where its bytes are in the pool's file, if it has any.
    pub fn file_offset(&self) -> Option<u64> {
        self.contents().block.as_ref().map(Block::offset)
    }

    /// The view has no bytes until the allocation is [backed](Self::back). `reader` must lock no other allocation.
    pub fn read<R>(&self, reader: impl FnOnce(&View<'_>) -> R) -> R {
        let (start, Contents { block, written }) = (self.range.start, &*self.contents());
        match block {
            Some(block) => block.lend(|bytes| reader(&View { start, bytes, written })),
            None => reader(&View { start, bytes: &[], written }),
        }
    }

    /// As [`read`](Self::read).
    pub fn write<R>(&self, writer: impl FnOnce(&mut ViewMut<'_>) -> R) -> R {
        let (start, Contents { block, written }) = (self.range.start, &mut *self.contents_mut());
        match block {
            Some(block) => block.lend_mut(|bytes| writer(&mut ViewMut { start, bytes, written })),
            None => writer(&mut ViewMut { start, bytes: &mut [], written }),
        }
    }

    pub(super) fn copy_in(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.fill(address..address + bytes.len() as u64, "write device memory", |block, range| {
            block.write(range.start, bytes)
        })
    }

    pub(super) fn zero(&self, addresses: Range<u64>) -> Result<(), Error> {
        self.fill(addresses, "clear device memory", Block::zero)
    }

    fn fill(
        &self,
        addresses: Range<u64>,
        action: &str,
        fill: impl FnOnce(&mut Block, Range<u64>) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.back()?;
        let (start, Contents { block, written }) = (self.range.start, &mut *self.contents_mut());
        if let Some(block) = block {
            fill(block, addresses.start - start..addresses.end - start).map_err(Error::io(action))?;
            written.insert(addresses);
        }
        Ok(())
    }

    fn contents(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn contents_mut(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.memory.release(self.range.start, self.size());
    }
}

/// The allocations of a launch, in order of address.
pub(crate) struct Extents(pub(super) Vec<Arc<Extent>>);

impl Extents {
    pub fn iter(&self) -> impl Iterator<Item = &Extent> {
        self.0.iter().map(Arc::as_ref)
    }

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
