//! Kernels compiled by a build script and embedded in the program, so that the host that runs it needs no compiler.
//!
//! A bundle is matched to a spec by the generated text, so it can never stand in for a kernel that has since changed.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use gemm_codegen::Unit;
use gemm_dsl::{ArchKind, KernelSpec, TuningTable};
use serde::{Deserialize, Serialize};

use crate::backend::Compiler;
use crate::cache::{Cache, Key, read_files};
use crate::cann::Bisheng;
use crate::module::compile;
use crate::{Device, DeviceName, Error, LoadOptions, Module, Result};

/// The variables that choose a build's compiler.
const BUILD_VARIABLES: [&str; 4] = ["ASCEND_GEMM_DEVICE", "ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "CXX"];

/// A key starts with its architecture, unless it is this one, whose bundles were made before there was another.
const UNNAMED_ARCH: ArchKind = ArchKind::AtlasA2;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    key: &'a str,
    files: Vec<(&'a str, &'a [u8])>,
}

impl Entry<'_> {
    fn arch(&self) -> &str {
        self.key.split_once(':').map_or(UNNAMED_ARCH.spelling(), |(arch, _)| arch)
    }
}

/// Compiles kernels from a build script, for [`include_precompiled!`](crate::include_precompiled).
///
/// ```no_run
/// # fn specs() -> Vec<gemm_dsl::KernelSpec> { Vec::new() }
/// gemm_runtime::Precompiler::for_npu().build("kernels", &specs())?;
/// # Ok::<(), gemm_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Precompiler {
    for_simulator: bool,
}

impl Precompiler {
    /// Compiles with CANN's bisheng, for every chip of each kernel's architecture. It needs no NPU.
    pub fn for_npu() -> Self {
        Self { for_simulator: false }
    }

    /// Compiles for whichever kind of device this is.
    pub fn for_device(name: DeviceName) -> Self {
        Self { for_simulator: name == DeviceName::Simulator }
    }

    /// Writes the bundle `name` in `OUT_DIR`, and tells Cargo which variables it depends on.
    ///
    /// `kernels` are [`KernelSpec`]s or [`TuningTable`]s. To put a spec among tables, convert it with `into()`.
    pub fn build(&self, name: &str, kernels: &[impl Clone + Into<TuningTable>]) -> Result<()> {
        let directory = env::var_os("OUT_DIR").map(PathBuf::from);
        let directory = directory.ok_or_else(|| Error::input("OUT_DIR is not set: call this from a build script"))?;
        if env::var_os("HOST") != env::var_os("TARGET") {
            return Err(Error::input("kernels are compiled for the build machine's CPU, so this cannot cross-compile"));
        }
        BUILD_VARIABLES.iter().for_each(|variable| println!("cargo::rerun-if-env-changed={variable}"));
        let path = directory.join(format!("{name}.kernels"));
        fs::write(&path, self.to_bytes(kernels)?)
            .map_err(|error| Error::environment(format!("cannot write {}: {error}", path.display())))
    }

    /// The bundle itself, for [`Precompiled::from_bytes`].
    pub fn to_bytes(&self, kernels: &[impl Clone + Into<TuningTable>]) -> Result<Vec<u8>> {
        let compiler: Box<dyn Compiler> =
            if self.for_simulator { Box::new(gemm_sim::Compiler::find()?) } else { Box::new(Bisheng::find()?) };
        let mut built = Vec::new();
        for kernel in kernels {
            let source = gemm_codegen::generate_table(&kernel.clone().into())?;
            let artifacts = compile(&*compiler, &Cache::from_env(), &source, &LoadOptions::new())?;
            for (unit, artifact) in source.units().iter().zip(artifacts) {
                built.push((key(unit, self.for_simulator), read_files(artifact.path()).map_err(Error::environment)?));
            }
        }
        let entries = built.iter().map(|(key, files)| Entry {
            key,
            files: files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect(),
        });
        postcard::to_stdvec(&entries.collect::<Vec<_>>()).map_err(Error::environment)
    }
}

/// A bundle of compiled kernels, as [`include_precompiled!`](crate::include_precompiled) gives it.
#[derive(Clone, Copy)]
pub struct Precompiled<'a>(&'a [u8]);

impl<'a> Precompiled<'a> {
    /// A bundle from its bytes.
    ///
    /// # Safety
    /// The bytes are what a [`Precompiler`] made: they will be run as native code.
    pub const unsafe fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for Precompiled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Precompiled({} bytes)", self.0.len())
    }
}

/// Embeds the [`Precompiled`] bundle that this crate's build script made under `name` with [`Precompiler::build`].
#[macro_export]
macro_rules! include_precompiled {
    ($name:literal) => {
        // SAFETY: the bytes come from the calling crate's own build script.
        unsafe { $crate::Precompiled::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".kernels"))) }
    };
}

impl Device {
    /// Loads a kernel from a bundle, and never compiles.
    pub fn load_precompiled(&self, spec: &KernelSpec, bundle: &Precompiled) -> Result<Module> {
        self.load_precompiled_table(&TuningTable::new(*spec), bundle)
    }

    /// As [`load_table`](Self::load_table), from a bundle that was built with this table.
    pub fn load_precompiled_table(&self, table: &TuningTable, bundle: &Precompiled) -> Result<Module> {
        let entries: Vec<Entry> = postcard::from_bytes(bundle.0)
            .map_err(|error| Error::input(format!("the bundle of kernels is damaged: {error}")))?;
        let source = gemm_codegen::generate_table(table)?;
        self.check_serves(table.fallback())?;
        if let Some(other) =
            entries.first().filter(|_| entries.iter().all(|entry| entry.arch() != self.arch().spelling()))
        {
            return Err(Error::input(format!(
                "the bundle was built for {}, but {} is a {}; precompile specs that have `arch = \"{}\"`",
                other.arch().escape_debug(),
                self.name(),
                self.soc(),
                self.arch().spelling()
            )));
        }
        let unpack = |unit| {
            let wanted = key(unit, self.is_simulator());
            let Entry { files, .. } = entries.iter().find(|entry| entry.key == wanted).ok_or_else(|| {
                Error::input(format!(
                    "the bundle has no build of {} for {}: precompile this very spec or table for this kind of \
                     device, with this version of gemm-runtime",
                    table.fallback().name(),
                    self.name()
                ))
            })?;
            let contents = files.iter().fold(Key::default(), |key, (name, bytes)| key.with(name).with(bytes));
            self.cache().get_or_build(contents, |directory| write_files(directory, files))
        };
        let artifacts = source.units().iter().map(unpack).collect::<Result<_>>()?;
        Module::open(self, source, &LoadOptions::new(), artifacts)
    }
}

fn key(unit: &Unit, for_simulator: bool) -> String {
    let kind = if for_simulator { "sim" } else { "npu" };
    let parts = [kind, env!("CARGO_PKG_VERSION"), env::consts::ARCH, unit.text(), unit.launcher()];
    let digest = Key::default().with_all(parts).hex();
    if unit.arch() == UNNAMED_ARCH { digest } else { format!("{}:{digest}", unit.arch().spelling()) }
}

fn write_files(directory: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    let write = |(name, bytes): &(&str, &[u8])| {
        OpenOptions::new().write(true).create_new(true).mode(0o700).open(directory.join(name))?.write_all(bytes)
    };
    files.iter().try_for_each(write).map_err(|error| Error::environment(format!("cannot unpack a kernel: {error}")))
}
