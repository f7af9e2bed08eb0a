//! What every part knows: the design, and the kernel's names for its types, tiles, parameters and workspace.

use gemm_dsl::internal::Scope;
use gemm_dsl::{ElementType, Role};

use super::handover::Handovers;
use super::problems::{Matrix, Problem};
use crate::design::{KernelDesign, Side};
use crate::host::{Launch, Sizes, Tiling, Workspace};
use crate::ir::{Function, Index, Kernel, Kind, Object, Pointer, Type, Value};
use crate::target::Target;

/// The members of the parameters that hold the number of blocks, and this core's among them.
pub(super) const BLOCKS: &str = "blocks";
pub(super) const CORE: &str = "core";

pub(super) fn params() -> Value {
    Object::named("p").into()
}

pub(super) fn parameter(name: &str) -> Index {
    Object::named("p").index(name)
}

pub(super) fn takes_params(function: &mut Function) {
    function.takes("p", Kind::Record(Kernel::PARAMS));
}

pub(super) struct Context<'a> {
    pub design: &'a KernelDesign,
    pub target: &'static dyn Target,
    /// What the cube multiplies.
    pub element: Type,
    pub accumulator: Type,
    /// Of the sums in the workspace that the epilogue reads.
    pub staged: Type,
    /// Of `c`.
    pub result: Type,
    /// The elements across a strip of the operands' fractals.
    pub c0: Index,
    pub launch: Launch<Index>,
    /// This core's block.
    pub core: Index,
    pub workspace: Workspace<Index>,
    pub handovers: Handovers,
}

impl<'a> Context<'a> {
    /// Appends to `derived` what the kernel works out from its parameters before it starts.
    pub fn new(
        design: &'a KernelDesign,
        target: &'static dyn Target,
        kernel: &mut Kernel,
        derived: &mut Vec<(&'static str, Index)>,
    ) -> Self {
        let element = kernel.alias("Element", design.pipeline.element);
        let accumulator = kernel.alias("Accumulator", design.accumulator());
        let result = kernel.alias("Result", design.c().element());
        let c0 = kernel.constant(Kernel::C0, element.element.format().c0());
        let launch = launch(design, kernel);
        let workspace = Workspace::lay_out(design, &launch, &mut |name, value| {
            derived.push((name, value));
            parameter(name)
        });
        let handovers = Handovers::new(design, &launch, element, accumulator, kernel);
        let staged = if design.scales_groups() { design.staged().0.into() } else { accumulator };
        Self {
            design,
            target,
            element,
            accumulator,
            staged,
            result,
            c0,
            launch,
            core: parameter(CORE),
            workspace,
            handovers,
        }
    }

    /// Of the sums once their planes are joined. Digits would overflow an i32.
    pub fn sums(&self) -> Type {
        if self.design.method.has_digits { ElementType::F32.into() } else { self.staged }
    }

    /// The type of an operand where a problem points to it.
    pub fn pointee(&self, side: Side) -> Type {
        if side == Side::B && self.design.has_ring() {
            self.design.operand(side).element().into()
        } else {
            self.cube_element(side)
        }
    }

    pub fn cube_element(&self, side: Side) -> Type {
        let element = self.design.cube_element(side);
        if element == self.element.element { self.element } else { element.into() }
    }

    /// A group's scales or zero points in the argument of this number, and their leading dimension.
    pub fn blocks_of(&self, argument: usize, group: Index) -> (Pointer, Index) {
        let (element, placement) = (self.design.spec.arguments()[argument].element(), self.launch.arguments[argument]);
        (Pointer::at(placement.address, element) + group * placement.stride, placement.leading)
    }

    /// Where argument number `input`, which may be an output, has its value for (`row`, `column`) of `problem`, and its leading dimension.
    pub fn input_at(&self, input: usize, problem: &Problem, [row, column]: [Index; 2]) -> (Pointer, Index) {
        let (argument, placement) = (&self.design.spec.arguments()[input], self.launch.arguments[input]);
        if argument.name() == "c" {
            return (problem.at(Matrix::C, [row, column]), problem.leading(Matrix::C));
        }
        let first = Pointer::at(placement.address, argument.element()) + problem.group * placement.stride;
        let (row, scope) = (problem.first_row + row, self.design.spec.scope_of(argument));
        let offset = match argument.role() {
            Role::BlockScales => row * placement.leading + column / u64::from(argument.block()[1]),
            Role::Scales(_) => row * u64::from(argument.block()[0]) + column * u64::from(argument.block()[1]),
            _ if argument.is_matrix() && scope == Scope::Prologue => row * placement.leading + column,
            _ if argument.is_matrix() => Matrix::C.offset([row, column], placement.leading),
            Role::PerColumn if scope == Scope::Gated => problem.first_column / 2 + column,
            Role::PerColumn | Role::PerDepth => problem.first_column + column,
            Role::PerGroup => problem.group,
            _ => row,
        };
        (first + offset, placement.leading)
    }
}

/// Each number of a launch is a parameter, a named constant, or what it always is in this kernel.
fn launch(design: &KernelDesign, kernel: &mut Kernel) -> Launch<Index> {
    let zero = 0.into();
    let sizes = Sizes { m: zero, n: zero, k: zero, count: 1.into(), pairs: zero, all_columns: zero };
    let mut launch = Launch::new(sizes, tiling(design, kernel));
    launch.blocks = parameter(BLOCKS);
    for each in &design.parameters {
        *launch.slot(each.slot) = parameter(&each.name);
    }
    for side in Side::BOTH.into_iter().filter(|&side| !design.is_deep(side)) {
        launch.tiling.depths[side.index()] = launch.tiling.k;
    }
    launch
}

fn tiling(design: &KernelDesign, kernel: &mut Kernel) -> Tiling<Index> {
    let numbers = Tiling::of(&design.pipeline, design.splits()).numbers::<Index>();
    if design.run_time_tiles {
        return numbers;
    }
    let mut named = |name, is_named: bool, value: Index| match value.as_number() {
        Some(number) if is_named => kernel.constant(name, number),
        _ => value,
    };
    Tiling {
        m: named("TILE_M", true, numbers.m),
        n: named("TILE_N", true, numbers.n),
        k: named("TILE_K", true, numbers.k),
        step: named("STEP_K", true, numbers.step),
        depths: Side::BOTH
            .map(|side| named(side.pick("DEPTH_A", "DEPTH_B"), design.is_deep(side), numbers.depths[side.index()])),
        stages: numbers.stages,
        splits: named("SPLITS", design.splits() > 1, numbers.splits),
    }
}
