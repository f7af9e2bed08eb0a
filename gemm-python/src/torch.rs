//! What a call needs of PyTorch, looked up once, since each look-up would cost more than its use.

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};

use crate::array::{Array, Dtype};
use crate::dlpack::Exchange;

/// NCHW, NHWC, ND and NCDHW.
const PLAIN_FORMATS: [i64; 4] = [0, 1, 2, 30];

const FRACTAL_NZ: i64 = 29;

pub struct Torch {
    pub tensor: Py<PyType>,
    pub exchange: Option<Exchange>,
    parameter: Py<PyType>,
    /// The `__torch_dispatch__` of tensors that hold their own data.
    plain_dispatch: Py<PyAny>,
    is_grad_enabled: Py<PyAny>,
    empty: Py<PyAny>,
    empty_strided: Py<PyAny>,
    increment_version: Py<PyAny>,
    dtypes: Vec<(Dtype, Py<PyAny>)>,
}

/// The same of `torch_npu`.
pub struct TorchNpu {
    format_of: Py<PyAny>,
    is_capturing: Py<PyAny>,
    raw_stream: Py<PyAny>,
}

impl Torch {
    /// `None` while the program has not imported it.
    pub fn imported(py: Python<'_>) -> PyResult<Option<&'static Self>> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        if TORCH.get(py).is_none() && !py.import("sys")?.getattr("modules")?.contains("torch")? {
            return Ok(None);
        }
        TORCH.get_or_try_init(py, || Self::look_up(&py.import("torch")?)).map(Some)
    }

    fn look_up(torch: &Bound<'_, PyModule>) -> PyResult<Self> {
        let tensor = torch.getattr("Tensor")?.cast_into::<PyType>()?;
        let dtype = |dtype: Dtype| Some((dtype, torch.getattr(dtype.name()).ok()?.unbind()));
        Ok(Self {
            exchange: Exchange::of(&tensor),
            plain_dispatch: tensor.getattr("__torch_dispatch__")?.unbind(),
            tensor: tensor.unbind(),
            parameter: torch.getattr("nn")?.getattr("Parameter")?.cast_into::<PyType>()?.unbind(),
            is_grad_enabled: torch.getattr("is_grad_enabled")?.unbind(),
            empty: torch.getattr("empty")?.unbind(),
            empty_strided: torch.getattr("empty_strided")?.unbind(),
            increment_version: torch.getattr("autograd")?.getattr("graph")?.getattr("increment_version")?.unbind(),
            dtypes: Dtype::all().filter_map(dtype).collect(),
        })
    }

    pub fn dtype_of(&self, tensor: &Bound<'_, PyAny>) -> PyResult<Option<Dtype>> {
        let dtype = tensor.getattr(intern!(tensor.py(), "dtype"))?;
        Ok(self.dtypes.iter().find(|(_, known)| known.is(&dtype)).map(|(dtype, _)| *dtype))
    }

    /// Whether a tensor's memory is not its own to give, as a fake one's or a distributed one's is not.
    pub fn is_wrapper(&self, tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
        let class = tensor.get_type();
        if class.is(&self.tensor) || class.is(&self.parameter) {
            return Ok(false);
        }
        Ok(!class.getattr(intern!(tensor.py(), "__torch_dispatch__"))?.is(&self.plain_dispatch))
    }

    pub fn is_grad_enabled(&self, py: Python<'_>) -> PyResult<bool> {
        self.is_grad_enabled.call0(py)?.is_truthy(py)
    }

    /// Lets autograd notice that a tensor which it saved has changed.
    pub fn mark_written(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        self.increment_version.call1(tensor.py(), (tensor,)).map(drop)
    }

