//! The bytes of global memory: one sparse shared file, which costs RAM only where it is touched.
//!
//! The bytes are reached by copying alone and never by reference, because threads and the kernel's process share them.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

use memmap2::{MmapOptions, MmapRaw};

/// The device addresses that exist. The kernel's process maps the file at the same addresses.
pub(crate) const ADDRESSES: Range<u64> = 0x1240_0000_0000..0x1280_0000_0000;

#[derive(Debug)]
pub(crate) struct Mapping {
    file: File,
    map: MmapRaw,
}

impl Mapping {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"ascend-gemm-gm".as_ptr(), libc::MFD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, so nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(ADDRESSES.end - ADDRESSES.start)?;
        let map = MmapOptions::new().map_raw(&file)?;
        Ok(Self { file, map })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    #[inline]
    fn pointer(&self, address: u64, len: usize) -> *mut u8 {
        assert!(ADDRESSES.contains(&address) && len as u64 <= ADDRESSES.end - address);
        self.map.as_mut_ptr().wrapping_add((address - ADDRESSES.start) as usize)
    }

    #[inline]
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        // SAFETY: `pointer` checks the range, and no slice points into the mapping.
        unsafe { self.pointer(address, bytes.len()).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) }
    }

    #[inline]
    pub fn write(&self, address: u64, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { self.pointer(address, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    /// Makes a range read as zeros, and gives its whole pages back to the system.
    pub fn zero(&self, range: Range<u64>) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (offset, len) = ((range.start - ADDRESSES.start) as libc::off_t, (range.end - range.start) as libc::off_t);
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the call takes no pointer, and the file keeps its size, so the mapping stays valid.
        match unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset, len) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
