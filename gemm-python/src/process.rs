//! The devices of this process.
//!
//! A forked child shares the file behind its parent's simulated memory, so it starts afresh and frees nothing that it
//! inherited. Every lock here is held only with the GIL and around no Python code, so no fork can find one taken.

use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gemm_dsl::ArchKind;
use gemm_runtime::internal::arch_of;
use gemm_runtime::{Device, SimulatorOptions, Soc};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::{bad_value, raised};
use crate::job;

static FORKS: AtomicU64 = AtomicU64::new(0);
static HAS_OPENED_AN_NPU: AtomicBool = AtomicBool::new(false);
static NPUS_ARE_THE_PARENTS: AtomicBool = AtomicBool::new(false);
static DEVICES: Kept<Target, Device> = Kept::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Simulator(Soc),
    Npu(u32),
}

/// A few values, each made once in each process.
pub struct Kept<K, V>(Mutex<(u64, Vec<(K, V)>)>);

impl<K, V> Kept<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new((0, Vec::new())))
    }

    fn own(&self) -> MutexGuard<'_, (u64, Vec<(K, V)>)> {
        let (mut kept, forks) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), FORKS.load(Relaxed));
        if kept.0 != forks {
            mem::forget(mem::replace(&mut *kept, (forks, Vec::new())));
        }
        kept
    }
}

impl<K: PartialEq, V: Clone> Kept<K, V> {
    /// Threads that race may each `make` one, and all get the first.
    pub fn get(&self, _gil: Python<'_>, key: K, make: impl FnOnce() -> PyResult<V>) -> PyResult<V> {
        let find = |all: &[(K, V)]| all.iter().position(|(known, _)| *known == key);
        let kept = self.own();
        if let Some(index) = find(&kept.1) {
            return Ok(kept.1[index].1.clone());
        }
        drop(kept);
        let made = make()?;
        let (_, all) = &mut *self.own();
        let index = find(all).unwrap_or(all.len());
        all.extend((index == all.len()).then_some((key, made)));
        Ok(all[index].1.clone())
    }
}

impl<K, V> Drop for Kept<K, V> {
    fn drop(&mut self) {
        drop(self.own());
    }
}

pub fn device(py: Python<'_>, target: Target) -> PyResult<Device> {
    DEVICES.get(py, target, || match target {
        Target::Simulator(soc) => {
            Device::simulator_with(SimulatorOptions::new().soc(soc).progress(false)).map_err(raised)
        }
        Target::Npu(_) if NPUS_ARE_THE_PARENTS.load(Relaxed) => Err(PyRuntimeError::new_err(
            "this process was forked from one that had used an NPU, which CANN does not allow; start it with \"spawn\"",
        )),
        Target::Npu(ordinal) => {
            HAS_OPENED_AN_NPU.store(true, Relaxed);
            job::run(py, "opening the NPU", move || Device::ascend(ordinal))
        }
    })
}

#[pyfunction]
pub fn after_fork() {
    FORKS.fetch_add(1, Relaxed);
    NPUS_ARE_THE_PARENTS.store(HAS_OPENED_AN_NPU.load(Relaxed), Relaxed);
}

/// The `arch` that a spec needs for an NPU.
#[pyfunction]
pub fn npu_arch(py: Python<'_>, ordinal: u32) -> PyResult<&'static str> {
    Ok(device(py, Target::Npu(ordinal))?.arch().spelling())
}

/// The `arch` that a spec needs for a chip.
#[pyfunction]
pub fn soc_arch(soc: &str) -> PyResult<&'static str> {
    parse_soc(soc).map(arch_of).map(ArchKind::spelling)
}

pub fn parse_soc(soc: &str) -> PyResult<Soc> {
    soc.parse().map_err(|error| bad_value(format!("soc: {error}")))
}
