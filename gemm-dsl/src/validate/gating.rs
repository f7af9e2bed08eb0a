//! Checks how a gated kernel finds its gate and its up projection.

use super::signature::Family;
use crate::ElementType::I32;
use crate::formula::Weights;
use crate::{KernelSpec, PolicyKind, Role, SpecError, Split};

pub(super) const fn check(spec: &KernelSpec, family: Family) -> Result<(), SpecError> {
    let [_, b, c, ..] = spec.arguments() else { unreachable!() };
    if spec.gated().is_none() {
        if spec.resolved().interleaved() {
            refuse!(Setting "interleaved", "`interleaved` says where `gate` and `up` are: set `gated` too, or remove it");
        }
        return Ok(());
    }
    if c.layout().is_transposed() || matches!(c.role(), Role::InOut) || c.element().is(I32) {
        refuse!(Setting "gated", "a gated kernel needs a row-major `c` that is neither an InOut nor i32");
    }
    let second = match spec.weights() {
        Weights::Joined => return Ok(()),
        Weights::Listed => b,
        Weights::Second(index) => &spec.arguments()[index],
    };
    let name = second.name();
    if !second.element().is(b.element()) || second.layout() as u8 != b.layout() as u8 || second.is_list() != b.is_list()
    {
        refuse!(Argument name, "`$` is the up projection's weight, so it must be declared as `b` is", name);
    }
    let obstacle = match family {
        Family::Independent | Family::Grouped(Split::K, _) => "independent products and groups along k",
        _ if spec.resolved().interleaved() => "`interleaved`",
        _ if spec.settings.padding.is_some() => "`padding`",
        _ if matches!(spec.policy(), PolicyKind::Small) => "the small policy",
        _ => return Ok(()),
    };
    refuse!(Argument name, "gate and up as two weights do not go with $; join them into one `b`", obstacle)
}
