//! An argument as callers in C and Python see it: a logical shape in terms of the launch's sizes.

use gemm_dsl::internal::{Family, Weights};
use gemm_dsl::{Argument, ListKind, Role, Split};

use crate::design::{Axis, Dimensions, KernelDesign};

pub(super) struct Field<'a> {
    pub argument: &'a Argument,
    pub name: &'a str,
    pub dimensions: Dimensions,
    /// Whether rows are a leading dimension apart that the caller chooses.
    pub has_ld: bool,
    /// Whether it is a list of two weights.
    is_pair: bool,
}

impl<'a> Field<'a> {
    pub fn new(argument: &'a Argument, dimensions: Dimensions, weights: Weights) -> Self {
        let has_ld = argument.is_matrix() && !argument.is_list() && !argument.layout().is_fractal();
        Self { argument, name: argument.name(), dimensions, has_ld, is_pair: weights == Weights::Listed }
    }

    pub fn is_scalar(&self) -> bool {
        self.argument.role() == Role::Scalar
    }

    /// The axes, after one for the problems if each has its own part.
    pub fn all_axes(&self) -> Vec<String> {
        let name = |(side, axis): (usize, &Axis)| match self.dimensions.block.map_or(1, |block| block[side]) {
            0 => "1".into(),
            1 => axis.name().into(),
            size => format!("ceil({} / {size})", axis.name()),
        };
        let stack = self.dimensions.is_stacked.then(|| Axis::Count.name().into());
        stack.into_iter().chain(self.dimensions.axes.iter().enumerate().map(name)).collect()
    }

    pub fn description(&self) -> String {
        let (element, layout) = (self.argument.element(), self.argument.layout());
        let shape = format!("[{}]", self.all_axes().join(", "));
        match self.argument.role() {
            Role::Scalar => "a number, used as a float".into(),
            Role::Groups(_, ListKind::Sparse) => {
                format!("{element} {shape}: (group, size) in row order, empty groups last")
            }
            Role::Groups(_, ListKind::Cumulative) => format!("{element} {shape}: where each group ends"),
            Role::Groups(..) => format!("{element} {shape}: the size of each group"),
            Role::InList if self.is_pair => {
                format!("a list of two {layout} {element} {shape}: the gate's, then the up projection's")
            }
            Role::InList => format!("a list of count {layout} {element} matrices"),
            Role::OutList => format!("output: a list of count {layout} {element} matrices"),
            Role::Out | Role::BlockScales => format!("output: {layout} {element} {shape}"),
            Role::InOut => format!("updated in place: {layout} {element} {shape}"),
            Role::RowScales | Role::OutPerRow => format!("output: {element} {shape}"),
            _ if self.argument.is_matrix() => format!("{layout} {element} {shape}"),
            _ => format!("{element} {shape}"),
        }
    }
}

pub(super) fn sizes(kernel: &KernelDesign) -> Vec<(&'static str, &'static str)> {
    let split = kernel.split();
    let columns = match kernel.spec.gated() {
        None => "columns of b",
        Some(_) if kernel.has_two_weights() => "columns of both weights together",
        Some(_) if kernel.spec.resolved().interleaved() => "columns of b: the gate's and the up projection's in turn",
        Some(_) => "columns of b: the gate's, then as many more",
    };
    let mut sizes = vec![
        ("m", if split == Some(Split::M) { "rows of a, which the groups share out" } else { "rows of a" }),
        ("n", columns),
        ("k", if split == Some(Split::K) { "columns of a, which the groups share out" } else { "columns of a" }),
    ];
    match kernel.family {
        Family::Dense => {}
        Family::Batched => sizes.push(("count", "products in the batch")),
        Family::Grouped(_, ListKind::Sparse) => {
            sizes.extend([("count", "groups"), ("pairs", "pairs in the group list")])
        }
        Family::Grouped(..) => sizes.push(("count", "groups")),
        Family::Independent => sizes = vec![("count", "products, each with the sizes that its tensors have")],
    }
    sizes
}
