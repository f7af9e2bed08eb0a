//! The derive and expression macros of gemm-dsl. They evaluate nothing: rustc resolves every name, and the const
//! validator in gemm-dsl judges the result.

mod expand;
mod expression;
mod parse;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Describes a kernel by a struct whose fields are its launch arguments.
///
/// The fields `a`, `b` and `c` are required. Every `#[kernel(key = value)]` attribute is optional, and calls the
/// `with_key` method of `KernelSpec`, where it is described.
///
/// | Keys | Value |
/// |---|---|
/// | `arch`, `policy`, `swizzle`, `l1`, `l0` | a type, such as `Preload` or `GemmShape<128, 256, 256>` |
/// | `stages`, `a_stages`, `b_stages`, `a_depth`, `b_depth`, `l0_stages`, `l0c_stages`, `split_k` | a const `u32` |
/// | `padding` | a const `u32`; the bare key means 256 |
/// | `unit_flag`, `shuffle_k`, `stream_k`, `atomic`, `bypass_l2`, `hf32`, `batched` | a const `bool`; the bare key means true |
/// | `resident` | `a` or `b` |
/// | `epilogue` | an expression over `acc` and the fields |
/// | `gated` | an expression over `gate`, `up` and the fields |
/// | `name` | a string; the default is the struct's name in snake case |
#[proc_macro_derive(Kernel, attributes(kernel))]
pub fn derive_kernel(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as syn::DeriveInput);
    parse::kernel(&input).map_or_else(syn::Error::into_compile_error, |kernel| expand::kernel(&kernel)).into()
}

/// Builds an `Expr` in const code, where operators cannot be overloaded.
///
/// It takes `+ - * /`, negation, numbers, names of `Expr` or `f32` values, calls of methods and `const fn`s, and
/// blocks that name terms with `let`.
#[proc_macro]
pub fn expr(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as syn::Expr);
    expression::rewrite(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}
