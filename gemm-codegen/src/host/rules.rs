//! What sizes, distances and tensor lists must satisfy. After these, no parameter can lead a kernel outside an extent.

use gemm_dsl::internal::{Extent, Number, Weights};
use gemm_dsl::{Argument, ElementType, Operand, Role};

use super::{Checked, Machine, Sizes};
use crate::design::{Axis, KernelDesign, Side};

const MAX_SIZE: u64 = i32::MAX as u64;
/// Fixpipe's stride field has 32 bits.
const MAX_LEADING: u64 = u32::MAX as u64;

pub(crate) fn check_limit<M: Machine>(machine: &mut M, name: &str, size: M::Number) -> Checked {
    require!(machine, size.at_most(MAX_SIZE), [size] "{name} is {size}; the limit is {MAX_SIZE}");
    Ok(())
}

pub(crate) fn check_sizes<M: Machine>(machine: &mut M, design: &KernelDesign, sizes: &Sizes<M::Number>) -> Checked {
    let Sizes { m, n, k, count, pairs, .. } = *sizes;
    for (name, size) in [("m", m), ("n", n), ("k", k), ("the number of problems", count)] {
        check_limit(machine, name, size)?;
    }
    if design.spec.gated().is_some() {
        require!(machine, (n % 2).equals(0), [n] "a gated kernel halves n, which must be even, not {n}");
    }
    if design.c().element().is_nibble() {
        let pair = if design.spec.gated().is_some() { 4 } else { 2 };
        require!(machine, (n % pair).equals(0), [n] "a 4-bit `c` is stored in whole bytes, so n must be a multiple of {pair}, not {n}");
    }
    check_halves(machine, design, sizes)?;
    let rows = if design.has_groups() && !design.stacks_rows() { m * count } else { m };
    check_columns(machine, design, rows, n)?;
    if let Some(scales) = design.row_scales() {
        require!(machine, n.above(0) | rows.equals(0), [] "rows with no columns have no scale to store in `{}`", scales.name());
    }
    require!(machine, pairs.equals(0) | pairs.at_most(count), [pairs, count]
        "the group list has {pairs} pairs, but a sparse list has at most one for each of the {count} groups");
    Ok(())
}

/// The cube multiplies nibbles in pairs. Every method of a signature takes the same sizes.
fn check_depth<M: Machine>(machine: &mut M, design: &KernelDesign, k: M::Number) -> Checked {
    let may_pair = !design.spec.operand_element().is_float() || design.spec.resolved().digits();
    if may_pair
        && design.spec.arch().multiplies(ElementType::I4)
        && design.operand(Side::B).element() == ElementType::I4
    {
        require!(machine, (k % 2).equals(0), [k] "the cube multiplies i4 in pairs, so k must be even, not {k}; pad it with a zero");
    }
    if design.meets_padding_nibbles() && design.operand(Side::A).is_list() {
        require!(machine, (k % 2).equals(0), [k] "a list of 4-bit floats is read in whole bytes, so k must be even, not {k}");
    }
    Ok(())
}

/// Two weights share one tensor of scales, in which the second must start on a block and on a byte.
fn check_halves<M: Machine>(machine: &mut M, design: &KernelDesign, sizes: &Sizes<M::Number>) -> Checked {
    let (blocks, half) = ([design.spec.inner_scales(Operand::B), design.spec.zeros()], sizes.n / 2);
    for blocks in blocks.into_iter().flatten().filter(|_| design.has_two_weights()) {
        let unit = u64::from(blocks.block()[1]) * blocks.element().format().elements_in(1).max(1);
        if unit > 1 {
            require!(machine, (half % unit).equals(0), [half]
                "`{}` covers both weights, so the columns of each must be a multiple of {unit}, not {half}", blocks.name());
        }
    }
    check_depth(machine, design, sizes.k)
}

