//! The runtime as its users see it.

mod behaviour;
mod kernels;
#[cfg(feature = "tools")]
mod profile;
mod simulator;
