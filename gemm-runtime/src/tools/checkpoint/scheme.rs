//! Layers that come from no file. They get the specs that a checkpoint's would, and so the same tuning tables.

use gemm_dsl::ElementType::{self, F32, I4, I8};
use gemm_dsl::{ArchKind, KernelSpec};

use super::linear::{Grid, Input, Linear};
use super::stored::Lazy;
use crate::Result;

const W4A16_GROUP: usize = 128;

/// How the weights of such a layer are held.
#[derive(Clone, Copy, Debug)]
pub enum Scheme {
    /// In the activation's type.
    Plain,
    /// As msModelSlim's `W8A8_DYNAMIC`.
    W8a8,
    /// As compressed-tensors' `W4A16`, with scales of this type.
    W4a16(ElementType),
}

impl Scheme {
    /// As [`Layer::spec`](super::Layer::spec), for a layer of `k` inputs.
    pub fn spec(
        self,
        arch: ArchKind,
        activation: ElementType,
        k: usize,
        has_bias: bool,
        is_grouped: bool,
    ) -> Result<KernelSpec> {
        // No spec depends on n.
        let sides = [k, 1];
        let unread = |element| Lazy::new(element, || refuse!("the layer has no file"));
        let scales = |depth, element| Some(Grid::new(sides, [depth, 1]).of(unread(element)));
        let (weights, scales, input) = match self {
            Self::Plain => (activation, None, Input::Float),
            Self::W8a8 => (I8, scales(0, F32), Input::Dynamic(I8)),
            Self::W4a16(element) => (I4, scales(W4A16_GROUP, element), Input::Float),
        };
        let linear = Linear { scales, input, ..Linear::new(sides, unread(weights), has_bias.then(|| unread(F32))) };
        linear.valid_spec(arch, activation, is_grouped)
    }
}
