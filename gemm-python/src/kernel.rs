//! A spec or a tuning table, with its module for each device that has run it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use gemm_dsl::internal::Family;
use gemm_dsl::{KernelSpec, Split, TuningTable};
use gemm_runtime::Module;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::Detour;
use crate::call::{self, Binder};
use crate::error::{bad_type, bad_value};
use crate::job;
use crate::list::Members;
use crate::process::{self, Kept, Target};
use crate::signature::Signature;
use crate::tools::{self, Accuracy, Profile, Request};

#[pyclass(frozen, module = "ascend_gemm._native")]
pub struct Kernel {
    pub table: TuningTable,
    pub signature: Signature,
    /// Unlike an address, it is never used again.
    pub identity: u64,
    modules: Kept<Target, Module>,
}

impl Kernel {
    fn new(py: Python<'_>, table: TuningTable) -> PyResult<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (signature, identity) = (Signature::new(py, table.fallback())?, MADE.fetch_add(1, Ordering::Relaxed));
        Ok(Self { table, signature, identity, modules: Kept::new() })
    }

    pub fn spec(&self) -> &KernelSpec {
        self.table.fallback()
    }

    pub fn module(&self, py: Python<'_>, target: Target) -> PyResult<Module> {
        self.modules.get(py, target, || {
            let (device, table) = (process::device(py, target)?, self.table.clone());
            job::run(py, &format!("compiling {}", self.spec().name()), move || device.load_table(&table))
        })
    }
}

#[pymethods]
impl Kernel {
    #[new]
    fn from_toml(py: Python<'_>, text: &str) -> PyResult<Self> {
        Self::new(py, py.detach(|| TuningTable::from_toml(text)).map_err(bad_value)?)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<String> {
        job::run(py, "reading", move || Ok(gemm_cli::read_table(path)?.to_toml()))
    }

    fn to_toml(&self) -> String {
        self.table.to_toml()
    }

    /// The spec without the table's entries.
    fn fallback(&self) -> String {
        self.spec().to_toml()
    }

    #[getter]
    fn name(&self) -> &str {
        self.spec().name()
    }

    #[getter]
    fn arch(&self) -> &'static str {
        self.spec().arch().spelling()
    }

    /// The family, whether `b` has only half of the columns, and the parameters.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<(&'static str, bool, Vec<Bound<'py, PyDict>>)> {
        let family = match self.signature.family {
            Family::Dense => "dense",
            Family::Batched => "batched",
            Family::Grouped(Split::M, _) => "rows",
            Family::Grouped(..) => "depth",
            Family::Independent => "independent",
        };
        let parameters = self.signature.parameters.iter().map(|parameter| parameter.describe(py));
        Ok((family, self.signature.has_two_weights, parameters.collect::<PyResult<_>>()?))
    }

    /// Returns `NotImplemented` if PyTorch's dispatcher has to see the call, and has not.
    fn call<'py>(
        &'py self,
        operands: &Bound<'py, PyTuple>,
        named: &Bound<'py, PyDict>,
        is_dispatched: bool,
    ) -> PyResult<Py<PyAny>> {
        match call::call(self, operands, named, is_dispatched) {
            Ok(results) => Ok(results.unbind()),
            Err(Detour::Dispatcher) => Ok(operands.py().NotImplemented()),
            Err(Detour::Error(error)) => Err(error),
        }
    }

    /// Reads a list of weights once.
    fn members<'py>(&'py self, list: &Bound<'py, PyAny>) -> PyResult<Py<Members>> {
        match Binder::new(list.py(), self, true)?.read_list(&self.signature.parameters[1], list, true) {
            Ok(members) => Ok(members.unbind()),
            Err(Detour::Dispatcher) => Err(bad_type("only tensors that hold data can be packed")),
            Err(Detour::Error(error)) => Err(error),
        }
    }

    /// The text of each kernel that a launch may choose.
    fn units(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let table = self.table.clone();
        job::run(py, "generating", move || {
            Ok(gemm_codegen::generate_table(&table)?.units().iter().map(|unit| unit.text().into()).collect())
        })
    }

    /// The name and text of each file of the exported project.
    fn project(&self, py: Python<'_>) -> PyResult<Vec<(String, String)>> {
        let table = self.table.clone();
        job::run(py, "generating", move || Ok(gemm_codegen::project(&gemm_codegen::generate_table(&table)?)))
    }

    fn check(&self, py: Python<'_>, request: Request) -> PyResult<Accuracy> {
        tools::check(py, &self.table, request)
    }

    fn estimate(&self, py: Python<'_>, request: Request, warm: bool) -> PyResult<Profile> {
        tools::estimate(py, &self.table, request, warm)
    }

    /// The text of the table with an entry for the request's shape.
    fn tune(&self, py: Python<'_>, request: Request, warm: bool, batch_invariant: bool) -> PyResult<String> {
        Ok(tools::tune(py, &self.table, request, warm, batch_invariant)?.to_toml())
    }
}
