//! What the vector cores take to bring narrow weights to the cube. These figures count instructions, and are not fitted.

use gemm_dsl::Argument;
use gemm_dsl::ElementType::{F16, F32};

use super::arithmetic::{Arithmetic, Real};
use crate::design::{KernelDesign, Side};

/// Elements a cycle, in an instruction on 16-bit values.
const PASS: f32 = 128.0;
/// A chunk of weights, and the cycles that its instructions take besides their elements.
const CHUNK: [f32; 2] = [64.0, 256.0];
const CHUNK_OVERHEAD: f32 = 250.0;
/// Cycles for each of the sums of a group, and what each plane adds.
const GROUP_SUM: f32 = 0.12;
const GROUP_PLANE: f32 = 0.06;

/// What one weight takes before it is widened.
pub(super) fn stored_bytes(kernel: &KernelDesign) -> f32 {
    kernel.operand(Side::B).element().format().bits as f32 / 8.0
}

/// The cycles of one vector core for each weight.
pub(super) fn per_weight(kernel: &KernelDesign) -> f32 {
    let (stored, spec) = (kernel.operand(Side::B).element(), &kernel.spec);
    // A float that the chip has no cast for is decoded bit by bit.
    let decoding = if stored.is_float() && !spec.arch().multiplies(stored) { 8.0 } else { 1.0 };
    let is_in_halves =
        kernel.pipeline.element == F16 && kernel.weight_scales().is_none_or(|scales| scales.element() == F16);
    let (converting, each) = match kernel.pipeline.element {
        _ if is_in_halves => (0.0, 2.0),
        element if !element.is_float() => (1.0, 0.0),
        element => (if element == F32 { 2.0 } else { 4.0 }, 4.0),
    };
    // A block shorter than an instruction leaves lanes idle.
    let is_short = |scales: &Argument| (1..64).contains(&scales.block()[0]);
    let idles = kernel.operand(Side::B).layout().is_transposed() && kernel.weight_scales().is_some_and(is_short);
    let each = if idles { 2.0 * each } else { each };
    let correcting = each * f32::from(kernel.weight_scales().is_some() && !kernel.method.is_mx)
        + 2.0 * f32::from(spec.zeros().is_some());
    (decoding + converting + correcting) / PASS
}

/// The cycles that a block's two vector cores take to widen `depth` x `columns` weights.
pub(super) fn widening<A: Arithmetic>(
    kernel: &KernelDesign,
    per_weight: f32,
    depth: Real<A>,
    columns: Real<A>,
) -> Real<A> {
    let (outer, inner) = kernel.operand(Side::B).layout().stored(depth, columns);
    let chunks = (outer / CHUNK[0]).round_up() * (inner / CHUNK[1]).at_least(1.0);
    0.5 * (depth * columns * per_weight + chunks * CHUNK_OVERHEAD)
}

/// The same to scale and add one group's sums of `rows` x `columns`, planes included.
pub(super) fn scaling<A: Arithmetic>(kernel: &KernelDesign, rows: Real<A>, columns: Real<A>) -> Real<A> {
    0.5 * rows * columns * (GROUP_PLANE + GROUP_SUM / kernel.planes() as f32)
}
