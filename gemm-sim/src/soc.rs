//! The chips. Each names its core's architecture, and has its own core count, clock, L2 and HBM.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::arch::{A2, A950, Arch};

/// One Ascend chip. Parses from its name, with or without the `Ascend` prefix; the default is the 910B3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Soc {
    name: &'static str,
    arch: &'static Arch,
    cube_cores: u32,
    clock_mhz: u32,
    l2_mib: u32,
    hbm_gb_per_second: u32,
    is_halved: bool,
}

const fn a2(name: &'static str, cube_cores: u32, clock_mhz: u32, l2_mib: u32, hbm_gb_per_second: u32) -> Soc {
    Soc { name, arch: &A2, cube_cores, clock_mhz, l2_mib, hbm_gb_per_second, is_halved: false }
}

/// What was measured on two chips, in GB/s. Those with 192 MiB of L2 are given the first.
const HBM_910B1: u32 = 1490;
const HBM_910B4_1: u32 = 1241;

const DEFAULT: Soc = a2("910B3", 20, 1800, 192, HBM_910B1);

/// `ddr_rate` is the configuration's figure. At 31, 1615 GB/s was measured.
const fn a950(name: &'static str, cube_cores: u32, l2_mib: u32, ddr_rate: u32) -> Soc {
    let clock_mhz = if cube_cores == 36 { 1800 } else { 1650 };
    Soc { name, arch: &A950, cube_cores, clock_mhz, l2_mib, hbm_gb_per_second: 1615 * ddr_rate / 31, is_halved: false }
}

const DEFAULT_950PR: Soc = a950("950PR_9589", 32, 128, 31);
const DEFAULT_950DT: Soc = a950("950DT_9581", 32, 128, 80);

// From CANN 8.1's platform_config files, but for the 910B4-1's clock, which is the one that its profiles report.
// The 910_9363 is newer than that release, and has the 910_9362's figures.
const SOCS: &[Soc] = &[
    a2("910B1", 24, 1850, 192, HBM_910B1),
    a2("910B2", 24, 1800, 192, HBM_910B1),
    a2("910B2C", 24, 1800, 192, HBM_910B1),
    DEFAULT,
    // Huawei's msopmodeling gives it half of each of the 910B4-1's bandwidths.
    Soc { is_halved: true, ..a2("910B4", 20, 1500, 96, HBM_910B4_1 / 2) },
    a2("910B4-1", 20, 1650, 168, HBM_910B4_1),
    a2("910_9362", 20, 1500, 168, HBM_910B4_1),
    a2("910_9363", 20, 1500, 168, HBM_910B4_1),
    a2("910_9372", 20, 1800, 192, HBM_910B1),
    a2("910_9381", 24, 1800, 192, HBM_910B1),
    a2("910_9382", 24, 1800, 192, HBM_910B1),
    a2("910_9391", 24, 1850, 192, HBM_910B1),
    a2("910_9392", 24, 1850, 192, HBM_910B1),
    // From the platform_config files of CANN 9.1's runtime.
    a950("950PR_9579", 28, 128, 31),
    a950("950PR_957b", 28, 112, 27),
    a950("950PR_957c", 28, 112, 27),
    a950("950PR_957d", 28, 96, 23),
    DEFAULT_950PR,
    a950("950PR_958b", 32, 112, 27),
    a950("950PR_9599", 36, 128, 31),
    a950("950DT_9571", 28, 128, 80),
    a950("950DT_9572", 28, 128, 80),
    a950("950DT_9573", 28, 112, 70),
    a950("950DT_9574", 28, 112, 70),
    a950("950DT_9575", 28, 128, 61),
    a950("950DT_9576", 28, 128, 61),
    a950("950DT_9577", 28, 112, 54),
    a950("950DT_9578", 28, 112, 54),
    DEFAULT_950DT,
    a950("950DT_9582", 32, 128, 80),
    a950("950DT_9583", 32, 112, 70),
    a950("950DT_9584", 32, 112, 70),
    a950("950DT_9585", 32, 128, 61),
    a950("950DT_9586", 32, 128, 61),
    a950("950DT_9587", 32, 112, 54),
    a950("950DT_9588", 32, 112, 54),
    a950("950DT_9591", 36, 128, 80),
    a950("950DT_9592", 36, 128, 80),
    a950("950DT_9595", 36, 128, 61),
    a950("950DT_9596", 36, 128, 61),
    a950("950DT_95A1", 36, 128, 80),
    a950("950DT_95A2", 36, 128, 80),
];

