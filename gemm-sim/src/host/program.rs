//! A compiled kernel on disk. Its manifest is written last and holds the executables' sizes, so a directory that was
//! cut short does not open.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::{CoreKind, Error};

pub(super) const MANIFEST: &str = "program.txt";
pub(super) const SOURCE: &str = "kernel.cpp";

/// The cores that each block of a launch starts: `KERNEL_TASK_TYPE_DEFAULT`'s argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelType {
    /// One cube core; no cross-core flags.
    CubeOnly,
    /// One vector core; no cross-core flags.
    VectorOnly,
    /// One cube core.
    Mix1To0,
    /// One vector core.
    Mix0To1,
    /// A cube core and a vector core.
    Mix1To1,
    /// A cube core and two vector cores. A kernel that names no type has this one.
    Mix1To2,
}

impl KernelType {
    /// In the order of `KernelMetaType` in the header.
    const ALL: [Self; 6] =
        [Self::CubeOnly, Self::VectorOnly, Self::Mix1To0, Self::Mix0To1, Self::Mix1To1, Self::Mix1To2];

    pub(crate) fn cores_per_block(self, kind: CoreKind) -> u32 {
        match (self, kind) {
            (Self::VectorOnly | Self::Mix0To1, CoreKind::Cube) | (Self::CubeOnly | Self::Mix1To0, CoreKind::Vector) => {
                0
            }
            (Self::Mix1To2, CoreKind::Vector) => 2,
            _ => 1,
        }
    }

    pub(crate) fn is_mixed(self) -> bool {
        !matches!(self, Self::CubeOnly | Self::VectorOnly)
    }
}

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
}

/// What an executable says of its entry: a digit for the kernel type, then a letter for each parameter.
#[derive(Debug)]
pub(super) struct Description {
    line: String,
    pub kernel_type: KernelType,
    parameters: Vec<Parameter>,
}

impl Description {
    fn parse(line: &str) -> Option<Self> {
        let mut letters = line.chars();
        let kernel_type = *KernelType::ALL.get(letters.next()?.to_digit(10)? as usize)?;
        let parameter = |letter| match letter {
            'p' => Some(Parameter::Address),
            'i' => Some(Parameter::U32),
            'l' => Some(Parameter::U64),
            'f' => Some(Parameter::F32),
            _ => None,
        };
        Some(Self { line: line.into(), kernel_type, parameters: letters.map(parameter).collect::<Option<_>>()? })
    }

    pub fn manifest(&self, dir: &Path, file_name: &str) -> Result<String, Error> {
        let size = |kind| match self.kernel_type.cores_per_block(kind) {
            0 => Ok(0),
            _ => fs::metadata(executable(dir, kind)).map(|file| file.len()).map_err(|_| damaged(dir)),
        };
        Ok(format!("{}\n{} {}\n{file_name}\n", self.line, size(CoreKind::Cube)?, size(CoreKind::Vector)?))
    }
}

pub(super) fn executable(dir: &Path, kind: CoreKind) -> PathBuf {
    dir.join(if kind == CoreKind::Cube { "cube" } else { "vector" })
}

pub(super) fn describe(dir: &Path) -> Result<Description, Error> {
    let path = executable(dir, CoreKind::Cube);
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
    description: Description,
    file_name: String,
}

impl Program {
    /// Opens what [`Compiler::compile`](crate::Compiler::compile) left in `dir`.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let dir = std::path::absolute(dir).map_err(|_| damaged(dir))?;
        let manifest = fs::read_to_string(dir.join(MANIFEST)).map_err(|_| damaged(&dir))?;
        let mut lines = manifest.splitn(3, '\n');
        let description = lines.next().and_then(Description::parse).ok_or_else(|| damaged(&dir))?;
        let file_name = lines.nth(1).and_then(|name| name.strip_suffix('\n')).ok_or_else(|| damaged(&dir))?;
        if description.manifest(&dir, file_name)? != manifest {
            return Err(damaged(&dir));
        }
        Ok(Self(Arc::new(Files { dir, description, file_name: file_name.into() })))
    }

    /// The cores that a block starts.
    pub fn kernel_type(&self) -> KernelType {
        self.0.description.kernel_type
    }

    /// The entry's parameters, as its signature declares them.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.description.parameters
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
