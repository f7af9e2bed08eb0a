//! Published times whose kernels are given as spec files.

use gemm_dsl::KernelSpec;
use gemm_runtime::profile::ProfileOptions;
use gemm_runtime::{Device, SimulatorOptions};
use rayon::prelude::*;
use serde::Deserialize;

use crate::Result;
use crate::case::{self, Case, Kernel, Measurement, Metric, Use};
use crate::edits::Edits;
use crate::suite::Suite;

/// A line of either file. The README explains the columns.
#[derive(Deserialize)]
pub struct Row {
    pub id: String,
    family: String,
    r#use: Use,
    pair: Option<String>,
    soc: String,
    m: u32,
    n: u32,
    k: u32,
    groups: String,
    blocks: Option<u32>,
    warm: bool,
    spec: String,
    total_us: f64,
    core_m: Option<u32>,
    core_n: Option<u32>,
    scale_span: Option<u32>,
}

impl Row {
    fn spec(&self) -> Result<KernelSpec> {
        Ok(KernelSpec::from_toml(&self.spec.replace("\\n", "\n"))?)
    }

    fn edits(&self) -> Edits {
        Edits { block: self.core_m.zip(self.core_n), scale_span: self.scale_span }
    }

    fn kernel(&self) -> Result<Kernel> {
        let device = Device::simulator_with(SimulatorOptions::new().soc(self.soc.parse()?))?;
        let spec = self.spec()?;
        Ok(Kernel::Product {
            module: device.load_with(&spec, &self.edits().apply(&spec)?)?,
            problem: case::problem([self.m, self.n, self.k], &self.groups)?,
            options: ProfileOptions::new().blocks(self.blocks).warm(self.warm),
        })
    }

    fn case(&self, suite: &Suite) -> Result<Case> {
        let measured = Measurement {
            id: self.id.clone(),
            family: self.family.clone(),
            usage: self.r#use,
            contest: self.pair.clone(),
            metric: Metric::Task,
            us: self.total_us,
            suits_fits: suite.is_quick([self.m, self.n, self.k]),
        };
        Case::new(measured, self.kernel())
    }
}

pub fn read(text: &str) -> Result<Vec<Row>> {
    Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

pub fn cases(rows: &[Row], suite: &Suite) -> Result<Vec<Case>> {
    rows.par_iter().map(|row| row.case(suite)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{A2, A950};

    #[test]
    fn every_row_describes_a_valid_kernel_and_no_family_is_in_both_files() {
        for (suite, counts) in [(A2, (118, 32)), (A950, (55, 31))] {
            let (seen, unseen) = (read(suite.seen).unwrap(), read(suite.unseen).unwrap());
            assert_eq!((seen.len(), unseen.len()), counts);
            assert!(unseen.iter().all(|row| seen.iter().all(|other| other.family != row.family)));
            for row in seen.iter().chain(&unseen) {
                let text = row.spec().and_then(|spec| row.edits().text(&spec));
                text.unwrap_or_else(|error| panic!("{}: {error}", row.id));
            }
        }
    }
}
