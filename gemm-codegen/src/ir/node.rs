//! Statements, and the methods with which parts build them.

use super::{
    BufferId, Call, Condition, Core, Elementwise, Index, Kind, Map, Object, Operation, Pointer, RingId, Transfer,
    Value, View,
};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a kernel has only some hundreds of nodes")]
pub(crate) enum Node {
    /// Starts a paragraph; an empty one is just the gap.
    Comment(&'static str),
    /// With no value, numbers start at 0 and objects are constructed.
    Let {
        name: String,
        kind: Kind,
        value: Option<Value>,
        mutable: bool,
    },
    Assign {
        target: Value,
        value: Value,
    },
    Call(Call),
    Return(Value),
    Break,
    If {
        condition: Condition,
        then: Block,
        otherwise: Block,
    },
    /// `index` goes from 0 to below `end`.
    For {
        index: Index,
        end: Index,
        step: Index,
        is_never_empty: bool,
        body: Block,
    },
    While {
        condition: Condition,
        body: Block,
    },
    On(Core, Block),
    /// Makes scalar code see what GM holds now.
    Refresh {
        address: Index,
        bytes: Index,
    },
    Operation(Operation),

    /// One stage's whole life within a block, which fills it and then uses it. A pass places the steps.
    Stage(RingId, Block),
    /// For a ring whose producer runs ahead, or is on another core.
    Step(RingId, Step),
    /// Names the stage of a ring's buffers that one end is at.
    Select(RingId, End),

    /// Only passes make these.
    Tensor {
        buffer: BufferId,
        address: Index,
        naming: Naming,
    },
    Sync(Sync),
}

/// One block may go through several stages of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    Once,
    First,
    Again,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Acquire,
    Commit,
    Wait,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Producer,
    Consumer,
}

/// A queue of instructions that runs beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pipe {
    Mte2,
    Mte1,
    M,
    Fix,
    V,
    Mte3,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sync {
    Signal(Flag),
    Await(Flag),
    /// `None` is every pipe.
    Barrier(Option<Pipe>),
}

/// It is signalled once the work on `from` has ended, and holds up the work on `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flag {
    pub reach: Reach,
    pub from: Pipe,
    pub to: Pipe,
    pub id: Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Core,
    /// Between a cube core and all its vector cores.
    Block,
    /// The same, where the vector cores also meet each other, so that a flag for each would say no more.
    WholeBlock,
    /// Among all cores of one kind.
    Launch,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block(pub Vec<Node>);

impl Node {
    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::For { body, .. } | Self::While { body, .. } | Self::On(_, body) | Self::Stage(_, body) => vec![body],
            _ => vec![],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::For { body, .. } | Self::While { body, .. } | Self::On(_, body) | Self::Stage(_, body) => vec![body],
            _ => vec![],
        }
    }

    pub fn operations(&self) -> Vec<&Operation> {
        let mut operations = Vec::new();
        self.visit(&mut |node| {
            operations.extend(if let Self::Operation(operation) = node { Some(operation) } else { None })
        });
        operations
    }

    /// This node and all within it, in the order of the text.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.blocks().into_iter().for_each(|block| block.visit(visit));
    }
}

