//! The timeline in Chrome's trace event format: a process for each core, and a thread for each pipe.

use std::io::{self, Write};

use crate::{Core, CoreKind, Estimate, Pipe};

impl CoreKind {
    /// The pipes that an estimate reports for such a core, each with what it does there.
    #[doc(hidden)]
    pub fn pipes(self) -> &'static [(Pipe, &'static str)] {
        match self {
            Self::Cube => &[
                (Pipe::Mte2, "GM to L1"),
                (Pipe::Mte1, "L1 to L0"),
                (Pipe::M, "multiply"),
                (Pipe::Fix, "L0C to GM"),
                (Pipe::S, "issue"),
            ],
            Self::Vector => {
                &[(Pipe::Mte2, "GM to UB"), (Pipe::V, "vector"), (Pipe::Mte3, "UB to GM"), (Pipe::S, "issue")]
            }
        }
    }
}

impl Estimate {
    /// Writes the timeline as JSON that [Perfetto](https://ui.perfetto.dev) opens.
    ///
    /// It holds no instruction unless [`EstimateOptions::timeline`](crate::EstimateOptions::timeline) was set.
    pub fn write_trace(&self, title: &str, mut out: impl Write) -> io::Result<()> {
        let process = |core: Core| 1 + core.index() + if core.kind() == CoreKind::Cube { 0 } else { 1000 };
        let thread = |core: Core, pipe| 16 * process(core) + pipe as u32;
        // Whole nanoseconds, so that rounding cannot make neighbours overlap.
        let nanoseconds = |us: f64| (us * 1e3).round();

        let title = format!("estimated: {title}");
        write!(out, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}", name("process_name", 0, 0, &title))?;
        write!(
            out,
            ",\n{{\"ph\":\"X\",\"name\":\"launch\",\"pid\":0,\"tid\":0,\"ts\":0,\"dur\":{}}}",
            self.launch_us()
        )?;
        for core in self.cores().iter().map(|time| time.core()) {
            write!(out, ",\n{}", name("process_name", process(core), 0, &core.to_string()))?;
            for &(pipe, job) in core.kind().pipes() {
                let label = format!("{pipe}: {job}");
                write!(out, ",\n{}", name("thread_name", process(core), thread(core, pipe), &label))?;
            }
        }
        for span in self.timeline() {
            let (pid, tid) = (process(span.core()), thread(span.core(), span.pipe()));
            let (start, end) = (nanoseconds(span.start_us()), nanoseconds(span.end_us()));
            let (name, line, ts, dur) = (span.name(), span.line(), start / 1e3, (end - start) / 1e3);
            let fields = format_args!(r#""name":"{name}","pid":{pid},"tid":{tid},"ts":{ts},"dur":{dur}"#);
            write!(out, ",\n{{\"ph\":\"X\",{fields},\"args\":{{\"line\":{line}}}}}")?;
        }
        writeln!(out, "\n]}}")
    }
}

fn name(what: &str, pid: u32, tid: u32, name: &str) -> String {
    let escaped = |unit| match char::from_u32(u32::from(unit)) {
        Some(plain @ ' '..='~') if !matches!(plain, '"' | '\\') => plain.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let name: String = name.encode_utf16().map(escaped).collect();
    format!(r#"{{"ph":"M","name":"{what}","pid":{pid},"tid":{tid},"args":{{"name":"{name}"}}}}"#)
}
