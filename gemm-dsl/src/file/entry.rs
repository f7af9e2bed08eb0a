//! Typed access to a TOML document. Every error carries its line, and no key goes unread.

use std::fmt::Display;

use toml::de::{DeTable, DeValue};

use super::{Result, SpecFileError, folded, hint, quoted};

/// The spellings of one value. The first is the one that we write.
pub(super) type Choice<T> = (&'static [&'static str], T);

/// A key with its value.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    text: &'a str,
    offset: usize,
    pub key: &'a str,
    pub value: &'a DeValue<'a>,
}

/// The entries of a table, in the order of the file.
#[derive(Default)]
pub(super) struct Table<'a>(pub Vec<Entry<'a>>);

impl<'a> Table<'a> {
    pub fn new(text: &'a str, table: &'a DeTable<'a>) -> Self {
        let entries = table.iter().map(|(key, value)| Entry {
            text,
            offset: key.span().start,
            key: key.get_ref(),
            value: value.get_ref(),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.offset);
        Self(entries)
    }

    /// Refuses keys that are not `known`, and keys that differ only in spelling.
    pub fn holding(self, known: &[&str]) -> Result<Self> {
        for (index, entry) in self.0.iter().enumerate() {
            let Some(key) = known.iter().find(|key| entry.is(key)) else {
                return Err(entry.error(format!("unknown key {}; {}", quoted(entry.key), hint(entry.key, known))));
            };
            if self.0[..index].iter().any(|earlier| earlier.is(key)) {
                return Err(entry.error(format!("`{key}` is set twice")));
            }
        }
        Ok(self)
    }

    pub fn get(&self, key: &str) -> Option<Entry<'a>> {
        self.0.iter().copied().find(|entry| entry.is(key))
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(Entry<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }
}

impl<'a> Entry<'a> {
    pub fn is(&self, key: &str) -> bool {
        match folded(self.key).as_str() {
            "dtype" => key == "type",
            "quantize" => key == "quantise",
            "arguments" => key == "args",
            written => written == folded(key),
        }
    }

    pub fn error(&self, message: impl Display) -> SpecFileError {
        SpecFileError::new(message).at(self.text, self.offset)
    }

    pub fn expected(&self, what: &str) -> SpecFileError {
        self.error(format!("{} must be {what}", quoted(self.key)))
    }

    /// The value as a table, where `key = "word"` is short for `key = { first = "word" }`.
    pub fn table_or(self, first: &'a str) -> Result<Table<'a>> {
        match self.value {
            DeValue::String(_) => Ok(Table(vec![Self { key: first, ..self }])),
            _ => self.table().map_err(|_| self.expected(&format!("a table, or its `{first}` in quotes"))),
        }
    }

    pub fn table(self) -> Result<Table<'a>> {
        self.value.as_table().map(|table| Table::new(self.text, table)).ok_or_else(|| self.expected("a table"))
    }

    /// The members of a `[[key]]` array, each under this key and on its own line.
    pub fn tables(self) -> Result<Vec<Self>> {
        let members =
            self.value.as_array().ok_or_else(|| self.expected("a list of tables, each under a [[header]]"))?;
        Ok(members.iter().map(|member| Self { offset: member.span().start, value: member.get_ref(), ..self }).collect())
    }

    pub fn string(self) -> Result<&'a str> {
        self.value.as_str().map(str::trim).ok_or_else(|| self.expected("text in quotes"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub fn number(self) -> Result<u32> {
        let quotes = if self.value.is_str() { ", without quotes" } else { "" };
        whole_number(self.value).ok_or_else(|| self.expected(&format!("a whole number from 0 to {}{quotes}", u32::MAX)))
    }

    pub fn choice<T: Copy, S: AsRef<str>>(self, what: &str, choices: &[(&[S], T)]) -> Result<T> {
        let names: Vec<_> = choices.iter().map(|(spellings, _)| spellings[0].as_ref()).collect();
        let written = self.string().map_err(|_| self.expected(&format!("one of {}, in quotes", names.join(", "))))?;
        let found =
            choices.iter().find(|(spellings, _)| spellings.iter().any(|word| folded(word.as_ref()) == folded(written)));
        found
            .map(|(_, value)| *value)
            .ok_or_else(|| self.error(format!("unknown {what} {}; {}", quoted(written), hint(written, &names))))
    }
}

pub(super) fn whole_number(value: &DeValue<'_>) -> Option<u32> {
    value.as_integer().and_then(|integer| u32::from_str_radix(integer.as_str(), integer.radix()).ok())
}

/// The spelling that we write.
pub(super) fn spelling<T: PartialEq>(choices: &[Choice<T>], value: T) -> &'static str {
    choices.iter().find(|(_, choice)| *choice == value).expect("every value has a spelling").0[0]
}
