//! A spec's arguments as Python callers see them.

use gemm_codegen::Dimensions;
use gemm_dsl::internal::Family;
use gemm_dsl::{Argument, ElementType, KernelSpec, Role};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::{Array, Dtype};
use crate::error::{bad_type, raised};

pub struct Signature {
    pub family: Family,
    /// Whether `b` has only half of the columns.
    pub has_two_weights: bool,
    /// In the spec's order, which starts with a, b and c.
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub argument: Argument,
    pub dimensions: Dimensions,
    pub key: Py<PyString>,
    /// Its type and layout, which a packed weight must match.
    pub form: String,
    /// The first is that of a new output.
    pub dtypes: Vec<Dtype>,
}

impl Signature {
    pub fn new(py: Python<'_>, spec: &KernelSpec) -> PyResult<Self> {
        let family = spec.design().map_err(raised)?.family;
        let parameter = |argument: &Argument| Parameter {
            argument: *argument,
            dimensions: Dimensions::of(spec, family, argument),
            key: PyString::intern(py, argument.name()).unbind(),
            form: format!("{} {}", argument.element(), argument.layout()),
            dtypes: dtypes(argument.element()),
        };
        Ok(Self {
            family,
            has_two_weights: spec.has_two_weights(),
            parameters: spec.arguments().iter().map(parameter).collect(),
        })
    }

    /// Whether the groups share out the rows, and so may leave some unwritten.
    pub fn splits_rows(&self) -> bool {
        matches!(self.family, Family::Grouped(gemm_dsl::Split::M, _))
    }

    pub fn names(&self) -> String {
        let inputs = self.parameters.iter().filter(|parameter| !parameter.is_made());
        inputs.map(Parameter::name).collect::<Vec<_>>().join(", ")
    }
}

fn dtypes(element: ElementType) -> Vec<Dtype> {
    let own = element.format().torch;
    let names: &[&str] = match element {
        // The vendor's operators keep eight in an int32.
        _ if element.is_nibble() => &["uint8", "int8", "int32", own],
        ElementType::E8M0 => &[own, "uint8"],
        _ => &[own],
    };
    names.iter().copied().filter_map(Dtype::named).collect()
}

impl Parameter {
    pub fn name(&self) -> &str {
        self.argument.name()
    }

    /// Whether it is an output that the caller need not give.
    pub fn is_made(&self) -> bool {
        self.argument.is_written() && self.argument.role() != Role::InOut
    }

    /// The array's dtype, if it is one of this argument's.
    pub fn check_dtype(&self, array: &Array) -> PyResult<Dtype> {
        if let Some(dtype) = array.dtype.filter(|dtype| self.dtypes.contains(dtype)) {
            return Ok(dtype);
        }
        let (name, given) = (self.name(), array.object.getattr("dtype")?);
        let how = if self.argument.element().is_nibble() { ", with two 4-bit values to a byte" } else { "" };
        Err(bad_type(format!("`{name}` is {given}, but must be {}{how}", self.dtypes[0].name())))
    }

    /// How many elements one item of an array holds.
    pub fn per_item(&self, dtype: Dtype) -> u64 {
        if self.argument.element().is_nibble() { 2 * dtype.bytes() } else { 1 }
    }

    /// The fields of `_signature.Parameter`.
    pub fn describe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (Self { argument, dimensions, .. }, fields) = (self, PyDict::new(py));
        let axes: Vec<_> = dimensions.axes.iter().map(|axis| axis.name()).collect();
        let blocks = dimensions.block.unwrap_or([1, 1]);
        fields.set_item("name", self.name())?;
        fields.set_item("form", &self.form)?;
        fields.set_item("dtypes", self.dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>())?;
        fields.set_item("axes", axes.into_iter().zip(blocks).collect::<Vec<_>>())?;
        let flags = [
            ("is_stacked", dimensions.is_stacked),
            ("is_list", argument.is_list()),
            ("is_written", argument.is_written()),
            ("is_made", self.is_made()),
            ("is_weight", argument.is_weight()),
            ("is_groups", matches!(argument.role(), Role::Groups(..))),
            ("is_transposed", argument.layout().is_transposed()),
            ("is_fractal", argument.layout().is_fractal()),
            ("is_nibbles", argument.element().is_nibble()),
        ];
        flags.into_iter().try_for_each(|(name, flag)| fields.set_item(name, flag)).map(|()| fields)
    }
}
