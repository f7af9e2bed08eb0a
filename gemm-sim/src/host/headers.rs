//! The files that a kernel is compiled against, and their place on disk.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Error;

const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// CANN's other headers that kernels include. What is modelled of them is in `kernel_operator.h`, so these are empty.
const OTHER_HEADERS: &str = "kernel_basic_intf.h kernel_common.h kernel_cube_intf.h kernel_log.h kernel_operator_intf.h \
    kernel_operator_list_tensor_intf.h kernel_struct_fixpipe.h kernel_tensor.h kernel_tiling/kernel_tiling.h kernel_tpipe.h \
    kernel_type.h kernel_utils.h kernel_vec_intf.h basic_api/kernel_basic_intf.h basic_api/kernel_common.h \
    basic_api/kernel_cube_intf.h basic_api/kernel_operator_list_tensor_intf.h basic_api/kernel_tensor.h \
    basic_api/kernel_tpipe.h basic_api/kernel_vec_intf.h basic_api/kernel_operator_block_sync_intf.h \
    kernel_event.h kernel_macros.h lib/matmul_intf.h lib/matrix/matmul/tiling.h \
    utils/debug/asc_assert.h utils/debug/asc_dump.h utils/debug/asc_printf.h";

/// Everything that [`Headers::write`] writes.
pub(super) fn texts<'a>() -> impl Iterator<Item = &'a str> {
    HEADERS.iter().flat_map(|&(name, text)| [name, text]).chain([OTHER_HEADERS])
}

/// A directory that holds them.
#[derive(Clone, Copy)]
pub(super) struct Headers<'a>(pub &'a Path);

impl Headers<'_> {
    /// Searched before the user's directories.
    pub fn own(self) -> PathBuf {
        self.0.join("include")
    }

    /// Searched after them.
    pub fn other(self) -> PathBuf {
        self.0.join("other")
    }

    pub fn driver(self) -> PathBuf {
        self.own().join("sim/driver.cpp")
    }

    pub fn write(self) -> Result<(), Error> {
        HEADERS.iter().try_for_each(|(name, text)| write(&self.own().join(name), text))?;
        OTHER_HEADERS.split(' ').try_for_each(|name| write(&self.other().join(name), ""))
    }
}

pub(super) fn write(path: &Path, text: &str) -> Result<(), Error> {
    let created = path.parent().map_or(Ok(()), fs::create_dir_all);
    created.and_then(|()| fs::write(path, text)).map_err(Error::io(format!("write {}", path.display())))
}
