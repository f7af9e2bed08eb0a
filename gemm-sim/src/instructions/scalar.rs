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
    pub(super) how: Reading,
}

/// In the order of the header's `sim::Reading`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// Of GM, which the kernel's process has read for itself.
    Cached,
    /// Of GM, by a core whose own stores the process may not see yet.
    CachedAfterStore,
    /// Of UB, or of GM past the cache.
    Direct,
    /// The simulator's own look at an element, which may be anywhere and dirty.
    Peek,
}

/// The header's `sim::undefinedBits`.
const UNDEFINED: u64 = 0xa5a5_a5a5_a5a5_a5a5;

impl ScalarRead {
    /// Whether the kernel's scalar code waits for the simulator to give it the value.
    pub fn is_answered(&self) -> bool {
        self.how != Reading::Cached
    }

    pub fn is_cached(&self) -> bool {
        matches!(self.how, Reading::Cached | Reading::CachedAfterStore)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScalarWrite {
    pub dst: Tensor,
    pub bits: u64,
    /// Whether a write to GM goes through the cache.
    pub cached: bool,
}

impl DataOp for ScalarRead {
    fn name(&self) -> &'static str {
        if self.src.space == Space::Gm && self.how == Reading::Direct { "ReadGmByPassDCache" } else { "GetValue" }
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        if self.how != Reading::Peek {
            touch(Use::Read, self.src.space, Region::contiguous(self.src.address, self.src.element.bytes()));
        }
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let Tensor { space, address, element, .. } = self.src;
        let bits = if space == Space::Gm {
            data.gm.element(address, element.bytes())
        } else {
            data.local.element(local::at(&self.src), element.bytes())
        };
        if self.is_answered() {
            data.local.scalar = bits.unwrap_or(UNDEFINED);
        }
        if bits.is_some() || self.how == Reading::Peek {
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
        if self.cached { "SetValue" } else { "WriteGmByPassDCache" }
    }

    #[inline]
    fn accesses(&self, mut touch: impl FnMut(Use, Space, Region)) {
        touch(Use::Write, self.dst.space, Region::contiguous(self.dst.address, self.dst.element.bytes()));
    }

    fn execute(&self, data: &mut Data<'_>) -> Checked {
        let Tensor { space, address, element, .. } = self.dst;
        if space == Space::Gm {
            let bytes = &self.bits.to_le_bytes()[..element.bytes() as usize];
            let region = Region::contiguous(address, element.bytes());
            return data.gm.store(region, std::iter::once((address, bytes)), None, Vec::new());
        }
        data.local.set_element(local::at(&self.dst), self.dst.element.bytes(), Some(self.bits));
        Ok(())
    }

    #[inline]
    fn cost(&self, _: &Timing) -> Cost {
        Cost::Cycles(0.0)
    }
}

pub(super) fn decode_read(args: &mut Arguments<'_>) -> Decoded {
    use Reading::*;
    let (src, how) =
        (args.unaligned_tensor()?, *args.choice("the reading", &[Cached, CachedAfterStore, Direct, Peek])?);
    let (end, memory) = (src.address.saturating_add(src.element.bytes()), args.arch.memory(src.space).bytes);
    if how == Peek && end > memory {
        return Err(FaultKind::OutOfBounds
            .because(format!("the element at {:#x} is past the end of {}", src.address, src.space)));
    }
    check(args, &src, how == Peek)?;
    Ok(Some((Pipe::S, Op::ScalarRead(ScalarRead { src, how }))))
}

pub(super) fn decode_write(args: &mut Arguments<'_>) -> Decoded {
    let dst = args.unaligned_tensor()?;
    check(args, &dst, false)?;
    Ok(Some((Pipe::S, Op::ScalarWrite(ScalarWrite { dst, bits: args.word(), cached: args.flag() }))))
}

pub(super) fn decode_invalidate(args: &mut Arguments<'_>) -> Decoded {
    let whole_cache = args.flag();
    Ok(Some((Pipe::S, Op::Invalidate((!whole_cache).then(|| args.word())))))
}

fn check(args: &Arguments<'_>, tensor: &Tensor, anywhere: bool) -> Checked {
    if tensor.element.bits() < 8 {
        return Err(args.not_modelled(&format!("{} elements", tensor.element)));
    }
    if !anywhere && !matches!(tensor.space, Space::Gm | Space::Ub) {
        return Err(args.unsupported(&format!("a tensor in {}, which the scalar unit does not reach", tensor.space)));
    }
    args.aligned(tensor, tensor.element.bytes())
}
