//! A device is chosen by name, and one that cannot be had is an error: nothing falls back to the simulator.

use std::any::Any;
use std::str::FromStr;
use std::sync::Arc;
use std::{env, fmt};

use gemm_dsl::{ArchKind, KernelSpec};

use crate::ascend::Ascend;
use crate::backend::Backend;
use crate::cache::Cache;
use crate::chip::{arch_of, check_arch, default_soc};
use crate::simulator::Simulator;
use crate::{Error, Fault, Result, SimulatorOptions, Soc, Stream};

const DEVICE_VARIABLE: &str = "ASCEND_GEMM_DEVICE";

/// A device as a command line names it: `sim` or `npu:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceName {
    /// The built-in simulator.
    #[default]
    Simulator,
    /// An NPU, numbered as ACL does.
    Npu(u32),
}

impl DeviceName {
    /// The device that `ASCEND_GEMM_DEVICE` names, or the simulator if it is unset or empty.
    pub fn from_env() -> Result<Self> {
        match env::var_os(DEVICE_VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => name.to_string_lossy().parse().map_err(|error: Error| error.context(DEVICE_VARIABLE)),
            None => Ok(Self::Simulator),
        }
    }
}

impl FromStr for DeviceName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parsed = match name.trim().to_ascii_lowercase().as_str() {
            "sim" | "simulator" => Some(Self::Simulator),
            "npu" => Some(Self::Npu(0)),
            other => other.strip_prefix("npu:").and_then(|number| number.trim().parse().ok()).map(Self::Npu),
        };
        parsed.ok_or_else(|| Error::input(format!("unknown device {name:?}; use sim or npu:N, such as npu:0")))
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Simulator => f.write_str("sim"),
            Self::Npu(ordinal) => write!(f, "npu:{ordinal}"),
        }
    }
}

/// An NPU or a simulated one. Clones are the same device, and any thread may use it.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    name: DeviceName,
    soc: Soc,
    cube_cores: u32,
    cache: Cache,
    backend: Box<dyn Backend>,
}

impl Device {
    /// A new simulated 910B3 with every check on.
    pub fn simulator() -> Result<Self> {
        Self::simulator_with(SimulatorOptions::new())
    }

    /// A new simulated device that runs an architecture's kernels: a 910B3 or a 950PR_9589, with every check on.
    pub fn simulator_for(arch: ArchKind) -> Result<Self> {
        Self::simulator_with(SimulatorOptions::new().arch(arch))
    }

    /// A new simulated device, with a memory of its own.
    pub fn simulator_with(options: SimulatorOptions) -> Result<Self> {
        Ok(Self::new(DeviceName::Simulator, options.soc, options.soc.cube_cores(), Simulator::new(options)?))
    }

    /// The NPU that ACL numbers `ordinal`.
    pub fn ascend(ordinal: u32) -> Result<Self> {
        Ascend::open(ordinal)
    }

    /// The device that `ASCEND_GEMM_DEVICE` names: `sim`, which is the default, or `npu:N`.
    pub fn from_env() -> Result<Self> {
        Self::open(DeviceName::from_env()?, SimulatorOptions::new())
    }

    /// As [`from_env`](Self::from_env), but the simulator models a chip of this architecture. An NPU is what it is.
    pub fn from_env_for(arch: ArchKind) -> Result<Self> {
        Self::open(DeviceName::from_env()?, SimulatorOptions::new().arch(arch))
    }

    /// The named device. The options count only if it is the simulator.
    pub fn open(name: DeviceName, options: SimulatorOptions) -> Result<Self> {
        match name {
            DeviceName::Simulator => Self::simulator_with(options),
            DeviceName::Npu(ordinal) => Self::ascend(ordinal),
        }
    }

    pub(crate) fn new(name: DeviceName, soc: Soc, cube_cores: u32, backend: impl Backend) -> Self {
        Self(Arc::new(Shared { name, soc, cube_cores, cache: Cache::from_env(), backend: Box::new(backend) }))
    }

    /// Which device this is.
    pub fn name(&self) -> DeviceName {
        self.0.name
    }

    /// Whether this is the simulator.
    pub fn is_simulator(&self) -> bool {
        self.0.name == DeviceName::Simulator
    }

    /// The chip.
    pub fn soc(&self) -> Soc {
        self.0.soc
    }

    /// The architecture that a spec must name to be loaded here.
    pub fn arch(&self) -> ArchKind {
        arch_of(self.0.soc)
    }

    /// Refuses a spec for another architecture, whose kernel could build and then fault or be wrong.
    #[doc(hidden)]
    pub fn check_serves(&self, spec: &KernelSpec) -> Result<()> {
        let fitting = default_soc(spec.arch());
        match self.is_simulator() {
            true => {
                check_arch(spec, self.soc(), "the simulated device", "make the device with `Device::simulator_for`")
            }
            false => check_arch(spec, self.soc(), self.name(), format_args!("use a device such as a {fitting}")),
        }
    }

    /// The number of cube cores, as the device reports it.
    pub fn cube_cores(&self) -> u32 {
        self.0.cube_cores
    }

    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new(self, self.backend().queue()?, false))
    }

    /// The simulator's distinct warnings since the last call. An NPU gives none.
    pub fn take_warnings(&self) -> Vec<Fault> {
        self.backend_as::<Simulator>().map(Simulator::take_warnings).unwrap_or_default()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(crate) fn backend_as<B: Backend>(&self) -> Option<&B> {
        (self.backend() as &dyn Any).downcast_ref()
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }

    /// Refuses `what` unless its `owner` shares this device's memory, as two handles to one NPU do.
    pub(crate) fn check_owns(&self, owner: &Self, what: impl fmt::Display) -> Result<()> {
        if Arc::ptr_eq(&self.0, &owner.0) || (!self.is_simulator() && self.name() == owner.name()) {
            return Ok(());
        }
        Err(Error::input(format!(
            "{what} belongs to another device ({}) than the stream ({})",
            owner.name(),
            self.name()
        )))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// Prints, for example, `sim (910B3, 20 cube cores)`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {} cube cores)", self.name(), self.soc(), self.cube_cores())
    }
}
