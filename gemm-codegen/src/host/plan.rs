//! Turns checked arguments into one launch of one kernel.

use gemm_dsl::internal::{Pipeline, Shape, Value};
use gemm_dsl::{PolicyKind, Tile};

use super::shapes::{self, Size};
use super::{ShapeError, auto, small};
use crate::abi::Fill;
use crate::source::{Source, Unit};

const MAX_BLOCKS: u32 = 65535;
/// Room for the parameters of the largest signature, and for what is derived from them.
const MAX_VALUES: usize = 84;

/// What a launch may use, and what the caller insists on.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The device's cube cores.
    pub cores: u32,
    pub blocks: Option<u32>,
    /// For the policies that take their tile at launch.
    pub tile: Option<Tile>,
    /// One of [`Source::candidates`], in place of the auto policy's own choice.
    pub choice: Option<Choice>,
}

impl Request {
    pub(super) fn checked_blocks(&self) -> Result<u32, ShapeError> {
        match self.blocks.unwrap_or(self.cores) {
            blocks @ 1..=MAX_BLOCKS => Ok(blocks),
            blocks => reject!("a launch takes 1 to {MAX_BLOCKS} blocks, not {blocks}"),
        }
    }
}

/// Which kernel runs, and with which run-time tiles.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub(super) unit: usize,
    pub(super) tile: Tile,
    /// The k of one Mmad.
    pub(super) step: u32,
    /// The k of one L1 stage of `a` and of `b`. Each is a multiple of the tile's k.
    pub(super) depths: [u32; 2],
    pub(super) splits: u32,
}

impl Choice {
    /// The first kernel, with this pipeline's tile.
    pub(super) fn fixed(pipeline: &Pipeline, splits: u32) -> Self {
        Self { unit: 0, tile: pipeline.l1, step: pipeline.l0.k(), depths: [pipeline.l1.k(); 2], splits }
    }
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Plan {
    choice: Choice,
    blocks: u32,
    workspace_bytes: u64,
    multiply_adds: u64,
    values: [u64; MAX_VALUES],
    slots: usize,
    has_workspace: bool,
}

#[doc(hidden)]
impl Plan {
    /// An index into [`Source::units`].
    pub fn unit(&self) -> usize {
        self.choice.unit
    }

    pub fn tile(&self) -> Tile {
        self.choice.tile
    }

    pub fn choice(&self) -> Choice {
        self.choice
    }

    /// 0 if there is nothing to write, and so nothing to launch.
    pub fn blocks(&self) -> u32 {
        self.blocks
    }

    pub fn workspace_bytes(&self) -> u64 {
        self.workspace_bytes
    }

    /// An upper bound where the groups are not known.
    pub fn multiply_adds(&self) -> u64 {
        self.multiply_adds
    }

