//! Builds a kernel's unchanged text into one executable for each kind of core that it runs on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::program::{self, Program};
use crate::arch::Arch;
use crate::{CoreKind, Error, Soc};

/// The files that a kernel is compiled against.
const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

const FLAGS: &[&str] = &[
    "-std=c++17",
    "-Og",
    "-w",
    "-pipe",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fno-strict-aliasing",
    "-fno-asynchronous-unwind-tables",
    "-ffp-contract=off",
    // Undefined scalar arithmetic becomes a crash, instead of whatever this host happens to do.
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift-exponent,bounds,return",
    "-fsanitize-undefined-trap-on-error",
];

/// A kernel's text and what is needed to compile it.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    text: &'a str,
    file_name: &'a str,
    entry: &'a str,
    include_dirs: Vec<PathBuf>,
    arch: &'static Arch,
}

impl<'a> Source<'a> {
    /// The kernel whose entry function is named `entry`. Reports call its text `file_name`.
    pub fn new(text: &'a str, file_name: &'a str, entry: &'a str) -> Self {
        Self { text, file_name, entry, include_dirs: Vec::new(), arch: Soc::default().arch() }
    }

    /// Adds a directory to search for included files.
    #[must_use]
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(dir.into());
        self
    }
}

/// The host's C++ compiler.
#[derive(Clone, Debug)]
pub struct Compiler {
    command: Vec<String>,
    identity: String,
}

impl Compiler {
    /// The compiler that `CXX` names, or else the first of `g++`, `clang++` and `c++` on the path.
    pub fn find() -> Result<Self, Error> {
        match env::var("CXX") {
            Ok(command) if !command.trim().is_empty() => Self::new(&command),
            _ => ["g++", "clang++", "c++"]
                .into_iter()
                .find_map(|command| Self::new(command).ok())
                .ok_or_else(|| Error::NoCompiler("none of g++, clang++ and c++ is on the path".into())),
        }
    }

    /// The compiler that `command` runs. As in `CXX`, it may be several words, such as `ccache g++`.
    pub fn new(command: &str) -> Result<Self, Error> {
        let unusable = |why: String| Error::NoCompiler(format!("`{command}` {why}"));
        let words: Vec<String> = if Path::new(command).is_file() {
            vec![command.into()]
        } else {
            command.split_whitespace().map(String::from).collect()
        };
        let (program, arguments) = words.split_first().ok_or_else(|| unusable("is empty".into()))?;
        let output = Command::new(program).args(arguments).arg("--version").output();
        let output = output.map_err(|error| unusable(format!("cannot be run ({error})")))?;
        if !output.status.success() {
            return Err(unusable(format!("fails when asked for its version ({})", output.status)));
        }
        let version = String::from_utf8_lossy(&output.stdout);
        let identity = format!("{}: {}", words.join(" "), version.lines().next().unwrap_or_default());
        Ok(Self { command: words, identity })
    }

    /// The command and its version, on one line.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Everything besides the [`Source`] that decides what [`compile`](Self::compile) builds, to hash into a cache key.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> impl Iterator<Item = &str> {
        let headers = HEADERS.iter().map(|&(_, text)| text);
        [self.identity(), env!("CARGO_PKG_VERSION"), env::consts::ARCH]
            .into_iter()
            .chain(FLAGS.iter().copied())
            .chain(headers)
    }

    /// Compiles a kernel into `dir`, which is created if need be, and may be renamed and [opened](Program::open) later.
    pub fn compile(&self, source: &Source<'_>, dir: &Path) -> Result<Program, Error> {
        let identifier = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if !source.entry.starts_with(|c: char| !c.is_ascii_digit()) || !source.entry.chars().all(identifier) {
            return Err(Error::InvalidArgument(format!("the entry name {:?} is not a C identifier", source.entry)));
        }
        let dir = &std::path::absolute(dir).map_err(Error::io(format!("find {}", dir.display())))?;
        let text = source.text.strip_prefix('\u{feff}').unwrap_or(source.text);
        let name: String = source.file_name.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let main = format!(
            "#include \"kernel_operator.h\"\n#line 1 \"{name}\"\n{text}\n\n#line 1 \"<entry point>\"\n\
             #define SIM_ENTRY {0}\n#define SIM_ENTRY_NAME \"{0}\"\n#include \"sim/driver.h\"\n",
            source.entry
        );
        for (name, text) in HEADERS {
            write(&dir.join("include").join(name), text)?;
        }
        write(&dir.join("main.cpp"), &main)?;
        write(&dir.join(program::SOURCE), text)?;

        self.build(source, dir, CoreKind::Cube)?;
        let description = program::describe(dir)?;
        if description.kernel_type.cores_per_block(CoreKind::Vector) > 0 {
            self.build(source, dir, CoreKind::Vector)?;
        }
        write(&dir.join(program::MANIFEST), &description.manifest(dir, source.file_name)?)?;
        Program::open(dir)
    }

    fn build(&self, source: &Source<'_>, dir: &Path, kind: CoreKind) -> Result<(), Error> {
        let mut arguments: Vec<OsString> = self.command[1..].iter().map(OsString::from).collect();
        arguments.extend(FLAGS.iter().map(OsString::from));
        arguments.push(format!("-D{}", source.arch.core(kind).predefined_macro).into());
        for include in std::iter::once(&dir.join("include")).chain(&source.include_dirs) {
            arguments.extend(["-I".into(), include.into()]);
        }
        arguments.extend([dir.join("main.cpp").into(), "-o".into(), program::executable(dir, kind).into()]);
        let output = Command::new(&self.command[0]).args(&arguments).stdin(Stdio::null()).output();
        let output =
            output.map_err(|error| Error::NoCompiler(format!("`{}` cannot be run ({error})", self.command[0])))?;
        if output.status.success() {
            return Ok(());
        }
        Err(Error::Compile {
            command: format!("{} {}", self.command[0], arguments.join(" ".as_ref()).display()),
            output: String::from_utf8_lossy(&output.stderr).trim_end().into(),
        })
    }
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    let created = path.parent().map_or(Ok(()), fs::create_dir_all);
    created.and_then(|()| fs::write(path, text)).map_err(Error::io(format!("write {}", path.display())))
}
