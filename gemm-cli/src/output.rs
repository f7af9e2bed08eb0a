//! Everything that the command writes. A file is replaced whole or not at all, and a closed pipe is no failure.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use gemm_runtime::internal::printable;
use gemm_runtime::internal::scratch::{Listed, halt_if_stopping, to_its_end};
use gemm_runtime::{Error, ErrorKind, Result};
use tempfile::TempPath;

/// How long to wait for a lock that is meant to be held for a moment.
const PATIENCE: Duration = Duration::from_secs(10);

/// `println!` that survives a closed pipe.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::print_line(format_args!($($format)*)) };
}

/// `eprintln!` that survives a closed pipe, and escapes control characters.
macro_rules! note {
    ($($format:tt)*) => { $crate::output::print_note(format_args!($($format)*)) };
}

pub(crate) fn print_note(line: std::fmt::Arguments) {
    halt_if_stopping();
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

pub(crate) fn print_line(line: std::fmt::Arguments) {
    halt_if_stopping();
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
pub(crate) struct Staged<'a> {
    /// Closed, since a project may have more files than a process can hold open.
    file: TempPath,
    _listed: Listed,
    destination: &'a Destination,
}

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
            let mode = Permissions::from_mode(0o666);
            let (file, _listed) =
                Listed::new(|| tempfile::Builder::new().permissions(mode).tempfile_in(self.directory()))?;
            if let Ok(existing) = fs::metadata(&self.target) {
                file.as_file().set_permissions(existing.permissions())?;
            }
            let mut writer = BufWriter::new(file.as_file());
            write(&mut writer)?;
            writer.into_inner()?.sync_all()?;
            Ok(Staged { file: file.into_temp_path(), _listed, destination: self })
        };
        staged().map_err(|error| cannot_write(&self.shown, &error))
    }

    /// Replaces the file in one step.
    pub fn replace(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        commit([self.stage(write)?])
    }

    /// Keeps other runs of this command from reading and replacing the file meanwhile, if the file system has locks.
    pub fn lock(&self) -> Option<File> {
        // The file itself is replaced, which would leave its lock behind.
        let (directory, deadline) = (File::open(self.directory()).ok()?, Instant::now() + PATIENCE);
        while matches!(directory.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        Some(directory)
    }

    fn directory(&self) -> &Path {
        self.target.parent().unwrap_or(Path::new("/"))
    }
}

/// Replaces each destination in one step. An interrupt does not come between two of them.
pub(crate) fn commit<'a>(files: impl IntoIterator<Item = Staged<'a>>) -> Result<()> {
    let commit = |Staged { file, _listed, destination }| {
        file.persist(&destination.target).map_err(|failure| cannot_write(&destination.shown, &failure.error))
    };
    to_its_end(|| files.into_iter().try_for_each(commit))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let is_full = matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge);
    let kind = if is_full { ErrorKind::Environment } else { ErrorKind::Input };
    Error::new(kind, format!("cannot write {}: {error}", path.display()))
}
