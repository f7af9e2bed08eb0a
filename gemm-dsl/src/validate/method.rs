//! Picks how the operands reach the cube: as they are stored, with `a` cut into digits, or widened by vector cores.

use super::scales::{DepthBlocks, depth_blocks};
use super::signature::Family;
use crate::ElementType::{self, Bf16, E8M0, F16, I4, I8};
use crate::{Argument, KernelSpec, Operand, PolicyKind, SpecError, Split, Widening};

/// The digits of an i8: two nibbles, and the carry that their signs leave.
const NIBBLE_PLANES: u32 = 3;
/// A float keeps this many bits of its row's largest value.
const DIGIT_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// What the cube multiplies.
    pub element: ElementType,
    /// The same for `b`, which may be the other 8-bit float.
    pub weights: ElementType,
    /// Of `b`.
    pub widening: Widening,
    /// The rows that the cube gets for each row of `a`: its digits, the lowest first.
    pub planes: u32,
    /// Whether a float `a` is first scaled and rounded to whole numbers.
    pub has_digits: bool,
    /// If vector cores apply scales or zero points to partial sums: the k of each, where 0 is all.
    pub group: Option<u32>,
    /// Whether columns of ones go in front of each tile of `b`, to give the row sums that zero points need.
    pub has_ones: bool,
    /// Whether the cube itself applies a scale to each [`MX_BLOCK`](super::MX_BLOCK) of k.
    pub is_mx: bool,
}

impl Method {
    const fn plain(element: ElementType, widening: Widening) -> Self {
        Self {
            element,
            weights: element,
            widening,
            planes: 1,
            has_digits: false,
            group: None,
            has_ones: false,
            is_mx: false,
        }
    }

    /// Whether the cube's sums are not yet those of the product.
    pub const fn leaves_parts(&self) -> bool {
        self.planes > 1 || self.group.is_some()
    }

    /// Whether vector cores scale each group's sums in UB, as the cube sends them there.
    pub const fn scales_on_chip(&self) -> bool {
        self.group.is_some() && self.element.is_float()
    }

    /// What each digit counts for, in units of the one below.
    pub const fn base(&self) -> u32 {
        1 << self.element.format().bits
    }

    /// The largest whole number that the planes hold, whose negative they hold too.
    pub const fn largest(&self) -> u32 {
        (self.base() / 2 - 1) * ((self.base().pow(self.planes) - 1) / (self.base() - 1))
    }
}

const fn is_code(element: ElementType) -> bool {
    matches!(element, I8 | I4)
}

const fn has_scaled_weights(spec: &KernelSpec) -> bool {
    spec.inner_scales(Operand::B).is_some() || spec.zeros().is_some()
}

/// Narrow floats are never widened past a byte, so the cube or the vector cores apply their scales to sums.
const fn on_narrow_floats(spec: &KernelSpec, stored: ElementType, widening: Widening) -> Method {
    let (element, blocks) = (spec.operand_element(), depth_blocks(spec));
    let is_mx = element.is_nibble() || matches!(blocks, Some(DepthBlocks { are_mx: true, .. }));
    let group = match blocks {
        Some(blocks) if !is_mx => Some(blocks.depth),
        _ => None,
    };
    let weights = if stored.format().bits == element.format().bits { stored } else { element };
    Method { weights, group, is_mx, ..Method::plain(element, widening) }
}

/// The way to multiply `b` as it is stored, or what stands in the way of any.
pub const fn as_stored(spec: &KernelSpec) -> Result<Method, &'static str> {
    let [a, b, c, ..] = spec.arguments() else { return Err("a missing matrix") };
    let (left, element) = (spec.operand_element(), b.element());
    let mut method = Method::plain(element, Widening::Never);
    match (left, element) {
        _ if left.is_narrow_float() && left.is_nibble() != element.is_nibble() => return Err("an 8-bit `a`"),
        _ if left.is_narrow_float() => return Ok(on_narrow_floats(spec, element, Widening::Never)),
        _ if left.is(element) && left.is_float() => return Ok(method),
        _ if !is_code(element) => return Err("weights that are not integers"),
        _ if !spec.arch().multiplies(element) => return Err("a cube that lacks their type"),
        _ if left.is_float() && !spec.resolved().digits() => return Err("a float `a`, unless `digits` is set"),
        _ if left.is_float() => (method.planes, method.has_digits) = (DIGIT_BITS / element.format().bits, true),
        (I8, I4) => method.planes = NIBBLE_PLANES,
        _ => {}
    }
    if has_scaled_weights(spec) {
        (method.group, method.has_ones) = (Some(attempt!(group_of(spec, element))), spec.zeros().is_some());
    }
    if (method.leaves_parts() || element.is(I4)) && (a.layout().is_transposed() || c.layout().is_transposed()) {
        return Err("a column-major `a` or `c`");
    }
    if method.leaves_parts() && matches!(spec.policy(), PolicyKind::Small) {
        return Err("the small policy");
    }
    if method.leaves_parts() && spec.resolved().atomic() {
        return Err("`atomic`");
    }
    Ok(method)
}

const fn group_of(spec: &KernelSpec, element: ElementType) -> Result<u32, &'static str> {
    let mut group = None;
    for_each!(blocks in &[spec.inner_scales(Operand::B), spec.zeros()] as &[Option<&Argument>] => {
        if let Some(blocks) = *blocks {
            let [depth, width] = blocks.block();
            if width != 1 || blocks.element().is(E8M0) {
                return Err("e8m0 scales, or blocks wider than a column");
            }
            if !depth.is_multiple_of(element.format().c0()) || depth != or!(group, depth) {
                return Err("groups that are not whole multiples of 32 bytes, or that differ between scales and zero points");
            }
            group = Some(depth);
        }
    });
    Ok(or!(group, 0))
}

