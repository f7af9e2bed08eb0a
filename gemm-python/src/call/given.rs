//! Sorts a call's positional arguments, keywords and `out=` by parameter.

use gemm_dsl::Role;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use crate::error::bad_type;
use crate::signature::Signature;

/// `None` for an output that has to be made.
pub type Given<'py> = SmallVec<[Option<Bound<'py, PyAny>>; 8]>;

pub fn by_parameter<'py>(
    signature: &Signature,
    operands: &Bound<'py, PyTuple>,
    named: &Bound<'py, PyDict>,
) -> PyResult<Given<'py>> {
    let (py, parameters) = (operands.py(), &signature.parameters);
    // Two scales in the wrong order could pass every check.
    let positional = if parameters[2].argument.role() == Role::InOut { 3 } else { 2 };
    if operands.len() > positional {
        let last = parameters[positional - 1].name();
        return Err(bad_type(format!(
            "the arguments after `{last}` are passed by name; the kernel takes {}",
            signature.names()
        )));
    }
    let mut given: Given = operands.iter().map(Some).collect();
    given.resize(parameters.len(), None);
    let mut set =
        |index: usize, value: Bound<'py, PyAny>| match value.is_none() || given[index].replace(value).is_none() {
            true => Ok(()),
            false => Err(bad_type(format!("`{}` is given twice", parameters[index].name()))),
        };

    for (key, value) in named {
        let is_named = |index: &usize| key.eq(&parameters[*index].key).unwrap_or(false);
        let interned = parameters.iter().position(|parameter| parameter.key.is(&key));
        if let Some(index) = interned.or_else(|| (0..parameters.len()).find(is_named)) {
            set(index, value)?;
        } else if !key.eq(intern!(py, "out"))? {
            return Err(bad_type(format!("there is no argument `{key}`; the kernel takes {}", signature.names())));
        } else {
            let outputs = || (0..parameters.len()).filter(|&index| parameters[index].argument.is_written());
            match (value.cast::<PyTuple>(), outputs().count()) {
                (Ok(each), count @ 2..) if each.len() != count => {
                    return Err(bad_type(format!(
                        "`out` has {} tensors, but the kernel has {count} outputs",
                        each.len()
                    )));
                }
                (Ok(each), 2..) => outputs().zip(each).try_for_each(|(index, value)| set(index, value))?,
                _ => set(2, value)?,
            }
        }
    }
    match parameters.iter().zip(&given).find(|(parameter, given)| given.is_none() && !parameter.is_made()) {
        Some((missing, _)) => {
            Err(bad_type(format!("`{}` is missing; the kernel takes {}", missing.name(), signature.names())))
        }
        None => Ok(given),
    }
}
