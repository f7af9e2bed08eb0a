//! The runtime as its users see it.

mod behaviour;
#[cfg(feature = "tools")]
mod checkpoint;
mod kernels;
#[cfg(feature = "tools")]
mod profile;
mod simulator;
