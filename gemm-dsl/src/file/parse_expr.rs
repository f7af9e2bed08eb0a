//! Reads an expression in the derive's grammar, less the user's own functions, which only rustc can resolve.
//!
//! syn recurses without a limit, so the tokens are counted first and parsed on a stack that holds that many levels.

use std::collections::HashMap;
use std::str::FromStr;

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::{BinOp, Lit, UnOp};

use super::{SpecFileError, hint, not_ascii, quoted, slips};
use crate::Expr;
use crate::expr::{Binary, Node, Reduction, Unary};

const MAX_TOKENS: usize = 1024;
const MAX_NESTING: usize = 80;
/// In an unoptimised build, where frames are largest.
const STACK_BYTES_PER_TOKEN: usize = 128 * 1024;
const LEAST_STACK_BYTES: usize = 2 << 20;

const GRAMMAR: &str = "an epilogue is made of names, numbers, + - * /, calls, comparisons and `if`";
const CLOSURE: &str = "a swizzle of your own is a closure, such as `|tile, rows, columns| (tile % rows, tile / rows)`";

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
    with_syntax(text, |syntax| Scope { inputs, bound: HashMap::new(), is_swizzle: false }.expression(syntax))
}

/// Gives the closure's pair.
pub(super) fn swizzle(text: &str) -> Result<Expr> {
    with_syntax(text, |syntax| {
        let syn::Expr::Closure(closure) = syntax else { return Err(CLOSURE.into()) };
        if closure.inputs.len() != 3 {
            return Err(CLOSURE.into());
        }
        let mut scope = Scope { inputs: &Expr::input, bound: HashMap::new(), is_swizzle: true };
        for (pattern, value) in closure.inputs.iter().zip([Expr::TILE, Expr::ROWS, Expr::COLUMNS]) {
            scope.bind(pattern, value).ok_or(CLOSURE)?;
        }
        scope.expression(&closure.body)
    })
}

