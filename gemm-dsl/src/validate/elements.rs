//! Where in a signature each element type may stand, and which types go together.

use super::method::method_of;
use crate::ElementType::{self, Bf16, E8M0, F4E2M1, F8E4M3, F8E5M2, F16, F32, I4, I8, I32, I64};
use crate::arch::CubeSupport;
use crate::error::Culprit;
use crate::{ArchKind, Argument, KernelSpec, Role, SpecError};

/// A place in a signature.
#[derive(Clone, Copy)]
enum Use {
    Operand(ArchKind),
    Output(ArchKind),
    FurtherOutput,
    RowOutput,
    Scalar,
    EpilogueInput,
    GroupList,
    Scales,
    Zeros,
}

impl Use {
    const fn allows(self, element: ElementType) -> bool {
        match (element, self) {
            // Any chip can widen it to i8.
            (I4, Self::Operand(_)) => true,

            (_, Self::Operand(arch)) => arch.multiplies(element),
            (F16 | Bf16 | F32, _) => !matches!(self, Self::GroupList),
            (I8, _) => matches!(self, Self::Output(_) | Self::FurtherOutput | Self::Zeros),
            (I32, _) => matches!(self, Self::Output(_) | Self::EpilogueInput | Self::GroupList),
            (I64, _) => matches!(self, Self::GroupList),
            (I4, _) => matches!(self, Self::Zeros),
            (E8M0, _) => matches!(self, Self::Scales),
            (F8E4M3 | F8E5M2 | F4E2M1, _) => matches!(self, Self::Output(arch) if arch.multiplies(element)),
        }
    }

    /// An error about an argument that ends with the types that this allows: "f16, bf16 or f32".
    const fn listed(self, argument: &str, template: &str) -> SpecError {
        let mut left = 0;
        for_each!(element in ElementType::ALL => { left += self.allows(*element) as usize });
        let mut error = SpecError::new(Culprit::Argument(argument), template, &[argument], &[]);
        for_each!(element in ElementType::ALL => {
            if self.allows(*element) {
                left -= 1;
                error = error.and(match left { 0 => "$", 1 => "$ or ", _ => "$, " }, &[element.name()], &[]);
            }
        });
        error
    }

    const fn check(self, argument: &Argument, template: &str) -> Result<(), SpecError> {
        match self.allows(argument.element()) {
            true => Ok(()),
            false => Err(self.listed(argument.name(), template).and(", not $", &[argument.element().name()], &[])),
        }
    }
}

/// What a product of `a` may be stored as with no epilogue. Any other type would lose range unasked.
const fn plain_outputs(a: ElementType) -> &'static [ElementType] {
    match a {
        F16 | Bf16 | F8E4M3 | F8E5M2 | F4E2M1 => &[F16, Bf16, F32],
        F32 => &[F32],
        I8 | I4 => &[I32],
        I32 | I64 | E8M0 => &[],
    }
}

/// What the cube multiplies, and how. For an invalid spec, whose tiles can still be asked for, it may be f16 instead.
pub(crate) const fn cube_operand(spec: &KernelSpec) -> (ElementType, CubeSupport) {
    let element = method_of(spec).element;
    if let Some(support) = spec.arch().cube_support(element) {
        return (element, support);
    }
    (F16, spec.arch().cube_support(F16).expect("every chip multiplies f16"))
}

pub(super) const fn accumulator(operand: ElementType) -> ElementType {
    operand.format().accumulator.expect("a type that a chip multiplies has an accumulator")
}

