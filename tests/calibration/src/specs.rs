//! Published times whose kernels are given as spec files.

use gemm_dsl::KernelSpec;
use gemm_runtime::profile::ProfileOptions;
use gemm_runtime::{Device, SimulatorOptions};
use rayon::prelude::*;
use serde::Deserialize;

use crate::Result;
use crate::case::{self, Case, Kernel, Measurement, Metric, Use};

pub const SEEN: &str = include_str!("../specs.csv");
/// These play no part in the model.
pub const UNSEEN: &str = include_str!("../unseen.csv");

/// A line of either file. The README explains the columns.
#[derive(Deserialize)]
struct Row {
    id: String,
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
}

impl Row {
    fn spec(&self) -> Result<KernelSpec> {
        Ok(KernelSpec::from_toml(&self.spec.replace("\\n", "\n"))?)
    }

    fn kernel(&self) -> Result<Kernel> {
        let device = Device::simulator_with(SimulatorOptions::new().soc(self.soc.parse()?))?;
        Ok(Kernel::Product {
            module: device.load(&self.spec()?)?,
            problem: case::problem([self.m, self.n, self.k], &self.groups)?,
            options: ProfileOptions::new().blocks(self.blocks).warm(self.warm),
        })
    }

    fn into_case(self) -> Result<Case> {
        let kernel = self.kernel();
        let Self { id, family, r#use: usage, pair: contest, total_us: us, m, n, k, .. } = self;
        let suits_fits = case::is_quick([m, n, k]);
        Case::new(Measurement { id, family, usage, contest, metric: Metric::Task, us, suits_fits }, kernel)
    }
}

fn read(text: &str) -> Result<Vec<Row>> {
    Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

pub fn cases(text: &str) -> Result<Vec<Case>> {
    read(text)?.into_par_iter().map(Row::into_case).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_describes_a_valid_kernel_and_no_family_is_in_both_files() {
        let (seen, unseen) = (read(SEEN).unwrap(), read(UNSEEN).unwrap());
        assert_eq!((seen.len(), unseen.len()), (118, 32));
        assert!(unseen.iter().all(|row| seen.iter().all(|other| other.family != row.family)));
        for row in seen.iter().chain(&unseen) {
            let spec = row.spec().unwrap_or_else(|error| panic!("{}: {error}", row.id));
            assert!(gemm_codegen::generate(&spec).is_ok(), "{}", row.id);
        }
    }
}
