//! The arguments that several commands share.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gemm_dsl::{ArchKind, KernelSpec, TuningTable};
use gemm_runtime::check::Problem;
pub(crate) use gemm_runtime::internal::parse_group_sizes as group_sizes;
use gemm_runtime::internal::{arch_of, check_arch, default_soc};
use gemm_runtime::{Device, DeviceName, Error, LoadOptions, Result, SimulatorOptions, Soc};

use crate::bad_input;

pub(crate) const MAX_SOURCE_BYTES: usize = 16 << 20;

/// Reads a file of at most `limit` bytes in the encoding that its byte order mark names, or as UTF-8. Bytes that make
/// no sense are replaced.
pub(crate) fn read_any_text(path: &Path, limit: usize) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, limit)?).0.into_owned())
}

pub(crate) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| cannot_read(path, error))? > limit {
        return Err(cannot_read(path, format!("it has more than {limit} bytes")));
    }
    Ok(bytes)
}

fn cannot_read(path: &Path, why: impl Display) -> Error {
    bad_input(format!("cannot read {}: {why}", path.display()))
}

#[derive(clap::Args)]
pub(crate) struct SpecArgs {
    /// The kernel's spec or a tuning table, a TOML file
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath)]
    pub spec: PathBuf,
}

impl SpecArgs {
    /// The kernel that the file gives for this problem.
    pub fn read_for(&self, problem: &Problem) -> Result<KernelSpec> {
        Ok(*self.read_table()?.spec_for(problem.shape()))
    }

    pub fn read_table(&self) -> Result<TuningTable> {
        let text = String::from_utf8(read_bytes(&self.spec, KernelSpec::MAX_TOML_BYTES)?)
            .map_err(|_| cannot_read(&self.spec, "it is not UTF-8 text; save it as UTF-8"))?;
        TuningTable::from_toml(&text).map_err(|error| {
            let line = error.line().map(|line| format!(":{line}")).unwrap_or_default();
            bad_input(format!("{}{line}: {}", self.spec.display(), error.message()))
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct DeviceArgs {
    /// Where to run: sim or npu:N [default: $ASCEND_GEMM_DEVICE, or sim]
    #[arg(long)]
    pub device: Option<DeviceName>,
    /// The chip to simulate [default: 910B3, or 950PR_9589 for an ascend-950 spec]
    #[arg(long, value_name = "NAME")]
    pub soc: Option<Soc>,
}

impl DeviceArgs {
    pub fn name(&self) -> Result<DeviceName> {
        self.device.map_or_else(DeviceName::from_env, Ok)
    }

    /// A device that runs the spec.
    pub fn open_for(&self, spec: &KernelSpec) -> Result<Device> {
        let fitting = default_soc(spec.arch());
        if let Some(soc) = self.soc {
            check_arch(spec, soc, "--soc", format_args!("give a chip such as --soc {fitting}"))?;
        }
        let device = self.open_or(fitting)?;
        device.check_serves(spec).map(|()| device)
    }

    /// The device for a command that makes its own spec. The simulator models `usual` unless `--soc` is given.
    pub fn open_or(&self, usual: Soc) -> Result<Device> {
        let name = self.name()?;
        let device = Device::open(name, SimulatorOptions::new().soc(self.soc.unwrap_or(usual)).progress(true))?;
        match self.soc {
            Some(soc) if soc != device.soc() => {
                Err(bad_input(format!("--soc is {soc}, but {name} is a {}", device.soc())))
            }
            _ => Ok(device),
        }
    }

    /// The architecture for such a spec. Only an NPU is opened, to ask it.
    pub fn arch(&self) -> Result<ArchKind> {
        match (self.soc, self.name()?) {
            (None, name) if name != DeviceName::Simulator => Ok(self.open_or(Soc::default())?.arch()),
            (soc, _) => Ok(arch_of(soc.unwrap_or_default())),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct ProblemArgs {
    /// The sizes: a is MxK and b is KxN
    #[arg(long, value_name = "MxNxK")]
    pub shape: Problem,
    /// The size of each group, such as 3,0,5. They sum to at most M, or K if the kernel splits k
    #[arg(long, value_name = "SIZES", value_parser = group_sizes, allow_hyphen_values = true)]
    pub groups: Option<GroupSizes>,
    /// The number of products, for a batched kernel [default: 1]
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
}

impl ProblemArgs {
    pub fn problem(&self) -> Problem {
        let problem = self.batch.into_iter().fold(self.shape.clone(), Problem::with_batch);
        self.groups.iter().fold(problem, |problem, sizes| problem.with_groups(sizes))
    }
}

/// Under another name, so that clap takes the whole list from one value.
pub(crate) type GroupSizes = Vec<u64>;

#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// Use this hand-edited kernel, which keeps the generated entry point and parameters
    #[arg(long, value_name = "FILE.cpp")]
    pub source: Option<PathBuf>,
    /// Look here too for the files that --source includes
    #[arg(short = 'I', value_name = "DIR", requires = "source")]
    pub include: Vec<PathBuf>,
}

impl SourceArgs {
    pub fn load_options(&self) -> Result<LoadOptions> {
        let Some(path) = &self.source else { return Ok(LoadOptions::new()) };
        self.check_directories()?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let options = LoadOptions::new().source(name, read_any_text(path, MAX_SOURCE_BYTES)?);
        Ok(self.directories().iter().fold(options, LoadOptions::include_dir))
    }

    pub fn check_directories(&self) -> Result<()> {
        match self.include.iter().find(|directory| !directory.is_dir()) {
            Some(missing) => Err(bad_input(format!("-I {}: there is no such directory", missing.display()))),
            None => Ok(()),
        }
    }

    /// The directory of the kernel's file.
    pub fn own_directory(&self) -> Option<PathBuf> {
        self.source.as_ref().map(|path| Path::new(".").join(path).with_file_name(""))
    }

    /// Where included files are looked for. The kernel is compiled elsewhere, so its own directory has to be named.
    pub fn directories(&self) -> Vec<PathBuf> {
        self.own_directory().into_iter().chain(self.include.iter().cloned()).collect()
    }
}
