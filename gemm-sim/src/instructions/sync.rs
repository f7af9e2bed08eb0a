//! Events, barriers and cross-core flags. They move no data: `hazards` and `timing` give them their effect.

use std::fmt;

use super::arguments::Arguments;
use super::{Decoded, Op};
use crate::hardware::Pipe;
use crate::report::Checked;
use crate::stream::Topology;
use crate::{CoreKind, FaultKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub from: Pipe,
    pub to: Pipe,
    pub id: u8,
    /// A TPipe chose the id, so its reuse is as CANN intends.
    pub pooled: bool,
}

impl Event {
    /// One more than the greatest [`index`](Self::index).
    pub const COUNT: usize = 7 * 7 * 8;

    pub fn index(self) -> usize {
        (self.from as usize * 7 + self.to as usize) * 8 + usize::from(self.id)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<HardEvent::{}_{}>({})", self.from, self.to, self.id)
    }
}

/// Whose Sets raise whose counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum CrossMode {
    /// Mode 0: all cores of one kind, for each of them.
    AllOfKind,
    /// Mode 1: a block's vector cores, for each of them.
    VectorPair,
    /// Mode 2: a block's cube core for its vector cores, or all its vector cores for the cube core.
    OtherKind,
    /// Mode 4: a block's cube core for this one of its vector cores, or that one for the cube core.
    Single(u8),
}

/// One of a core's counters, by the id with which that core waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CrossId {
    pub number: u8,
    /// Mode 4 has counters of its own.
    pub is_single: bool,
}

impl CrossId {
    /// The call that waits for it.
    pub fn wait(self) -> String {
        format!("CrossCoreWaitFlag{}({})", if self.is_single { "<4, pipe>" } else { "" }, self.number)
    }
}

impl fmt::Display for CrossId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, if self.is_single { " of mode 4" } else { "" })
    }
}

/// A cube core's ids in mode 4 are this many for each vector core.
const IDS: u8 = 16;

/// Stands for a word of GM that cores poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mailbox(u64);

impl Mailbox {
    pub fn starts_full(self) -> bool {
        self.0 & 1 == 1
    }
}

pub(super) fn decode_mail(args: &mut Arguments<'_>) -> Decoded {
    all_resident(args)?;
    let mailbox = Mailbox(args.word());
    Ok(Some((Pipe::S, if args.flag() { Op::Post(mailbox) } else { Op::Take(mailbox) })))
}

fn all_resident(args: &Arguments<'_>) -> Checked {
    let &Topology { blocks, resident_blocks, .. } = args.topology;
    if blocks <= resident_blocks {
        return Ok(());
    }
    Err(FaultKind::CrossCore.because(format!(
        "all {blocks} blocks must meet here, but the chip runs only {resident_blocks} at a time, so they never do"
    )))
}

pub(super) fn decode_set(args: &mut Arguments<'_>) -> Decoded {
    event(args).map(|event| Some((event.from, Op::SetFlag(event))))
}

pub(super) fn decode_wait(args: &mut Arguments<'_>) -> Decoded {
    event(args).map(|event| Some((event.to, Op::WaitFlag(event))))
}

pub(super) fn decode_barrier(args: &mut Arguments<'_>) -> Decoded {
    match pipe(args.word(), args)? {
        Some(Pipe::S) => Err(args.unsupported("PIPE_S")),
        Some(Pipe::V) if args.arch.sync.orders_vectors => Err(args
            .unsupported("PIPE_V as the intrinsic, since this vector unit has no barrier")
            .help("PipeBarrier<PIPE_V>() is allowed, and does nothing")),
        Some(pipe) => Ok(Some((pipe, Op::Barrier))),
        None => Ok(Some((Pipe::S, Op::BarrierAll))),
    }
}

pub(super) fn decode_cross_set(args: &mut Arguments<'_>) -> Decoded {
    let mode = cross_mode(args)?;
    let pipe = pipe(args.word(), args)?.filter(|&pipe| pipe != Pipe::S || mode.is_none());
    let pipe = pipe.ok_or_else(|| args.unsupported(if mode.is_none() { "PIPE_ALL" } else { "PIPE_S or PIPE_ALL" }))?;
    let (own, in_sync_all) = cross_id(args, mode.is_none())?;
    let &Topology { cubes, vectors, .. } = args.topology;
    let (mode, number) = match (mode, args.kind) {
        (Some(mode), _) => (mode, own.number),
        (None, CoreKind::Cube) => (CrossMode::Single(own.number / IDS), own.number % IDS),
        (None, CoreKind::Vector) => (CrossMode::Single(args.index as u8 % 2), own.number + args.index as u8 % 2 * IDS),
    };
    if mode == CrossMode::AllOfKind {
        all_resident(args)?;
    }
    let fail = |message: String| Err(FaultKind::CrossCore.because(message));
    match mode {
        CrossMode::VectorPair if args.kind == CoreKind::Cube => Err(args.wrong_core("mode 1")),
        CrossMode::VectorPair | CrossMode::OtherKind if cubes == 0 || vectors == 0 => {
            fail("modes 1 and 2, and SyncAll<false>, need a kernel type with both kinds of core".into())
        }
        _ => {
            if number % IDS > 10 && !in_sync_all {
                let message = format!("flag id {own} is reserved: SyncAll uses 11 to 14");
                args.warning = Some(FaultKind::CrossCore.because(message).help("use ids 0 to 10"));
            }
            Ok(Some((pipe, Op::CrossSet { mode, id: CrossId { number, ..own } })))
        }
    }
}

