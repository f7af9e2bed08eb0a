//! A compiled kernel on disk. Its manifest is written last and holds the executables' sizes, so a directory that was
//! cut short does not open.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::{CoreKind, Error, KernelType, Soc};

pub(super) const MANIFEST: &str = "program.txt";
pub(super) const SOURCE: &str = "kernel.cpp";

/// The type of one parameter of a kernel's entry. Each takes one 64-bit slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// `GM_ADDR`, or another pointer to GM.
    Address,
    /// A 32-bit integer, in the low half of its slot.
    U32,
    /// A 64-bit integer.
    U64,
    /// A `float`, as its bits in the low half of its slot.
    F32,
    /// An 8-bit integer or a `bool`. Like all that follow, it is in the low bits of its slot.
    U8,
    /// A 16-bit integer.
    U16,
    /// A `half`.
    F16,
    /// A `bfloat16_t`.
    Bf16,
    /// A `double`.
    F64,
    /// A struct of this many bytes, passed by value. Its slot has the address of those bytes in GM.
    Struct(u64),
}

impl Parameter {
    /// A letter for the kind, and the size in bytes.
    fn parse(word: &str) -> Option<Self> {
        let (letter, bytes) = word.split_at_checked(1)?;
        Some(match (letter, bytes.parse().ok()?) {
            ("p", _) => Self::Address,
            ("i", 1) => Self::U8,
            ("i", 2) => Self::U16,
            ("i", 4) => Self::U32,
            ("i", 8) => Self::U64,
            ("f", 2) => Self::F16,
            ("f", 4) => Self::F32,
            ("f", 8) => Self::F64,
            ("b", _) => Self::Bf16,
            ("s", bytes) => Self::Struct(bytes),
            _ => return None,
        })
    }
}

/// What an executable says of its entry: the number of the kernel type, then a word for each parameter.
#[derive(Debug)]
pub(super) struct Description {
    /// `None` if the source names none.
    pub kernel_type: Option<KernelType>,
    words: String,
    parameters: Vec<Parameter>,
}

impl Description {
    fn parse(line: &str) -> Option<Self> {
        let (number, words) = line.split_once(' ').unwrap_or((line, ""));
        let kernel_type = usize::try_from(number.parse::<i8>().ok()?).ok().and_then(|index| KernelType::ALL.get(index));
        let parameters = words.split_whitespace().map(Parameter::parse).collect::<Option<_>>()?;
        Some(Self { kernel_type: kernel_type.copied(), words: words.into(), parameters })
    }

    pub fn manifest(
        &self,
        dir: &Path,
        kernel_type: KernelType,
        architecture: &str,
        file_name: &str,
    ) -> Result<String, Error> {
        let size = |kind| match kernel_type.cores_per_block(kind) {
            0 => Ok(0),
            _ => fs::metadata(executable(dir, kind)).map(|file| file.len()).map_err(|_| damaged(dir)),
        };
        let (number, cube, vector) = (kernel_type as u8, size(CoreKind::Cube)?, size(CoreKind::Vector)?);
        Ok(format!("{number} {}\n{cube} {vector} {architecture}\n{file_name}\n", self.words))
    }
}

pub(super) fn executable(dir: &Path, kind: CoreKind) -> PathBuf {
    dir.join(if kind == CoreKind::Cube { "cube" } else { "vector" })
}

pub(super) fn describe(dir: &Path, kind: CoreKind) -> Result<Description, Error> {
    let path = executable(dir, kind);
    let output = Command::new(&path).output().map_err(Error::io(format!("run {}", path.display())))?;
    String::from_utf8_lossy(&output.stdout).lines().last().and_then(Description::parse).ok_or_else(|| damaged(dir))
}

fn damaged(dir: &Path) -> Error {
    Error::DamagedProgram(dir.into())
}

/// A compiled kernel. It runs from its directory, which must outlive it. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Program(Arc<Files>);

#[derive(Debug)]
struct Files {
    dir: PathBuf,
    kernel_type: KernelType,
    architecture: &'static str,
    parameters: Vec<Parameter>,
    file_name: String,
}

impl Program {
    /// Opens what [`Compiler::compile`](crate::Compiler::compile) left in `dir`.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let dir = std::path::absolute(dir).map_err(|_| damaged(dir))?;
        let manifest = fs::read_to_string(dir.join(MANIFEST)).map_err(|_| damaged(&dir))?;
        let mut lines = manifest.splitn(3, '\n');
        let description = lines.next().and_then(Description::parse).ok_or_else(|| damaged(&dir))?;
        let soc = lines.next().and_then(|line| Soc::default_for(line.rsplit(' ').next()?).ok());
        let architecture = soc.ok_or_else(|| damaged(&dir))?.architecture();
        let file_name = lines.next().and_then(|name| name.strip_suffix('\n')).ok_or_else(|| damaged(&dir))?;
        let kernel_type = description.kernel_type.ok_or_else(|| damaged(&dir))?;
        if description.manifest(&dir, kernel_type, architecture, file_name)? != manifest {
            return Err(damaged(&dir));
        }
        Ok(Self(Arc::new(Files {
            dir,
            kernel_type,
            architecture,
            parameters: description.parameters,
            file_name: file_name.into(),
        })))
    }

    /// The cores that a block starts.
    pub fn kernel_type(&self) -> KernelType {
        self.0.kernel_type
    }

    /// The [architecture](Soc::architecture) that it was compiled for. It runs on no chip of another.
    pub fn architecture(&self) -> &'static str {
        self.0.architecture
    }

    /// The entry's parameters, as its signature declares them.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    pub(super) fn executable(&self, kind: CoreKind) -> PathBuf {
        executable(&self.0.dir, kind)
    }

    /// One line of the kernel or of a file that it includes, if that can still be read.
    pub(crate) fn source_line(&self, file: &str, line: u32) -> Option<String> {
        let path = if file == self.0.file_name { self.0.dir.join(SOURCE) } else { file.into() };
        let bytes = fs::read(path).ok()?;
        Some(String::from_utf8_lossy(&bytes).lines().nth(line.checked_sub(1)? as usize)?.trim().into())
    }
}
