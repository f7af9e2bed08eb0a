//! Ctrl-C, `kill` and a closed terminal: the command ends its children, removes its temporary files, and then dies of
//! the same signal, so that a shell sees why.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use gemm_runtime::internal::scratch;
use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How long a compiler has to remove its own temporary files.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) fn watch() -> io::Result<()> {
    let watched: Vec<_> = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)).collect();
    // The thread comes first: with handlers and no thread, nothing could stop the command.
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    thread::Builder::new().stack_size(256 << 10).spawn(move || signals.forever().for_each(die_of))?;
    watched.into_iter().try_for_each(|signal| {
        handle.add_signal(signal)?;
        signal_hook::flag::register(signal, scratch::stopping()).map(drop)
    })
}

/// As `nohup` arranges, and a shell for a job in the background.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

fn die_of(signal: i32) {
    // A compiler driver that dies leaves its helpers running. This makes them our children.
    set_child_subreaper(Some(getpid())).ok();
    let (start, mut asked) = (Instant::now(), HashSet::new());
    scratch::abandon(|| {
        let children = children();
        for &child in &children {
            if asked.insert(child) {
                kill_process(child, Signal::TERM).ok();
            } else if start.elapsed() > GRACE {
                kill_process(child, Signal::KILL).ok();
            }
        }
        children.len()
    });
    signal_hook::low_level::emulate_default_handler(signal).ok();
}

/// Those that still run.
fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The state and the parent follow the program's name, which is in brackets and may hold anything.
        let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
        (fields.next()? != "Z" && fields.next()? == own).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
