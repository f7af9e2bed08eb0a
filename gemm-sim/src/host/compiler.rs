//! Builds a kernel's unchanged text into one executable for each kind of core that it runs on.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use super::diagnostics::summarise;
use super::outline::Outline;
use super::program::{self, Program};
use crate::{CoreKind, Error, KernelType, Source};

/// The files that a kernel is compiled against.
const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// CANN's other headers that kernels include. What is modelled of them is in `kernel_operator.h`, so these are empty.
const OTHER_HEADERS: &str = "kernel_basic_intf.h kernel_common.h kernel_cube_intf.h kernel_log.h kernel_operator_intf.h \
    kernel_operator_list_tensor_intf.h kernel_struct_fixpipe.h kernel_tensor.h kernel_tiling/kernel_tiling.h kernel_tpipe.h \
    kernel_type.h kernel_utils.h kernel_vec_intf.h basic_api/kernel_basic_intf.h basic_api/kernel_common.h \
    basic_api/kernel_cube_intf.h basic_api/kernel_operator_list_tensor_intf.h basic_api/kernel_tensor.h \
    basic_api/kernel_tpipe.h basic_api/kernel_vec_intf.h basic_api/kernel_operator_block_sync_intf.h \
    kernel_event.h kernel_macros.h lib/matmul_intf.h lib/matrix/matmul/tiling.h \
    utils/debug/asc_assert.h utils/debug/asc_dump.h utils/debug/asc_printf.h";

/// Under C++20 g++ finds `ReduceSum<float>(tensor)` by its argument's namespace, as bisheng always does.
const LENIENT_FLAGS: &[&str] = &["-std=c++20", "-fpermissive"];

const FLAGS: &[&str] = &[
    "-std=c++17",
    "-Og",
    "-w",
    "-pipe",
    "-fno-threadsafe-statics",
    "-fno-strict-aliasing",
    "-fno-asynchronous-unwind-tables",
    "-ffp-contract=off",
    // Host code that the entry never reaches may call what does not exist here.
    "-ffunction-sections",
    "-Wl,--gc-sections",
    // Undefined scalar arithmetic becomes a crash, instead of whatever this host happens to do.
    "-fsanitize=signed-integer-overflow,shift-exponent,bounds,return",
    // On x86-64 the driver follows up a division by zero itself.
    #[cfg(not(target_arch = "x86_64"))]
    "-fsanitize=integer-divide-by-zero",
    "-fsanitize-undefined-trap-on-error",
];

/// The host's C++ compiler.
#[derive(Clone, Debug)]
pub struct Compiler {
    command: Vec<String>,
    identity: String,
    /// Whether the user asked for this very one.
    is_chosen: bool,
}

impl Compiler {
    /// The compiler that `CXX` names, or else the first of `g++`, `clang++` and `c++` on the path.
    pub fn find() -> Result<Self, Error> {
        match env::var("CXX") {
            Ok(command) if !command.trim().is_empty() => Self::new(&command),
            _ => ["g++", "clang++", "c++"]
                .into_iter()
                .find_map(|command| Some(Self { is_chosen: false, ..Self::new(command).ok()? }))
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
        Ok(Self { command: words, identity, is_chosen: true })
    }

    /// The command and its version, on one line.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Everything besides the [`Source`] that decides what [`compile`](Self::compile) builds, to hash into a cache key.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> impl Iterator<Item = &str> {
        let headers = HEADERS.iter().map(|&(_, text)| text);
        [self.identity(), env!("CARGO_PKG_VERSION"), env::consts::ARCH, OTHER_HEADERS]
            .into_iter()
            .chain(FLAGS.iter().copied())
            .chain(headers)
    }

