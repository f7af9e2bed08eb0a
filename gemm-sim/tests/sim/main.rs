//! The simulator's tests, on small hand-written kernels.

mod instructions;
mod launches;
mod queues;
mod races;
mod sources;
mod support;
mod threads;
mod timing;
mod traps;
