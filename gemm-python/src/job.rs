//! Long work runs on a thread of its own, so that the caller's can show its progress and take Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use gemm_runtime::Result;
use gemm_sim::Watch;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::raised;

const POLL: Duration = Duration::from_millis(50);
const QUIET: Duration = Duration::from_secs(1);
/// As a main thread has. Specs are large, and live on the stack.
const STACK_BYTES: usize = 8 << 20;

/// Waits for `work` without the GIL. After an interrupt it is told to stop, and left to do so.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    label: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (watch, (sender, mut receiver)) = (Watch::default(), mpsc::channel());
    let watched = Some(watch.clone());
    let worker = thread::Builder::new().name("ascend-gemm".into()).stack_size(STACK_BYTES);
    worker.spawn(move || sender.send(Watch::under(watched, work)).ok())?;

    let (start, mut line) = (Instant::now(), None);
    let mut wait = || loop {
        let receiver = &mut receiver;
        let answer = py.detach(move || receiver.recv_timeout(POLL));
        // This comes first, since Ctrl-C also ends the work's child processes.
        py.check_signals()?;
        match answer {
            Ok(result) => return result.map_err(raised),
            Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err(format!("{label} panicked"))),
            Err(RecvTimeoutError::Timeout) if start.elapsed() < QUIET => {}
            Err(RecvTimeoutError::Timeout) => {
                let shown = match &line {
                    Some(line) => line,
                    None => line.insert(py.import("ascend_gemm._progress")?.call_method0("Line")?),
                };
                let status = Some(watch.status()).filter(|status| !status.is_empty());
                shown.call_method1("show", (status.as_deref().unwrap_or(label), start.elapsed().as_secs()))?;
            }
        }
    };
    let outcome = wait();
    watch.stop();
    line.map(|line| line.call_method0("erase")).transpose()?;
    outcome
}
