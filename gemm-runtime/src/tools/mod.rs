//! Checking, estimating, tuning, timing and reading checkpoints: the `tools` feature. They use the launch path, and it
//! uses none of them.

pub(crate) mod bench;
pub mod check;
pub mod checkpoint;
pub(crate) mod doctor;
pub mod profile;
pub mod tune;
