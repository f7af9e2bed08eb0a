//! The `ascend-gemm` command.

fn main() -> std::process::ExitCode {
    gemm_cli::main()
}
