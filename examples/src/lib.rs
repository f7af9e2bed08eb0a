//! Numbered examples of ascend-gemm.
