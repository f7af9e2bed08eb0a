//! The limits that a shared host puts on a process, as errors that name them.

use std::io::{self, ErrorKind};

use rustix::process::{Resource, getrlimit};

/// Asks first, because growing a file past the limit kills the process with SIGXFSZ.
pub(crate) fn allow_file(bytes: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if bytes > limit => Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!(
                "simulated memory is a file, which would take {bytes} bytes, but `ulimit -f` allows {limit}; \
                 raise that limit or use a smaller problem"
            ),
        )),
        _ => Ok(()),
    }
}

/// Adds the limit on address space, if there is one, to the error of a mapping or allocation that failed.
pub fn blame_address_space(error: io::Error) -> io::Error {
    match getrlimit(Resource::As).current {
        Some(limit) if error.kind() == ErrorKind::OutOfMemory => io::Error::new(
            ErrorKind::OutOfMemory,
            format!(
                "the process has used up the {limit} bytes of address space that `ulimit -v` allows; \
                 raise that limit or use a smaller problem"
            ),
        ),
        _ => error,
    }
}
