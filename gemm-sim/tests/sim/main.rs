//! The simulator's tests, on small hand-written kernels.

mod composites;
mod copies;
mod cube_loads;
mod cube_stores;
mod instructions;
mod launches;
mod queues;
mod races;
mod scalars;
mod sources;
mod support;
mod threads;
mod timing;
mod traps;
mod vector;
