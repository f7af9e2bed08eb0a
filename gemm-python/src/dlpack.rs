//! DLPack's C exchange interface, which PyTorch has from 2.10. One call of it replaces eight Python attributes.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::slice;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::array::{Array, Dtype};

/// `kDLExtDev`: the one device that an extension such as torch_npu may add.
const EXTENSION_DEVICE: i32 = 12;

type Describe = unsafe extern "C" fn(tensor: *mut pyo3::ffi::PyObject, described: *mut Tensor) -> c_int;

/// The start of `DLPackExchangeAPI`, in its first major version.
#[repr(C)]
struct Table {
    version: [u32; 2],
    _older_and_owning: [*const c_void; 4],
    describe: Option<Describe>,
}

/// `DLTensor`.
#[repr(C)]
struct Tensor {
    data: u64,
    device_type: i32,
    device_index: u32,
    rank: u32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const u64,
    strides: *const i64,
    byte_offset: u64,
}

pub struct Exchange(Describe);

impl Exchange {
    pub fn of(class: &Bound<'_, PyAny>) -> Option<Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?.cast_into::<PyCapsule>().ok()?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?.cast::<Table>().as_ptr();
        // SAFETY: a capsule of this name holds a static table, whose version comes first in every version.
        unsafe { if (*table).version[0] == 1 { (*table).describe.map(Self) } else { None } }
    }

    /// A tensor of the extension's device, and that device's index. `None` for any other, or one that DLPack has no form for.
    pub fn read<'py>(&self, tensor: &Bound<'py, PyAny>) -> Option<(Array<'py>, u32)> {
        let mut described = MaybeUninit::<Tensor>::zeroed();
        // SAFETY: the function checks the object's type. What it fills in lasts until Python code runs again.
        unsafe {
            if (self.0)(tensor.as_ptr(), described.as_mut_ptr()) != 0 {
                drop(PyErr::take(tensor.py()));
                return None;
            }
            let found = described.assume_init_ref();
            if found.device_type != EXTENSION_DEVICE
                || found.data == 0
                || found.shape.is_null()
                || found.strides.is_null()
            {
                return None;
            }
            let array = Array {
                object: tensor.clone(),
                address: found.data + found.byte_offset,
                dtype: Dtype::of_dlpack(found.code, u32::from(found.bits) * u32::from(found.lanes)),
                shape: slice::from_raw_parts(found.shape, found.rank as usize).into(),
                strides: Some(slice::from_raw_parts(found.strides, found.rank as usize).into()),
                is_writable: true,
            };
            Some((array, found.device_index))
        }
    }
}
