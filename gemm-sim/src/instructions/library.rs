//! The records of queues, printf and assertions. None is an instruction: a queue's effect is in the flags that it
//! records, and these only explain them, or report a misuse that the header has found.

use std::ops::Range;

use super::Decoded;
use super::arguments::{Arguments, text};
use crate::FaultKind;
use crate::hardware::{Pipe, Space};
use crate::report::{Problem, Raced, Site};

/// For each core, as on the device.
const MOST_PRINTED: usize = 1 << 20;

/// What a core's library calls have told the simulator.
#[derive(Debug, Default)]
pub(crate) struct Library {
    /// Lines for the next misuse to show.
    mentions: Vec<(Site, &'static str)>,
    /// By pair of pipes, a bit for each event id that a TPipe has handed out.
    pooled: [[u8; 8]; 8],
    queues: Vec<Queue>,
    pub printed: String,
    /// The message of the assertion that is failing.
    failure: Option<String>,
    /// What `DataCopyPad` pads with, unless it is given a value.
    pub(super) pad_value: Option<u64>,
}

#[derive(Debug)]
struct Queue {
    space: Space,
    bytes: Range<u64>,
    buffer_bytes: u64,
    /// The pipes before and after `EnQue`.
    pipes: Option<(Pipe, Pipe)>,
}

impl Library {
    pub(super) fn is_pooled(&self, from: Pipe, to: Pipe, id: u64) -> bool {
        id < 8 && self.pooled[from as usize][to as usize] >> id & 1 == 1
    }

    /// What would mend a race in the terms of a queue, if it is on a queue's buffer.
    pub fn advice(&self, &Raced { space, starts, earlier, later }: &Raced) -> Option<String> {
        let (low, high) = (starts[0].min(starts[1]), starts[0].max(starts[1]));
        let queue = self.queues.iter().rfind(|queue| queue.space == space && queue.bytes.contains(&low))?;
        let end = low + queue.buffer_bytes - (low - queue.bytes.start) % queue.buffer_bytes;
        if high >= end {
            let size = queue.buffer_bytes;
            return Some(format!("the access from {low:#x} runs past the end of its queue's buffer of {size} bytes"));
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
            let queues = &mut args.registers.library.queues;
            queues.retain(|old| old.space != first.space || old.bytes.start != bytes.start);
            queues.push(Queue { space: first.space, bytes, buffer_bytes, pipes });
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
        _ => args.registers.library.pad_value = Some(args.word()),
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
        6 => queue("the tensor does not come from a queue").help("pass what AllocTensor or DeQue returned"),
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
