//! The host's side of a launch: check the shapes, choose tile and block count, size the workspace, fill the slots.
//!
//! None of it needs a device, and a launch that succeeds allocates nothing.

/// Returns a [`ShapeError`].
macro_rules! reject {
    ($($format:tt)*) => {
        return Err($crate::host::ShapeError(format!($($format)*)))
    };
}

mod auto;
mod formula;
mod plan;
mod shapes;
mod sizing;
mod small;

pub use auto::Candidate;
pub(crate) use auto::{Memo, auto_variants};
pub(crate) use formula::Formula;
pub use plan::{Choice, Plan, Request};
pub(crate) use sizing::Sizing;
pub(crate) use small::LEAST_SIDE;

/// Why a kernel cannot be launched on some arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ShapeError(String);
