//! Files that every kernel's build shares, kept in the user's cache between runs.
//!
//! An entry appears by one rename, is never changed, and is checked against its stamp on every use. Nobody waits for
//! anybody: two builders of one entry both build it. An entry that cannot be had costs time, never a result.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, io, process};

const EXTENSION: &str = "shared";
const STAMP: &str = "stamp";

/// The oldest go first. The largest are precompiled headers, of about 10 MB.
const MOST_ENTRIES: usize = 64;

/// `ASCEND_GEMM_CACHE`, or `ascend-gemm` in the user's cache directory.
pub(super) fn cache_directory() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let root = variable("ASCEND_GEMM_CACHE").or_else(|| Some(user_caches()?.join("ascend-gemm")));
    std::path::absolute(root?).ok()
}

/// The place for a directory of files, which may not be there yet.
pub(super) struct Entry(PathBuf);

impl Entry {
    /// The root is part of the key, because a precompiled header holds absolute paths.
    pub fn new(root: &Path, key: impl Hash) -> Self {
        Self(root.join(format!("{:016x}.{EXTENSION}", hash((root, key)))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What tells this build of the entry from any other, if the entry is whole.
    pub fn stamp(&self) -> Option<String> {
        let stamp = fs::read_to_string(self.0.join(STAMP)).ok()?;
        (stamp == stamp_of(&self.0).ok()?).then_some(stamp)
    }

    /// Has `build` fill an empty directory, and says whether the entry is whole afterwards.
    pub fn publish(&self, build: impl FnOnce(&Path) -> bool) -> bool {
        static STAGED: AtomicU64 = AtomicU64::new(0);
        let staging = format!("{}-{}.{EXTENSION}", process::id(), STAGED.fetch_add(1, Ordering::Relaxed));
        let staging = self.0.with_extension(staging);
        // Entries are run as code, so other users get no way in.
        let private = |is_recursive, path| DirBuilder::new().recursive(is_recursive).mode(0o700).create(path);
        let Some(root) = self.0.parent() else { return false };
        if private(true, root).and_then(|()| private(false, &staging)).is_err() {
            return false;
        }
        let is_built = build(&staging) && stamp_of(&staging).and_then(|it| fs::write(staging.join(STAMP), it)).is_ok();
        if is_built && self.stamp().is_none() {
            self.discard();
            fs::rename(&staging, &self.0).ok();
            trim(root);
        }
        fs::remove_dir_all(&staging).ok();
        self.stamp().is_some()
    }

    pub fn discard(&self) {
        fs::remove_dir_all(&self.0).or_else(|_| fs::remove_file(&self.0)).ok();
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Goes by names, sizes and times, as clang does before it takes a precompiled header.
fn stamp_of(directory: &Path) -> io::Result<String> {
    let mut items = Vec::new();
    for item in fs::read_dir(directory)? {
        let item = item?;
        let (name, metadata) = (item.file_name(), item.metadata()?);
        if metadata.is_dir() {
            items.push(hash((name, stamp_of(&item.path())?)));
        } else if name != STAMP {
            items.push(hash((name, metadata.len(), metadata.modified()?)));
        }
    }
    items.sort_unstable();
    Ok(format!("{:016x}", hash(items)))
}

/// What a killed build left counts as an entry, and goes in its turn.
fn trim(root: &Path) {
    let paths = fs::read_dir(root).into_iter().flatten().flatten().map(|item| item.path());
    let ours = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    let mut dated: Vec<_> = ours.filter_map(|path| Some((fs::metadata(&path).ok()?.modified().ok()?, path))).collect();
    dated.sort();
    dated.into_iter().rev().skip(MOST_ENTRIES).for_each(|(_, path)| Entry(path).discard());
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn fill(directory: &Path) -> bool {
        fs::create_dir(directory.join("below")).and_then(|()| fs::write(directory.join("below/file"), "whole")).is_ok()
    }

    #[test]
    fn damage_is_seen_and_mended() {
        let root = tempfile::tempdir().unwrap();
        let entry = Entry::new(root.path(), "key");
        let file = entry.path().join("below/file");
        let damages: [&dyn Fn() -> io::Result<()>; 5] = [
            &|| fs::write(&file, "who"),
            &|| fs::File::open(&file)?.set_modified(SystemTime::UNIX_EPOCH),
            &|| fs::remove_file(&file),
            &|| fs::write(entry.path().join(STAMP), ""),
            &|| fs::remove_dir_all(entry.path()).and_then(|()| fs::write(entry.path(), "")),
        ];
        for damage in damages {
            assert!(entry.publish(fill));
            assert_eq!(fs::read_to_string(&file).unwrap(), "whole");
            damage().unwrap();
            assert_eq!(entry.stamp(), None);
        }
        assert!(entry.publish(fill));
    }

    #[test]
    fn a_failed_build_leaves_nothing_and_the_slower_of_two_yields() {
        let root = tempfile::tempdir().unwrap();
        let entry = Entry::new(root.path(), "key");
        assert!(!entry.publish(|directory| !fill(directory)));
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
        assert!(entry.publish(|_| entry.publish(fill)));
        assert!(entry.path().join("below/file").exists());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    fn only_the_oldest_of_its_own_entries_are_dropped() {
        let root = tempfile::tempdir().unwrap();
        let foreign = root.path().join("a-kernel");
        fs::create_dir(&foreign).unwrap();
        let age = |path: &Path, seconds| {
            fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        };
        age(&foreign, 0);
        let entries: Vec<_> = (0..MOST_ENTRIES + 2).map(|key| Entry::new(root.path(), key)).collect();
        for (seconds, entry) in (1..).zip(&entries) {
            assert!(entry.publish(fill));
            age(entry.path(), seconds);
        }
        assert!(foreign.exists());
        assert!(entries.iter().enumerate().all(|(index, entry)| entry.path().exists() == (index >= 2)));
    }
}
