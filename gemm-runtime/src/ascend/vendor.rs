//! The vendor's own matmul operators, to time beside ours.
//!
//! They run on a stream outside its launch checks, so each call waits for its work before it lets the buffers go.

use std::ffi::c_void;
use std::time::Duration;
use std::{mem, ptr};

use gemm_dsl::internal::Encoding;
use gemm_dsl::{ElementType, Split};
use libloading::os::unix::RTLD_LAZY;

use super::acl::{self, Handle, call, functions};
use super::queue::AclStream;
use crate::{Buffer, Error, Result, Stream};

const FORMAT_ND: i32 = 2;
const KEEP_TYPE: i8 = 0;
const USE_HF32: i8 = 3;
const SINGLE_OUTPUT: i64 = 3;
const LIST_OF_SIZES: i64 = 1;

functions!(Operators {
    fn aclCreateTensor(*const i64, u64, i32, *const i64, i64, i32, *const i64, u64, *mut c_void) -> Handle;
    fn aclCreateTensorList(*const Handle, u64) -> Handle;
    fn aclDestroyTensor(Handle) -> i32;
    fn aclDestroyTensorList(Handle) -> i32;
});

functions!(Matmul {
    fn aclnnMatmulGetWorkspaceSize(Handle, Handle, Handle, i8, *mut u64, *mut Handle) -> i32;
    fn aclnnMatmul(*mut c_void, u64, Handle, Handle) -> i32;
});

functions!(GroupedMatmul {
    fn aclnnGroupedMatmulV4GetWorkspaceSize(
        Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle,
        i64, i64, i64, i64, Handle, Handle, Handle, *mut u64, *mut Handle,
    ) -> i32;
    fn aclnnGroupedMatmulV4(*mut c_void, u64, Handle, Handle) -> i32;
});

/// A dense tensor that fills a buffer from its start.
#[derive(Debug)]
pub(crate) struct VendorTensor<'a> {
    pub buffer: &'a Buffer,
    /// The logical shape.
    pub dims: Vec<usize>,
    /// Whether the last two axes are stored the other way round.
    pub transposed: bool,
}

/// One call of `aclnnMatmul`, or of `aclnnGroupedMatmulV4` if it has groups.
#[derive(Debug)]
pub(crate) struct VendorCall<'a> {
    pub a: VendorTensor<'a>,
    pub b: VendorTensor<'a>,
    pub c: VendorTensor<'a>,
    /// The size of each group.
    pub groups: Option<(VendorTensor<'a>, Split)>,
    pub hf32: bool,
}

/// A call whose executor is ready to run once.
struct Prepared {
    name: &'static str,
    run: unsafe extern "C" fn(*mut c_void, u64, Handle, Handle) -> i32,
    executor: Handle,
    workspace_bytes: u64,
}

/// The descriptors that have been made, to destroy when their calls have ended.
struct Descriptors {
    operators: Operators,
    tensors: Vec<Handle>,
    lists: Vec<Handle>,
}

/// The device time of `calls`, run back to back. Executors and workspace are made before the clock starts.
pub(crate) fn time_vendor_calls(stream: &Stream, calls: &[VendorCall]) -> Result<Duration> {
    let _entered = stream.device().npu()?.context.enter()?;
    // These libraries name functions of packages that need not be installed.
    let open = |name| acl::open_first(&[name], RTLD_LAZY);
    let mut libraries = vec![open("libnnopbase.so")?];
    let split = ["libopapi.so", "libopapi_nn.so", "libopapi_transformer.so"].map(open);
    libraries.extend(split.iter().flatten());
    if let [Err(error), Err(_), Err(_)] = split {
        return Err(error.context("the vendor's operators are a package of their own"));
    }
    let mut descriptors = Descriptors { operators: Operators::resolve(&libraries)?, tensors: vec![], lists: vec![] };
    let prepare = |call: &VendorCall| match &call.groups {
        None => descriptors.matmul(&Matmul::resolve(&libraries)?, call),
        Some(groups) => descriptors.grouped_matmul(&GroupedMatmul::resolve(&libraries)?, call, groups),
    };
    let prepared: Vec<_> = calls.iter().map(prepare).collect::<Result<_>>()?;
    let workspace_bytes = prepared.iter().map(|call| call.workspace_bytes).max().unwrap_or(0);
    let workspace = stream.uninitialized::<i8>(workspace_bytes as usize)?;

    let start = stream.record()?;
    let submitted = prepared.iter().try_for_each(|call| {
        stream.with_queue(|queue: &mut AclStream| {
            let address = if call.workspace_bytes == 0 { ptr::null_mut() } else { workspace.address() as *mut c_void };
            queue.submit(|_, handle| {
                // SAFETY: the executor is fresh, and the workspace is as large as it asked for.
                acl::check(call.name, unsafe { (call.run)(address, call.workspace_bytes, call.executor, handle) })
            })
        })
    });
    let end = stream.record();
    if let Err(error) = stream.synchronize() {
        // The operator may still be running.
        let tensors = calls
            .iter()
            .flat_map(|call| [&call.a, &call.b, &call.c].into_iter().chain(call.groups.as_ref().map(|g| &g.0)));
        tensors.for_each(|tensor| mem::forget(tensor.buffer.owner().clone()));
        mem::forget(workspace);
        return Err(error);
    }
    submitted.and(end)?.elapsed_since(&start)
}

