//! The `ascend-gemm` command again, since Cargo builds only a package's own binaries for its tests.

fn main() -> std::process::ExitCode {
    gemm_cli::main()
}
