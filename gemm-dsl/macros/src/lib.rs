//! The derive and expression macros of gemm-dsl.
