//! Rewrites operators and literals as const method calls on `Expr`. Names keep their spans, and rustc resolves them.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Lit, Local, Result, Stmt, UnOp};

pub(crate) fn rewrite(expression: &Expr) -> Result<TokenStream> {
    Ok(match expression {
        Expr::Paren(inner) => rewrite(&inner.expr)?,
        Expr::Group(inner) => rewrite(&inner.expr)?,
        Expr::Lit(literal) => {
            let value = number(&literal.lit)?;
            quote!(::gemm_dsl::Expr::constant(#value))
        }
        Expr::Path(path) => quote_spanned!(path.span()=> ::gemm_dsl::internal::Lift(#path).expr()),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            let operand = rewrite(&unary.expr)?;
            quote!(::gemm_dsl::Expr::neg(#operand))
        }
        Expr::Binary(binary) => {
            let method = match binary.op {
                BinOp::Add(_) => quote!(add),
                BinOp::Sub(_) => quote!(sub),
                BinOp::Mul(_) => quote!(mul),
                BinOp::Div(_) => quote!(div),
                _ => return Err(Error::new_spanned(binary.op, "the operators of an epilogue are + - * and /")),
            };
            let (left, right) = (rewrite(&binary.left)?, rewrite(&binary.right)?);
            quote!(::gemm_dsl::Expr::#method(#left, #right))
        }
        Expr::MethodCall(call) if call.turbofish.is_none() => {
            let (receiver, method) = (rewrite(&call.receiver)?, &call.method);
            let arguments = call.args.iter().map(rewrite).collect::<Result<Vec<_>>>()?;
            quote_spanned!(method.span()=> #receiver.#method(#(#arguments),*))
        }
        Expr::Call(call) => {
            let function = &call.func;
            let arguments = call.args.iter().map(rewrite).collect::<Result<Vec<_>>>()?;
            quote_spanned!(function.span()=> #function(#(#arguments),*))
        }
        Expr::Block(block) => {
            let statements = block.block.stmts.iter().map(statement).collect::<Result<Vec<_>>>()?;
            quote!({ #(#statements)* })
        }
        other => {
            return Err(Error::new_spanned(other, "an epilogue is made of names, numbers, + - * /, and calls"));
        }
    })
}

fn statement(statement: &Stmt) -> Result<TokenStream> {
    match statement {
        Stmt::Local(Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
            let value = rewrite(&init.expr)?;
            Ok(quote!(let #pat = #value;))
        }
        Stmt::Expr(result, None) => rewrite(result),
        other => {
            Err(Error::new_spanned(other, "a block in an epilogue holds `let name = ..;` lines and then its result"))
        }
    }
}

fn number(literal: &Lit) -> Result<f32> {
    let value: f32 = match literal {
        Lit::Float(float) => float.base10_parse()?,
        Lit::Int(integer) => integer.base10_parse()?,
        other => return Err(Error::new_spanned(other, "expected a number")),
    };
    // Otherwise `2acc` would quietly be 2.
    if !matches!(literal.suffix(), "" | "f32" | "f64") {
        return Err(Error::new_spanned(
            literal,
            format!("a number runs into `{}`; to multiply, write `*`", literal.suffix()),
        ));
    }
    if value.is_finite() { Ok(value) } else { Err(Error::new_spanned(literal, "this number is too large for f32")) }
}
