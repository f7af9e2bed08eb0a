//! What the names of tensors and layers say, by the customs of Hugging Face's models.

use fancy_regex::Regex;

use crate::{Error, Result};

/// The tensors that hold a layer's weights, in one format or another.
const WEIGHTS: [&str; 5] = [".weight", ".qweight", ".weight_packed", "_blocks", ".blocks"];

pub(super) fn last(layer: &str) -> &str {
    layer.rsplit('.').next().unwrap_or(layer)
}

/// The layer whose weights a tensor holds.
pub(super) fn layer_of(tensor: &str) -> Option<&str> {
    WEIGHTS.iter().find_map(|ending| tensor.strip_suffix(ending)).or(is_stack(tensor).then_some(tensor))
}

/// Whether it names one tensor with the weights of all experts.
pub(super) fn is_stack(name: &str) -> bool {
    name.ends_with("experts.gate_up_proj") || name.ends_with("experts.down_proj")
}

/// A table that is looked up, and not multiplied.
pub(super) fn is_embedding(layer: &str) -> bool {
    let last = last(layer);
    let is_head = matches!(last, "embed_out" | "unembedding");
    (last.contains("embed") && !is_head) || matches!(last, "wte" | "wpe" | "shared" | "relative_attention_bias")
}

/// With `*` for an expert's number.
pub(super) fn with_any_expert(layer: &str) -> String {
    let mut parts: Vec<_> = layer.split('.').collect();
    let is_numbered = |pair: &[&str]| pair[0].ends_with("experts") && pair[1].parse::<usize>().is_ok();
    if let Some(place) = parts.windows(2).position(is_numbered) {
        parts[place + 1] = "*";
    }
    parts.join(".")
}

/// Whether an entry of a list such as `modules_to_not_convert` names the layer or a module around it.
pub(super) fn is_listed(layer: &str, list: &[String]) -> bool {
    let parts: Vec<_> = layer.split('.').collect();
    list.iter().any(|entry| {
        let wanted: Vec<_> = entry.split('.').collect();
        parts.windows(wanted.len()).any(|run| run.iter().zip(&wanted).all(|(part, want)| part == want || *want == "*"))
    })
}

/// A regular expression that matches from the start of a name, as Python's `re.match` does.
pub(super) struct Pattern(Regex);

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        Regex::new(&format!("^(?:{text})"))
            .map(Self)
            .map_err(|error| Error::input(format!("the pattern {text:?}: {error}")))
    }

    pub fn matches(&self, layer: &str) -> Result<bool> {
        self.0.is_match(layer).map_err(|error| Error::input(format!("the pattern {:?}: {error}", self.0.as_str())))
    }
}
