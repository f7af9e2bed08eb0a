//! The compiler's command lines for one kernel on one kind of core.
//!
//! The quick way takes the driver as an object, and the header precompiled, from the [store](super::store). It only ever
//! succeeds or steps aside: what a user reads about a failure comes from the plain way, which needs no cache.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::headers::{self, Headers};
use super::limits;
use super::store::Entry;

pub(super) const MAIN: &str = "main.cpp";
const DRIVER: &str = "driver.o";
const PREFIX: &str = "prefix.h";

/// How every main file starts. The kernel's own macros come later, so they cannot change what this means.
pub(super) const PREFIX_TEXT: &str = "#include <kernel_operator.h>\n#include <sim/entry.h>\n";

/// Room for a precompiled header.
const HEADER_BYTES: u64 = 32 << 20;

/// Two thirds of a link go on reading the C++ library's symbols, which only unwinding would need.
const WITHOUT_UNWINDING: &str = "-fno-exceptions";
const C_LIBRARIES: [&str; 4] = ["-nodefaultlibs", "-lm", "-lc", "-lgcc"];

pub(super) struct Build<'a> {
    /// The compiler, and every flag that the driver and the header are compiled with too.
    pub command: Vec<&'a str>,
    /// Whether the kernel may call the C++ library.
    pub is_hosted: bool,
    pub own_dir: Option<&'a Path>,
    pub include_dirs: &'a [PathBuf],
    /// It holds the main file.
    pub dir: &'a Path,
    pub executable: PathBuf,
}

impl Build<'_> {
    /// The arguments that build everything from source, once the headers are in `dir`.
    pub fn plain_arguments(&self) -> Vec<OsString> {
        self.arguments(Headers(self.dir), Headers(self.dir).driver())
    }

    pub fn run(&self, arguments: &[OsString]) -> io::Result<Output> {
        let mut command = Command::new(self.command[0]);
        command.args(&self.command[1..]).args(arguments).env("LC_ALL", "C").stdin(Stdio::null()).output()
    }

    /// Whether the quick way built the executable. `fingerprint` stands for the compiler and the headers.
    pub fn quickly(&self, root: &Path, fingerprint: &[&str]) -> bool {
        let common = Entry::new(root, (fingerprint, &self.command, self.is_hosted));
        let headers = Headers(common.path());
        // Precompiling pays from the third kernel on, so a first one goes without.
        let precompiled = match common.stamp() {
            Some(stamp) => self.precompiled(headers, Entry::new(root, (common.path(), stamp))),
            None if common.publish(|staging| self.build_common(Headers(staging))) => None,
            None => return false,
        };
        let mut arguments = self.arguments(headers, common.path().join(DRIVER));
        arguments.extend(precompiled.iter().flat_map(|entry| ["-include".into(), entry.path().join(PREFIX).into()]));
        arguments.extend(C_LIBRARIES.iter().filter(|_| !self.is_hosted).map(OsString::from));
        let Ok(output) = self.run_quick(arguments) else { return false };
        // An update of the system's headers makes it stale, which only the compiler can tell.
        let is_blamed = |entry: &Entry| {
            !output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains(&*entry.path().to_string_lossy())
        };
        precompiled.filter(is_blamed).inspect(Entry::discard);
        output.status.success()
    }

    fn arguments(&self, headers: Headers<'_>, driver: PathBuf) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = self.own_dir.iter().flat_map(|dir| ["-iquote".into(), dir.into()]).collect();
        for include in [&headers.own()].into_iter().chain(self.include_dirs).chain([&headers.other()]) {
            arguments.extend(["-I".into(), include.into()]);
        }
        arguments.extend([self.dir.join(MAIN), driver, "-o".into(), self.executable.clone()].map(OsString::from));
        // Host code that the entry never reaches may call what does not exist here.
        arguments.push("-Wl,--gc-sections".into());
        arguments
    }

    fn run_quick(&self, mut arguments: Vec<OsString>) -> io::Result<Output> {
        arguments.extend((!self.is_hosted).then(|| WITHOUT_UNWINDING.into()));
        self.run(&arguments)
    }

    fn compile(&self, headers: Headers<'_>, language: &str, input: PathBuf, output: PathBuf) -> bool {
        let arguments = ["-c".into(), "-I".into(), headers.own(), language.into(), input, "-o".into(), output];
        self.run_quick(arguments.map(OsString::from).into()).is_ok_and(|output| output.status.success())
    }

    fn build_common(&self, headers: Headers<'_>) -> bool {
        headers.write().and_then(|()| headers::write(&headers.0.join(PREFIX), PREFIX_TEXT)).is_ok()
            && self.compile(headers, "-xc++", headers.driver(), headers.0.join(DRIVER))
    }

    /// Both g++ and clang take `x.h.gch` for an `-include x.h`, which need not exist.
    fn precompiled(&self, headers: Headers<'_>, entry: Entry) -> Option<Entry> {
        let build = |staging: &Path| {
            self.compile(headers, "-xc++-header", headers.0.join(PREFIX), staging.join(format!("{PREFIX}.gch")))
        };
        (entry.stamp().is_some() || (limits::allow_file(HEADER_BYTES).is_ok() && entry.publish(build))).then_some(entry)
    }
}