    /// Row-major, which is quicker, unless there are `strides`.
    pub fn empty<'py>(
        &self,
        device: &Bound<'py, PyAny>,
        dtype: Dtype,
        shape: &[u64],
        strides: Option<&[i64]>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, options) = (device.py(), PyDict::new(device.py()));
        match self.dtypes.iter().find(|(known, _)| *known == dtype) {
            Some((_, dtype)) => options.set_item(intern!(py, "dtype"), dtype)?,
            None => return Err(crate::error::bad_type(format!("this PyTorch has no {}", dtype.name()))),
        }
        options.set_item(intern!(py, "device"), device)?;
        let lengths = PyTuple::new(py, shape)?;
        match strides {
            Some(strides) => self.empty_strided.bind(py).call((lengths, PyTuple::new(py, strides)?), Some(&options)),
            None if shape.is_empty() => self.empty.bind(py).call((lengths,), Some(&options)),
            None => self.empty.bind(py).call(lengths, Some(&options)),
        }
    }
}

impl TorchNpu {
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static TORCH_NPU: PyOnceLock<TorchNpu> = PyOnceLock::new();
        TORCH_NPU.get_or_try_init(py, || {
            let module = py.import("ascend_gemm._npu")?;
            Ok(Self {
                format_of: module.getattr("format_of")?.unbind(),
                is_capturing: module.getattr("is_capturing")?.unbind(),
                raw_stream: module.getattr("raw_stream")?.unbind(),
            })
        })
    }

    /// The tensor's format, if its elements do not lie as its strides say.
    ///
    /// Asking costs as much as a launch. A format belongs to the storage, and a cast makes a new one, so the storage of a
    /// `lasting` tensor is marked, and asked about once.
    pub fn special_format(&self, tensor: &Bound<'_, PyAny>, lasting: bool) -> PyResult<Option<i64>> {
        let (py, mark) = (tensor.py(), intern!(tensor.py(), "_ascend_gemm_is_plain"));
        let storage = lasting.then(|| tensor.call_method0(intern!(py, "untyped_storage"))).transpose()?;
        if storage.as_ref().map_or(Ok(false), |storage| storage.hasattr(mark))? {
            return Ok(None);
        }
        let format = self.format_of.call1(py, (tensor,))?.extract(py)?;
        if !PLAIN_FORMATS.contains(&format) {
            return Ok(Some(format));
        }
        storage.map_or(Ok(()), |storage| storage.setattr(mark, true)).map(|()| None)
    }

    /// The size of the storage that an array starts, if that is FRACTAL_NZ. Its format is marked as a plain one is.
    pub fn fractal_bytes(array: &Array) -> PyResult<Option<u64>> {
        let (tensor, py) = (&array.object, array.object.py());
        let Some(storage) = tensor.getattr_opt(intern!(py, "untyped_storage"))? else { return Ok(None) };
        let (storage, mark) = (storage.call0()?, intern!(py, "_ascend_gemm_is_fractal"));
        if !storage.hasattr(mark)? {
            if tensor.getattr("is_cpu")?.is_truthy()?
                || Self::get(py)?.special_format(tensor, false)? != Some(FRACTAL_NZ)
            {
                return Ok(None);
            }
            storage.setattr(mark, true)?;
        }
        let bytes = || storage.call_method0(intern!(py, "nbytes"))?.extract();
        (address_of(&storage)? == array.address).then(bytes).transpose()
    }

    pub fn is_capturing(&self, py: Python<'_>) -> PyResult<bool> {
        self.is_capturing.call0(py)?.is_truthy(py)
    }

    /// The handle of the device's current stream, once the task queue has been drained into it.
    pub fn drained_stream(&self, py: Python<'_>, index: u32) -> PyResult<usize> {
        let handle = self.raw_stream.call1(py, (index,))?.extract::<Option<usize>>(py)?.filter(|&handle| handle != 0);
        handle
            .ok_or_else(|| PyRuntimeError::new_err("torch_npu gave no stream; one of its earlier operators has failed"))
    }
}

pub fn address_of(tensor: &Bound<'_, PyAny>) -> PyResult<u64> {
    tensor.call_method0(intern!(tensor.py(), "data_ptr"))?.extract::<i64>().map(i64::cast_unsigned)
}
