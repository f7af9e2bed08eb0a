//! Runs a launch on the simulator: with a dirty workspace, and with nothing writable but its outputs' own elements.

use std::any::Any;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use gemm_dsl::internal::{Shape, Value, decode_groups};
use gemm_dsl::{Argument, Role};
use gemm_sim::{FaultKind, Progress, Region, Report};

use super::progress::ProgressBar;
use super::{Chip, Executable};
use crate::backend::{Launch, Marker, Outcome, Queue};
use crate::buffer::{Allocation, decode_entries, tensors};
use crate::{Error, Result};

pub(super) struct SimulatedStream {
    pub chip: Arc<Chip>,
    /// The first since the last wait.
    pub failure: Option<Error>,
}

impl Queue for SimulatedStream {
    fn launch(&mut self, mut launch: Launch) -> Result<()> {
        let list = check_device_list(&launch);
        let order = with_known_groups(&launch, |values| check_tile_order(&launch, values));
        let run = self.run(&mut launch).and_then(|report| self.take_in(&report));
        // A wrong order shows as a race or as dirt, which would not name the cause.
        let is_symptom = |error: &Error| {
            error.fault().is_some_and(|fault| matches!(fault.kind(), FaultKind::Race | FaultKind::Uninitialized))
        };
        let run = if run.as_ref().is_err_and(is_symptom) && list.is_ok() { order.clone().and(run) } else { run };
        if let Err(error) = run.and(list).and(order) {
            self.failure.get_or_insert(error);
        }
        Ok(())
    }

    fn wait(&mut self) -> Outcome {
        Outcome::Ended(self.failure.take().map_or(Ok(()), Err))
    }

    fn is_idle(&mut self) -> bool {
        self.failure.is_none()
    }

    fn record(&mut self) -> Result<Box<dyn Marker>> {
        Ok(Box::new(Instant::now()))
    }
}

impl Marker for Instant {
    fn elapsed_since(&self, start: &dyn Marker) -> Result<Duration> {
        Ok(self.duration_since(*(start as &dyn Any).downcast_ref().expect("the stream was checked")))
    }
}

impl SimulatedStream {
    fn run(&self, launch: &mut Launch) -> Result<Report> {
        let Chip { options, memory, .. } = &*self.chip;
        let Executable { program, .. } = launch.program();
        let arguments = launch.module.spec().arguments().iter().zip(launch.values);
        let mut writable: Vec<_> = arguments.filter(|(argument, _)| argument.is_written()).flat_map(regions).collect();
        if let Some((workspace, bytes)) = launch.workspace {
            let workspace: &gemm_sim::Allocation =
                (workspace as &dyn Any).downcast_ref().expect("the device was checked");
            workspace.make_dirty(0, bytes)?;
            writable.push(Region::contiguous(workspace.address(), bytes));
        }

        let bar = ProgressBar::new(launch.module.spec().name(), launch.plan.multiply_adds());
        let show = |progress: Progress| {
            bar.report(progress.multiply_adds());
            if options.progress {
                bar.show(progress.multiply_adds());
            }
        };
        let (blocks, limit) = (launch.plan.blocks(), instruction_limit(launch));
        let slots = launch.slots(gemm_sim::Launch::SYNC_ADDRESS);
        let report = gemm_sim::Launch::new(program, memory, options.soc, blocks, slots)
            .values(options.values)
            .hazards(options.hazards)
            .assume_auto_sync(options.auto_sync)
            .writable(&writable)
            .instruction_limit(limit)
            .progress(&show)
            .run()?;
        Ok(report)
    }

    fn take_in(&self, report: &Report) -> Result<()> {
        let options = &self.chip.options;
        if let (true, [first, ..]) = (options.deny_warnings, report.warnings()) {
            return Err(Error::from(gemm_sim::Error::from(first.clone())).context("denied warning"));
        }
        let mut known = self.chip.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in report.warnings() {
            if !known.iter().any(|other| (other.kind(), other.lines()) == (warning.kind(), warning.lines())) {
                if options.print_warnings {
                    eprintln!("warning: {warning}");
                }
                known.push(warning.clone());
            }
        }
        Ok(())
    }
}

/// The bytes of an output's elements, without the gaps between its rows and matrices.
fn regions((argument, value): (&Argument, &Value)) -> Vec<Region> {
    let bytes = |elements| argument.element().format().bytes(elements);
    let mut regions = Vec::new();
    for (address, extent) in tensors(value) {
        let (outer, inner) = argument.layout().stored(extent.rows, extent.columns);
        let matrix =
            |index| Region::strided(address + bytes(index * extent.stride), bytes(inner), outer, bytes(extent.leading));
        if outer > 0 && inner > 0 {
            regions.extend((0..extent.count).map(matrix));
        }
    }
    regions
}

/// Far more than any tiling needs, yet small enough to stop an endless loop in a small problem within seconds.
fn instruction_limit(launch: &Launch) -> u64 {
    let extents = launch.values.iter().flat_map(tensors).map(|(_, extent)| extent);
    let elements = extents.map(|extent| extent.count.saturating_mul(extent.rows).saturating_mul(extent.columns));
    let fixed = (1 << 24) + (u64::from(launch.plan.blocks()) << 12);
    let for_arithmetic = launch.plan.multiply_adds() / 4;
    elements.map(|count| count.saturating_mul(128)).fold(fixed + for_arithmetic, u64::saturating_add)
}

fn check_tile_order(launch: &Launch, values: &[Value]) -> Result<()> {
    launch.module.source().check_tile_order(values, launch.plan).map_err(Error::kernel)
}

/// Judges a group list that the host has not seen as it would one that it has.
fn check_device_list(launch: &Launch) -> Result<()> {
    if launch.values.iter().all(|value| !matches!(value.shape, Shape::Groups { len: 1.., sizes: None })) {
        return Ok(());
    }
    with_known_groups(launch, |values| launch.module.plan(values, None, None).map(drop))
        .map_err(|error| error.context("the kernel clamped a bad group list on the device"))
}

/// Lends the launch's values, with a group list that is only on the device read from there.
fn with_known_groups(launch: &Launch, judge: impl FnOnce(&[Value]) -> Result<()>) -> Result<()> {
    for (index, (argument, value)) in launch.module.spec().arguments().iter().zip(launch.values).enumerate() {
        let (Role::Groups(_, kind), Shape::Groups { len: len @ 1.., sizes: None }, Some(owner)) =
            (argument.role(), value.shape, value.owner)
        else {
            continue;
        };
        let allocation = Allocation::of(owner);
        let mut bytes = vec![0; len as usize * argument.element().size()];
        allocation.memory.read(value.address - allocation.address, &mut bytes)?;
        let sizes = decode_groups(kind, &decode_entries(argument.element(), &bytes))?;
        let mut values = launch.values.to_vec();
        values[index].shape = Shape::Groups { len, sizes: Some(&sizes) };
        return judge(&values);
    }
    judge(launch.values)
}