    /// One slot for each parameter of the kernel.
    pub fn bind(&mut self, workspace_address: u64, sync_address: u64) -> &[u64] {
        self.values[self.slots - 1] = sync_address;
        if self.has_workspace {
            self.values[self.slots - 2] = workspace_address;
        }
        &self.values[..self.slots]
    }
}

impl Source {
    /// `values` are in the order of the spec's arguments.
    #[doc(hidden)]
    pub fn plan(&self, values: &[Value<'_>], request: Request) -> Result<Plan, ShapeError> {
        let size = shapes::check(&self.units()[0].blueprint, values)?;
        let (spec, span) = self.serving([size.m, size.n, size.k]);
        let units = &self.units()[span.clone()];
        let kernel = &units[0].blueprint;
        let cores = request.checked_blocks()?;
        let choice = match (spec.policy(), request.tile) {
            (PolicyKind::Small, tile) => small::choose(kernel, &size, cores, tile.or(spec.settings().l1))?,
            (PolicyKind::Auto, None) => {
                request.choice.unwrap_or_else(|| auto::choose(self, span.clone(), &size, values, cores, request.cores))
            }
            (PolicyKind::Auto, Some(tile)) => {
                Choice::fixed(&kernel.pipeline.retiled(checked_tile(&kernel.pipeline, tile)?), 1)
            }
            (_, None) => Choice::fixed(&kernel.pipeline, kernel.splits()),
            (policy, Some(_)) => {
                reject!("the {} policy has its tile compiled in; small and auto take one at launch", policy.name())
            }
        };
        let unit = &units[choice.unit];
        if unit.is_mixed() && cores > request.cores {
            reject!(
                "a kernel that uses vector cores would hang on {cores} blocks: the device has {} cube cores",
                request.cores
            );
        }
        let mut plan = fill(unit, Choice { unit: span.start + choice.unit, ..choice }, &size, values);
        match size_launch(unit, &mut plan, request) {
            Some(()) => Ok(plan),
            None => reject!(
                "a launch of {}x{}x{} would need more than 2^64 tiles or bytes of workspace",
                size.m,
                size.n,
                size.k
            ),
        }
    }
}

pub(super) fn checked_tile(pipeline: &Pipeline, tile: Tile) -> Result<Tile, ShapeError> {
    if !pipeline.retiled(tile).suits_run_time_tiles() {
        let (unit, sizes) = (pipeline.unit, pipeline.capacities);
        reject!(
            "the tile {tile} cannot be used: its sides must be multiples of {unit}, and it must fit L1 ({} bytes), \
             L0A and L0B ({} each), L0C ({}) and, with a bias, the bias table ({})",
            sizes.l1,
            sizes.l0,
            sizes.l0c,
            sizes.bias_table
        );
    }
    Ok(tile)
}

fn fill(unit: &Unit, choice: Choice, size: &Size, values: &[Value<'_>]) -> Plan {
    let Choice { tile, step, depths, splits, .. } = choice;
    let kernel = &unit.blueprint;
    let mut slots = [0; MAX_VALUES];
    for (slot, parameter) in slots.iter_mut().zip(&unit.parameters) {
        *slot = match parameter.fill {
            Fill::Address(index) => values[index].address,
            Fill::Stride(index) => shapes::stride(size, &kernel.spec.arguments()[index], &values[index]),
            Fill::Leading(index) | Fill::Scalar(index) => match values[index].shape {
                Shape::Matrices(extent) => extent.leading,
                Shape::Scalar(scalar) => scalar.to_bits().into(),
                _ => unreachable!("the shapes were checked against the roles"),
            },
            Fill::M => size.m,
            Fill::N => size.n,
            Fill::K => size.k,
            Fill::Count => size.count,
            Fill::Pairs => size.pairs,
            Fill::TileM => tile.m().into(),
            Fill::TileN => tile.n().into(),
            Fill::TileK => tile.k().into(),
            Fill::StepK => step.into(),
            Fill::Depth(side) => depths[side.pick(0, 1)].into(),
            Fill::Splits => splits.into(),
            Fill::Workspace | Fill::SyncAddress => 0,
        };
    }
    let repeats = if kernel.spec.is_batched() { size.count } else { 1 };
    Plan {
        choice,
        blocks: 0,
        workspace_bytes: 0,
        multiply_adds: [size.n, size.k, repeats].into_iter().fold(size.m, u64::saturating_mul),
        values: slots,
        slots: unit.parameters.len(),
        has_workspace: unit.is_mixed(),
    }
}

/// Does what the kernel will do with its parameters, to learn where the workspace ends.
fn size_launch(unit: &Unit, plan: &mut Plan, request: Request) -> Option<()> {
    let work = unit.sizing.work.evaluate(&plan.values)?;
    if work == 0 {
        return Some(());
    }
    plan.blocks = request.blocks.unwrap_or(work.min(request.cores.into()) as u32);
    plan.values[plan.slots] = plan.blocks.into();
    for (index, (_, formula)) in unit.sizing.derived.iter().enumerate() {
        plan.values[plan.slots + 1 + index] = formula.evaluate(&plan.values)?;
    }
    plan.workspace_bytes = unit.sizing.workspace.evaluate(&plan.values)?;
    Some(())
}
