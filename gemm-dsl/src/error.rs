//! The validator's error. Its text is built in a fixed buffer, so `cargo check` and run time give the same words.

use std::fmt;

use crate::const_util::same_text;
use crate::name::Name;

const MESSAGE_CAPACITY: usize = 400;

/// The part of a spec that an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum Culprit<'a> {
    /// A `#[kernel(..)]` key.
    Setting(&'a str),
    /// A field.
    Argument(&'a str),
    /// The expression of a further output.
    Output(&'a str),
}

impl<'a> Culprit<'a> {
    const fn kind_and_name(self) -> (u8, &'a str) {
        match self {
            Self::Setting(name) => (0, name),
            Self::Argument(name) => (1, name),
            Self::Output(name) => (2, name),
        }
    }
}

/// Why a [`KernelSpec`](crate::KernelSpec) cannot work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SpecError {
    culprit: Name,
    culprit_kind: u8,
    /// The name or method at fault within the culprit's expression, or nothing.
    token: Name,
    message: [u8; MESSAGE_CAPACITY],
    len: usize,
}

impl SpecError {
    /// Each `#` in `template` takes the next of `numbers`, and each `$` the next of `words`.
    pub(crate) const fn new(culprit: Culprit<'_>, template: &str, words: &[&str], numbers: &[u64]) -> Self {
        let (culprit_kind, name) = culprit.kind_and_name();
        Self { culprit: Name::new(name), culprit_kind, token: Name::EMPTY, message: [0; MESSAGE_CAPACITY], len: 0 }
            .and(template, words, numbers)
    }

    pub(crate) const fn at_token(self, token: &str) -> Self {
        Self { token: Name::new(token), ..self }
    }

    /// Appends to the message.
    pub(crate) const fn and(mut self, template: &str, words: &[&str], numbers: &[u64]) -> Self {
        let (mut word, mut number) = (0, 0);
        for_each!(byte in template.as_bytes() => {
            match *byte {
                b'$' => {
                    self.push_word(words[word]);
                    word += 1;
                }
                b'#' => {
                    self.push_number(numbers[number], 10);
                    number += 1;
                }
                letter => self.push(letter),
            }
        });
        self
    }

    /// A word may be a user's, so what a terminal would act on or hide is escaped.
    const fn push_word(&mut self, word: &str) {
        let (start, mut rest, mut has_grown) = (self.len, word, false);
        while !rest.is_empty() {
            if has_grown && self.len - start >= Name::MAX_LEN {
                return self.push_text("..");
            }
            let letter;
            (letter, rest) = rest.split_at(rest.ceil_char_boundary(1));
            match code_point(letter) {
                code @ (..0x20 | 0x7f..=0xa0 | 0x200b..=0x200f | 0x2028..=0x202e | 0x2060..=0x2069 | 0xfeff) => {
                    self.push_text("\\u{");
                    self.push_number(code as u64, 16);
                    self.push(b'}');
                    has_grown = true;
                }
                _ => self.push_text(letter),
            }
        }
    }

    const fn push_text(&mut self, text: &str) {
        for_each!(byte in text.as_bytes() => { self.push(*byte) });
    }

    const fn push_number(&mut self, number: u64, base: u64) {
        if number >= base {
            self.push_number(number / base, base);
        }
        self.push(b"0123456789abcdef"[(number % base) as usize]);
    }

    const fn push(&mut self, byte: u8) {
        self.message[self.len] = byte;
        self.len += 1;
    }

    /// The attribute or argument at fault, such as `l1` or `bias`.
    pub const fn subject(&self) -> &str {
        self.culprit.as_str()
    }

    /// What is wrong, and how to mend it.
    pub const fn message(&self) -> &str {
        match str::from_utf8(self.message.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    const fn blames(&self, culprit: Culprit<'_>) -> bool {
        let (kind, name) = culprit.kind_and_name();
        self.culprit_kind == kind && same_text(self.subject(), name)
    }
}

/// Of a text of one character, since const code cannot call `chars`.
const fn code_point(letter: &str) -> u32 {
    let [first, rest @ ..] = letter.as_bytes() else { unreachable!() };
    let mut code = (*first & 0x7f >> first.leading_ones()) as u32;
    for_each!(byte in rest => { code = code << 6 | (*byte & 0x3f) as u32 });
    code
}

impl fmt::Display for SpecError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl fmt::Debug for SpecError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SpecError").field("subject", &self.subject()).field("message", &self.message()).finish()
    }
}

impl std::error::Error for SpecError {}

/// Fails the build at the caller's span if `culprit` is at fault, but for its `tokens`, which have checks of their own.
#[track_caller]
pub const fn report(verdict: &Result<(), SpecError>, culprit: Culprit<'_>, tokens: &[&str]) {
    if let Err(error) = verdict
        && error.blames(culprit)
    {
        for_each!(token in tokens => {
            if same_text(error.token.as_str(), token) {
                return;
            }
        });
        panic!("{}", error.message());
    }
}

/// Fails the build at the caller's span if this token of `culprit` is at fault.
#[track_caller]
pub const fn report_token(verdict: &Result<(), SpecError>, culprit: Culprit<'_>, token: &str) {
    if let Err(error) = verdict
        && error.blames(culprit)
        && same_text(error.token.as_str(), token)
    {
        panic!("{}", error.message());
    }
}

/// Fails the build at the caller's span if the fault lies with none of `written`, which have checks of their own.
#[track_caller]
pub const fn report_unless(verdict: &Result<(), SpecError>, written: &[Culprit<'_>]) {
    if let Err(error) = verdict {
        for_each!(culprit in written => {
            if error.blames(*culprit) {
                return;
            }
        });
        panic!("{}", error.message());
    }
}
