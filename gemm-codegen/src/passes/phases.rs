//! Lets the work of one phase end before another takes over its addresses.

use std::collections::BTreeSet;

use super::effects::views;
use crate::ir::{Block, Core, Kernel, Node, Phase, Role, Step, Sync};

pub(super) fn separate(kernel: &mut Kernel) {
    kernel.rewrite_programs(|kernel, function| {
        if function.role == Role::Main(Core::Vector) {
            follow(kernel, &mut function.body, &mut BTreeSet::new());
        }
    });
}

/// `running` has the phases whose work may not have ended, on any path.
fn follow(kernel: &Kernel, block: &mut Block, running: &mut BTreeSet<Phase>) {
    for mut node in std::mem::take(&mut block.0) {
        let (mut phases, mut drains) = (BTreeSet::new(), false);
        if node.blocks().is_empty() {
            inspect(kernel, &node, &mut phases, &mut drains);
        }
        // Repacking comes first, and ends in a barrier of its own.
        phases.remove(&Phase::Repack);
        phases.remove(&Phase::Handover);
        let clashes = !phases.is_empty() && !running.is_subset(&phases);
        if clashes {
            block.push(Node::Sync(Sync::Barrier(None)));
        }
        if clashes || (drains && phases.is_empty()) {
            running.clear();
        }
        running.extend(phases.iter().filter(|_| !drains));
        let passes = if matches!(node, Node::If { .. }) { 1 } else { 2 };
        for inner in node.blocks_mut() {
            for _ in 0..passes {
                let mut path = running.clone();
                follow(kernel, inner, &mut path);
                running.extend(path);
            }
        }
        block.push(node);
    }
}

/// A node `drains` if it waits for whatever it has started.
fn inspect(kernel: &Kernel, node: &Node, phases: &mut BTreeSet<Phase>, drains: &mut bool) {
    node.visit(&mut |node| match node {
        Node::Operation(operation) => {
            phases.extend(views(operation).filter_map(|(view, _)| view.buffer()).map(|buffer| kernel[buffer].phase))
        }
        Node::Call(call) => {
            let body = kernel.function(&call.function).into_iter().flat_map(|callee| &callee.body.0);
            body.for_each(|node| inspect(kernel, node, phases, drains));
        }
        Node::Step(ring, Step::Commit) => *drains |= kernel[*ring].among_all_blocks,
        Node::Sync(Sync::Barrier(None)) => *drains = true,
        _ => {}
    });
}