impl Block {
    pub fn build(fill: impl FnOnce(&mut Block)) -> Self {
        let mut block = Self::default();
        fill(&mut block);
        block
    }

    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        self.0.iter().for_each(|node| node.visit(visit));
    }

    /// Replaces each node, inner ones first, by what `rewrite` appends.
    pub fn rewrite(&mut self, rewrite: &mut impl FnMut(Node, &mut Block)) {
        for mut node in std::mem::take(&mut self.0) {
            node.blocks_mut().into_iter().for_each(|block| block.rewrite(rewrite));
            rewrite(node, self);
        }
    }

    pub fn push(&mut self, node: Node) {
        self.0.push(node);
    }

    pub fn append(&mut self, other: Block) {
        self.0.extend(other.0);
    }

    pub fn comment(&mut self, text: &'static str) {
        self.push(Node::Comment(text));
    }

    pub fn gap(&mut self) {
        self.comment("");
    }

    pub fn define(&mut self, name: &str, value: impl Into<Index>) -> Index {
        self.define_as(Kind::Index, name, value)
    }

    pub fn define_as(&mut self, kind: Kind, name: &str, value: impl Into<Index>) -> Index {
        self.declare(name, kind, Some(Value::Index(value.into())), false);
        Index::named(name)
    }

    pub fn define_flag(&mut self, name: &str, value: Condition) -> Condition {
        self.declare(name, Kind::Flag, Some(value.into()), false);
        Condition::named(name)
    }

    pub fn define_pointer(&mut self, name: &str, value: Pointer) -> Pointer {
        self.declare(name, Kind::Pointer(value.element), Some(value.into()), false);
        Pointer::named(Index::named(name), value.element).owned_by(value.owner)
    }

    /// Another name for an object, or the result of a call.
    pub fn define_object(&mut self, name: &str, record: &'static str, value: impl Into<Value>) -> Object {
        self.declare(name, Kind::Record(record), Some(value.into()), false);
        Object::named(name)
    }

    pub fn variable(&mut self, kind: Kind, name: &str, value: impl Into<Index>) -> Index {
        self.declare(name, kind, Some(Value::Index(value.into())), true);
        Index::named(name)
    }

    pub fn variable_flag(&mut self, name: &str, value: Condition) -> Condition {
        self.declare(name, Kind::Flag, Some(value.into()), true);
        Condition::named(name)
    }

    pub fn object(&mut self, name: &str, record: &'static str) -> Object {
        self.declare(name, Kind::Record(record), None, true);
        Object::named(name)
    }

    fn declare(&mut self, name: &str, kind: Kind, value: Option<Value>, mutable: bool) {
        self.push(Node::Let { name: name.into(), kind, value, mutable });
    }

    pub fn set(&mut self, target: impl Into<Value>, value: impl Into<Value>) {
        self.push(Node::Assign { target: target.into(), value: value.into() });
    }

    pub fn increase(&mut self, target: Index, by: impl Into<Index>) {
        self.set(target, target + by);
    }

    pub fn decrease(&mut self, target: Index, by: impl Into<Index>) {
        self.set(target, target - by);
    }

    pub fn call(&mut self, call: Call) {
        self.push(Node::Call(call));
    }

    pub fn give(&mut self, value: impl Into<Value>) {
        self.push(Node::Return(value.into()));
    }

    pub fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Block)) {
        self.either(condition, Self::build(then), Self::default());
    }

    pub fn either(&mut self, condition: Condition, then: Block, otherwise: Block) {
        match condition.as_constant() {
            Some(holds) => self.append(if holds { then } else { otherwise }),
            None => self.push(Node::If { condition, then, otherwise }),
        }
    }

    pub fn count(&mut self, index: &str, end: impl Into<Index>, body: impl FnOnce(&mut Block, Index)) {
        self.count_by(index, end, 1, body);
    }

    pub fn count_by(
        &mut self,
        index: &str,
        end: impl Into<Index>,
        step: impl Into<Index>,
        body: impl FnOnce(&mut Block, Index),
    ) {
        let index = Index::named(index);
        let body = Self::build(|code| body(code, index));
        self.push(Node::For { index, end: end.into(), step: step.into(), is_never_empty: false, body });
    }

    /// Promises that the loop that was just added runs at least once.
    pub fn assume_a_pass(&mut self) {
        let Some(Node::For { is_never_empty, .. }) = self.0.last_mut() else { unreachable!("it follows a loop") };
        *is_never_empty = true;
    }

    pub fn repeat_while(&mut self, condition: Condition, body: impl FnOnce(&mut Block)) {
        self.push(Node::While { condition, body: Self::build(body) });
    }

    pub fn stage(&mut self, ring: RingId, body: impl FnOnce(&mut Block)) {
        self.push(Node::Stage(ring, Self::build(body)));
    }

    pub fn step(&mut self, ring: RingId, step: Step) {
        self.push(Node::Step(ring, step));
    }

    pub fn operate(&mut self, operation: Operation) {
        self.push(Node::Operation(operation));
    }

    pub fn copy(&mut self, target: View, source: View) {
        self.operate(Operation::Copy(Transfer::new(target, source)));
    }

    pub fn map(&mut self, target: View, function: Elementwise) {
        self.operate(Operation::Map(Map { target, function, zero_if: false.into() }));
    }
}
