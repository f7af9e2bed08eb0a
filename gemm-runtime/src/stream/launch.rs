//! A launch: check, retain, submit. Once the workspace is large enough it allocates, copies and waits for nothing,
//! unless another stream is still using one of its buffers.

use std::ops::Range;
use std::sync::Arc;

use gemm_codegen::{Plan, Request};
use gemm_dsl::internal::{Owner, Value};
use gemm_dsl::{Argument, Role, Tile};

use super::work::State;
use crate::backend::{Launch, Memory};
use crate::buffer::{Allocation, spans};
use crate::{Buffer, Error, LaunchArguments, Module, Result, Stream};

/// What `aclrtMalloc` guarantees, and so what a kernel may assume of its workspace.
const WORKSPACE_ALIGNMENT: u64 = 64;

/// What a caller may choose about one launch.
#[derive(Debug, Default)]
#[must_use]
pub struct LaunchOptions<'a> {
    pub(crate) blocks: Option<u32>,
    pub(crate) tile: Option<Tile>,
    workspace: Option<&'a Owner>,
}

impl<'a> LaunchOptions<'a> {
    /// A block for each cube core that has work, and the stream's own workspace.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of blocks, or `None` for the default.
    pub fn blocks(self, blocks: impl Into<Option<u32>>) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    /// The L1 tile, for a policy that takes it at run time.
    pub fn tile(self, tile: Tile) -> Self {
        Self { tile: Some(tile), ..self }
    }

    /// Scratch memory of at least [`workspace_bytes`](crate::Requirements::workspace_bytes), whatever it holds.
    pub fn workspace<T>(self, buffer: &'a mut Buffer<T>) -> Self {
        Self { workspace: Some(Buffer::owner(buffer)), ..self }
    }
}

impl Stream {
    /// Checks the arguments and queues the kernel.
    pub fn launch(&self, module: &Module, arguments: impl LaunchArguments) -> Result<()> {
        self.launch_with(module, arguments, LaunchOptions::new())
    }

    /// As [`launch`](Self::launch), with a block count, tile or workspace of the caller's.
    pub fn launch_with(&self, module: &Module, arguments: impl LaunchArguments, options: LaunchOptions) -> Result<()> {
        self.device.check_owns(module.device(), "the module")?;
        arguments.bind(module.spec(), |values| self.submit(module, values, &options))
    }

    fn submit(&self, module: &Module, values: &[Value], options: &LaunchOptions) -> Result<()> {
        let arguments = module.spec().arguments();
        for (argument, value) in arguments.iter().zip(values).filter(|(argument, _)| argument.role() != Role::Scalar) {
            self.device.check_owns(&Allocation::holding(argument, value)?.device, argument.name())?;
        }
        let mut plan = module.plan(values, options.blocks, options.tile)?;
        if plan.blocks() == 0 {
            return Ok(());
        }
        if options.blocks.is_none() {
            let room = options.workspace.map_or(u64::MAX, |given| Allocation::of(given).bytes);
            self.keep_to_core_limit(module, values, options.tile, room, &mut plan)?;
        }
        let workspace_bytes = plan.workspace_bytes();
        let workspace = match options.workspace {
            _ if workspace_bytes == 0 => None,
            Some(given) => Some(self.check_workspace(Allocation::shared(given), workspace_bytes)?),
            None => Some(self.own_workspace(workspace_bytes)?),
        };

        let mut any_borrowed = false;
        for_each_use(arguments, values, workspace.as_ref(), |allocation, writes| {
            any_borrowed |= allocation.borrowed;
            allocation.settle(writes, Some(&self.work))
        })?;
        let mut state = self.work.lock();
        let State { queue, retained, spans, .. } = &mut *state;
        // A launch that will be refused must claim nothing, or other streams would meet this one's failure.
        queue.check_usable()?;
        // Borrows keep owned buffers apart already.
        if any_borrowed {
            let scratch = workspace.as_ref().map(|workspace| workspace.address..workspace.address + workspace_bytes);
            refuse_overlap(arguments, values, scratch, spans)?;
        }
        for_each_use(arguments, values, workspace.as_ref(), |allocation, writes| {
            if allocation.claim(&self.work, writes) {
                retained.push(allocation.clone());
            }
            Ok(())
        })?;
        let workspace = workspace.as_deref().map(|workspace| (&*workspace.memory, workspace_bytes));
        queue.launch(Launch { module, plan: &mut plan, values, workspace })
    }

    /// Queues a plan on memory that its owner answers for. The workspace comes with its size.
    pub(crate) fn submit_unchecked(
        &self,
        module: &Module,
        values: &[Value],
        plan: &mut Plan,
        (workspace, room): (&dyn Memory, u64),
    ) -> Result<()> {
        self.device.check_owns(module.device(), "the module")?;
        self.keep_to_core_limit(module, values, None, room, plan)?;
        let workspace = Some((workspace, plan.workspace_bytes()));
        self.work.lock().queue.launch(Launch { module, plan, values, workspace })
    }

