//! Checks that the arguments of a launch agree with each other, and finds the problem's size from them.
//!
//! After these checks no parameter can lead a kernel outside an argument's extent.

use gemm_dsl::internal::{Extent, Family, GroupSize, Shape, Value};
use gemm_dsl::{Argument, ListKind, Role, Split};

use super::ShapeError;
use crate::blueprint::Blueprint;

const MAX_SIZE: u64 = i32::MAX as u64;
/// Fixpipe's stride field has 32 bits.
const MAX_LEADING: u64 = u32::MAX as u64;

/// The size of a launch. For unrelated problems, m is the sum of theirs, and n and k are the largest.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub count: u64,
    pub pairs: u64,
    /// The n of unrelated problems, added up.
    all_columns: u64,
}

/// `a`, `b` or `c`.
#[derive(Clone, Copy)]
struct Matrices<'a> {
    name: &'a str,
    items: &'a [Extent],
    is_list: bool,
}

impl Matrices<'_> {
    fn count(&self) -> u64 {
        if self.is_list { self.items.len() as u64 } else { self.items[0].count }
    }

    /// The length along an axis: the sum over a list if the groups share that axis out, and else the common length.
    fn length(&self, axis: Axis, shared_out: bool) -> Result<Option<u64>, ShapeError> {
        let mut lengths = self.items.iter().map(|item| axis.of(item));
        if shared_out {
            return Ok(Some(lengths.sum()));
        }
        let first = lengths.next();
        match lengths.position(|length| Some(length) != first) {
            Some(index) => reject!(
                "tensor {} of `{}` has {} {axis}, but tensor 0 has {}",
                index + 1,
                self.name,
                axis.of(&self.items[index + 1]),
                axis.of(&self.items[0])
            ),
            None => Ok(first),
        }
    }
}

#[derive(Clone, Copy)]
enum Axis {
    Rows,
    Columns,
}

impl Axis {
    fn of(self, extent: &Extent) -> u64 {
        if let Self::Rows = self { extent.rows } else { extent.columns }
    }
}

impl std::fmt::Display for Axis {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if let Self::Rows = self { "rows" } else { "columns" })
    }
}

pub(super) fn check(kernel: &Blueprint, values: &[Value<'_>]) -> Result<Size, ShapeError> {
    let arguments = kernel.spec.arguments();
    if values.len() != arguments.len() {
        reject!("the kernel takes {} arguments, not {}", arguments.len(), values.len());
    }
    let matrices = |index: usize| matrices(&arguments[index], &values[index]);
    let (a, b, c) = (matrices(0)?, matrices(1)?, matrices(2)?);
    let halves = if kernel.spec.gated().is_some() { 2 } else { 1 };
    let mut size =
        if kernel.is_unrelated() { unrelated([a, b, c], halves)? } else { related(kernel, [a, b, c], halves)? };
    if kernel.split() == Some(Split::M) && a.is_list && c.is_list {
        size.m = size.m.max(rows_of_inputs(arguments, values));
    }
    if let Some((axis, length)) = [("m", size.m), ("n", size.n), ("k", size.k), ("the number of problems", size.count)]
        .into_iter()
        .find(|(_, length)| *length > MAX_SIZE)
    {
        reject!("{axis} is {length}; the limit is {MAX_SIZE}");
    }
    for (argument, value) in arguments.iter().zip(values).skip(3) {
        match (argument.role(), value.shape) {
            (Role::Scalar, Shape::Scalar(_)) => {}
            (Role::PerRow | Role::PerColumn | Role::RowScales, Shape::Vector(len)) => {
                check_vector(kernel, &size, argument, len)?
            }
            (Role::PerElement, _) => check_per_element(kernel, &size, argument, self::matrices(argument, value)?)?,
            (Role::Groups(split, kind), Shape::Groups { len, sizes }) => {
                size.pairs =
                    check_list_length(&size, argument.name(), kind, len, if split == Split::M { b } else { c })?;
                let sliced = if split == Split::M {
                    [(a, Axis::Rows), (c, Axis::Rows)]
                } else {
                    [(a, Axis::Columns), (b, Axis::Rows)]
                };
                sizes.map_or(Ok(()), |sizes| check_group_sizes(&size, split, sizes, sliced))?;
            }
            _ => reject!("the value given for `{}` is not of the kind that `{argument}` takes", argument.name()),
        }
    }
    Ok(size)
}

/// Where `a` and `c` are both lists, only the arguments that span all rows can show rows past the last group.
fn rows_of_inputs(arguments: &[Argument], values: &[Value<'_>]) -> u64 {
    let rows = |(argument, value): (&Argument, &Value<'_>)| match (argument.role(), value.shape) {
        (Role::PerRow | Role::RowScales, Shape::Vector(rows)) => Some(rows),
        (Role::PerElement, Shape::Matrices(extent)) => Some(extent.rows),
        _ => None,
    };
    arguments.iter().zip(values).find_map(rows).unwrap_or(0)
}

/// The elements from one problem's part of an argument to the next one's.
pub(super) fn stride(size: &Size, argument: &Argument, value: &Value<'_>) -> u64 {
    match value.shape {
        Shape::Matrices(extent) if extent.count > 1 => extent.stride,
        Shape::Vector(len) => Some(vector_length(size, argument)).filter(|&one| len > one).unwrap_or(0),
        _ => 0,
    }
}

fn vector_length(size: &Size, argument: &Argument) -> u64 {
    if argument.role() == Role::PerColumn { size.all_columns } else { size.m }
}

fn matrices<'a>(argument: &'a Argument, value: &'a Value<'a>) -> Result<Matrices<'a>, ShapeError> {
    let (name, is_list) = (argument.name(), argument.is_list());
    let items = match &value.shape {
        Shape::Matrices(extent) if !is_list => std::slice::from_ref(extent),
        Shape::List(items) if is_list && items.iter().all(|item| item.count == 1) => items,
        _ => reject!("the value given for `{name}` is not of the kind that `{argument}` takes"),
    };
    items.iter().try_for_each(|extent| check_extent(argument, extent))?;
    Ok(Matrices { name, items, is_list })
}

