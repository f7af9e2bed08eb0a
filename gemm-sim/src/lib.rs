//! Runs, checks and times Ascend C kernels on a CPU.
