//! The host's side of a launch: check the shapes, choose tile and block count, size the workspace, fill the slots.
//!
//! `rules`, `small`, `launch` and `workspace` are written for any [`Machine`]. `plan` runs them on numbers, and a launch
//! that succeeds allocates nothing; `export` runs them on expressions, which prints them as C++. `auto` does the same
//! with an arithmetic of its own, which has floats.

/// Returns a [`ShapeError`].
macro_rules! reject {
    ($($format:tt)*) => {
        return Err($crate::host::ShapeError(format!($($format)*)))
    };
}

/// Has a machine refuse the launch unless a condition holds. The numbers that the message shows are listed before it.
macro_rules! require {
    ($machine:expr, $holds:expr, $(as $refusal:ident,)? [$($number:ident),*] $($format:tt)*) => {
        $machine.require($holds, [$($crate::host::Refusal::$refusal,)? $crate::host::Refusal::Invalid][0], |_show| {
            $(let $number = _show($number);)*
            format!($($format)*)
        })?
    };
}

pub(crate) mod auto;
mod launch;
mod machine;
mod measure;
mod plan;
pub(crate) mod rules;
pub(crate) mod small;
mod tile_order;
mod workspace;

pub use auto::{Candidate, Rule, Weighing};
pub(crate) use auto::{Memo, auto_variants};
pub(crate) use launch::{Cores, Launch, Placement, Sizes, Tiling, tiles_across};
pub(crate) use machine::{Checked, Machine, Refusal};
pub use plan::{Choice, Plan, Request};
pub(crate) use workspace::{Packed, Slots, Workspace};

/// Why a kernel cannot be launched on some arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ShapeError(String);
