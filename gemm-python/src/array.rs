//! Where a numpy array or a torch tensor keeps its items. Nothing here knows what a kernel wants of it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};
use smallvec::SmallVec;

use crate::error::{bad_type, bad_value};
use crate::torch::{Torch, address_of};

pub type Lengths = SmallVec<[u64; 6]>;
pub type Strides = SmallVec<[i64; 6]>;

/// By the name that PyTorch, numpy and ml_dtypes share, with its size in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype(&'static str, u8);

impl Dtype {
    pub const BYTE: Self = Self("uint8", 1);
    pub const ALL: [Self; 11] = [
        Self("float16", 2),
        Self("bfloat16", 2),
        Self("float32", 4),
        Self("int8", 1),
        Self::BYTE,
        Self("int32", 4),
        Self("int64", 8),
        Self("float8_e4m3fn", 1),
        Self("float8_e5m2", 1),
        Self("float8_e8m0fnu", 1),
        Self("float4_e2m1fn_x2", 1),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.0 == name)
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn bytes(self) -> u64 {
        self.1.into()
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
}

impl<'py> Reader<'py> {
    pub fn new(py: Python<'py>, is_dispatched: bool) -> PyResult<Self> {
        Ok(Self { torch: Torch::imported(py)?, first: None, is_dispatched })
    }

    pub fn place(&self) -> &Place<'py> {
        self.first.as_ref().map_or(&Place::Host, |(place, _)| place)
    }

    pub fn is_tensor(&self, object: &Bound<'py, PyAny>) -> bool {
        self.torch.is_some_and(|torch| object.get_type().is_subclass(torch.tensor.bind(object.py())).unwrap_or(false))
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
        if !self.is_dispatched && (torch.is_wrapper(&tensor)? || torch.needs_gradient(&tensor)?) {
            return Err(Detour::Dispatcher);
        }
        let device = tensor.getattr(intern!(py, "device"))?;
        if !matches!(self.place(), Place::Npu(known, _) if known.eq(&device)?) {
            let place = match &*device.getattr(intern!(py, "type"))?.extract::<pyo3::pybacked::PyBackedStr>()? {
                "cpu" => Place::Host,
                "npu" => Place::Npu(device.clone(), device.getattr(intern!(py, "index"))?.extract()?),
                "meta" if !self.is_dispatched => return Err(Detour::Dispatcher),
                _ => return Err(bad_value(format!("`{name}` is on {device}, but must be on the CPU or an NPU")).into()),
            };
            self.settle(name, place)?;
        }
        let address =
            address_of(&tensor).map_err(|error| bad_type(format!("`{name}` is not a dense tensor: {error}")))?;
        let shape: Lengths = numbers(&tensor.getattr(intern!(py, "shape"))?)?;
        if address == 0 && !shape.contains(&0) {
            return Err(bad_value(format!("`{name}` has no memory")).into());
        }
        let strides = Some(numbers(&tensor.call_method0(intern!(py, "stride"))?)?);
        Ok(Array { address, dtype: torch.dtype_of(&tensor)?, shape, strides, is_writable: true, object: tensor })
    }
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
