//! The records of queues, printf and assertions. None is an instruction: a queue's effect is in the flags that it
//! records, and these only explain them, or report a misuse that the header has found.

use std::ops::Range;

use super::arguments::{Arguments, text};
use super::{Access, Decoded, Op, Use};
use crate::FaultKind;
use crate::hardware::{Pipe, Space};
use crate::report::{Problem, Raced, Site};

/// For each core, as on the device.
const MOST_PRINTED: usize = 1 << 20;

/// Pools that are reset in a loop can make any number, of which the oldest are forgotten.
const MOST_BUFFERS: usize = 256;

/// What a core's library calls have told the simulator.
#[derive(Debug, Default)]
pub(crate) struct Library {
    /// Lines for the next misuse to show.
    mentions: Vec<(Site, &'static str)>,
    /// By pair of pipes, a bit for each event id that a TPipe has handed out.
    pooled: [[u8; 8]; 8],
    /// Those of shared pools overlap.
    buffers: Vec<Buffers>,
    pub printed: String,
    /// The message of the assertion that is failing.
    failure: Option<String>,
    /// What `DataCopyPad` pads with, unless it is given a value.
    pub(super) pad_value: Option<u64>,
}

/// What one `InitBuffer` has made.
#[derive(Debug)]
struct Buffers {
    site: Site,
    space: Space,
    bytes: Range<u64>,
    buffer_bytes: u64,
    /// For a queue, the pipes before and after `EnQue`.
    pipes: Option<(Pipe, Pipe)>,
}

impl Buffers {
    /// The end of the buffer that holds an address.
    fn end(&self, space: Space, address: u64) -> Option<u64> {
        let holds = self.space == space && self.bytes.contains(&address);
        holds.then(|| address + self.buffer_bytes - (address - self.bytes.start) % self.buffer_bytes)
    }
}

impl Library {
    /// The warning for a write that starts in a buffer and ends past it. Kernels do that on purpose too.
    pub fn overrun(&self, op: &Op) -> Option<Box<Problem>> {
        let mut found = None;
        if !self.buffers.is_empty() {
            op.accesses(|Access { space, region, usage }| {
                let holders = self.buffers.iter().filter_map(|each| Some((each.end(space, region.start)?, each)));
                let longest = holders.filter(|_| usage == Use::Write).max_by_key(|&(end, _)| end);
                found = found
                    .or(longest.filter(|&(end, _)| region.end() > end).map(|(end, each)| (region.end() - end, each)));
            });
        }
        let (excess, Buffers { site, buffer_bytes, .. }) = found?;
        let message = format!("{} writes {excess} bytes past the end of its buffer of {buffer_bytes} bytes", op.name());
        Some(
            FaultKind::OutOfBounds
                .because(message)
                .noting(*site, "the buffer is made here")
                .help("InitBuffer counts bytes"),
        )
    }

    pub(super) fn is_pooled(&self, from: Pipe, to: Pipe, id: u64) -> bool {
        id < 8 && self.pooled[from as usize][to as usize] >> id & 1 == 1
    }

