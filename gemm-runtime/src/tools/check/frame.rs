//! A problem as one kernel divides it: the plain products that it is made of, the logical tensors of each argument,
//! and where each product's operands lie in them. Every family's conventions are here and nowhere else.

use gemm_dsl::internal::{Family, Scope, Weights};
use gemm_dsl::{Argument, KernelSpec, ListKind, Operand, Role, Split};

use super::Problem;
use crate::{Error, Result};

const MAX_DIMENSION: usize = i32::MAX as usize;
const MAX_BATCH: usize = 1 << 20;

/// One plain product.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Part {
    /// Its group, or its place in the batch or the lists.
    pub index: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// What the parts before it take of the axes along which parts lie end to end.
    pub first_row: usize,
    pub first_column: usize,
    pub first_depth: usize,
}

/// A matrix inside a logical tensor. A step of 0 repeats a row or a column.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub tensor: String,
    pub start: usize,
    pub rows: usize,
    pub columns: usize,
    pub row_step: usize,
    pub column_step: usize,
}

impl Window {
    pub fn at(&self, row: usize, column: usize) -> usize {
        self.start + row * self.row_step + column * self.column_step
    }
}

pub(super) struct Frame {
    pub spec: KernelSpec,
    pub problem: Problem,
    pub family: Family,
    /// In the order of their indices.
    pub parts: Vec<Part>,
}

impl Frame {
    pub fn new(spec: &KernelSpec, problem: &Problem) -> Result<Self> {
        let family = spec.design()?.family;
        let parts = parts(family, problem).map_err(Error::input)?;
        let frame = Self { spec: *spec, problem: problem.clone(), family, parts };
        let sizes = [problem.m, problem.n, problem.k, problem.gap];
        if let Some(size) = sizes.into_iter().find(|&size| size > MAX_DIMENSION) {
            return Err(Error::input(format!("a dimension can be at most {MAX_DIMENSION}, not {size}")));
        }
        let mut widths = frame.parts.iter().map(|part| part.n).chain([problem.n]);
        if let Some(n) = widths.find(|n| spec.gated().is_some() && n % 2 == 1) {
            return Err(Error::input(format!("a gated kernel halves n, which must be even, not {n}")));
        }
        let is_shareable = |name: &&String| spec.argument(name).is_some_and(|argument| frame.can_share(argument));
        match problem.broadcast.iter().find(|name| !is_shareable(name)) {
            Some(name) => Err(Error::input(format!("this kernel has no input {name:?} that its products can share"))),
            None => Ok(frame),
        }
    }

    pub fn can_share(&self, argument: &Argument) -> bool {
        match self.family {
            Family::Batched => !argument.is_written() && !matches!(argument.role(), Role::Scalar | Role::PerGroup),
            Family::Grouped(Split::M, _) => argument.role() == Role::PerDepth,
            Family::Grouped(Split::K, _) => argument.role() == Role::PerRow,
            _ => false,
        }
    }

    pub fn is_shared(&self, argument: &Argument) -> bool {
        self.problem.broadcast.iter().any(|name| name == argument.name())
    }

    /// Whether the logical tensor has a first axis with an entry for each part.
    pub fn is_stacked(&self, argument: &Argument) -> bool {
        let (name, role) = (argument.name(), argument.role());
        match self.family {
            _ if role == Role::Scalar || self.is_shared(argument) => false,
            Family::Independent => role == Role::PerGroup,
            Family::Dense => false,
            Family::Batched => true,
            Family::Grouped(Split::M, _) => {
                argument.is_weight()
                    || matches!(
                        role,
                        Role::PerColumn | Role::PerDepth | Role::PerGroup | Role::Scales(Operand::B) | Role::Zeros(_)
                    )
            }
            Family::Grouped(..) => !matches!(name, "a" | "b"),
        }
    }

