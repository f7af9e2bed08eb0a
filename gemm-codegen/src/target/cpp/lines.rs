//! Indented lines of C++.

use std::cmp::Reverse;

const INDENT: usize = 4;
const LINE_WIDTH: usize = 120;

#[derive(Default)]
pub(crate) struct Lines {
    text: String,
    depth: usize,
}

impl Lines {
    pub fn at_depth(depth: usize) -> Self {
        Self { text: String::new(), depth }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn statement(&mut self, statement: impl AsRef<str>) {
        self.line(&format!("{};", statement.as_ref()));
    }

    /// Starts a paragraph, unless one has just started.
    pub fn gap(&mut self) {
        if !(self.text.is_empty() || self.text.ends_with("{\n") || self.text.ends_with("\n\n")) {
            self.text.push('\n');
        }
    }

    pub fn comment(&mut self, comment: &str) {
        self.gap();
        comment.lines().for_each(|line| self.put(self.depth, &format!("// {line}")));
    }

    /// Starts a block. With no head, the brace has a line of its own.
    pub fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
    }

    /// Ends a block, and starts the next on the same line.
    pub fn reopen(&mut self, head: impl AsRef<str>) {
        self.depth -= 1;
        self.open(format!("}} {}", head.as_ref()));
    }

    pub fn close(&mut self) {
        self.close_with("}");
    }

    pub fn close_with(&mut self, end: &str) {
        self.depth -= 1;
        self.text.truncate(self.text.trim_end_matches('\n').len() + 1);
        self.line(end);
    }

    pub fn fits(&self, line: &str) -> bool {
        self.depth * INDENT + line.len() <= LINE_WIDTH
    }

    /// Breaks a long line at a space that lies within the fewest brackets, after a comma if there is one.
    pub fn line(&mut self, line: &str) {
        let (mut rest, mut depth, mut nesting) = (line, self.depth, 0);
        while depth * INDENT + rest.len() > LINE_WIDTH {
            let room = LINE_WIDTH.saturating_sub(depth * INDENT);
            let (mut level, mut is_quoted) = (nesting, false);
            let breaks = rest.bytes().enumerate().take(room).filter_map(|(index, byte)| {
                is_quoted ^= byte == b'"' && !rest.as_bytes()[..index].ends_with(b"\\");
                if is_quoted || byte != b' ' {
                    level += if is_quoted { 0 } else { i32::from(byte == b'(') - i32::from(byte == b')') };
                    return None;
                }
                let before = &rest[..index];
                let suits =
                    index > room / 4 && [",", " =", "+", "?", " :", "&&", "||"].iter().any(|end| before.ends_with(end));
                suits.then_some((level, !before.ends_with(','), Reverse(index)))
            });
            let Some((level, _, Reverse(index))) = breaks.min() else { break };
            self.put(depth, &rest[..index]);
            (rest, depth, nesting) = (&rest[index + 1..], self.depth + 1, level);
        }
        self.put(depth, rest);
    }

    fn put(&mut self, depth: usize, line: &str) {
        self.text.extend([&" ".repeat(depth * INDENT), line, "\n"]);
    }
}
