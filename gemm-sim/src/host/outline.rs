//! Finds the functions at the top level of a C++ file, and leaves out those that are host code, as bisheng does when it
//! compiles for the device. It reads tokens and brackets only, so it takes any text.

use std::collections::HashSet;
use std::ops::Range;

/// Headers that only host code needs, by how their names start.
const HOST_HEADERS: &[&str] = &[
    "aclrtlaunch_",
    "acl/acl_",
    "tiling/platform/",
    "tiling/tiling_api.h",
    "register/",
    "graph/",
    "torch/",
    "torch_npu/",
    "ATen/",
    "c10/",
    "pybind11/",
];
const HOST_NAMES: [&str; 6] =
    ["<<<", "ACLRT_LAUNCH_KERNEL", "ICPU_RUN_KF", "PYBIND11_MODULE", "TORCH_LIBRARY", "TORCH_LIBRARY_IMPL"];
const HOST_NAMESPACES: [&str; 7] = ["platform_ascendc", "gert", "ge", "at", "torch", "c10", "c10_npu"];

/// A kernel's entry that the file defines.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    /// With its namespaces.
    pub name: String,
    /// The tokens before its name, with nothing between them.
    pub qualifiers: String,
}

pub(super) struct Outline {
    /// The file with blanks for its host code. Every line keeps its number.
    pub device_text: String,
    pub kernels: Vec<Kernel>,
}

/// A name, a literal, `<<<`, one other character, or a whole preprocessor line.
#[derive(Clone, Copy)]
struct Token<'a> {
    start: usize,
    text: &'a str,
}

