//! The files that a command reads, so that none of its outputs replaces one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gemm_runtime::Result;

use crate::bad_input;
use crate::options::{MAX_SOURCE_BYTES, SourceArgs, read_any_text};
use crate::output::Destination;

/// With links followed.
pub(crate) struct Sources(BTreeSet<PathBuf>);

impl Sources {
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect())
    }

    /// Adds a hand-edited kernel, and the files that its `#include` lines lead to.
    pub fn with_kernel(mut self, kernel: &SourceArgs) -> Self {
        let directories = kernel.directories();
        let mut pending: Vec<_> = kernel.source.iter().cloned().collect();
        while let Some(path) = pending.pop() {
            if !path.is_file() || !path.canonicalize().is_ok_and(|path| self.0.insert(path)) {
                continue;
            }
            for name in read_any_text(&path, MAX_SOURCE_BYTES).unwrap_or_default().lines().filter_map(included) {
                pending.push(path.with_file_name(name));
                pending.extend(directories.iter().map(|directory| directory.join(name)));
            }
        }
        self
    }

    /// `path` as a destination, unless it is one of these files.
    pub fn destination(&self, path: &Path) -> Result<Destination> {
        let destination = Destination::new(path)?;
        if self.0.contains(&destination.target) {
            return Err(bad_input(format!("{} holds inputs, which would be lost; write another file", path.display())));
        }
        Ok(destination)
    }
}

fn included(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.split(['"', '<', '>']).nth(1)
}
