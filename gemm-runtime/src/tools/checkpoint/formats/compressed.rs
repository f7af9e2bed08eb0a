//! compressed-tensors, which llm-compressor writes.

use gemm_dsl::ElementType::{self, F4E2M1, F8E4M3, F32, I4, I8};
use safetensors::Dtype;
use serde_json::Value;

use super::{MX_BLOCK, fp8, input_scale, mxfp4};
use crate::Result;
use crate::checkpoint::config::{Object, group_size, required, setting};
use crate::checkpoint::linear::{Blocks, Grid, Input, Linear};
use crate::checkpoint::packing::Packing;
use crate::checkpoint::scope::Scope;
use crate::checkpoint::stored::{Lazy, Stored, from_values};

/// How a scheme quantises the weights, or the activation. The defaults are the library's.
struct Quantiser {
    bits: u32,
    is_float: bool,
    is_symmetric: bool,
    strategy: String,
    settings: Object,
}

impl Quantiser {
    fn new(settings: Object) -> Result<Self> {
        let usual_strategy = match setting::<i32>(&settings, "group_size")? {
            None => "tensor",
            Some(1..) => "group",
            Some(_) => "channel",
        };
        Ok(Self {
            bits: setting(&settings, "num_bits")?.unwrap_or(8),
            is_float: match setting::<String>(&settings, "type")?.as_deref() {
                None | Some("int") => false,
                Some("float") => true,
                Some(other) => refuse!("the setting `type` is {other:?}, not \"int\" or \"float\""),
            },
            is_symmetric: setting(&settings, "symmetric")?.unwrap_or(true),
            strategy: setting(&settings, "strategy")?.unwrap_or(usual_strategy.into()),
            settings,
        })
    }

    /// Along k and n.
    fn block(&self) -> Result<[usize; 2]> {
        Ok(match (self.strategy.as_str(), group_size(&self.settings)?) {
            ("tensor", _) => [0, 0],
            ("channel", _) => [0, 1],
            ("group", Some(size)) => [size, 1],
            ("group", None) => refuse!("the setting `group_size` is missing"),
            ("block", _) => {
                let [width, depth] = required::<[u32; 2]>(&self.settings, "block_structure")?;
                [depth as usize, width as usize]
            }
            (other, _) => refuse!("weights with the strategy {other:?} are not supported"),
        })
    }
}

pub(super) fn read<'a>(scope: &Scope<'a>, scheme: &Object) -> Result<Linear<'a>> {
    if setting::<Object>(scheme, "output_activations")?.is_some() {
        refuse!("its scheme quantises the output, which is not supported");
    }
    let mut linear =
        weights(scope, &required::<String>(scheme, "format")?, &Quantiser::new(required(scheme, "weights")?)?)?;
    match setting(scheme, "input_activations")?.map(Quantiser::new).transpose()? {
        Some(quantiser) if quantiser.is_float => {
            let element = if quantiser.bits == 4 { F4E2M1 } else { F8E4M3 };
            linear.narrow = Some((element, float_input(scope, &quantiser, element, [linear.k, linear.n])));
            scope.skip(&["input_scale", "input_zero_point"]);
        }
        Some(quantiser) => linear.input = input(scope, &quantiser, &linear)?,
        None => {}
    }
    Ok(linear)
}

fn weights<'a>(scope: &Scope<'a>, format: &str, quantiser: &Quantiser) -> Result<Linear<'a>> {
    let Quantiser { bits, is_float, .. } = *quantiser;
    let ([n, k], codes) = match (format, is_float, bits) {
        ("int-quantized" | "naive-quantized", false, 2..=8) => {
            let weight = scope.take("weight")?;
            (weight.axes()?, weight.integers(bits)?)
        }
        ("float-quantized" | "naive-quantized" | "mxfp8-quantized", true, 8) => {
            let weight = scope.take("weight")?;
            (weight.axes()?, fp8::codes(weight)?)
        }
        ("pack-quantized", false, _) => {
            let sides = scope.take("weight_shape")?.shaped(&[2])?.values()?;
            let sides = [sides[0] as usize, sides[1] as usize];
            (sides, Packing::new(bits)?.along_rows(scope.take("weight_packed")?, sides)?)
        }
        ("mxfp4-pack-quantized", true, 4) => {
            let codes = scope.take("weight_packed")?.typed(Dtype::U8)?;
            let [n, pairs] = codes.axes()?;
            return mxfp4::linear([2 * pairs, n], codes, scope.take("weight_scale")?, scope.bias(n)?);
        }
        _ => refuse!(
            "compressed-tensors' format {format:?} with {bits}-bit {} weights is not supported",
            if is_float { "float" } else { "integer" }
        ),
    };
    let grid = Grid::new([k, n], quantiser.block()?);
    let mut linear = Linear::new([k, n], codes.transposed(), scope.bias(n)?);
    let scales = scope.take("weight_scale")?;
    let read_scales =
        |scales: Stored<'a>| if is_float && !scales.is_float() { mxfp4::exponents(scales) } else { scales.floats() };
    linear.scales = Some(grid.by_output(scales, read_scales)?);
    if quantiser.is_symmetric || is_float {
        scope.zero("weight_zero_point")?;
    } else {
        linear.zeros = Some(zero_points(scope.take("weight_zero_point")?, grid, bits)?);
    }
    let actorder = quantiser.settings.get("actorder").unwrap_or(&Value::Null);
    linear.order = match scope.optional("weight_g_idx")? {
        // The library fills an index that it has not set with -1.
        Some(index) if index.bytes.iter().any(|&byte| byte != 0xff) => grid.order(index, k)?,
        _ if *actorder == "group" || *actorder == "dynamic" || *actorder == true => {
            refuse!("`actorder` is {actorder}, but it has no weight_g_idx")
        }
        _ => None,
    };
    Ok(linear)
}

