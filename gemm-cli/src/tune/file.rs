//! The file that `tune` writes. It is saved after each shape, and each save starts from what the file then holds, so
//! neither an interrupt nor another run that writes the same file loses an entry.

use std::collections::BTreeMap;
use std::path::Path;

use gemm_dsl::{KernelSpec, TuningTable};
use gemm_runtime::check::Problem;
use gemm_runtime::internal::batch_invariant_table;
use gemm_runtime::{Device, Result};

use super::Args;
use crate::bad_input;
use crate::options::SpecArgs;
use crate::output::Destination;
use crate::sources::Sources;

type Entries = BTreeMap<[usize; 3], KernelSpec>;

pub(super) struct TunedFile<'a> {
    spec: &'a Path,
    args: &'a Args,
    known: &'a TuningTable,
    destination: Destination,
    /// Whether it is the very file that is being tuned.
    is_in_place: bool,
    /// What another file held at the start. It stays until the run is whole.
    replaced: Entries,
    winners: Entries,
}

impl<'a> TunedFile<'a> {
    pub fn new(path: &Path, spec: &'a Path, args: &'a Args, known: &'a TuningTable) -> Result<Self> {
        let destination = Sources::new(args.shapes.list()).destination(path)?;
        let is_in_place = spec.canonicalize().is_ok_and(|spec| spec == destination.target);
        let mut file = Self { spec, args, known, destination, is_in_place, replaced: [].into(), winners: [].into() };
        if !is_in_place {
            file.replaced.extend(file.present().iter().flat_map(entries));
        }
        Ok(file)
    }

    /// Adds one of `count` winners, and writes the file.
    pub fn save(&mut self, device: &Device, problem: &Problem, winner: &KernelSpec, count: usize) -> Result<()> {
        self.winners.insert(problem.shape(), *winner);
        let _turn = self.destination.lock();
        let table = self.merged(self.winners.len() == count)?;
        let is_alone = count == 1 && table.entries().len() == 1 && !self.args.shapes.is_list();
        let was_table = self.is_in_place && self.known.entries().len() > 0;
        let (what, text) = match is_alone && !was_table {
            true => (format!(" {problem},"), winner.to_toml()),
            false => (String::new(), table.to_toml()),
        };
        let how = if device.is_simulator() { "by estimate for" } else { "by measurement on" };
        self.destination.replace(|file| write!(file, "# Tuned{what} {how} a {}.\n{text}", device.soc()))
    }

    fn merged(&self, is_whole: bool) -> Result<TuningTable> {
        let present = self.present();
        let base = match &present {
            _ if !self.is_in_place => self.known,
            Some(present) => present,
            None => {
                let path = self.spec.display();
                return Err(bad_input(format!(
                    "{path} no longer holds the kernel being tuned, so it is left as it is"
                )));
            }
        };
        let is_old = |(shape, spec): &(_, KernelSpec)| self.replaced.get(shape) == Some(spec);
        let (old, new): (Entries, Entries) = present.iter().flat_map(entries).partition(is_old);
        let mut merged: Entries = entries(base).chain(new).chain(self.winners.clone()).collect();
        let room = if is_whole { 0 } else { TuningTable::MAX_ENTRIES.saturating_sub(merged.len()) };
        let kept: Vec<_> = old.into_iter().filter(|(shape, _)| !merged.contains_key(shape)).take(room).collect();
        merged.extend(kept);

        let mut table = TuningTable::new(*base.fallback());
        for (shape, spec) in merged {
            table = table.with_entry(shape, spec)?;
        }
        if self.args.batch_invariant { batch_invariant_table(&table) } else { Ok(table) }
    }

    /// What the file holds now, if that computes the same thing as the kernel being tuned.
    fn present(&self) -> Option<TuningTable> {
        let table = SpecArgs { spec: self.destination.target.clone() }.read_table().ok()?;
        (*table.fallback() == self.known.fallback().scheduled_like(table.fallback().settings())).then_some(table)
    }
}

fn entries(table: &TuningTable) -> impl Iterator<Item = ([usize; 3], KernelSpec)> {
    table.entries().map(|(shape, spec)| (shape, *spec))
}
