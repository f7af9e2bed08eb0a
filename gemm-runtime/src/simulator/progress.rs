//! The line that a long launch shows on a terminal. It is drawn here so that launching needs no crate for it.

use std::cell::Cell;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_secs(1);
/// With the longest name that is shown, the line fits 80 columns.
const CELLS: usize = 30;
const NAME_WIDTH: usize = 30;
const ERASE_LINE: &str = "\r\x1b[2K";

/// It appears after a second, and is erased when it is dropped.
pub(super) struct ProgressBar<'a> {
    name: &'a str,
    total: u64,
    start: Instant,
    shown_percent: Cell<Option<usize>>,
}

impl<'a> ProgressBar<'a> {
    pub fn new(name: &'a str, total: u64) -> Self {
        Self { name, total, start: Instant::now(), shown_percent: Cell::new(None) }
    }

    /// For a host that draws the line itself.
    pub fn report(&self, done: u64) {
        gemm_sim::Watch::report(|| line(self.name, self.percent(done)));
    }

    fn percent(&self, done: u64) -> usize {
        (100.0 * done.min(self.total) as f64 / self.total.max(1) as f64) as usize
    }

    pub fn show(&self, done: u64) {
        let percent = self.percent(done);
        if self.start.elapsed() > DELAY && self.shown_percent.get() != Some(percent) && can_redraw() {
            self.shown_percent.set(Some(percent));
            draw(&line(self.name, percent));
        }
    }
}

impl Drop for ProgressBar<'_> {
    fn drop(&mut self) {
        if self.shown_percent.get().is_some() {
            draw("");
        }
    }
}

fn can_redraw() -> bool {
    stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|terminal| terminal != "dumb")
}

fn line(name: &str, percent: usize) -> String {
    format!("simulating {name:.NAME_WIDTH$} {:░<CELLS$} {percent}%", "█".repeat(CELLS * percent / 100))
}

/// A terminal that has gone away is no reason to fail a launch.
fn draw(line: &str) {
    let _ = stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::line;

    #[test]
    fn the_bar_fills_and_never_wraps() {
        assert_eq!(line("gemm", 10), format!("simulating gemm ███{} 10%", "░".repeat(27)));
        assert!(line(&"x".repeat(64), 100).chars().count() < 80);
    }
}
