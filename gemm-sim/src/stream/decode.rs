//! Turns one core's records into instructions, and keeps the registers that later instructions depend on.

use super::arguments::{self, Arguments};
use super::instruction::*;
use super::{Topology, decode_copy, decode_cube, decode_vector};
use crate::arch::Arch;
use crate::element::Element;
use crate::hardware::{Pipe, Space};
use crate::report::{Checked, Problem, Site};
use crate::{CoreKind, FaultKind};

/// In the order of the header's `sim::Op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    FileName,
    NotModelled,
    SetFlag,
    WaitFlag,
    Barrier,
    CrossSet,
    CrossWait,
    Configure,
    SetFmatrix,
    ScalarRead,
    ScalarWrite,
    Invalidate,
    CopyCount,
    CopyBlocks,
    CopyPad,
    Nd2Nz,
    Fill,
    Load2d,
    LoadTranspose,
    Load3d,
    Mmad,
    Fixpipe,
    Vector,
    Brcb,
    ReduceMax,
}

const OPCODES: [(Opcode, &str); 25] = [
    (Opcode::FileName, ""),
    (Opcode::NotModelled, ""),
    (Opcode::SetFlag, "SetFlag"),
    (Opcode::WaitFlag, "WaitFlag"),
    (Opcode::Barrier, "PipeBarrier"),
    (Opcode::CrossSet, "CrossCoreSetFlag"),
    (Opcode::CrossWait, "CrossCoreWaitFlag"),
    (Opcode::Configure, "a mode setter"),
    (Opcode::SetFmatrix, "LoadData"),
    (Opcode::ScalarRead, "GetValue"),
    (Opcode::ScalarWrite, "SetValue"),
    (Opcode::Invalidate, "DataCacheCleanAndInvalid"),
    (Opcode::CopyCount, "DataCopy"),
    (Opcode::CopyBlocks, "DataCopy"),
    (Opcode::CopyPad, "DataCopyPad"),
    (Opcode::Nd2Nz, "DataCopy (Nd2Nz)"),
    (Opcode::Fill, "InitConstValue"),
    (Opcode::Load2d, "LoadData"),
    (Opcode::LoadTranspose, "LoadDataWithTranspose"),
    (Opcode::Load3d, "LoadData (3D)"),
    (Opcode::Mmad, "Mmad"),
    (Opcode::Fixpipe, "Fixpipe"),
    (Opcode::Vector, "a vector instruction"),
    (Opcode::Brcb, "Brcb"),
    (Opcode::ReduceMax, "WholeReduceMax"),
];

impl Opcode {
    pub fn of(head: u64) -> Option<Self> {
        OPCODES.get(usize::from(head as u8)).map(|&(opcode, _)| opcode)
    }
}

/// `None` is an instruction with a count of zero, which does nothing.
pub(super) type Decoded = Checked<Option<(Pipe, Op)>>;

pub(super) struct Context<'a> {
    pub arch: &'static Arch,
    pub kind: CoreKind,
    pub mixed: bool,
    pub topology: &'a Topology,
    pub site: Site,
    pub warning: Option<Box<Problem>>,
}

/// A core's registers. Those that outlive the kernel remember the line that set them.
#[derive(Debug, Default)]
pub(super) struct Decoder {
    atomic: Option<(Element, Site)>,
    hf32: Option<Site>,
    hf32_ties_away: bool,
    pub overflow: Overflow,
    has_sync_address: bool,
    /// The 3D load's l1W, in its left and its right register.
    pub matrix_rows: [Option<u64>; 2],
}

