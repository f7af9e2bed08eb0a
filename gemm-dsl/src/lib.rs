//! Rust types that describe matrix-multiply kernels for Ascend NPUs.
