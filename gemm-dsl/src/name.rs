//! Names of kernels and arguments, stored inline so that specs can be built in const code.

use std::fmt;

/// Text that may or may not be a valid name. The validator asks [`Name::is_identifier`] before any reaches C++.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
    cut_short: bool,
}

impl Name {
    pub(crate) const MAX_LEN: usize = 64;
    pub(crate) const EMPTY: Self = Self::new("");

    pub(crate) const fn new(text: &str) -> Self {
        let len = text.floor_char_boundary(Self::MAX_LEN);
        let mut bytes = [0; Self::MAX_LEN];
        bytes.split_at_mut(len).0.copy_from_slice(text.as_bytes().split_at(len).0);
        Self { bytes, len: len as u8, cut_short: len < text.len() }
    }

    pub(crate) const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len as usize).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    /// C++ reserves names with two underscores in a row, and the generator appends `_suffix` to ours.
    pub(crate) const fn is_identifier(&self) -> bool {
        let mut previous = b'_';
        for_each!(byte in self.as_str().as_bytes() => {
            if !byte.is_ascii_alphanumeric() && (*byte != b'_' || previous == b'_') {
                return false;
            }
            previous = *byte;
        });
        !self.cut_short && self.bytes[0].is_ascii_alphabetic() && previous != b'_'
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}
