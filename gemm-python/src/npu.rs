//! A call on NPU tensors: in place, on torch's stream, with a workspace from torch's allocator.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use gemm_codegen::Plan;
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_runtime::{Module, Stream};
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::array::Dtype;
use crate::call::{Data, Slot};
use crate::error::raised;
use crate::kernel::Kernel;
use crate::process::{Kept, Target};
use crate::torch::{Torch, TorchNpu, address_of};

/// A launch that needs more takes long enough for an allocation not to count.
const MAX_KEPT_WORKSPACE: u64 = 32 << 20;

/// By device and handle. PyTorch takes its streams from a pool, and never destroys them.
static STREAMS: Kept<(u32, usize), Arc<TorchStream>> = Kept::new();

struct TorchStream {
    stream: Stream,
    /// For launches that no graph will replay.
    workspace: Mutex<Option<Arc<Workspace>>>,
}

/// Once it is dropped, the allocator lends its memory only to later work on the stream that it was made on.
struct Workspace {
    _tensor: Py<PyAny>,
    address: u64,
    bytes: u64,
}

impl Workspace {
    fn new(device: &Bound<'_, PyAny>, bytes: u64) -> PyResult<Arc<Self>> {
        let tensor =
            Torch::imported(device.py())?.expect("it made the device").empty(device, Dtype::BYTE, &[bytes], None)?;
        Ok(Arc::new(Self { address: address_of(&tensor)?, _tensor: tensor.unbind(), bytes }))
    }
}

pub fn run(
    kernel: &Kernel,
    slots: &[Slot],
    device: &Bound<'_, PyAny>,
    index: u32,
    is_dispatched: bool,
) -> PyResult<()> {
    let (py, torch_npu) = (device.py(), TorchNpu::get(device.py())?);
    let module = kernel.module(py, Target::Npu(index))?;
    let values: SmallVec<[Value; 8]> = slots
        .iter()
        .map(|slot| match &slot.data {
            Data::View(view) => view.value(),
            Data::List(members) => members.get().value(),
        })
        .collect();
    let mut plan = plan(kernel, &module, slots, &values)?;
    // The kernel leaves rows past the last group alone, and only the device knows which those are.
    let unwritten =
        kernel.signature.parameters.iter().zip(slots).filter(|(_, slot)| slot.is_new && kernel.signature.splits_rows());
    let cleared: SmallVec<[_; 2]> = unwritten.flat_map(|(parameter, slot)| slot.spans(parameter)).collect();

    let handle = torch_npu.drained_stream(py, index)?;
    let TorchStream { stream, workspace: kept } = &*STREAMS.get(py, (index, handle), || {
        // SAFETY: the handle is one of torch's streams on this device.
        let stream = unsafe { module.device().borrow_stream(ptr::with_exposed_provenance_mut::<c_void>(handle)) };
        Ok(Arc::new(TorchStream { stream: stream.map_err(raised)?, workspace: Mutex::default() }))
    })?;
    let kept = || kept.lock().unwrap_or_else(PoisonError::into_inner);
    // An allocation may add to the task queue.
    let allocate =
        |bytes| Workspace::new(device, bytes).and_then(|made| torch_npu.drained_stream(py, index).map(|_| made));
    let workspace = match plan.workspace_bytes() {
        0 => None,
        // A graph must own its memory, and a compiled one is warmed up in its own pool.
        bytes if bytes > MAX_KEPT_WORKSPACE || is_dispatched || torch_npu.is_capturing(py)? => Some(allocate(bytes)?),
        bytes => {
            let known = kept().clone().filter(|known| known.bytes >= bytes);
            if known.is_some() {
                known
            } else {
                let larger = allocate(bytes.next_power_of_two())?;
                let _outgrown = kept().replace(larger.clone());
                Some(larger)
            }
        }
    };
    let address = workspace.as_ref().map_or(0, |workspace| workspace.address);

    // A launch blocks while its stream is full.
    // SAFETY: each value lies in a tensor of this device, by that tensor's own shape and strides, and no output overlaps
    // another argument. Torch keeps their memory, and the workspace's, for the work that is queued on its stream.
    py.detach(|| unsafe { stream.launch_in_place(&module, &values, &mut plan, address, &cleared) }).map_err(raised)
}

/// A list of weights is slow to check and lasts from call to call, so it remembers its plans, if it is the only list.
fn plan(kernel: &Kernel, module: &Module, slots: &[Slot], values: &[Value]) -> PyResult<Plan> {
    let make = || module.plan(values, None, None).map_err(raised);
    let lists = slots.iter().filter(|slot| matches!(slot.data, Data::List(_))).count();
    let (Data::List(weights), 1) = (&slots[1].data, lists) else { return make() };
    let mut shapes = SmallVec::<[u64; 64]>::from_slice(&[kernel.identity]);
    for value in values {
        match value.shape {
            Shape::Matrices(Extent { count, rows, columns, leading, stride }) => {
                shapes.extend([count, rows, columns, leading, stride]);
            }
            Shape::Vector(len) | Shape::Groups { len, .. } => shapes.push(len),
            Shape::List(_) | Shape::Scalar(_) => {}
        }
    }
    let mut plan = weights.get().plan(&shapes, make)?;
    module.source().move_plan(&mut plan, values);
    Ok(plan)
}
