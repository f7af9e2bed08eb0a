//! Where a numpy array or a torch tensor keeps its items. Nothing here knows what a kernel wants of it.

use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use smallvec::SmallVec;

use crate::error::{bad_type, bad_value};
use crate::process::Kept;
use crate::torch::{Torch, address_of};

pub type Lengths = SmallVec<[u64; 6]>;
pub type Strides = SmallVec<[i64; 6]>;

/// An index into [`DTYPES`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype(u8);

/// The name that PyTorch, numpy and ml_dtypes share, the size in bytes, and DLPack's code.
const DTYPES: [(&str, u8, u8); 11] = [
    ("uint8", 1, 1),
    ("float16", 2, 2),
    ("bfloat16", 2, 4),
    ("float32", 4, 2),
    ("int8", 1, 0),
    ("int32", 4, 0),
    ("int64", 8, 0),
    ("float8_e4m3fn", 1, 10),
    ("float8_e5m2", 1, 12),
    ("float8_e8m0fnu", 1, 14),
    ("float4_e2m1fn_x2", 1, 17),
];

impl Dtype {
    pub const BYTE: Self = Self(0);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..DTYPES.len() as u8).map(Self)
    }

    pub fn of_dlpack(code: u8, bits: u32) -> Option<Self> {
        Self::all().find(|dtype| DTYPES[usize::from(dtype.0)].2 == code && 8 * dtype.bytes() == u64::from(bits))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|dtype| dtype.name() == name)
    }

    pub fn name(self) -> &'static str {
        DTYPES[usize::from(self.0)].0
    }

    pub fn bytes(self) -> u64 {
        DTYPES[usize::from(self.0)].1.into()
    }
}

pub struct Array<'py> {
    /// It keeps the memory alive.
    pub object: Bound<'py, PyAny>,
    pub address: u64,
    /// `None` for one that no kernel takes.
    pub dtype: Option<Dtype>,
    pub shape: Lengths,
    /// In items. `None` if bytes are swapped, or strides are not whole items.
    pub strides: Option<Strides>,
    pub is_writable: bool,
}

/// Where a call's tensors are.
#[derive(Clone)]
pub enum Place<'py> {
    Host,
    /// A `torch.device`, and its index.
    Npu(Bound<'py, PyAny>, u32),
}

/// Why a call does not run here.
pub enum Detour {
    /// PyTorch has to see it, so it goes through the custom op.
    Dispatcher,
    Error(PyErr),
}

impl From<PyErr> for Detour {
    fn from(error: PyErr) -> Self {
        Self::Error(error)
    }
}

/// Reads the arrays of one call, which must all be in one place.
pub struct Reader<'py> {
    pub torch: Option<&'static Torch>,
    /// The place, and the argument that showed it.
    first: Option<(Place<'py>, &'py str)>,
    /// Whether the custom op is the caller.
    is_dispatched: bool,
    is_grad_enabled: bool,
}

impl<'py> Reader<'py> {
    pub fn new(py: Python<'py>, is_dispatched: bool) -> PyResult<Self> {
        let torch = Torch::imported(py)?;
        let is_grad_enabled = torch.map_or(Ok(false), |torch| torch.is_grad_enabled(py))?;
        Ok(Self { torch, first: None, is_dispatched, is_grad_enabled })
    }

