//! The compile cache: one directory of files per key, shared between processes.
//!
//! An entry appears by one rename and is checked against its digest on every use, so a reader gets a whole artifact or
//! builds a new one. The lock only saves work: nothing is wrong without it. A cache that cannot be written costs time,
//! never a result.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{io, thread};

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::scratch::{Listed, to_its_end};
use crate::{Error, Result};

const DIGEST_FILE: &str = "digest";

/// How long to wait for another process's build, which may have been suspended, before repeating it.
const PATIENCE: Duration = Duration::from_secs(60);

/// A digest of everything that decides an artifact's contents.
#[derive(Clone, Default)]
pub(crate) struct Key(Sha256);

impl Key {
    /// Adds one part. Its length goes in too, so that parts cannot run into each other.
    pub(crate) fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub(crate) fn with_all<P: AsRef<[u8]>>(self, parts: impl IntoIterator<Item = P>) -> Self {
        parts.into_iter().fold(self, Self::with)
    }

    pub(crate) fn hex(self) -> String {
        self.0.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// A directory that holds a built artifact for as long as this value lives.
pub(crate) enum Artifact {
    Cached(PathBuf),
    Temporary { directory: TempDir, _listed: Listed },
}

impl Artifact {
    /// Builds outside the cache. The directory of a failed build is kept if the error names it.
    pub(crate) fn build(build: impl FnOnce(&Path) -> Result<()>) -> Result<Self> {
        let (mut directory, _listed) = Listed::new(|| TempDir::with_prefix("ascend-gemm-")).map_err(|error| {
            Error::environment(format!("cannot make a build directory: {error}; set TMPDIR to a writable place"))
        })?;
        if let Err(error) = to_its_end(|| build(directory.path())) {
            directory.disable_cleanup(error.to_string().contains(&*directory.path().to_string_lossy()));
            return Err(error);
        }
        Ok(Self::Temporary { directory, _listed })
    }

    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Cached(path) => path,
            Self::Temporary { directory, .. } => directory.path(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cache {
    root: Option<PathBuf>,
}

impl Cache {
    /// `ASCEND_GEMM_CACHE`, or `ascend-gemm` in the user's cache directory.
    pub(crate) fn from_env() -> Self {
        Self { root: gemm_sim::Compiler::cache_directory() }
    }

    /// The cache's directory, once a file has been written there to prove that it can be.
    #[cfg(any(feature = "tools", test))]
    pub(crate) fn probe(&self) -> Result<&Path> {
        let root = self.root.as_deref().ok_or_else(|| Error::environment("there is no home directory for a cache"))?;
        create_private(root)
            .and_then(|()| io::Write::write_all(&mut tempfile::tempfile_in(root)?, b"probe"))
            .map_err(|error| Error::environment(format!("cannot write to {}: {error}", root.display())))?;
        Ok(root)
    }

    /// The entry for `key`. If there is no whole one, `build` fills an empty directory with its files.
    pub(crate) fn get_or_build(&self, key: Key, build: impl Fn(&Path) -> Result<()>) -> Result<Artifact> {
        let Some(root) = &self.root else { return Artifact::build(build) };
        let entry = root.join(key.hex());
        if is_whole(&entry) {
            return Ok(Artifact::Cached(entry));
        }
        let _lock = create_private(root).ok().and_then(|()| lock(&entry));
        if is_whole(&entry) {
            return Ok(Artifact::Cached(entry));
        }
        let Err(trouble) = publish(root, &entry, &build) else { return Ok(Artifact::Cached(entry)) };
        // A full disk looks like any failed compile. Building again elsewhere tells the two apart.
        let built = Artifact::build(build)?;
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            eprintln!(
                "warning: compiled kernels cannot be kept in {}; set ASCEND_GEMM_CACHE to a writable directory. The \
                 cause: {trouble}",
                root.display()
            );
        });
        Ok(built)
    }
}

/// The names and contents of an artifact's files, sorted by name.
pub(crate) fn read_files(directory: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for item in fs::read_dir(directory)? {
        let item = item?;
        if item.file_name() != DIGEST_FILE && item.file_type()?.is_file() {
            files.push((item.file_name().to_string_lossy().into_owned(), fs::read(item.path())?));
        }
    }
    files.sort();
    Ok(files)
}

/// Entries are run as code, so other users get no way in.
fn create_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// It covers whether each file may be run, which an archive of the cache can lose.
fn digest(directory: &Path) -> io::Result<String> {
    let mut key = Key::default();
    for (name, bytes) in read_files(directory)? {
        let may_run = fs::metadata(directory.join(&name))?.permissions().mode() & 0o100 != 0;
        key = key.with(name).with([u8::from(may_run)]).with(bytes);
    }
    Ok(key.hex())
}

fn is_whole(entry: &Path) -> bool {
    fs::read_to_string(entry.join(DIGEST_FILE)).is_ok_and(|expected| digest(entry).is_ok_and(|found| found == expected))
}

/// Removes whatever is there, even if its directories have been made read-only.
fn remove(path: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.is_dir() {
        return fs::remove_file(path);
    }
    fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
    fs::read_dir(path)?.try_for_each(|item| remove(&item?.path()))?;
    fs::remove_dir(path)
}

/// The system drops the lock when its holder dies, so a killed build blocks nobody. A process that was forked during
/// the build keeps the lock, so the wait also ends once the entry is there.
fn lock(entry: &Path) -> Option<File> {
    let file = File::create(entry.with_extension("lock")).ok()?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Some(file),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline && !is_whole(entry) => {
                thread::sleep(Duration::from_millis(10))
            }
            Err(_) => return None,
        }
    }
}

