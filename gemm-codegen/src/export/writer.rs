//! The machine that prints the host's logic as C++, in terms of `Number` and `Refuse` from `checks.cpp`.

use std::fmt::Display;

use gemm_dsl::internal::{Extent, LIST_ENTRY};

use crate::design::KernelDesign;
use crate::host::{Checked, Machine, Refusal};
use crate::ir::{Condition, Index, Object};
use crate::target::cpp::{Lines, condition, index};

/// Stands on both sides of a number in a message.
const MARK: char = '\0';

pub(super) struct CppWriter<'a> {
    pub design: &'a KernelDesign,
    pub lines: Lines,
}

impl<'a> CppWriter<'a> {
    /// The body of a function.
    pub fn body(design: &'a KernelDesign, write: impl FnOnce(&mut Self) -> Checked) -> String {
        let mut writer = Self { design, lines: Lines::at_depth(1) };
        write(&mut writer).expect("a printer refuses nothing");
        writer.lines.into_text()
    }

    /// The address and the extent of one tensor of a list.
    pub fn list_entry(&mut self, argument: usize, position: Index) -> (Index, Extent<Index>) {
        let name = self.design.spec.arguments()[argument].name();
        let item = format!("{name}_item");
        self.lines
            .statement(format!("const Item {item} = ItemOf(\"{name}\", args.{name}_tensors, {})", index(position)));
        Extent::from_list_entry(LIST_ENTRY.map(|word| Object::named(&item).index(word)))
    }
}

impl Machine for CppWriter<'_> {
    type Number = Index;

    fn define(&mut self, name: impl Display, value: Index) -> Index {
        // The workspace names some values for the kernel alone.
        self.lines.statement(format!("[[maybe_unused]] const Number {name} = {}", index(value)));
        Index::named(name.to_string())
    }

    fn variable(&mut self, name: impl Display, value: u64) -> Index {
        self.lines.statement(format!("Number {name} = {value}"));
        Index::named(name.to_string())
    }

    fn assign(&mut self, variable: &mut Index, value: Index) {
        self.lines.statement(format!("{} = {}", index(*variable), index(value)));
    }

    fn each(&mut self, name: &str, end: Index, mut body: impl FnMut(&mut Self, Index) -> Checked) -> Checked {
        self.lines.open(format!("for (Number {name} = 0; {name} < {}; {name} = {name} + 1)", index(end)));
        body(self, Index::named(name))?;
        self.lines.close();
        Ok(())
    }

    fn require(
        &mut self,
        holds: Condition,
        refusal: Refusal,
        message: impl FnOnce(fn(Index) -> String) -> String,
    ) -> Checked {
        if holds.as_constant() == Some(true) {
            return Ok(());
        }
        let message = message(|number| match number.as_number() {
            Some(known) => known.to_string(),
            None => format!("{MARK}{}{MARK}", index(number)),
        });
        let (words, numbers) = (message.split(MARK).step_by(2), message.split(MARK).skip(1).step_by(2));
        let text = words.map(|words| words.replace('%', "%%")).collect::<Vec<_>>().join("%llu");
        let numbers: String = numbers.map(|number| format!(", Shown({number})")).collect();
        let status = match refusal {
            Refusal::Invalid => "INVALID",
            Refusal::Overlap => "OVERLAP",
        };
        self.lines.open(format!("if ({})", condition(!holds)));
        self.lines.statement(format!("Refuse({status}, {text:?}{numbers})"));
        self.lines.close();
        Ok(())
    }

    fn list_item(&mut self, argument: usize, position: Index) -> Extent<Index> {
        self.list_entry(argument, position).1
    }
}
