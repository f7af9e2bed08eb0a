//! Cuts the text of a table into rows and cells. A stray quote never takes later rows with it unnoticed.

use crate::{Error, Result};

pub(super) struct Row {
    pub line: usize,
    pub cells: Vec<String>,
    /// Whether a quote runs on over lines that are not part of its cell.
    pub has_open_quote: bool,
}

impl Row {
    pub fn check_quotes(&self) -> Result<()> {
        match self.has_open_quote {
            true => Err(Error::input(format!("line {}: a quote is not closed; close it or remove it", self.line))),
            false => Ok(()),
        }
    }
}

pub(super) fn rows(text: &str, separator: u8) -> Result<Vec<Row>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<_> = text.lines().map(without_stray_quotes).collect();
    let text = lines.join("\n");
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut rows, mut record) = (Vec::new(), csv::StringRecord::new());
    while reader.read_record(&mut record).map_err(Error::input)? {
        let start = record.position().expect("a record that was read has a position");
        let written = &text.as_bytes()[start.byte() as usize..reader.position().byte() as usize];
        // The position is that of the empty lines before the record.
        let skipped = written.iter().take_while(|&&byte| byte == b'\n').count();
        let is_unpaired = written.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        let mut later_lines = record.iter().flat_map(|cell| cell.trim_end().lines().skip(1));
        let cells = record.iter().map(str::trim).filter(|cell| separator != b' ' || !cell.is_empty());
        rows.push(Row {
            line: start.line() as usize + skipped,
            cells: cells.map(String::from).collect(),
            has_open_quote: later_lines.any(|line| is_unpaired || could_be_a_shape(line, separator)),
        });
    }
    Ok(rows)
}

/// A comment ends with its line, whatever it holds.
fn without_stray_quotes(line: &str) -> String {
    let is_stray = line.trim_start().starts_with('#') && line.matches('"').count() % 2 == 1;
    if is_stray { line.replace('"', "") } else { line.into() }
}

/// A spreadsheet's cell can have several lines, but two stray quotes would also enclose the rows between them.
fn could_be_a_shape(line: &str, separator: u8) -> bool {
    line.split(char::from(separator)).filter(|cell| cell.trim().starts_with(|c: char| c.is_ascii_digit())).count() >= 3
}
