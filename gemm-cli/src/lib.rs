//! The ascend-gemm command.
