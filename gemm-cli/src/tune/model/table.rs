//! One table in the folder. Each save starts from what the file then holds, so several runs can share it.

use std::path::PathBuf;

use gemm_dsl::{KernelSpec, TuningTable};
use gemm_runtime::internal::batch_invariant_table;
use gemm_runtime::{Device, Result};

use crate::bad_input;
use crate::options::{SpecArgs, read_any_text};
use crate::output::Destination;
use crate::tune::Args;

pub(super) struct TableFile {
    pub path: PathBuf,
    pub fallback: KernelSpec,
    /// The first line, which records what the entries were tuned for.
    heading: String,
}

impl TableFile {
    pub fn new(path: PathBuf, spec: &KernelSpec, device: &Device, args: &Args) -> Result<Self> {
        let table = TuningTable::new(*spec);
        let fallback = *if args.batch_invariant { batch_invariant_table(&table)? } else { table }.fallback();
        let how = if device.is_simulator() { "by estimate for" } else { "by measurement on" };
        let flags = [
            args.blocks.map(|blocks| format!(", with --blocks {blocks}")),
            args.warm.then(|| ", with --warm".into()),
            args.batch_invariant.then(|| ", with --batch-invariant".into()),
        ];
        let heading = format!("# Tuned {how} a {}{}.", device.soc(), String::from_iter(flags.into_iter().flatten()));
        let file = Self { path, fallback, heading };
        file.read()?;
        Ok(file)
    }

    pub fn has(&self, shape: [usize; 3]) -> Result<bool> {
        Ok(self.read()?.entries().any(|(known, _)| known == shape))
    }

    pub fn destination(&self) -> Result<Destination> {
        Destination::new(&self.path)
    }

    pub fn add(&self, shape: [usize; 3], winner: &KernelSpec) -> Result<()> {
        let destination = self.destination()?;
        let _turn = destination.lock();
        if self.has(shape)? {
            return Ok(());
        }
        let text = self.read()?.with_entry(shape, *winner)?.to_toml();
        destination.replace(|file| write!(file, "{}\n{text}", self.heading))
    }

    fn read(&self) -> Result<TuningTable> {
        if !self.path.exists() {
            return Ok(self.fallback.into());
        }
        let table = SpecArgs { spec: self.path.clone() }.read_table()?;
        let is_alike = read_any_text(&self.path, KernelSpec::MAX_TOML_BYTES)?.lines().any(|line| line == self.heading);
        if !is_alike || *table.fallback() != self.fallback {
            return Err(bad_input(format!(
                "{} was tuned for another chip, kernel or flags, so this run cannot add to it; choose another --out",
                self.path.display()
            )));
        }
        Ok(table)
    }
}
