use gemm_dsl::Kernel;
use gemm_runtime::{Precompiler, Result};

#[allow(dead_code)]
#[path = "src/kernels.rs"]
mod kernels;

fn main() -> Result<()> {
    Precompiler::for_npu().build("kernels", &[kernels::table()?, kernels::Scaled::SPEC.into()])
}
