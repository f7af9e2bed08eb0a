//! The child process that runs one side of a kernel, cube or vector. It works only when asked, and dies with this
//! value. The other end of the protocol is `include/sim/driver.cpp`.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use super::tape::Player;
use super::{Tape, TapeUse, limits};
use crate::memory::{ADDRESSES, Extents};
use crate::{CoreKind, Error, FaultKind, Launch, Watch};

const CHUNK_WORDS: usize = 8192;
const MOST_PARAMETERS: usize = 256;
/// In place of an offset in the file, for an allocation that has no bytes and reads as zeros.
const UNBACKED: u64 = u64::MAX;

/// Why a chunk of records ends.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    /// The core has more to say.
    Paused,
    Finished,
    Failed(FaultKind, String),
}

/// Where the records of one kind of core come from.
pub(crate) enum Process {
    Live { running: Running, kind: CoreKind, tape: Option<Tape> },
    Recorded(Player),
}

impl Process {
    pub fn spawn(launch: &Launch<'_>, extents: &Extents, kind: CoreKind) -> Result<Self, Error> {
        let tape = match launch.tape.clone() {
            Some(TapeUse::Play(tape)) => return Ok(Self::Recorded(Player::new(tape, kind))),
            Some(TapeUse::Record(tape)) => Some(tape),
            None => None,
        };
        Ok(Self::Live { running: Running::spawn(launch, extents, kind)?, kind, tape })
    }

    /// Whether the kernel waits for the values that it reads from the chip.
    pub fn needs_answers(&self) -> bool {
        matches!(self, Self::Live { .. })
    }

    /// Runs a core until it has filled a chunk, ends, or needs the simulator to catch up.
    pub fn resume(&mut self, core: u32, answer: u64, words: &mut Vec<u64>) -> Ending {
        match self {
            Self::Live { running, kind, tape } => {
                let ending = running.resume(core, answer, words);
                tape.iter().for_each(|tape| tape.record(*kind, core, words, &ending));
                ending
            }
            Self::Recorded(player) => player.next(core, words),
        }
    }
}

pub(crate) struct Running {
    child: Child,
    channel: UnixStream,
    silence_limit: Duration,
}

impl Running {
    fn spawn(launch: &Launch<'_>, extents: &Extents, kind: CoreKind) -> Result<Self, Error> {
        let path = launch.program.executable(kind);
        let silence_limit = launch.silence_limit.clamp(Duration::from_millis(1), Duration::from_secs(1 << 24));
        let start = || {
            let (channel, their_end) = UnixStream::pair()?;
            // The child times its own CPU use. This is for a kernel that blocks instead, and allows for a busy host.
            channel.set_read_timeout(Some(silence_limit * 10 + Duration::from_secs(10)))?;
            let gm = launch.memory.pool().file().try_clone()?;
            let child = Command::new(&path).arg("serve").stdin(gm).stdout(OwnedFd::from(their_end)).spawn()?;
            let mut process = Self { child, channel, silence_limit };
            let table =
                extents.iter().map(|each| [each.range.start, each.size(), each.file_offset().unwrap_or(UNBACKED)]);
            let table: Vec<_> = table.collect();
            let mut words = vec![
                table.len() as u64,
                launch.blocks.into(),
                launch.program.kernel_type().cores_per_block(kind).into(),
                silence_limit.as_micros() as u64,
            ];
            words.extend(launch.slots.iter().copied().chain(std::iter::repeat(0)).take(MOST_PARAMETERS));
            words.extend(table.as_flattened());
            process.channel.write_all(bytemuck::cast_slice(&words))?;
            Ok(process)
        };
        start().map_err(Error::io(format!("start {}", path.display())))
    }

    fn resume(&mut self, core: u32, answer: u64, words: &mut Vec<u64>) -> Ending {
        if Watch::is_stopped() {
            words.clear();
            return Ending::Failed(FaultKind::Crash, "the launch was stopped".into());
        }
        self.exchange(core, answer, words).unwrap_or_else(|error| {
            words.clear();
            if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) {
                return Ending::Failed(FaultKind::Endless, "the kernel's process has stopped answering".into());
            }
            let _ = self.child.kill();
            let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            Ending::Failed(FaultKind::Crash, format!("the kernel's process ended unasked ({status})"))
        })
    }

    fn exchange(&mut self, core: u32, answer: u64, words: &mut Vec<u64>) -> io::Result<Ending> {
        self.channel.write_all(bytemuck::cast_slice(&[core.into(), answer]))?;
        let mut head = [0u64; 3];
        self.channel.read_exact(bytemuck::cast_slice_mut(&mut head))?;
        let (status, signal, [_, address, length]) = (head[0] as u32, head[0] >> 32, head);
        if length as usize > CHUNK_WORDS {
            return Err(ErrorKind::InvalidData.into());
        }
        words.resize(length as usize, 0);
        self.channel.read_exact(bytemuck::cast_slice_mut(words))?;
        let crash = |cause: &str| Ending::Failed(FaultKind::Crash, format!("the kernel's scalar code {cause}"));
        Ok(match (status, signal as i32) {
            (0, _) => Ending::Paused,
            (1, _) => Ending::Finished,
            (3, _) => {
                let cause = limits::blame_address_space(ErrorKind::OutOfMemory.into());
                Ending::Failed(FaultKind::Crash, format!("the kernel's process cannot map memory: {cause}"))
            }
            (4, _) => crash("divided by zero and then used the result, which is undefined on the device"),
            (_, libc::SIGPROF) => Ending::Failed(
                FaultKind::Endless,
                format!("the kernel's scalar code has run for {:?} and made no progress", self.silence_limit),
            ),
            (_, libc::SIGSEGV) if ADDRESSES.contains(&address) => {
                crash(&format!("used a plain pointer to GM at {address:#x}, outside what it may read or write there"))
            }
            (_, libc::SIGSEGV | libc::SIGBUS) => {
                crash("used a bad pointer (pointers into UB are not modelled), or overflowed its stack")
            }
            (_, libc::SIGABRT) => crash("aborted"),
            _ => crash(if cfg!(target_arch = "x86_64") {
                "overflowed a signed integer, shifted too far, indexed past an array, or trapped"
            } else {
                "divided by zero, overflowed a signed integer, shifted too far, or indexed past an array"
            }),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
