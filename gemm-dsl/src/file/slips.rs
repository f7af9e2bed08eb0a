//! Names the slips that people make in an expression, where syn would only say what it expected.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::quoted;

const CONDITIONAL: &str = "a choice is written `if x > 0.0 { x } else { 0.0 }`";

/// The first slip in an expression that could not be read.
pub(super) fn find(tokens: TokenStream) -> Option<String> {
    within(tokens, Place::Value)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Value,
    Arguments,
    Block,
}

fn within(tokens: TokenStream, place: Place) -> Option<String> {
    use TokenTree::{Group, Ident, Literal, Punct};
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(index, token)| {
        let (before, rest) = (tokens[..index].last(), &tokens[index + 1..]);
        let is_let = |token: &TokenTree| matches!(token, Ident(word) if word == "let");
        let is_branching = |token: &TokenTree| matches!(token, Ident(word) if word == "if" || word == "else");
        let is_value = |token: &TokenTree| !matches!(token, Punct(_)) && !is_let(token) && !is_branching(token);
        let follows_value = before.is_some_and(is_value) && !is_branching(token);
        Some(match (token, rest) {
            (Group(group), _) if group.delimiter() == Delimiter::Brace => return within(group.stream(), Place::Block),
            (Group(group), _) if matches!(before, Some(Ident(_))) => return within(group.stream(), Place::Arguments),
            (Group(group), _) => return within(group.stream(), Place::Value),
            (_, [Ident(_), ..]) if is_let(token) && place == Place::Block => return None,
            (_, [Ident(_), ..]) if is_let(token) => "`let` goes in braces: `{ let x = ..; x * x }`".into(),
            _ if is_let(token) => "`let` starts a binding; for an argument of that name, write `r#let`".into(),
            (Ident(word), _) if word == "r#if" && (follows_value || rest.first().is_some_and(is_value)) => {
                CONDITIONAL.into()
            }
            (Ident(_) | Literal(_), _) if follows_value => {
                let word = token.to_string();
                format!("there is no operator before {}; to multiply, write `*`", quoted(word.trim_start_matches("r#")))
            }
            (Punct(mark), _) => match (mark.as_char(), rest) {
                ('.', [Literal(digits), ..]) if !follows_value => {
                    format!("a number starts with a digit: write {}", quoted(&format!("0.{digits}")))
                }
                ('.', [Ident(_), Group(_), ..]) => return None,
                ('.', [Ident(name), ..]) => format!("a method needs brackets: write {}", quoted(&format!(".{name}()"))),
                ('?', _) => CONDITIONAL.into(),
                ('*', [Punct(next), ..]) if next.as_char() == '*' => "there are no powers: write `x * x`".into(),
                (',', [Literal(_), ..]) if place != Place::Arguments && matches!(before, Some(Literal(_))) => {
                    "a decimal mark is `.`, not `,`".into()
                }
                (sign @ ('+' | '-' | '*' | '/'), []) => format!("nothing follows `{sign}`"),
                _ => return None,
            },
            _ => return None,
        })
    })
}
