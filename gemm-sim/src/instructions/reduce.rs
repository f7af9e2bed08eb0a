//! WholeReduceMax.

use super::arguments::Arguments;
use super::lanes::{Lanes, REPEAT, Repeat, check_type, collect, extreme, lanes, overlap};
use super::{Cost, DataOp, Decoded, Op, Use};
use crate::arch::Timing;
use crate::element::Float;
use crate::hardware::{Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, LocalMemory, Overflow, local, number};
use crate::{FaultKind, Region};

/// Each repeat's greatest lane becomes one element.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReduceMax {
    pub dst: u64,
    pub dst_stride: u64,
    pub src: Lanes,
    pub float: Float,
    pub repeats: u64,
    pub lanes: u64,
    pub overflow: Overflow,
}

impl ReduceMax {
    pub fn destination(&self) -> Region {
        Region::strided(self.dst, self.src.element.bytes(), self.repeats, self.dst_stride)
    }
}

impl DataOp for ReduceMax {
    fn name(&self) -> &'static str {
        "WholeReduceMax"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        self.src.regions(0, self.repeats, self.lanes, |region| touch(Use::Read, Space::Ub, region));
        touch(Use::Write, Space::Ub, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        reduce_max(self, data.local)
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        Cost::Cycles(self.repeats as f64 * timing.reduction_cycles)
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, src) = (args.unaligned_tensor()?, args.tensor_in("operands", &[Space::Ub])?);
    check_type(src.element, args.arch.vector.reduce_elements, args)?;
    let float = src.element.float().ok_or_else(|| args.not_modelled("integers"))?;
    let size = src.element.bytes();
    args.aligned(&dst, size)?;
    let reduce = ReduceMax {
        lanes: args.field("mask", 32, REPEAT / size)?,
        repeats: args.u8("repeatTimes")?,
        dst: dst.address,
        dst_stride: args.u16("dstRepStride")? * size,
        src: lanes(src, args.u16("srcBlkStride")?, args.u16("srcRepStride")?),
        float,
        overflow: args.registers.overflow,
    };
    if reduce.lanes == 0 {
        return Ok(None);
    }
    let reads_own_output = |repeat| {
        let written = Region::strided(reduce.dst, size, repeat, reduce.dst_stride);
        overlap(&collect(&reduce.src, repeat, 1, reduce.lanes), &[written])
    };
    if let Some(repeat) = (1..reduce.repeats).find(|&repeat| reads_own_output(repeat)) {
        return Err(
            FaultKind::Race.because(format!("WholeReduceMax reads in repeat {repeat} what an earlier repeat writes"))
        );
    }
    Ok((reduce.repeats > 0).then_some((Pipe::V, Op::ReduceMax(reduce))))
}

fn reduce_max(reduce: &ReduceMax, local: &mut LocalMemory) -> Checked {
    let (element, lanes, mut operand) = (reduce.src.element, reduce.lanes as usize, Repeat::splat(0));
    for repeat in 0..reduce.repeats {
        operand.load(local, &reduce.src, repeat, lanes);
        let values = operand.bits[..lanes].iter().map(|&bits| number::widen(bits, reduce.float));
        let greatest = values.fold(f32::NEG_INFINITY, |a, b| extreme(a, b, true));
        let clean = operand.dirty << (128 - lanes) == 0;
        let bits = number::narrow(greatest, reduce.float, if clean { reduce.overflow } else { Overflow::Keep })?;
        let to = local::offset(Space::Ub, reduce.dst + repeat * reduce.dst_stride);
        local.set_element(to, element.bytes(), clean.then_some(bits.into()));
    }
    Ok(())
}
