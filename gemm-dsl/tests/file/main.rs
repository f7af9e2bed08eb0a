//! Specs and expressions as text.

// `SpecError` carries its text inline, since const code cannot allocate.
#![allow(clippy::result_large_err)]

mod agreement;
mod expressions;
mod mistakes;
mod spellings;
mod tables;

use gemm_dsl::KernelSpec;

const ARGS: &str = "[args]\na = { type = \"f16\" }\nb = { type = \"f16\" }\nc = { type = \"f16\" }\n";

#[track_caller]
fn read(text: &str) -> KernelSpec {
    KernelSpec::from_toml(text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

#[track_caller]
fn refusal(text: &str) -> String {
    KernelSpec::from_toml(text).expect_err(text).to_string()
}
