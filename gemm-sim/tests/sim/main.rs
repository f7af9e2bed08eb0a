//! The simulator's tests, on small hand-written kernels.

mod ascend_950;
mod composites;
mod copies;
mod cube_loads;
mod cube_stores;
mod inputs_950;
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
mod traps_950;
mod vector;
