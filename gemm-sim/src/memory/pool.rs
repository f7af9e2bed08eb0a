//! The bytes of global memory: blocks of one sparse shared file, which costs RAM only where it is touched.
//!
//! The file and its mapping are as long as the blocks need, since a host may limit either. No two blocks share a byte,
//! and a block is written only through `&mut`, so threads cannot race on it. Kernels' processes only read the file.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{io, slice};

use memmap2::{MmapOptions, MmapRaw, RemapOptions};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::param::page_size;

use super::RangeSet;
use crate::host::limits;

#[derive(Debug)]
pub(crate) struct Pool {
    /// It never shrinks, because a kernel's process may have it mapped.
    file: File,
    layout: RwLock<Layout>,
}

/// The mapping covers every offset that is taken.
#[derive(Debug)]
struct Layout {
    map: MmapRaw,
    taken: RangeSet,
}

impl Layout {
    fn remap(&mut self, len: u64) -> io::Result<()> {
        let len = (len.max(self.taken.end()) as usize).max(page_size());
        if len == self.map.len() {
            return Ok(());
        }
        // SAFETY: a slice into the mapping lives only under the layout's read lock, which `&mut self` excludes.
        unsafe { self.map.remap(len, RemapOptions::new().may_move(true)) }.map_err(limits::blame_address_space)
    }
}

impl Pool {
    pub fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("ascend-gemm-gm", MemfdFlags::CLOEXEC)?);
        let map = MmapOptions::new().len(page_size()).map_raw(&file).map_err(limits::blame_address_space)?;
        Ok(Self { file, layout: RwLock::new(Layout { map, taken: RangeSet::default() }) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// A block of zeros, which starts on a page of its own.
    pub(super) fn take(self: &Arc<Self>, len: u64) -> io::Result<Block> {
        let (mut layout, size) = (self.layout_mut(), len.max(1).next_multiple_of(page_size() as u64));
        let gap = layout.taken.gaps(0..u64::MAX).find(|gap| gap.end - gap.start >= size);
        let start = gap.ok_or(io::ErrorKind::OutOfMemory)?.start;
        if start + size > self.file.metadata()?.len() {
            limits::allow_file(start + size)?;
            self.file.set_len(start + size)?;
        }
        layout.remap(start + size)?;
        layout.taken.insert(start..start + size);
        Ok(Block { pool: self.clone(), pages: start..start + size, len: len as usize })
    }

    fn layout(&self) -> RwLockReadGuard<'_, Layout> {
        self.layout.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn layout_mut(&self) -> RwLockWriteGuard<'_, Layout> {
        self.layout.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The only way to its part of the file. While it lends its bytes, the borrower must use no other block.
#[derive(Debug)]
pub(super) struct Block {
    pool: Arc<Pool>,
    pages: Range<u64>,
    len: usize,
}

impl Block {
    /// Where it starts in the file.
    pub fn offset(&self) -> u64 {
        self.pages.start
    }

    pub fn lend<R>(&self, borrower: impl FnOnce(&[u8]) -> R) -> R {
        let layout = self.pool.layout();
        // SAFETY: the block lies in the file and in the mapping, which the lock holds still; `&self` excludes writers.
        borrower(unsafe { slice::from_raw_parts(layout.map.as_ptr().add(self.offset() as usize), self.len) })
    }

    pub fn lend_mut<R>(&mut self, borrower: impl FnOnce(&mut [u8]) -> R) -> R {
        let layout = self.pool.layout();
        // SAFETY: as in `lend`, and `&mut self` excludes readers too.
        borrower(unsafe { slice::from_raw_parts_mut(layout.map.as_mut_ptr().add(self.offset() as usize), self.len) })
    }

    /// Through the file, which spares each new page a fault and a clearing.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        assert!(offset + bytes.len() as u64 <= self.len as u64);
        self.pool.file.write_all_at(bytes, self.offset() + offset)
    }

    /// Makes a range of the block read as zeros, and gives its whole pages back to the system.
    pub fn zero(&mut self, range: Range<u64>) -> io::Result<()> {
        assert!(range.end <= self.pages.end - self.pages.start);
        if range.is_empty() {
            return Ok(());
        }
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(fallocate(&self.pool.file, mode, self.offset() + range.start, range.end - range.start)?)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // If either call fails, the pages merely stay in RAM or mapped.
        let _ = self.zero(0..self.pages.end - self.pages.start);
        let mut layout = self.pool.layout_mut();
        layout.taken.remove(self.pages.clone());
        let _ = layout.remap(0);
    }
}
