//! Gives lowered IR its addresses and all its synchronisation, from what each node reads and writes.
//!
//! The passes know the target's pipes and memories, and nothing of policies or epilogues.

mod addresses;
mod barriers;
mod effects;
mod flags;
mod phases;
mod stages;
#[cfg(test)]
mod tests;

use crate::ir::Kernel;
use crate::target::Target;

pub(crate) fn run(kernel: &mut Kernel, target: &dyn Target) {
    stages::place_steps(kernel);
    phases::separate(kernel);
    barriers::place(kernel, target);
    addresses::assign(kernel, target);
    flags::place(kernel, target);
}
