//! Huawei's msModelSlim. Its description gives each tensor's type, and types mix within a model.

use gemm_dsl::ElementType::{self, F4E2M1, F8E4M3, F32, I4, I8, I32, I64};
use gemm_dsl::internal::unpack_nibbles;
use safetensors::Dtype;

use super::{MX_BLOCK, fp8, mxfp4};
use crate::Result;
use crate::check::HostTensor;
use crate::checkpoint::config::{Object, group_size, setting};
use crate::checkpoint::linear::{Blocks, Grid, Input, Linear};
use crate::checkpoint::scope::Scope;
use crate::checkpoint::stored::{Lazy, Stored, from_values};

/// `None` for a float layer.
pub(super) fn read<'a>(scope: &Scope<'a>, description: &Object) -> Result<Option<Linear<'a>>> {
    if is_rotated(description, &scope.layer) {
        refuse!("QuaRot rotates its activation at run time, which a matrix product cannot do");
    }
    let kind = setting::<String>(description, &format!("{}.weight", scope.layer))?;
    let (bits, input) = match kind.as_deref() {
        None if scope.is_plain() => return Ok(None),
        None => refuse!("msModelSlim's description does not list its weight"),
        Some("FLOAT") => return Ok(None),
        Some("W8A8" | "W8A8S") => return with_static_input(scope).map(Some),
        Some("WFP8AFP8_DYNAMIC") => return of_fp8(scope, Input::Dynamic(F8E4M3), 0, Stored::floats).map(Some),
        Some("W8A8_MXFP8") => {
            return of_fp8(scope, Input::Blocks(F8E4M3, MX_BLOCK), MX_BLOCK, mxfp4::exponents).map(Some);
        }
        Some("W4A8_MXFP") => return of_mxfp4(scope, F8E4M3).map(Some),
        Some("W4A4_MXFP4") => return of_mxfp4(scope, F4E2M1).map(Some),
        Some("W8A8_DYNAMIC") => (8, Input::Dynamic(I8)),
        // It is stored both ways, and the dynamic one is the more exact.
        Some("W8A8_MIX") => {
            scope.skip(&["input_scale", "input_offset", "deq_scale", "quant_bias"]);
            (8, Input::Dynamic(I8))
        }
        Some("W8A16") => (8, Input::Float),
        Some("W4A8_DYNAMIC") => (4, Input::Dynamic(I8)),
        Some("W4A4_DYNAMIC") => (4, Input::Dynamic(I4)),
        Some(other) if other.contains("FLATQUANT") => {
            refuse!("{other} transforms the activation first, which a matrix product cannot do")
        }
        Some(other) => refuse!(
            "msModelSlim's type {other} is not supported, only FLOAT, W8A8, W8A8_DYNAMIC, W8A8_MIX, W8A16, \
             W4A8_DYNAMIC, W4A4_DYNAMIC, WFP8AFP8_DYNAMIC, W8A8_MXFP8, W4A8_MXFP and W4A4_MXFP4"
        ),
    };
    let weight = scope.take("weight")?;
    let [rows, k] = weight.axes()?;
    let is_packed = kind.as_deref() == Some("W4A8_DYNAMIC") && description.contains_key("version");
    let (n, weights) =
        if is_packed { (2 * rows, unpacked(weight)?) } else { (rows, weight.integers(bits)?.transposed()) };
    // It undoes a step of the vendor's own W4A8 kernel, and is no part of the layer.
    scope.skip(&["scale_bias"]);

    let mut linear = Linear { input, ..Linear::new([k, n], weights, scope.bias(n)?) };
    let blocks = |tensor: Stored<'a>| grid(&tensor, [k, n], description)?.by_output(tensor, Stored::floats);
    let scales = blocks(scope.take("weight_scale")?)?;
    if let Some(second) = scope.optional("weight_scale_second")? {
        scope.zero("weight_offset")?;
        scope.zero("weight_offset_second")?;
        linear.scales = Some(product(scales, blocks(second)?)?);
    } else {
        let offsets = scope.optional("weight_offset")?.filter(|offsets| !offsets.is_zero());
        linear.zeros = offsets.map(|offsets| scales.grid.by_output(offsets, Stored::numbers)).transpose()?;
        linear.scales = Some(scales);
    }
    Ok(Some(linear))
}

