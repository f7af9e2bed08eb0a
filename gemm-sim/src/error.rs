//! Errors fall into three groups: the kernel is wrong, the call is wrong, or the host lacks something.

use std::io;
use std::path::PathBuf;

use crate::Fault;

/// Why the simulator could not compile or finish a kernel.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kernel broke a rule of the hardware, crashed or did not end.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The host compiler rejected the kernel's text.
    #[error("the kernel does not compile\n{summary}")]
    #[non_exhaustive]
    Compile {
        /// The command that failed.
        command: String,
        /// What the compiler printed.
        output: String,
        /// Its first errors, a line each. A name that is not modelled is called so.
        summary: String,
    },
    /// An argument of the call is invalid.
    #[error("{0}")]
    InvalidArgument(String),
    /// An allocation does not fit in [`Memory::CAPACITY`](crate::Memory::CAPACITY).
    #[error("cannot allocate {requested} bytes: the simulated device has {available} bytes free")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for.
        requested: u64,
        /// What is left.
        available: u64,
    },
    /// No usable C++ compiler was found.
    #[error(
        "the simulator needs a C++17 compiler, but {0}; install g++ or clang \
         (`apt install g++`, `dnf install gcc-c++`) or set CXX to one"
    )]
    NoCompiler(String),
    /// A directory does not hold a whole compiled kernel.
    #[error("{} does not hold a complete compiled kernel", .0.display())]
    DamagedProgram(PathBuf),
    /// The operating system refused something.
    #[error("cannot {action}: {source}")]
    #[non_exhaustive]
    Io {
        /// What was being done.
        action: String,
        /// The system's error.
        source: io::Error,
    },
}

impl Error {
    /// For `map_err`: names the action that an I/O error interrupted.
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action: action.into(), source }
    }
}
