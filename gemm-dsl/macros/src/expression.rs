//! Rewrites operators and literals as const method calls on `Expr`. Names keep their spans, and rustc resolves them.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, ExprClosure, ExprIf, Lit, Local, Pat, Result, Stmt, Type, UnOp};

/// What an expression computes in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Floats,
    /// It also takes all of a swizzle's operators, which the validator judges where the expression is used.
    Any,
}

/// Gives a `TileOrder`.
pub(crate) fn swizzle(closure: &ExprClosure) -> Result<TokenStream> {
    if closure.inputs.len() != 3 {
        let why =
            "a swizzle takes the tile's number and the rows and columns of tiles: `|tile, rows, columns| (.., ..)`";
        return Err(Error::new_spanned(&closure.inputs, why));
    }
    let (names, values) = (closure.inputs.iter().map(untyped), [quote!(TILE), quote!(ROWS), quote!(COLUMNS)]);
    let body = Dialect::Any.rewrite(&closure.body)?;
    Ok(quote!(::gemm_dsl::TileOrder::from_pair({
        #(#[allow(unused_variables)] let #names = ::gemm_dsl::Expr::#values;)*
        #body
    })))
}

impl Dialect {
    pub fn rewrite(self, expression: &Expr) -> Result<TokenStream> {
        Ok(match expression {
            Expr::Paren(inner) => self.rewrite(&inner.expr)?,
            Expr::Group(inner) => self.rewrite(&inner.expr)?,
            Expr::Lit(literal) => {
                let value = number(&literal.lit)?;
                quote!(::gemm_dsl::Expr::constant(#value))
            }
            Expr::Path(path) => quote_spanned!(path.span()=> ::gemm_dsl::internal::Lift(#path).expr()),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
                let operand = self.value(&unary.expr)?;
                quote!(::gemm_dsl::Expr::neg(#operand))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                let operand = self.condition(&unary.expr)?;
                quote!(::gemm_dsl::Expr::not(#operand))
            }
            Expr::Binary(binary) => {
                let method = format_ident!("{}", self.method_of(binary.op)?);
                let operand =
                    if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) { Self::condition } else { Self::value };
                let (left, right) = (operand(self, &binary.left)?, operand(self, &binary.right)?);
                quote!(::gemm_dsl::Expr::#method(#left, #right))
            }
            Expr::If(branches) => self.conditional(branches)?,
            Expr::Tuple(pair) if self == Self::Any && pair.elems.len() == 2 => {
                let (row, column) = (self.value(&pair.elems[0])?, self.value(&pair.elems[1])?);
                quote!(::gemm_dsl::Expr::pair(#row, #column))
            }
            Expr::MethodCall(call) if call.turbofish.is_none() => {
                let (receiver, method) = (self.rewrite(&call.receiver)?, &call.method);
                let arguments = call.args.iter().map(|each| self.rewrite(each)).collect::<Result<Vec<_>>>()?;
                quote_spanned!(method.span()=> #receiver.#method(#(#arguments),*))
            }
            Expr::Call(call) => {
                let function = &call.func;
                let arguments = call.args.iter().map(|each| self.rewrite(each)).collect::<Result<Vec<_>>>()?;
                quote_spanned!(function.span()=> #function(#(#arguments),*))
            }
            Expr::Block(block) => self.block(&block.block)?,
            other => {
                let why = "an epilogue is made of names, numbers, + - * /, calls, comparisons and `if`";
                return Err(Error::new_spanned(other, why));
            }
        })
    }

    /// Where a number must stand. The validator finds the conditions that hide behind a name.
    pub fn value(self, expression: &Expr) -> Result<TokenStream> {
        if is_condition(expression) == Some(true) {
            let why = "this is a condition, not a number; write `if .. { 1.0 } else { 0.0 }`";
            return Err(Error::new_spanned(expression, why));
        }
        self.rewrite(expression)
    }

    fn condition(self, expression: &Expr) -> Result<TokenStream> {
        if is_condition(expression) == Some(false) {
            let why = "this is a number, not a condition; compare it, as in `x != 0.0`";
            return Err(Error::new_spanned(expression, why));
        }
        self.rewrite(expression)
    }

    fn method_of(self, operator: BinOp) -> Result<&'static str> {
        let refuse = |why| Err(Error::new_spanned(operator, why));
        Ok(match operator {
            BinOp::Add(_) => "add",
            BinOp::Sub(_) => "sub",
            BinOp::Mul(_) => "mul",
            BinOp::Div(_) => "div",
            BinOp::Lt(_) => "lt",
            BinOp::Le(_) => "le",
            BinOp::Gt(_) => "gt",
            BinOp::Ge(_) => "ge",
            BinOp::Eq(_) => "equals",
            BinOp::Ne(_) => "differs",
            BinOp::And(_) => "and",
            BinOp::Or(_) => "or",
            _ if self == Self::Floats => {
                return refuse("the operators of an epilogue are + - * and /, the comparisons, && and ||");
            }
            BinOp::Rem(_) => "rem",
            BinOp::BitAnd(_) => "bitand",
            BinOp::BitOr(_) => "bitor",
            BinOp::BitXor(_) => "bitxor",
            _ => return refuse("an expression has no such operator; to shift, multiply or divide"),
        })
    }

    fn conditional(self, branches: &ExprIf) -> Result<TokenStream> {
        let Some((_, otherwise)) = &branches.else_branch else {
            return Err(Error::new_spanned(branches.if_token, "every element needs a value, so `if` needs `else`"));
        };
        let (condition, then) = (self.condition(&branches.cond)?, self.block(&branches.then_branch)?);
        let otherwise = self.rewrite(otherwise)?;
        Ok(quote!(::gemm_dsl::Expr::select(#condition, #then, #otherwise)))
    }

    fn block(self, block: &syn::Block) -> Result<TokenStream> {
        const SHAPE: &str = "a block in an epilogue holds `let name = ..;` lines and then its result";
        let statement = |statement: &Stmt| match statement {
            Stmt::Local(Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
                let (pattern, value) = (untyped(pat), self.rewrite(&init.expr)?);
                Ok(quote!(let #pattern = #value;))
            }
            Stmt::Expr(result, None) => self.rewrite(result),
            other => Err(Error::new_spanned(other, SHAPE)),
        };
        let statements = block.stmts.iter().map(statement).collect::<Result<Vec<_>>>()?;
        if !matches!(block.stmts.last(), Some(Stmt::Expr(_, None))) {
            return Err(Error::new_spanned(block, SHAPE));
        }
        Ok(quote!({ #(#statements)* }))
    }
}

/// `None` if the syntax alone does not tell.
fn is_condition(expression: &Expr) -> Option<bool> {
    use BinOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
    match expression {
        Expr::Paren(inner) => is_condition(&inner.expr),
        Expr::Lit(_) => Some(false),
        Expr::Unary(unary) => Some(matches!(unary.op, UnOp::Not(_))),
        Expr::Binary(binary) => {
            Some(matches!(binary.op, Lt(_) | Le(_) | Gt(_) | Ge(_) | Eq(_) | Ne(_) | And(_) | Or(_)))
        }
        _ => None,
    }
}

/// Without the type that the value has in the kernel. Here it is an `Expr`.
fn untyped(pattern: &Pat) -> &Pat {
    let is_plain = |ty: &Type| matches!(ty, Type::Path(ty) if ["f32", "bool", "u32", "u64", "usize"].iter().any(|name| ty.path.is_ident(name)));
    match pattern {
        Pat::Type(typed) if is_plain(&typed.ty) => &typed.pat,
        other => other,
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
