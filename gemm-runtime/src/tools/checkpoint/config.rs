//! The folder's JSON files.

use std::borrow::Cow;
use std::path::Path;
use std::{fs, io};

use fancy_regex::{Captures, Regex};
use gemm_dsl::ElementType;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Result};

pub(super) type Object = Map<String, Value>;

/// Where a model of several parts keeps its language model's settings.
const NESTS: [&str; 4] = ["text_config", "llm_config", "language_config", "thinker_config"];

/// `config.json`, or nothing if the folder has none.
pub(super) struct Config(Object);

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self(read_json(folder, "config.json")?.unwrap_or_default()))
    }

    /// A setting of the whole model, or else of its language model.
    pub fn get(&self, key: &str) -> Option<&Value> {
        fn find<'a>(object: &'a Object, key: &str) -> Option<&'a Value> {
            let nested = || NESTS.iter().find_map(|nest| find(object.get(*nest)?.as_object()?, key));
            object.get(key).filter(|value| !value.is_null()).or_else(nested)
        }
        find(&self.0, key)
    }

    /// The first of these settings that is a positive number.
    pub fn count(&self, keys: &[&str]) -> Option<usize> {
        let count = |key: &&str| u32::try_from(self.get(key)?.as_u64()?).ok().filter(|&count| count > 0);
        keys.iter().find_map(count).map(|count| count as usize)
    }

    pub fn model_type(&self) -> &str {
        self.get("model_type").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn element(&self) -> Option<ElementType> {
        let name = ["dtype", "torch_dtype"].iter().find_map(|key| self.get(key)?.as_str())?;
        let floats = [ElementType::F16, ElementType::Bf16, ElementType::F32];
        floats.into_iter().find(|element| element.format().torch == name.trim_start_matches("torch."))
    }
}

/// In order.
pub(super) fn file_names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|error| Error::input(format!("cannot read the folder: {error}")))?;
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    // macOS leaves a hidden twin beside each file that it copies.
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    Ok(names)
}

/// `None` if there is no such file.
pub(super) fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>> {
    let path = folder.join(name);
    match fs::read_to_string(&path) {
        // A link that leads nowhere is a file that was meant to be there.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => refuse!("cannot read {name}: {error}"),
        Ok(text) => match serde_json::from_str(&without_infinities(text.trim_start_matches('\u{feff}'))) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(error) => refuse!("cannot read {name}: {error}"),
        },
    }
}

/// Python writes `Infinity` and `NaN`, which JSON lacks, as in Mamba's `time_step_limit`. They become `null`.
fn without_infinities(text: &str) -> Cow<'_, str> {
    if !text.contains("Infinity") && !text.contains("NaN") {
        return text.into();
    }
    let tokens = Regex::new(r#"("(?:[^"\\]|\\.)*")|-?Infinity|NaN"#).expect("the pattern is valid");
    tokens.replace_all(text, |found: &Captures<'_>| found.get(1).map_or("null", |string| string.as_str()).to_owned())
}

/// One setting, whose name an error gives. `null` counts as absent.
pub(super) fn setting<T: DeserializeOwned>(object: &Object, key: &str) -> Result<Option<T>> {
    let value = object.get(key).filter(|value| !value.is_null());
    value.map(T::deserialize).transpose().map_err(|error| Error::input(format!("the setting `{key}`: {error}")))
}

pub(super) fn required<T: DeserializeOwned>(object: &Object, key: &str) -> Result<T> {
    setting(object, key)?.ok_or_else(|| Error::input(format!("the setting `{key}` is missing")))
}

/// `group_size`, where 0 is all of k.
pub(super) fn group_size(object: &Object) -> Result<Option<usize>> {
    match setting::<i32>(object, "group_size")? {
        Some(size @ ..-1) => refuse!("the setting `group_size` is {size}"),
        size => Ok(size.map(|size| size.max(0) as usize)),
    }
}
