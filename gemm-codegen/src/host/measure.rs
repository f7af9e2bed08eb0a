//! Finds a launch's sizes from its views, and holds each view to its [`Dimensions`](crate::design::Dimensions).
//!
//! C needs none of this, as its caller gives the sizes.

use gemm_dsl::internal::{GroupSize, Saturating, Shape, Value, Weights};
use gemm_dsl::{ListKind, Role};

use super::machine::Evaluator;
use super::rules::{self, NOUNS};
use super::{Checked, Placement, Sizes};
use crate::design::{Axis, KernelDesign};

/// A size, and the argument and side that first showed it.
#[derive(Clone, Copy)]
struct Shown {
    length: u64,
    argument: usize,
    side: usize,
}

struct Arguments<'a> {
    design: &'a KernelDesign,
    values: &'a [Value<'a>],
    /// Of m, n and k.
    shown: [Option<Shown>; 3],
}

pub(super) fn sizes(design: &KernelDesign, values: &[Value<'_>]) -> Checked<Sizes<Saturating>> {
    let (machine, mut arguments) = (&mut Evaluator(values), Arguments { design, values, shown: [None; 3] });
    arguments.check_kinds(machine)?;
    let (count, counted) = arguments.count()?;
    let mut sizes = match design.is_independent() {
        true => rules::independent_sizes(machine, design, count.into())?,
        false => arguments.first_sight(count),
    };
    for index in 0..values.len() {
        arguments.check(index, &mut sizes, counted)?;
    }
    rules::check_sizes(machine, design, &sizes)?;
    rules::check_lists(machine, design, &sizes)?;
    arguments.check_known_groups(&sizes)?;
    Ok(sizes)
}

pub(super) fn placement(axes: &[Axis], sizes: &Sizes<Saturating>, value: &Value<'_>) -> Placement<Saturating> {
    let (leading, stride) = match value.shape {
        Shape::Matrices(extent) => (extent.leading, if extent.count > 1 { extent.stride } else { 0 }),
        Shape::Vector(len) => (0, Some(sizes.of(axes[0]).0).filter(|&one| len > one).unwrap_or(0)),
        Shape::Scalar(_) | Shape::List(_) | Shape::Groups { .. } => (0, 0),
    };
    Placement { address: address(value).into(), leading: leading.into(), stride: stride.into() }
}

/// A scalar has its bits in place of one.
pub(super) fn address(value: &Value<'_>) -> u64 {
    if let Shape::Scalar(scalar) = value.shape { scalar.to_bits().into() } else { value.address }
}

impl Arguments<'_> {
    fn name(&self, index: usize) -> &str {
        self.design.spec.arguments()[index].name()
    }

    fn check_kinds(&self, machine: &mut Evaluator<'_>) -> Checked {
        let arguments = self.design.spec.arguments();
        if self.values.len() != arguments.len() {
            reject!("the kernel takes {} arguments, not {}", arguments.len(), self.values.len());
        }
        for (argument, value) in arguments.iter().zip(self.values) {
            match (argument.role(), value.shape) {
                (_, Shape::Matrices(extent)) if argument.is_matrix() && !argument.is_list() => {
                    rules::check_extent(machine, argument, &extent.map(Saturating))?;
                    if argument.is_written() && extent.count > 1 {
                        rules::check_apart(machine, argument, &extent.map(Saturating))?;
                    }
                }
                (Role::InList, Shape::List(items)) if self.design.weights == Weights::Listed && items.len() != 2 => {
                    reject!("`b` has {} tensors, but takes two: the gate's, then the up projection's", items.len())
                }
                (Role::InList | Role::OutList, Shape::List(items)) if items.iter().all(|item| item.count == 1) => {}
                (_, Shape::Vector(_)) if argument.is_vector() => {}
                (Role::Scalar, Shape::Scalar(_)) | (Role::Groups(..), Shape::Groups { .. }) => {}
                _ => reject!("the value given for `{}` is not of the kind that `{argument}` takes", argument.name()),
            }
        }
        Ok(())
    }

    /// The number of problems, which every argument's matrices must suit, and the argument that shows it.
    fn count(&self) -> Checked<(u64, usize)> {
        let held = |index: usize| {
            let dimensions = &self.design.dimensions[index];
            match self.values[index].shape {
                Shape::List(_) if self.design.weights == Weights::Listed => None,
                Shape::List(items) => Some((items.len() as u64, true, false)),
                Shape::Matrices(extent) => Some((extent.count, dimensions.is_stacked, dimensions.may_share)),
                _ => None,
            }
        };
        let shows = |index| held(index).filter(|&(_, each, may_share)| each && !may_share).map(|held| (held.0, index));
        let (count, counted) = [1, 2, 0].into_iter().find_map(shows).unwrap_or((1, 2));
        for index in 0..self.values.len() {
            let Some((given, has_one_each, may_share)) = held(index) else { continue };
            let wanted = if has_one_each { count } else { 1 };
            if given != wanted && !(may_share && given == 1) {
                let hint = if self.design.has_groups() { "" } else { "; for a batch, set `batched`" };
                reject!("`{}` holds {given} matrices, but this launch takes {wanted}{hint}", self.name(index));
            }
        }
        Ok((count, counted))
    }

    /// Lists need not cover the axis that the groups share out, so they show its length only if nothing else does.
    fn first_sight(&mut self, count: u64) -> Sizes<Saturating> {
        let (design, values, shared) = (self.design, self.values, self.design.shared_axis());
        for (index, (value, dimensions)) in values.iter().zip(&design.dimensions).enumerate() {
            match value.shape {
                _ if dimensions.block.is_some() => {}
                Shape::Matrices(extent) => self.see(index, &[extent.rows, extent.columns], None),
                Shape::List(&[first, ..]) => self.see(index, &[first.rows, first.columns], shared),
                Shape::Vector(len) if !dimensions.is_stacked => self.see(index, &[len], None),
                _ => {}
            }
        }
        for (index, value) in values.iter().enumerate().take(3) {
            if let Shape::List(items) = value.shape {
                let add = |[rows, columns]: [u64; 2], item: &gemm_dsl::internal::Extent| {
                    [rows.saturating_add(item.rows), columns.saturating_add(item.columns)]
                };
                self.see(index, &items.iter().fold([0, 0], add), None);
            }
        }
        let [m, n, k] = self.shown.map(|shown| shown.map_or(0, |shown| shown.length).into());
        Sizes { m, n, k, count: count.into(), pairs: 0.into(), all_columns: n }
    }

    fn see(&mut self, argument: usize, lengths: &[u64], except: Option<Axis>) {
        for (side, (&axis, &length)) in self.design.dimensions[argument].axes.iter().zip(lengths).enumerate() {
            if let Some((place, times)) = place(axis).filter(|_| Some(axis) != except) {
                self.shown[place].get_or_insert(Shown { length: length.saturating_mul(times), argument, side });
            }
        }
    }

    fn check(&self, index: usize, sizes: &mut Sizes<Saturating>, counted: usize) -> Checked {
        let (name, dimensions, count) = (self.name(index), &self.design.dimensions[index], sizes.count.0);
        match (self.values[index].shape, self.design.spec.arguments()[index].role()) {
            (Shape::Matrices(extent), _) if let Some(block) = dimensions.block => {
                let [rows, columns] = [0, 1].map(|side| sizes.of(dimensions.axes[side]));
                let wanted = [dimensions.entries(0, rows).0, dimensions.entries(1, columns).0];
                if [extent.rows, extent.columns] != wanted {
                    let [given, wanted] =
                        [[extent.rows, extent.columns], wanted].map(|[rows, columns]| format!("{rows}x{columns}"));
                    reject!("`{name}` is {given}, but blocks of {block:?} over {rows}x{columns} take {wanted}");
                }
            }
            (Shape::Matrices(extent), _) => {
                for (side, (&axis, length)) in dimensions.axes.iter().zip([extent.rows, extent.columns]).enumerate() {
                    let Some((place, times)) = place(axis) else { continue };
                    let wanted = [sizes.m, sizes.n, sizes.k][place].0;
                    if length * times != wanted {
                        return self.disagreement(Shown { length, argument: index, side }, place, wanted);
                    }
                }
            }
            (Shape::Vector(len), _) => {
                let per = match dimensions.axes[0] {
                    Axis::M => "rows",
                    Axis::K => "columns in `a`",
                    Axis::Count | Axis::One => "groups or products",
                    Axis::HalfN | Axis::HalfOfAllColumns => "columns after gating",
                    _ => "columns",
                };
                let one = sizes.of(dimensions.axes[0]).0;
                let all = one.saturating_mul(count);
                if !dimensions.is_stacked && len != one {
                    reject!("`{name}` has {len} elements, but there are {one} {per}");
                } else if dimensions.is_stacked && len != all && !(dimensions.may_share && len == one) {
                    reject!("`{name}` has {len} elements, but {count} problems of {one} {per} take {all}");
                }
            }
            (Shape::Groups { len, .. }, Role::Groups(_, ListKind::Sparse)) if len.is_multiple_of(2) => {
                sizes.pairs = (len / 2).into();
            }
            (Shape::Groups { len, .. }, Role::Groups(_, ListKind::Sparse)) => {
                reject!("`{name}` has {len} entries, but a sparse list is made of pairs")
            }
            (Shape::Groups { len, .. }, _) if len != count => {
                reject!("`{name}` has {len} entries, but `{}` holds {count} matrices", self.name(counted))
            }
            _ => {}
        }
        Ok(())
    }

    fn disagreement(&self, second: Shown, place: usize, wanted: u64) -> Checked {
        let has = |Shown { length, argument, side }| format!("`{}` has {length} {}", self.name(argument), NOUNS[side]);
        let axis = ["m", "n", "k"][place];
        let is_halved = place == 1 && self.design.spec.gated().is_some();
        let gated = match (is_halved, self.design.has_two_weights()) {
            (false, _) => "",
            (true, false) => "; a gated `c` has half the columns of `b`",
            (true, true) => "; each of two weights has the columns of `c`",
        };
        match self.shown[place] {
            Some(first) => reject!("{} and {}, so they disagree on {axis}{gated}", has(first), has(second)),
            None => reject!("{}, but {axis} is {wanted}", has(second)),
        }
    }

    /// A list that the host has seen can be held to the tensors. The kernel clamps any other.
    fn check_known_groups(&self, sizes: &Sizes<Saturating>) -> Checked {
        let known = |value: &Value<'_>| matches!(value.shape, Shape::Groups { .. });
        let (Some(Value { shape: Shape::Groups { sizes: Some(groups), .. }, .. }), Some(axis)) =
            (self.values.iter().find(|value| known(value)), self.design.shared_axis())
        else {
            return Ok(());
        };
        let (total, count, mut end) = (sizes.of(axis).0, sizes.count.0, 0u64);
        for (entry, &GroupSize { group, size }) in groups.iter().enumerate() {
            end = end.saturating_add(size);
            if end > total {
                reject!("entry {entry} of the group list ends at {end}, but {} is {total}", axis.name());
            }
            if group >= count {
                reject!("entry {entry} of the group list names group {group}, but there are {count} groups");
            }
            for (index, (value, dimensions)) in self.values.iter().zip(&self.design.dimensions).enumerate().take(3) {
                let side = dimensions.axes.iter().position(|&each| each == axis);
                let (Shape::List(items), Some(side)) = (value.shape, side) else { continue };
                let own = [items[group as usize].rows, items[group as usize].columns][side];
                if own != size {
                    let (name, noun) = (self.name(index), NOUNS[side]);
                    reject!(
                        "entry {entry} of the group list has size {size}, but tensor {group} of `{name}` has {own} {noun}"
                    );
                }
            }
        }
        Ok(())
    }
}

/// Which of m, n and k an axis shows, and how many times its length that is.
fn place(axis: Axis) -> Option<(usize, u64)> {
    match axis {
        Axis::M => Some((0, 1)),
        Axis::N => Some((1, 1)),
        Axis::HalfN => Some((1, 2)),
        Axis::K => Some((2, 1)),
        Axis::Count | Axis::Pairs | Axis::One | Axis::Two | Axis::AllColumns | Axis::HalfOfAllColumns => None,
    }
}
