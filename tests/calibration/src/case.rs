//! A published time, with a kernel that stands for the one that was timed.

use std::sync::Arc;

use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, Regime, profile};
use gemm_runtime::{Module, Soc};
use gemm_sim::{Estimate, EstimateOptions, Fitted, Launch, Memory, Program};
use serde::Deserialize;

use crate::Result;
use crate::rebuild::Copiers;

/// What a time is good for.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    Time,
    /// Only beside its rivals: its level conflicts with other sources, or includes work that the rebuild lacks.
    Order,
    /// Of a kernel whose instructions were not published. No fit uses it.
    Opaque,
}

#[derive(Clone, Copy, Debug)]
pub enum Metric {
    Task,
    MeanCore,
    LongestCore,
}

#[derive(Clone, Debug)]
pub struct Measurement {
    pub id: String,
    pub family: String,
    pub usage: Use,
    /// The same for kernels that solve one problem on one chip.
    pub contest: Option<String>,
    pub metric: Metric,
    pub us: f64,
    /// Whether it is quick enough to estimate hundreds of times.
    pub suits_fits: bool,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each row")]
pub enum Kernel {
    Product { module: Module, problem: Problem, options: ProfileOptions },
    Copy { program: Program, soc: Soc, blocks: u32, bytes: u64, sizes: Vec<u64>, _copiers: Arc<Copiers> },
}

pub struct Case {
    pub measured: Measurement,
    kernel: Kernel,
}

impl Case {
    pub fn new(measured: Measurement, kernel: Result<Kernel>) -> Result<Self> {
        Ok(Self { kernel: kernel.map_err(|error| format!("{}: {error}", measured.id))?, measured })
    }

    /// The model's figure for what was measured, and for a product its regime.
    pub fn predict(&self, fitted: Fitted) -> Result<(f64, Option<Regime>)> {
        let (estimate, regime) = self.estimate(fitted).map_err(|error| format!("{}: {error}", self.measured.id))?;
        let times = estimate.cores().iter().map(|core| core.running_us());
        let us = match self.measured.metric {
            Metric::MeanCore => times.sum::<f64>() / estimate.cores().len() as f64,
            Metric::LongestCore => times.fold(0.0, f64::max),
            Metric::Task => estimate.total_us(),
        };
        Ok((us, regime))
    }

    fn estimate(&self, fitted: Fitted) -> Result<(Estimate, Option<Regime>)> {
        match &self.kernel {
            Kernel::Product { module, problem, options } => {
                let profile = profile(module, problem, options.fitted(fitted))?;
                Ok((profile.estimate().clone(), Some(profile.regime())))
            }
            Kernel::Copy { program, soc, blocks, bytes, sizes, .. } => {
                let memory = Memory::new()?;
                let matrix = memory.allocate(*bytes)?;
                let slots = [&[matrix.address()], &sizes[..]].concat();
                let launch = Launch::new(program, &memory, *soc, *blocks, &slots);
                Ok((launch.estimate(EstimateOptions::new().fitted(fitted))?, None))
            }
        }
    }
}

/// `groups` has semicolons between its sizes.
pub fn problem([m, n, k]: [u32; 3], groups: &str) -> Result<Problem> {
    let problem = Problem::new(m as usize, n as usize, k as usize);
    if groups.is_empty() {
        return Ok(problem);
    }
    Ok(problem.with_groups(&groups.split(';').map(str::parse).collect::<Result<Vec<_>, _>>()?))
}
