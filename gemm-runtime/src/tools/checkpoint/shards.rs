//! The `.safetensors` files of a folder. With an index, a file is opened only when one of its tensors is asked for.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use memmap2::Mmap;
use safetensors::SafeTensors;
use safetensors::tensor::Metadata;

use super::config::read_json;
use super::stored::Stored;
use crate::{Error, Result};

/// A file starts with the length of its header.
const LENGTH_BYTES: usize = 8;

pub(super) struct Shards {
    folder: PathBuf,
    files: BTreeMap<String, OnceLock<Result<Shard>>>,
    /// Each tensor's file.
    homes: BTreeMap<String, String>,
}

struct Shard {
    map: Mmap,
    header: Metadata,
    data_start: usize,
}

#[derive(serde::Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Shards {
    /// Files that start with `stem` hide the others, since a folder may hold a second copy of the model.
    pub fn open(folder: &Path, names: &[String], stem: &str) -> Result<Self> {
        let is_own = |name: &String| name.starts_with(stem);
        let has_own = names.iter().any(|name| is_own(name) && name.contains(".safetensors"));
        let ending_in = |end| names.iter().filter(move |name| name.ends_with(end) && (is_own(name) || !has_own));
        let mut shards = Self { folder: folder.into(), files: BTreeMap::new(), homes: BTreeMap::new() };
        match ending_in(".safetensors.index.json").min_by_key(|name| name.len()) {
            Some(index) => shards.follow(index)?,
            None => ending_in(".safetensors").try_for_each(|name| shards.add(name))?,
        }
        if shards.files.is_empty() {
            refuse!("the folder has no .safetensors files");
        }
        Ok(shards)
    }

    fn follow(&mut self, index: &str) -> Result<()> {
        self.homes = read_json::<Index>(&self.folder, index)?.map(|index| index.weight_map).unwrap_or_default();
        for file in self.homes.values() {
            if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                refuse!("{index} names {file}, which is outside the folder");
            }
            self.files.entry(file.clone()).or_default();
        }
        Ok(())
    }

    fn add(&mut self, file: &str) -> Result<()> {
        let shard = Shard::open(&self.folder, file)?;
        for name in shard.header.offset_keys() {
            if let Some(other) = self.homes.insert(name.clone(), file.into()) {
                refuse!("both {other} and {file} hold {name}, and no index says which counts");
            }
        }
        self.files.insert(file.into(), Ok(shard).into());
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.homes.keys().map(String::as_str)
    }

    /// The names that start with `start`.
    pub fn names_from<'a>(&'a self, start: &str) -> impl Iterator<Item = &'a str> {
        let later = self.homes.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        later.map(|(name, _)| name.as_str()).take_while(move |name| name.starts_with(start))
    }

    pub fn has(&self, name: &str) -> bool {
        self.homes.contains_key(name)
    }

    pub fn get(&self, name: &str) -> Result<Stored<'_>> {
        let Some((name, file)) = self.homes.get_key_value(name) else { refuse!("there is no tensor {name}") };
        let shard = self.files[file].get_or_init(|| Shard::open(&self.folder, file)).as_ref().map_err(Error::clone)?;
        let Some(info) = shard.header.info(name) else { refuse!("the index puts {name} in {file}, which lacks it") };
        let (start, end) = info.data_offsets;
        if start == end {
            refuse!("{name} is empty: its shape is {:?}", info.shape);
        }
        Ok(Stored {
            name,
            dtype: info.dtype,
            shape: info.shape.clone(),
            bytes: &shard.map[shard.data_start..][start..end],
        })
    }
}

impl Shard {
    fn open(folder: &Path, name: &str) -> Result<Self> {
        let unreadable = |why: &dyn std::fmt::Display| Error::input(format!("cannot read {name}: {why}"));
        let file = File::open(folder.join(name)).map_err(|error| unreadable(&error))?;
        // SAFETY: the map is only read, and `Checkpoint` requires that its files stay as they are while it is open.
        // Every pattern of bytes is valid here, and the header is parsed into memory of its own.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }.map_err(|error| unreadable(&error))?;
        if map.starts_with(b"version ") {
            return Err(unreadable(&"it is a Git LFS pointer; run `git lfs pull`"));
        }
        // This also holds each tensor's offsets against its shape and the file's length.
        let (length, header) = SafeTensors::read_metadata(&map)
            .map_err(|error| unreadable(&format!("it is damaged or cut short: {error}")))?;
        Ok(Self { map, header, data_start: LENGTH_BYTES + length })
    }
}
