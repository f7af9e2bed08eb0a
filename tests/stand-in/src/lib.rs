//! A stand-in for CANN. It is not hardware, and passing against it proves nothing about an NPU or the real bisheng.
//!
//! It holds the runtime to CANN's documented rules. Built as a shared library, this crate plays `libascendcl.so` and
//! its siblings: streams are threads, kernels run on the simulator, and a broken rule that real ACL would let pass
//! aborts the process. As a Rust library, it lays out a toolkit around that and steers it.

#![allow(unsafe_code)]

mod control;
mod library;
mod toolkit;

pub use control::{Control, Handle};
pub use library::SYNC_ADDRESS;
pub use toolkit::Toolkit;