impl Descriptors {
    fn matmul(&mut self, matmul: &Matmul, call: &VendorCall) -> Result<Prepared> {
        let (a, b, c) = (self.tensor(&call.a)?, self.tensor(&call.b)?, self.tensor(&call.c)?);
        let math = if call.hf32 { USE_HF32 } else { KEEP_TYPE };
        let (mut workspace_bytes, mut executor) = (0, Handle::NULL);
        // SAFETY: live descriptors, and pointers to locals.
        unsafe { call!(matmul, aclnnMatmulGetWorkspaceSize(a, b, c, math, &mut workspace_bytes, &mut executor))? };
        Ok(Prepared { name: "aclnnMatmul", run: matmul.aclnnMatmul, executor, workspace_bytes })
    }

    fn grouped_matmul(
        &mut self,
        grouped: &GroupedMatmul,
        call: &VendorCall,
        (list, split): &(VendorTensor, Split),
    ) -> Result<Prepared> {
        let (x, weight, y, list) = (self.list(&call.a)?, self.list(&call.b)?, self.list(&call.c)?, self.tensor(list)?);
        let group_type = if *split == Split::K { 2 } else { 0 };
        let (mut workspace_bytes, mut executor, none) = (0, Handle::NULL, Handle::NULL);
        // SAFETY: live descriptors, null for each optional input and output, and pointers to locals.
        unsafe {
            call!(
                grouped,
                aclnnGroupedMatmulV4GetWorkspaceSize(
                    x,
                    weight,
                    none,
                    none,
                    none,
                    none,
                    none,
                    none,
                    list,
                    none,
                    none,
                    none,
                    SINGLE_OUTPUT,
                    group_type,
                    LIST_OF_SIZES,
                    0,
                    y,
                    none,
                    none,
                    &mut workspace_bytes,
                    &mut executor,
                )
            )?;
        }
        Ok(Prepared { name: "aclnnGroupedMatmulV4", run: grouped.aclnnGroupedMatmulV4, executor, workspace_bytes })
    }

    fn tensor(&mut self, tensor: &VendorTensor) -> Result<Handle> {
        let VendorTensor { buffer, dims, transposed } = tensor;
        let elements = dims.iter().try_fold(1, |elements: usize, &dim| elements.checked_mul(dim));
        if elements.is_none_or(|elements| elements > buffer.len()) || (*transposed && dims.len() < 2) {
            return Err(Error::input(format!("a tensor of {dims:?} does not fit {buffer:?}")));
        }
        let dims: Vec<i64> = dims.iter().map(|&dim| dim as i64).collect();
        let rank = dims.len();
        let swap = |mut values: Vec<i64>| {
            if *transposed {
                values.swap(rank - 2, rank - 1);
            }
            values
        };
        let stored = swap(dims.clone());
        let strides = swap((0..rank).map(|axis| stored[axis + 1..].iter().product()).collect());
        let (data_type, address, rank) = (data_type(buffer.element()), buffer.address() as *mut c_void, rank as u64);
        // SAFETY: the arrays have `rank` items, and the tensor lies inside the buffer.
        let handle = unsafe {
            (self.operators.aclCreateTensor)(
                dims.as_ptr(),
                rank,
                data_type,
                strides.as_ptr(),
                0,
                FORMAT_ND,
                stored.as_ptr(),
                rank,
                address,
            )
        };
        self.tensors.push(created("aclCreateTensor", handle)?);
        Ok(handle)
    }

    fn list(&mut self, tensor: &VendorTensor) -> Result<Handle> {
        let tensor = self.tensor(tensor)?;
        // SAFETY: an array of one live descriptor.
        let list = created("aclCreateTensorList", unsafe { (self.operators.aclCreateTensorList)(&tensor, 1) })?;
        // A list destroys its members.
        self.tensors.pop();
        self.lists.push(list);
        Ok(list)
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        // SAFETY: each descriptor is destroyed once, by the function for its kind.
        unsafe {
            self.tensors
                .iter()
                .for_each(|&tensor| super::warn_on_failure(call!(self.operators, aclDestroyTensor(tensor))));
            self.lists
                .iter()
                .for_each(|&list| super::warn_on_failure(call!(self.operators, aclDestroyTensorList(list))));
        }
    }
}

fn created(call: &str, handle: Handle) -> Result<Handle> {
    if handle == Handle::NULL { Err(Error::environment(format!("{call} gave no descriptor"))) } else { Ok(handle) }
}

/// The `aclDataType`.
fn data_type(element: ElementType) -> i32 {
    match element.format().encoding {
        Encoding::F32 => 0,
        Encoding::F16 => 1,
        Encoding::I8 => 2,
        Encoding::I32 => 3,
        Encoding::I64 => 9,
        Encoding::Bf16 => 27,
        Encoding::I4 => 29,
        Encoding::F8E5M2 => 35,
        Encoding::F8E4M3 => 36,
        Encoding::E8M0 => 37,
        Encoding::F4E2M1 => 40,
    }
}
