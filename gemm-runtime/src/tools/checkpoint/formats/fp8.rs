//! FP8 weights with a scale for each block, channel or tensor.

use gemm_dsl::ElementType::{F8E4M3, F8E5M2};
use safetensors::Dtype;

use super::{check_not_listed, input_scale, mxfp4};
use crate::Result;
use crate::checkpoint::config::{Object, setting};
use crate::checkpoint::linear::{Grid, Input, Linear};
use crate::checkpoint::scope::Scope;
use crate::checkpoint::stored::{Lazy, Stored};

pub(super) fn read<'a>(scope: &Scope<'a>, settings: &Object) -> Result<Linear<'a>> {
    check_not_listed(scope, settings, &["ignored_layers", "modules_to_not_convert"])?;
    let weight = match setting::<String>(settings, "fmt")?.as_deref() {
        None => scope.take("weight")?,
        Some("e4m3") => scope.take("weight")?.typed(Dtype::F8_E4M3)?,
        Some("e5m2") => scope.take("weight")?.typed(Dtype::F8_E5M2)?,
        Some(other) => refuse!("`fmt` is {other:?}, but only e4m3 and e5m2 are supported"),
    };
    let [n, k] = weight.axes()?;
    // Both multiply, whatever the name suggests.
    let scales = scope.take(if scope.has("weight_scale") { "weight_scale" } else { "weight_scale_inv" })?;
    let block = match setting::<[u32; 2]>(settings, "weight_block_size")? {
        Some([0, _] | [_, 0]) => refuse!("`weight_block_size` has a side of 0"),
        Some([width, depth]) => [depth as usize, width as usize],
        None => [0, usize::from(scales.len() > 1)],
    };
    let has_exponents = scales.dtype == Dtype::F8_E8M0
        || (!scales.is_float() && setting::<String>(settings, "scale_fmt")?.as_deref() == Some("ue8m0"));
    let scales = Grid::new([k, n], block)
        .by_output(scales, |scales| if has_exponents { mxfp4::exponents(scales) } else { scales.floats() })?;
    let narrow = Some((F8E4M3, input(scope, settings, block[0], [k, n])));
    scope.skip(&["input_scale", "activation_scale"]);
    Ok(Linear { scales: Some(scales), narrow, ..Linear::new([k, n], codes(weight)?.transposed(), scope.bias(n)?) })
}

/// A dynamic activation has a scale for each of the weights' blocks along k.
fn input<'a>(scope: &Scope<'a>, settings: &Object, depth: usize, sides: [usize; 2]) -> Result<Input<'a>> {
    Ok(match (setting::<String>(settings, "activation_scheme")?.as_deref(), depth) {
        (None | Some("dynamic"), 0) => Input::Dynamic(F8E4M3),
        (None | Some("dynamic"), _) => Input::Blocks(F8E4M3, depth),
        (Some("static"), _) => {
            let name = if scope.has("activation_scale") { "activation_scale" } else { "input_scale" };
            Input::symmetric(F8E4M3, input_scale(scope.single(name)?)?, sides)
        }
        (Some(other), _) => refuse!("`activation_scheme` is {other:?}"),
    })
}

pub(super) fn codes(weight: Stored<'_>) -> Result<Lazy<'_>> {
    Ok(if weight.dtype == Dtype::F8_E5M2 { weight.bits(F8E5M2) } else { weight.typed(Dtype::F8_E4M3)?.bits(F8E4M3) })
}
