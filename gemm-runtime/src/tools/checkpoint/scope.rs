//! The tensors of one layer. One that no format takes may change what the layer computes, so it is an error.

use std::cell::RefCell;
use std::collections::BTreeSet;

use gemm_dsl::ElementType::F32;

use super::shards::Shards;
use super::stored::{Lazy, Stored};
use crate::Result;

/// The attention cache's scales and a router's balancing terms are kept beside a layer, but are no part of its product.
const BYSTANDERS: [&str; 7] =
    ["k_scale", "v_scale", "kv_scale", "kv_cache_scale", "kv_cache_offset", "e_score_correction_bias", "expert_bias"];

pub(super) struct Scope<'a> {
    pub layer: String,
    shards: &'a Shards,
    /// Without the layer's name.
    untaken: RefCell<BTreeSet<&'a str>>,
}

impl<'a> Scope<'a> {
    pub fn new(shards: &'a Shards, layer: &str) -> Self {
        let start = format!("{layer}.");
        let leaves = shards.names_from(&start).map(|name| &name[start.len()..]);
        let leaves = leaves.filter(|leaf| !leaf.contains('.') && !BYSTANDERS.contains(leaf));
        Self { layer: layer.into(), shards, untaken: RefCell::new(leaves.collect()) }
    }

    pub fn is_empty(&self) -> bool {
        self.untaken.borrow().is_empty()
    }

    pub fn has(&self, leaf: &str) -> bool {
        self.shards.has(&format!("{}.{leaf}", self.layer))
    }

    /// Whether it has a weight of 16 bits or more, and nothing else but a bias.
    pub fn is_plain(&self) -> bool {
        let is_float = self.shards.get(&format!("{}.weight", self.layer)).is_ok_and(|weight| weight.is_float());
        is_float && self.untaken.borrow().iter().all(|leaf| matches!(*leaf, "weight" | "bias"))
    }

    pub fn take(&self, leaf: &str) -> Result<Stored<'a>> {
        self.skip(&[leaf]);
        self.shards.get(&format!("{}.{leaf}", self.layer))
    }

    pub fn optional(&self, leaf: &str) -> Result<Option<Stored<'a>>> {
        self.has(leaf).then(|| self.take(leaf)).transpose()
    }

    /// The value of a tensor that has just one.
    pub fn single(&self, leaf: &str) -> Result<f64> {
        Ok(self.take(leaf)?.shaped(&[1])?.values()?[0])
    }

    pub fn bias(&self, n: usize) -> Result<Option<Lazy<'a>>> {
        self.optional("bias")?.map(|bias| Ok(bias.shaped(&[n])?.floats()?.converted(F32))).transpose()
    }

    /// Takes a tensor that the scheme has no place for, and that is harmless only if it is zero.
    pub fn zero(&self, leaf: &str) -> Result<()> {
        match self.optional(leaf)? {
            Some(tensor) if !tensor.is_zero() => refuse!("{} is not zero, but the scheme is symmetric", tensor.name),
            _ => Ok(()),
        }
    }

    /// Takes tensors that the kernel does not need.
    pub fn skip(&self, leaves: &[&str]) {
        self.untaken.borrow_mut().retain(|leaf| !leaves.contains(leaf));
    }

    pub fn finish(self) -> Result<()> {
        match self.untaken.into_inner().first() {
            Some(leaf) => refuse!("its description does not account for the tensor {}.{leaf}", self.layer),
            None => Ok(()),
        }
    }
}
