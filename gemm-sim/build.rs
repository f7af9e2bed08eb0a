//! Tells the crate whether it is being optimised, which no `cfg` does.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=GEMM_SIM_OPT_LEVEL={}", std::env::var("OPT_LEVEL").unwrap_or_default());
}
