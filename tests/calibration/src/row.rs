//! A published time whose kernel is given by its source's description.

use gemm_runtime::Soc;
use serde::Deserialize;

use crate::Result;
use crate::case::{Measurement, Metric, Use};
use crate::suite;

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

    pub fn measurement(&self) -> Measurement {
        let Self { family, op, out_dtype, b_format, metric, cores, m, n, k, trans_b, .. } = self;
        let problem = format!("{family} {op} {out_dtype} {b_format} {metric} {cores:?} {m} {n} {k:?} {trans_b:?}");
        Measurement {
            id: self.id.clone(),
            family: family.clone(),
            usage: if self.has("matmul_api") { Use::Opaque } else { Use::Time },
            contest: (!self.is_copy()).then_some(problem),
            metric: match metric.as_str() {
                "mean_core_time" => Metric::MeanCore,
                "max_core_time" | "core_time" => Metric::LongestCore,
                _ => Metric::Task,
            },
            us: self.total_us,
            // The longer runs of pto-dsl's sweep over m repeat what the shorter ones show.
            suits_fits: suite::A2.is_quick([*m, *n, k.unwrap_or(1)]) && (family != "pto-dsl" || *m <= 1152),
        }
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
}
