//! What this machine offers, item by item. Each is looked for in the way that a launch would.

use std::path::Path;
use std::{fmt, fs};

use gemm_dsl::ArchKind;

use crate::cache::Cache;
use crate::cann::{Bisheng, Toolkit};
use crate::{Device, DeviceName, Error, Result, ascend};

const DRIVER_VERSION_FILE: &str = "/usr/local/Ascend/driver/version.info";

/// One thing that was looked for.
#[derive(Debug)]
pub struct Finding {
    /// Its name.
    pub item: String,
    /// Whether the device that was asked about cannot work without it.
    pub needed: bool,
    /// What was found, or what is wrong and what to do.
    pub outcome: Result<String>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, text) = match &self.outcome {
            Ok(found) => ("ok", found.clone()),
            Err(error) => (if self.needed { "MISSING" } else { "absent" }, error.to_string()),
        };
        write!(f, "{verdict:<9}{:<15}{}", self.item, text.trim().replace('\n', &format!("\n{:24}", "")))
    }
}

/// Looks for everything. Of the NPUs it opens only `device`, or the first: that takes seconds, and memory on each.
pub fn diagnose(device: DeviceName) -> Vec<Finding> {
    let finding = |item: &str, needed, outcome| Finding { item: item.into(), needed, outcome };
    let on_npu = device != DeviceName::Simulator;
    let host_compiler = gemm_sim::Compiler::find().map(|compiler| compiler.identity().to_owned());
    let cache = Cache::from_env().probe().map(|root| root.display().to_string()).map_err(|error| {
        Error::environment(format!("{error}. Kernels will be compiled anew each time; set ASCEND_GEMM_CACHE"))
    });
    let toolkit = Toolkit::find();
    let after_cann = |error| if toolkit.is_ok() { error } else { Error::environment("comes with CANN") };
    let acl = ascend::device_count().map_err(after_cann).and_then(describe_count);
    let npu = if on_npu { device } else { DeviceName::Npu(0) };
    let chip = match &acl {
        Ok(_) => Device::open(npu, Default::default()),
        Err(_) => Err(Error::environment("is reached through ACL")),
    };
    let bisheng = Bisheng::find().and_then(|bisheng| {
        chip.iter().try_for_each(|npu| bisheng.check_builds_for(npu.arch())).map(|()| bisheng.describe())
    });
    let chip = chip.map(|npu| {
        format!("{}, {} cube cores, for specs with arch = \"{}\"", npu.soc(), npu.cube_cores(), npu.arch().spelling())
    });
    vec![
        finding("host compiler", !on_npu, host_compiler.map_err(Error::from)),
        finding("cache", false, cache),
        finding("CANN", on_npu, toolkit.clone().map(|toolkit| toolkit.to_string())),
        finding("bisheng", on_npu, bisheng.map_err(after_cann)),
        // A container may have a working driver without this file, so ACL has the last word.
        finding("driver", false, driver(Path::new(DRIVER_VERSION_FILE))),
        finding("ACL", on_npu, acl),
        finding(&npu.to_string(), on_npu, chip),
    ]
}

/// Fails if this machine cannot build the architecture's kernels for that kind of device.
pub fn check_compiler(device: DeviceName, arch: ArchKind) -> Result<()> {
    match device {
        DeviceName::Simulator => Ok(gemm_sim::Compiler::find().map(drop)?),
        DeviceName::Npu(_) => Bisheng::find()?.check_builds_for(arch),
    }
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
