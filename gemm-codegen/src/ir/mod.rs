//! The tile IR: statements whose structure the generator must see, around expressions that are already C++.
//!
//! Nobody places a flag or a vector barrier by hand. Flags come from the steps of a [`Ring`], and barriers from what
//! each vector instruction reads and writes.

/// Appends a call, an assignment or a declaration.
macro_rules! put {
    ($code:expr, $($format:tt)*) => {
        $code.push($crate::ir::Stmt::Plain(format!($($format)*)))
    };
}

/// Appends a named integer.
macro_rules! define {
    ($code:expr, $name:expr, $($format:tt)*) => {
        $code.push($crate::ir::Stmt::Let { name: $name.to_string(), value: format!($($format)*) })
    };
}

mod barriers;
mod ring;
mod text;

use std::fmt;

pub(crate) use ring::{EventIds, Ring};

/// A queue of instructions that runs beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pipe {
    Mte2,
    Mte1,
    M,
    Fix,
    V,
    Mte3,
    All,
}

impl fmt::Display for Pipe {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    /// Starts a paragraph; an empty one is just the gap.
    Comment(String),
    Let {
        name: String,
        value: String,
    },
    Plain(String),
    /// `head` is a whole `for (..)` or `while (..)`.
    Loop {
        head: String,
        body: Code,
    },
    If {
        condition: String,
        then: Code,
        otherwise: Code,
    },
    Barrier(Pipe),
    /// Vector instructions that do not depend on each other, and the scratch buffers that they touch.
    Vector {
        body: Code,
        reads: Vec<String>,
        writes: Option<String>,
        /// Whether an unfinished write to the same buffer could be to the same bytes.
        may_overwrite: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Code(Vec<Stmt>);

impl Code {
    pub fn build(fill: impl FnOnce(&mut Code)) -> Self {
        let mut code = Self::default();
        fill(&mut code);
        code
    }

    pub fn push(&mut self, statement: Stmt) {
        self.0.push(statement);
    }

    pub fn append(&mut self, other: Code) {
        self.0.extend(other.0);
    }

    pub fn comment(&mut self, text: &str) {
        self.push(Stmt::Comment(text.into()));
    }

    pub fn gap(&mut self) {
        self.comment("");
    }

    pub fn barrier(&mut self, pipe: Pipe) {
        self.push(Stmt::Barrier(pipe));
    }

    /// One vector instruction. A ring's buffers need not be named: its flags order them.
    pub fn vector(&mut self, call: impl Into<String>, reads: &[&str], writes: Option<&str>) {
        self.vector_group(Self(vec![Stmt::Plain(call.into())]), reads, writes);
    }

    pub fn vector_group(&mut self, body: Code, reads: &[&str], writes: Option<&str>) {
        let reads = reads.iter().map(|buffer| buffer.to_string()).collect();
        self.push(Stmt::Vector { body, reads, writes: writes.map(String::from), may_overwrite: true });
    }

    /// One vector instruction that fills a part of a buffer. No part is filled again until the buffer has been read.
    pub fn vector_to_part(&mut self, call: String, reads: &str, buffer: &str) {
        let (body, reads) = (Self(vec![Stmt::Plain(call)]), vec![reads.into()]);
        self.push(Stmt::Vector { body, reads, writes: Some(buffer.into()), may_overwrite: false });
    }

    pub fn repeat(&mut self, head: impl Into<String>, body: impl FnOnce(&mut Code)) {
        self.push(Stmt::Loop { head: head.into(), body: Self::build(body) });
    }

    /// A loop in which `index` goes from 0 to below `end`.
    pub fn count(&mut self, index: &str, end: &str, step: &str, body: impl FnOnce(&mut Code)) {
        let advance = if step == "1" { format!("++{index}") } else { format!("{index} += {step}") };
        self.repeat(format!("for (uint64_t {index} = 0; {index} < {end}; {advance})"), body);
    }

    pub fn when(&mut self, condition: impl Into<String>, then: impl FnOnce(&mut Code)) {
        self.either(condition, Self::build(then), Self::default());
    }

    /// Like [`Code::when`], where no condition means always.
    pub fn when_some(&mut self, condition: Option<String>, then: impl FnOnce(&mut Code)) {
        match condition {
            Some(condition) => self.when(condition, then),
            None => then(self),
        }
    }

    pub fn either(&mut self, condition: impl Into<String>, then: Code, otherwise: Code) {
        self.push(Stmt::If { condition: condition.into(), then, otherwise });
    }
}
