//! The measurements of each architecture.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gemm_runtime::Soc;
use gemm_sim::Calibration;

use crate::case::Case;
use crate::{Result, rebuild, row, specs};

pub struct Suite {
    pub architecture: &'static str,
    /// Where its files are, within this package.
    folder: &'static str,
    /// Rows whose kernels are given by description.
    pub described: &'static str,
    /// Rows whose kernels are given as specs.
    pub seen: &'static str,
    /// More of those, which play no part in the model.
    pub unseen: &'static str,
    /// Larger products are scored, but left out of the fits to keep them quick.
    pub most_multiply_adds: u64,
}

pub const A2: Suite = Suite {
    architecture: "atlas-a2",
    folder: "",
    described: include_str!("../measurements.csv"),
    seen: include_str!("../specs.csv"),
    unseen: include_str!("../unseen.csv"),
    most_multiply_adds: 5000u64.pow(3),
};

pub const A950: Suite = Suite {
    architecture: "ascend-950",
    folder: "ascend-950",
    described: "",
    seen: include_str!("../ascend-950/specs.csv"),
    unseen: include_str!("../ascend-950/unseen.csv"),
    // Its best documented rows are its largest.
    most_multiply_adds: u64::MAX,
};

pub const ALL: [&Suite; 2] = [&A2, &A950];

impl Suite {
    pub fn named(architecture: &str) -> Result<&'static Self> {
        let architecture = Soc::default_for(architecture)?.architecture();
        Ok(ALL.into_iter().find(|suite| suite.architecture == architecture).ok_or("it has no measurements")?)
    }

    pub fn calibration(&self) -> &'static Calibration {
        Soc::default_for(self.architecture).expect("the simulator has it").calibration()
    }

    pub fn seen_cases(&self) -> Result<Vec<Case>> {
        let mut cases = rebuild::cases(&row::read(self.described)?)?;
        cases.extend(specs::cases(&specs::read(self.seen)?, self)?);
        Ok(cases)
    }

    pub fn is_quick(&self, sizes: [u32; 3]) -> bool {
        sizes.map(u64::from).iter().product::<u64>() <= self.most_multiply_adds
    }

    pub fn fits_file(&self) -> PathBuf {
        [env!("CARGO_MANIFEST_DIR"), self.folder, "fits.csv"].iter().collect()
    }

    /// The free parameters of each fit, by the family that it left out.
    pub fn fits(&self) -> Result<BTreeMap<String, Vec<f64>>> {
        Ok(csv::Reader::from_path(self.fits_file())?.into_deserialize().collect::<Result<_, _>>()?)
    }
}
