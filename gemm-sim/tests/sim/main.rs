//! The simulator's tests, on small hand-written kernels.

mod instructions;
mod launches;
mod races;
mod support;
mod threads;
mod timing;
mod traps;
