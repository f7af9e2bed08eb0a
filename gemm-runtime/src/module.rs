//! A kernel, compiled for one device. It is tied to no stream and no shape.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use gemm_codegen::{Plan, Request, Source, Unit};
use gemm_dsl::internal::Value;
use gemm_dsl::{KernelSpec, Tile, TuningTable};

use crate::backend::{Compiler, Job, Program};
use crate::cache::{Artifact, Cache};
use crate::threads::{check_wanted, map_on_all_cores};
use crate::{Device, Error, LaunchArguments, LaunchOptions, Result};

/// How [`Device::load_with`] compiles a kernel.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LoadOptions {
    pub(crate) edited: Option<Edited>,
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) bisheng_flags: Vec<OsString>,
}

#[derive(Clone, Debug)]
pub(crate) struct Edited {
    pub file_name: String,
    text: String,
}

impl LoadOptions {
    /// The generated text, with no extra flags.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles a hand-edited kernel, which keeps the generated entry point and parameters. The simulator's reports
    /// call it `file_name`. It is never cached, as the files that it includes may change.
    ///
    /// The text is trusted as any native code is: on an NPU, nothing keeps it inside its buffers.
    pub fn source(self, file_name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { edited: Some(Edited { file_name: file_name.into(), text: text.into() }), ..self }
    }

    /// Adds a directory to search for included files.
    pub fn include_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        let directory = directory.into();
        // The compiler runs in a directory of its own.
        self.include_dirs.push(std::path::absolute(&directory).unwrap_or(directory));
        self
    }

    /// Adds a flag such as `-g` to bisheng's command, for this kernel only. The simulator does not use it.
    pub fn bisheng_flag(mut self, flag: impl Into<OsString>) -> Self {
        self.bisheng_flags.push(flag.into());
        self
    }
}

/// What a launch will need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirements {
    blocks: u32,
    workspace_bytes: usize,
}

impl Requirements {
    /// The number of blocks, which is 0 if there is nothing to do.
    pub fn blocks(&self) -> u32 {
        self.blocks
    }

    /// The size of the workspace.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }
}

/// A loaded kernel. Clones share it.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    device: Device,
    source: Source,
    /// One for each unit of the source.
    programs: Vec<Box<Program>>,
}

impl Device {
    /// Generates, compiles and loads a kernel. A kernel that this user has compiled before comes from the cache.
    ///
    /// The spec must name this device's [architecture](Self::arch).
    pub fn load(&self, spec: &KernelSpec) -> Result<Module> {
        self.load_with(spec, &LoadOptions::new())
    }

    /// As [`load`](Self::load), with a hand-edited source or extra flags.
    pub fn load_with(&self, spec: &KernelSpec, options: &LoadOptions) -> Result<Module> {
        self.load_source(gemm_codegen::generate(spec)?, options)
    }

    /// Loads every kernel of a table as one module. Each launch runs the one that serves its shape.
    pub fn load_table(&self, table: &TuningTable) -> Result<Module> {
        self.load_source(gemm_codegen::generate_table(table)?, &LoadOptions::new())
    }

    fn load_source(&self, source: Source, options: &LoadOptions) -> Result<Module> {
        self.check_serves(source.spec())?;
        let artifacts = compile(self.backend().compiler()?, self.cache(), &source, options)?;
        Module::open(self, source, options, artifacts)
    }
}

impl Module {
    pub(crate) fn open(
        device: &Device,
        source: Source,
        options: &LoadOptions,
        artifacts: Vec<Artifact>,
    ) -> Result<Self> {
        let open = |(unit, artifact)| device.backend().open(&job(unit, options), artifact);
        let programs = source.units().iter().zip(artifacts).map(open).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Loaded { device: device.clone(), source, programs })))
    }

    /// The spec that was loaded.
    pub fn spec(&self) -> &KernelSpec {
        self.0.source.spec()
    }

    /// The device that it was loaded on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What a launch with these arguments would need, or why the kernel does not support them. Nothing is launched.
    pub fn requirements(&self, arguments: &impl LaunchArguments, options: &LaunchOptions) -> Result<Requirements> {
        let plan = arguments.bind(self.spec(), |values| self.plan(values, options.blocks, options.tile))?;
        Ok(Requirements { blocks: plan.blocks(), workspace_bytes: plan.workspace_bytes() as usize })
    }

    #[doc(hidden)]
    pub fn plan(&self, values: &[Value], blocks: Option<u32>, tile: Option<Tile>) -> Result<Plan> {
        self.source().plan(values, Request { tile, ..self.request(blocks) }).map_err(Error::input)
    }

    pub(crate) fn request(&self, blocks: Option<u32>) -> Request {
        Request { cores: self.device().cube_cores(), blocks, tile: None, choice: None }
    }

    #[doc(hidden)]
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    pub(crate) fn program(&self, plan: &Plan) -> &Program {
        &*self.0.programs[plan.unit()]
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} on {})", self.spec().name(), self.device().name())
    }
}

pub(crate) fn job<'a>(unit: &'a Unit, options: &'a LoadOptions) -> Job<'a> {
    Job {
        entry: unit.entry(),
        kernel: options.edited.as_ref().map_or(unit.text(), |edited| &edited.text),
        launcher: unit.launcher(),
        arch: unit.arch(),
        mixed: unit.is_mixed(),
        needs_sync_address: unit.needs_sync_address(),
        cache_hint: unit.uses_l2_hint(),
        options,
    }
}

/// An artifact for each unit of the source, built side by side on as many threads as there are CPUs.
pub(crate) fn compile(
    compiler: &dyn Compiler,
    cache: &Cache,
    source: &Source,
    options: &LoadOptions,
) -> Result<Vec<Artifact>> {
    let one = |unit| {
        check_wanted()?;
        let job = job(unit, options);
        if options.edited.is_none() && options.include_dirs.is_empty() {
            return cache.get_or_build(compiler.key(&job), |directory| compiler.compile(&job, directory));
        }
        if !job.kernel.contains(job.entry) {
            return Err(Error::input(format!("the source must keep the generated entry point {}", job.entry)));
        }
        Artifact::build(|directory| compiler.compile(&job, directory))
    };
    map_on_all_cores(source.units(), one).into_iter().collect()
}
