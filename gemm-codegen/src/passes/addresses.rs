//! Lays the buffers out in their memories, and declares each where it is needed.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::effects::views;
use crate::ir::{Arithmetic, Block, BufferId, Constant, Index, IndexKind, Kernel, Memory, Naming, Node, Phase};
use crate::target::Target;

pub(super) fn assign(kernel: &mut Kernel, target: &dyn Target) {
    let mut ends: BTreeMap<(Memory, Phase), Sum> = BTreeMap::new();
    let mut places = Vec::new();
    for buffer in &kernel.buffers {
        let (memory, stages) = (target.memory(buffer.memory), kernel.stages_of(buffer));
        let stage_bytes = buffer.bytes.unwrap_or((memory.bytes / stages / memory.alignment * memory.alignment).into());
        let lasting = ends.get(&(buffer.memory, Phase::Handover)).filter(|_| buffer.phase != Phase::Repack).cloned();
        let end = ends.entry((buffer.memory, buffer.phase)).or_insert(lasting.unwrap_or_default());
        let has_banks = stages_match_banks(kernel, buffer.memory, memory.banks);
        let stride = if has_banks { (memory.bytes / memory.banks).into() } else { stage_bytes };
        places.push(Placement { start: end.index(), stride });
        match buffer.ring.and_then(|ring| kernel[ring].in_use) {
            Some(in_use) => end.add(1, in_use * stage_bytes),
            None => end.add(if has_banks { 1 } else { stages }, stage_bytes),
        }
    }
    // What depends on a launch cannot be evaluated here; the host checks that.
    let fits = |choice: &&Vec<Constant>| {
        let known = |name| choice.iter().chain(&kernel.constants).find(|each| each.name == name).map(|each| each.value);
        let is_within =
            |memory, end: &Sum| end.index().evaluate(&known).is_none_or(|end| end <= target.memory(memory).bytes);
        ends.iter().all(|((memory, _), end)| is_within(*memory, end))
    };
    let nothing_to_choose = [Vec::new()];
    let choices = if kernel.choices.is_empty() { &nothing_to_choose[..] } else { &kernel.choices };
    let choice = choices.iter().find(fits).expect("the validator leaves room for every buffer").clone();
    kernel.constants.extend(choice);

    kernel.rewrite_programs(|kernel, function| {
        declare_stages(kernel, &places, &mut function.body);
        let fixed = touched(&function.body.0).into_iter().filter(|&buffer| kernel[buffer].ring.is_none());
        let mut code = Block(
            fixed
                .map(|buffer| Node::Tensor { buffer, address: places[buffer.0].start, naming: Naming::Once })
                .collect(),
        );
        code.gap();
        code.append(std::mem::take(&mut function.body));
        function.body = code;
    });
}

/// Then each stage gets a bank, so that filling one does not hold up reading another.
fn stages_match_banks(kernel: &Kernel, memory: Memory, banks: u64) -> bool {
    let mut rings = kernel.buffers.iter().filter(|buffer| buffer.memory == memory).map(|buffer| buffer.ring);
    banks > 1
        && rings.all(|ring| ring.is_some_and(|ring| kernel[ring].stages == banks && kernel[ring].in_use.is_none()))
}

struct Placement {
    start: Index,
    /// From one stage to the next.
    stride: Index,
}

fn touched(nodes: &[Node]) -> BTreeSet<BufferId> {
    nodes.iter().flat_map(Node::operations).flat_map(views).filter_map(|(view, _)| view.buffer()).collect()
}

/// Follows each [`Node::Select`] with the ring's buffers that are touched before the next.
fn declare_stages(kernel: &Kernel, places: &[Placement], block: &mut Block) {
    for position in (0..block.0.len()).rev() {
        block.0[position].blocks_mut().into_iter().for_each(|inner| declare_stages(kernel, places, inner));
        let Node::Select(ring, end) = block.0[position] else { continue };
        let rest = &block.0[position + 1..];
        let next = rest.iter().position(|node| matches!(node, Node::Select(other, _) if *other == ring));
        let buffers = touched(&rest[..next.unwrap_or(rest.len())]);
        let tensors = buffers.into_iter().filter(|&buffer| kernel[buffer].ring == Some(ring)).map(|buffer| {
            let Placement { start, stride } = places[buffer.0];
            Node::Tensor { buffer, address: start + kernel[ring].stage_at(end) * stride, naming: Naming::Once }
        });
        block.0.splice(position + 1..position + 1, tensors);
    }
    let mut first_namings = BTreeMap::new();
    for node in &mut block.0 {
        let Node::Tensor { buffer, naming, .. } = node else { continue };
        match first_namings.entry(*buffer) {
            Entry::Vacant(first) => _ = first.insert(naming),
            Entry::Occupied(first) => (**first.into_mut(), *naming) = (Naming::First, Naming::Again),
        }
    }
}

/// Multiples of names, and a number. Addresses are kept in this form so that they print short.
#[derive(Clone, Default)]
struct Sum {
    terms: Vec<(Index, u64)>,
    number: u64,
}

impl Sum {
    fn add(&mut self, times: u64, value: Index) {
        match *value.kind() {
            IndexKind::Number(number) => self.number += times * number,
            IndexKind::Binary(Arithmetic::Mul, factor, rest) if let Some(factor) = factor.as_number() => {
                self.add(times * factor, rest);
            }
            _ => match self.terms.iter_mut().find(|(name, _)| *name == value) {
                Some((_, total)) => *total += times,
                None => self.terms.push((value, times)),
            },
        }
    }

    fn index(&self) -> Index {
        self.terms.iter().fold(Index::from(0), |sum, &(name, times)| sum + times * name) + self.number
    }
}
