//! InitConstValue.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::Region;
use crate::arch::Timing;
use crate::hardware::Space;
use crate::report::Checked;
use crate::values::{Data, local};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fill {
    pub dst: Tensor,
    pub rows: u64,
    pub bytes: u64,
    pub stride: u64,
    pub bits: u64,
}

impl Fill {
    pub fn destination(&self) -> Region {
        Region::strided(self.dst.address, self.bytes, self.rows, self.stride)
    }
}

impl DataOp for Fill {
    fn name(&self) -> &'static str {
        "InitConstValue"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Write, self.dst.space, self.destination());
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        for row in self.destination().row_ranges() {
            let range = local::offset(self.dst.space, row.start)..local::offset(self.dst.space, row.end);
            data.local.fill(range, self.dst.element.bytes(), Some(self.bits));
        }
        Ok(())
    }

    #[inline]
    fn cost(&self, timing: &Timing) -> Cost {
        Cost::Cycles(timing.cycles_into(self.dst.space, self.rows * self.bytes))
    }
}

pub(super) fn decode(args: &mut Arguments<'_>) -> Decoded {
    let (dst, paths) = (args.tensor()?, args.arch.paths.fill);
    let Some(&(_, pipe)) = paths.iter().find(|(to, _)| *to == dst.space) else {
        return Err(args.misplaced("destination", &dst, paths.iter().map(|(to, _)| to)));
    };
    if !matches!(dst.element.bits(), 16 | 32) {
        return Err(args.unsupported(&dst.element.to_string()).help("fill through a 16-bit view of the tensor"));
    }
    let (rows, units) = (args.field("repeatTimes", 16, 32767)?, args.field("blockNum", 16, 32767)?);
    let (gap, unit) = (args.field("dstGap", 16, 32767)?, args.arch.memory(dst.space).alignment);
    let fill = Fill { dst, rows, bytes: units * unit, stride: (units + gap) * unit, bits: args.word() };
    Ok((rows > 0 && units > 0).then_some((pipe, Op::Fill(fill))))
}