/// Those of `pack-quantized` are packed along n, though its weights are packed along k.
fn zero_points(zeros: Stored<'_>, grid: Grid, bits: u32) -> Result<Blocks<'_>> {
    let [groups, n] = grid.shape;
    match zeros.dtype {
        Dtype::I32 => Ok(grid.of(Packing::new(bits)?.along_columns(zeros, [n, groups])?.transposed())),
        _ => grid.by_output(zeros, |zeros| zeros.integers(if grid.block[1] > 1 { 8 } else { bits })),
    }
}

fn float_input<'a>(
    scope: &Scope<'a>,
    quantiser: &Quantiser,
    element: ElementType,
    sides: [usize; 2],
) -> Result<Input<'a>> {
    if quantiser.bits != element.format().bits || !quantiser.is_symmetric {
        refuse!("only symmetric floats of 8 or 4 bits are supported");
    }
    let has_exponents =
        setting::<String>(&quantiser.settings, "scale_dtype")?.is_some_and(|name| name.ends_with("uint8"));
    let is_dynamic = setting(&quantiser.settings, "dynamic")?.unwrap_or(false);
    Ok(match (is_dynamic, quantiser.strategy.as_str(), group_size(&quantiser.settings)?) {
        // One scale for all rows would make a row's result depend on the batch.
        (true, "token" | "tensor", _) => Input::Dynamic(element),
        (true, "group", Some(MX_BLOCK)) if !has_exponents => refuse!("groups of {MX_BLOCK} take only MX's scales"),
        (true, "group", Some(size)) => Input::Blocks(element, size),
        (false, "tensor", _) => Input::symmetric(element, input_scale(scope.single("input_scale")?)?, sides),
        (_, other, _) => refuse!("the strategy {other:?} is not supported"),
    })
}

fn input<'a>(scope: &Scope<'a>, quantiser: &Quantiser, linear: &Linear<'a>) -> Result<Input<'a>> {
    let element = match quantiser.bits {
        8 => I8,
        4 => I4,
        bits => refuse!("integer activations of {bits} bits are not supported, only those of 4 and 8"),
    };
    match (setting(&quantiser.settings, "dynamic")?.unwrap_or(false), quantiser.strategy.as_str()) {
        (true, "token") if quantiser.is_symmetric => return Ok(Input::Dynamic(element)),
        (true, "token") => refuse!("dynamic activations with zero points are not supported"),
        (false, "tensor") => {}
        (is_dynamic, other) => refuse!(
            "{} integer activations with the strategy {other:?} are not supported",
            if is_dynamic { "dynamic" } else { "static" }
        ),
    }
    let scale = input_scale(scope.single("input_scale")?)?;
    let offset = match quantiser.is_symmetric {
        true => scope.zero("input_zero_point").map(|()| 0.0)?,
        false => scope.single("input_zero_point")?,
    };
    Ok(Input::Static {
        element,
        scale: Lazy::repeated(scale, linear.k),
        offset: Lazy::repeated(offset, linear.k),
        quant_bias: if offset == 0.0 { Lazy::repeated(0.0, linear.n) } else { column_sums(linear, -offset) },
        deq_scale: Lazy::repeated(scale, linear.n),
    })
}

/// The product of the dequantised weights with a row that is all `factor`.
fn column_sums<'a>(linear: &Linear<'a>, factor: f64) -> Lazy<'a> {
    let (n, scales, zeros) = (linear.n, linear.scales.clone(), linear.zeros.clone());
    linear.ordered_weights().map(F32, move |weights| {
        let table = |blocks: &Option<Blocks<'_>>, otherwise: f64| -> Result<(Grid, Vec<f64>)> {
            Ok(match blocks {
                Some(blocks) => (blocks.grid, blocks.values.read()?.values().collect()),
                None => (Grid::new([1, 1], [0, 0]), vec![otherwise]),
            })
        };
        let (scales, zeros, mut sums) = (table(&scales, 1.0)?, table(&zeros, 0.0)?, vec![0.0; n]);
        for (index, weight) in weights.values().enumerate() {
            let at = |(grid, values): &(Grid, Vec<f64>)| values[grid.index(index / n, index % n)];
            sums[index % n] += (weight - at(&zeros)) * at(&scales);
        }
        from_values(F32, &[n], sums.into_iter().map(|sum| sum * factor))
    })
}
