//! From `--in` and `--set` to logical tensors of the kernel's element types.

use gemm_dsl::internal::{Family, Scope, Weights};
use gemm_dsl::{Argument, KernelSpec, Role};
use gemm_runtime::Result;
use gemm_runtime::check::{HostTensor, Tensors};

use super::{Args, Named, argument, family, has_independent_members, is_transposed};
use crate::bad_input;
use crate::files::{Location, warn_of_underflow};

pub(super) fn read(spec: &KernelSpec, args: &Args) -> Result<Tensors> {
    let given = |flag, list: &[Named], wanted: &Argument| {
        let named =
            list.iter().map(|each| Ok((argument(spec, flag, &each.name)? == wanted).then(|| each.value.clone())));
        named.filter_map(Result::transpose).collect::<Result<Vec<_>>>()
    };
    let mut tensors = Tensors::new();
    for argument in spec.arguments() {
        let (name, role) = (argument.name(), argument.role());
        let (files, values) = (given("--in", &args.inputs, argument)?, given("--set", &args.scalars, argument)?);
        let is_output = argument.is_written() && role != Role::InOut;
        let is_in_flag = matches!(role, Role::Groups(..)) && args.groups.is_some();
        let complaint = match (&files[..], &values[..]) {
            ([], []) if is_output || is_in_flag => continue,
            _ if is_output => format!("{name} is an output, so it takes only --out"),
            _ if is_in_flag => format!("{name} is given twice: --groups already stands for it"),
            ([], [value]) if role == Role::Scalar => {
                tensors.insert(name.into(), scalar(argument, value)?);
                continue;
            }
            ([_, ..], []) => {
                tensors.extend(from_files(spec, args, argument, &files)?);
                continue;
            }
            ([], []) if role == Role::Scalar => format!("{name} is missing: add --set {name}=VALUE"),
            ([], []) if matches!(role, Role::Groups(..)) => {
                format!("{name} is missing: add --groups SIZES or --in {name}=FILE")
            }
            ([], []) => format!("{name} is missing: add --in {name}=FILE"),
            _ if role == Role::Scalar => format!("{name} is given twice"),
            _ => format!("{name} is not a scalar, so it takes --in and not --set"),
        };
        return Err(bad_input(complaint));
    }
    Ok(tensors)
}

fn scalar(argument: &Argument, text: &str) -> Result<HostTensor> {
    let (name, element) = (argument.name(), argument.element());
    let value: f64 =
        text.trim().parse().map_err(|_| bad_input(format!("--set {name}: {text:?} is not a number, such as 0.5")))?;
    let tensor = HostTensor::from_fn(element, &[], || value)?;
    if value.is_nan() || (value.is_finite() && tensor.values().any(f64::is_infinite)) {
        return Err(bad_input(format!("--set {name}: {element} cannot hold {}", text.trim())));
    }
    warn_of_underflow(argument, [value].into_iter(), &tensor);
    Ok(tensor)
}

fn from_files(spec: &KernelSpec, args: &Args, argument: &Argument, files: &[String]) -> Result<Tensors> {
    let (name, is_independent) = (argument.name(), has_independent_members(spec, argument));
    let mut members = Vec::new();
    for file in files {
        for array in Location::parse(file)?.read(name, is_independent)? {
            let tensor =
                array.into_tensor(argument, args.cast).map_err(|why| bad_input(format!("{name}: {file} {why}")))?;
            let transposed = is_transposed(spec, args, argument)?.then(|| tensor.transposed());
            members.push(transposed.unwrap_or(Ok(tensor))?);
        }
    }
    if is_independent {
        return Ok(members
            .into_iter()
            .enumerate()
            .map(|(index, member)| (format!("{name}.{index}"), member))
            .collect());
    }
    let is_pair = members.len() == 2 && has_both_halves(spec, argument);
    let tensor = stacked(name, members)?;
    Ok(Tensors::from([(name.into(), if is_pair { joined(spec, argument, &tensor)? } else { tensor })]))
}

/// Whether the argument has the gate's columns and the up projection's, and no other reason to be given twice.
fn has_both_halves(spec: &KernelSpec, argument: &Argument) -> bool {
    let has_n_columns = match argument.role() {
        Role::PerColumn | Role::PerElement => spec.scope_of(argument) == Scope::Epilogue,
        _ => argument.is_weight() && !matches!(spec.weights(), Weights::Second(_)),
    };
    has_n_columns && spec.gated().is_some() && family(spec) == Family::Dense
}

/// A stack of two, as the one tensor whose columns the kernel gates.
fn joined(spec: &KernelSpec, argument: &Argument, pair: &HostTensor) -> Result<HostTensor> {
    let mut shape = if argument.is_matrix() { pair.shape()[1..].to_vec() } else { vec![pair.values().len() / 2] };
    let columns = shape.pop().unwrap_or(1);
    shape.push(2 * columns);
    let run = pair.element().size() * if spec.resolved().interleaved() { 1 } else { columns.max(1) };
    let (gate, up) = pair.bytes().split_at(pair.bytes().len() / 2);
    let runs: Vec<_> = gate.chunks(run).zip(up.chunks(run)).flat_map(|(gate, up)| [gate, up]).collect();
    HostTensor::from_bytes(pair.element(), &shape, runs.concat())
}

/// Several tensors as one with a new first axis, since checkpoints keep each expert apart.
fn stacked(name: &str, mut members: Vec<HostTensor>) -> Result<HostTensor> {
    if members.len() == 1 {
        return Ok(members.remove(0));
    }
    let shape = members[0].shape();
    if let Some(other) = members.iter().find(|member| member.shape() != shape) {
        return Err(bad_input(format!("the tensors of {name} differ in shape: {shape:?} and {:?}", other.shape())));
    }
    let bytes = members.iter().map(HostTensor::bytes).collect::<Vec<_>>().concat();
    HostTensor::from_bytes(members[0].element(), &[&[members.len()], shape].concat(), bytes)
}
