//! Prints statements as indented C++.

use super::{Code, Stmt};

const INDENT: usize = 4;
const LINE_WIDTH: usize = 120;

impl Code {
    /// A whole function, with a blank line before it.
    pub fn function(&self, comment: &str, name: &str, parameters: &str) -> String {
        let mut text = format!("\n// {comment}\n");
        wrapped(&mut text, 0, &format!("__aicore__ inline void {name}({parameters})"));
        format!("{text}{{\n{}}}\n", self.text(1))
    }

    pub fn text(&self, depth: usize) -> String {
        let mut text = String::new();
        self.write(&mut text, depth);
        text
    }

    fn write(&self, text: &mut String, depth: usize) {
        for statement in &self.0 {
            match statement {
                Stmt::Comment(comment) => {
                    if !(text.is_empty() || text.ends_with("{\n") || text.ends_with("\n\n")) {
                        text.push('\n');
                    }
                    if !comment.is_empty() {
                        line(text, depth, &format!("// {comment}"));
                    }
                }
                Stmt::Let { name, value } => wrapped(text, depth, &format!("const uint64_t {name} = {value};")),
                Stmt::Plain(plain) => wrapped(text, depth, &format!("{plain};")),
                Stmt::Barrier(pipe) => line(text, depth, &format!("PipeBarrier<PIPE_{pipe}>();")),
                Stmt::Vector { body, .. } => body.write(text, depth),
                Stmt::Loop { head, body } => {
                    line(text, depth, &format!("{head} {{"));
                    body.write(text, depth + 1);
                    line(text, depth, "}");
                }
                Stmt::If { condition, then, otherwise } => {
                    line(text, depth, &format!("if ({condition}) {{"));
                    then.write(text, depth + 1);
                    let mut rest = otherwise;
                    while let [Stmt::If { condition, then, otherwise }] = &rest.0[..] {
                        line(text, depth, &format!("}} else if ({condition}) {{"));
                        then.write(text, depth + 1);
                        rest = otherwise;
                    }
                    if !rest.0.is_empty() {
                        line(text, depth, "} else {");
                        rest.write(text, depth + 1);
                    }
                    line(text, depth, "}");
                }
            }
        }
    }
}

fn line(text: &mut String, depth: usize, content: &str) {
    text.extend([&" ".repeat(depth * INDENT), content, "\n"]);
}

/// Breaks a long statement at a space that lies within the fewest brackets, after a comma if there is one.
fn wrapped(text: &mut String, depth: usize, statement: &str) {
    let (mut rest, mut indent, mut nesting) = (statement, depth, 0);
    while indent * INDENT + rest.len() > LINE_WIDTH {
        let room = LINE_WIDTH.saturating_sub(indent * INDENT);
        let mut level = nesting;
        let breaks = rest.bytes().enumerate().take(room).filter_map(|(index, byte)| {
            level += i32::from(byte == b'(') - i32::from(byte == b')');
            let before = &rest[..index];
            let suits = byte == b' ' && index > room / 4 && before.ends_with([',', '=', '+', '?', ':']);
            suits.then_some((level, !before.ends_with(','), std::cmp::Reverse(index)))
        });
        let Some((level, _, std::cmp::Reverse(index))) = breaks.min() else { break };
        line(text, indent, &rest[..index]);
        (rest, indent, nesting) = (&rest[index + 1..], depth + 1, level);
    }
    line(text, indent, rest);
}
