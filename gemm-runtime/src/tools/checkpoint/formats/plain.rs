//! Weights of f16, bf16 or f32.

use gemm_dsl::ElementType::F32;

use crate::Result;
use crate::checkpoint::config::Config;
use crate::checkpoint::linear::Linear;
use crate::checkpoint::names;
use crate::checkpoint::scope::Scope;
use crate::checkpoint::shards::Shards;

pub(super) fn read<'a>(scope: &Scope<'a>, config: &Config) -> Result<Linear<'a>> {
    if let Some(leaf) = ["qweight", "weight_packed"].into_iter().find(|leaf| scope.has(leaf)) {
        refuse!("it has a {leaf}, but the folder does not describe it as quantised");
    }
    let weight = scope.take("weight")?;
    let ([rows, columns], weights) = (weight.axes()?, weight.floats()?);
    // GPT-2's Conv1D is a linear layer that keeps its weight the other way round.
    let is_conv1d = matches!(config.model_type(), "gpt2" | "openai-gpt" | "imagegpt")
        && matches!(names::last(&scope.layer), "c_attn" | "q_attn" | "c_fc" | "c_proj");
    let ([k, n], weights) =
        if is_conv1d { ([rows, columns], weights) } else { ([columns, rows], weights.transposed()) };
    Ok(Linear::new([k, n], weights, scope.bias(n)?))
}

/// Models differ on `[E, k, n]` and `[E, n, k]`, so the side that has the hidden size tells.
pub(super) fn experts<'a>(shards: &'a Shards, config: &Config, layer: &str) -> Result<Vec<Linear<'a>>> {
    let (stack, bias_name) = (shards.get(layer)?, format!("{layer}_bias"));
    if let Some(other) = shards.names_from(layer).find(|name| *name != layer && *name != bias_name) {
        refuse!("experts in one tensor must be plain floats or MXFP4, but there is {other}");
    }
    stack.clone().floats()?;
    let ([count, rows, columns], hidden) = (stack.axes()?, config.count(&["hidden_size"]));
    let has_k_first = match (hidden == Some(rows), hidden == Some(columns)) {
        _ if matches!(config.model_type(), "gpt_oss" | "llama4" | "llama4_text") => true,
        (true, false) => names::last(layer) == "gate_up_proj",
        (false, true) => names::last(layer) == "down_proj",
        _ => refuse!("`hidden_size` does not tell which side of its {rows}x{columns} experts is k"),
    };
    let [k, n] = if has_k_first { [rows, columns] } else { [columns, rows] };
    let bias = shards.has(&bias_name).then(|| shards.get(&bias_name)?.shaped(&[count, n])).transpose()?;
    let expert = |index| {
        let weights = stack.member(index).floats()?;
        let bias = bias.as_ref().map(|bias| bias.member(index).floats()).transpose()?;
        let weights = if has_k_first { weights } else { weights.transposed() };
        Ok(Linear::new([k, n], weights, bias.map(|bias| bias.converted(F32))))
    };
    (0..count).map(expert).collect()
}
