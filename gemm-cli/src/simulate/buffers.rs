//! From `--arg` to the simulated device's memory, and from there to files. No file changes unless the run is clean.

use std::path::{Path, PathBuf};

use gemm_dsl::internal::{pack_nibbles, unpack_nibbles};
use gemm_runtime::Result;
use gemm_runtime::internal::no_memory;
use gemm_sim::{Allocation, Memory, Parameter, Region};

use super::argument::{Argument, Form};
use crate::bad_input;
use crate::files::{Array, ArrayView, Format, Labels, Location, Number};
use crate::options::read_bytes;
use crate::output::{Destination, Staged};
use crate::sources::Sources;

/// `aclrtMalloc` rounds a size up to this and adds as much again, so kernels may read that far.
const BLOCK_BYTES: u64 = 32;

/// What a kernel is given for one parameter, or for one member of a list.
pub(super) struct Buffer {
    /// As it was typed.
    pub text: String,
    shape: Vec<usize>,
    members: Vec<Buffer>,
    pub slot: u64,
    memory: Option<(Allocation, u64)>,
    pub is_writable: bool,
    pub is_scratch: bool,
    pub output: Option<Output>,
}

pub(super) struct Output {
    pub path: PathBuf,
    pub destination: Destination,
    pub number: Number,
    pub shape: Vec<usize>,
    /// `None` for raw bytes.
    format: Option<Format>,
    labels: Option<Labels>,
}

fn is_raw(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin"))
}

fn location(text: &str) -> Result<Option<Location>> {
    let refuse =
        |error| if Path::new(text).is_file() || !text.contains(':') { unknown_format(Path::new(text)) } else { error };
    (!is_raw(Path::new(text))).then(|| Location::parse(text).map_err(refuse)).transpose()
}

fn unknown_format(path: &Path) -> gemm_runtime::Error {
    bad_input(format!("{}: a file's name must end in .npy, .safetensors or .bin", path.display()))
}

/// The files that an argument reads and leaves as they are.
pub(super) fn input_paths(argument: &Argument) -> Result<Vec<PathBuf>> {
    Ok(match &argument.form {
        Form::In(text) => vec![location(text)?.map_or(text.into(), |location| location.path)],
        Form::List(members) => members.iter().map(input_paths).collect::<Result<Vec<_>>>()?.concat(),
        _ => Vec::new(),
    })
}

/// In 64-bit words: the offset of the addresses; for each tensor its rank and its sizes; the addresses. Above the rank,
/// the first has the number of tensors, and the others their index.
fn list_table(members: &[Buffer]) -> Result<Vec<u8>> {
    let (mut words, rank) = (vec![0], members[0].shape.len());
    if rank == 0 || members.iter().any(|member| member.shape.len() != rank) {
        return Err(bad_input("a list's tensors must have the same number of axes, and at least one"));
    }
    for (index, member) in members.iter().enumerate() {
        words.push(((if index == 0 { members.len() } else { index }) as u64) << 32 | rank as u64);
        words.extend(member.shape.iter().map(|&axis| axis as u64));
    }
    words[0] = 8 * words.len() as u64;
    words.extend(members.iter().map(|member| member.slot));
    Ok(words.iter().flat_map(|word| word.to_le_bytes()).collect())
}

/// Whether the device holds two elements in a byte. An [`Array`] gives each its own.
fn is_packed(number: Number) -> bool {
    matches!(number, Number::Narrow(element) if element.is_nibble())
}

/// A tensor's bytes on the device.
fn device_bytes(number: Number, shape: &[usize]) -> Result<u64> {
    let bytes = shape.iter().fold(number.size() as u64, |bytes, &axis| bytes * axis as u64);
    match is_packed(number) {
        true if shape.last().is_none_or(|axis| axis % 2 == 1) => {
            Err(bad_input(format!("{number} lies two to a byte, so the last axis must be even")))
        }
        true => Ok(bytes / 2),
        false => Ok(bytes),
    }
}

fn read(text: &str) -> Result<Array> {
    let Some(location) = location(text)? else {
        let length = std::fs::metadata(text).map_or(0, |file| file.len());
        let limit = if length > Memory::CAPACITY { 0 } else { length.max(1 << 30) as usize };
        let bytes = read_bytes(Path::new(text), limit)?;
        return Ok(Array { number: Number::Unsigned(1), shape: vec![bytes.len()], bytes });
    };
    Ok(location.read("", false)?.remove(0))
}