impl Decoder {
    #[inline]
    pub fn decode(&mut self, opcode: Opcode, words: &[u64], context: &mut Context<'_>) -> Decoded {
        let args = &mut Arguments::new(words, OPCODES[opcode as usize].1, context.arch, context.kind);
        match opcode {
            Opcode::FileName => Ok(None),
            Opcode::NotModelled => {
                Err(FaultKind::NotModelled.because(format!("the simulator does not model {}", arguments::text(words))))
            }
            Opcode::SetFlag => event(args, context).map(|event| Some((event.from, Op::SetFlag(event)))),
            Opcode::WaitFlag => event(args, context).map(|event| Some((event.to, Op::WaitFlag(event)))),
            Opcode::Barrier => match pipe(args.word(), args, context)? {
                Some(Pipe::S) => Err(args.unsupported("PIPE_S")),
                Some(pipe) => Ok(Some((pipe, Op::Barrier))),
                None => Ok(Some((Pipe::S, Op::BarrierAll))),
            },
            Opcode::CrossSet => self.cross_set(args, context),
            Opcode::CrossWait => Ok(Some((Pipe::S, Op::CrossWait { id: self.cross_id(args, context)? }))),
            Opcode::Configure => self.configure(args, context.site).map(|()| Some((Pipe::S, Op::Configure))),
            Opcode::SetFmatrix => decode_cube::set_matrix(args, self),
            Opcode::ScalarRead => Ok(Some((Pipe::S, Op::ScalarRead(scalar(args)?)))),
            Opcode::ScalarWrite => Ok(Some((Pipe::S, Op::ScalarWrite { dst: scalar(args)?, bits: args.word() }))),
            Opcode::Invalidate => Ok(Some((Pipe::S, Op::Invalidate((!args.flag()).then(|| args.word()))))),
            Opcode::CopyCount => decode_copy::counted(args, self),
            Opcode::CopyBlocks => decode_copy::strided(args, self),
            Opcode::CopyPad => decode_copy::padded(args, self),
            Opcode::Nd2Nz => decode_copy::nd_to_nz(args),
            Opcode::Fill => decode_copy::fill(args),
            Opcode::Load2d => decode_cube::load_2d(args),
            Opcode::LoadTranspose => decode_cube::load_transposed(args),
            Opcode::Load3d => decode_cube::load_3d(args, self),
            Opcode::Mmad => decode_cube::mmad(args, self),
            Opcode::Fixpipe => decode_cube::fixpipe(args, self),
            Opcode::Vector => decode_vector::element_wise(args, self),
            Opcode::Brcb => decode_vector::broadcast(args),
            Opcode::ReduceMax => decode_vector::reduce_max(args, self),
        }
    }

    /// Everything besides its record that decides how an instruction which the memo keeps is decoded.
    #[inline]
    pub fn modes(&self, kind: CoreKind) -> u64 {
        let hf32 = u64::from(self.hf32.is_some()) | u64::from(self.hf32_ties_away) << 1;
        kind as u64 | hf32 << 8 | (self.overflow as u64) << 16
    }

    /// Checks that the core leaves no mode behind for the next kernel.
    pub fn finish(&self) -> Checked {
        let (mode, site, reset) = match (self.atomic, self.hf32) {
            (Some((_, site)), _) => ("atomic add", site, "SetAtomicNone()"),
            (_, Some(site)) => ("HF32 mode", site, "SetHF32Mode(false)"),
            _ => return Ok(()),
        };
        Err(FaultKind::UncleanExit
            .because(format!("{mode} is still on when the kernel ends, and would apply to the next kernel"))
            .noting(site, "turned on here")
            .help(format!("call {reset} before the kernel returns")))
    }

    /// Whether a write to `dst` adds to what is there.
    pub fn is_atomic(&self, dst: &Tensor, args: &Arguments<'_>) -> Checked<bool> {
        match self.atomic {
            Some((element, _)) if dst.space == Space::Gm && element != dst.element => {
                Err(args.unsupported(&format!("{} data while SetAtomicAdd<{element}> is on", dst.element)))
            }
            atomic => Ok(atomic.is_some() && dst.space == Space::Gm),
        }
    }

    pub fn hf32(&self) -> Option<Rounding> {
        self.hf32.map(|_| if self.hf32_ties_away { Rounding::NearestAway } else { Rounding::NearestEven })
    }

    fn configure(&mut self, args: &mut Arguments<'_>, site: Site) -> Checked {
        // By the header's `sim::Register`.
        match (args.word(), args.word()) {
            (0, u64::MAX) => self.atomic = None,
            (0, element) => match Element::ALL
                .get(element as usize)
                .filter(|element| args.arch.atomics.contains(element))
            {
                Some(&element) => self.atomic = Some((element, site)),
                None => return Err(FaultKind::Unsupported.because("SetAtomicAdd takes signed types of up to 32 bits")),
            },
            (1, on) => self.hf32 = (on != 0).then_some(site),
            (2, mode) => self.hf32_ties_away = mode != 0,
            // The order in which Mmad fills its fractals changes no result.
            (3, _) => {}
            (4, 0) => self.overflow = Overflow::Saturate,
            (4, 1) => self.overflow = Overflow::Keep,
            (4, value) => return Err(FaultKind::FieldRange.because(format!("SetOverflow takes 0 or 1, not {value}"))),
            (_, 0) => return Err(FaultKind::CrossCore.because("SetSyncBaseAddr is given a null address")),
            _ => self.has_sync_address = true,
        }
        Ok(())
    }

