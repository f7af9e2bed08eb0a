//! The simulator's tests, on small hand-written kernels.

mod support;
mod traps;
