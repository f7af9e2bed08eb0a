//! Gather and Gatherb, which fetch elements or blocks from byte offsets. For the race check they read everything from
//! their lowest offset to their highest. A dirty offset gives a dirty element.

use super::lanes::{Lanes, check_types, full_repeat, operand, overlap, ub};
use super::mask::{Cover, Form, Mask, members};
use super::{Function, VectorOp};
use crate::arch::Timing;
use crate::element::Element;
use crate::hardware::{BLOCK, Space};
use crate::instructions::{Arguments, Decoded, Use};
use crate::report::{Checked, Problem};
use crate::values::LocalMemory;
use crate::{FaultKind, Region};

/// In a record, in place of what a survey will answer.
pub(super) const SURVEY: u64 = u64::MAX;

/// A survey that its pipe could not start in time has no answer to give.
pub(super) fn unsurveyed(function: Function) -> Box<Problem> {
    FaultKind::NotModelled.because(format!(
        "the simulator does not model {} behind a WaitFlag whose SetFlag comes later",
        function.name()
    ))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Gather {
    function: Function,
    dst: Lanes,
    /// The address that offsets count from, and the end of UB.
    base: u32,
    limit: u32,
    offsets: u32,
    mask: Mask,
    /// The first address that it reads, and the end of the last. `None` is the survey, which finds them.
    span: Option<(u32, u32)>,
}

impl Gather {
    /// The lanes that one offset fetches.
    fn lanes_each(&self) -> u64 {
        if self.function == Function::Gather { 1 } else { self.dst.element.per_block() }
    }

    /// The offsets as an operand, with one lane for each of them.
    fn offsets(&self) -> Lanes {
        let repeat_stride = (4 * full_repeat(self.dst.element) / self.lanes_each()) as u32;
        Lanes { element: Element::U32, address: self.offsets, block_stride: BLOCK as u32, repeat_stride }
    }

    /// The address of a lane's source, unless its offset is dirty.
    fn source(&self, local: &LocalMemory, repeat: u64, lane: u64) -> Checked<Option<u64>> {
        let (each, size) = (self.lanes_each(), self.dst.element.bytes());
        let Some(offset) = self.offsets().get(local, repeat, lane / each) else { return Ok(None) };
        // The sum has 32 bits, so an offset may be negative.
        let address = u64::from(self.base.wrapping_add(offset as u32));
        let fault = |kind: FaultKind, why: String| {
            let index = (repeat * full_repeat(self.dst.element) + lane) / each;
            Err(kind.because(format!("{}: offset {index} is {offset}, which {why}", self.function.name())))
        };
        if !address.is_multiple_of(each * size) {
            return fault(
                FaultKind::Misaligned,
                format!("gives an address that is no multiple of {} bytes", each * size),
            );
        }
        if address + each * size > self.limit.into() {
            return fault(
                FaultKind::OutOfBounds,
                format!("gives address {address:#x}, but UB ends at {:#x}", self.limit),
            );
        }
        Ok(Some(address + lane % each * size))
    }

    fn survey(&self, local: &mut LocalMemory) -> Checked {
        let (mut start, mut end) = (u64::MAX, 0);
        for (repeat, set) in self.mask.iter() {
            for lane in members(set) {
                if let Some(address) = self.source(local, repeat, lane)? {
                    (start, end) = (start.min(address), end.max(address + self.dst.element.bytes()));
                }
            }
        }
        local.scalar = start.min(end) | end << 32;
        Ok(())
    }
}

impl VectorOp for Gather {
    fn function(&self) -> Function {
        self.function
    }

    fn accesses(&self, touch: &mut impl FnMut(Use, Region)) {
        if self.function == Function::Gather {
            self.mask.regions(&self.offsets(), |region| touch(Use::Read, region));
        } else {
            touch(Use::Read, Region::contiguous(self.offsets.into(), self.mask.repeats() * BLOCK));
        }
        if let Some((start, end)) = self.span {
            touch(Use::Read, Region::contiguous(start.into(), end.saturating_sub(start).into()));
            self.mask.regions(&self.dst, |region| touch(Use::Write, region));
        }
    }

    fn execute(&self, local: &mut LocalMemory) -> Checked {
        let Some((start, end)) = self.span else { return self.survey(local) };
        let (size, mut values) = (self.dst.element.bytes(), [None; 128]);
        let in_place = overlap(
            &[Region::contiguous(start.into(), end.saturating_sub(start).into())],
            &[self.mask.span(&self.dst)],
        );
        for (repeat, set) in self.mask.iter() {
            let written = if in_place { self.mask.collect(&self.dst, 0..repeat) } else { Vec::new() };
            for lane in members(set) {
                let address = self.source(local, repeat, lane)?;
                if address.is_some_and(|address| !(start.into()..end.into()).contains(&address)) {
                    return Err(unsurveyed(self.function));
                }
                if address.is_some_and(|address| overlap(&[Region::contiguous(address, size)], &written)) {
                    let name = self.function.name();
                    let message = format!("{name} reads in repeat {repeat} what an earlier repeat writes");
                    return Err(FaultKind::Race.because(message));
                }
                values[lane as usize] = address.and_then(|address| local.element(ub(address), size));
            }
            members(set).for_each(|lane| self.dst.set(local, repeat, lane, values[lane as usize]));
        }
        Ok(())
    }

    fn cycles(&self, timing: &Timing) -> f64 {
        let lanes: u64 = self.mask.iter().map(|(_, set)| u64::from(set.count_ones())).sum();
        let rate = if self.function == Function::Gather { timing.gather_rate } else { timing.block_gather_rate };
        if self.answers() { 0.0 } else { (lanes / self.lanes_each()) as f64 / rate }
    }

    fn answers(&self) -> bool {
        self.span.is_none()
    }
}

pub(super) fn decode(function: Function, args: &mut Arguments<'_>) -> Decoded {
    let span = Some(args.word()).filter(|&span| span != SURVEY).map(|span| (span as u32, (span >> 32) as u32));
    let (mut dst, src) = ([Lanes::read(args, 8, 16)?], operand(args)?);
    let (base, offsets) = (args.field("srcBaseAddr", 32, u32::MAX.into())?, operand(args)?.address as u32);
    check_types(function, src.element, src.element, args)?;
    // The manual has a block stride of 0 mean 1.
    dst[0].block_stride = dst[0].block_stride.max(BLOCK as u32);
    let (cover, full) = (Cover::read(args)?, full_repeat(src.element));
    if cover.form == Form::Count {
        // CANN passes the whole repeats in 8 bits.
        args.within("the count", cover.low, 0..=256 * full - 1)?;
    }
    let Some(mask) = cover.resolve(full, &mut dst, args)? else { return Ok(None) };
    let (base, limit) = ((src.address + base) as u32, args.arch.memory(Space::Ub).bytes as u32);
    Gather { function, dst: dst[0], base, limit, offsets, mask, span }.issue()
}
