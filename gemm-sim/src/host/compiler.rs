//! Builds a kernel's unchanged text into one executable for each kind of core that it runs on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs, thread};

use super::build::{Build, MAIN};
use super::diagnostics::summarise;
use super::headers::{self, Headers, write};
use super::outline::Outline;
use super::program::{self, Program};
use super::store;
use crate::{CoreKind, Error, KernelType, Source};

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
    // So that the linker can drop what the entry never reaches.
    "-ffunction-sections",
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
    /// Where the parts that all kernels share are kept.
    cache: Option<PathBuf>,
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
        Ok(Self { command: words, identity, is_chosen: true, cache: Self::cache_directory() })
    }

    /// The command and its version, on one line.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Everything besides the [`Source`] that decides what [`compile`](Self::compile) builds, to hash into a cache key.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> impl Iterator<Item = &str> {
        let own = [self.identity(), env!("CARGO_PKG_VERSION"), env::consts::ARCH];
        own.into_iter().chain(FLAGS.iter().copied()).chain(headers::texts())
    }

    /// `ASCEND_GEMM_CACHE`, or `ascend-gemm` in the user's cache directory.
    #[doc(hidden)]
    pub fn cache_directory() -> Option<PathBuf> {
        store::cache_directory()
    }

    /// Compiles a kernel into `dir`, which is created if need be, and may be renamed and [opened](Program::open) later.
    ///
    /// What all kernels share is built once, and kept in `ASCEND_GEMM_CACHE` or the user's cache directory if it can be.
    pub fn compile(&self, source: &Source<'_>, dir: &Path) -> Result<Program, Error> {
        source.check()?;
        let dir = &std::path::absolute(dir).map_err(Error::io(format!("find {}", dir.display())))?;
        let outline = Outline::of(source.text);
        write(&dir.join(MAIN), &source.main_file(&outline.device_text))?;
        write(&dir.join(program::SOURCE), source.text)?;

        let job = Job { source, outline: &outline, dir, has_headers: Mutex::new(false) };
        let build = |kind| match self.build(&job, kind, &[]) {
            Err(Error::Compile { .. }) if source.is_lenient => match self.clang_instead() {
                Some(clang) => clang.build(&job, kind, &[]),
                None => self.build(&job, kind, LENIENT_FLAGS),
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

    fn build(&self, job: &Job<'_>, kind: CoreKind, more_flags: &[&str]) -> Built {
        let &Job { source, outline, dir, .. } = job;
        let core = format!("-D{}", source.arch.core(kind).predefined_macro);
        let mut command: Vec<_> = self.command.iter().map(String::as_str).collect();
        command.extend(FLAGS.iter().chain(more_flags));
        // CANN's header brings some standard ones, which kernels rely on and which take a while to read.
        let is_hosted = source.text.contains("std") || source.text.matches("include").count() > 1;
        command.extend(is_hosted.then_some("-DSIM_STANDARD_HEADERS"));
        // The type is inferred from the functions that are left.
        command.extend(source.infers_type.then_some("-fno-inline"));
        command.push(&core);
        let (own_dir, include_dirs) = (source.own_dir.as_deref(), &source.include_dirs[..]);
        let build =
            Build { command, is_hosted, own_dir, include_dirs, dir, executable: program::executable(dir, kind) };
        if self.cache.as_ref().is_some_and(|root| build.quickly(root, &Vec::from_iter(self.fingerprint()))) {
            return Ok(());
        }

        job.write_headers()?;
        let arguments = build.plain_arguments();
        let output = build.run(&arguments);
        let output =
            output.map_err(|error| Error::NoCompiler(format!("`{}` cannot be run ({error})", self.command[0])))?;
        if output.status.success() {
            return Ok(());
        }
        let command = format!("{} {}", build.command.join(" "), arguments.join(" ".as_ref()).display());
        let output = String::from_utf8_lossy(&output.stderr).trim_end().to_owned();
        let summary = summarise(&output, &Headers(dir).own().to_string_lossy(), source.entry, &outline.kernels);
        Err(Error::Compile { summary: summary.unwrap_or_else(|| format!("$ {command}\n{output}")), command, output })
    }
}

/// What the builds of one kernel share.
struct Job<'a> {
    source: &'a Source<'a>,
    outline: &'a Outline,
    dir: &'a Path,
    has_headers: Mutex<bool>,
}

impl Job<'_> {
    /// Only once, as the other core's build may be reading them.
    fn write_headers(&self) -> Result<(), Error> {
        let mut has_headers = self.has_headers.lock().unwrap_or_else(PoisonError::into_inner);
        if !*has_headers {
            Headers(self.dir).write()?;
            *has_headers = true;
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Parameter;

    const KERNEL: &str = "#define OWN uint16_t\n#include \"kernel_operator.h\"\n\
        extern \"C\" __global__ __aicore__ void k(OWN, GIVEN) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY); BODY; }";

    /// The outcome, and whether it came the plain way.
    fn compile(compiler: &Compiler, body: &str) -> (Result<Vec<Parameter>, String>, bool) {
        let dir = tempfile::tempdir().unwrap();
        let source = Source::new(KERNEL, "k.cpp", "k").define("GIVEN", "float").define("BODY", body);
        let outcome = compiler.compile(&source, dir.path()).map(|program| program.parameters().to_vec());
        let outcome = outcome.map_err(|error| error.to_string().replace(&*dir.path().to_string_lossy(), ""));
        (outcome, Headers(dir.path()).own().exists())
    }

    #[test]
    fn shared_parts_change_nothing_but_the_time() {
        for command in ["g++", "clang++"] {
            let root = tempfile::tempdir().unwrap();
            let quick = Compiler { cache: Some(root.path().into()), ..Compiler::new(command).unwrap() };
            let parameters = Ok(vec![Parameter::U16, Parameter::F32]);
            for entries in [1, 2, 2] {
                assert_eq!(compile(&quick, ""), (parameters.clone(), false), "{command}");
                assert_eq!(fs::read_dir(root.path()).unwrap().count(), entries, "{command}");
            }
            assert_eq!(compile(&quick, "try { throw 1; } catch (int) {}"), (parameters, true), "{command}");

            let below_a_file = tempfile::NamedTempFile::new().unwrap();
            let plain = Compiler { cache: Some(below_a_file.path().join("cache")), ..quick.clone() };
            let (error, _) = compile(&quick, "AscendC::Unheard()");
            assert!(error.as_ref().is_err_and(|error| error.contains("`Unheard` is not declared")), "{error:?}");
            assert_eq!(compile(&plain, "AscendC::Unheard()").0, error);
        }
    }
}
