//! One call of a kernel, from Python's arguments to its results.

mod binder;
mod given;

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

pub use self::binder::Binder;
use crate::array::{Detour, Place};
use crate::error::bad_value;
use crate::fit::View;
use crate::kernel::Kernel;
use crate::list::Members;
use crate::signature::Parameter;
use crate::{host, npu};

/// An argument that is ready to launch.
pub struct Slot<'py> {
    pub data: Data<'py>,
    /// What the caller gave, or else the new output.
    object: Bound<'py, PyAny>,
    /// The array that the kernel uses, if `object` is not one that it can.
    stand_in: Option<Bound<'py, PyAny>>,
    pub is_new: bool,
}

pub enum Data<'py> {
    View(View),
    List(Bound<'py, Members>),
}

pub type Slots<'py> = SmallVec<[Slot<'py>; 8]>;

impl Slot<'_> {
    pub fn spans(&self, parameter: &Parameter) -> impl Iterator<Item = Range<u64>> {
        let (own, listed) = match &self.data {
            Data::View(view) => (Some(view.span(parameter)), &[][..]),
            Data::List(members) => (None, &members.get().spans[..]),
        };
        own.into_iter().chain(listed.iter().cloned())
    }
}

pub fn call<'py>(
    kernel: &'py Kernel,
    operands: &Bound<'py, PyTuple>,
    named: &Bound<'py, PyDict>,
    is_dispatched: bool,
) -> Result<Bound<'py, PyAny>, Detour> {
    let (py, parameters) = (operands.py(), &kernel.signature.parameters);
    let given = given::by_parameter(&kernel.signature, operands, named)?;
    let mut binder = Binder::new(py, kernel, is_dispatched)?;
    let slots = binder.bind(given)?;
    refuse_overlap(parameters, &slots)?;
    match binder.place() {
        Place::Host => host::run(py, kernel, &slots)?,
        Place::Npu(device, index) => npu::run(kernel, &slots, device, *index, is_dispatched)?,
    }

    let mut results = SmallVec::<[_; 4]>::new();
    for (parameter, slot) in parameters.iter().zip(slots).filter(|(parameter, _)| parameter.argument.is_written()) {
        if !slot.is_new {
            binder.finish_output(parameter, &slot)?;
        }
        results.push(slot.object);
    }
    Ok(if results.len() == 1 { results.remove(0) } else { PyTuple::new(py, results)?.into_any() })
}

/// A new output overlaps nothing.
fn refuse_overlap(parameters: &[Parameter], slots: &[Slot]) -> PyResult<()> {
    let all = || parameters.iter().zip(slots).enumerate().filter(|(_, (_, slot))| !slot.is_new);
    for (index, (output, slot)) in all().filter(|(_, (parameter, _))| parameter.argument.is_written()) {
        let mut written: SmallVec<[_; 1]> = slot.spans(output).filter(|span| !span.is_empty()).collect();
        written.sort_unstable_by_key(|span| span.start);
        let meets = |span: Range<u64>| {
            let next = written.partition_point(|written| written.end <= span.start);
            !span.is_empty() && written.get(next).is_some_and(|written| written.start < span.end)
        };
        let other = match written.windows(2).any(|pair| pair[1].start < pair[0].end) {
            true => Some(output),
            false => all()
                .find(|(other, (parameter, slot))| *other != index && slot.spans(parameter).any(meets))
                .map(|(_, (other, _))| other),
        };
        if let Some(other) = other {
            return Err(bad_value(format!(
                "`{}` is written, but overlaps `{}` in memory",
                output.name(),
                other.name()
            )));
        }
    }
    Ok(())
}
