//! Records and functions.

use std::collections::BTreeSet;

use super::expression::value;
use super::statement::{memory_name, type_name};
use super::{Lines, Printer};
use crate::ir::{Core, Field, Function, Item, Kernel, Kind, Memory, Node, Record, Role};

impl Printer<'_> {
    pub(super) fn item(self, item: &Item, lines: &mut Lines) {
        match item {
            Item::Record(record) => self.record(record, lines),
            Item::Function(function) => self.function(function, lines),
        }
    }

    /// Those that the core's operations touch, which may be another core's.
    pub(super) fn memories(self, core: Core) -> BTreeSet<Memory> {
        let functions = self.kernel.functions().filter(|function| function.core() == Some(core));
        let operations = functions.flat_map(|function| &function.body.0).flat_map(Node::operations);
        let views = operations.flat_map(|operation| operation.sources().into_iter().chain([*operation.target()]));
        views.filter_map(|view| self.kernel.memory_of(&view)).collect()
    }

    fn record(self, record: &Record, lines: &mut Lines) {
        lines.comment(record.comment);
        lines.open(format!("struct {}", record.name));
        if record.constructor.is_some() {
            lines.statement(format!("const {}& p", Kernel::PARAMS));
        }
        for row in &record.fields {
            let initial = match row[0].kind {
                _ if record.methods.is_empty() && record.constructor.is_none() => "",
                Kind::Record(_) => "",
                Kind::Flag => " = false",
                _ => " = 0",
            };
            // A pointer's star, and GM_ADDR's, would bind to the first name alone.
            let per_line = if matches!(row[0].kind, Kind::Pointer(_) | Kind::Address) { 1 } else { row.len() };
            for fields in row.chunks(per_line) {
                let names: Vec<_> = fields.iter().map(|field| format!("{}{initial}", field.name)).collect();
                lines.statement(format!("{} {}", type_name(row[0].kind), names.join(", ")));
            }
        }
        self.constructor(record, lines);
        record.methods.iter().for_each(|method| self.function(method, lines));
        lines.close_with("};");
    }

    /// Members that start at 0 need one too: the constructor that C++ supplies is not device code.
    fn constructor(self, record: &Record, lines: &mut Lines) {
        lines.gap();
        let Some(body) = &record.constructor else {
            return record
                .methods
                .iter()
                .take(1)
                .for_each(|_| lines.line(&format!("__aicore__ inline {}() {{}}", record.name)));
        };
        let members = record.fields.iter().flatten().filter(|field| self.is_constructed(field.kind));
        let members: String = members.map(|field| format!(", {}(params)", field.name)).collect();
        let head = format!(
            "__aicore__ inline explicit {}(const {}& params) : p(params){members}",
            record.name,
            Kernel::PARAMS
        );
        if body.0.is_empty() {
            return lines.line(&format!("{head} {{}}"));
        }
        lines.line(&head);
        lines.open("");
        self.block(body, lines);
        lines.close();
    }

    fn function(self, function: &Function, lines: &mut Lines) {
        let memories = if let Role::Part(core) = function.role { self.memories(core) } else { BTreeSet::new() };
        let memories =
            memories.into_iter().map(|memory| format!("const LocalTensor<uint8_t>& {}", memory_name(memory)));
        let parameters: Vec<_> = memories.chain(function.parameters.iter().map(parameter)).collect();
        let result = function.result.map_or("void".into(), type_name);
        let head = format!("__aicore__ inline {result} {}({})", function.name, parameters.join(", "));
        lines.comment(function.comment);
        if let [Node::Return(result)] = function.body.0[..] {
            let whole = format!("{head} {{ return {}; }}", value(result));
            if lines.fits(&whole) {
                return lines.line(&whole);
            }
        }
        lines.line(&head);
        lines.open("");
        match function.role {
            Role::Main(core) => self.program(function, core, lines),
            Role::Scalar | Role::Part(_) => self.block(&function.body, lines),
        }
        lines.close();
    }

    fn program(self, function: &Function, core: Core, lines: &mut Lines) {
        lines.statement("TPipe pipe");
        for memory in self.memories(core) {
            let (name, facts) = (memory_name(memory), self.target.memory(memory));
            let (position, kib) = (facts.position, facts.bytes / 1024);
            lines.statement(format!(
                "const LocalTensor<uint8_t> {name} = Claim<TPosition::{position}>(pipe, {kib} * 1024)"
            ));
        }
        lines.comment("A live TPipe holds some of the flags that the rings use.");
        lines.statement("pipe.Destroy()");
        self.target.print_modes(function, true, lines);
        lines.gap();
        self.block(&function.body, lines);
        self.target.print_modes(function, false, lines);
    }
}

fn parameter((Field { name, kind }, is_changed): &(Field, bool)) -> String {
    match (kind, is_changed) {
        (_, true) => format!("{}& {name}", type_name(*kind)),
        (Kind::Record(record), false) => format!("const {record}& {name}"),
        (_, false) => format!("{} {name}", type_name(*kind)),
    }
}