    /// Compiles a kernel into `dir`, which is created if need be, and may be renamed and [opened](Program::open) later.
    pub fn compile(&self, source: &Source<'_>, dir: &Path) -> Result<Program, Error> {
        source.check()?;
        let dir = &std::path::absolute(dir).map_err(Error::io(format!("find {}", dir.display())))?;
        let outline = Outline::of(source.text);
        for (name, text) in HEADERS {
            write(&dir.join("include").join(name), text)?;
        }
        OTHER_HEADERS.split(' ').try_for_each(|name| write(&dir.join("other").join(name), ""))?;
        write(&dir.join("main.cpp"), &source.main_file(&outline.device_text))?;
        write(&dir.join(program::SOURCE), source.text)?;

        let build = |kind| match self.build(source, &outline, dir, kind, &[]) {
            Err(Error::Compile { .. }) if source.is_lenient => match self.clang_instead() {
                Some(clang) => clang.build(source, &outline, dir, kind, &[]),
                None => self.build(source, &outline, dir, kind, LENIENT_FLAGS),
            },
            outcome => outcome,
        };
        let (cube, vector) = if source.infers_type { both(build) } else { (Ok(build(CoreKind::Cube)?), None) };
        // A kernel need compile only for the cores that it runs on.
        let described = match (&cube, vector.as_ref()) {
            (Err(_), Some(Err(_))) => return Err(vector.and_then(Result::err).expect("just matched")),
            (Err(_), _) => CoreKind::Vector,
            (Ok(()), _) => CoreKind::Cube,
        };
        let description = program::describe(dir, described)?;
        let own = outline.kernels.iter().find(|kernel| kernel.name == source.entry_path());
        let named =
            source.kernel_type.or(description.kernel_type).or_else(|| KernelType::in_qualifiers(&own?.qualifiers));
        let kernel_type = match named {
            Some(named) => named,
            None if cube.is_err() || matches!(vector, Some(Err(_))) || !source.infers_type => KernelType::Mix1To2,
            None => KernelType::infer(&read(dir, CoreKind::Cube)?, &read(dir, CoreKind::Vector)?),
        };
        if kernel_type.cores_per_block(CoreKind::Cube) > 0 {
            cube?;
        }
        if kernel_type.cores_per_block(CoreKind::Vector) > 0 {
            vector.unwrap_or_else(|| build(CoreKind::Vector))?;
        }
        write(
            &dir.join(program::MANIFEST),
            &description.manifest(dir, kernel_type, source.arch.name, source.file_name)?,
        )?;
        Program::open(dir)
    }

    /// bisheng is a clang, and takes C++ that g++ does not.
    fn clang_instead(&self) -> Option<Self> {
        (!self.is_chosen && self.command[0] != "clang++").then(|| Self::new("clang++").ok()).flatten()
    }

    fn build(&self, source: &Source<'_>, outline: &Outline, dir: &Path, kind: CoreKind, more_flags: &[&str]) -> Built {
        let own_headers = dir.join("include");
        let mut arguments: Vec<OsString> = self.command[1..].iter().map(OsString::from).collect();
        arguments.extend(FLAGS.iter().chain(more_flags).map(OsString::from));
        // CANN's header brings some standard ones, which kernels rely on and which take a while to read.
        let may_need_them = source.text.contains("std") || source.text.matches("include").count() > 1;
        arguments.extend(may_need_them.then(|| "-DSIM_STANDARD_HEADERS".into()));
        // The type is inferred from the functions that are left.
        arguments.extend(source.infers_type.then(|| "-fno-inline".into()));
        arguments.push(format!("-D{}", source.arch.core(kind).predefined_macro).into());
        arguments.extend(source.own_dir.iter().flat_map(|dir| ["-iquote".into(), dir.into()]));
        for include in std::iter::once(&own_headers).chain(&source.include_dirs).chain([&dir.join("other")]) {
            arguments.extend(["-I".into(), include.into()]);
        }
        arguments.extend([dir.join("main.cpp"), own_headers.join("sim/driver.cpp")].map(OsString::from));
        arguments.extend(["-o".into(), program::executable(dir, kind).into()]);
        let output = Command::new(&self.command[0]).args(&arguments).env("LC_ALL", "C").stdin(Stdio::null()).output();
        let output =
            output.map_err(|error| Error::NoCompiler(format!("`{}` cannot be run ({error})", self.command[0])))?;
        if output.status.success() {
            return Ok(());
        }
        let command = format!("{} {}", self.command[0], arguments.join(" ".as_ref()).display());
        let output = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        let summary = summarise(&output, &own_headers.to_string_lossy(), source.entry, &outline.kernels);
        Err(Error::Compile { summary: summary.unwrap_or_else(|| format!("$ {command}\n{output}")), command, output })
    }
}

type Built = Result<(), Error>;

/// Side by side, if the host has a thread to spare.
fn both(build: impl Fn(CoreKind) -> Built + Sync) -> (Built, Option<Built>) {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, || build(CoreKind::Vector));
        let cube = build(CoreKind::Cube);
        (cube, Some(other.ok().and_then(|other| other.join().ok()).unwrap_or_else(|| build(CoreKind::Vector))))
    })
}

fn read(dir: &Path, kind: CoreKind) -> Result<Vec<u8>, Error> {
    let path = program::executable(dir, kind);
    fs::read(&path).map_err(Error::io(format!("read {}", path.display())))
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    let created = path.parent().map_or(Ok(()), fs::create_dir_all);
    created.and_then(|()| fs::write(path, text)).map_err(Error::io(format!("write {}", path.display())))
}
