//! Tensor files. A header is believed only as far as the file's length bears it out, and only what is asked for is read.

mod array;
mod npy;
mod safetensors;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use gemm_runtime::Result;
use gemm_runtime::check::Tensors;

pub(crate) use self::array::Array;
use self::safetensors::Archive;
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

    pub fn write(self, out: &mut dyn Write, tensors: &Tensors) -> io::Result<()> {
        match self {
            Self::Npy => tensors.values().try_for_each(|tensor| npy::write(out, tensor)),
            Self::Safetensors => safetensors::write(out, tensors),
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
            let numbered =
                (0..).map(|index| format!("{argument}.{index}")).take_while(|name| members && names.contains(name));
            let wanted = match (&self.tensor, numbered.collect::<Vec<_>>()) {
                (Some(name), _) => vec![name.clone()],
                (None, numbered) if !numbered.is_empty() => numbered,
                (None, _) if names.len() == 1 => names,
                (None, _) => vec![argument.into()],
            };
            wanted.iter().map(|name| archive.read(name)).collect()
        })
    }

    pub fn tensor_count(&self) -> Result<usize> {
        self.with_file(|file| Ok(if self.format == Format::Npy { 1 } else { Archive::open(file)?.names().len() }))
    }

    fn with_file<T>(&self, read: impl FnOnce(File) -> io::Result<T>) -> Result<T> {
        let outcome = File::open(&self.path).and_then(read);
        outcome.map_err(|error| bad_input(format!("cannot read {}: {error}", self.path.display())))
    }
}

/// The next `len` bytes. Memory grows with what is really there, not with what a header claims.
fn read_exactly(file: &mut File, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match file.take(len).read_to_end(&mut bytes)? {
        found if found as u64 == len => Ok(bytes),
        found => Err(io::Error::other(format!("it is cut short: its header promises {len} bytes, and {found} follow"))),
    }
}