impl Token<'_> {
    fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn is_directive(&self) -> bool {
        self.text.starts_with('#')
    }
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let is_comment = rest.starts_with("//") || rest.starts_with("/*");
        let len = match first {
            _ if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            _ if is_comment || first == '#' => logical_line(rest),
            _ if rest.starts_with("<<<") => 3,
            _ if rest.starts_with("R\"") => raw_string(rest),
            '"' | '\'' => quoted(rest, first),
            '0'..='9' => rest.find(|letter| !is_name_letter(letter) && letter != '\'').unwrap_or(rest.len()),
            _ if is_name_letter(first) => rest.find(|letter| !is_name_letter(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        if !is_comment && !first.is_ascii_whitespace() {
            tokens.push(Token { start, text: &rest[..len] });
        }
        start += len;
    }
    tokens
}

fn logical_line(text: &str) -> usize {
    let mut ends = text.match_indices('\n').map(|(end, _)| end);
    ends.find(|&end| !text[..end].trim_end_matches('\r').ends_with('\\')).unwrap_or(text.len())
}

fn quoted(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let mut is_end = |letter| {
        let ends = !is_escaped && (letter == quote || letter == '\n');
        is_escaped = !is_escaped && letter == '\\';
        ends
    };
    text[1..].find(&mut is_end).map_or(text.len(), |end| end + 2)
}

fn raw_string(text: &str) -> usize {
    let end = text.find('(').and_then(|open| {
        let close = format!("){}\"", &text[2..open]);
        Some(open + text[open..].find(&close)? + close.len())
    });
    end.unwrap_or(text.len())
}

/// The position after the bracket that closes the one at `open`.
fn past_group(tokens: &[Token<'_>], open: usize, [left, right]: [&str; 2]) -> usize {
    let mut depth = 0;
    let closes = |token: &Token<'_>| {
        depth += i64::from(token.text == left) - i64::from(token.text == right);
        depth == 0
    };
    tokens[open..].iter().position(closes).map_or(tokens.len(), |len| open + len + 1)
}

/// Where a function's definition starts among the tokens before its body, and where its name is.
fn function_in(head: &[Token<'_>]) -> Option<(usize, usize)> {
    let (mut found, mut start, mut at) = (None, 0, 0);
    while let Some(token) = head.get(at) {
        if token.text != "(" {
            at += 1;
            continue;
        }
        let (name, end) = (at.checked_sub(1), past_group(head, at, ["(", ")"]));
        match name.map(|name| head[name].text) {
            // A macro that stands alone needs no semicolon.
            Some(name) if end < head.len() && !name.starts_with("__") && !name.contains(char::is_lowercase) => {
                start = end
            }
            Some(text) if text.starts_with(is_name_letter) && !text.starts_with("__") && text != "noexcept" => {
                found = found.filter(|&(earlier, _)| earlier == start).or(name.map(|name| (start, name)));
            }
            _ => {}
        }
        at = end;
    }
    found
}

struct Reader<'a> {
    /// Also the file's own functions and macros that are host code.
    host_names: HashSet<&'a str>,
    blanks: Vec<Range<usize>>,
    kernels: Vec<Kernel>,
    /// An empty name for a block such as `extern "C"`.
    namespaces: Vec<String>,
}

impl<'a> Reader<'a> {
    fn is_host_code(&self, tokens: &[Token<'_>]) -> bool {
        let is_acl = |rest: &str| rest.starts_with("rt") || rest.starts_with(char::is_uppercase);
        let is_name = |token: &Token<'_>| {
            self.host_names.contains(token.text) || token.text.strip_prefix("acl").is_some_and(is_acl)
        };
        let is_qualified = |three: &[Token<'_>]| {
            HOST_NAMESPACES.contains(&three[0].text) && three[1..].iter().all(|token| token.text == ":")
        };
        tokens.iter().any(is_name) || tokens.windows(3).any(is_qualified)
    }

    fn directive(&mut self, directive: Token<'a>) {
        match &tokens(&directive.text[1..])[..] {
            // Some files spell it out in bisheng's own syntax.
            [verb, name, ..] if verb.text == "define" && name.text == "__aicore__" => {
                self.blanks.push(directive.range())
            }
            [verb, name, body @ ..] if verb.text == "define" && self.is_host_code(body) => {
                self.host_names.insert(name.text);
            }
            [verb, name, ..] if verb.text == "include" => {
                let path = directive.text[1 + name.start..].trim_start_matches(['"', '<']);
                self.blanks.extend(HOST_HEADERS.iter().any(|host| path.starts_with(host)).then(|| directive.range()));
            }
            _ => {}
        }
    }

    /// `definition` ends with a body that starts at `open`.
    fn definition(&mut self, definition: &[Token<'a>], open: usize) {
        let Some((start, name)) = function_in(&definition[..open]) else { return };
        let (qualifiers, name) = (&definition[start..name], definition[name].text);
        let has = |qualifier| qualifiers.iter().any(|token| token.text == qualifier);
        if has("__global__") {
            let path = self.namespaces.iter().map(String::as_str).filter(|name| !name.is_empty()).chain([name]);
            let qualifiers = qualifiers.iter().map(|token| token.text).collect();
            self.kernels.push(Kernel { name: path.collect::<Vec<_>>().join("::"), qualifiers });
        } else if !has("__aicore__") && (name == "main" || self.is_host_code(&definition[start..])) {
            self.host_names.insert(name);
            self.blanks.extend(definition[start..].iter().filter(|token| !token.is_directive()).map(Token::range));
        }
    }
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let mut reader =
            Reader { host_names: HOST_NAMES.into(), blanks: Vec::new(), kernels: Vec::new(), namespaces: Vec::new() };
        // Code pasted from a web page has no-break spaces, which bisheng takes for spaces and g++ for letters.
        let (spaces, all): (Vec<_>, Vec<_>) = tokens(text).into_iter().partition(|token| token.text.trim().is_empty());
        reader.blanks.extend(spaces.iter().map(Token::range));
        all.iter().filter(|token| token.is_directive()).for_each(|directive| reader.directive(*directive));
        let (mut start, mut at) = (0, 0);
        while let Some(token) = all.get(at) {
            let (head, mut next) = (&all[start..at], at + 1);
            match token.text {
                "{" if let Some(keyword) = head.iter().rposition(|token| token.text == "namespace") => {
                    reader.namespaces.push(head[keyword + 1..].iter().map(|token| token.text).collect());
                }
                "{" if head.last().is_some_and(|token| token.text.starts_with('"')) => {
                    reader.namespaces.push(String::new())
                }
                "{" => {
                    next = past_group(&all, at, ["{", "}"]);
                    reader.definition(&all[start..next], at - start);
                }
                "}" => drop(reader.namespaces.pop()),
                _ => {}
            }
            if matches!(token.text, "{" | "}" | ";") {
                start = next;
            }
            at = next;
        }
        let mut bytes = text.as_bytes().to_vec();
        for blank in reader.blanks {
            bytes[blank].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        Self { device_text: String::from_utf8(bytes).expect("whole characters were blanked"), kernels: reader.kernels }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"#include "acl/acl.h"
#include <aclrtlaunch_add.h>
#define START(name) \
    name<<<8, nullptr, stream>>>(x)
namespace ops::v1 { extern "C" {
template <class T> __global__ __mix__(1, 2) void add(GM_ADDR x) { /* } */ puts("}<<<"); }
} }
__aicore__ inline int aclike() { return '}' + 1'000; }
DECLARE(half)
static void launch(void* stream) noexcept {
#ifdef X
    START(add);
#endif
}
struct Tiling { int n; };
void twice() { launch(0); }
int helper() { return R"x(")})x"[0]; }
int main() { return helper(); }
#define __aicore__ [aicore]
at::Tensor op(int at) { return {}; }
int first(int at) { return at ? at : 1; }
"#;

    #[test]
    fn host_code_is_left_out_and_all_else_stays_on_its_line() {
        let outline = Outline::of(FILE);
        let kept = |(_, (before, after)): &(usize, (&str, &str))| before == after;
        let lines = (1..).zip(FILE.lines().zip(outline.device_text.lines()));
        let (kept, gone): (Vec<_>, Vec<_>) = lines.partition(kept);
        assert_eq!(gone.iter().map(|(number, _)| *number).collect::<Vec<_>>(), [2, 10, 12, 14, 16, 18, 19, 20]);
        assert!(gone.iter().all(|(_, (_, after))| after.trim().is_empty()) && kept.len() == 13);
        let [add] = &outline.kernels[..] else { panic!("{:?}", outline.kernels) };
        assert!(add.name == "ops::v1::add" && add.qualifiers.ends_with("__global____mix__(1,2)void"), "{add:?}");
    }

    #[test]
    fn a_no_break_space_is_a_space_outside_strings() {
        assert_eq!(Outline::of("int\u{a0}x = '\u{a0}';").device_text, "int  x = '\u{a0}';");
    }

    #[test]
    fn any_text_is_only_blanked() {
        let (mut rng, letters) =
            (fastrand::Rng::with_seed(1), FILE.chars().chain("é\u{2028}\r\\".chars()).collect::<Vec<_>>());
        for _ in 0..3000 {
            let mut text = String::new();
            for _ in 0..rng.usize(..12) {
                let start = rng.usize(..letters.len());
                text.extend(letters[start..].iter().take(rng.usize(..60)));
            }
            let blanked = Outline::of(&text).device_text;
            assert_eq!(blanked.len(), text.len());
            assert!(
                text.bytes()
                    .zip(blanked.bytes())
                    .all(|(before, after)| before == after || (after == b' ' && before != b'\n'))
            );
        }
    }
}
