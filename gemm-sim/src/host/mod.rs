//! The kernel as a host program: compiling it, and running it in a child process that streams records.

mod build;
mod compiler;
mod diagnostics;
mod headers;
mod kernel_type;
pub(crate) mod limits;
mod outline;
mod process;
mod program;
mod source;
mod store;
mod tape;

pub use compiler::Compiler;
pub use kernel_type::KernelType;
pub(crate) use process::{Ending, Process};
pub use program::{Parameter, Program};
pub use source::Source;
pub(crate) use tape::{Tape, TapeUse};
