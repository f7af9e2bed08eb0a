//! The kernel as a host program: compiling it, and running it in a child process that streams records.

mod compiler;
pub(crate) mod limits;
mod process;
mod program;

pub use compiler::{Compiler, Source};
pub(crate) use process::{Ending, Process};
pub use program::{KernelType, Parameter, Program};