pub(super) fn decode_cross_wait(args: &mut Arguments<'_>) -> Decoded {
    let (is_single, pipe) = if args.arch.sync.waits_on_pipes {
        (cross_mode(args)?.is_none(), pipe(args.word(), args)?.ok_or_else(|| args.unsupported("PIPE_ALL"))?)
    } else {
        args.words.nth(1);
        (false, Pipe::S)
    };
    Ok(Some((pipe, Op::CrossWait { id: cross_id(args, is_single)?.0 })))
}

/// `None` is mode 4, whose party depends on the id.
fn cross_mode(args: &mut Arguments<'_>) -> Checked<Option<CrossMode>> {
    match (args.word(), args.arch.sync.has_single_mode) {
        (mode @ 0..=2, _) => {
            Ok(Some([CrossMode::AllOfKind, CrossMode::VectorPair, CrossMode::OtherKind][mode as usize]))
        }
        (4, true) if (args.topology.cubes, args.topology.vectors) == (1, 2) => Ok(None),
        (4, true) => Err(FaultKind::CrossCore.because("mode 4 needs the kernel type MIX_AIC_1_2")),
        (mode, true) => {
            Err(FaultKind::FieldRange.because(format!("{}: modeId is {mode}; it must be 0, 1, 2 or 4", args.name)))
        }
        (mode, false) => Err(args.out_of_range("modeId", 32, mode, 0..=2)),
    }
}

/// Also whether the flag is one of SyncAll's, for which CANN's build arranges the sync address.
fn cross_id(args: &mut Arguments<'_>, is_single: bool) -> Checked<(CrossId, bool)> {
    let bits = if is_single && args.kind == CoreKind::Cube { 5 } else { 4 };
    let (number, in_sync_all) = (args.field("flagId", bits, (1 << bits) - 1)? as u8, args.flag());
    if !args.mixed {
        let problem = FaultKind::CrossCore.because("an AIC_ONLY or AIV_ONLY kernel has no cross-core flags");
        // The manual forbids this too, but Huawei's samples do it.
        if !in_sync_all || args.kind == CoreKind::Cube {
            return Err(
                problem.help("give the kernel a MIX type, such as KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2)")
            );
        }
        args.warning = Some(problem.help("the manual asks for __mix__(0, 1) in a vector kernel that calls SyncAll"));
    }
    if args.arch.sync.needs_address && !args.registers.has_sync_address && !in_sync_all {
        let message = "cross-core flags need the sync address, which only some launchers set for the kernel";
        args.warning = Some(FaultKind::CrossCore.because(message).help("call SetSyncBaseAddr first"));
    }
    Ok((CrossId { number, is_single }, in_sync_all))
}

/// A pipe of this core, or `None` for `PIPE_ALL`.
#[inline]
fn pipe(word: u64, args: &Arguments<'_>) -> Checked<Option<Pipe>> {
    match Pipe::ALL.get(word as usize) {
        Some(pipe) if !args.arch.core(args.kind).pipes.contains(pipe) => Err(args.wrong_core(&format!("PIPE_{pipe}"))),
        pipe => Ok(pipe.copied()),
    }
}

#[inline]
fn event(args: &mut Arguments<'_>) -> Checked<Event> {
    let pair = args.word();
    let (Some(from), Some(to)) = (pipe(pair / 8, args)?, pipe(pair % 8, args)?) else {
        return Err(args.unsupported("this event"));
    };
    let id = args.word();
    let pooled = args.registers.library.is_pooled(from, to, id);
    if id >= 6 && !pooled {
        let problem =
            |state| FaultKind::Event.because(format!("event id {} {state}", id as i64)).help("use ids 0 to 5");
        if id >= 8 {
            return Err(problem("does not exist"));
        }
        args.warning = Some(problem("is reserved"));
    }
    Ok(Event { from, to, id: id as u8, pooled })
}