    fn cross_id(&self, args: &mut Arguments<'_>, context: &mut Context<'_>) -> Checked<u8> {
        if !context.mixed {
            return Err(FaultKind::CrossCore
                .because("an AIC_ONLY or AIV_ONLY kernel has no cross-core flags")
                .help("give the kernel a MIX type, such as KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2)"));
        }
        if !self.has_sync_address {
            let message = "cross-core flags need the sync address, which only some launchers set for the kernel";
            context.warning = Some(FaultKind::CrossCore.because(message).help("call SetSyncBaseAddr first"));
        }
        Ok(args.field("flagId", 4, 15)? as u8)
    }

    fn cross_set(&self, args: &mut Arguments<'_>, context: &mut Context<'_>) -> Decoded {
        let mode = *args.choice("modeId", args.arch.cross_core_modes)?;
        let pipe = pipe(args.word(), args, context)?.filter(|&pipe| pipe != Pipe::S);
        let pipe = pipe.ok_or_else(|| args.unsupported("PIPE_S or PIPE_ALL"))?;
        let (id, in_sync_all) = (self.cross_id(args, context)?, args.flag());
        let &Topology { blocks, resident_blocks, cubes, vectors } = context.topology;
        let fail = |message: String| Err(FaultKind::CrossCore.because(message));
        match mode {
            CrossMode::AllOfKind if blocks > resident_blocks => fail(format!(
                "all {blocks} blocks must meet here, but the chip runs only {resident_blocks} at a time, so they never do"
            )),
            CrossMode::VectorPair if context.kind == CoreKind::Cube => Err(args.wrong_core("mode 1")),
            CrossMode::VectorPair | CrossMode::OtherKind if cubes == 0 || vectors == 0 => {
                fail("modes 1 and 2, and SyncAll<false>, need a kernel type with both kinds of core".into())
            }
            _ => {
                if id > 10 && !in_sync_all {
                    let message = format!("flag id {id} is reserved: SyncAll uses 11 to 14");
                    context.warning = Some(FaultKind::CrossCore.because(message).help("use ids 0 to 10"));
                }
                Ok(Some((pipe, Op::CrossSet { mode, id })))
            }
        }
    }
}

/// A pipe of this core, or `None` for `PIPE_ALL`.
#[inline]
fn pipe(word: u64, args: &Arguments<'_>, context: &Context<'_>) -> Checked<Option<Pipe>> {
    match Pipe::ALL.get(word as usize) {
        Some(pipe) if !args.arch.core(context.kind).pipes.contains(pipe) => {
            Err(args.wrong_core(&format!("PIPE_{pipe}")))
        }
        pipe => Ok(pipe.copied()),
    }
}

#[inline]
fn event(args: &mut Arguments<'_>, context: &mut Context<'_>) -> Checked<Event> {
    let pair = args.word();
    let (Some(from), Some(to)) = (pipe(pair / 8, args, context)?, pipe(pair % 8, args, context)?) else {
        return Err(args.unsupported("this event"));
    };
    let id = args.word();
    if id >= 6 {
        let problem =
            |state| FaultKind::Event.because(format!("event id {} {state}", id as i64)).help("use ids 0 to 5");
        if id >= 8 {
            return Err(problem("does not exist"));
        }
        context.warning = Some(problem("is reserved"));
    }
    Ok(Event { from, to, id: id as u8 })
}

fn scalar(args: &mut Arguments<'_>) -> Checked<Tensor> {
    let tensor = args.unaligned_tensor()?;
    if !matches!(tensor.space, Space::Gm | Space::Ub) {
        return Err(args.unsupported(&format!("a tensor in {}, which the scalar unit does not reach", tensor.space)));
    }
    args.aligned(&tensor, tensor.element.bytes()).map(|()| tensor)
}
