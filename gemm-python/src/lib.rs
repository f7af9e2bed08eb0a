//! `ascend_gemm._native`. It has no stable interface: `python/ascend_gemm` wraps it, and `_native.pyi` describes it.
//!
//! A call reads its tensors as [`array`]s, finds the launch's [`sizes`], and [`fit`]s each array to its argument. The same
//! views then go to the [`host`]'s simulator or to an [`npu`]. Whatever is slow anyway, such as a copy, is left to Python.

mod array;
mod call;
mod checkpoint;
#[allow(unsafe_code)]
mod dlpack;
mod error;
mod fit;
#[allow(unsafe_code)]
mod host;
mod job;
mod kernel;
mod list;
#[allow(unsafe_code)]
mod npu;
mod process;
mod signature;
mod sizes;
mod tools;
mod torch;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the `ascend-gemm` command, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| gemm_cli::run(&words))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::checkpoint::{Checkpoint, batch_invariant_spec, scheme_specs, tuned_shapes};
    #[pymodule_export]
    use super::command;
    #[pymodule_export]
    use super::error::KernelError;
    #[pymodule_export]
    use super::kernel::Kernel;
    #[pymodule_export]
    use super::list::Members;
    #[pymodule_export]
    use super::process::{after_fork, npu_arch, soc_arch};
    #[pymodule_export]
    use super::tools::{Accuracy, Profile};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
