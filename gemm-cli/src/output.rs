//! Everything that the command writes. A file is replaced whole or not at all, and a closed pipe is no failure.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gemm_runtime::{Error, ErrorKind, Result};
use tempfile::NamedTempFile;

/// `println!` that survives a closed pipe.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::print_line(format_args!($($format)*)) };
}

/// `eprintln!` that survives a closed pipe.
macro_rules! note {
    ($($format:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)*)));
    }};
}

pub(crate) fn print_line(line: std::fmt::Arguments) {
    // A reader such as `head` may leave early; the work goes on, so that the exit status still tells its outcome.
    if let Err(error) = writeln!(io::stdout(), "{line}")
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        note!("error: cannot write to standard output: {error}");
        std::process::exit(3);
    }
}

/// A file that is about to be written.
pub(crate) struct Destination {
    shown: PathBuf,
    /// With links followed, so that a link stays one.
    pub target: PathBuf,
}

/// A complete file, waiting beside its destination.
pub(crate) struct Staged<'a>(NamedTempFile, &'a Destination);

impl Destination {
    /// Makes sure that `path` can be written, before any long work is done for it.
    pub fn new(path: &Path) -> Result<Self> {
        let resolve = || match fs::metadata(path) {
            Ok(existing) if !existing.is_file() => Err(io::Error::other("it is not a regular file")),
            Ok(existing) if existing.permissions().readonly() => Err(io::Error::other("it is read-only")),
            Ok(_) => path.canonicalize(),
            Err(_) => {
                let path = std::path::absolute(path)?;
                let (directory, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
                Ok(directory.canonicalize()?.join(name))
            }
        };
        let destination = Self { shown: path.into(), target: resolve().map_err(|error| cannot_write(path, &error))? };
        destination.stage(|_| Ok(()))?;
        Ok(destination)
    }

    /// Writes the new contents, but leaves the destination as it is.
    pub fn stage(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Staged<'_>> {
        let staged = || {
            let directory = self.target.parent().unwrap_or(Path::new("/"));
            let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory)?;
            if let Ok(existing) = fs::metadata(&self.target) {
                file.as_file().set_permissions(existing.permissions())?;
            }
            let mut writer = BufWriter::new(file.as_file());
            write(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            Ok(Staged(file, self))
        };
        staged().map_err(|error| cannot_write(&self.shown, &error))
    }
}

impl Staged<'_> {
    /// Replaces the destination in one step.
    pub fn commit(self) -> Result<()> {
        let Self(file, destination) = self;
        file.persist(&destination.target).map(drop).map_err(|failure| cannot_write(&destination.shown, &failure.error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let is_full = matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge);
    let kind = if is_full { ErrorKind::Environment } else { ErrorKind::Input };
    Error::new(kind, format!("cannot write {}: {error}", path.display()))
}