fn check_extent(argument: &Argument, extent: &Extent) -> Result<(), ShapeError> {
    let (name, layout, &Extent { count, rows, columns, leading, stride }) =
        (argument.name(), argument.layout(), extent);
    if rows.max(columns) > MAX_SIZE {
        reject!("`{name}` is {rows}x{columns}; the limit on each side is {MAX_SIZE}");
    }
    let (outer, inner) = layout.stored(rows, columns);
    let least = if layout.is_fractal() { outer } else { inner };
    if !(least..=MAX_LEADING).contains(&leading) {
        reject!(
            "the leading dimension of the {layout} {rows}x{columns} `{name}` is {leading}; it must be from {least} to {MAX_LEADING}"
        );
    }
    let one = Extent { count: 1, ..*extent }.span(argument.element(), layout);
    let interleaved =
        stride >= inner && count.saturating_sub(1).saturating_mul(stride).saturating_add(inner) <= leading;
    if argument.is_written() && count > 1 && stride < one && !interleaved {
        reject!("the matrices of the output `{name}` overlap: they are {stride} elements apart, and each spans {one}");
    }
    Ok(())
}

fn related(kernel: &Blueprint, [a, b, c]: [Matrices<'_>; 3], halves: u64) -> Result<Size, ShapeError> {
    let count = match kernel.family {
        Family::Dense => 1,
        Family::Grouped(Split::M, _) => b.count(),
        _ => c.count(),
    };
    for (matrices, argument) in [a, b, c].iter().zip(kernel.spec.arguments()) {
        let may_repeat = kernel.family == Family::Batched;
        check_count(matrices, if matrices.is_list || kernel.is_strided(argument) { count } else { 1 }, may_repeat)?;
    }
    let agree =
        |axis: &str, shared_out, (x, x_axis): (Matrices<'_>, Axis), (y, y_axis): (Matrices<'_>, Axis), times: u64| {
            match (x.length(x_axis, shared_out)?, y.length(y_axis, shared_out)?) {
                // The groups need not cover a tensor that is no list.
                (Some(listed), Some(whole)) if shared_out && x.is_list && !y.is_list && listed <= whole => Ok(whole),
                (Some(whole), Some(listed)) if shared_out && y.is_list && !x.is_list && listed <= whole => Ok(whole),
                (Some(first), Some(second)) if first != second * times => {
                    let gated = if times == 2 { "; a gated `c` has half the columns of `b`" } else { "" };
                    reject!(
                        "`{}` has {first} {x_axis} and `{}` has {second} {y_axis}, so they disagree on {axis}{gated}",
                        x.name,
                        y.name
                    )
                }
                (first, second) => Ok(first.or(second.map(|length| length * times)).unwrap_or(0)),
            }
        };
    let k = agree("k", kernel.split() == Some(Split::K), (a, Axis::Columns), (b, Axis::Rows), 1)?;
    let m = agree("m", kernel.split() == Some(Split::M), (a, Axis::Rows), (c, Axis::Rows), 1)?;
    let n = agree("n", false, (b, Axis::Columns), (c, Axis::Columns), halves)?;
    let (first, second, axis) =
        if kernel.split() == Some(Split::K) { (a, b, Axis::Columns) } else { (a, c, Axis::Rows) };
    if first.is_list
        && second.is_list
        && let Some(index) = first.items.iter().zip(second.items).position(|(x, y)| axis.of(x) != y.rows)
    {
        reject!(
            "tensor {index} of `{}` has {} {axis}, but that of `{}` has {} rows",
            first.name,
            axis.of(&first.items[index]),
            second.name,
            second.items[index].rows
        );
    }
    Ok(Size { m, n, k, count, pairs: 0, all_columns: n })
}

fn unrelated([a, b, c]: [Matrices<'_>; 3], halves: u64) -> Result<Size, ShapeError> {
    check_count(&b, a.count(), false)?;
    check_count(&c, a.count(), false)?;
    let mut size = Size { count: a.count(), ..Size::default() };
    for (index, ((a, b), c)) in a.items.iter().zip(b.items).zip(c.items).enumerate() {
        if (a.columns, a.rows, b.columns) != (b.rows, c.rows, c.columns * halves) {
            reject!(
                "in problem {index}, a {}x{} `a` and a {}x{} `b` do not give a {}x{} `c`",
                a.rows,
                a.columns,
                b.rows,
                b.columns,
                c.rows,
                c.columns
            );
        }
        let all_columns = size.all_columns + b.columns;
        size = Size { m: size.m + a.rows, n: size.n.max(b.columns), k: size.k.max(a.columns), all_columns, ..size };
    }
    Ok(size)
}

fn check_count(matrices: &Matrices<'_>, expected: u64, may_repeat: bool) -> Result<(), ShapeError> {
    let count = matrices.count();
    if count != expected && !(may_repeat && count == 1) {
        let hint = if expected == 1 && !may_repeat { "; for a batch, set `batched`" } else { "" };
        reject!("`{}` holds {count} matrices, but this launch takes {expected}{hint}", matrices.name);
    }
    Ok(())
}

fn check_vector(kernel: &Blueprint, size: &Size, argument: &Argument, len: u64) -> Result<(), ShapeError> {
    let (name, one) = (argument.name(), vector_length(size, argument));
    let per = if argument.role() == Role::PerColumn { "columns" } else { "rows" };
    if argument.is_written() && size.n == 0 && len > 0 {
        reject!("rows with no columns have no scale to store in `{name}`");
    }
    if !kernel.is_strided(argument) {
        return if len == one { Ok(()) } else { reject!("`{name}` has {len} elements, but there are {one} {per}") };
    }
    // A shared bias among groups is more likely a mistake than a wish.
    let may_repeat = argument.role() == Role::PerRow || (kernel.family == Family::Batched && !argument.is_written());
    if len != one * size.count && !(may_repeat && len == one) {
        reject!("`{name}` has {len} elements, but {} problems of {one} {per} take {}", size.count, one * size.count);
    }
    Ok(())
}

fn check_per_element(
    kernel: &Blueprint,
    size: &Size,
    argument: &Argument,
    given: Matrices<'_>,
) -> Result<(), ShapeError> {
    let Extent { rows, columns, .. } = given.items[0];
    if (rows, columns) != (size.m, size.n) {
        reject!("`{}` is {rows}x{columns}, but the product is {}x{}", given.name, size.m, size.n);
    }
    check_count(&given, if kernel.is_strided(argument) { size.count } else { 1 }, kernel.family == Family::Batched)
}

/// Returns the number of pairs in a sparse list.
fn check_list_length(
    size: &Size,
    name: &str,
    kind: ListKind,
    len: u64,
    owner: Matrices<'_>,
) -> Result<u64, ShapeError> {
    let fits =
        if kind == ListKind::Sparse { len.is_multiple_of(2) && len / 2 <= size.count } else { len == size.count };
    if !fits {
        let pairs =
            if kind == ListKind::Sparse { ", for each of which a sparse list has at most one pair" } else { "" };
        reject!("`{name}` has {len} entries, but `{}` holds {} matrices{pairs}", owner.name, size.count);
    }
    Ok(len / 2)
}

fn check_group_sizes(
    size: &Size,
    split: Split,
    sizes: &[GroupSize],
    sliced: [(Matrices<'_>, Axis); 2],
) -> Result<(), ShapeError> {
    let (axis, total) = if split == Split::M { ("m", size.m) } else { ("k", size.k) };
    let mut end = 0u64;
    for (entry, &GroupSize { group, size: length }) in sizes.iter().enumerate() {
        end = end.saturating_add(length);
        if end > total {
            reject!("entry {entry} of the group list ends at {end}, but {axis} is {total}");
        }
        if group >= size.count {
            reject!("entry {entry} of the group list names group {group}, but there are {} groups", size.count);
        }
        for (list, list_axis) in sliced.iter().filter(|(matrices, _)| matrices.is_list) {
            let own = list_axis.of(&list.items[group as usize]);
            if own != length {
                reject!(
                    "entry {entry} of the group list has size {length}, but tensor {group} of `{}` has {own} {list_axis}",
                    list.name
                );
            }
        }
    }
    Ok(())
}
