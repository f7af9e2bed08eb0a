//! Rust types that describe matrix-multiply kernels for Ascend NPUs.
//!
//! A kernel is a [`KernelSpec`]. Derive one from a struct whose fields are the launch arguments, build one at run
//! time, or read one from TOML. One validator judges all three, and for the derive it runs at `cargo check`.
//!
//! ```
//! use gemm_dsl::{ColumnMajor, GemmShape, In, Kernel, Out, PerColumn, f16};
//!
//! #[derive(Kernel)]
//! #[kernel(l1 = GemmShape<128, 256, 256>, epilogue = (alpha * acc + bias).relu())]
//! struct Linear<'a> {
//!     a: In<'a, f16>,
//!     b: In<'a, f16, ColumnMajor>,
//!     c: Out<'a, f16>,
//!     bias: PerColumn<'a, f32>,
//!     alpha: f32,
//! }
//!
//! assert_eq!(Linear::SPEC.l0().k(), 64);
//! ```

// Errors carry their text inline, since const code cannot allocate.
#![allow(clippy::result_large_err)]

#[macro_use]
mod const_util;
#[macro_use]
mod sealed;

mod arch;
mod argument;
mod element;
mod error;
mod expr;
mod file;
mod formula;
mod fractal;
mod groups;
mod kernel;
mod layout;
mod name;
mod narrow;
#[doc(hidden)]
mod number;
mod policy;
mod scaling;
mod settings;
mod spec;
mod swizzle;
mod table;
mod tile;
#[doc(hidden)]
mod validate;
#[doc(hidden)]
mod value;
mod view;

pub use arch::{Arch, ArchKind, Ascend950, AtlasA2};
pub use argument::{Argument, Role};
pub use element::{Element, ElementType};
pub use error::SpecError;
pub use expr::Expr;
pub use file::SpecFileError;
pub use fractal::{PackError, pack_nz, packed_nz_len, unpack_nz};
pub use gemm_dsl_macros::{Kernel, expr};
pub use groups::{Counts, Cumulative, ListForm, ListKind, Sparse, Split, SplitAxis, SplitK, SplitM};
pub use half::{bf16, f16};
pub use kernel::{Kernel, KernelArgument};
pub use layout::{ColumnMajor, FractalNz, FractalNzTransposed, Layout, LayoutKind, RowMajor};
pub use narrow::{e8m0, f4e2m1, f8e4m3, f8e5m2, i4};
pub use policy::{Auto, Operand, Pingpong, Policy, PolicyKind, Preload, Small, Widening};
pub use scaling::{OfA, OfB, Scaled};
pub use spec::KernelSpec;
pub use swizzle::{
    AswtSwizzle, AutoBands, BandDirection, ColumnBands, Direction, IdentitySwizzle, RowBands, Swizzle, TileOrder,
};
pub use table::TuningTable;
pub use tile::{GemmShape, Tile, TileShape};
pub use view::{
    BlockScales, Groups, In, InList, InOut, Out, OutList, OutPerRow, PerColumn, PerDepth, PerElement, PerGroup, PerRow,
    RowScales, Scales, Zeros,
};

/// What the macros and the sibling crates need. None of it is a stable interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::arch::{Capacities, Chip};
    pub use crate::element::{ElementFormat, Encoding, NumberKind};
    pub use crate::error::{Culprit, report, report_token, report_unless};
    pub use crate::expr::{Binary, Lift, Logic, Node, Reduction, Relation, Terms, Unary, Whole};
    pub use crate::formula::{Formula, Scope, Weights};
    pub use crate::fractal::nz_offset;
    pub use crate::groups::{GroupListError, GroupSize, decode_groups};
    pub use crate::narrow::{pack_nibbles, unpack_nibbles};
    pub use crate::number::{Number, Saturating};
    pub use crate::settings::{Class, Resolved, Settings};
    pub use crate::spec::MAX_ARGUMENTS;
    pub use crate::validate::{
        Design, Family, Feed, Finish, Footprint, MX_BLOCK, MX_SPAN, Method, OnCube, Pipeline, as_stored,
    };
    pub use crate::value::{Extent, FRACTAL_ROWS, LIST_ENTRY, Owner, Shape, Value};
    pub use crate::view::View;
}
