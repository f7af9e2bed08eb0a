//! Finds the problem that a set of logical tensors poses. Shapes that disagree are left for the upload to name.

use gemm_dsl::internal::{Family, decode_groups};
use gemm_dsl::{KernelSpec, ListKind, Role, Split};

use super::frame::Frame;
use super::{Problem, Tensors};
use crate::{Error, Result};

impl Problem {
    /// The problem that these inputs pose to a kernel.
    ///
    /// The groups are `sizes` if given, and otherwise come from the group list among `inputs`, in the kernel's form.
    /// An input of a batch is shared if it lacks the batch's axis.
    pub fn of(spec: &KernelSpec, inputs: &Tensors, sizes: Option<&[u64]>) -> Result<Self> {
        let family = spec.design()?.family;
        let weights = spec.arguments().iter().filter(|argument| argument.is_weight()).count();
        let mut problem = match family {
            Family::Independent => {
                let member = |index| product(inputs, &format!("a.{index}"), &format!("b.{index}"));
                let (a, b) = (member_count(inputs, "a")?, member_count(inputs, "b")?);
                if a != b {
                    return Err(Error::input(format!("a has {a} tensors, but b has {b}")));
                }
                Self::independent(&(0..a).map(member).collect::<Result<Vec<_>>>()?)
            }
            _ => product(inputs, "a", "b").map(|[m, n, k]| Self::new(m, n * weights, k))?,
        };
        match (family, sizes) {
            (_, Some(sizes)) => problem = problem.with_groups(sizes),
            (Family::Grouped(split, kind), None) => problem = with_listed_groups(problem, spec, inputs, split, kind)?,
            _ => {}
        }
        if family == Family::Batched {
            let stacks = spec.arguments().iter().filter_map(|argument| match *inputs.get(argument.name())?.shape() {
                [count, _, _] => Some(count),
                [count, _] if !argument.is_matrix() => Some(count),
                [count] if argument.role() == Role::PerGroup => Some(count),
                _ => None,
            });
            problem =
                problem.with_batch(stacks.reduce(|most, count| if most == 1 { count } else { most }).unwrap_or(1));
        }
        let frame = Frame::new(spec, &problem)?;
        for argument in frame.arguments().filter(|argument| frame.can_share(argument)) {
            let axes = if argument.is_matrix() { 2 } else { 1 };
            let shape = inputs.get(argument.name()).map_or(&[][..], |tensor| tensor.shape());
            if shape.len() <= axes || (shape[0] == 1 && frame.parts.len() != 1) {
                problem = problem.with_broadcast(argument.name());
            }
        }
        Ok(problem)
    }
}

/// The length of a list, whose members are numbered from 0 without a gap.
fn member_count(inputs: &Tensors, list: &str) -> Result<usize> {
    let count = (0..).take_while(|index| inputs.contains_key(&format!("{list}.{index}"))).count();
    let numbers = inputs.keys().filter_map(|name| name.strip_prefix(list)?.strip_prefix('.')?.parse::<usize>().ok());
    match numbers.filter(|&number| number > count).min() {
        Some(later) => Err(Error::input(format!("{list}.{count} is missing, but there is {list}.{later}"))),
        None => Ok(count),
    }
}

fn product(inputs: &Tensors, a: &str, b: &str) -> Result<[usize; 3]> {
    let sides = |name: &str| match inputs.get(name).map(|tensor| tensor.shape()) {
        Some(&[.., rows, columns]) => Ok((rows, columns)),
        Some(shape) => Err(Error::input(format!("{name} must be a matrix, but its shape is {shape:?}"))),
        None => Err(Error::input(format!("{name} is missing"))),
    };
    let ((m, k), (rows, n)) = (sides(a)?, sides(b)?);
    if k != rows {
        let hint =
            if k == n { format!("; if {b} is [n, k], as a PyTorch weight is, transpose it") } else { String::new() };
        return Err(Error::input(format!("{a} is {m}x{k} and {b} is {rows}x{n}, so their k differs{hint}")));
    }
    Ok([m, n, k])
}

fn with_listed_groups(
    problem: Problem,
    spec: &KernelSpec,
    inputs: &Tensors,
    split: Split,
    kind: ListKind,
) -> Result<Problem> {
    let argument = spec.arguments().iter().find(|argument| argument.role() == Role::Groups(split, kind));
    let name = argument.expect("a grouped kernel has a group list").name();
    let list = inputs.get(name).ok_or_else(|| Error::input(format!("the group list {name} is missing")))?;
    let is_flat = list.shape().len() == 1 || (kind == ListKind::Sparse && matches!(list.shape(), [_, 2]));
    if list.element().is_float() || !is_flat {
        let (element, shape) = (list.element(), list.shape());
        return Err(Error::input(format!(
            "the group list {name} must be a vector of integers, not {element} {shape:?}"
        )));
    }
    let listed = decode_groups(kind, &list.values().map(|entry| entry as i64).collect::<Vec<_>>())?;
    if kind != ListKind::Sparse {
        return Ok(problem.with_groups(&listed.iter().map(|entry| entry.size).collect::<Vec<_>>()));
    }
    let weights = &inputs["b"];
    let count = if let &[count, _, _] = weights.shape() { count } else { 1 };
    if count > weights.bytes().len().max(listed.len()) {
        return Err(Error::input(format!("b has {count} empty matrices, more than {name} has entries")));
    }
    let (mut sizes, mut order) = (vec![0; count], Vec::new());
    for entry in listed.iter().filter(|entry| entry.size > 0) {
        let unknown = || Error::input(format!("{name} names group {}, but b has {count} matrices", entry.group));
        *sizes.get_mut(entry.group as usize).ok_or_else(unknown)? = entry.size;
        order.push(entry.group as usize);
    }
    Ok(problem.with_groups(&sizes).with_group_order(&order))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::HostTensor;

    #[test]
    fn a_gap_in_a_list_is_named() {
        let list = "{ type = 'f32', list = true }";
        let spec = KernelSpec::from_toml(&format!("args = {{ a = {list}, b = {list}, c = {list} }}")).unwrap();
        let problem = |names: &str| {
            let one = |name: &str| (name.into(), HostTensor::new(&[1, 1], &[1.0_f32]).unwrap());
            Problem::of(&spec, &names.split(' ').map(one).collect(), None).map_err(|error| error.to_string())
        };
        assert_eq!(problem("a.0 a.1 b.0 b.1"), Ok(Problem::independent(&[[1; 3]; 2])));
        assert_eq!(problem("a.0 a.1 a.3 b.0 b.1 b.3").unwrap_err(), "a.2 is missing, but there is a.3");
        assert_eq!(problem("a.0 b.1").unwrap_err(), "b.0 is missing, but there is b.1");
    }
}
