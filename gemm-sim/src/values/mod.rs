//! The bytes that instructions work on, and their arithmetic.
//!
//! Every on-chip byte is either defined or dirty. Dirt spreads through arithmetic element by element, and is a fault
//! only when it reaches the scalar unit, or GM outside a workspace that the launch has named.

mod avx2;
mod avx512;
mod global;
pub(crate) mod local;
pub(crate) mod moves;
pub(crate) mod number;
pub(crate) mod product;
pub(crate) mod small;
mod small_inputs;

pub(crate) use global::{Combine, Global, dirty_runs};
pub(crate) use local::LocalMemory;
pub(crate) use number::{Overflow, Rounding};
pub(crate) use product::Scratch;

/// What one core's instructions can reach.
pub(crate) struct Data<'a> {
    pub local: &'a mut LocalMemory,
    pub gm: &'a Global<'a>,
    pub scratch: &'a mut Scratch,
}
