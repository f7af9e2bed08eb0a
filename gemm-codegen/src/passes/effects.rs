//! What a node reads and writes, also through the functions that it calls.

use crate::ir::{Block, Kernel, Node, Operation, Owner, Place, RingId, Value, View};

/// One operation's use of the memory that a ring guards.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub ring: RingId,
    pub writes: bool,
    pub operation: &'a Operation,
}

impl Access<'_> {
    /// Whether the operation both reads and writes the ring's buffers.
    pub fn is_in_place(&self, kernel: &Kernel) -> bool {
        let is_own = |view: &View| view.buffer().is_some_and(|buffer| kernel[buffer].ring == Some(self.ring));
        is_own(self.operation.target()) && self.operation.sources().iter().any(is_own)
    }
}

/// Each view of an operation, and whether it is written.
pub(super) fn views(operation: &Operation) -> impl Iterator<Item = (View, bool)> {
    [(*operation.target(), true)].into_iter().chain(operation.sources().into_iter().map(|source| (source, false)))
}

pub(super) fn accesses<'a>(kernel: &'a Kernel, node: &'a Node) -> Vec<Access<'a>> {
    let mut found = Vec::new();
    collect(kernel, node, &[], &mut found);
    found
}

pub(super) fn accesses_in<'a>(kernel: &'a Kernel, block: &'a Block) -> impl Iterator<Item = Access<'a>> {
    block.0.iter().flat_map(|node| accesses(kernel, node))
}

/// `arguments` has the ring that each parameter of the enclosing function leads to.
fn collect<'a>(kernel: &'a Kernel, node: &'a Node, arguments: &[Option<RingId>], found: &mut Vec<Access<'a>>) {
    let ring_of = |owner| match owner {
        Owner::Launch => None,
        Owner::Ring(ring) => Some(ring),
        Owner::Parameter(position) => arguments.get(position).copied().flatten(),
    };
    node.visit(&mut |node| match node {
        Node::Operation(operation) => {
            for (view, writes) in views(operation) {
                let ring = match view.place {
                    Place::Global(pointer) => ring_of(pointer.owner),
                    Place::Local(buffer) => kernel[buffer].ring,
                };
                found.extend(ring.map(|ring| Access { ring, writes, operation }));
            }
        }
        Node::Call(call) => {
            let ring = |value: &Value| if let Value::Pointer(pointer) = value { ring_of(pointer.owner) } else { None };
            let arguments: Vec<_> = call.arguments.iter().map(ring).collect();
            for node in kernel.function(&call.function).iter().flat_map(|callee| &callee.body.0) {
                collect(kernel, node, &arguments, found);
            }
        }
        _ => {}
    });
}
