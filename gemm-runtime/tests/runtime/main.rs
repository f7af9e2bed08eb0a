//! The runtime as its users see it.

mod behaviour;
mod kernels;
mod profile;
mod simulator;
