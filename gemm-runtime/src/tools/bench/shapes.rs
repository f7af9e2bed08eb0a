//! Reads a list of shapes: a table with the columns m, n and k, as a spreadsheet saves it or a person types it.
//!
//! Columns are known by their headings alone, since m, k, n is as common an order as m, n, k.

use std::collections::BTreeSet;

use super::rows::{Row, rows};
use crate::check::Problem;
use crate::{Error, Result};

/// The most text that a list may have.
pub const MAX_SHAPE_LIST_BYTES: usize = 1 << 20;

/// Tried in this order, until one gives a row of headings.
const SEPARATORS: [u8; 5] = *b",;\t| ";

const HEADINGS: [&[&str]; 6] = [
    &["m"],
    &["n"],
    &["k"],
    &["name", "label", "layer"],
    &["groups", "groupsizes", "grouplist"],
    &["batch", "batchcount"],
];

/// Only for a batched kernel: beside any other, these describe the model that a shape came from.
const LOOSE_BATCH_HEADINGS: &[&str] = &["batchsize", "batches", "numbatches", "nbatch", "bsz", "bs", "b"];

/// What a list holds.
#[derive(Clone, Debug, Default)]
pub struct ShapeList {
    /// There is at least one.
    pub problems: Vec<NamedProblem>,
    /// A sentence for each column or line that was not read, other than empty ones.
    pub skipped: Vec<String>,
}

/// One row of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct NamedProblem {
    pub name: Option<String>,
    pub problem: Problem,
}

/// The problems of a table with the columns m, n and k, and perhaps name, groups and batch.
pub fn parse_shape_list(text: &str, is_batched: bool) -> Result<ShapeList> {
    if text.len() > MAX_SHAPE_LIST_BYTES {
        return Err(Error::input(format!("a list of shapes has at most {MAX_SHAPE_LIST_BYTES} bytes")));
    }
    for separator in SEPARATORS {
        let rows = rows(text, separator)?;
        let is_headings = |row: &Row| HEADINGS[..3].iter().all(|names| columns(row, names).next().is_some());
        if let Some(first) = rows.iter().position(is_headings) {
            rows.iter().try_for_each(Row::check_quotes)?;
            return table(&rows, first, separator, is_batched);
        }
    }
    rows(text, SEPARATORS[0])?.iter().try_for_each(Row::check_quotes)?;
    Err(Error::input("no row names the columns m, n and k; start the list with a line such as m,n,k"))
}

/// Takes `3,0,5`, also with spaces or in brackets, as Python prints a list.
pub fn parse_group_sizes(text: &str) -> Result<Vec<u64>, String> {
    let inner = text.trim().trim_start_matches(['[', '(']).trim_end_matches([']', ')']).trim().trim_end_matches(',');
    let sizes: Vec<_> =
        if inner.contains([',', ';']) { inner.split([',', ';']).collect() } else { inner.split_whitespace().collect() };
    let size = |size: &str| size.trim().parse().map_err(|_| format!("{:?} is not a group's size", size.trim()));
    sizes.into_iter().map(size).collect()
}

/// The columns that have one of these headings, whatever the case, the punctuation or a remark in brackets.
fn columns(headings: &Row, names: &[&str]) -> impl Iterator<Item = usize> {
    let matches = |heading: &str| {
        let word = heading.chars().take_while(|c| !"([".contains(*c)).filter(|c| c.is_alphanumeric());
        names.contains(&word.collect::<String>().to_lowercase().as_str())
    };
    (0..headings.cells.len()).filter(move |&column| matches(&headings.cells[column]))
}

/// The column of each of [`HEADINGS`].
fn places(headings: &Row, is_batched: bool) -> Result<[Option<usize>; 6]> {
    let place = |names: &[&str]| {
        let mut found = columns(headings, names);
        match (found.next(), found.next()) {
            (_, Some(_)) if names[0] != "name" => {
                Err(Error::input(format!("line {}: there are two columns for {}", headings.line, names[0])))
            }
            (first, _) => Ok(first),
        }
    };
    let [m, n, k, name, groups, batch] = HEADINGS.map(place);
    let batch = match batch? {
        None if is_batched => place(LOOSE_BATCH_HEADINGS)?,
        batch => batch,
    };
    Ok([m?, n?, k?, name?, groups?, batch])
}

