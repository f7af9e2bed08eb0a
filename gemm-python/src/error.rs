//! The runtime's errors as Python's.

use std::fmt::Display;

use gemm_runtime::internal::printable;
use gemm_runtime::{Error, ErrorKind};
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::{PyErr, create_exception};

create_exception!(ascend_gemm, KernelError, PyRuntimeError, "A kernel has a hazard, crashed, or gave a wrong result.");

pub fn raised(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    match error.kind() {
        ErrorKind::Input => PyValueError::new_err(error.to_string()),
        ErrorKind::Kernel => KernelError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

pub fn bad_value(message: impl Display) -> PyErr {
    PyValueError::new_err(printable(message))
}

pub fn bad_type(message: impl Display) -> PyErr {
    PyTypeError::new_err(printable(message))
}
