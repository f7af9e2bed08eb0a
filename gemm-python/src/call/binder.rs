//! Turns what a caller gave into views: in place where the kernel can follow the strides, and otherwise of a copy.

use gemm_codegen::Axis;
use gemm_dsl::Role;
use gemm_dsl::internal::{Extent, Family, Shape};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple, PyType};

use super::given::Given;
use super::{Data, Slot, Slots};
use crate::array::{Array, Detour, Lengths, Place, Reader, numbers};
use crate::error::{bad_type, bad_value};
use crate::fit::{Fit, View, fit, fit_packed, in_items};
use crate::kernel::Kernel;
use crate::list::Members;
use crate::signature::Parameter;
use crate::sizes::{Outline, Side, Sides, Sizes};
use crate::torch::{TorchNpu, address_of};

pub struct Binder<'py> {
    py: Python<'py>,
    kernel: &'py Kernel,
    reader: Reader<'py>,
}

/// A tensor argument that has been read, but not yet held to the launch's sizes.
enum Read<'py> {
    Array(Array<'py>),
    /// The bytes, and the weight's shape in elements.
    Packed(Array<'py>, Lengths),
    List(Bound<'py, Members>),
}

impl<'py> Binder<'py> {
    pub fn new(py: Python<'py>, kernel: &'py Kernel, is_dispatched: bool) -> PyResult<Self> {
        Ok(Self { py, kernel, reader: Reader::new(py, is_dispatched)? })
    }

    pub fn place(&self) -> &Place<'py> {
        self.reader.place()
    }

    pub(super) fn bind(&mut self, given: Given<'py>) -> Result<Slots<'py>, Detour> {
        let signature = &self.kernel.signature;
        let (parameters, operand) =
            (&signature.parameters, |index: usize| given[index].clone().expect("inputs are there"));
        let (a, b) = (self.read(&parameters[0], operand(0))?, self.read(&parameters[1], operand(1))?);
        let groups = match signature.family {
            Family::Grouped(..) if !signature.splits_rows() => {
                let is_list = |parameter: &Parameter| matches!(parameter.argument.role(), Role::Groups(..));
                let index = parameters.iter().position(is_list).expect("it is grouped");
                let Read::Array(list) = self.read(&parameters[index], operand(index))? else {
                    unreachable!("it is plain")
                };
                list.shape.iter().product()
            }
            _ => 1,
        };
        let sizes =
            Sizes::new(signature, &self.outline(&parameters[0], &a)?, &self.outline(&parameters[1], &b)?, groups)?;

        let (like, mut operands, mut slots) = (operand(0), [a, b].into_iter(), Slots::new());
        for (parameter, object) in parameters.iter().zip(given) {
            let slot = match (object, operands.next()) {
                (Some(object), _) if parameter.argument.role() == Role::Scalar => self.scalar(parameter, object)?,
                (Some(object), read) => {
                    let read = read.map_or_else(|| self.read(parameter, object.clone()), Ok)?;
                    let (data, stand_in) = self.hold(parameter, read, sizes.sides(parameter), &sizes)?;
                    Slot { data, object, stand_in, is_new: false }
                }
                (None, _) if parameter.argument.is_list() => self.new_list(parameter, &slots, &sizes, &like)?,
                (None, _) => {
                    let (view, object) = self.new_output(parameter, sizes.sides(parameter), &sizes, &like)?;
                    Slot { data: Data::View(view), object, stand_in: None, is_new: true }
                }
            };
            slots.push(slot);
        }
        Ok(slots)
    }

    /// Calls a function of `_arrays.py` with the parameter's description first.
    fn ask(&self, function: &str, parameter: &Parameter, rest: Vec<Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        let described =
            self.py.import("ascend_gemm._signature")?.call_method1("parameter", (parameter.describe(self.py)?,))?;
        let arguments = PyTuple::new(self.py, [vec![described], rest].concat())?;
        self.py.import("ascend_gemm._arrays")?.call_method1(function, arguments)
    }

    fn scalar(&self, parameter: &Parameter, object: Bound<'py, PyAny>) -> PyResult<Slot<'py>> {
        let name = parameter.name();
        if self.reader.is_tensor(&object) && !object.getattr("is_cpu")?.is_truthy()? {
            return Err(bad_type(format!("`{name}` must be a number, since reading it from a device would wait")));
        }
        let Ok(number) = object.extract::<f32>() else {
            return Err(bad_type(format!("`{name}` must be a number, not {}", object.get_type().name()?)));
        };
        let view = View {
            address: 0,
            shape: Shape::Scalar(
                gemm_runtime::internal::rounded_scalar(parameter.argument.element(), number).unwrap_or(number),
            ),
        };
        Ok(Slot { data: Data::View(view), object, stand_in: None, is_new: false })
    }

    fn read(&mut self, parameter: &'py Parameter, object: Bound<'py, PyAny>) -> Result<Read<'py>, Detour> {
        static PACKED_LIST: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        if !parameter.argument.is_list() {
            return self.read_one(parameter, object);
        }
        if !object.get_type().is(PACKED_LIST.import(self.py, "ascend_gemm._packed", "PackedList")?) {
            return Ok(Read::List(self.read_list(parameter, &object, false)?));
        }
        let members = object.getattr(intern!(self.py, "members"))?.cast_into::<Members>().map_err(PyErr::from)?;
        check_form(parameter, &members.get().form)?;
        let place = members.get().place(self.py);
        // Sharing a tensor with another process moves its memory, and the host has time to look again.
        if matches!(place, Place::Host) {
            return Ok(Read::List(self.read_list(parameter, &object.getattr("tensors")?, false)?));
        }
        self.reader.settle(parameter.name(), place)?;
        Ok(Read::List(members))
    }

    fn read_one(&mut self, parameter: &'py Parameter, mut object: Bound<'py, PyAny>) -> Result<Read<'py>, Detour> {
        static PACKED: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, name, argument) = (self.py, parameter.name(), &parameter.argument);
        let is_packed = object.get_type().is(PACKED.import(py, "ascend_gemm._packed", "Packed")?);
        if !is_packed && !argument.layout().is_fractal() {
            if matches!((argument.role(), self.place()), (Role::Groups(..), Place::Host)) && is_sequence(&object) {
                object = self.ask("group_list", parameter, vec![object])?;
            }
            let array = self.reader.read(name, object)?;
            self.check_plain(parameter, &array)?;
            return Ok(Read::Array(array));
        }
        if !is_packed {
            parameter.check_dtype(&self.reader.read(name, object.clone())?)?;
            object = self.ask("as_packed", parameter, vec![object])?;
        }
        check_form(parameter, &object.getattr(intern!(py, "form"))?.extract::<pyo3::pybacked::PyBackedStr>()?)?;
        let data = self.reader.read(name, object.getattr(intern!(py, "data"))?)?;
        Ok(Read::Packed(data, numbers(&object.getattr(intern!(py, "shape"))?)?))
    }

    pub fn read_list(
        &mut self,
        parameter: &'py Parameter,
        list: &Bound<'py, PyAny>,
        lasting: bool,
    ) -> Result<Bound<'py, Members>, Detour> {
        let name = parameter.name();
        if !is_sequence(list) {
            return Err(
                bad_type(format!("`{name}` must be a list of matrices, not {}", list.get_type().name()?)).into()
            );
        }
        let mut members = Vec::new();
        for (index, object) in list.try_iter()?.enumerate() {
            let read = self.read_one(parameter, object?)?;
            let Outline { stack, rows, columns, .. } = matrix_outline(parameter, &read, 2)?;
            if !stack.is_empty() {
                return Err(bad_value(format!(
                    "tensor {index} of `{name}` has {} axes, but must have 2",
                    stack.len() + 2
                ))
                .into());
            }
            let sides = [rows, columns].map(|length| Side { length, is_spread: false });
            let (view, array, is_copy) = self.view(parameter, read, Sides::from_slice(&sides), &[])?;
            if is_copy && parameter.argument.is_written() {
                return Err(
                    bad_value(format!("tensor {index} of `{name}` must be {}", parameter.argument.layout())).into()
                );
            }
            members.push((view, array));
        }
        if members.is_empty() {
            return Err(bad_value(format!("`{name}` is an empty list")).into());
        }
        Ok(Bound::new(self.py, Members::new(parameter, self.place(), members, lasting)?)?)
    }

    /// A tensor on an NPU can be stored in fractals while its shape and strides look ordinary.
    fn check_plain(&self, parameter: &Parameter, array: &Array) -> PyResult<()> {
        if matches!(self.place(), Place::Host) || array.shape.len() < 2 || array.shape.contains(&0) {
            return Ok(());
        }
        let lasting = parameter.dimensions.axes[0] != Axis::M;
        match TorchNpu::get(self.py)?.special_format(&array.object, lasting)? {
            Some(format) => {
                Err(bad_value(format!("`{}` has the NPU format {format}, but must have ND (2)", parameter.name())))
            }
            None => Ok(()),
        }
    }

    fn outline(&self, parameter: &Parameter, read: &Read) -> PyResult<Outline> {
        let signature = &self.kernel.signature;
        let has_leading_rows = signature.family == Family::Dense || signature.splits_rows();
        match read {
            Read::List(members) => Ok(members.get().outline()),
            _ => matrix_outline(parameter, read, if has_leading_rows && parameter.name() == "a" { 1 } else { 2 }),
        }
    }

    fn hold(
        &mut self,
        parameter: &'py Parameter,
        read: Read<'py>,
        sides: Sides,
        sizes: &Sizes,
    ) -> Result<(Data<'py>, Option<Bound<'py, PyAny>>), Detour> {
        if let Read::List(members) = read {
            return Ok((Data::List(members), None));
        }
        let (view, array, is_copy) = self.view(parameter, read, sides, &sizes.spread)?;
        Ok((Data::View(view), (is_copy || !parameter.argument.is_written()).then_some(array)))
    }

    /// Also gives the array that holds the view, and whether that is a copy.
    fn view(
        &mut self,
        parameter: &'py Parameter,
        read: Read<'py>,
        sides: Sides,
        spread: &[u64],
    ) -> Result<(View, Bound<'py, PyAny>, bool), Detour> {
        let name = parameter.name();
        let array = match read {
            Read::Array(array) => array,
            Read::Packed(data, shape) => {
                return Ok((fit_packed(parameter, &data, &shape, &sides, spread)?, data.object, false));
            }
            Read::List(_) => unreachable!("a list has no one view"),
        };
        if parameter.argument.is_written() && !array.is_writable {
            return Err(bad_value(format!("`{name}` is written, but the array is read-only")).into());
        }
        let lengths = match fit(parameter, &array, sides.clone(), spread)? {
            Fit::InPlace(view) => return Ok((view, array.object, false)),
            Fit::Copy(lengths) => lengths.into_pyobject(self.py)?,
        };
        let copy = self.reader.read(name, self.ask("copy_for_call", parameter, vec![array.object, lengths])?)?;
        match fit(parameter, &copy, sides, spread)? {
            Fit::InPlace(view) => Ok((view, copy.object, true)),
            Fit::Copy(_) => Err(bad_value(format!("the kernel cannot follow the strides of `{name}`")).into()),
        }
    }

    fn new_output(
        &mut self,
        parameter: &'py Parameter,
        sides: Sides,
        sizes: &Sizes,
        like: &Bound<'py, PyAny>,
    ) -> Result<(View, Bound<'py, PyAny>), Detour> {
        let (dtype, is_transposed) = (parameter.dtypes[0], parameter.argument.layout().is_transposed());
        let (shape, strides) = sizes.dense(&in_items(parameter, dtype, &sides), is_transposed);
        let array = match (self.place(), self.reader.torch) {
            (Place::Npu(device, _), Some(torch)) => {
                let object = torch.empty(device, dtype, &shape, is_transposed.then_some(&strides))?;
                Array {
                    address: address_of(&object)?,
                    object,
                    dtype: Some(dtype),
                    shape,
                    strides: Some(strides),
                    is_writable: true,
                }
            }
            _ => {
                let (shape, strides) =
                    (PyTuple::new(self.py, shape)?.into_any(), PyTuple::new(self.py, strides)?.into_any());
                self.reader.read(parameter.name(), self.ask("zeros", parameter, vec![like.clone(), shape, strides])?)?
            }
        };
        let (view, object, _) = self.view(parameter, Read::Array(array), sides, &sizes.spread)?;
        Ok((view, object))
    }

    /// Each product has the rows of its `a` and the columns of its `b`.
    fn new_list(
        &mut self,
        parameter: &'py Parameter,
        slots: &[Slot<'py>],
        sizes: &Sizes,
        like: &Bound<'py, PyAny>,
    ) -> Result<Slot<'py>, Detour> {
        let member = |operand: usize, index: usize| match &slots[operand].data {
            Data::List(members) => members.get().extents.get(index).copied(),
            Data::View(_) => None,
        };
        if self.kernel.signature.splits_rows() && member(0, 0).is_none() {
            return Err(
                bad_type("`out` is missing: only the group list knows how many rows each tensor of `c` has").into()
            );
        }
        let halves = if parameter.dimensions.axes[1] == Axis::HalfN { 2 } else { 1 };
        let mut members = Vec::new();
        for index in 0..sizes.count as usize {
            let rows = member(0, index).map_or(sizes.m, |a: Extent| a.rows);
            let columns =
                member(1, index).filter(|_| !self.kernel.signature.has_two_weights).map_or(sizes.n, |b| b.columns)
                    / halves;
            let sides = [rows, columns].map(|length| Side { length, is_spread: false });
            members.push(self.new_output(parameter, Sides::from_slice(&sides), sizes, like)?);
        }
        let object = PyList::new(self.py, members.iter().map(|(_, tensor)| tensor))?.into_any();
        let members = Bound::new(self.py, Members::new(parameter, self.place(), members, false)?)?;
        Ok(Slot { data: Data::List(members), object, stand_in: None, is_new: true })
    }

    /// For an output that the caller gave.
    pub(super) fn finish_output(&self, parameter: &Parameter, slot: &Slot<'py>) -> PyResult<()> {
        if let Some(copy) = &slot.stand_in {
            return self.ask("copy_back", parameter, vec![copy.clone(), slot.object.clone()]).map(drop);
        }
        let Some(torch) = self.reader.torch else { return Ok(()) };
        let tensors = match &slot.data {
            Data::List(_) => slot.object.try_iter()?.collect::<PyResult<_>>()?,
            Data::View(_) => vec![slot.object.clone()],
        };
        tensors.iter().filter(|tensor| self.reader.is_tensor(tensor)).try_for_each(|tensor| torch.mark_written(tensor))
    }
}

fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

fn check_form(parameter: &Parameter, form: &str) -> PyResult<()> {
    if form == parameter.form {
        return Ok(());
    }
    Err(bad_type(format!("`{}` was packed as {form}, but this kernel takes {}", parameter.name(), parameter.form)))
}

/// `own_axes` is how many of the last axes are not part of the stack.
fn matrix_outline(parameter: &Parameter, read: &Read, own_axes: usize) -> PyResult<Outline> {
    let (mut shape, per_item) = match read {
        Read::Array(array) => (array.shape.clone(), parameter.per_item(parameter.check_dtype(array)?)),
        Read::Packed(_, shape) => (shape.clone(), 1),
        Read::List(_) => unreachable!("a list has an outline of its own"),
    };
    let (rank, is_transposed) = (shape.len(), parameter.argument.layout().is_transposed());
    if rank < own_axes {
        return Err(bad_value(format!("`{}` must be a matrix, but has the shape {shape:?}", parameter.name())));
    }
    if let Some(inner) = rank.checked_sub(1 + usize::from(is_transposed)) {
        shape[inner] = shape[inner].saturating_mul(per_item);
    }
    let (rows, columns) = (if rank > 1 { shape[rank - 2] } else { 1 }, shape[rank - 1]);
    shape.truncate(rank - own_axes);
    Ok(Outline { stack: shape, rows, columns, rounds_k: per_item == 2 && !is_transposed, listed: None })
}
