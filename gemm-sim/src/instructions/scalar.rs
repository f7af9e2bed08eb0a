//! GetValue, SetValue and DataCacheCleanAndInvalid. `timing` and `hazards` each follow the scalar unit's cache.

use super::arguments::Arguments;
use super::{Cost, DataOp, Decoded, Op, Tensor, Use};
use crate::arch::Timing;
use crate::hardware::{Pipe, Space};
use crate::report::Checked;
use crate::values::{Data, local};
use crate::{FaultKind, Region};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarRead {
    pub src: Tensor,
}

/// Only to UB.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarWrite {
    pub dst: Tensor,
    pub bits: u64,
}

impl DataOp for ScalarRead {
    fn name(&self) -> &'static str {
        "GetValue"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Read, self.src.space, Region::contiguous(self.src.address, self.src.element.bytes()));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let Tensor { space, address, element, .. } = self.src;
        let defined = if space == Space::Gm {
            data.gm.is_written(address..address + element.bytes())
        } else {
            data.local.element(local::at(&self.src), element.bytes()).map(|bits| data.local.scalar = bits).is_some()
        };
        if defined {
            return Ok(());
        }
        Err(FaultKind::Uninitialized
            .because(format!("GetValue reads {space} at {address:#x}, which holds no defined value")))
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Cycles(0.0)
    }
}

impl DataOp for ScalarWrite {
    fn name(&self) -> &'static str {
        "SetValue"
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Write, self.dst.space, Region::contiguous(self.dst.address, self.dst.element.bytes()));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        data.local.set_element(local::at(&self.dst), self.dst.element.bytes(), Some(self.bits));
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Cycles(0.0)
    }
}

pub(super) fn decode_read(args: &mut Arguments<'_>) -> Decoded {
    Ok(Some((Pipe::S, Op::ScalarRead(ScalarRead { src: scalar(args)? }))))
}

pub(super) fn decode_write(args: &mut Arguments<'_>) -> Decoded {
    Ok(Some((Pipe::S, Op::ScalarWrite(ScalarWrite { dst: scalar(args)?, bits: args.word() }))))
}

pub(super) fn decode_invalidate(args: &mut Arguments<'_>) -> Decoded {
    let whole_cache = args.flag();
    Ok(Some((Pipe::S, Op::Invalidate((!whole_cache).then(|| args.word())))))
}

fn scalar(args: &mut Arguments<'_>) -> Checked<Tensor> {
    let tensor = args.unaligned_tensor()?;
    if !matches!(tensor.space, Space::Gm | Space::Ub) {
        return Err(args.unsupported(&format!("a tensor in {}, which the scalar unit does not reach", tensor.space)));
    }
    args.aligned(&tensor, tensor.element.bytes()).map(|()| tensor)
}
