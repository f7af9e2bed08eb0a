//! Prints gemm-dsl kernels as self-contained Ascend C.
//!
//! ```
//! use gemm_dsl::{In, Kernel, Out, f16};
//!
//! #[derive(Kernel)]
//! struct Matmul<'a> {
//!     a: In<'a, f16>,
//!     b: In<'a, f16>,
//!     c: Out<'a, f16>,
//! }
//!
//! let source = gemm_codegen::generate(&Matmul::SPEC)?;
//! assert!(source.to_string().contains("void matmul_kernel("));
//! # Ok::<(), gemm_dsl::SpecError>(())
//! ```
//!
//! The same spec always gives the same text, but the text may change between versions of this crate.

// `SpecError` carries its text inline, since const code cannot allocate.
#![allow(clippy::result_large_err)]

mod design;
mod export;
mod host;
mod ir;
mod lower;
mod passes;
mod source;
mod target;

#[doc(hidden)]
pub use design::{Axis, Dimensions};
#[doc(hidden)]
pub use export::project;
#[doc(hidden)]
pub use host::{Candidate, Choice, Plan, Request, Rule, ShapeError, Weighing};
pub use source::{Source, Unit, generate, generate_table};
#[doc(hidden)]
pub use target::{PLUGIN_ERROR, Route};
