//! Tensor parallelism as serving stacks do it: a block's first projections are split along n, and its last along k.

use gemm_dsl::ElementType::F4E2M1;

use super::formats::MX_BLOCK;
use super::{Layer, names};
use crate::Result;

const HEADS: &str = "lm_head embed_out unembedding output";
const KEYS_AND_VALUES: &str = "k_proj v_proj wk wv key value";
const ALONG_N: &str = "q_proj wq query q_b_proj kv_b_proj qkv_proj qkv wqkv W_pack query_key_value c_attn \
                       gate_proj up_proj gate_up_proj w1 w3 fc1 c_fc dense_h_to_4h mlp1_weight";
const ALONG_K: &str = "o_proj out_proj wo out dense down_proj w2 fc2 c_proj dense_4h_to_h mlp2_weight";

impl Layer<'_> {
    /// The `[n, k]` that each of `ranks` devices holds under tensor parallelism.
    ///
    /// The layer's name decides which axis is split. Routers, and layers of unknown names, stay whole on every device.
    pub fn split(&self, ranks: usize) -> Result<[usize; 2]> {
        self.shard(ranks).map_err(|error| self.named(error))
    }

    fn shard(&self, ranks: usize) -> Result<[usize; 2]> {
        let (n, k, first) = (self.n(), self.k(), &self.members[0]);
        let is_among = |list: &str| list.split_whitespace().any(|name| name == names::last(self.name()));
        let [depth, width] = first.scales.as_ref().map_or([0, 0], |scales| scales.grid.block);
        let part = |axis: &str, len: usize, parts: usize, block: usize| match len / parts {
            _ if !len.is_multiple_of(parts) => refuse!("{axis} = {len} does not divide among {parts} devices"),
            each if !each.is_multiple_of(block.max(1)) && parts > 1 => {
                refuse!("{parts} devices would each get {axis} = {each}, which cuts its blocks of {block}")
            }
            each => Ok(each),
        };
        Ok(match ranks {
            0 => refuse!("it cannot be split among 0 devices"),
            1 => [n, k],
            // The vocabulary is padded.
            _ if is_among(HEADS) => [n.div_ceil(ranks), k],
            _ if is_among(KEYS_AND_VALUES) => {
                // With more devices than heads, several hold the same head.
                let heads = self.checkpoint.config.count(&["num_key_value_heads"]);
                [part("n", n, heads.filter(|&heads| ranks.is_multiple_of(heads)).unwrap_or(ranks), width)?, k]
            }
            // MXFP4 experts are padded to whole blocks, in gate and up as in the layer that reads them.
            _ if first.weights.element == F4E2M1 && self.experts().is_some() => {
                let padded = |len: usize| len.div_ceil(ranks).next_multiple_of(MX_BLOCK);
                if is_among(ALONG_K) {
                    [n, padded(k)]
                } else if matches!(names::last(self.name()), "gate_up_proj" | "mlp1_weight") {
                    [2 * padded(n.div_ceil(2)), k]
                } else {
                    [padded(n), k]
                }
            }
            _ if is_among(ALONG_N) => [part("n", n, ranks, width)?, k],
            _ if is_among(ALONG_K) && self.members.iter().any(|member| member.order.is_some()) => {
                refuse!("act-order scatters its groups along k, so a device's part of k would hold no whole groups")
            }
            _ if is_among(ALONG_K) => [n, part("k", k, ranks, depth)?],
            _ => [n, k],
        })
    }
}
