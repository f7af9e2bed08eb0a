//! A launch whose tensors have addresses but no bytes. Only group lists and the tables of tensor lists are written.

use gemm_codegen::{Plan, Request};
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{Argument, KernelSpec, Tile};
use gemm_sim::{Allocation, Launch, Memory};

use super::ProfileOptions;
use crate::buffer::encode_entries;
use crate::check::{Problem, group_entries, tile_count, with_planned_values};
use crate::simulator::Executable;
use crate::{Error, Module, Result};

/// About a minute of estimating, and twice what 32768x32768x32768 takes with the default tiles.
const MAX_STEPS: u64 = 1 << 25;

/// The steps of the L0 tile in a launch with this L1 tile, unless they are more than an estimate follows.
pub(crate) fn mmad_steps(spec: &KernelSpec, problem: &Problem, l1: Tile) -> Result<u64> {
    let l0 = spec.l0();
    let steps = tile_count(spec, problem, [l0.m().min(l1.m()), l0.n().min(l1.n()), l0.k().min(l1.k())])? as u64;
    if steps > MAX_STEPS {
        return Err(Error::input(format!(
            "it takes {steps} steps of the L0 tile, and an estimate follows at most {MAX_STEPS}; \
             use a smaller shape or larger tiles"
        )));
    }
    Ok(steps)
}

/// Hands `run` the launch, and returns its result with the plan.
pub(super) fn without_data<R>(
    kernel: &Module,
    problem: &Problem,
    options: &ProfileOptions,
    run: impl FnOnce(Launch<'_>) -> Result<R, gemm_sim::Error>,
) -> Result<(R, Plan)> {
    let (spec, device) = (kernel.spec(), kernel.device());
    if !device.is_simulator() {
        return Err(Error::input(format!(
            "a profile needs a kernel loaded on the simulator, not on {}",
            device.name()
        )));
    }
    let entries = group_entries(spec, problem)?;
    let mut placed = Placement { memory: Memory::new()?, allocations: Vec::new() };
    let mut plan = with_planned_values(spec, problem, |planned| {
        let place = |(argument, value): (_, &Value<'_>)| placed.argument(argument, value.shape, &entries);
        let addresses = spec.arguments().iter().zip(planned).map(place).collect::<Result<Vec<_>>>()?;
        let values: Vec<_> =
            planned.iter().zip(addresses).map(|(value, address)| Value { address, ..*value }).collect();
        let request = Request { tile: options.tile, choice: options.choice, ..kernel.request(options.blocks) };
        let plan = kernel.source().plan(&values, request).map_err(Error::input)?;
        kernel.source().check_tile_order(&values, &plan).map_err(Error::kernel).map(|()| plan)
    })??;
    let blocks = plan.blocks();
    if blocks == 0 {
        return Err(Error::input(format!("{problem} has nothing to compute, so nothing would be launched")));
    }
    let steps = mmad_steps(spec, problem, plan.tile()).map_err(|error| error.context(problem))?;
    let Executable { program, .. } = kernel.program(&plan).downcast_ref().expect("the device is the simulator");
    let workspace = placed.reserve(plan.workspace_bytes())?.address();
    let slots = plan.bind(workspace, Launch::SYNC_ADDRESS);
    // Far more than a generated kernel issues; it only stops an edited one that never ends.
    let limit = (1 << 28) + (steps << 8);
    Ok((run(Launch::new(program, &placed.memory, device.soc(), blocks, slots).instruction_limit(limit))?, plan))
}

struct Placement {
    memory: Memory,
    allocations: Vec<Allocation>,
}

impl Placement {
    fn argument(&mut self, argument: &Argument, shape: Shape<'_>, entries: &[i64]) -> Result<u64> {
        let (element, format) = (argument.element(), argument.element().format());
        let bytes = |extent: &Extent| format.bytes(extent.span(element, argument.layout()));
        match shape {
            Shape::Scalar(_) => Ok(0),
            Shape::Vector(len) => Ok(self.reserve(format.bytes(len))?.address()),
            Shape::Matrices(extent) => Ok(self.reserve(bytes(&extent))?.address()),
            Shape::Groups { .. } => self.hold(&encode_entries(element, entries)?),
            Shape::List(extents) => {
                let mut table = Vec::new();
                for extent in extents {
                    table.push(extent.list_entry(self.reserve(bytes(extent))?.address()));
                }
                self.hold(bytemuck::cast_slice(&table))
            }
        }
    }

    fn reserve(&mut self, bytes: u64) -> Result<&Allocation> {
        Ok(self.allocations.push_mut(self.memory.allocate(bytes)?))
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<u64> {
        let allocation = self.reserve(bytes.len() as u64)?;
        allocation.write(0, bytes)?;
        Ok(allocation.address())
    }
}
