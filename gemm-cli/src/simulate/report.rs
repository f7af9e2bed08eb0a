//! What `simulate` prints.

use gemm_runtime::internal::printable;
use gemm_sim::{CoreKind, Estimate, Fault, Pipe};
use serde_json::{Value, json};

pub(super) fn fault_json(fault: &Fault) -> Value {
    let lines: Vec<_> = fault.lines().iter().map(|line| json!({"file": line.file(), "line": line.line()})).collect();
    json!({
        "kind": fault.kind().to_string(),
        "core": fault.core().to_string(),
        "message": fault.message(),
        "lines": lines,
        "help": fault.help(),
    })
}

/// Each pipe that has work, with what it does and its share of the time on its busiest core.
fn busy_shares(estimate: &Estimate) -> impl Iterator<Item = (&'static str, Pipe, &'static str, f64)> {
    [(CoreKind::Cube, "cube"), (CoreKind::Vector, "vector")].into_iter().flat_map(move |(kind, side)| {
        kind.pipes().iter().filter_map(move |&(pipe, job)| {
            let cores = estimate.cores().iter().filter(|time| time.core().kind() == kind);
            let busiest = cores.map(|time| time.busy_us(pipe)).reduce(f64::max).filter(|&us| us > 0.0)?;
            Some((side, pipe, job, busiest / estimate.total_us()))
        })
    })
}

pub(super) fn add_estimate(report: &mut Value, estimate: &Estimate) {
    report["estimated_us"] = json!(estimate.total_us());
    report["estimated_launch_us"] = json!(estimate.launch_us());
    for (side, pipe, _, share) in busy_shares(estimate) {
        report["estimated_busy_share"][side][pipe.to_string().to_lowercase()] = json!(share);
    }
}

pub(super) fn say_estimate(estimate: &Estimate) {
    say!("estimated time: {:.1} us, of which {:.1} to launch", estimate.total_us(), estimate.launch_us());
    for (side, pipe, job, share) in busy_shares(estimate) {
        say!("  {side:6} {pipe:4} {job:9} {:3.0}% busy", 100.0 * share);
    }
}

/// What the kernel's `printf` and `DumpTensor` calls gave.
pub(super) fn say_printed(text: &str) {
    if !text.is_empty() {
        say!("{}", printable(text.trim_end_matches('\n')));
    }
}
