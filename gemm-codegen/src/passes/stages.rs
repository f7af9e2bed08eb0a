//! Turns each [`Node::Stage`] into ring steps, as close to the nodes that need them as they can be.

use super::effects::accesses;
use crate::ir::{Block, End, Kernel, Node, RingId, Step};

pub(super) fn place_steps(kernel: &mut Kernel) {
    kernel.rewrite_programs(|kernel, function| {
        function.body.rewrite(&mut |node, code| match node {
            Node::Stage(ring, body) => expand(kernel, ring, body, code),
            node => code.push(node),
        });
    });
}

/// A stage that is only filled here is used by another core, and one that is only used was filled by another.
fn expand(kernel: &Kernel, ring: RingId, body: Block, code: &mut Block) {
    let uses: Vec<_> = body.0.iter().map(|node| accesses(kernel, node)).collect();
    let [writers, readers] = [true, false].map(|writes| {
        let touches =
            |&position: &usize| uses[position].iter().any(|access| access.ring == ring && access.writes == writes);
        let mut positions = (0..uses.len()).filter(touches);
        positions.next().map(|first| (first, positions.next_back().unwrap_or(first)))
    });
    // Each step goes before the node at its position.
    let mut steps = Vec::new();
    if let Some((first, last)) = writers {
        steps.extend([(first, Step::Acquire), (last + 1, Step::Commit)]);
    }
    if let Some((first, last)) = readers {
        steps.extend([(writers.map_or(first, |(_, written)| written + 1), Step::Wait), (last + 1, Step::Release)]);
    }
    assert!(steps.is_sorted_by_key(|(position, _)| *position), "a stage is filled before it is used");
    let start = steps.first().map(|(position, _)| *position);
    for (position, node) in body.0.into_iter().map(Some).chain([None]).enumerate() {
        if Some(position) == start {
            code.push(Node::Select(ring, End::Consumer));
        }
        steps.iter().filter(|(before, _)| *before == position).for_each(|(_, step)| code.step(ring, *step));
        code.0.extend(node);
    }
}
