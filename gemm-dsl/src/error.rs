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
}

/// Why a [`KernelSpec`](crate::KernelSpec) cannot work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SpecError {
    culprit: Name,
    in_argument: bool,
    message: [u8; MESSAGE_CAPACITY],
    len: usize,
}

impl SpecError {
    /// Each `#` in `template` takes the next of `numbers`, and each `$` the next of `words`.
    pub(crate) const fn new(culprit: Culprit<'_>, template: &str, words: &[&str], numbers: &[u64]) -> Self {
        let (Culprit::Setting(name) | Culprit::Argument(name)) = culprit;
        let in_argument = matches!(culprit, Culprit::Argument(_));
        Self { culprit: Name::new(name), in_argument, message: [0; MESSAGE_CAPACITY], len: 0 }
            .and(template, words, numbers)
    }

    /// Appends to the message.
    pub(crate) const fn and(mut self, template: &str, words: &[&str], numbers: &[u64]) -> Self {
        let (mut word, mut number) = (0, 0);
        for_each!(byte in template.as_bytes() => {
            match *byte {
                b'$' => {
                    for_each!(letter in words[word].as_bytes() => { self.push(*letter) });
                    word += 1;
                }
                b'#' => {
                    self.push_number(numbers[number]);
                    number += 1;
                }
                letter => self.push(letter),
            }
        });
        self
    }

    const fn push_number(&mut self, number: u64) {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(b'0' + (number % 10) as u8);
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
        let (Culprit::Setting(name) | Culprit::Argument(name)) = culprit;
        self.in_argument == matches!(culprit, Culprit::Argument(_)) && same_text(self.subject(), name)
    }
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

/// Fails the build at the caller's span if `culprit` is at fault.
#[track_caller]
pub const fn report(verdict: &Result<(), SpecError>, culprit: Culprit<'_>) {
    if let Err(error) = verdict
        && error.blames(culprit)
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