/// Each scale covers `depth` of k, or all of it.
fn of_fp8<'a>(
    scope: &Scope<'a>,
    input: Input<'a>,
    depth: usize,
    read_scales: fn(Stored<'a>) -> Result<Lazy<'a>>,
) -> Result<Linear<'a>> {
    let weight = scope.take("weight")?;
    let [n, k] = weight.axes()?;
    let linear = Linear::new([k, n], fp8::codes(weight)?.transposed(), scope.bias(n)?);
    let scales = Grid::new([k, n], [depth, 1]).by_output(scope.take("weight_scale")?, read_scales)?;
    scope.zero("weight_offset")?;
    Ok(Linear { scales: Some(scales), narrow: Some((F8E4M3, Ok(input))), ..linear })
}

fn of_mxfp4<'a>(scope: &Scope<'a>, activation: ElementType) -> Result<Linear<'a>> {
    let codes = scope.take("weight")?.typed(Dtype::U8)?;
    let [n, pairs] = codes.axes()?;
    let linear = mxfp4::linear([2 * pairs, n], codes, scope.take("weight_scale")?, scope.bias(n)?)?;
    Ok(Linear { narrow: Some((activation, Ok(Input::Blocks(activation, MX_BLOCK)))), ..linear })
}

fn is_rotated(description: &Object, layer: &str) -> bool {
    let lists = |metadata: &serde_json::Value, rotation: &str| {
        metadata["quarot"][rotation]["layers"].as_array().is_some_and(|layers| layers.iter().any(|name| name == layer))
    };
    description.get("metadata").is_some_and(|it| lists(it, "heads_rotation") || lists(it, "kronecker_rotation"))
}

/// `group_size` is the whole model's, and layers with one scale for each channel may stand beside the grouped ones.
fn grid(scales: &Stored<'_>, [k, n]: [usize; 2], description: &Object) -> Result<Grid> {
    let groups = if let [_, groups] = scales.shape[..] { groups } else { 1 };
    let depth = match group_size(description)? {
        _ if groups <= 1 => 0,
        Some(size) => size,
        // The older writer does not record it, and takes only sizes that divide k.
        None if k.is_multiple_of(groups) => k / groups,
        None => refuse!("{} has {groups} groups for k = {k}, and the description has no `group_size`", scales.name),
    };
    Ok(Grid::new([k, n], [depth, 1]))
}

/// A byte holds two outputs, the even one in its low half.
fn unpacked(weight: Stored<'_>) -> Result<Lazy<'_>> {
    let [pairs, k] = weight.axes()?;
    let bytes = weight.typed(Dtype::I8)?.bits(I8).transposed();
    Ok(bytes.map(I4, move |bytes| HostTensor::from_bytes(I4, &[k, 2 * pairs], unpack_nibbles(bytes.bytes()))))
}

fn product<'a>(channels: Blocks<'a>, groups: Blocks<'a>) -> Result<Blocks<'a>> {
    if channels.grid.shape[0] != 1 {
        refuse!("it has a weight_scale_second, so its weight_scale should have one value for each output");
    }
    Ok(groups.grid.of(groups.values.map(F32, move |second| {
        let first: Vec<_> = channels.values.read()?.values().collect();
        from_values(
            F32,
            second.shape(),
            second.values().zip(first.iter().cycle()).map(|(second, first)| second * first),
        )
    })))
}

fn with_static_input<'a>(scope: &Scope<'a>) -> Result<Linear<'a>> {
    let weight = scope.take("weight")?;
    let [n, k] = weight.axes()?;
    // `deq_scale` includes the first, and `quant_bias` the second.
    scope.skip(&["weight_scale", "bias"]);
    scope.zero("weight_offset")?;
    let deq_scale = scope.take("deq_scale")?.shaped(&[n])?;
    let input = Input::Static {
        element: I8,
        scale: Lazy::repeated(super::input_scale(scope.single("input_scale")?)?, k),
        offset: Lazy::repeated(scope.single("input_offset")?, k),
        quant_bias: scope.take("quant_bias")?.shaped(&[n])?.typed(Dtype::I32)?.bits(I32),
        deq_scale: match deq_scale.dtype {
            // Each has the bits of an f32 in its low half.
            Dtype::I64 => deq_scale.bits(I64).map(F32, move |words| {
                HostTensor::from_bytes(
                    F32,
                    &[n],
                    words.bytes().chunks(8).flat_map(|word| &word[..4]).copied().collect(),
                )
            }),
            _ => deq_scale.floats()?.converted(F32),
        },
    };
    Ok(Linear { input, ..Linear::new([k, n], weight.integers(8)?.transposed(), None) })
}
