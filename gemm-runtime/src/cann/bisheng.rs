//! Runs bisheng on a kernel and its launcher, to make one shared library.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use gemm_codegen::{PLUGIN_ERROR, Route};
use gemm_dsl::ArchKind;
use walkdir::WalkDir;

use super::Toolkit;
use crate::backend::{Compiler, Job};
use crate::cache::Key;
use crate::chip::arch_of;
use crate::{Error, ErrorKind, Result, Soc};

pub(crate) const LIBRARY_FILE: &str = "libkernel.so";

pub(crate) struct Bisheng {
    toolkit: Toolkit,
    program: PathBuf,
    #[cfg_attr(not(feature = "tools"), expect(dead_code))]
    banner: String,
    route: Route,
    identity: Key,
}

impl Bisheng {
    pub(crate) fn find() -> Result<Self> {
        let toolkit = Toolkit::find()?;
        let route = Route::of((toolkit.release.0, toolkit.release.1)).ok_or_else(|| {
            Error::environment(format!("{toolkit} is too old to build kernels; install 8.2 or later"))
        })?;
        let program = toolkit.bisheng()?;
        let output = run(Command::new(&program).arg("--version"), &toolkit)?;
        if !output.status.success() {
            return Err(Error::environment(format!(
                "{} --version ended with {}; source CANN's set_env.sh\n{}",
                program.display(),
                output.status,
                String::from_utf8_lossy(&output.stderr)
            )));
        }
        let banner = String::from_utf8_lossy(&output.stdout).into_owned();
        let identity = Key::default().with(&toolkit.version).with(&banner);
        let identity = toolkit.header_directories().iter().chain([&program]).fold(identity, stamp);
        Ok(Self { toolkit, program, banner, route, identity })
    }

    /// Keeps one chip's cache entries apart from another's.
    pub(crate) fn for_soc(self, soc: Soc) -> Result<Self> {
        self.check_builds_for(arch_of(soc))?;
        Ok(Self { identity: self.identity.with(soc.name()), ..self })
    }

    pub(crate) fn check_builds_for(&self, arch: ArchKind) -> Result<()> {
        let (toolkit, (major, minor)) = (&self.toolkit, Route::first_release(arch));
        if (toolkit.release.0, toolkit.release.1) >= (major, minor) {
            return Ok(());
        }
        Err(Error::environment(format!(
            "{toolkit} is too old to build kernels for {}; install {major}.{minor} or later",
            arch.spelling()
        )))
    }

    #[cfg(feature = "tools")]
    pub(crate) fn describe(&self) -> String {
        format!("{} ({}), {}", self.program.display(), self.banner.lines().next().unwrap_or_default(), self.route)
    }

    /// File names are relative, so the same job gives the same command wherever it is built.
    fn arguments(&self, job: &Job) -> Vec<OsString> {
        let mut arguments = self.route.compile_flags(&self.toolkit.root, job.arch, job.mixed);
        arguments.extend(job.flags());
        arguments.extend([launcher_file(job), "-o".into(), LIBRARY_FILE.into()].map(OsString::from));
        arguments.extend(self.route.link_flags(&self.toolkit.root));
        arguments
    }
}

impl Compiler for Bisheng {
    fn key(&self, job: &Job) -> Key {
        let arguments = self.arguments(job);
        self.identity.clone().with(job.kernel).with(job.launcher).with_all(arguments.iter().map(|a| a.as_bytes()))
    }

    fn compile(&self, job: &Job, directory: &Path) -> Result<()> {
        self.check_builds_for(job.arch)?;
        for (name, text) in [(format!("{}.cpp", job.entry), job.kernel), (launcher_file(job), job.launcher)] {
            fs::write(directory.join(&name), with_unique_entry(job, text))
                .map_err(|error| Error::environment(format!("cannot write {name} under TMPDIR: {error}")))?;
        }
        let arguments = self.arguments(job);
        let output = run(Command::new(&self.program).args(&arguments).current_dir(directory), &self.toolkit)?;
        let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() && directory.join(LIBRARY_FILE).is_file() && !log.contains(PLUGIN_ERROR) {
            return Ok(());
        }
        let words: Vec<_> = [self.program.as_os_str()]
            .into_iter()
            .chain(arguments.iter().map(OsString::as_os_str))
            .map(|word| word.to_string_lossy())
            .collect();
        let command = shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(Error::input)?;
        let machine_at_fault = output.status.code().is_none() || log.contains("No space left on device");
        Err(Error::new(
            if machine_at_fault { ErrorKind::Environment } else { ErrorKind::Kernel },
            format!(
                "bisheng of CANN {} could not build {} ({})\ncommand: {command}\nthe source is kept in {}\n{}",
                self.toolkit.version,
                job.entry,
                output.status,
                directory.display(),
                log.trim_end()
            ),
        ))
    }
}

/// Variants of one spec share its name, but CANN's registry and logs need one each. A macro would not do: the compiler
/// finds a kernel's type by where its name is spelt.
fn with_unique_entry(job: &Job, text: &str) -> String {
    let variant = Key::default().with(job.kernel).with_all(job.flags().map(OsString::into_vec)).hex();
    let (mut renamed, mut copied) = (String::new(), 0);
    for (start, entry) in text.match_indices(job.entry) {
        let (end, is_tail) = (start + entry.len(), text[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_'));
        if !is_tail && text[end..].trim_start().starts_with(['(', '<']) {
            renamed.extend([&text[copied..end], "_", &variant[..8]]);
            copied = end;
        }
    }
    renamed + &text[copied..]
}

fn launcher_file(job: &Job) -> String {
    format!("{}_launch.cpp", job.entry)
}

fn run(command: &mut Command, toolkit: &Toolkit) -> Result<Output> {
    command
        .env("ASCEND_HOME_PATH", &toolkit.root)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Error::environment(format!("cannot run {}: {error}", command.get_program().display())))
}

/// Adds the name, size and modification time of each file under `path`: a toolkit has too many headers to read.
fn stamp(key: Key, path: &PathBuf) -> Key {
    let files = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().flatten();
    files.fold(key, |key, file| match file.metadata() {
        Ok(about) if about.is_file() => key
            .with(file.path().as_os_str().as_bytes())
            .with_all([about.size() as i64, about.mtime(), about.mtime_nsec()].map(i64::to_le_bytes)),
        _ => key,
    })
}
