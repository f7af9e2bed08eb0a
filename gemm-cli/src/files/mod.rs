//! Tensor files. A header is believed only as far as the file's length bears it out, and only what is asked for is read.

mod array;
mod cast;
mod npy;
mod safetensors;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gemm_runtime::Result;

pub(crate) use self::array::{Array, ArrayView, Number, byte_len};
pub(crate) use self::cast::warn_of_underflow;
use self::safetensors::Archive;
pub(crate) use self::safetensors::Labels;
use crate::bad_input;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Npy,
    Safetensors,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "safetensors" => Ok(Self::Safetensors),
            _ => Err(bad_input(format!("{}: a tensor file's name must end in .npy or .safetensors", path.display()))),
        }
    }

    /// `labels` are those of the file that one tensor is written back to.
    pub fn write(
        self,
        out: &mut dyn Write,
        tensors: &[(&str, ArrayView<'_>)],
        labels: Option<&Labels>,
    ) -> io::Result<()> {
        match self {
            Self::Npy => tensors.iter().try_for_each(|(_, tensor)| npy::write(out, *tensor)),
            Self::Safetensors => safetensors::write(out, tensors, labels),
        }
    }
}

/// `FILE[:TENSOR]`.
pub(crate) struct Location {
    pub path: PathBuf,
    format: Format,
    tensor: Option<String>,
}

impl Location {
    /// Both parts may hold colons of their own, so the file's name ends at its extension.
    pub fn parse(text: &str) -> Result<Self> {
        let colon = text.match_indices(':').map(|(at, _)| at).find(|&at| Format::of(Path::new(&text[..at])).is_ok());
        let (path, tensor) = colon.map_or((text, None), |at| (&text[..at], Some(text[at + 1..].into())));
        let location = Self { path: path.into(), format: Format::of(Path::new(path))?, tensor };
        if location.format == Format::Npy && location.tensor.is_some() {
            return Err(bad_input(format!("{text}: a .npy file holds one tensor, which has no name")));
        }
        Ok(location)
    }

    /// The tensor that was named; else the one called `argument`, or the only one. If `members` is set, also
    /// `argument.0`, `argument.1` and so on.
    pub fn read(&self, argument: &str, members: bool) -> Result<Vec<Array>> {
        self.with_file(|mut file| {
            if self.format == Format::Npy {
                return Ok(vec![npy::read(&mut file)?]);
            }
            let mut archive = Archive::open(file)?;
            let names = archive.names();
            let wanted = match &self.tensor {
                Some(name) => vec![name.clone()],
                None if names.len() == 1 => names,
                None if members => numbered(argument, &names)?,
                None => vec![argument.into()],
            };
            wanted.iter().map(|name| archive.read(name)).collect()
        })
    }

    pub fn tensor_count(&self) -> Result<usize> {
        self.with_file(|file| Ok(if self.format == Format::Npy { 1 } else { Archive::open(file)?.names().len() }))
    }

    pub fn labels(&self) -> Result<Option<Labels>> {
        self.with_file(|file| Ok(if self.format == Format::Npy { None } else { Archive::open(file)?.labels() }))
    }

    fn with_file<T>(&self, read: impl FnOnce(File) -> io::Result<T>) -> Result<T> {
        let outcome = File::open(&self.path).and_then(read);
        outcome.map_err(|error| bad_input(format!("cannot read {}: {error}", self.path.display())))
    }
}

/// `argument.0`, `argument.1` and so on with no gap, or `argument` if there are none.
fn numbered(argument: &str, names: &[String]) -> io::Result<Vec<String>> {
    let is_member = |name: &&String| {
        let number = name.strip_prefix(argument).and_then(|rest| rest.strip_prefix('.'));
        number.is_some_and(|number| !number.is_empty() && number.bytes().all(|digit| digit.is_ascii_digit()))
    };
    let mut found: BTreeSet<_> = names.iter().filter(is_member).collect();
    let members: Vec<_> =
        (0..).map(|index| format!("{argument}.{index}")).take_while(|name| found.remove(name)).collect();
    match found.first() {
        Some(stray) => Err(io::Error::other(format!(
            "it has {stray}, but no {argument}.{}; number a list from 0, with no gaps",
            members.len()
        ))),
        None if members.is_empty() => Ok(vec![argument.into()]),
        None => Ok(members),
    }
}

/// The next `len` bytes. Memory grows with what is really there, not with what a header claims.
fn read_exactly(file: &mut File, len: u64) -> io::Result<Vec<u8>> {
    let (mut bytes, there) = (Vec::new(), len.min(file.metadata()?.len()));
    bytes.try_reserve_exact(there as usize).map_err(|_| io::Error::from(io::ErrorKind::OutOfMemory))?;
    match file.take(len).read_to_end(&mut bytes)? {
        found if found as u64 == len => Ok(bytes),
        found => Err(io::Error::other(format!("it is cut short: its header promises {len} bytes, and {found} follow"))),
    }
}