    /// The arguments that are logical tensors: all but the group list, which the problem gives.
    pub fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.spec.arguments().iter().filter(|argument| !matches!(argument.role(), Role::Groups(..)))
    }

    /// The name and shape of each logical tensor of an argument.
    pub fn tensors(&self, argument: &Argument) -> Vec<(String, Vec<usize>)> {
        if self.has_tensor_for_each_part(argument) {
            let member = |part| self.window(argument, part);
            return self.parts.iter().map(member).map(|each| (each.tensor, vec![each.rows, each.columns])).collect();
        }
        let (rows, columns) = self.sides(argument, &self.whole());
        let shape = match argument.role() {
            Role::PerGroup if self.family == Family::Dense => vec![1],
            Role::Scalar | Role::PerGroup => vec![],
            Role::PerRow | Role::RowScales | Role::OutPerRow => vec![rows],
            Role::PerColumn if self.family == Family::Independent => {
                vec![self.parts.iter().map(|part| self.sides(argument, part).1).sum()]
            }
            Role::PerColumn | Role::PerDepth => vec![columns],
            _ => vec![rows, columns],
        };
        let stack = self.is_stacked(argument).then_some(self.parts.len());
        vec![(argument.name().into(), stack.into_iter().chain(shape).collect())]
    }

    /// What `part` reads or writes of an argument. Epilogue inputs come as matrices of the product's shape.
    pub fn window(&self, argument: &Argument, part: &Part) -> Window {
        let (rows, columns) = self.sides(argument, part);
        if self.has_tensor_for_each_part(argument) {
            let tensor = format!("{}.{}", argument.name(), part.index);
            return Window { tensor, start: 0, rows, columns, row_step: columns, column_step: 1 };
        }
        let (all_rows, all_columns) = self.sides(argument, &self.whole());
        let (row_step, column_step, each) = match argument.role() {
            Role::Scalar => (0, 0, 0),
            Role::PerGroup => (0, 0, 1),
            Role::PerRow | Role::RowScales | Role::OutPerRow => (1, 0, all_rows),
            Role::PerColumn | Role::PerDepth => (0, 1, all_columns),
            _ => (all_columns, 1, all_rows * all_columns),
        };
        let (row, column) = match (argument.name(), argument.role()) {
            ("a", _) => (part.first_row, part.first_depth),
            (_, Role::Scales(Operand::A) | Role::BlockScales) => (part.first_row * argument.block()[0] as usize, 0),
            _ if argument.has_blocks() => (0, 0),
            _ if argument.is_weight() => (part.first_depth, 0),
            (_, Role::PerColumn) if self.spec.scope_of(argument) == Scope::Gated => (0, part.first_column / 2),
            (_, Role::PerColumn) => (0, part.first_column),
            _ => (part.first_row, 0),
        };
        let layer = if self.is_stacked(argument) { part.index.saturating_mul(each) } else { 0 };
        let start = layer.saturating_add(row * row_step + column * column_step);
        Window { tensor: argument.name().into(), start, rows, columns, row_step, column_step }
    }

    /// The rows and columns of an argument in a product of this size.
    pub fn sides(&self, argument: &Argument, part: &Part) -> (usize, usize) {
        let blocks = |side: usize, length: usize| match argument.block()[side] {
            0 => 1,
            size => length.div_ceil(size as usize),
        };
        match self.spec.scope_of(argument) {
            _ if argument.role() == Role::Scales(Operand::A) => (blocks(0, part.m), blocks(1, part.k)),
            _ if argument.role() == Role::BlockScales => {
                (part.m, blocks(1, self.sides(&self.spec.arguments()[2], part).1))
            }
            _ if argument.has_blocks() => (blocks(0, part.k), blocks(1, part.n)),
            _ if argument.name() == "a" => (part.m, part.k),
            _ if argument.is_weight() && matches!(self.spec.weights(), Weights::Second(_)) => (part.k, part.n / 2),
            _ if argument.is_weight() => (part.k, part.n),
            Scope::Prologue => (part.m, part.k),
            Scope::Epilogue => (part.m, part.n),
            Scope::Gated => (part.m, part.n / 2),
        }
    }

    /// The whole problem's m, n and k.
    pub fn whole(&self) -> Part {
        let Problem { m, n, k, .. } = self.problem;
        let end_to_end = self.parts.last().map_or(0, |last| last.first_row + last.m);
        let m = if self.family == Family::Independent { end_to_end } else { m };
        Part { m, n, k, ..Part::default() }
    }

    /// The group list as the kernel reads it; empty if there is none.
    pub fn group_entries(&self) -> Vec<i64> {
        let Family::Grouped(split, kind) = self.family else { return Vec::new() };
        let place = |part: &Part| if split == Split::M { (part.first_row, part.m) } else { (part.first_depth, part.k) };
        let mut parts = self.parts.clone();
        if kind == ListKind::Sparse {
            parts.sort_by_key(|part| (part.m == 0, part.first_row));
        }
        let entries = parts.iter().flat_map(|part| match (kind, place(part)) {
            (ListKind::Counts, (_, size)) => vec![size],
            (ListKind::Cumulative, (first, size)) => vec![first + size],
            (_, (_, size)) => vec![part.index, size],
        });
        entries.map(|entry| entry as i64).collect()
    }

    fn has_tensor_for_each_part(&self, argument: &Argument) -> bool {
        self.family == Family::Independent && argument.is_list()
    }
}

