//! gpt-oss's experts: E2M1 codes, two to a byte, with a power of two for each 32 along k.

use gemm_dsl::ElementType::{E8M0, F4E2M1, F32};
use gemm_dsl::internal::unpack_nibbles;
use safetensors::Dtype;

use crate::Result;
use crate::check::HostTensor;
use crate::checkpoint::linear::{Grid, Linear};
use crate::checkpoint::shards::Shards;
use crate::checkpoint::stored::{Lazy, Stored};

pub(crate) const BLOCK: usize = 32;

pub(super) fn experts<'a>(shards: &'a Shards, layer: &str) -> Result<Option<Vec<Linear<'a>>>> {
    // Hugging Face's files say `down_proj_blocks`, and the original ones `mlp2_weight.blocks` beside `mlp2_bias`.
    let Some(joint) = ['_', '.'].into_iter().find(|joint| shards.has(&format!("{layer}{joint}blocks"))) else {
        return Ok(None);
    };
    let blocks = shards.get(&format!("{layer}{joint}blocks"))?.typed(Dtype::U8)?;
    let [count, n, groups, _] = blocks.axes()?;
    let blocks = blocks.shaped(&[count, n, groups, BLOCK / 2])?;
    let scales = shards.get(&format!("{layer}{joint}scales"))?.shaped(&[count, n, groups])?;
    let bias_name = format!("{}_bias", layer.trim_end_matches("_weight"));
    let bias = shards.has(&bias_name).then(|| shards.get(&bias_name)?.shaped(&[count, n])).transpose()?;
    let expert = |index| {
        let bias = bias.as_ref().map(|bias| bias.member(index).floats()).transpose()?;
        linear([groups * BLOCK, n], blocks.member(index), scales.member(index), bias.map(|bias| bias.converted(F32)))
    };
    (0..count).map(expert).collect::<Result<_>>().map(Some)
}

/// `codes` has the bytes of `[n, k / 2]`.
pub(super) fn linear<'a>(
    [k, n]: [usize; 2],
    codes: Stored<'a>,
    scales: Stored<'a>,
    bias: Option<Lazy<'a>>,
) -> Result<Linear<'a>> {
    let weights = Lazy::new(F4E2M1, move || HostTensor::from_bytes(F4E2M1, &[n, k], unpack_nibbles(codes.bytes)));
    let scales = Grid::new([k, n], [BLOCK, 1]).by_output(scales, exponents)?;
    Ok(Linear { scales: Some(scales), ..Linear::new([k, n], weights.transposed(), bias) })
}

/// Bytes that each stand for `2^(byte - 127)`.
pub(super) fn exponents(scales: Stored<'_>) -> Result<Lazy<'_>> {
    Ok(if scales.dtype == Dtype::F8_E8M0 { scales } else { scales.typed(Dtype::U8)? }.bits(E8M0))
}