fn table(rows: &[Row], first: usize, separator: u8, is_batched: bool) -> Result<ShapeList> {
    let headings = &rows[first];
    let places = places(headings, is_batched)?;
    let mut list = ShapeList::default();
    let filled =
        |row: &'_ Row| (0..row.cells.len()).filter(|&column| !row.cells[column].is_empty()).collect::<Vec<_>>();
    let used: BTreeSet<_> = rows[first..].iter().flat_map(filled).collect();
    for (column, heading) in headings.cells.iter().enumerate() {
        if used.contains(&column) && !places.contains(&Some(column)) {
            list.skipped.push(format!("column {}, {heading:?}, is not read", column + 1));
        }
    }
    for (index, row) in rows.iter().enumerate() {
        let is_blank = row.cells.iter().all(|cell| cell.chars().all(|c| "-:=`".contains(c)));
        if is_blank || row.cells == headings.cells {
            continue;
        }
        let cells = places.map(|place| place.and_then(|column| row.cells.get(column)).map_or("", String::as_str));
        let parsed = check_width(row, headings, separator).and_then(|()| problem(cells, separator));
        let marked = row.cells[0].strip_prefix('#').filter(|_| !is_failed_formula(&row.cells[0]));
        let is_numbered = marked.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) && parsed.is_ok();
        let why = if index < first {
            "is above the headings"
        } else if marked.is_some() && !is_numbered {
            "is a comment"
        } else if cells[3].eq_ignore_ascii_case("total") {
            "is a total"
        } else {
            list.problems.push(parsed.map_err(|why| Error::input(format!("line {}: {why}", row.line)))?);
            continue;
        };
        list.skipped.push(format!("line {} {why}, and is skipped: {:?}", row.line, row.cells[0]));
    }
    if list.problems.is_empty() { Err(Error::input("the list has headings, but no shapes")) } else { Ok(list) }
}

/// One cell too many or, between spaces, too few would move the sizes into other columns.
fn check_width(row: &Row, headings: &Row, separator: u8) -> Result<(), String> {
    let (found, expected) = (row.cells.len(), headings.cells.len());
    if row.cells.iter().skip(expected).any(|cell| !cell.is_empty()) {
        Err(format!("{found} cells are under {expected} headings; put a cell that has the separator in quotes"))
    } else if separator == b' ' && found < expected {
        Err(format!("{found} cells are under {expected} headings; separate them with commas if some are empty"))
    } else {
        Ok(())
    }
}

/// What a spreadsheet saves in place of a number, such as `#DIV/0!`, `#NAME?` or `#N/A`.
fn is_failed_formula(cell: &str) -> bool {
    cell == "#N/A" || (cell.ends_with(['!', '?']) && !cell.contains(|c: char| c.is_lowercase() || c == ' '))
}

fn problem([m, n, k, name, groups, batch]: [&str; 6], separator: u8) -> Result<NamedProblem, String> {
    let size = |heading: &str, cell: &str| size(cell, separator).map_err(|why| format!("{heading} is {cell:?}, {why}"));
    let mut problem = Problem::new(size("m", m)?, size("n", n)?, size("k", k)?);
    if !batch.is_empty() {
        problem = problem.with_batch(size("batch", batch)?);
    }
    if groups.parse::<f64>().is_ok() {
        return Err(format!(
            "groups is {groups}, which could be a count or a size; list each group's size, as in [3 0 5] or [{groups}]"
        ));
    }
    if !groups.is_empty() {
        problem = problem.with_groups(&parse_group_sizes(groups)?);
    }
    Ok(NamedProblem { name: (!name.is_empty()).then(|| name.into()), problem })
}

