//! Runs, checks and times Ascend C kernels on a CPU.
//!
//! A kernel's text is compiled by the host's C++ compiler against a `kernel_operator.h` that only records each call
//! and its source line. The result runs in a child process. This crate decodes the records and gives them meaning, on
//! raw bytes at real on-chip addresses. An instruction or parameter that is not modelled fails to compile or is a
//! [`Fault`].

mod arch;
mod element;
mod engine;
mod error;
mod hardware;
mod hazards;
mod host;
mod instructions;
mod launch;
mod memory;
mod region;
mod region_map;
mod report;
mod soc;
mod stream;
mod timing;
mod trace;
mod values;
mod watch;

pub use error::Error;
pub use hardware::Pipe;
#[doc(hidden)]
pub use host::limits::blame_address_space;
pub use host::{Compiler, KernelType, Parameter, Program, Source};
pub use launch::{Launch, Progress};
pub use memory::{Allocation, Memory};
pub use region::Region;
pub use report::{Core, CoreKind, Fault, FaultKind, Report, SourceLine};
pub use soc::Soc;
#[doc(hidden)]
pub use timing::{Calibration, Fitted};
pub use timing::{CoreTime, Estimate, EstimateOptions, LoadCost, Span};
#[doc(hidden)]
pub use watch::Watch;
