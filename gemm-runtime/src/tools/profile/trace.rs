//! The timeline in Chrome's trace event format: a process for each core, and a thread for each pipe.

use std::io::{self, Write};

use serde_json::json;

use super::{Core, CoreKind, PIPES, Profile, describe};

impl Profile {
    /// Writes the timeline as JSON that [Perfetto](https://ui.perfetto.dev) opens.
    ///
    /// It holds no instruction unless [`ProfileOptions::timeline`](super::ProfileOptions::timeline) was set.
    pub fn write_trace(&self, mut out: impl Write) -> io::Result<()> {
        let process = |core: Core| 1 + core.index() + if core.kind() == CoreKind::Cube { 0 } else { 1000 };
        let thread = |core: Core, pipe| 16 * process(core) + pipe as u32;
        // Whole nanoseconds, so that rounding cannot make neighbours overlap.
        let nanoseconds = |us: f64| (us * 1e3).round();

        let title = format!("estimated: {}", self.title());
        write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}", name("process_name", 0, 0, &title))?;
        let launch =
            json!({"ph": "X", "name": "launch", "pid": 0, "tid": 0, "ts": 0, "dur": self.estimate.launch_us()});
        write!(out, ",\n{launch}")?;
        for core in self.estimate.cores().iter().map(|time| time.core()) {
            write!(out, ",\n{}", name("process_name", process(core), 0, &core.to_string()))?;
            for (kind, pipe) in PIPES.into_iter().filter(|&(kind, _)| kind == core.kind()) {
                let label = format!("{pipe}: {}", describe(kind, pipe));
                write!(out, ",\n{}", name("thread_name", process(core), thread(core, pipe), &label))?;
            }
        }
        for span in self.estimate.timeline() {
            let (pid, tid) = (process(span.core()), thread(span.core(), span.pipe()));
            let (start, end) = (nanoseconds(span.start_us()), nanoseconds(span.end_us()));
            let (name, line, ts, dur) = (span.name(), span.line(), start / 1e3, (end - start) / 1e3);
            let fields = format_args!(r#""name":"{name}","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur}"#);
            write!(out, ",\n{{\"ph\":\"X\",{fields},\"args\":{{\"line\":{line}}}}}")?;
        }
        writeln!(out, "\n]}}")
    }
}

fn name(what: &str, pid: u32, tid: u32, name: &str) -> serde_json::Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})
}
