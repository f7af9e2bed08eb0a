//! Reads an expression in the derive's grammar, less the user's own functions, which only rustc can resolve.
//!
//! syn recurses without a limit, so the tokens are counted first and parsed on a stack that holds that many levels.

use std::collections::HashMap;
use std::str::FromStr;

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{BinOp, Lit, UnOp};

use super::{SpecFileError, hint, not_ascii, quoted, slips};
use crate::Expr;

const MAX_TOKENS: usize = 1024;
const MAX_NESTING: usize = 80;
/// In an unoptimised build, where frames are largest.
const STACK_BYTES_PER_TOKEN: usize = 128 * 1024;
const LEAST_STACK_BYTES: usize = 2 << 20;

const GRAMMAR: &str = "an epilogue is made of names, numbers, + - * /, and calls";
const METHODS: &[&str] = &[
    "abs", "exp", "sqrt", "relu", "sigmoid", "silu", "gelu", "tanh", "min", "max", "clamp", "neg", "add", "sub", "mul",
    "div",
];

type Result<T> = std::result::Result<T, String>;

/// Gives the expression for a name that no `let` has bound.
type Inputs<'a> = &'a (dyn Fn(&str) -> Expr + Sync);

/// Reads what `#[kernel(epilogue = ..)]` takes, such as `(alpha * acc + bias).relu()`.
impl FromStr for Expr {
    type Err = SpecFileError;

    fn from_str(text: &str) -> super::Result<Self> {
        parse(text, &Self::input).map_err(SpecFileError::new)
    }
}

pub(super) fn parse(text: &str, inputs: Inputs<'_>) -> Result<Expr> {
    let read = || {
        let tokens = text.parse().map_err(|_| match not_ascii(text) {
            Some(odd) => format!("it has {odd}"),
            None => "a bracket is unmatched, or a character has no meaning here".into(),
        })?;
        let tokens = bounded(tokens, 0, &mut 0)?;
        let expression = match syn::parse2(tokens.clone()) {
            Ok(syntax) => Scope { inputs, bound: HashMap::new() }.expression(&syntax),
            Err(error) => Err(format!("{error}; {GRAMMAR}")),
        };
        expression.map_err(|why| if why.ends_with(GRAMMAR) { slips::find(tokens).unwrap_or(why) } else { why })
    };
    // A token has at least one byte, so a short text needs little address space.
    let stack = LEAST_STACK_BYTES + text.len().min(MAX_TOKENS) * STACK_BYTES_PER_TOKEN;
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, read);
        let parser = parser.map_err(|error| {
            format!("cannot start a thread with {} MiB of stack to read it (is `ulimit -v` set?): {error}", stack >> 20)
        })?;
        parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Whether a name is a Rust keyword that can be written as `r#name`.
pub(super) fn needs_raw_prefix(name: &str) -> bool {
    syn::parse_str::<Ident>(name).is_err() && syn::parse_str::<Ident>(&format!("r#{name}")).is_ok()
}

/// Enforces the limits, and lets an argument be called `type` or `ref`.
fn bounded(tokens: TokenStream, nesting: usize, count: &mut usize) -> Result<TokenStream> {
    if nesting > MAX_NESTING {
        return Err(format!("brackets can nest at most {MAX_NESTING} deep"));
    }
    let checked = tokens.into_iter().map(|token| {
        *count += 1;
        Ok(match token {
            _ if *count > MAX_TOKENS => return Err(format!("an expression can have at most {MAX_TOKENS} tokens")),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), bounded(group.stream(), nesting + 1, count)?).into()
            }
            TokenTree::Ident(name) if name != "let" && needs_raw_prefix(&name.to_string()) => {
                Ident::new_raw(&name.to_string(), name.span()).into()
            }
            token => token,
        })
    });
    checked.collect()
}

#[derive(Clone)]
struct Scope<'a> {
    inputs: Inputs<'a>,
    bound: HashMap<String, Expr>,
}

