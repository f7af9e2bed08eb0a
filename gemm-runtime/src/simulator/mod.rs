//! The simulator back end. A kernel runs during its launch, and its fault is held until the next wait, as on an NPU.

mod progress;
mod queue;

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gemm_dsl::ArchKind;
use gemm_sim::{Fault, Soc};

use self::queue::SimulatedStream;
use crate::backend::{Backend, Compiler, Job, Memory, Program, Queue};
use crate::cache::{Artifact, Key};
use crate::chip::default_soc;
use crate::{Error, Result};

/// The chip that the simulator models, and what it checks.
#[derive(Clone, Debug)]
#[must_use]
pub struct SimulatorOptions {
    pub(crate) soc: Soc,
    values: bool,
    hazards: bool,
    auto_sync: bool,
    print_warnings: bool,
    deny_warnings: bool,
    progress: bool,
}

impl Default for SimulatorOptions {
    fn default() -> Self {
        Self {
            soc: Soc::default(),
            values: true,
            hazards: true,
            auto_sync: false,
            print_warnings: true,
            deny_warnings: false,
            progress: true,
        }
    }
}

impl SimulatorOptions {
    /// A 910B3 with every check on.
    pub fn new() -> Self {
        Self::default()
    }

    /// The chip.
    pub fn soc(self, soc: Soc) -> Self {
        Self { soc, ..self }
    }

    /// The usual chip of an architecture: a 910B3 or a 950PR_9589.
    pub fn arch(self, arch: ArchKind) -> Self {
        self.soc(default_soc(arch))
    }

    /// Whether to compute results. Without, a launch only checks the kernel and leaves its outputs as they were.
    pub fn values(self, values: bool) -> Self {
        Self { values, ..self }
    }

    /// Whether to look for races. Bounds, field ranges and the pairing of flags are checked regardless.
    pub fn hazards(self, hazards: bool) -> Self {
        Self { hazards, ..self }
    }

    /// Whether to assume the barriers that bisheng's `--cce-auto-sync` adds on vector cores. Off by default.
    pub fn assume_auto_sync(self, auto_sync: bool) -> Self {
        Self { auto_sync, ..self }
    }

    /// Whether to print each new warning on stderr. [`Device::take_warnings`](crate::Device::take_warnings) has them
    /// either way.
    pub fn print_warnings(self, print_warnings: bool) -> Self {
        Self { print_warnings, ..self }
    }

    /// Whether a warning fails the launch as a fault does. Off by default.
    pub fn deny_warnings(self, deny_warnings: bool) -> Self {
        Self { deny_warnings, ..self }
    }

    /// Whether a launch that takes over a second shows a progress bar, if stderr is a terminal.
    pub fn progress(self, progress: bool) -> Self {
        Self { progress, ..self }
    }
}

pub(crate) struct Simulator {
    chip: Arc<Chip>,
    compiler: OnceLock<Result<gemm_sim::Compiler>>,
}

/// What a simulated device's streams share.
struct Chip {
    options: SimulatorOptions,
    memory: gemm_sim::Memory,
    warnings: Mutex<Vec<Fault>>,
}

/// The program runs from the artifact's files.
pub(crate) struct Executable {
    pub program: gemm_sim::Program,
    _files: Artifact,
}

impl Simulator {
    pub(crate) fn new(options: SimulatorOptions) -> Result<Self> {
        let chip = Chip { options, memory: gemm_sim::Memory::new()?, warnings: Mutex::default() };
        Ok(Self { chip: Arc::new(chip), compiler: OnceLock::new() })
    }

    pub(crate) fn take_warnings(&self) -> Vec<Fault> {
        std::mem::take(&mut self.chip.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Backend for Simulator {
    fn compiler(&self) -> Result<&dyn Compiler> {
        Ok(self.compiler.get_or_init(|| Ok(gemm_sim::Compiler::find()?)).as_ref().map_err(Error::clone)?)
    }

    fn open(&self, _: &Job, artifact: Artifact) -> Result<Box<Program>> {
        Ok(Box::new(Executable { program: gemm_sim::Program::open(artifact.path())?, _files: artifact }))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.chip.memory.allocate(bytes)?))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(SimulatedStream { chip: self.chip.clone(), failure: None }))
    }
}

impl Compiler for gemm_sim::Compiler {
    fn key(&self, job: &Job) -> Key {
        Key::default().with_all(self.fingerprint()).with(job.arch.spelling()).with(job.entry).with(job.kernel)
    }

    fn compile(&self, job: &Job, directory: &Path) -> Result<()> {
        let name = job.options.edited.as_ref().map_or(format!("{}.cpp", job.entry), |edited| edited.file_name.clone());
        let source = gemm_sim::Source::new(job.kernel, &name, job.entry).soc(default_soc(job.arch));
        self.compile(&job.options.include_dirs.iter().fold(source, gemm_sim::Source::include_dir), directory)?;
        Ok(())
    }
}

impl Memory for gemm_sim::Allocation {
    fn address(&self) -> u64 {
        self.address()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        Ok(self.write(offset, data)?)
    }

    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        Ok(self.read(offset, data)?)
    }

    fn clear(&self) -> Result<()> {
        Ok(self.zero(0, self.size())?)
    }
}
