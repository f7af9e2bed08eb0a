//! Prints the IR as Ascend C, asking the target for what differs between chips.

mod expression;
mod file;
mod item;
mod lines;
mod statement;

pub(crate) use expression::{condition, element, index, pointer, scalar, tensor};
pub(crate) use file::{Callers, entry_name, kernel_file, launcher_file};
pub(crate) use lines::Lines;

use super::Target;
use crate::ir::{Core, Kernel};

/// Prints the statements and items of one kernel.
#[derive(Clone, Copy)]
struct Printer<'a> {
    kernel: &'a Kernel,
    target: &'a dyn Target,
    /// Whose function is being printed.
    core: Option<Core>,
}