/// A whole number, perhaps with marks between its thousands or with zeros after a decimal mark.
fn size(cell: &str, separator: u8) -> Result<usize, String> {
    let read = |decimal: char| {
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, ""));
        let parts: Vec<_> = whole.split(|c: char| c.is_whitespace() || ".,'_".contains(c)).collect();
        let in_thousands = (1..=3).contains(&parts[0].len()) && parts[1..].iter().all(|part| part.len() == 3);
        let is_whole = fraction.bytes().all(|digit| digit == b'0') && (parts.len() == 1 || in_thousands);
        parts.concat().parse().ok().filter(|_| is_whole)
    };
    // Where the decimal mark is a comma, spreadsheets separate cells with something else.
    match (read('.'), read(',').filter(|_| separator != b',')) {
        (Some(one), Some(other)) if one != other => Err(format!("which could be {one} or {other}; write plain digits")),
        (None, None) if cell.to_lowercase().contains("e+") => {
            Err("but must be a whole number in plain digits: a spreadsheet rounds what it shows with an exponent"
                .into())
        }
        (one, other) => one.or(other).ok_or_else(|| "but must be a whole number".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems(text: &str) -> Vec<Problem> {
        parse_shape_list(text, false).expect(text).problems.into_iter().map(|row| row.problem).collect()
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        for text in [
            "m,n,k\n1,4096,512\n16,32,11008",
            "\u{feff}M,N,K\r\n1,4096,512\r\n\r\n,,\r\n16,32,11008\r\n",
            "m,n,k\r1,4096,512\r16,32,11008\r",
            "sep=;\nShapes (m, n, k);;\n\nK;Time (us);N (out);m\n512;1,5;4.096;1\n11.008;2,5;32,0;16\n",
            "\tk\tm\tn\n0\t512.0\t1.0\t4096.0\n1\t11\u{a0}008\t16\t32\n",
            "# m, n, k\n1,\"4,096\", 512\n# 2,2,2\n16,32,11008\n",
            "```csv\nlayer,m,n,k\nq,1,4096,512\nup,16,32,11008\nTotal,17,4128,11520\n```\n",
            "# a,\"remark\nm,n,k\n1,4096,512\n# another,\"one\n16,32,11008\n",
            "m,n,k,\"a\nnote\"\n1,4096,512,\"two\nlines, 1 cell\"\n16,32,11008,\"the last\n",
            "name,m,n,k\n#1 q,1,4096,512\n#k,2,2,2\n#2 is next\n#2,16,32,11008\n",
            "m,n,k,batch_size\n1,4096,512,8\n#2,2,2,8\n16,32,11008,8\n",
            "m   n     k\n1   4096  512\n16  32    11008\nm n k\n",
            "| m | n | k |\n|---|--:|---|\n| 1 | 4096 | 512 |\n| 16 | 32 | 11008 |\n",
        ] {
            assert_eq!(problems(text), [Problem::new(1, 4096, 512), Problem::new(16, 32, 11008)], "{text}");
        }
    }

    #[test]
    fn names_groups_and_batches_are_optional() {
        let text = "Name,m,n,k,Group sizes,batch\n\"up, gate\",8,2,3,\"3,0,5\",\n,8,2,3,[8]\n专家,8,2,3,,4\n";
        let base = || Problem::new(8, 2, 3);
        assert_eq!(problems(text), [base().with_groups(&[3, 0, 5]), base().with_groups(&[8]), base().with_batch(4)]);
        let names: Vec<_> = parse_shape_list(text, false).unwrap().problems.into_iter().map(|row| row.name).collect();
        assert_eq!(names, [Some("up, gate".into()), None, Some("专家".into())]);
    }

    #[test]
    fn a_batched_kernel_finds_its_column_under_other_headings() {
        for headings in ["batch_size,x", "Batch Size,x", "B,x", "batch,batch_size"] {
            let list = parse_shape_list(&format!("{headings},m,n,k\n4,9,8,2,3"), true).unwrap();
            assert_eq!(list.problems[0].problem, Problem::new(8, 2, 3).with_batch(4), "{headings}");
        }
    }

    #[test]
    fn whatever_is_skipped_is_named() {
        let text = "Layers\n,name,m,n,k,us,\n0,q,1,2,3\n\n#1\n2,total,1,2,3\n,name,m,n,k,us,\n";
        let skipped = [
            "column 1, \"\", is not read",
            "column 6, \"us\", is not read",
            "line 1 is above the headings, and is skipped: \"Layers\"",
            "line 5 is a comment, and is skipped: \"#1\"",
            "line 6 is a total, and is skipped: \"2\"",
        ];
        assert_eq!(parse_shape_list(text, false).unwrap().skipped, skipped);
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_refused_by_line() {
        for (text, words) in [
            ("", "no row names the columns"),
            ("1,2,3", "no row names the columns"),
            ("m,n,k\n", "no shapes"),
            ("m,n,k,M\n1,2,3,4", "line 1: there are two columns for m"),
            ("m,n,k\r\n\r\n1,2,3\r\n\r\n1,2", "line 5: k is \"\""),
            ("m,n,k\n1,-2,3", "n is \"-2\", but must be a whole number"),
            ("m,n,k\n1,2.5,3", "whole number"),
            ("m,n,k\n1,4.096,3", "whole number"),
            ("m,n,k\n1,4.10E+03,3", "whole number in plain digits"),
            ("m,n,k\n1,2,3\n#DIV/0!,2,3", "line 3: m is \"#DIV/0!\""),
            ("m,n,k\n1,2,3\n#N/A,2,3", "line 3: m is \"#N/A\""),
            ("m,n,k\n1,4k,3", "whole number"),
            ("m;n;k\n1;32.000;3", "could be 32 or 32000"),
            ("m,n,k\n1,4,096,3", "4 cells are under 3 headings"),
            ("name m n k time\n1 2 3 4", "4 cells are under 5 headings"),
            ("m,n,k,note\n\n1,2,3,\"big one\n4,5,6\n7,8,9", "line 3: a quote is not closed"),
            ("m,n,k,note\n1,2,3,\"big\n4,5,6,\"small\n7,8,9", "line 2: a quote is not closed"),
            ("m,n,k,note\n1,2,3,\"big\n4,x,y", "line 2: a quote is not closed"),
            ("\"Shapes\nm,n,k\n1,2,3", "line 1: a quote is not closed"),
            ("m,n,k,groups\n8,2,3,4", "could be a count or a size"),
            ("m,n,k,groups\n8,2,3,4 x", "\"x\" is not a group's size"),
            (&" ".repeat(MAX_SHAPE_LIST_BYTES + 1), "at most"),
        ] {
            let error = parse_shape_list(text, false).unwrap_err().to_string();
            assert!(error.contains(words), "{text:.40}: {error}");
        }
    }
}
