//! One published measurement.

use gemm_runtime::Soc;
use serde::Deserialize;

use crate::Result;

/// A line of `measurements.csv`, whose README explains the columns.
#[derive(Clone, Debug, Deserialize)]
pub struct Row {
    pub id: String,
    pub family: String,
    soc: String,
    pub cores: Option<u32>,
    pub op: String,
    pub dtype: String,
    pub out_dtype: String,
    pub m: u32,
    pub n: u32,
    pub k: Option<u32>,
    pub trans_b: Option<u8>,
    pub b_format: String,
    pub groups: String,
    pub core_m: Option<u32>,
    pub core_n: Option<u32>,
    pub l1_m: Option<u32>,
    pub l1_n: Option<u32>,
    pub l1_ka: Option<u32>,
    pub l1_kb: Option<u32>,
    pub l0_m: Option<u32>,
    pub l0_n: Option<u32>,
    pub l0_k: Option<u32>,
    pub swizzle: String,
    features: String,
    pub total_us: f64,
    pub metric: String,
}

pub fn read(text: &str) -> Result<Vec<Row>> {
    Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?)
}

impl Row {
    pub fn has(&self, feature: &str) -> bool {
        self.features.split(';').any(|each| each == feature)
    }

    /// Huawei's Matmul API issues instructions that were not published.
    pub fn is_known(&self) -> bool {
        !self.has("matmul_api")
    }

    /// The longest runs of one sweep over m are scored, but left out of the fits to keep them quick.
    pub fn repeats_a_smaller_row(&self) -> bool {
        self.family == "pto-dsl" && self.m > 1152
    }

    pub fn is_copy(&self) -> bool {
        self.op.starts_with("copy")
    }

    /// Where the source names only a series, the 1800 MHz chip with that many cores.
    pub fn soc(&self) -> Result<Soc> {
        let name = match (self.soc.as_str(), self.cores) {
            ("A3", _) => "910_9382",
            ("A2/A3", Some(24)) => "910B2",
            ("A2/A3", _) => "910B3",
            (name, _) => name,
        };
        Ok(name.parse()?)
    }

    /// Whether both rows compute the same thing on the same cores, so that only their kernels differ.
    pub fn is_rival_of(&self, other: &Self) -> bool {
        let problem = |row: &'_ Self| (row.cores, row.m, row.n, row.k, row.trans_b);
        fn labels(row: &Row) -> [&str; 5] {
            [&row.family, &row.op, &row.out_dtype, &row.b_format, &row.metric]
        }
        !self.is_copy() && problem(self) == problem(other) && labels(self) == labels(other)
    }
}