impl Scope<'_> {
    fn expression(&self, syntax: &syn::Expr) -> Result<Expr> {
        match syntax {
            syn::Expr::Paren(inner) => self.expression(&inner.expr),
            syn::Expr::Lit(literal) => number(&literal.lit).map(Expr::constant),
            syn::Expr::Path(_) => {
                let name = plain_name(syntax).ok_or("a spec file cannot name Rust items; write the number itself")?;
                Ok(self.bound.get(&name).copied().unwrap_or_else(|| (self.inputs)(&name)))
            }
            syn::Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => self.expression(&unary.expr).map(Expr::neg),
            syn::Expr::Binary(binary) => {
                let operation = match binary.op {
                    BinOp::Add(_) => Expr::add,
                    BinOp::Sub(_) => Expr::sub,
                    BinOp::Mul(_) => Expr::mul,
                    BinOp::Div(_) => Expr::div,
                    _ => return Err("the operators of an epilogue are + - * and /".into()),
                };
                Ok(operation(self.expression(&binary.left)?, self.expression(&binary.right)?))
            }
            syn::Expr::MethodCall(call) if call.turbofish.is_none() => {
                let operands = [&*call.receiver].into_iter().chain(&call.args).map(|operand| self.expression(operand));
                method(&call.method.unraw().to_string(), &operands.collect::<Result<Vec<_>>>()?)
            }
            syn::Expr::Call(call) => Err(match plain_name(&call.func).map(|name| name.to_lowercase()) {
                Some(name) if METHODS.contains(&name.as_str()) => format!("`{name}` is a method: write `x.{name}(..)`"),
                _ => format!("a spec file cannot call Rust functions; it has the methods {}", METHODS.join(", ")),
            }),
            syn::Expr::Block(block) if block.label.is_none() => self.clone().block(&block.block.stmts),
            _ => Err(GRAMMAR.into()),
        }
    }

    fn block(mut self, statements: &[syn::Stmt]) -> Result<Expr> {
        const SHAPE: &str = "a block holds `let name = value;` statements, then its result";
        let [bindings @ .., syn::Stmt::Expr(result, None)] = statements else { return Err(SHAPE.into()) };
        for binding in bindings {
            let syn::Stmt::Local(syn::Local { pat: syn::Pat::Ident(name), init: Some(value), .. }) = binding else {
                return Err(SHAPE.into());
            };
            if name.subpat.is_some() {
                return Err(SHAPE.into());
            }
            let value = self.expression(&value.expr)?;
            self.bound.insert(name.ident.unraw().to_string(), value);
        }
        self.expression(result)
    }
}

fn plain_name(syntax: &syn::Expr) -> Option<String> {
    let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = syntax else { return None };
    path.get_ident().map(|name| name.unraw().to_string())
}

fn method(written: &str, operands: &[Expr]) -> Result<Expr> {
    let name = written.to_lowercase();
    Ok(match (name.as_str(), operands) {
        ("abs", [x]) => x.abs(),
        ("exp", [x]) => x.exp(),
        ("sqrt", [x]) => x.sqrt(),
        ("relu", [x]) => x.relu(),
        ("sigmoid", [x]) => x.sigmoid(),
        ("silu", [x]) => x.silu(),
        ("gelu", [x]) => x.gelu(),
        ("tanh", [x]) => x.tanh(),
        ("neg", [x]) => x.neg(),
        ("min", [x, y]) => x.min(*y),
        ("max", [x, y]) => x.max(*y),
        ("add", [x, y]) => x.add(*y),
        ("sub", [x, y]) => x.sub(*y),
        ("mul", [x, y]) => x.mul(*y),
        ("div", [x, y]) => x.div(*y),
        ("clamp", [x, low, high]) => x.clamp(*low, *high),
        ("clamp", _) => return Err("`clamp` takes two arguments: `x.clamp(low, high)`".into()),
        ("min" | "max" | "add" | "sub" | "mul" | "div", _) => {
            return Err(format!("`{name}` takes one argument: `x.{name}(y)`"));
        }
        _ if METHODS.contains(&name.as_str()) => return Err(format!("`{name}` takes no arguments: `x.{name}()`")),
        _ => return Err(format!("unknown method {}; {}", quoted(written), hint(written, METHODS))),
    })
}

fn number(literal: &Lit) -> Result<f32> {
    let (digits, suffix) = match literal {
        Lit::Float(float) => (float.base10_digits(), float.suffix()),
        Lit::Int(integer) => (integer.base10_digits(), integer.suffix()),
        _ => return Err("expected a number".into()),
    };
    // Otherwise `2acc` would quietly be 2.
    if !matches!(suffix, "" | "f" | "f32" | "f64") {
        return Err(format!("a number runs into {}; to multiply, write `*`", quoted(suffix)));
    }
    digits.parse().ok().filter(|value: &f32| value.is_finite()).ok_or_else(|| "this number is too large for f32".into())
}