/// What rules out the ring.
const fn against_ring(spec: &KernelSpec) -> Option<&'static str> {
    match spec.resolved() {
        settings if settings.stream_k() => Some("stream_k"),
        settings if matches!(settings.resident(), Some(Operand::B)) => Some("a resident `b`"),
        _ if super::signature::splits_k(spec) => Some("groups along k"),
        _ => None,
    }
}

/// Also answers for an invalid spec, whose tiles can still be asked for.
pub(crate) const fn method_of(spec: &KernelSpec) -> Method {
    let [_, b, ..] = spec.arguments() else { return Method::plain(F16, Widening::Never) };
    let widening = match (spec.settings.widen, as_stored(spec)) {
        (None | Some(Widening::Never), Ok(method)) => return method,
        (Some(widening), _) => widening,
        (None, _) if against_ring(spec).is_some() => Widening::Once,
        (None, _) => Widening::Ring,
    };
    let element = match spec.operand_element() {
        left if left.is_narrow_float() => return on_narrow_floats(spec, b.element(), widening),
        left if left.is_float() => left,
        _ if is_code(b.element()) && !has_scaled_weights(spec) => I8,
        // It holds every i8, and the range of every scale.
        _ => Bf16,
    };
    Method::plain(element, widening)
}

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    let [a, b, ..] = spec.arguments() else { unreachable!() };
    let (method, settings) = (method_of(spec), spec.resolved());
    if settings.digits() && !(spec.operand_element().is_float() && is_code(b.element())) {
        refuse!(Setting "digits", "`digits` cuts up a float `a` for i8 or i4 weights, but the cube would get $ and $",
            spec.operand_element().name(), b.element().name());
    }
    let is_plain = b.element().is(method.weights) || b.element().is(I8);
    let is_new_to_k = a.element().is_nibble() || b.element().is_nibble() || !is_plain || settings.digits();
    if matches!(family, Family::Grouped(Split::K, _)) && is_new_to_k {
        refuse!(Argument "b", "groups along k take no `digits`, no 4-bit operands, and no 8-bit floats that must be widened");
    }
    let packs_rows = a.element().is(ElementType::F4E2M1) && a.layout().is_transposed() && !a.is_list();
    if matches!(family, Family::Grouped(Split::M, _)) && packs_rows {
        refuse!(Argument "a", "a group of a column-major f4e2m1 `a` could start inside a byte; make it row-major, or a list");
    }
    match (spec.settings.widen, as_stored(spec)) {
        (Some(Widening::Never), Err(why)) => refuse!(Setting "widen", "the weights must be widened because of $", why),
        (Some(Widening::Ring | Widening::Once), _) if method.weights.is(b.element()) => {
            refuse!(Setting "widen", "the cube multiplies these $ weights as they are; remove `widen`", b.element().name())
        }
        _ => {}
    }
    if let (Widening::Ring, Some(obstacle)) = (method.widening, against_ring(spec)) {
        refuse!(Setting "widen", "the ring does not go with $; widen once instead", obstacle);
    }
    if matches!(method.widening, Widening::Once) && (b.is_list() || spec.has_two_weights()) {
        let key = spec.settings.first_written(&["widen", "stream_k", "resident"]);
        match against_ring(spec) {
            _ if spec.settings.has(key) => {
                refuse!(Setting key, "lists and pairs of weights are widened through the ring alone; remove `$`", key)
            }
            _ => {
                refuse!(Argument "b", "$ weights against $ are widened as one tensor, so `b` cannot be a list", b.element().name(), a.element().name())
            }
        }
    }
    if a.is_list() && !a.element().is(method.element) && !(spec.has_prologue() || method.planes > 1) {
        refuse!(Argument "a", "this `a` is widened to $ as one tensor, so it cannot be a list", method.element.name());
    }
    check_schedule(spec, &method)
}

const fn check_schedule(spec: &KernelSpec, method: &Method) -> Result<(), SpecError> {
    let settings = spec.resolved();
    let reorderings =
        [("shuffle_k", settings.shuffle_k()), ("split_k", settings.split_k() > 1), ("stream_k", settings.stream_k())];
    for_each!((key, is_on) in &reorderings as &[(&str, bool)] => {
        if *is_on && method.group.is_some() {
            refuse!(Setting key, "sums are scaled group by group, in order, which `$` upsets; remove it$", key,
                if method.element.is_float() { "" } else { ", or set `widen`" });
        }
    });
    if (method.is_mx || method.scales_on_chip()) && matches!(spec.policy(), PolicyKind::Small) {
        refuse!(Setting "policy", "the small policy takes neither 4-bit floats nor scales that vary along k; use auto");
    }
    if method.is_mx && settings.resident().is_some() {
        refuse!(Setting "resident", "MX scales stream through L1 with `a`, so no operand can stay there; remove `resident`");
    }
    if method.scales_on_chip() && spec.arguments()[2].layout().is_transposed() {
        refuse!(Argument "c", "vector cores scale each group's sums along rows, which takes a row-major `c`");
    }
    // Widening gives the same sums only where they are exact.
    let untuned = method_of(&spec.scheduled_like(&crate::settings::Settings::NONE));
    if settings.batch_invariant()
        && !untuned.element.is(method.element)
        && (untuned.has_digits || untuned.group.is_some())
    {
        let key = spec.settings.first_written(&["widen", "atomic", "policy"]);
        refuse!(Setting key, "a batch-invariant kernel keeps to one method, and this `$` would widen the weights", key);
    }
    Ok(())
}
