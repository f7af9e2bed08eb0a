//! Turns statements over terms into lines. A term that is shared or long gets a name, in the block that first needs it.

use std::collections::HashMap;

use super::Statement;
use super::term::Term;
use crate::target::cpp::Lines;

const LONGEST_UNNAMED: usize = 50;

pub(super) struct Printer {
    lines: Lines,
    uses: HashMap<Term, usize>,
    /// Of the terms that the open blocks have named.
    names: HashMap<Term, String>,
}

impl Printer {
    pub fn print(statements: &[Statement]) -> String {
        let mut printer = Self { lines: Lines::at_depth(1), uses: HashMap::new(), names: HashMap::new() };
        printer.count_in(statements);
        printer.block(statements);
        printer.lines.into_text()
    }

    fn count_in(&mut self, statements: &[Statement]) {
        for Statement { terms, block, .. } in statements {
            terms.iter().for_each(|&term| self.count(term));
            block.iter().for_each(|(inner, _)| self.count_in(inner));
        }
    }

    fn count(&mut self, term: Term) {
        if *self.uses.entry(term).and_modify(|uses| *uses += 1).or_insert(1) == 1 {
            term.0.operands.iter().for_each(|&operand| self.count(operand));
        }
    }

    fn block(&mut self, statements: &[Statement]) {
        let outer = self.names.clone();
        for Statement { text, terms, block } in statements {
            let line = self.filled(text, terms, false);
            let Some((inner, end)) = block else {
                self.lines.statement(line);
                continue;
            };
            self.lines.open(line);
            self.block(inner);
            self.lines.close_with(end);
        }
        self.names = outer;
    }

    fn filled(&mut self, text: &str, terms: &[Term], is_operator: bool) -> String {
        let mut parts = text.split("{}");
        let first = parts.next().unwrap_or_default().to_owned();
        terms.iter().zip(parts).fold(first, |text, (&term, part)| text + &self.written(term, is_operator) + part)
    }

    /// An operator's operand gets brackets if it has an operator itself, so C++ keeps the order of every sum.
    fn written(&mut self, term: Term, is_operand: bool) -> String {
        let node = term.0;
        if let Some(name) = self.names.get(&term).or(node.operands.is_empty().then_some(&node.text)) {
            return name.clone();
        }
        let is_operator = !node.text.ends_with(')');
        let text = self.filled(&node.text, &node.operands, is_operator);
        if node.reads_variable || (self.uses[&term] == 1 && text.len() <= LONGEST_UNNAMED) {
            return if is_operand && is_operator { format!("({text})") } else { text };
        }
        let name = format!("t{}", self.names.len());
        self.lines.statement(format!("const {} {name} = {text}", node.cpp_type));
        self.names.insert(term, name.clone());
        name
    }
}
