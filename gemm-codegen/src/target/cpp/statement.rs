//! Statements.

use super::expression::{call, value};
use super::{Lines, Printer, condition, element, index};
use crate::ir::{Arithmetic, Block, Call, Core, Index, IndexKind, Kind, Memory, Naming, Node, Object, Role, Value};

/// The variable that holds a whole memory.
pub(super) fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::L1 => "l1",
        Memory::L0A => "l0a",
        Memory::L0B => "l0b",
        Memory::L0C => "l0c",
        Memory::BiasTable => "biasTable",
        Memory::Unified => "ub",
    }
}

pub(super) fn type_name(kind: Kind) -> String {
    match kind {
        Kind::Index => "uint64_t".into(),
        Kind::Narrow => "uint32_t".into(),
        Kind::Signed => "int64_t".into(),
        Kind::Flag => "bool".into(),
        Kind::Float => "float".into(),
        Kind::Address => "GM_ADDR".into(),
        Kind::Pointer(pointee) => format!("__gm__ {}*", element(pointee)),
        Kind::Record(name) => name.into(),
    }
}

impl Printer<'_> {
    pub(super) fn block(self, block: &Block, lines: &mut Lines) {
        block.0.iter().for_each(|node| self.node(node, lines));
    }

    fn braced(self, head: String, body: &Block, lines: &mut Lines) {
        lines.open(head);
        self.block(body, lines);
        lines.close();
    }

    fn node(self, node: &Node, lines: &mut Lines) {
        match node {
            Node::Comment(text) => lines.comment(text),
            Node::Let { name, kind, value, mutable } => {
                lines.statement(self.declaration(name, *kind, *value, *mutable))
            }
            Node::Assign { target, value } => lines.statement(assignment(*target, *value)),
            Node::Call(called) => lines.statement(call(&self.with_memories(called))),
            Node::Return(result) => lines.statement(format!("return {}", value(*result))),
            Node::Break => lines.statement("break"),
            Node::If { condition: first, then, otherwise } => {
                lines.open(format!("if ({})", condition(*first)));
                self.block(then, lines);
                let mut rest = otherwise;
                while let [Node::If { condition: next, then, otherwise }] = &rest.0[..] {
                    lines.reopen(format!("else if ({})", condition(*next)));
                    self.block(then, lines);
                    rest = otherwise;
                }
                if !rest.0.is_empty() {
                    lines.reopen("else");
                    self.block(rest, lines);
                }
                lines.close();
            }
            &Node::For { index: counter, end, step, ref body, .. } => {
                let advance = assignment(counter.into(), (counter + step).into());
                self.braced(
                    format!("for (uint64_t {0} = 0; {0} < {1}; {advance})", index(counter), index(end)),
                    body,
                    lines,
                );
            }
            Node::While { condition: holds, body } => {
                self.braced(format!("while ({})", condition(*holds)), body, lines)
            }
            Node::On(Core::Cube, body) => self.braced("if ASCEND_IS_AIC".into(), body, lines),
            Node::On(Core::Vector, body) => self.braced("if ASCEND_IS_AIV".into(), body, lines),
            Node::Refresh { address, bytes } => {
                lines.statement(format!("InvalidateLines({}, {})", index(*address), index(*bytes)));
            }
            Node::Operation(operation) => self.target.print_operation(self.kernel, operation, lines),
            Node::Tensor { buffer, address, naming } => {
                let buffer = &self.kernel[*buffer];
                let (name, element, memory) = (&buffer.name, element(buffer.element), memory_name(buffer.memory));
                let declaration = match naming {
                    Naming::Once => format!("const LocalTensor<{element}> "),
                    Naming::First => format!("LocalTensor<{element}> "),
                    Naming::Again => String::new(),
                };
                lines.statement(format!("{declaration}{name} = At<{element}>({memory}, {})", index(*address)));
            }
            Node::Sync(sync) => {
                self.target.print_sync(sync, self.core.expect("only a core's program has flags"), lines)
            }
            Node::Stage(..) | Node::Step(..) | Node::Select(..) => unreachable!("the passes leave no ring steps"),
        }
    }

    fn declaration(self, name: &str, kind: Kind, initial: Option<Value>, mutable: bool) -> String {
        let type_name = type_name(kind);
        match (initial, kind) {
            (None, _) if self.is_constructed(kind) => format!("{type_name} {name}(p)"),
            (None, Kind::Record(_)) => format!("{type_name} {name}"),
            (None, _) => format!("{type_name} {name} = 0"),
            (Some(other @ Value::Object(_)), _) => format!("const {type_name}& {name} = {}", value(other)),
            (Some(initial), _) => {
                let is_const = !mutable && !matches!(kind, Kind::Pointer(_));
                format!("{}{type_name} {name} = {}", if is_const { "const " } else { "" }, value(initial))
            }
        }
    }

    pub(super) fn is_constructed(self, kind: Kind) -> bool {
        matches!(kind, Kind::Record(name) if self.kernel.record(name).is_some_and(|record| record.constructor.is_some()))
    }

    /// A part of a core's program is handed that core's memories first.
    fn with_memories(self, called: &Call) -> Call {
        let mut called = called.clone();
        if let Some(Role::Part(core)) = self.kernel.function(&called.function).map(|callee| callee.role) {
            called
                .arguments
                .splice(..0, self.memories(core).into_iter().map(|each| Object::named(memory_name(each)).into()));
        }
        called
    }
}

fn assignment(target: Value, new: Value) -> String {
    let change = match (target, new) {
        (Value::Index(old), Value::Index(new)) => match *new.kind() {
            IndexKind::Binary(Arithmetic::Add, from, by) if from == old => Some(('+', by)),
            IndexKind::Binary(Arithmetic::Sub, from, by) if from == old => Some(('-', by)),
            _ => None,
        },
        (Value::Pointer(old), Value::Pointer(new)) if new.base == old.base => {
            Some(('+', super::expression::steps(new)))
        }
        _ => None,
    };
    match change {
        Some((sign, by)) if by == Index::from(1) => format!("{sign}{sign}{}", value(target)),
        Some((sign, by)) => format!("{} {sign}= {}", value(target), index(by)),
        None => format!("{} = {}", value(target), value(new)),
    }
}