fn publish(root: &Path, entry: &Path, build: impl Fn(&Path) -> Result<()>) -> io::Result<()> {
    let prefix = format!("{}.staging-", entry.file_name().unwrap_or_default().display());
    for item in fs::read_dir(root)?.flatten().filter(|item| item.file_name().to_string_lossy().starts_with(&prefix)) {
        // What a killed build left. Its compiler may still be writing there, and then it stays.
        fs::remove_dir_all(item.path()).ok();
    }
    let (staging, _listed) = Listed::new(|| TempDir::with_prefix_in(prefix, root))?;
    to_its_end(|| build(staging.path())).map_err(io::Error::other)?;
    fs::write(staging.path().join(DIGEST_FILE), digest(staging.path())?)?;
    if fs::symlink_metadata(entry).is_ok() && !is_whole(entry) {
        remove(entry)?;
    }
    // A process that had no lock may have come first, and its entry is as good as this one.
    fs::rename(staging.path(), entry).or_else(|error| if is_whole(entry) { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    fn fetch(cache: &Cache, builds: &Cell<u32>) -> Artifact {
        let build = |directory: &Path| {
            builds.set(builds.get() + 1);
            fs::write(directory.join("kernel"), "whole artifact").map_err(Error::environment)?;
            set_mode(&directory.join("kernel"), 0o755).map_err(Error::environment)
        };
        let artifact = cache.get_or_build(Key::default().with("source"), build).unwrap();
        assert_eq!(fs::read_to_string(artifact.path().join("kernel")).unwrap(), "whole artifact");
        artifact
    }

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(Key::default().with("ab").with("c").hex(), Key::default().with("a").with("bc").hex());
    }

    #[test]
    fn every_kind_of_damage_is_rebuilt() {
        let root = TempDir::new().unwrap();
        let (cache, builds) = (Cache { root: Some(root.path().join("cache")) }, Cell::new(0));
        let entry = fetch(&cache, &builds).path().to_owned();
        let damages: [&dyn Fn() -> io::Result<()>; 9] = [
            &|| set_mode(&entry.join("kernel"), 0o644),
            &|| set_mode(&entry.join("kernel"), 0o444).and_then(|()| set_mode(&entry, 0o555)),
            &|| fs::remove_dir_all(&entry).and_then(|()| fs::write(&entry, "")),
            &|| fs::remove_dir_all(&entry).and_then(|()| std::os::unix::fs::symlink("gone", &entry)),
            &|| fs::write(entry.join("kernel"), "whole"),
            &|| fs::write(entry.join("kernel"), "whole artifacT"),
            &|| fs::remove_file(entry.join("kernel")),
            &|| fs::write(entry.join(DIGEST_FILE), ""),
            &|| fs::remove_dir_all(&entry),
        ];
        for (earlier, damage) in (1..).zip(damages) {
            fetch(&cache, &builds);
            assert_eq!(builds.get(), earlier, "a whole entry is a hit");
            damage().unwrap();
            assert_eq!(fetch(&cache, &builds).path(), entry);
            assert_eq!(builds.get(), earlier + 1);
        }
    }

    #[test]
    fn an_unwritable_cache_still_gives_the_artifact() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { root: Some(file.path().join("below-a-file")) };
        assert!(matches!(fetch(&cache, &Cell::new(0)), Artifact::Temporary { .. }));
        assert!(cache.probe().is_err());
    }

    #[test]
    fn a_failed_build_leaves_no_entry() {
        let root = TempDir::new().unwrap();
        let (cache, builds) = (Cache { root: Some(root.path().to_owned()) }, Cell::new(0));
        assert!(cache.get_or_build(Key::default().with("source"), |_| Err(Error::kernel("no"))).is_err());
        fetch(&cache, &builds);
        assert_eq!(builds.get(), 1);
    }
}