impl Buffer {
    pub fn new(argument: &Argument, memory: &Memory, sources: &Sources) -> Result<Self> {
        let mut buffer = Self {
            text: argument.text.clone(),
            shape: Vec::new(),
            members: Vec::new(),
            slot: 0,
            memory: None,
            is_writable: true,
            is_scratch: false,
            output: None,
        };
        let mut allocate = |bytes: u64| -> Result<_> {
            let allocation = memory.allocate(
                bytes.checked_next_multiple_of(BLOCK_BYTES).map_or(bytes, |whole| whole.saturating_add(BLOCK_BYTES)),
            )?;
            buffer.slot = allocation.address();
            Ok(allocation)
        };
        let (allocation, bytes) = match &argument.form {
            Form::Value { bits, .. } => return Ok(Self { slot: *bits, is_writable: false, ..buffer }),
            Form::In(text) | Form::InOut(text) => {
                let Array { number, shape, bytes } = read(text)?;
                let allocation = allocate(device_bytes(number, &shape)?)?;
                let bytes = if is_packed(number) { pack_nibbles(&bytes) } else { bytes };
                allocation.write(0, &bytes)?;
                if number == Number::Float(8) {
                    note!(
                        "warning: {text} holds f64, NumPy's default, which Ascend does not compute in; it is passed as it is"
                    );
                }
                buffer.shape = shape.clone();
                buffer.is_writable = matches!(argument.form, Form::InOut(_));
                buffer.output =
                    buffer.is_writable.then(|| Output::in_place(text, number, shape, sources)).transpose()?;
                (allocation, bytes.len() as u64)
            }
            Form::Out { path, number, shape } => {
                let bytes = device_bytes(*number, shape)?;
                let allocation = allocate(bytes)?;
                buffer.shape = shape.clone();
                buffer.output = Some(Output::new(path, *number, shape.clone(), sources)?);
                (allocation, bytes)
            }
            Form::List(members) => {
                buffer.members =
                    members.iter().map(|member| Self::new(member, memory, sources)).collect::<Result<_>>()?;
                let table = list_table(&buffer.members)?;
                let allocation = allocate(table.len() as u64)?;
                allocation.write(0, &table)?;
                buffer.is_writable = false;
                (allocation, table.len() as u64)
            }
            &Form::Scratch { bytes, is_zeroed } => {
                let allocation = allocate(bytes)?;
                if is_zeroed {
                    allocation.zero(0, bytes)?;
                }
                buffer.is_scratch = true;
                (allocation, bytes)
            }
        };
        Ok(Self { memory: Some((allocation, bytes)), ..buffer })
    }

    /// These buffers, and the members of those that are lists.
    pub fn with_members(buffers: &[Self]) -> Vec<&Self> {
        buffers.iter().flat_map(|buffer| std::iter::once(buffer).chain(&buffer.members)).collect()
    }

    /// `None` for a value, and for no bytes.
    pub fn region(&self) -> Option<Region> {
        (self.bytes() > 0).then(|| Region::contiguous(self.slot, self.bytes()))
    }

    /// Without the padding.
    pub fn bytes(&self) -> u64 {
        self.memory.as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    /// Whether the address is in this buffer, or in the unused mebibyte that follows every allocation.
    pub fn is_near(&self, address: u64) -> bool {
        self.memory.is_some() && (self.slot..self.slot + self.bytes() + (1 << 20)).contains(&address)
    }

    /// A struct's bytes must all be there, and a surplus would mean another layout.
    pub fn check_size(&self, parameter: Parameter) -> Result<()> {
        match (parameter, self.bytes()) {
            (Parameter::Struct(size), bytes) if size != bytes => {
                Err(bad_input(format!("it has {bytes} bytes, but the entry's struct has {size}, padding included")))
            }
            _ => Ok(()),
        }
    }

    /// The first element of an output that holds no value.
    pub fn first_unwritten(&self) -> Result<Option<u64>> {
        let Some(((allocation, bytes), output)) = self.memory.as_ref().zip(self.output.as_ref()) else {
            return Ok(None);
        };
        Ok(allocation
            .first_dirty(0, *bytes)?
            .map(|byte| (byte << u8::from(is_packed(output.number))) / output.number.size() as u64))
    }

    pub fn stage(&self) -> Result<Option<Staged<'_>>> {
        let Some(((allocation, len), output)) = self.memory.as_ref().zip(self.output.as_ref()) else { return Ok(None) };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(*len as usize).map_err(|_| no_memory(output.path.display()))?;
        bytes.resize(*len as usize, 0);
        allocation.read(0, &mut bytes)?;
        if is_packed(output.number) && output.format.is_some() {
            bytes = unpack_nibbles(&bytes);
        }
        let name = output.path.file_stem().unwrap_or_default().to_string_lossy();
        let tensors = [(&*name, ArrayView { number: output.number, shape: &output.shape, bytes: &bytes })];
        let staged = output.destination.stage(|out| match output.format {
            Some(format) => format.write(out, &tensors, output.labels.as_ref()),
            None => out.write_all(&bytes),
        });
        staged.map(Some)
    }
}

impl Output {
    fn new(path: &Path, number: Number, shape: Vec<usize>, sources: &Sources) -> Result<Self> {
        let format = (!is_raw(path)).then(|| Format::of(path).map_err(|_| unknown_format(path))).transpose()?;
        if format == Some(Format::Npy) && matches!(number, Number::Bfloat | Number::Narrow(_)) {
            return Err(bad_input(format!(".npy has no {number}; write a .safetensors or .bin file")));
        }
        Ok(Self { path: path.into(), destination: sources.destination(path)?, number, shape, format, labels: None })
    }

    fn in_place(text: &str, number: Number, shape: Vec<usize>, sources: &Sources) -> Result<Self> {
        let Some(location) = location(text)? else { return Self::new(Path::new(text), number, shape, sources) };
        if location.tensor_count()? > 1 {
            return Err(bad_input("the file's other tensors would be lost; give this one a file of its own"));
        }
        Ok(Self { labels: location.labels()?, ..Self::new(&location.path, number, shape, sources)? })
    }
}