fn with_syntax(text: &str, convert: impl Fn(&syn::Expr) -> Result<Expr> + Sync) -> Result<Expr> {
    let read = || {
        let tokens = text.parse().map_err(|_| match not_ascii(text) {
            Some(odd) => format!("it has {odd}"),
            None => "a bracket is unmatched, or a character has no meaning here".into(),
        })?;
        let tokens = bounded(tokens, 0, &mut 0)?;
        let expression = match syn::parse2(tokens.clone()) {
            Ok(syntax) => convert(&syntax),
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
    let tokens: Vec<_> = tokens.into_iter().collect();
    // An argument may be called `if` too. Only a conditional has a block straight after a value.
    let has_conditional = tokens.windows(2).any(|pair| {
        matches!(pair, [before, TokenTree::Group(block)]
            if block.delimiter() == Delimiter::Brace && !matches!(before, TokenTree::Punct(_)))
    });
    let is_syntax = |word: &Ident| word == "let" || (has_conditional && (word == "if" || word == "else"));
    let checked = tokens.into_iter().map(|token| {
        *count += 1;
        Ok(match token {
            _ if *count > MAX_TOKENS => return Err(format!("an expression can have at most {MAX_TOKENS} tokens")),
            TokenTree::Group(group) => {
                Group::new(group.delimiter(), bounded(group.stream(), nesting + 1, count)?).into()
            }
            TokenTree::Ident(name) if !is_syntax(&name) && needs_raw_prefix(&name.to_string()) => {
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
    is_swizzle: bool,
}

impl Scope<'_> {
    fn expression(&self, syntax: &syn::Expr) -> Result<Expr> {
        match syntax {
            syn::Expr::Paren(inner) => self.expression(&inner.expr),
            syn::Expr::Lit(literal) => number(&literal.lit).map(Expr::constant),
            syn::Expr::Path(_) => {
                let name = plain_name(syntax).ok_or("a spec file cannot name Rust items; write the number itself")?;
                match self.bound.get(&name) {
                    Some(value) => Ok(*value),
                    None if self.is_swizzle => Err(format!("{} is not one of the closure's names", quoted(&name))),
                    None => Ok((self.inputs)(&name)),
                }
            }
            syn::Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => self.expression(&unary.expr).map(Expr::neg),
            syn::Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => self.expression(&unary.expr).map(Expr::not),
            syn::Expr::Binary(binary) => {
                Ok(self.operator(binary.op)?(self.expression(&binary.left)?, self.expression(&binary.right)?))
            }
            syn::Expr::If(branches) => self.conditional(branches),
            syn::Expr::Tuple(pair) if self.is_swizzle && pair.elems.len() == 2 => {
                Ok(self.expression(&pair.elems[0])?.pair(self.expression(&pair.elems[1])?))
            }
            syn::Expr::MethodCall(call) if call.turbofish.is_none() => {
                let operands = [&*call.receiver].into_iter().chain(&call.args).map(|operand| self.expression(operand));
                method(&call.method.unraw().to_string(), &operands.collect::<Result<Vec<_>>>()?)
            }
            syn::Expr::Call(call) => Err(match plain_name(&call.func).map(|name| name.to_lowercase()) {
                Some(name) if methods().contains(&name.as_str()) => {
                    format!("`{name}` is a method: write `x.{name}(..)`")
                }
                _ => format!("a spec file cannot call Rust functions; it has the methods {}", methods().join(", ")),
            }),
            syn::Expr::Block(block) if block.label.is_none() => self.clone().block(&block.block.stmts),
            _ => Err(GRAMMAR.into()),
        }
    }

    fn operator(&self, operator: BinOp) -> Result<fn(Expr, Expr) -> Expr> {
        Ok(match operator {
            BinOp::Add(_) => Expr::add,
            BinOp::Sub(_) => Expr::sub,
            BinOp::Mul(_) => Expr::mul,
            BinOp::Div(_) => Expr::div,
            BinOp::Lt(_) => Expr::lt,
            BinOp::Le(_) => Expr::le,
            BinOp::Gt(_) => Expr::gt,
            BinOp::Ge(_) => Expr::ge,
            BinOp::Eq(_) => Expr::equals,
            BinOp::Ne(_) => Expr::differs,
            BinOp::And(_) => Expr::and,
            BinOp::Or(_) => Expr::or,
            _ if !self.is_swizzle => {
                return Err("the operators of an epilogue are + - * and /, the comparisons, && and ||".into());
            }
            BinOp::Rem(_) => Expr::rem,
            BinOp::BitAnd(_) => Expr::bitand,
            BinOp::BitOr(_) => Expr::bitor,
            BinOp::BitXor(_) => Expr::bitxor,
            _ => return Err("a swizzle has no such operator; to shift, multiply or divide".into()),
        })
    }

    fn conditional(&self, branches: &syn::ExprIf) -> Result<Expr> {
        let (_, otherwise) =
            branches.else_branch.as_ref().ok_or("every element needs a value, so `if` needs `else`")?;
        let condition = self.expression(&branches.cond)?;
        Ok(condition.select(self.clone().block(&branches.then_branch.stmts)?, self.expression(otherwise)?))
    }

    fn block(mut self, statements: &[syn::Stmt]) -> Result<Expr> {
        const SHAPE: &str = "a block holds `let name = value;` statements, then its result";
        let [bindings @ .., syn::Stmt::Expr(result, None)] = statements else { return Err(SHAPE.into()) };
        for binding in bindings {
            let syn::Stmt::Local(syn::Local { pat, init: Some(value), .. }) = binding else {
                return Err(SHAPE.into());
            };
            if value.diverge.is_some() {
                return Err(SHAPE.into());
            }
            let value = self.expression(&value.expr)?;
            self.bind(pat, value).ok_or(SHAPE)?;
        }
        self.expression(result)
    }

    /// `None` unless the pattern is a name, with at most the type that every value has anyway.
    fn bind(&mut self, pattern: &syn::Pat, value: Expr) -> Option<()> {
        let types: &[&str] = if self.is_swizzle { &["u32", "u64", "usize", "bool"] } else { &["f32", "bool"] };
        match pattern {
            syn::Pat::Wild(_) => {}
            syn::Pat::Ident(name) if name.subpat.is_none() => {
                _ = self.bound.insert(name.ident.unraw().to_string(), value)
            }
            syn::Pat::Type(typed) => match &*typed.ty {
                syn::Type::Path(ty) if types.iter().any(|name| ty.path.is_ident(name)) => {
                    self.bind(&typed.pat, value)?
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }
}

fn plain_name(syntax: &syn::Expr) -> Option<String> {
    let syn::Expr::Path(syn::ExprPath { qself: None, path, .. }) = syntax else { return None };
    path.get_ident().map(|name| name.unraw().to_string())
}

fn methods() -> Vec<&'static str> {
    let (unary, binary) = (Unary::ALL.iter().map(|op| op.spelling()), Binary::ALL.iter().map(|op| op.spelling()));
    unary.chain(Reduction::ALL.iter().map(|op| op.spelling())).chain(binary).chain(["clamp"]).collect()
}

fn method(written: &str, operands: &[Expr]) -> Result<Expr> {
    let name = written.to_lowercase().replace("round_ties_even", "round");
    let unary = Unary::ALL.iter().map(|&op| Node::Unary(op, 0));
    let reductions = Reduction::ALL.iter().map(|&op| Node::Reduce(op, 0));
    let mut operations = unary.chain(reductions).chain(Binary::ALL.iter().map(|&op| Node::Binary(op, 0, 1)));
    match (operations.find(|operation| operation.spelling() == name), operands) {
        (Some(Node::Unary(Unary::Neg, _)), [x]) => Ok(x.neg()),
        (Some(operation), [x, others @ ..]) if operation.operands().count() == operands.len() => {
            Ok(x.applying(operation, others))
        }
        (Some(Node::Binary(..)), _) => Err(format!("`{name}` takes one argument: `x.{name}(y)`")),
        (Some(_), _) => Err(format!("`{name}` takes no arguments: `x.{name}()`")),
        (None, [x, low, high]) if name == "clamp" => Ok(x.clamp(*low, *high)),
        (None, _) => Err(match name.as_str() {
            "clamp" => "`clamp` takes two arguments: `x.clamp(low, high)`".into(),
            "log" => "unknown method `log`; the natural logarithm is `ln`".into(),
            "sum" | "mean" => format!("unknown method `{name}`; over a row, it is `row_{name}`"),
            "pow" | "powi" | "powf" | "square" => "there are no powers: write `x * x`".into(),
            _ => format!("unknown method {}; {}", quoted(written), hint(written, &methods())),
        }),
    }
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