/// A product with no columns is skipped.
fn check_columns<M: Machine>(machine: &mut M, design: &KernelDesign, rows: M::Number, n: M::Number) -> Checked {
    if let Some(output) = design.output_without_columns {
        require!(machine, n.above(0) | rows.equals(0), []
            "a product with no columns is skipped, so `{}` would not be written", design.spec.arguments()[output].name());
    }
    Ok(())
}

pub(crate) fn check_extent<M: Machine>(machine: &mut M, argument: &Argument, extent: &Extent<M::Number>) -> Checked {
    let (name, layout) = (argument.name(), argument.layout());
    let (Extent { rows, columns, leading, .. }, least) = (*extent, extent.least_leading(layout));
    require!(machine, rows.max(columns).at_most(MAX_SIZE), [rows, columns]
        "`{name}` is {rows}x{columns}; the limit on each side is {MAX_SIZE}");
    require!(machine, leading.at_least(least) & leading.at_most(MAX_LEADING), [rows, columns, leading, least]
        "the leading dimension of the {layout} {rows}x{columns} `{name}` is {leading}; it must be from {least} to {MAX_LEADING}");
    let outer = layout.stored(rows, columns).0;
    if argument.element().is_nibble() {
        require!(machine, outer.at_most(1) | (leading % 2).equals(0), [leading]
            "each stored row of the 4-bit `{name}` must start on a byte, but its leading dimension is {leading}; pad it to an even one");
        check_stride(machine, argument, extent)?;
    }
    if argument.role() == Role::Scales(Operand::A) && argument.scales_the_product() {
        require!(machine, outer.at_most(1) | leading.equals(1), [leading]
            "the scales `{name}` must lie side by side, but their leading dimension is {leading}");
    }
    Ok(())
}

pub(crate) fn check_stride<M: Machine>(machine: &mut M, argument: &Argument, extent: &Extent<M::Number>) -> Checked {
    let Extent { count, stride, .. } = *extent;
    require!(machine, count.at_most(1) | (stride % 2).equals(0), [stride]
        "each matrix of the 4-bit `{}` must start on a byte, but they are {stride} elements apart", argument.name());
    Ok(())
}

/// The parts of a stacked output may interleave, but not overlap.
pub(crate) fn check_apart<M: Machine>(machine: &mut M, argument: &Argument, extent: &Extent<M::Number>) -> Checked {
    let (name, layout, Extent { count, leading, stride, .. }) = (argument.name(), argument.layout(), *extent);
    let inner = layout.stored(extent.rows, extent.columns).1;
    let one = Extent { count: 1.into(), ..*extent }.reach(argument.element(), layout);
    let one = machine.define(format_args!("{name}_span"), one);
    let interleaved = stride.at_least(inner) & ((count - 1) * stride + inner).at_most(leading);
    require!(machine, count.at_most(1) | stride.at_least(one) | interleaved, as Overlap, [stride, one]
        "the matrices of the output `{name}` overlap: they are {stride} elements apart, and each spans {one}");
    Ok(())
}

/// Checks `count` problems that share nothing. Their m is the sum of theirs, and their n and k are the largest.
pub(crate) fn independent_sizes<M: Machine>(
    machine: &mut M,
    design: &KernelDesign,
    count: M::Number,
) -> Checked<Sizes<M::Number>> {
    let [mut m, mut n, mut k, mut all_columns] = ["m", "n", "k", "allColumns"].map(|name| machine.variable(name, 0));
    let halves = if design.spec.gated().is_some() { 2 } else { 1 };
    machine.each("index", count, |machine, index| {
        let items = [0, 1, 2].map(|argument| machine.list_item(argument, index));
        design.spec.arguments().iter().zip(&items).try_for_each(|(list, item)| check_extent(machine, list, item))?;
        let [[rows, depth], [b_rows, columns], [c_rows, c_columns]] = items.map(|item| [item.rows, item.columns]);
        let agree = depth.equals(b_rows) & rows.equals(c_rows) & columns.equals(c_columns * halves);
        require!(machine, agree, [index, rows, depth, b_rows, columns, c_rows, c_columns]
            "in problem {index}, a {rows}x{depth} `a` and a {b_rows}x{columns} `b` do not give a {c_rows}x{c_columns} `c`");
        check_columns(machine, design, rows, columns)?;
        check_depth(machine, design, depth)?;
        let next = [m + rows, n.max(columns), k.max(depth), all_columns + columns];
        [&mut m, &mut n, &mut k, &mut all_columns].into_iter().zip(next).for_each(|(size, next)| machine.assign(size, next));
        Ok(())
    })?;
    Ok(Sizes { m, n, k, count, pairs: 0.into(), all_columns })
}