impl Soc {
    /// Every chip that is modelled.
    pub fn all() -> &'static [Soc] {
        SOCS
    }

    /// The usual chip of an [architecture](Self::architecture): the 910B3 or the 950PR_9589.
    pub fn default_for(architecture: &str) -> Result<Self, Error> {
        let defaults = [DEFAULT, DEFAULT_950PR];
        defaults.into_iter().find(|soc| soc.architecture() == architecture).ok_or_else(|| {
            let known = defaults.map(|soc| soc.architecture()).join(" and ");
            Error::InvalidArgument(format!("unknown architecture {architecture:?}; the supported ones are {known}"))
        })
    }

    /// The chip that a device reports. A part that is not listed gets the clock and memories of its family's default.
    #[doc(hidden)]
    pub fn of_device(name: &str, cube_cores: u32) -> Result<Self, Error> {
        let short = name.strip_prefix("Ascend").unwrap_or(name);
        let families = [("910B", DEFAULT), ("910_93", DEFAULT), ("950PR_", DEFAULT_950PR), ("950DT_", DEFAULT_950DT)];
        // A bare 910B is a chip of the first generation.
        let family = families.into_iter().find(|(family, _)| short.starts_with(family) && short != *family);
        match (name.parse(), family) {
            (Err(_), Some((_, default))) => Ok(Self { name: short.to_owned().leak(), cube_cores, ..default }),
            (listed, _) => listed,
        }
    }

    /// Its cores' design, as a spec file spells it: `atlas-a2` or `ascend-950`. A kernel is compiled for one of them.
    pub fn architecture(&self) -> &'static str {
        self.arch.name
    }

    /// The name without its `Ascend` prefix, such as `910B3`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The number of cube cores (AIC).
    pub fn cube_cores(&self) -> u32 {
        self.cube_cores
    }

    /// The number of vector cores (AIV): two for each cube core.
    pub fn vector_cores(&self) -> u32 {
        2 * self.cube_cores
    }

    /// The cores' clock in MHz.
    pub fn clock_mhz(&self) -> u32 {
        self.clock_mhz
    }

    /// The capacity of the shared L2 cache in bytes.
    pub fn l2_bytes(&self) -> u64 {
        u64::from(self.l2_mib) << 20
    }

    /// The bandwidth of HBM that the timing model allows, which is one that was measured, not the nominal one.
    pub fn hbm_bytes_per_second(&self) -> f64 {
        f64::from(self.hbm_gb_per_second) * 1e9
    }

    /// The bandwidth of L2 that the timing model allows all cores together.
    pub fn l2_bytes_per_second(&self) -> f64 {
        self.arch.timing.l2_bytes_per_second * if self.is_halved { 0.5 } else { 1.0 }
    }

    /// The peak of all cube cores together, on inputs of this size. `hf32` counts for four-byte inputs.
    pub fn multiply_adds_per_second(&self, element_bytes: usize, hf32: bool) -> f64 {
        self.multiply_adds_per_second_by_bits(element_bytes.saturating_mul(8), hf32)
    }

    /// The same by an input's bits. Types of one width share a rate: 8 is int8, FP8 or MXFP8, and 4 is int4 or MXFP4.
    pub fn multiply_adds_per_second_by_bits(&self, element_bits: usize, hf32: bool) -> f64 {
        let products = self.arch.cube.products.iter();
        let of_size = products.clone().find(|product| product.inputs[0].bits() == element_bits as u64);
        // A size that the cube lacks counts as its widest.
        let product = of_size.or(products.max_by_key(|product| product.inputs[0].bits()));
        product.map_or(0.0, |product| product.rate(hf32)) * f64::from(self.cube_cores * self.clock_mhz) * 1e6
    }

    /// The timing model's parameters for its architecture.
    #[doc(hidden)]
    pub fn calibration(&self) -> &'static crate::Calibration {
        &self.arch.timing.calibration
    }

    /// Whether it has half of its series' memory system.
    pub(crate) fn is_halved(&self) -> bool {
        self.is_halved
    }

    pub(crate) fn arch(&self) -> &'static Arch {
        self.arch
    }
}

impl Default for Soc {
    fn default() -> Self {
        DEFAULT
    }
}

impl fmt::Display for Soc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for Soc {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let upper = name.trim().to_ascii_uppercase();
        let short = upper.strip_prefix("ASCEND").unwrap_or(&upper).trim_start();
        SOCS.iter().find(|soc| soc.name.eq_ignore_ascii_case(short)).copied().ok_or_else(|| {
            let known: Vec<_> = SOCS.iter().map(Soc::name).collect();
            Error::InvalidArgument(format!("unsupported SoC {name:?}; the supported ones are {}", known.join(", ")))
        })
    }
}
