//! Prints gemm-dsl kernels as self-contained Ascend C.
