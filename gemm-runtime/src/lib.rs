//! Compiles and launches gemm-dsl kernels on Ascend NPUs or the simulator.
