//! Checking, estimating and tuning.

use gemm_dsl::{KernelSpec, TuningTable};
use gemm_runtime::check::Problem;
use gemm_runtime::internal::{batch_invariant_table, check_arch, default_soc};
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::tune::TuneOptions;
use gemm_runtime::{Device, DeviceName, LaunchOptions, Module};
use pyo3::prelude::*;

use crate::error::{bad_value, raised};
use crate::job;
use crate::process::{self, Target, parse_soc};

/// A problem, and where to take it.
#[derive(FromPyObject)]
pub struct Request {
    m: usize,
    n: usize,
    k: usize,
    groups: Option<Vec<u64>>,
    batch: Option<usize>,
    device: Option<String>,
    soc: Option<String>,
}

impl Request {
    fn problem(&self) -> Problem {
        let problem = self.batch.into_iter().fold(Problem::new(self.m, self.n, self.k), Problem::with_batch);
        self.groups.iter().fold(problem, |problem, sizes| problem.with_groups(sizes))
    }

    fn device(&self, py: Python<'_>, spec: &KernelSpec) -> PyResult<Device> {
        let (usual, soc) = (default_soc(spec.arch()), self.soc.as_deref().map(parse_soc).transpose()?);
        if let Some(soc) = soc {
            check_arch(spec, soc, "soc", format_args!("give a chip such as {usual}")).map_err(raised)?;
        }
        let name = self.device.as_deref().map_or_else(DeviceName::from_env, str::parse).map_err(raised)?;
        let target = if let DeviceName::Npu(index) = name {
            Target::Npu(index)
        } else {
            Target::Simulator(soc.unwrap_or(usual))
        };
        let device = process::device(py, target)?;
        match soc {
            Some(soc) if soc != device.soc() => {
                Err(bad_value(format!("soc is {soc}, but {name} is a {}", device.soc())))
            }
            _ => Ok(device),
        }
    }
}

/// How near a kernel came to the reference. It passed, or there would be none of these.
#[pyclass(frozen, module = "ascend_gemm")]
pub struct Accuracy(gemm_runtime::check::Accuracy);

#[pymethods]
impl Accuracy {
    /// The number of elements that were compared.
    #[getter]
    fn compared(&self) -> u64 {
        self.0.compared()
    }

    /// The largest difference from the reference.
    #[getter]
    fn largest_error(&self) -> f64 {
        self.0.largest_error()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

pub fn check(py: Python<'_>, table: &TuningTable, request: Request) -> PyResult<Accuracy> {
    let problem = request.problem();
    let (spec, device) = (*table.spec_for(problem.shape()), request.device(py, table.fallback())?);
    job::run(py, &format!("checking {problem}"), move || {
        gemm_runtime::check::check(&device.stream()?, &device.load(&spec)?, &problem, LaunchOptions::new())
            .map(Accuracy)
    })
}

/// The estimated course of one launch. It prints as a report, and a notebook shows its timeline.
#[pyclass(frozen, module = "ascend_gemm")]
pub struct Profile {
    found: gemm_runtime::profile::Profile,
    /// A timeline can be large, so it is only made when it is drawn.
    launch: (Module, Problem, ProfileOptions),
}

#[pymethods]
impl Profile {
    /// The estimated time on the device in microseconds, launch included.
    #[getter]
    fn estimated_us(&self) -> f64 {
        self.found.estimated_us()
    }

    /// The time that no kernel can beat.
    #[getter]
    fn lower_bound_us(&self) -> f64 {
        self.found.bound().us()
    }

    /// The estimated share of the chip's cube peak.
    #[getter]
    fn peak_share(&self) -> f64 {
        self.found.peak_share()
    }

    /// What limits the launch, in a word or two.
    #[getter]
    fn bottleneck(&self) -> &'static str {
        self.found.bottleneck().name()
    }

    /// What to try.
    #[getter]
    fn advice(&self) -> String {
        self.found.advice().to_string()
    }

    /// The timeline as a picture.
    fn svg(&self, py: Python<'_>) -> PyResult<String> {
        let (module, problem, options) = self.launch.clone();
        let found = job::run(py, "drawing", move || profile(&module, &problem, options.timeline(true)))?;
        let mut picture = Vec::new();
        py.detach(|| found.write_svg(&mut picture))?;
        Ok(String::from_utf8(picture)?)
    }

    fn _repr_svg_(&self, py: Python<'_>) -> PyResult<String> {
        self.svg(py)
    }

    fn __repr__(&self) -> String {
        self.found.to_string()
    }
}

pub fn estimate(py: Python<'_>, table: &TuningTable, request: Request, warm: bool) -> PyResult<Profile> {
    let (problem, options) = (request.problem(), ProfileOptions::new().warm(warm));
    let (spec, device) = (*table.spec_for(problem.shape()), request.device(py, table.fallback())?);
    job::run(py, &format!("estimating {problem}"), move || {
        let module = device.load(&spec)?;
        Ok(Profile { found: profile(&module, &problem, options)?, launch: (module, problem, options) })
    })
}

pub fn tune(
    py: Python<'_>,
    table: &TuningTable,
    request: Request,
    warm: bool,
    batch_invariant: bool,
) -> PyResult<TuningTable> {
    let (problem, device) = (request.problem(), request.device(py, table.fallback())?);
    let table = if batch_invariant { batch_invariant_table(table).map_err(raised)? } else { table.clone() };
    job::run(py, &format!("tuning {problem}"), move || {
        let options = TuneOptions::new().warm(warm).batch_invariant(batch_invariant);
        let tuned = gemm_runtime::tune::tune(&device, table.spec_for(problem.shape()), &problem, options)?;
        Ok(table.with_entry(problem.shape(), *tuned.best().spec())?)
    })
}
