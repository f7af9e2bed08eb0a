//! The derive and expression macros of gemm-dsl. They evaluate nothing: rustc resolves every name, and the const
//! validator in gemm-dsl judges the result.

mod expand;
mod expression;
mod parse;
mod row;
mod settings;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Describes a kernel by a struct whose fields are its launch arguments.
///
/// The fields `a`, `b` and `c` are required. Every `#[kernel(key = value)]` attribute is optional, and calls the
/// `with_key` method of `KernelSpec`, where it is described.
///
/// | The method takes | The attribute's value is |
/// |---|---|
/// | `ArchKind`, `PolicyKind`, `TileOrder`, `Tile` | a type, such as `Preload` or `GemmShape<128, 256, 256>` |
/// | `TileOrder` | also a closure, such as `\|tile, rows, columns\| (tile % rows, tile / rows)` |
/// | `ElementType` | a type, such as `i8` |
/// | `u32` | a const `u32`; a bare `padding` means 256 |
/// | `bool` | a const `bool`; the bare key means true |
/// | `Operand` | `a` or `b` |
/// | `Expr` | an expression over the fields and `acc`; for `prologue` it has `a`, and for `gated`, `gate` and `up` |
/// | `&str` | a string; the default `name` is the struct's in snake case |
///
/// `outputs(field = expression, ..)` calls `with_output` for each further output.
#[proc_macro_derive(Kernel, attributes(kernel))]
pub fn derive_kernel(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as syn::DeriveInput);
    parse::kernel(&input).map_or_else(syn::Error::into_compile_error, |kernel| expand::kernel(&kernel)).into()
}

/// Builds an `Expr` in const code, where operators cannot be overloaded.
///
/// It takes operators, `if` and `else`, numbers, names of `Expr` or `f32` values, calls of methods and `const fn`s, and
/// blocks that name terms with `let`.
#[proc_macro]
pub fn expr(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as syn::Expr);
    expression::Dialect::Any.rewrite(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Calls the macro of the given name with the table of settings. For gemm-dsl alone.
#[doc(hidden)]
#[proc_macro]
pub fn settings_table(input: TokenStream) -> TokenStream {
    row::call_with(&parse_macro_input!(input as syn::Ident), settings::ROWS).into()
}
