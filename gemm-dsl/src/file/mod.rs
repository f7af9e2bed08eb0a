//! Specs as text. Reading what was written gives the same spec, with the same settings left at their defaults.

mod arguments;
mod entry;
mod parse_expr;
mod print_expr;
mod read;
mod settings;
mod slips;
mod values;
mod write;

use std::fmt;

use crate::{KernelSpec, TuningTable};

/// The version of the format that this release writes, and the newest that it reads.
const VERSION: u32 = 1;

/// Why a spec file or an expression could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecFileError {
    line: Option<usize>,
    message: String,
}

type Result<T> = std::result::Result<T, SpecFileError>;

impl SpecFileError {
    fn new(message: impl fmt::Display) -> Self {
        Self { line: None, message: message.to_string() }
    }

    fn at(self, text: &str, offset: usize) -> Self {
        Self { line: Some(1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()), ..self }
    }

    /// The line at fault, counted from 1, if one line is.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong. For a kernel that cannot work, these are the words of [`KernelSpec::validate`].
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for SpecFileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "line {line}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for SpecFileError {}

impl KernelSpec {
    /// The most bytes that a spec file or a tuning table can have.
    pub const MAX_TOML_BYTES: usize = 512 * 1024;

    /// Reads a spec file, and validates it.
    ///
    /// ```
    /// use gemm_dsl::KernelSpec;
    ///
    /// let spec = KernelSpec::from_toml(
    ///     r#"
    ///     epilogue = "acc.relu()"
    ///
    ///     [args]
    ///     a = { type = "f16" }
    ///     b = { type = "f16", layout = "column-major" }
    ///     c = { type = "f16" }
    ///     "#,
    /// )?;
    /// assert_eq!(KernelSpec::from_toml(&spec.to_toml())?, spec);
    /// # Ok::<(), gemm_dsl::SpecFileError>(())
    /// ```
    pub fn from_toml(text: &str) -> Result<Self> {
        let table = TuningTable::from_toml(text)?;
        if table.entries().len() > 0 {
            return Err(SpecFileError::new("this file has a kernel for each of some shapes: read it as a TuningTable"));
        }
        Ok(*table.fallback())
    }

    /// Prints the spec file. Settings that were never set are left out.
    pub fn to_toml(&self) -> String {
        write::toml(self)
    }

    /// Prints the settings as `#[kernel(..)]` attributes, one to a line, to put on a struct with these arguments.
    pub fn to_attributes(&self) -> String {
        write::attributes(self)
    }
}

impl TuningTable {
    /// Reads a spec file with a `[[tuned]]` table for each entry, if it has any, and validates every kernel.
    pub fn from_toml(text: &str) -> Result<Self> {
        let limit = KernelSpec::MAX_TOML_BYTES;
        if text.len() > limit {
            return Err(SpecFileError::new(format!("a spec file can have at most {limit} bytes")));
        }
        read::table(text)
    }

    /// Prints the fallback's spec file, then the entries.
    pub fn to_toml(&self) -> String {
        write::table(self)
    }
}

/// Letter case and the separators between words carry no meaning in keys and keywords.
fn folded(word: &str) -> String {
    word.chars()
        .filter(|letter| !matches!(letter, '-' | '_') && !letter.is_whitespace())
        .collect::<String>()
        .to_lowercase()
}

/// Ends a message about an unknown word with the likeliest of `known`, or with all of them.
fn hint(written: &str, known: &[&str]) -> String {
    let written = folded(written);
    let distances = known.iter().map(|word| (strsim::osa_distance(&folded(word), &written), word));
    match distances.min_by_key(|(distance, _)| *distance) {
        Some((distance, word)) if distance <= written.len().div_ceil(4) && written.len() > 3 => {
            format!("did you mean `{word}`?")
        }
        _ => format!("expected one of {}", known.join(", ")),
    }
}

/// Names the first character outside ASCII, which may look right in an editor.
fn not_ascii(text: &str) -> Option<String> {
    let odd = text.chars().find(|letter| !letter.is_ascii())?;
    Some(format!("{} (U+{:04X}), which is not ASCII", quoted(&odd.to_string()), u32::from(odd)))
}

/// The user's word as it can stand in a one-line message.
fn quoted(word: &str) -> String {
    let shown = &word[..word.floor_char_boundary(64)];
    let escaped = shown.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'");
    format!("`{escaped}{}`", if shown.len() < word.len() { ".." } else { "" })
}