    /// What would mend a race in the terms of a queue, if it is on a queue's buffer.
    pub fn advice(&self, &Raced { space, starts, earlier, later }: &Raced) -> Option<String> {
        let (low, high) = (starts[0].min(starts[1]), starts[0].max(starts[1]));
        let (end, queue) = self.buffers.iter().rev().find_map(|each| Some((each.end(space, low)?, each)))?;
        if high >= end {
            let size = queue.buffer_bytes;
            return Some(format!("the access from {low:#x} runs past the end of its buffer of {size} bytes"));
        }
        let pipes = queue.pipes?;
        if pipes == (earlier, later) {
            Some("the tensor belongs to a queue: call EnQue after the first, and DeQue before the second".into())
        } else if pipes == (later, earlier) {
            Some(
                "the tensor belongs to a queue: call FreeTensor after the first, and AllocTensor before the second"
                    .into(),
            )
        } else {
            None
        }
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    // By the header's `sim::Notice`.
    match args.word() {
        0 => {
            let notes = [
                "allocated here, and neither queued nor freed since",
                "queued here, and still in the queue",
                "taken from the queue here, and not freed since",
                "freed here",
            ];
            let mention = (args.site, *args.choice("a mention", &notes)?);
            let mentions = &mut args.registers.library.mentions;
            mentions.extend((!mentions.contains(&mention)).then_some(mention));
        }
        1 => {
            let problem = misuse(args.word(), args.word(), args.word());
            let mentions = args.registers.library.mentions.iter();
            return Err(mentions.fold(problem, |problem, &(site, note)| problem.noting(site, note)));
        }
        2 => {
            let (pair, id) = (args.word() as usize, args.word());
            args.registers.library.pooled[pair / 8 % 8][pair % 8] |= 1 << (id % 8);
        }
        3 => {
            let first = args.unaligned_tensor()?;
            let (buffer_bytes, count) = (u64::from(args.word() as u32), u64::from(args.word() as u8));
            let (bytes, pipes) = (first.address..first.address + buffer_bytes * count, pipes(args.word()));
            let (space, size) = (first.space, args.arch.memory(first.space).bytes);
            if bytes.end > size {
                let message = format!("InitBuffer needs {} bytes of {space} in all, but it has {size}", bytes.end);
                args.warning = Some(FaultKind::OutOfBounds.because(message));
            }
            let buffers = &mut args.registers.library.buffers;
            buffers.retain(|old| old.space != space || old.bytes != bytes);
            buffers.drain(..buffers.len().saturating_sub(MOST_BUFFERS));
            buffers.push(Buffers { site: args.site, space, bytes, buffer_bytes, pipes });
        }
        4 => {
            let Library { failure, printed, .. } = &mut args.registers.library;
            let kept = failure.as_mut().unwrap_or(printed);
            if kept.len() < MOST_PRINTED {
                *kept += &text(args.words.as_slice());
            }
        }
        5 => {
            if let Some(message) = args.registers.library.failure.replace(String::new()) {
                return Err(FaultKind::Assertion.because(message.trim_end()));
            }
        }
        6 => args.registers.library.pad_value = Some(args.word()),
        7 => {
            let problem = FaultKind::NotModelled.because("GetSystemCycle counts its own calls here, and not time");
            args.warning = Some(problem.help("a branch on its value may go the other way on the device"));
        }
        _ => args.registers.library.buffers.clear(),
    }
    Ok(None)
}

fn pipes(event: u64) -> Option<(Pipe, Pipe)> {
    Some((*Pipe::ALL.get(event as usize / 8)?, *Pipe::ALL.get(event as usize % 8)?))
}

/// By the header's `sim::Misuse`.
fn misuse(which: u64, first: u64, second: u64) -> Box<Problem> {
    let (from, to) = pipes(first).unwrap_or((Pipe::S, Pipe::S));
    let queue = |message: &str| FaultKind::Queue.because(message);
    match which {
        0 => queue("this call needs a TPipe, and the core has none").help("construct a TPipe first"),
        1 => queue("this queue or TBuf has no memory").help("call InitBuffer on it first, with at least one buffer"),
        2 => FaultKind::Deadlock
            .because(match first {
                1 => "AllocTensor never returns, because the queue's only buffer is in use".into(),
                _ => format!("AllocTensor never returns, because all {first} of the queue's buffers are in use"),
            })
            .help("call FreeTensor after a tensor's last use, or give the queue more buffers in InitBuffer"),
        3 => FaultKind::Race
            .because(format!(
                "DeQue finds the queue empty, so nothing orders the tensor's writer on PIPE_{from} before its reader on PIPE_{to}"
            ))
            .help("call EnQue once the tensor is written"),
        4 => queue("DeQue finds the queue empty").help("match each DeQue with an earlier AllocTensor and EnQue"),
        5 => queue(&format!("EnQue finds the queue full: its depth is {first}"))
            .help("call DeQue in between, or raise the depth in the queue's type"),
        6 => queue("the tensor does not come from this queue").help("pass what its AllocTensor or DeQue returned"),
        7 => queue("FreeTensor is given a tensor that is free already"),
        8 => FaultKind::Event
            .because(format!("all 8 ids of HardEvent::{from}_{to} are taken"))
            .help("each queued or freed tensor holds one: use fewer buffers, or call FreeAllEvent or ReleaseEventID"),
        9 => queue(&format!("InitBuffer makes {first} buffers in all, but there is room to describe only {second}"))
            .help("a TPipe holds 64 buffers, and a TBufPool as many as its second template argument"),
        10 => queue("FreeTensor is given a tensor that is still in the queue").help("call DeQue before using it"),
        11 => FaultKind::CrossCore
            .because(format!("byte {first} of the workspace that the cores poll does not hold 0, or is past its end"))
            .help("give it 32 bytes for each core and event, and clear them first"),
        _ => FaultKind::OutOfBounds.because(format!("{first} bytes are asked of a pool or a scratch buffer that has {second}")),
    }
}
