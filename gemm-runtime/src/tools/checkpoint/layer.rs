//! A layer as a kernel and its inputs.

use std::collections::BTreeSet;
use std::fmt;

use gemm_dsl::ElementType::{self, F32};
use gemm_dsl::KernelSpec;

use super::Checkpoint;
use super::linear::Linear;
use super::stored::converted;
use crate::check::{HostTensor, Tensors};
use crate::{Error, Result};

/// One linear layer of a [`Checkpoint`], or the same layer of all experts: `c = a @ weights + bias`.
///
/// The kernel takes a float `a` and gives a float `c`. It quantises `a` itself if the checkpoint calls for integers, or
/// for floats of 8 or 4 bits that the chip's cube has.
pub struct Layer<'a> {
    pub(super) checkpoint: &'a Checkpoint,
    name: String,
    /// At least one. All have the same sizes and spec.
    pub(super) members: Vec<Linear<'a>>,
    is_grouped: bool,
}

impl<'a> Layer<'a> {
    pub(super) fn new(
        checkpoint: &'a Checkpoint,
        name: &str,
        mut members: Vec<Linear<'a>>,
        is_grouped: bool,
    ) -> Result<Self> {
        members.iter_mut().for_each(|member| member.settle_input(checkpoint.arch));
        let signature = |member: &Linear<'_>| (member.n, member.k, member.weights.element, member.spec(F32));
        let first = signature(&members[0]);
        if let Some(odd) = members.iter().position(|member| signature(member) != first) {
            refuse!(
                "experts 0 and {odd} differ in size or scheme, so no one kernel serves both; name each by its number"
            );
        }
        let layer = Self { checkpoint, name: name.into(), members, is_grouped };
        layer.unnamed_spec(checkpoint.element())?;
        Ok(layer)
    }

    /// The start of its tensors' names.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of outputs.
    pub fn n(&self) -> usize {
        self.members[0].n
    }

    /// The number of inputs.
    pub fn k(&self) -> usize {
        self.members[0].k
    }

    /// The number of experts, if the kernel is grouped. Its list, `groups`, holds the count of each expert's rows.
    pub fn experts(&self) -> Option<usize> {
        self.is_grouped.then_some(self.members.len())
    }

    /// Whether its weights are narrower than 16 bits.
    pub fn is_quantised(&self) -> bool {
        self.members[0].weights.element.size() == 1
    }

    /// What is doubtful about the layer, though it can be read.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let mut seen = BTreeSet::new();
        self.members.iter().filter_map(|member| member.warning.as_deref()).filter(move |warning| seen.insert(*warning))
    }

    /// The kernel for activations of f16, bf16 or f32. `c` has that type too, and the policy is `Auto`.
    ///
    /// Plain weights of another float type are multiplied in f32.
    pub fn spec(&self, activation: ElementType) -> Result<KernelSpec> {
        self.unnamed_spec(activation).map_err(|error| self.named(error))
    }

    fn unnamed_spec(&self, activation: ElementType) -> Result<KernelSpec> {
        self.members[0].valid_spec(self.checkpoint.arch, activation, self.is_grouped)
    }

    /// Reads every input of [`spec`](Self::spec) but `a` and `groups`.
    ///
    /// [`Operands::upload`](crate::check::Operands::upload) packs them into the spec's layouts.
    pub fn tensors(&self, activation: ElementType) -> Result<Tensors> {
        self.spec(activation)?;
        let inputs: Vec<_> = self.members.iter().map(|member| member.inputs(activation)).collect();
        let read = |index: usize| {
            let first = inputs[0][index].1.read()?;
            if !self.is_grouped {
                return Ok(first);
            }
            let mut bytes = Vec::new();
            let len = first.bytes().len() * inputs.len();
            bytes.try_reserve_exact(len).map_err(|_| crate::error::no_memory(format!("a tensor of {len} bytes")))?;
            bytes.extend_from_slice(first.bytes());
            for member in &inputs[1..] {
                bytes.extend_from_slice(member[index].1.read()?.bytes());
            }
            HostTensor::from_bytes(first.element(), &[&[inputs.len()], first.shape()].concat(), bytes)
        };
        let named =
            inputs[0].iter().enumerate().map(|(index, (argument, _))| Ok((argument.name().into(), read(index)?)));
        named.collect::<Result<_>>().map_err(|error| self.named(error))
    }

    /// For each column of the kernel's `a`, the column of the activation that belongs there. `None` if they are the
    /// same, as they are without act-order. A layer that is not grouped is expert 0.
    pub fn column_order(&self, expert: usize) -> Option<&[usize]> {
        self.members.get(expert)?.order.as_deref()
    }

    /// The kernel's `a` for an `[m, k]` activation: in its type, and in [its order](Self::column_order).
    ///
    /// A grouped layer needs the count of each expert's rows.
    pub fn activation(&self, x: &HostTensor, groups: Option<&[u64]>) -> Result<HostTensor> {
        self.arranged(x, groups).map_err(|error| self.named(error))
    }

    fn arranged(&self, x: &HostTensor, groups: Option<&[u64]>) -> Result<HostTensor> {
        let (k, element) = (self.k(), self.unnamed_spec(x.element())?.arguments()[0].element());
        let m = match *x.shape() {
            [m, columns] if columns == k => m,
            _ => refuse!("it has {k} inputs, so the activation must be [m, {k}], not {:?}", x.shape()),
        };
        let counts = match (self.experts(), groups) {
            (None, None) => &[m as u64][..],
            (None, Some(_)) => refuse!("it has no experts, so it takes no groups"),
            (Some(experts), Some(counts)) if counts.len() == experts => counts,
            (Some(experts), _) => refuse!("it has {experts} experts, so it needs the sizes of {experts} groups"),
        };
        let (size, source) = (element.size(), if x.element() == element { x.clone() } else { converted(x, element)? });
        let mut bytes = source.bytes().to_vec();
        let mut rows = bytes.chunks_mut(k * size).zip(source.bytes().chunks(k * size));
        for (member, &count) in self.members.iter().zip(counts) {
            for (row, original) in rows.by_ref().take(count as usize) {
                for (value, column) in row.chunks_mut(size).zip(member.order.iter().flatten()) {
                    value.copy_from_slice(&original[column * size..][..size]);
                }
            }
        }
        HostTensor::from_bytes(element, x.shape(), bytes)
    }

    pub(super) fn named(&self, error: Error) -> Error {
        error.context(format!("layer {}", self.name))
    }
}

impl fmt::Debug for Layer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layer({}, n = {}, k = {})", self.name, self.n(), self.k())
    }
}
