//! Tests that span the crates of ascend-gemm.
