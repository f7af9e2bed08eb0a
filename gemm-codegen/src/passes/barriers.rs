//! Orders operations within a pipe that does not order them itself.
//!
//! An operation gets a barrier if, on some path, it touches a buffer that an unfinished one writes, or writes one that an
//! unfinished one reads. No barrier is left that the others make needless.

use std::collections::BTreeSet;

use crate::ir::{Block, BufferId, Condition, Function, Index, Kernel, Node, Operation, Pipe, Step, Sync};
use crate::target::Target;

/// Loops of up to this many passes are followed pass by pass, so that conditions on their index are known.
const UNROLLED: u64 = 2;

pub(super) fn place(kernel: &mut Kernel, target: &dyn Target) {
    kernel.rewrite_programs(|kernel, function| {
        for &pipe in target.unordered_pipes() {
            order_pipe(kernel, target, function, pipe);
        }
        order_products(kernel, target, function);
    });
}

/// Unless the factors have a single stage: then the next load already waits for this product. Nor does a
/// product that is always the last need one.
fn order_products(kernel: &Kernel, target: &dyn Target, function: &mut Function) {
    function.body.rewrite(&mut |node, code| {
        let barrier = match &node {
            Node::Operation(operation @ Operation::Mmad(mmad)) if mmad.last != true.into() => {
                let is_staged = kernel.ring_of(&mmad.left).is_some_and(|ring| ring.stages > 1);
                is_staged.then(|| (target.may_be_overtaken(mmad), target.pipe(kernel, operation)))
            }
            _ => None,
        };
        code.push(node);
        if let Some((condition, pipe)) = barrier {
            code.when(condition, |code| code.push(Node::Sync(Sync::Barrier(Some(pipe)))));
        }
    });
}

fn order_pipe(kernel: &Kernel, target: &dyn Target, function: &mut Function, pipe: Pipe) {
    let is_on_pipe = |operation: &Operation| target.pipe(kernel, operation) == pipe && !target.is_fenced(operation);
    let mut count = 0;
    // The function may be called again while its last operations still run.
    let flow = [Flow::Loop(flow_of(kernel, target, pipe, &function.body, &mut count))];
    let mut barriers = vec![false; count];
    while add_barriers(&flow, &mut barriers) {}
    let mut needed = vec![false; count];
    mark_neighbours(&flow, &mut needed);
    for position in 0..count {
        if barriers[position] && !needed[position] {
            barriers[position] = false;
            barriers[position] = add_barriers(&flow, &mut barriers.clone());
        }
    }
    let mut barriers = barriers.into_iter();
    function.body.rewrite(&mut |node, code| {
        if matches!(&node, Node::Operation(operation) if is_on_pipe(operation)) && barriers.next() == Some(true) {
            code.push(Node::Sync(Sync::Barrier(Some(pipe))));
        }
        code.push(node);
    });
}

/// What matters of a function to one pipe. Operations are numbered in the order of the text.
enum Flow {
    Operation(usize, Touched),
    /// Flags order all later uses of these buffers behind the earlier ones.
    Handover(Vec<BufferId>),
    /// An operation that brings its own barriers.
    Fence,
    Branch(Condition, Vec<Flow>, Vec<Flow>),
    Loop(Vec<Flow>),
    AtLeastOnce(Vec<Flow>),
    Counted(Index, u64, Vec<Flow>),
}

#[derive(Clone, Default)]
struct Touched {
    reads: BTreeSet<BufferId>,
    writes: BTreeSet<BufferId>,
}

impl Touched {
    fn conflicts_with(&self, other: &Self) -> bool {
        let overwrites = |one: &Self, other: &Self| !one.writes.is_disjoint(&other.reads);
        overwrites(self, other) || overwrites(other, self) || !self.writes.is_disjoint(&other.writes)
    }

    fn include(&mut self, other: &Self) {
        self.reads.extend(&other.reads);
        self.writes.extend(&other.writes);
    }
}