    pub fn place(&self) -> &Place<'py> {
        self.first.as_ref().map_or(&Place::Host, |(place, _)| place)
    }

    pub fn is_tensor(&self, object: &Bound<'py, PyAny>) -> bool {
        let is_subclass = |class: &Py<PyType>| object.get_type().is_subclass(class.bind(object.py())).unwrap_or(false);
        self.torch
            .is_some_and(|torch| object.get_type_ptr().cast() == torch.tensor.as_ptr() || is_subclass(&torch.tensor))
    }

    pub fn read(&mut self, name: &'py str, object: Bound<'py, PyAny>) -> Result<Array<'py>, Detour> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        match self.torch {
            Some(torch) if self.is_tensor(&object) => self.read_tensor(torch, name, object),
            _ if object.is_instance(NDARRAY.import(object.py(), "numpy", "ndarray")?)? => {
                self.settle(name, Place::Host)?;
                Ok(read_ndarray(object)?)
            }
            _ => Err(bad_type(format!(
                "`{name}` must be a numpy array or a torch tensor, not {}",
                object.get_type().name()?
            ))
            .into()),
        }
    }

    /// Holds an argument to the place of the others.
    pub fn settle(&mut self, name: &'py str, place: Place<'py>) -> PyResult<()> {
        let describe = |place: &Place| match place {
            Place::Host => "the host".into(),
            Place::Npu(_, index) => format!("npu:{index}"),
        };
        match (&self.first, &place) {
            (None, _) => self.first = Some((place, name)),
            (Some((Place::Host, _)), Place::Host) => {}
            (Some((Place::Npu(_, first), _)), Place::Npu(_, index)) if first == index => {}
            (Some((first, other)), _) => {
                let (here, there) = (describe(&place), describe(first));
                return Err(bad_value(format!("`{name}` is on {here}, but `{other}` is on {there}")));
            }
        }
        Ok(())
    }

    fn read_tensor(&mut self, torch: &Torch, name: &'py str, tensor: Bound<'py, PyAny>) -> Result<Array<'py>, Detour> {
        let py = tensor.py();
        let requires_grad = || tensor.getattr(intern!(py, "requires_grad"))?.is_truthy();
        if !self.is_dispatched && (torch.is_wrapper(&tensor)? || self.is_grad_enabled && requires_grad()?) {
            return Err(Detour::Dispatcher);
        }
        // A lazily negated tensor is not what its memory holds, so it counts as having no strides, and is copied.
        let is_negated = tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()?;
        if let Some((array, index)) =
            torch.exchange.as_ref().filter(|_| !is_negated).and_then(|exchange| exchange.read(&tensor))
        {
            if !matches!(self.place(), Place::Npu(_, known) if *known == index) {
                self.settle(name, Place::Npu(npu_device(name, &tensor, index)?, index))?;
            }
            return Ok(array);
        }
        let device = tensor.getattr(intern!(py, "device"))?;
        if !matches!(self.place(), Place::Npu(known, _) if known.eq(&device)?) {
            let place = match &*device.getattr(intern!(py, "type"))?.extract::<pyo3::pybacked::PyBackedStr>()? {
                "cpu" => Place::Host,
                "npu" => Place::Npu(device.clone(), device.getattr(intern!(py, "index"))?.extract()?),
                "meta" if !self.is_dispatched => return Err(Detour::Dispatcher),
                _ => return Err(misplaced(name, &device).into()),
            };
            self.settle(name, place)?;
        }
        let not_dense = |error: PyErr| bad_type(format!("`{name}` is not a dense tensor: {error}"));
        let address = address_of(&tensor).map_err(not_dense)?;
        let shape: Lengths = numbers(&tensor.getattr(intern!(py, "shape")).map_err(not_dense)?)?;
        if !shape.contains(&0) && address_of(&tensor.call_method0(intern!(py, "untyped_storage"))?)? == 0 {
            return Err(bad_value(format!("`{name}` has no memory")).into());
        }
        let strides = Some(numbers(&tensor.call_method0(intern!(py, "stride"))?)?).filter(|_| !is_negated);
        Ok(Array { address, dtype: torch.dtype_of(&tensor)?, shape, strides, is_writable: true, object: tensor })
    }
}

/// The `torch.device` of a tensor on the extension's device, if that extension is torch_npu.
fn npu_device<'py>(name: &str, tensor: &Bound<'py, PyAny>, index: u32) -> PyResult<Bound<'py, PyAny>> {
    static DEVICES: Kept<u32, Arc<Py<PyAny>>> = Kept::new();
    let device = DEVICES.get(tensor.py(), index, || {
        let device = tensor.getattr("device")?;
        if device.getattr("type")?.eq("npu")? { Ok(Arc::new(device.unbind())) } else { Err(misplaced(name, &device)) }
    })?;
    Ok(device.bind(tensor.py()).clone())
}

fn misplaced(name: &str, device: &Bound<'_, PyAny>) -> PyErr {
    bad_value(format!("`{name}` is on {device}, but must be on the CPU or an NPU"))
}

fn read_ndarray(array: Bound<'_, PyAny>) -> PyResult<Array<'_>> {
    let dtype = array.getattr("dtype")?;
    let size = dtype.getattr("itemsize")?.extract::<i64>()?.max(1);
    let (address, is_read_only): (u64, bool) = array.getattr("__array_interface__")?.get_item("data")?.extract()?;
    let bytes: Strides = numbers(&array.getattr("strides")?)?;
    let is_regular = dtype.getattr("isnative")?.is_truthy()? && bytes.iter().all(|stride| stride % size == 0);
    Ok(Array {
        address,
        dtype: Dtype::named(&dtype.getattr("name")?.extract::<String>()?),
        shape: numbers(&array.getattr("shape")?)?,
        strides: is_regular.then(|| bytes.iter().map(|stride| stride / size).collect()),
        is_writable: !is_read_only,
        object: array,
    })
}

pub fn numbers<T: TryFrom<i64>, C: FromIterator<T>>(tuple: &Bound<'_, PyAny>) -> PyResult<C> {
    let number =
        |item: Borrowed<'_, '_, PyAny>| T::try_from(item.extract()?).map_err(|_| bad_value("a length is negative"));
    tuple.cast::<PyTuple>()?.iter_borrowed().map(number).collect()
}
