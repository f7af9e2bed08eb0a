//! What becomes of a chunk's value: it is stored, folded into its row, kept, or handed on to gating.

use gemm_dsl::ElementType::{self, F4E2M1, F32, I32};
use gemm_dsl::internal::Number;

use super::graph::{Fit, Source, Store, range_of};
use super::quantise::Quantiser;
use super::scratch::{Scratch, Spread};
use super::site::half;
use crate::ir::{BinaryOp, Block, Elementwise, Index, Operation, Reduce, Reduction, RingId, Type, View};
use crate::lower::context::Context;

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub term: usize,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Rounds it once, and writes it to GM. The last is where the scales of its blocks go.
    Store(View, Store, Option<View>),
    /// Into a vector for each row.
    Fold(BinaryOp, View),
    Keep(View),
    /// It is the gate if this is 0, and else the up projection.
    Half(Index),
    /// Its even columns are the gate, and its odd ones the up projection.
    Interleaved,
}

/// The buffer through which all of a function's elements are stored.
#[derive(Clone, Copy)]
pub(super) struct Results {
    pub ring: RingId,
    /// The widest of their types.
    pub element: Type,
}

impl Job {
    /// What its value is computed in.
    pub fn element(&self) -> ElementType {
        if matches!(self.action, Action::Store(target, ..) if target.element.element == I32) { I32 } else { F32 }
    }
}

impl Action {
    pub fn perform(
        self,
        context: &Context<'_>,
        code: &mut Block,
        scratch: &mut Scratch<'_>,
        results: Results,
        value: View,
    ) {
        match self {
            Self::Store(target, Store { fit, is_per_row, blocks, .. }, scales) => {
                let value = blocks.zip(scales).map_or(value, |((size, _), scales)| {
                    Quantiser { size, element: target.element.element, scales, ring: results.ring }
                        .apply(code, scratch, value)
                });
                let value = convert_but_for_last_step(context, code, scratch, (value, target.element), fit);
                let buffer = match is_per_row {
                    true => scratch.named("rowResult", F32, Spread::OneColumn, Some(results.ring)),
                    false => scratch.named("result", results.element, Spread::Full, Some(results.ring)),
                };
                let result = scratch.shaped(buffer, Spread::Full).holding(target.element);
                code.gap();
                code.stage(results.ring, |code| {
                    code.map(result, Elementwise::Convert(value));
                    code.copy(target, result.cut_to(target.extent));
                });
            }
            Self::Fold(operation, target) => {
                let source = value.cut_to(scratch.chunk.extent());
                code.operate(Operation::Reduce(Reduce { step: Reduction::IntoLanes, operation, target, source }));
            }
            Self::Keep(kept) => code.map(scratch.shaped(kept, Spread::Full), Elementwise::Convert(value)),
            Self::Half(side) => {
                let [gate, up] = [Source::Gate, Source::Up]
                    .map(|which| Block::build(|code| code.map(half(scratch, which), Elementwise::Convert(value))));
                code.either(side.equals(0), gate, up);
            }
            Self::Interleaved => {
                let (layout, extent) = scratch.chunk.halved().padded();
                for (which, odd) in [(Source::Gate, false), (Source::Up, true)] {
                    code.map(
                        View { layout, extent, ..half(scratch, which) },
                        Elementwise::Alternate { source: value, odd },
                    );
                }
            }
        }
    }
}

/// The result may lie in a buffer that is free again.
fn convert_but_for_last_step(
    context: &Context<'_>,
    code: &mut Block,
    scratch: &mut Scratch<'_>,
    (mut value, target): (View, Type),
    fit: Fit,
) -> View {
    let path = context.target.conversion_path(value.element.element, target.element);
    // The steps before the last only round.
    let path = if fit == Fit::Exact { &path[path.len().saturating_sub(1)..] } else { path };
    let limits = range_of(target.element).filter(|_| fit == Fit::Unknown);
    if path.is_empty() && limits.is_none() {
        return value;
    }
    let [work, spare] = [(); 2].map(|()| scratch.take(F32, Spread::Full));
    for (operation, limit) in [BinaryOp::Max, BinaryOp::Min].into_iter().zip(limits.into_iter().flatten()) {
        code.map(work, Elementwise::WithScalar(operation, value, limit.into()));
        value = work;
    }
    if target.element == F4E2M1 {
        code.map(work, Elementwise::Snap { source: value, spare });
        value = work;
    }
    for (&element, buffer) in path.iter().zip([spare, work].into_iter().cycle()) {
        code.map(buffer.holding(element), Elementwise::Convert(value));
        value = buffer.holding(element);
    }
    [spare, work].iter().for_each(|buffer| scratch.give_back(buffer));
    value
}
