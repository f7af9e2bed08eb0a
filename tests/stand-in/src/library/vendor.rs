//! The two-step calling convention of `aclnnMatmul` and `aclnnGroupedMatmulV4`. The operators check their arguments
//! against the documented contract and take time on the stream, but compute nothing.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::{ptr, slice};

use super::stream::Stream;
use super::{Outcome, entry, export, memory, require};

const WORKSPACE_BYTES: u64 = 4096;
const INVALID_ARGUMENT: i32 = 161_002;
const I64: i32 = 9;

struct Tensor {
    dims: Vec<i64>,
    transposed: bool,
    data_type: i32,
}

type List = Vec<Tensor>;

/// The executors that have not run yet. Each runs once.
static EXECUTORS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

fn new_executor() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let executor = NEXT.fetch_add(1, SeqCst);
    EXECUTORS.lock().unwrap().push(executor);
    executor
}

/// The operators take dense tensors, with the last two axes in either order.
fn describe(dims: &[i64], data_type: i32, strides: &[i64], storage: &[i64], address: u64) -> Outcome<Tensor> {
    let size = match data_type {
        2 => 1,
        1 | 27 => 2,
        0 | 3 => 4,
        I64 => 8,
        _ => 0,
    };
    let elements: i64 = dims.iter().product();
    require(size > 0 && storage.iter().product::<i64>() == elements, INVALID_ARGUMENT, "bad type or storage shape")?;
    memory::find(address, (elements * size) as u64)?;
    let transposed = match (dims, strides) {
        ([_], [1]) => false,
        ([.., _, columns], [.., row_stride, 1]) if row_stride == columns => false,
        ([.., rows, _], [.., 1, column_stride]) if column_stride == rows => true,
        _ => return Err(super::Failure(INVALID_ARGUMENT, "the strides are not dense".into())),
    };
    require(dims.len() < 3 || strides[0] == dims[1] * dims[2], INVALID_ARGUMENT, "bad outer stride")?;
    Ok(Tensor { dims: dims.to_vec(), transposed, data_type })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclCreateTensor(
    dims: *const i64,
    rank: u64,
    data_type: i32,
    strides: *const i64,
    offset: i64,
    format: i32,
    storage: *const i64,
    storage_rank: u64,
    address: u64,
) -> *mut Tensor {
    // SAFETY: the caller's arrays have the lengths that it gives.
    let array = |start, len: u64| unsafe { slice::from_raw_parts(start, len as usize) };
    let mut tensor = ptr::null_mut();
    entry("aclCreateTensor", || {
        require(offset == 0 && format == 2, INVALID_ARGUMENT, "the stand-in takes ND tensors with no offset")?;
        let described =
            describe(array(dims, rank), data_type, array(strides, rank), array(storage, storage_rank), address);
        tensor = Box::into_raw(Box::new(described?));
        Ok(())
    });
    tensor
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclCreateTensorList(tensors: *const *mut Tensor, len: u64) -> *mut List {
    // SAFETY: the tensors came from aclCreateTensor, and the list owns them from now on.
    Box::into_raw(Box::new((0..len as usize).map(|index| unsafe { *Box::from_raw(*tensors.add(index)) }).collect()))
}

fn execute(workspace: u64, bytes: u64, executor: usize, stream: usize) -> Outcome {
    let fresh = EXECUTORS.lock().unwrap().extract_if(.., |other| *other == executor).count() == 1;
    require(fresh && bytes >= WORKSPACE_BYTES, 161_001, "a spent executor, or no workspace")?;
    let in_use = memory::find(workspace, bytes)?;
    Stream::find(stream)?.submit(Arc::new(move || require(in_use.0.size() >= bytes, 507_015, "workspace")));
    Ok(())
}

export! {
    fn aclDestroyTensor(tensor: *mut Tensor) {
        drop(Box::from_raw(tensor));
    }

    fn aclDestroyTensorList(list: *mut List) {
        drop(Box::from_raw(list));
    }

    fn aclnnMatmulGetWorkspaceSize(
        a: &Tensor, b: &Tensor, c: &Tensor, math_type: i8, bytes: *mut u64, executor: *mut usize,
    ) {
        let ([.., m, k], [.., b_k, n], [.., c_m, c_n]) = (&a.dims[..], &b.dims[..], &c.dims[..]) else {
            return require(false, INVALID_ARGUMENT, "not matrices");
        };
        require((m, n, k) == (c_m, c_n, b_k) && !c.transposed, INVALID_ARGUMENT, "the shapes do not agree")?;
        require(matches!(a.data_type, 0 | 1 | 27) && matches!(math_type, 0 | 3), INVALID_ARGUMENT, "bad types")?;
        (*bytes, *executor) = (WORKSPACE_BYTES, new_executor());
    }

    fn aclnnGroupedMatmulV4GetWorkspaceSize(
        x: &List, weight: &List, bias: usize, scale: usize, offset: usize, antiquant_scale: usize,
        antiquant_offset: usize, token_scale: usize, groups: &Tensor, activation: usize, activation_scale: usize,
        activation_offset: usize, split_item: i64, group_type: i64, list_type: i64, activation_type: i64, y: &List,
        feature_out: usize, scale_out: usize, bytes: *mut u64, executor: *mut usize,
    ) {
        let unused = bias | scale | offset | antiquant_scale | antiquant_offset | token_scale | activation
            | activation_scale | activation_offset | feature_out | scale_out | activation_type as usize;
        require(unused == 0 && matches!(split_item, 2 | 3) && matches!(list_type, 0 | 1), INVALID_ARGUMENT, "bad options")?;
        let (x, weight, y, count) = (&x[0], &weight[0], &y[0], groups.dims[0]);
        let agree = match (group_type, &x.dims[..], &weight.dims[..], &y.dims[..]) {
            (0, &[m, k], &[g, w_k, n], result) => !x.transposed && (g, w_k) == (count, k) && result == [m, n],
            (2, &[m, k], &[w_k, n], result) => x.transposed && !weight.transposed && w_k == k && result == [count, m, n],
            _ => false,
        };
        require(agree && groups.data_type == I64, INVALID_ARGUMENT, "the tensors break the contract")?;
        (*bytes, *executor) = (WORKSPACE_BYTES, new_executor());
    }

    fn aclnnMatmul(workspace: u64, bytes: u64, executor: usize, stream: usize) {
        execute(workspace, bytes, executor, stream)?;
    }

    fn aclnnGroupedMatmulV4(workspace: u64, bytes: u64, executor: usize, stream: usize) {
        execute(workspace, bytes, executor, stream)?;
    }
}
