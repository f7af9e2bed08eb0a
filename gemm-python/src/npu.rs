//! A call on NPU tensors: in place, on torch's stream, with a workspace from torch's allocator.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use gemm_codegen::Plan;
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_runtime::{Module, Stream};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::array::Dtype;
use crate::call::{Data, Slot};
use crate::error::raised;
use crate::kernel::Kernel;
use crate::process::{Kept, Target};
use crate::torch::{Torch, TorchNpu, address_of};

/// By device and handle. PyTorch takes its streams from a pool, and never destroys them.
static STREAMS: Kept<(u32, usize), Arc<Stream>> = Kept::new();

pub fn run(kernel: &Kernel, slots: &[Slot], device: &Bound<'_, PyAny>, index: u32) -> PyResult<()> {
    let py = device.py();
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

    // Once this is dropped, the allocator lends its memory only to later work on the same stream.
    let workspace = match (plan.workspace_bytes(), Torch::imported(py)?) {
        (bytes @ 1.., Some(torch)) => Some(torch.empty(device, Dtype::BYTE, &[bytes], &[1])?),
        _ => None,
    };
    let address = workspace.as_ref().map_or(Ok(0), address_of)?;
    // This drains torch_npu's task queue, so it follows the last call that could add to that.
    let handle: usize = TorchNpu::get(py)?.raw_stream.call1(py, (index,))?.extract::<Option<_>>(py)?.unwrap_or(0);
    if handle == 0 {
        return Err(PyRuntimeError::new_err("torch_npu gave no stream; one of its earlier operators has failed"));
    }
    // SAFETY: the handle is one of torch's streams on this device.
    let borrow = || unsafe { module.device().borrow_stream(ptr::with_exposed_provenance_mut::<c_void>(handle)) };
    let stream = STREAMS.get(py, (index, handle), || borrow().map(Arc::new).map_err(raised))?;

    // A launch blocks while its stream is full.
    // SAFETY: each value lies in a tensor of this device, by that tensor's own shape and strides, and no output overlaps
    // another argument. Torch keeps their memory, and the workspace's, for the work that is queued on its stream.
    py.detach(|| unsafe { stream.launch_in_place(&module, &values, &mut plan, address, &cleared) }).map_err(raised)
}

/// With a list of weights, which is slow to check and lasts from call to call, the list remembers its plans.
fn plan(kernel: &Kernel, module: &Module, slots: &[Slot], values: &[Value]) -> PyResult<Plan> {
    let make = || module.plan(values, None, None).map_err(raised);
    let (Data::View(_), Data::List(weights), Data::View(_)) = (&slots[0].data, &slots[1].data, &slots[2].data) else {
        return make();
    };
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