    /// Plans again for the cores that the stream is limited to, if the kernel and the workspace's `room` allow it.
    fn keep_to_core_limit(
        &self,
        module: &Module,
        values: &[Value],
        tile: Option<Tile>,
        room: u64,
        plan: &mut Plan,
    ) -> Result<()> {
        let (source, mut blocks, mut limited) = (module.source(), plan.blocks(), None);
        let mut mixed = source.units()[plan.unit()].is_mixed();
        // On fewer cores, the auto policy may go over to a kernel that needs vector cores too.
        while let Some(cores) = self.work.lock().queue.core_limit(mixed)?.filter(|&cores| cores < blocks) {
            let Ok(plan) = source.plan(values, Request { cores, tile, ..module.request(None) }) else {
                break;
            };
            (blocks, mixed) = (plan.blocks(), source.units()[plan.unit()].is_mixed());
            limited = Some(plan);
        }
        if let Some(limited) = limited.filter(|limited| limited.workspace_bytes() <= room) {
            *plan = limited;
        }
        Ok(())
    }

    fn check_workspace(&self, given: Arc<Allocation>, bytes: u64) -> Result<Arc<Allocation>> {
        self.device.check_owns(&given.device, "the workspace")?;
        if given.bytes < bytes {
            return Err(Error::input(format!(
                "the workspace has {} bytes, but this launch needs {bytes}",
                given.bytes
            )));
        }
        if !given.address.is_multiple_of(WORKSPACE_ALIGNMENT) {
            return Err(Error::input(format!("the workspace must be aligned to {WORKSPACE_ALIGNMENT} bytes")));
        }
        Ok(given)
    }

    fn own_workspace(&self, bytes: u64) -> Result<Arc<Allocation>> {
        let current = match self.work.lock().workspaces.last() {
            Some(workspace) if workspace.bytes >= bytes => return Ok(workspace.clone()),
            smaller => smaller.map_or(0, |workspace| workspace.bytes),
        };
        // Growing by half keeps slowly rising shapes from allocating every time.
        let workspace = Arc::new(self.allocation(bytes.max(current + current / 2))?);
        let mut state = self.work.lock();
        // A graph captured from a borrowed stream may still replay with an outgrown workspace.
        if !self.borrowed {
            state.workspaces.clear();
        }
        state.workspaces.push(workspace.clone());
        Ok(workspace)
    }
}

/// Visits each allocation that a launch touches, with whether it writes there.
fn for_each_use(
    arguments: &[Argument],
    values: &[Value],
    workspace: Option<&Arc<Allocation>>,
    mut visit: impl FnMut(&Arc<Allocation>, bool) -> Result<()>,
) -> Result<()> {
    for (argument, value) in arguments.iter().zip(values).filter(|(argument, _)| argument.role() != Role::Scalar) {
        let Some(allocation) = value.owner.map(Allocation::shared) else { continue };
        visit(&allocation, argument.is_written() && !argument.is_list())?;
        allocation.members.iter().try_for_each(|member| visit(&member.allocation, argument.is_written()))?;
    }
    workspace.map_or(Ok(()), |workspace| visit(workspace, true))
}

/// Refuses a launch that writes bytes which it also reaches through another tensor.
fn refuse_overlap(
    arguments: &[Argument],
    values: &[Value],
    workspace: Option<Range<u64>>,
    all: &mut Vec<(Range<u64>, usize)>,
) -> Result<()> {
    all.clear();
    for (index, (argument, value)) in arguments.iter().zip(values).enumerate() {
        all.extend(spans(argument, value).filter(|span| !span.is_empty()).map(|span| (span, index)));
    }
    all.extend(workspace.map(|span| (span, arguments.len())));
    all.sort_unstable_by_key(|(span, _)| span.start);

    let name = |index: usize| arguments.get(index).map_or("the workspace", Argument::name);
    // The end and owner of the span that reaches furthest so far: of all spans, and of the written ones.
    let (mut any, mut written) = ((0, 0), (0, 0));
    for (span, index) in all.iter() {
        let writes = arguments.get(*index).is_none_or(Argument::is_written);
        let (end, other) = if writes { any } else { written };
        if span.start < end {
            let (output, other) = if writes { (*index, other) } else { (other, *index) };
            return Err(Error::input(format!("{} is written, but overlaps {} in memory", name(output), name(other))));
        }
        any = any.max((span.end, *index));
        if writes {
            written = written.max((span.end, *index));
        }
    }
    Ok(())
}