pub(super) const fn check_matrices(
    spec: &KernelSpec,
    a: &Argument,
    b: &Argument,
    c: &Argument,
) -> Result<(), SpecError> {
    for_each!(element in &[a.element(), spec.operand_element(), c.element()] as &[ElementType] => {
        if matches!(element, F8E4M3 | F8E5M2 | F4E2M1) && !spec.arch().multiplies(*element) {
            refuse!(Argument if element.is(c.element()) { "c" } else { "a" }, "$ has no $ arithmetic, so only `b` can be that, \
                to be widened; for Ascend 950, set `arch`", spec.arch().name(), element.name());
        }
    });
    attempt!(Use::Operand(spec.arch()).check(a, "the cube multiplies "));
    if let Some(element) = spec.settings.quantise {
        if element.largest_code().is_none() {
            refuse!(Setting "quantise", "`a` can be quantised to i8 or i4, or to a float of 8 or 4 bits, not to $", element.name());
        }
        if !element.is_float() && !b.element().is(element) && !b.element().is(I4) {
            refuse!(Argument "b", "`a` is quantised to $, so `b` must be that too$, not $", element.name(),
                if element.is(I8) { " or i4" } else { "" }, b.element().name());
        }
    }
    let (is_in_place, is_scaled) =
        (matches!(c.role(), Role::InOut), !spec.operand_element().is_float() && !spec.has_integer_acc());
    if is_scaled && c.element().is(I32) {
        refuse!(Argument "c", "`acc` includes $, so it cannot be stored as i32; use a float$",
            if spec.quantises_dynamically() { "each row's scale" } else { "scales or zero points" },
            if spec.quantises_dynamically() { ", or `dynamic = false`" } else { "" });
    }
    let (a, b, c) = (spec.operand_element(), b.element(), c.element());
    if a.is_narrow_float() && !(matches!(b, F4E2M1) || (matches!(b, F8E4M3 | F8E5M2) && !a.is_nibble())) {
        refuse!(Argument "b", "the cube gets `a` as $, so `b` must be a float of at most # bits, not $", a.name(), b.name(); a.format().bits);
    }
    if c.is_nibble() && spec.arguments()[2].layout().is_transposed() {
        refuse!(Argument "c", "a 4-bit `c` must be row-major");
    }
    let is_narrower = if a.is_float() { matches!(b, I8 | I4 | F8E4M3 | F8E5M2 | F4E2M1) } else { b.is(I4) };
    if !a.is(b) && !is_narrower {
        refuse!(Argument "b", "`a` is $ and `b` is $: they must be alike, or `b` i4, or `b` of 8 bits or fewer against a float",
            a.name(), b.name());
    }
    if spec.is_hf32() && !a.is(F32) {
        refuse!(Setting "hf32", "hf32 applies to f32 operands, but `a` is $", a.name());
    }
    if !Use::Output(spec.arch()).allows(c) || (c.is(I32) && !accumulator(a).is(I32)) {
        refuse!(Argument "c", "a product of $ cannot be stored as $", a.name(), c.name());
    }
    if is_in_place && !Use::EpilogueInput.allows(c) {
        let error = Use::EpilogueInput.listed("c", "the epilogue reads ");
        return Err(error.and(", so an $ `c` cannot be an InOut", &[c.name()], &[]));
    }
    let converted = spec.settings.epilogue.is_some() || spec.gated().is_some() || spec.result_scales().is_some();
    let converted = converted || (is_scaled && c.is_float());
    if !converted && !c.is_among(plain_outputs(a)) {
        refuse!(Argument "c", "a product of $ is $: storing it as $ takes an epilogue, such as `acc * scale`",
            a.name(), accumulator(a).name(), c.name());
    }
    Ok(())
}

/// Of an argument besides `a`, `b` and `c`.
pub(super) const fn check_extra(extra: &Argument) -> Result<(), SpecError> {
    match extra.role() {
        Role::Scalar => Use::Scalar.check(extra, "the scalar `$` must be "),
        _ if extra.holds_fixpipe_scales() => Ok(()),
        Role::PerRow | Role::PerColumn | Role::PerElement | Role::PerDepth | Role::PerGroup => {
            Use::EpilogueInput.check(extra, "the epilogue input `$` must be ")
        }
        Role::Scales(_) => Use::Scales.check(extra, "the scales `$` must be "),
        Role::Zeros(_) => Use::Zeros.check(extra, "the zero points `$` must be "),
        Role::Groups(..) => Use::GroupList.check(extra, "the group list `$` must be "),
        Role::Out => Use::FurtherOutput.check(extra, "the output `$` must be "),
        Role::OutPerRow => Use::RowOutput.check(extra, "the output `$` must be "),
        Role::RowScales | Role::BlockScales | Role::In | Role::InList | Role::OutList | Role::InOut => Ok(()),
    }
}
