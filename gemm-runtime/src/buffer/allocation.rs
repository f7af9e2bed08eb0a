//! Device memory, and the streams whose queued work uses it.
//!
//! A stream's claim and its reference to the allocation begin at a launch and end when it has been waited for. So memory
//! is never freed under a kernel, and a copy or a launch can first wait for whichever stream is in its way.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gemm_dsl::internal::{Extent, Owner, Shape, Value};
use gemm_dsl::{Argument, ElementType};

use crate::backend::Memory;
use crate::stream::Work;
use crate::{Device, Error, Result};

pub(crate) struct Allocation {
    pub device: Device,
    pub memory: Box<dyn Memory>,
    pub address: u64,
    pub bytes: u64,
    pub borrowed: bool,
    /// For the table of a tensor list: what it says of each tensor.
    pub members: Vec<Member>,
    claims: Mutex<Vec<Claim>>,
}

pub(crate) struct Member {
    pub allocation: Arc<Allocation>,
    pub address: u64,
    pub extent: Extent,
}

struct Claim {
    work: Arc<Work>,
    writes: bool,
}

impl Allocation {
    pub(crate) fn owned(device: &Device, memory: Box<dyn Memory>, bytes: u64) -> Self {
        Self { borrowed: false, claims: Mutex::new(Vec::with_capacity(2)), ..Self::borrowed(device, memory, bytes) }
    }

    pub(crate) fn borrowed(device: &Device, memory: Box<dyn Memory>, bytes: u64) -> Self {
        let (device, address) = (device.clone(), memory.address());
        Self { device, memory, address, bytes, borrowed: true, members: Vec::new(), claims: Mutex::default() }
    }

    /// The memory of a value, which must hold all that a kernel would reach through it. Buffers make no other views, but
    /// the hidden items that the derive needs are open to any safe code.
    pub(crate) fn holding<'a>(argument: &Argument, value: &Value<'a>) -> Result<&'a Self> {
        let holds = |owner: &&Self| match value.shape {
            Shape::List(extents) => {
                let listed = owner.members.iter().map(|member| &member.extent);
                let is_inside = |member: &Member| member.allocation.contains(argument, member.address, &member.extent);
                value.address == owner.address && listed.eq(extents) && owner.members.iter().all(is_inside)
            }
            // A kernel that wrote to a list's table could send the next one anywhere.
            _ if !owner.members.is_empty() => false,
            _ => tensors(value).all(|(address, extent)| owner.contains(argument, address, &extent)),
        };
        let owner = value.owner.and_then(|owner| owner.downcast_ref()).filter(holds);
        owner.ok_or_else(|| Error::input(format!("{} is not a view of a buffer that holds it", argument.name())))
    }

    fn contains(&self, argument: &Argument, address: u64, extent: &Extent) -> bool {
        let format = argument.element().format();
        let bytes = format.bytes(extent.span(argument.element(), argument.layout()));
        let room = address.checked_sub(self.address).and_then(|offset| self.bytes.checked_sub(offset));
        address.is_multiple_of(format.bytes(1)) && room.is_some_and(|room| bytes <= room)
    }

    pub(crate) fn of(owner: &Owner) -> &Self {
        owner.downcast_ref().expect("only buffers make views")
    }

    pub(crate) fn shared(owner: &Owner) -> Arc<Self> {
        owner.clone().downcast().expect("only buffers make views")
    }

    /// Waits for each stream but `except` that writes this memory, or that reads it if the caller `writes`.
    pub(crate) fn settle(&self, writes: bool, except: Option<&Arc<Work>>) -> Result<()> {
        let in_the_way =
            |claim: &&Claim| (writes || claim.writes) && !except.is_some_and(|own| Arc::ptr_eq(own, &claim.work));
        loop {
            // The lock is let go first, since the wait ends by taking the claim away.
            let Some(work) = self.claims().iter().find(in_the_way).map(|claim| claim.work.clone()) else {
                return Ok(());
            };
            work.synchronize()?;
        }
    }

    /// Returns whether the claim is new, in which case the stream must retain this allocation.
    pub(crate) fn claim(&self, work: &Arc<Work>, writes: bool) -> bool {
        if self.borrowed {
            return false;
        }
        let mut claims = self.claims();
        if let Some(claim) = claims.iter_mut().find(|claim| Arc::ptr_eq(&claim.work, work)) {
            claim.writes |= writes;
            return false;
        }
        claims.push(Claim { work: work.clone(), writes });
        true
    }

    pub(crate) fn release(&self, work: &Work) {
        self.claims().retain(|claim| !std::ptr::eq(&*claim.work, work));
    }

    fn claims(&self) -> MutexGuard<'_, Vec<Claim>> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn byte_size(element: ElementType, len: usize) -> Result<u64> {
    Some(element.format().bytes(len as u64))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or_else(|| Error::input(format!("{len} elements of {element} are too many to address")))
}

/// The address and extent of each tensor of a value. A vector is one row.
pub(crate) fn tensors<'a>(value: &Value<'a>) -> impl Iterator<Item = (u64, Extent)> + use<'a> {
    let row = |len| Extent { count: 1, rows: 1, columns: len, leading: len, stride: len };
    let (single, members) = match value.shape {
        Shape::Matrices(extent) => (Some(extent), &[][..]),
        Shape::Vector(len) | Shape::Groups { len, .. } => (Some(row(len)), &[][..]),
        Shape::List(_) => (None, value.owner.map_or(&[][..], |owner| &Allocation::of(owner).members)),
        Shape::Scalar(_) => (None, &[][..]),
    };
    let listed = members.iter().map(|member| (member.address, member.extent));
    single.map(|extent| (value.address, extent)).into_iter().chain(listed)
}

/// The bytes from the first to the last that each tensor of an argument addresses.
pub(crate) fn spans(argument: &Argument, value: &Value) -> impl Iterator<Item = Range<u64>> {
    let (element, layout) = (argument.element(), argument.layout());
    tensors(value).map(move |(address, extent)| address..address + element.format().bytes(extent.span(element, layout)))
}
