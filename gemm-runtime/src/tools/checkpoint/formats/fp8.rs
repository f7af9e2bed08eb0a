//! FP8 weights with a scale for each block, channel or tensor. The cube has no FP8, so the activation stays as it is.

use gemm_dsl::ElementType::{F8E4M3, F8E5M2};
use safetensors::Dtype;

use super::{check_not_listed, mxfp4};
use crate::Result;
use crate::checkpoint::config::{Object, setting};
use crate::checkpoint::linear::{Grid, Linear};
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
    scope.skip(&["input_scale", "activation_scale"]);
    Ok(Linear { scales: Some(scales), ..Linear::new([k, n], codes(weight)?.transposed(), scope.bias(n)?) })
}

pub(super) fn codes(weight: Stored<'_>) -> Result<Lazy<'_>> {
    Ok(if weight.dtype == Dtype::F8_E5M2 { weight.bits(F8E5M2) } else { weight.typed(Dtype::F8_E4M3)?.bits(F8E4M3) })
}
