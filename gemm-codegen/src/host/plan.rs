//! Turns checked arguments into one launch of one kernel.

use gemm_dsl::internal::{MAX_ARGUMENTS, Pipeline, Saturating, Value};
use gemm_dsl::{PolicyKind, Tile};

use super::machine::Evaluator;
use super::{Checked, Cores, Launch, ShapeError, Sizes, Tiling, auto, measure, small};
use crate::design::Slot;
use crate::source::Source;

/// Room for the parameters of the largest signature, and the sync address.
const MAX_SLOTS: usize = 3 * MAX_ARGUMENTS + 16;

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
    pub(super) fn checked_cores(&self) -> Checked<Cores<Saturating>> {
        let [physical, wanted] = [self.cores, self.blocks.unwrap_or(self.cores)].map(|cores| u64::from(cores).into());
        let cores = Cores { physical, wanted, is_given: self.blocks.is_some() };
        cores.check(&mut Evaluator(&[])).map(|()| cores)
    }
}

/// Which kernel runs, and with which run-time tiles.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub(super) unit: usize,
    pub(super) tiling: Tiling<u32>,
}

impl Choice {
    /// The first kernel, with this pipeline's tile.
    fn fixed(pipeline: &Pipeline, splits: u32) -> Self {
        Self { unit: 0, tiling: Tiling::of(pipeline, splits) }
    }

    fn first(tiling: Tiling<Saturating>) -> Self {
        Self { unit: 0, tiling: tiling.map(|size| size.0 as u32) }
    }

    /// The same with half the depth for `a` or for `b`. Tests run this where no chip's rule gives unequal depths.
    pub fn with_half_the_depth(mut self, side: usize) -> Self {
        let Tiling { k, step, depths, .. } = &mut self.tiling;
        depths[side] /= 2;
        *k = depths[side].min(*k);
        *step = depths[side].min(*step);
        self
    }

    pub(super) fn tile(&self) -> Tile {
        Tile::new(self.tiling.m, self.tiling.n, self.tiling.k)
    }

    pub(super) fn tiling(&self) -> Tiling<Saturating> {
        self.tiling.numbers()
    }
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Plan {
    choice: Choice,
    blocks: u32,
    workspace_bytes: u64,
    multiply_adds: u64,
    values: [u64; MAX_SLOTS],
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
        self.choice.tile()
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
    /// Makes a plan serve other values of the same shapes. MX scales must start on an even byte.
    #[doc(hidden)]
    pub fn move_plan(&self, plan: &mut Plan, values: &[Value<'_>]) {
        for (slot, parameter) in plan.values.iter_mut().zip(&self.units()[plan.choice.unit].design.parameters) {
            if let Slot::Address(index) | Slot::Scalar(index) = parameter.slot {
                *slot = measure::address(&values[index]);
            }
        }
    }

    /// `values` are in the order of the spec's arguments.
    #[doc(hidden)]
    pub fn plan(&self, values: &[Value<'_>], request: Request) -> Result<Plan, ShapeError> {
        let (machine, sizes) = (&mut Evaluator(values), measure::sizes(&self.units()[0].design, values)?);
        let (spec, span) = self.serving([sizes.m.0, sizes.n.0, sizes.k.0]);
        let units = &self.units()[span.clone()];
        let (first, cores) = (&units[0].design, request.checked_cores()?);
        let choice = match (spec.policy(), request.tile) {
            (PolicyKind::Small, tile) => {
                let is_empty = (sizes.m * sizes.n * sizes.count).0 == 0;
                let tile = tile.filter(|_| !is_empty).map(|tile| checked_tile(&first.pipeline, tile)).transpose()?;
                Choice::first(small::tiling(
                    machine,
                    &first.pipeline,
                    &sizes,
                    cores.wanted,
                    tile.or(spec.settings().l1),
                )?)
            }
            (PolicyKind::Auto, None) => request.choice.unwrap_or_else(|| {
                auto::choose(self, span.clone(), &sizes, values, cores.wanted.0 as u32, request.cores)
            }),
            (PolicyKind::Auto, Some(tile)) if u64::from(tile.n()) <= first.ones() => {
                reject!("the tile {tile} cannot be used: zero points take {} of its columns", first.ones())
            }
            (PolicyKind::Auto, Some(tile)) => {
                Choice::fixed(&first.pipeline.retiled(checked_tile(&first.pipeline, tile)?), 1)
            }
            (_, None) => Choice::fixed(&first.pipeline, first.splits()),
            (policy, Some(_)) => {
                reject!("the {} policy has its tile compiled in; small and auto take one at launch", policy.name())
            }
        };
        let (design, mut launch) = (&units[choice.unit].design, Launch::new(sizes, choice.tiling()));
        for ((placement, dimensions), value) in launch.arguments.iter_mut().zip(&design.dimensions).zip(values) {
            *placement = measure::placement(dimensions.axes, &sizes, value);
        }
        let workspace_bytes = launch.size(machine, design, cores)?.0;

        let mut slots = [0; MAX_SLOTS];
        slots.iter_mut().zip(&design.parameters).for_each(|(slot, parameter)| *slot = launch.slot(parameter.slot).0);
        let Sizes { m, n, k, count, .. } = sizes;
        Ok(Plan {
            choice: Choice { unit: span.start + choice.unit, ..choice },
            blocks: launch.blocks.0 as u32,
            workspace_bytes,
            multiply_adds: (m * n * k * if design.spec.is_batched() { count.0 } else { 1 }).0,
            values: slots,
            slots: design.parameters.len() + 1,
            has_workspace: design.has_workspace(),
        })
    }
}

fn checked_tile(pipeline: &Pipeline, tile: Tile) -> Result<Tile, ShapeError> {
    // A tile that suits the same kernel with its bias on the vector cores gives up some k to make room.
    let suits = |row_bias| Pipeline { row_bias, ..*pipeline }.retiled(tile).suits_run_time_tiles();
    if pipeline.row_bias && !suits(true) && suits(false) {
        return Ok(pipeline.shrunk(tile));
    }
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