/// Checks the lists of a kernel with a group list. They need not cover the axis that the groups share out.
pub(crate) fn check_lists<M: Machine>(machine: &mut M, design: &KernelDesign, sizes: &Sizes<M::Number>) -> Checked {
    if design.weights == Weights::Listed {
        return check_listed_weights(machine, design, sizes);
    }
    let Some(shared) = design.shared_axis() else { return Ok(()) };
    let mut earlier: Option<(usize, usize)> = None;
    for (argument, list) in design.spec.arguments().iter().enumerate().filter(|(_, list)| list.is_list()) {
        let (name, axes) = (list.name(), design.dimensions[argument].axes);
        let cut = axes.iter().position(|&axis| axis == shared);
        let mut together = cut.map(|_| machine.variable(format_args!("{name}_together"), 0));
        machine.each("index", sizes.count, |machine, index| {
            let item = machine.list_item(argument, index);
            check_extent(machine, list, &item)?;
            for (side, (&axis, length)) in axes.iter().zip([item.rows, item.columns]).enumerate() {
                let (noun, wanted) = (NOUNS[side], sizes.of(axis));
                let Some(sum) = together.as_mut().filter(|_| axis == shared) else {
                    require!(machine, length.equals(wanted), [index, length, wanted]
                        "tensor {index} of `{name}` has {length} {noun}, but {} is {wanted}", axis.name());
                    continue;
                };
                machine.assign(sum, *sum + length);
                if let Some((other, other_side)) = earlier {
                    let (twin, other) = (machine.list_item(other, index), design.spec.arguments()[other].name());
                    let theirs = [twin.rows, twin.columns][other_side];
                    require!(machine, theirs.equals(length), [index, theirs, length]
                        "tensor {index} of `{other}` has {theirs} {}, but that of `{name}` has {length} {noun}", NOUNS[other_side]);
                }
            }
            Ok(())
        })?;
        if let Some((side, sum)) = cut.zip(together) {
            check_together(machine, name, NOUNS[side], sum, (shared, sizes.of(shared)))?;
            earlier = Some((argument, side));
        }
    }
    Ok(())
}

fn check_listed_weights<M: Machine>(machine: &mut M, design: &KernelDesign, sizes: &Sizes<M::Number>) -> Checked {
    machine.each("index", 2.into(), |machine, index| {
        let (item @ Extent { rows, columns, .. }, k, half) = (machine.list_item(1, index), sizes.k, sizes.n / 2);
        check_extent(machine, &design.spec.arguments()[1], &item)?;
        require!(machine, rows.equals(k) & columns.equals(half), [index, rows, columns, k, half]
            "tensor {index} of `b` is {rows}x{columns}, but the gate's and the up projection's must each be {k}x{half}");
        Ok(())
    })
}

fn check_together<M: Machine>(
    machine: &mut M,
    name: &str,
    noun: &str,
    sum: M::Number,
    (axis, whole): (Axis, M::Number),
) -> Checked {
    require!(machine, sum.at_most(whole), [sum, whole]
        "the tensors of `{name}` have {sum} {noun} together, but {} is {whole}", axis.name());
    Ok(())
}

pub(super) const NOUNS: [&str; 2] = ["rows", "columns"];
