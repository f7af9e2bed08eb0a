//! A kernel's text and options, and the one file that is compiled from them.

use std::fmt::Write;
use std::path::PathBuf;

use super::build::PREFIX_TEXT;
use crate::arch::Arch;
use crate::{Error, KernelType, Soc};

/// What the compiler calls the lines that are added after the kernel's.
pub(super) const ENTRY_POINT: &str = "<entry point>";

/// A kernel's text and what is needed to compile it.
///
/// The text may hold host code too. Functions that launch a kernel or call ACL are left out, as is `main`.
#[derive(Clone, Debug)]
pub struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) file_name: &'a str,
    pub(super) entry: &'a str,
    pub(super) own_dir: Option<PathBuf>,
    pub(super) include_dirs: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    pub(super) kernel_type: Option<KernelType>,
    pub(super) infers_type: bool,
    pub(super) is_lenient: bool,
    pub(super) arch: &'static Arch,
}

impl<'a> Source<'a> {
    /// The kernel whose entry function is `entry`, such as `add` or `ops::add<half, 8>`. Reports call its text
    /// `file_name`.
    pub fn new(text: &'a str, file_name: &'a str, entry: &'a str) -> Self {
        Self {
            text: text.strip_prefix('\u{feff}').unwrap_or(text),
            file_name,
            entry,
            own_dir: None,
            include_dirs: Vec::new(),
            defines: Vec::new(),
            kernel_type: None,
            infers_type: false,
            is_lenient: false,
            arch: Soc::default().arch(),
        }
    }

    /// Names the directory that the text was read from. `#include "..."` looks there first, so a header of the kernel's
    /// own may have the name of one of CANN's, such as `kernel_utils.h`.
    #[must_use]
    pub fn own_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { own_dir: Some(dir.into()), ..self }
    }

    /// Adds a directory to search for included files, after the simulator's stand-ins for CANN's headers.
    #[must_use]
    pub fn include_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(dir.into());
        self
    }

    /// Defines a macro for the kernel's text, as `-D name=value` does.
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.defines.push((name.into(), value.into()));
        self
    }

    /// Compiles for this chip's architecture.
    #[must_use]
    pub fn soc(self, soc: Soc) -> Self {
        Self { arch: soc.arch(), ..self }
    }

    /// Overrides the type that the source names, as a build's flags can.
    #[must_use]
    pub fn kernel_type(self, kernel_type: KernelType) -> Self {
        Self { kernel_type: Some(kernel_type), ..self }
    }

    /// If the source names no type, goes by whether the entry reaches the cube's instructions, as CANN's builds do.
    #[must_use]
    pub fn infer_kernel_type(self) -> Self {
        Self { infers_type: true, ..self }
    }

    /// If the text fails as strict C++17, tries again as near to bisheng as this host comes: with `clang++` if it is
    /// there and no other compiler was asked for, and else with laxer options.
    #[must_use]
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// The entry without its template arguments.
    pub(super) fn entry_path(&self) -> &'a str {
        self.entry.split('<').next().unwrap_or_default().trim().trim_start_matches("::")
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_argument_letter = |letter: char| letter.is_ascii_alphanumeric() || "_:<>, -()".contains(letter);
        if !self.entry_path().split("::").all(is_identifier) || !self.entry.chars().all(is_argument_letter) {
            let message =
                format!("the entry {:?} is not the name of a function, such as add or ops::add<half>", self.entry);
            return Err(Error::InvalidArgument(message));
        }
        for (name, value) in &self.defines {
            let is_one_line = !format!("{name}{value}").contains(['\n', '\r']) && !value.ends_with('\\');
            if !is_identifier(name.split('(').next().unwrap_or_default()) || !is_one_line {
                let message =
                    format!("cannot define {name:?} as {value:?}: a macro needs a name, and a value of one line");
                return Err(Error::InvalidArgument(message));
            }
        }
        Ok(())
    }

    /// The macros come after our header, so that a short one such as `T` cannot disturb it.
    pub(super) fn main_file(&self, device_text: &str) -> String {
        let mut main = format!("{PREFIX_TEXT}#line 1 \"<macros>\"\n");
        for (name, value) in &self.defines {
            let _ = writeln!(main, "#define {name} {value}");
        }
        let file: String = self.file_name.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let (entry, name) = (self.entry, self.entry_path().rsplit("::").next().unwrap_or_default());
        format!(
            "{main}#line 1 \"{file}\"\n{device_text}\n\n#line 1 \"{ENTRY_POINT}\"\n\
             ::sim::Entry simEntry() {{ constexpr auto simKernel = &{entry}; return ::sim::entryOf<simKernel>(simKernel); }}\n\
             const char* simEntryName() {{ return \"{name}\"; }}\n"
        )
    }
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|letter: char| !letter.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