fn flow_of(kernel: &Kernel, target: &dyn Target, pipe: Pipe, block: &Block, count: &mut usize) -> Vec<Flow> {
    let flows = block.0.iter().filter_map(|node| {
        let mut inner = |block| flow_of(kernel, target, pipe, block, count);
        Some(match node {
            Node::Operation(operation) if target.pipe(kernel, operation) != pipe => return None,
            Node::Operation(operation) if target.is_fenced(operation) => Flow::Fence,
            Node::Operation(operation) => {
                let reads = operation.sources().iter().filter_map(|source| source.buffer()).collect();
                *count += 1;
                let written = operation.spares().into_iter().chain([operation.target()]);
                Flow::Operation(
                    *count - 1,
                    Touched { reads, writes: written.filter_map(|view| view.buffer()).collect() },
                )
            }
            Node::Step(ring, Step::Commit | Step::Release) => Flow::Handover(kernel.buffers_of(*ring).collect()),
            Node::If { condition, then, otherwise } => Flow::Branch(*condition, inner(then), inner(otherwise)),
            Node::For { index, end, step, is_never_empty, body } => match (end.as_number(), step.as_number()) {
                (Some(end @ ..=UNROLLED), Some(1)) => Flow::Counted(*index, end, inner(body)),
                _ if *is_never_empty => Flow::AtLeastOnce(inner(body)),
                _ => Flow::Loop(inner(body)),
            },
            Node::While { body, .. } => Flow::Loop(inner(body)),
            _ => return None,
        })
    });
    flows.collect()
}

/// Marks each operation that conflicts with the one just before it. Most barriers are of this kind, and need no search.
fn mark_neighbours(flows: &[Flow], needed: &mut [bool]) {
    for (position, flow) in flows.iter().enumerate() {
        match (flow, flows[..position].last()) {
            (Flow::Operation(number, touched), Some(Flow::Operation(_, before))) => {
                needed[*number] = touched.conflicts_with(before);
            }
            (Flow::Branch(_, then, otherwise), _) => {
                [then, otherwise].iter().for_each(|arm| mark_neighbours(arm, needed))
            }
            (Flow::Loop(body) | Flow::AtLeastOnce(body) | Flow::Counted(.., body), _) => mark_neighbours(body, needed),
            _ => {}
        }
    }
}

/// Follows every path once, and says whether a barrier was missing.
fn add_barriers(flows: &[Flow], barriers: &mut [bool]) -> bool {
    let mut search = Search { barriers, indices: Vec::new(), has_added: false };
    search.follow(flows, &mut Touched::default());
    search.has_added
}

struct Search<'a> {
    barriers: &'a mut [bool],
    /// The values of the enclosing counted loops.
    indices: Vec<(Index, u64)>,
    has_added: bool,
}

impl Search<'_> {
    /// `in_flight` has what the operations since the last barrier touch, on any path.
    fn follow(&mut self, flows: &[Flow], in_flight: &mut Touched) {
        for flow in flows {
            match flow {
                Flow::Operation(number, touched) => {
                    let is_missing = !self.barriers[*number] && touched.conflicts_with(in_flight);
                    self.barriers[*number] |= is_missing;
                    self.has_added |= is_missing;
                    if self.barriers[*number] {
                        *in_flight = Touched::default();
                    }
                    in_flight.include(touched);
                }
                Flow::Handover(buffers) => {
                    in_flight.reads.retain(|buffer| !buffers.contains(buffer));
                    in_flight.writes.retain(|buffer| !buffers.contains(buffer));
                }
                Flow::Fence => *in_flight = Touched::default(),
                Flow::Branch(condition, then, otherwise) => self.branch(*condition, then, otherwise, in_flight),
                // A second pass meets all that any number of earlier ones can leave.
                Flow::Loop(body) => (0..2).for_each(|_| self.branch_unknown(body, &[], in_flight)),
                Flow::AtLeastOnce(body) => {
                    self.follow(body, in_flight);
                    self.branch_unknown(body, &[], in_flight);
                }
                Flow::Counted(index, end, body) => {
                    for value in 0..*end {
                        self.indices.push((*index, value));
                        self.follow(body, in_flight);
                        self.indices.pop();
                    }
                }
            }
        }
    }

    fn branch(&mut self, condition: Condition, then: &[Flow], otherwise: &[Flow], in_flight: &mut Touched) {
        let known = |name| self.indices.iter().rfind(|(index, _)| *index == name).map(|(_, value)| *value);
        match condition.evaluate(&known) {
            Some(holds) => self.follow(if holds { then } else { otherwise }, in_flight),
            None => self.branch_unknown(then, otherwise, in_flight),
        }
    }

    fn branch_unknown(&mut self, one: &[Flow], other: &[Flow], in_flight: &mut Touched) {
        let mut other_path = in_flight.clone();
        self.follow(one, in_flight);
        self.follow(other, &mut other_path);
        in_flight.include(&other_path);
    }
}
