//! The NPU back end against the stand-in CANN. ACL is one per process, so each test runs in a child of its own.

#![allow(unsafe_code)]

#[path = "../../../../gemm-runtime/tests/runtime/behaviour.rs"]
mod behaviour;
mod borrowing;
mod cache;
mod cargo;
mod child;
mod chips;
mod commands;
mod failures;
#[path = "../../../../gemm-runtime/tests/runtime/kernels.rs"]
mod kernels;
mod limits;
mod plans;
mod project;
mod python;
mod pytorch;
mod releases;
mod streams;
mod vendor;
