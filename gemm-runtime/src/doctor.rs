//! What this machine offers, item by item. Each is looked for in the way that a launch would.

use std::fs;
use std::path::Path;

use crate::cache::Cache;
use crate::cann::{Bisheng, Toolkit};
use crate::{Device, DeviceName, Error, Result, ascend};

const DRIVER_VERSION_FILE: &str = "/usr/local/Ascend/driver/version.info";

/// One thing that was looked for.
#[derive(Debug)]
pub struct Finding {
    /// Its name.
    pub item: String,
    /// Which devices cannot work without it.
    pub needed: Needed,
    /// What was found, or what is wrong and what to do.
    pub outcome: Result<String>,
}

/// Which devices need an item.
#[derive(Clone, Copy, Debug)]
pub enum Needed {
    /// None: it only helps.
    Never,
    /// Every NPU.
    ByNpus,
    /// One device.
    By(DeviceName),
}

impl Needed {
    /// Whether `device` is among them.
    pub fn by(self, device: DeviceName) -> bool {
        match self {
            Self::Never => false,
            Self::ByNpus => device != DeviceName::Simulator,
            Self::By(name) => name == device,
        }
    }
}

/// Looks for everything, and opens each NPU.
pub fn diagnose() -> Vec<Finding> {
    let finding = |item: &str, needed, outcome| Finding { item: item.into(), needed, outcome };
    let host_compiler = gemm_sim::Compiler::find().map(|compiler| compiler.identity().to_owned());
    let cache = Cache::from_env().probe().map(|root| root.display().to_string()).map_err(|error| {
        Error::environment(format!("{error}. Kernels will be compiled anew each time; set ASCEND_GEMM_CACHE"))
    });
    let toolkit = Toolkit::find();
    let after_cann = |error| if toolkit.is_ok() { error } else { Error::environment("comes with CANN") };
    let count = ascend::device_count().map_err(after_cann);
    let mut findings = vec![
        finding("host compiler", Needed::By(DeviceName::Simulator), host_compiler.map_err(Error::from)),
        finding("cache", Needed::Never, cache),
        finding("CANN", Needed::ByNpus, toolkit.clone().map(|toolkit| toolkit.to_string())),
        finding("bisheng", Needed::ByNpus, Bisheng::find().map(|bisheng| bisheng.describe()).map_err(after_cann)),
        // A container may have a working driver without this file, so ACL has the last word.
        finding("driver", Needed::Never, driver(Path::new(DRIVER_VERSION_FILE))),
        finding("ACL", Needed::ByNpus, count.clone().and_then(describe_count)),
    ];
    for name in (0..count.unwrap_or(0)).map(DeviceName::Npu) {
        let device = Device::open(name, Default::default());
        let outcome = device.map(|device| format!("{}, {} cube cores", device.soc(), device.cube_cores()));
        findings.push(finding(&name.to_string(), Needed::By(name), outcome));
    }
    findings
}

fn describe_count(count: u32) -> Result<String> {
    match count {
        0 => Err(Error::environment("sees no device; check npu-smi info and ASCEND_RT_VISIBLE_DEVICES")),
        _ => Ok(format!("sees {count} devices")),
    }
}

fn driver(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().find_map(|line| line.strip_prefix("Version=")).map(|version| version.trim().into()).ok_or_else(|| {
        Error::environment(format!(
            "{} gives no version. Install the NPU driver, or mount its directory into the container",
            file.display()
        ))
    })
}