fn parts(family: Family, problem: &Problem) -> Result<Vec<Part>, String> {
    let whole = Part { m: problem.m, n: problem.n, k: problem.k, ..Part::default() };
    if problem.batch() != 1 && family != Family::Batched {
        return Err("a batch needs a kernel with `batched` set".into());
    }
    match (family, &problem.groups, &problem.members) {
        (Family::Independent, None, Some(members)) => Ok(end_to_end(members.iter().copied())),
        (_, _, Some(_)) => Err("independent products need a kernel of three lists and no group list".into()),
        (Family::Dense | Family::Batched, Some(_), _) => Err("groups need a kernel with a group list".into()),
        (Family::Dense, None, _) => Ok(vec![whole]),
        (Family::Batched, None, _) if problem.batch() > MAX_BATCH => {
            Err(format!("a batch can have at most {MAX_BATCH} products here, not {}", problem.batch()))
        }
        (Family::Batched, None, _) => Ok((0..problem.batch()).map(|index| Part { index, ..whole }).collect()),
        (_, None, _) => Err("this kernel is grouped, so it needs the size of each group".into()),
        (Family::Independent, Some(sizes), _) => {
            check_sum(sizes, "m", whole.m)?;
            Ok(end_to_end(sizes.iter().map(|&m| [m as usize, whole.n, whole.k])))
        }
        (Family::Grouped(split, kind), Some(sizes), _) => {
            let (axis, length) = if split == Split::M { ("m", whole.m) } else { ("k", whole.k) };
            check_sum(sizes, axis, length)?;
            let firsts = group_starts(sizes, problem.group_order.as_deref(), kind)?;
            let part = |(index, (&size, first)): (usize, (&u64, usize))| match split {
                Split::M => Part { index, m: size as usize, first_row: first, ..whole },
                _ => Part { index, k: size as usize, first_depth: first, ..whole },
            };
            Ok(sizes.iter().zip(firsts).enumerate().map(part).collect())
        }
    }
}

fn end_to_end(members: impl Iterator<Item = [usize; 3]>) -> Vec<Part> {
    let (mut first_row, mut first_column) = (0_usize, 0_usize);
    let parts = members.enumerate().map(|(index, [m, n, k])| {
        let part = Part { index, m, n, k, first_row, first_column, first_depth: 0 };
        (first_row, first_column) = (first_row.saturating_add(m), first_column.saturating_add(n));
        part
    });
    parts.collect()
}

fn check_sum(sizes: &[u64], axis: &str, length: usize) -> Result<(), String> {
    let sum: u128 = sizes.iter().map(|&size| u128::from(size)).sum();
    if sum > length as u128 { Err(format!("the groups sum to {sum}, but {axis} is {length}")) } else { Ok(()) }
}

fn group_starts(sizes: &[u64], order: Option<&[usize]>, kind: ListKind) -> Result<Vec<usize>, String> {
    if order.is_some() && kind != ListKind::Sparse {
        return Err("only a sparse group list can put the groups in another order".into());
    }
    let (mut starts, mut next) = (vec![None; sizes.len()], 0);
    for &group in order.unwrap_or_default().iter().chain(&(0..sizes.len()).collect::<Vec<_>>()) {
        let start = starts.get_mut(group).ok_or_else(|| format!("there is no group {group} among {}", sizes.len()))?;
        if start.is_none() {
            *start = Some(next);
            next += sizes[group] as usize;
        }
    }
    Ok(starts.into_iter().flatten().collect())
}
