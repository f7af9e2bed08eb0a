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

#[macro_use]
mod ir;

mod abi;
mod blueprint;
mod cube;
mod handoff;
mod host;
mod print;
mod problems;
mod project;
mod route;
mod schedule;
mod source;
mod vector;

#[doc(hidden)]
pub use host::{Candidate, Choice, Plan, Request, ShapeError};
#[doc(hidden)]
pub use project::project;
#[doc(hidden)]
pub use route::{PLUGIN_ERROR, Route};
pub use source::{Source, Unit, generate, generate_table};
