//! The tensors of a list argument. `Kernel.pack` keeps one of these, so that a call need not look at each again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use gemm_codegen::Plan;
use gemm_dsl::internal::{Extent, Shape, Value};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::array::Place;
use crate::fit::View;
use crate::signature::Parameter;
use crate::sizes::{Listed, Outline};
use crate::torch::address_of;

/// How many shapes a list remembers the plans of.
const MAX_PLANS: usize = 1024;

#[pyclass(frozen, module = "ascend_gemm._native")]
pub struct Members {
    pub form: String,
    /// The `torch.device` and its index, if they are on an NPU.
    npu: Option<(Py<PyAny>, u32)>,
    /// The arrays, and on an NPU their table.
    _kept: Vec<Py<PyAny>>,
    table: u64,
    pub extents: Vec<Extent>,
    pub spans: Vec<Range<u64>>,
    listed: Listed,
    /// Planning looks at every tensor.
    plans: Mutex<HashMap<Vec<u64>, Plan>>,
}

impl Members {
    /// A list that is `lasting` has a table of its own. Any other shares one with equal lists.
    pub fn new(
        parameter: &Parameter,
        place: &Place,
        members: Vec<(View, Bound<'_, PyAny>)>,
        lasting: bool,
    ) -> PyResult<Self> {
        let extent = |(view, _): &(View, _)| match view.shape {
            Shape::Matrices(extent) => extent,
            _ => unreachable!("a list holds matrices"),
        };
        let extents: Vec<_> = members.iter().map(extent).collect();
        let spans: Vec<_> = members.iter().map(|(view, _)| view.span(parameter)).collect();
        let add = |all: Listed, extent: &Extent| Listed {
            count: all.count + 1,
            rows: all.rows.saturating_add(extent.rows),
            columns: all.columns.saturating_add(extent.columns),
        };
        let (mut kept, mut table, mut npu): (Vec<_>, _, _) =
            (members.into_iter().map(|(_, array)| array.unbind()).collect(), 0, None);
        if let Place::Npu(device, index) = place {
            let words = extents.iter().zip(&spans).flat_map(|(extent, span)| extent.list_entry(span.start));
            let (py, bytes): (_, Vec<_>) = (device.py(), words.flat_map(u64::to_ne_bytes).collect());
            let function = if lasting { "new_table" } else { "shared_table" };
            let tensor = py.import("ascend_gemm._npu")?.call_method1(function, (PyBytes::new(py, &bytes), device))?;
            (table, npu) = (address_of(&tensor)?, Some((device.clone().unbind(), *index)));
            kept.push(tensor.unbind());
        }
        let (form, listed) = (parameter.form.clone(), extents.iter().fold(Listed::default(), add));
        Ok(Self { form, npu, _kept: kept, table, extents, spans, listed, plans: Mutex::default() })
    }

    pub fn place<'py>(&self, py: Python<'py>) -> Place<'py> {
        self.npu.as_ref().map_or(Place::Host, |(device, index)| Place::Npu(device.bind(py).clone(), *index))
    }

    pub fn outline(&self) -> Outline {
        Outline::of_list(self.extents.first(), self.listed)
    }

    pub fn value(&self) -> Value<'_> {
        Value { owner: None, address: self.table, shape: Shape::List(&self.extents) }
    }

    /// The plan that was made for the same `shapes`, or else a new one. Its addresses may be an earlier call's.
    pub fn plan(&self, shapes: &[u64], make: impl FnOnce() -> PyResult<Plan>) -> PyResult<Plan> {
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plans.get(shapes) {
            return Ok(plan.clone());
        }
        if plans.len() == MAX_PLANS {
            plans.clear();
        }
        Ok(plans.entry(shapes.to_vec()).insert_entry(make()?).get().clone())
    }
}
