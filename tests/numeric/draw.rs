//! Random kernels and problems. A drawn spec need not be valid; the sweep keeps those that the validator passes.

use fastrand::Rng;
use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::internal::Family;
use gemm_dsl::{
    ArchKind, Direction, ElementType, Expr, KernelSpec, LayoutKind, ListKind, Operand, PolicyKind, Role, Split, Tile,
    TileOrder,
};
use gemm_runtime::check::Problem;

use crate::draw_floats::{deep_tiles, fp8, fp8_in_groups, mx, narrow_result, quantised_to_floats, scaled_stores};
use crate::draw_weights::{in_digits, integer_weights, narrow_weights, wide_tiles, widened};
use crate::{PLAIN_LAYOUTS, Signature, gemm};

/// Adds one feature to a spec.
pub type Feature = fn(KernelSpec, &mut Rng) -> KernelSpec;

pub const FLOATS: [ElementType; 3] = [F16, Bf16, F32];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn element(spec: &KernelSpec, name: &str) -> ElementType {
    spec.argument(name).unwrap().element()
}

pub fn retyped(spec: KernelSpec, name: &str, element: ElementType) -> KernelSpec {
    let old = *spec.argument(name).unwrap();
    spec.input(name, old.role(), element).layout(name, old.layout())
}

/// Element types and layouts.
pub fn matrices(rng: &mut Rng) -> KernelSpec {
    let (half, float) = (pick(rng, &[F16, Bf16]), pick(rng, &FLOATS));
    let (operands, result) = pick(rng, &[(half, float), (half, float), (F32, F32), (I8, I32)]);
    let spec = gemm(operands, result).with_hf32(operands == F32 && rng.bool());
    let c = pick(rng, &[LayoutKind::RowMajor, LayoutKind::RowMajor, LayoutKind::ColumnMajor]);
    spec.layout("a", pick(rng, &PLAIN_LAYOUTS)).layout("b", pick(rng, &PLAIN_LAYOUTS)).layout("c", c)
}

pub fn fractal(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    spec.layout("b", pick(rng, &[LayoutKind::FractalNz, LayoutKind::FractalNzTransposed]))
}

/// Small tiles, so that small problems have many.
pub fn tiles(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let l1 = [(); 3].map(|()| 16 * rng.u32(1..=6));
    let l0 = l1.map(|most| if rng.bool() { most } else { 16 * rng.u32(1..=most / 16) });
    let spec = spec.with_l1(Tile::new(l1[0], l1[1], l1[2]));
    if rng.bool() { spec } else { spec.with_l0(Tile::new(l0[0], l0[1], l0[2])) }
}

pub fn swizzle(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let direction = pick(rng, &[Direction::Auto, Direction::Rows, Direction::Columns]);
    spec.with_swizzle(TileOrder::identity(rng.u32(1..=4), direction).with_panel(pick(rng, &[0, 0, 1, 2, 3])))
}

/// Each is a permutation on any grid.
pub fn own_swizzle(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (tile, rows, columns) = (Expr::TILE, Expr::ROWS, Expr::COLUMNS);
    let (row, column) = (tile / columns, tile % columns);
    let snake = (row & 1.0).equals(0.0.into()).select(column, columns - 1.0 - column);
    let swapped = (row | 1.0).lt(rows).and(!columns.le(1.0.into())).select(row ^ 1.0, row);
    let places = [(tile % rows, tile / rows), (row, snake), (swapped, (column + row) % columns)];
    let (row, column) = pick(rng, &places);
    spec.with_swizzle(TileOrder::custom(row, column))
}

pub fn aswt(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_swizzle(TileOrder::ASWT)
}

pub fn stages(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = spec.with_stages(rng.u32(1..=4)).with_l0_stages(rng.u32(1..=3));
    let choices = [spec, spec.with_unit_flag(false), spec.with_l0c_stages(2)];
    pick(rng, &choices)
}

pub fn depths(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let k = spec.l1().k();
    let spec = spec.with_a_stages(rng.u32(1..=3)).with_b_stages(rng.u32(1..=3));
    spec.with_a_depth(k * rng.u32(1..=3)).with_b_depth(k * rng.u32(1..=3))
}

pub fn preload(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_policy(PolicyKind::Preload)
}

pub fn small(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_policy(PolicyKind::Small)
}

pub fn auto(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_policy(PolicyKind::Auto)
}

pub fn shuffle_k(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_shuffle_k(true)
}

pub fn batch_invariant(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_batch_invariant(true)
}

pub fn bypass_l2(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_bypass_l2(true)
}

/// With a depth that some problems' k exceeds.
pub fn resident(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (a, b, depth) = (spec.with_resident(Operand::A), spec.with_resident(Operand::B), 2 * spec.l1().k());
    pick(rng, &[a, b, a.with_a_depth(depth), b.with_b_depth(depth)])
}

pub fn split_k(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    spec.with_split_k(rng.u32(2..=5))
}

pub fn stream_k(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_stream_k(true)
}

pub fn atomic(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    retyped(spec, "c", pick(rng, &[F32, I32]))
        .role("c", Role::InOut)
        .with_epilogue(Expr::ACC + Expr::input("c"))
        .with_atomic(true)
}

pub fn padding(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    spec.with_padding(pick(rng, &[256, 256, 16, 64, 24, 1]))
}

pub fn batched(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    spec.with_batched(true)
}

pub fn split_m(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let kind = pick(rng, &[ListKind::Counts, ListKind::Cumulative, ListKind::Sparse]);
    spec.input("groups", Role::Groups(Split::M, kind), pick(rng, &[I32, I64]))
}

pub fn groups_along_k(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let kind = pick(rng, &[ListKind::Counts, ListKind::Cumulative]);
    spec.input("groups", Role::Groups(Split::K, kind), pick(rng, &[I32, I64]))
}

fn lists(spec: KernelSpec, mask: u8) -> KernelSpec {
    let roles = [("a", Role::InList), ("b", Role::InList), ("c", Role::OutList)].into_iter().enumerate();
    roles.filter(|(bit, _)| mask >> bit & 1 == 1).fold(spec, |spec, (_, (name, role))| spec.role(name, role))
}

pub fn some_lists(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    lists(spec, rng.u8(1..8))
}

pub fn independent(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    lists(spec, 7)
}

/// What the bias table and Fixpipe can do, and its near misses.
pub fn bias(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let element = if element(&spec, "a") == I8 { I32 } else { pick(rng, &[F16, F32, F32, Bf16]) };
    let along = if spec.argument("c").unwrap().layout().is_transposed() { Role::PerRow } else { Role::PerColumn };
    let (sum, biased) = (Expr::ACC + Expr::input("bias"), spec.input("bias", along, element));
    let choices = [biased.with_epilogue(sum), biased.with_epilogue(sum.relu()), spec.with_epilogue(Expr::ACC.relu())];
    pick(rng, &choices)
}

/// All that an i32 `c` allows.
pub fn integer_epilogue(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = retyped(retyped(retyped(spec, "a", I8), "b", I8), "c", I32);
    ["x", "y"].into_iter().fold(spec, |spec, name| {
        let role = pick(rng, &[Role::PerRow, Role::PerColumn, Role::PerElement]);
        let layout = if role == Role::PerElement { spec.argument("c").unwrap().layout() } else { LayoutKind::RowMajor };
        let sum = *spec.epilogue() + Expr::input(name);
        spec.input(name, role, I32).layout(name, layout).with_epilogue(pick(rng, &[sum, sum.relu()]))
    })
}

/// A random expression that is never NaN, over random kinds of input.
pub fn epilogue(mut spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let result = pick(rng, &[F16, Bf16, F32, F32, I8]);
    spec = retyped(spec, "c", result);
    let mut terms = vec![if element(&spec, "b") == I8 { Expr::ACC * (1.0 / 8192.0) } else { Expr::ACC }];
    for name in ["x", "y", "z"].into_iter().take(rng.usize(..=3)) {
        let role = pick(rng, &[Role::Scalar, Role::PerRow, Role::PerColumn, Role::PerElement, Role::PerGroup]);
        spec = spec.input(name, role, pick(rng, &[F16, Bf16, F32, F32, I32]));
        if role == Role::PerElement {
            spec = spec.layout(name, spec.argument("c").unwrap().layout());
        }
        terms.push(Expr::input(name));
    }
    if rng.u8(..4) == 0 && spec.argument("c").unwrap().role() == Role::Out {
        spec = spec.role("c", Role::InOut);
        terms.push(Expr::input("c"));
    }
    terms.extend(rng.bool().then(|| Expr::constant(if rng.u8(..4) == 0 { 0.0 } else { rng.f32() * 4.0 - 2.0 })));
    terms.extend(rng.bool().then(|| terms[0]));
    rng.shuffle(&mut terms);
    let expression = terms.into_iter().reduce(|x, y| {
        let (x, y) = (unary(x, rng), unary(y, rng));
        let choice = condition(x, y, rng).select(pick(rng, &[x, y, 0.5.into()]), pick(rng, &[x, -y, 0.0.into()]));
        pick(rng, &[choice, choice, x + y, y + x, x - y, y - x, x * y, y * x, x / (y.abs() + 0.5), x.min(y), x.max(y)])
    });
    let expression = unary(expression.unwrap(), rng);
    spec.with_epilogue(if result == I8 { expression * 50.0 } else { expression })
}

fn condition(x: Expr, y: Expr, rng: &mut Rng) -> Expr {
    let mut compare = |y| pick(rng, &[Expr::lt, Expr::le, Expr::gt, Expr::ge, Expr::equals, Expr::differs])(x, y);
    let (first, second) = (compare(y), compare(1.0.into()));
    pick(rng, &[first, first, !first, first.and(second), first.or(!second)])
}

fn unary(x: Expr, rng: &mut Rng) -> Expr {
    let [low, high] = [-1.5, 2.0].map(Expr::constant);
    let functions = [
        -x,
        x.abs(),
        x.abs().sqrt(),
        x.min(high).exp(),
        x.relu(),
        x.sigmoid(),
        x.silu(),
        x.gelu(),
        x.tanh(),
        x.clamp(low, high),
        x.gelu_erf(),
        x.erf(),
        x.softplus(),
        (x.abs() + 0.5).ln(),
        (x.abs() + 0.5).rsqrt(),
        (x.abs() + 0.5).recip(),
        x.round(),
        x.floor(),
        x.ceil(),
        x.clamp(low, high).to_f16(),
        x.to_bf16(),
    ];
    if rng.bool() { x } else { pick(rng, &functions) }
}

/// Sums and products of the i32 accumulator, i32 inputs and whole numbers, on their way to a float.
pub fn integer_sums(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let mut spec = retyped(retyped(retyped(spec, "a", I8), "b", I8), "c", F32).with_epilogue(Expr::ACC);
    for name in ["x", "y"] {
        let role = pick(rng, &[Role::PerRow, Role::PerColumn, Role::PerElement]);
        let layout = if role == Role::PerElement { spec.argument("c").unwrap().layout() } else { LayoutKind::RowMajor };
        let (sum, input) = (*spec.epilogue(), Expr::input(name));
        let term = pick(rng, &[input, -input, input * 128.0, input * Expr::input("x"), input - 16_777_216.0]);
        spec = spec.input(name, role, I32).layout(name, layout).with_epilogue(pick(rng, &[sum + term, term - sum]));
    }
    let sum = *spec.epilogue();
    spec.with_epilogue(pick(rng, &[sum, sum * 0.25, sum.relu() + sum]))
}

pub fn w8a8(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = retyped(retyped(retyped(spec, "a", I8), "b", I8), "c", pick(rng, &[F16, Bf16]));
    let spec = spec.input("channel", Role::PerColumn, pick(rng, &FLOATS)).input("token", Role::PerRow, F32);
    let [channel, token, bias] = ["channel", "token", "bias"].map(Expr::input);
    let choices = [
        spec.with_epilogue(Expr::ACC * channel * token),
        spec.input("bias", Role::PerColumn, I32).with_epilogue((Expr::ACC + bias) * channel * token),
        spec.input("bias", Role::PerColumn, Bf16).with_epilogue(Expr::ACC * channel * token + bias),
    ];
    pick(rng, &choices)
}

/// Scales that Fixpipe applies itself.
pub fn fixpipe_scales(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let along = if spec.argument("c").unwrap().layout().is_transposed() { Role::PerRow } else { Role::PerColumn };
    let spec = retyped(retyped(retyped(spec, "a", I8), "b", I8), "c", F16).input("channel", along, I64);
    let [channel, bias] = ["channel", "bias"].map(Expr::input);
    let biased = spec.input("bias", along, I32).with_epilogue(channel * (Expr::ACC + bias));
    pick(rng, &[spec.with_epilogue(Expr::ACC * channel), biased])
}

/// A bias that the cube adds as one more row of the operand.
pub fn row_bias(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let along = if spec.argument("c").unwrap().layout().is_transposed() { Role::PerRow } else { Role::PerColumn };
    let spec = retyped(retyped(retyped(spec, "a", Bf16), "b", pick(rng, &[Bf16, Bf16, I8])), "c", pick(rng, &FLOATS));
    let sum = Expr::ACC + Expr::input("bias");
    spec.input("bias", along, Bf16).with_epilogue(pick(rng, &[sum, sum.relu()]))
}

pub fn w8a16(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = retyped(spec, "b", I8).input("channel", Role::PerColumn, pick(rng, &FLOATS));
    let half = pick(rng, &[F16, Bf16]);
    retyped(retyped(spec, "a", half), "c", half).with_epilogue(Expr::ACC * Expr::input("channel"))
}

pub fn gated(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (gate, up, limit) = (Expr::GATE, Expr::UP, Expr::input("limit"));
    let limited = spec.input("limit", pick(rng, &[Role::Scalar, Role::PerRow]), F32);
    let choices = [
        spec.with_gated(gate.silu() * up),
        spec.with_gated(up * gate.gelu()),
        spec.input("smooth", Role::PerColumn, F16).with_gated(gate.gelu_erf() * up * Expr::input("smooth")),
        spec.input("skip", Role::PerElement, Bf16).with_gated(gate.sigmoid() * up + Expr::input("skip")),
        limited.with_gated(gate.min(limit).silu() * up.clamp(-limit.abs(), limit.abs())),
    ];
    pick(rng, &choices)
}

pub fn interleaved(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    gated(spec, rng).with_interleaved(true)
}

pub fn two_weights(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let (spec, b) = (gated(spec, rng), *spec.argument("b").unwrap());
    let second = spec.with_argument(b.with_name(pick(rng, &["up", "b_up"])));
    pick(rng, &[second, second, spec.role("b", Role::InList)])
}

/// What whole rows make of `x`. It is never NaN.
fn reduced(x: Expr, rng: &mut Rng) -> Expr {
    let (power, centred) = ((x.tanh() - x.tanh().row_max()).exp(), x - x.row_mean());
    let choices = [
        x * ((x * x).row_mean() + 0.01).rsqrt(),
        power / power.row_sum(),
        centred * ((centred * centred).row_mean() + 0.5).rsqrt(),
        x.row_max().gt(1.0.into()).select(x, x.abs().row_sum() / 64.0),
        x.row_mean(),
    ];
    pick(rng, &choices)
}

pub fn reductions(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let spec = if element(&spec, "c") == I32 { retyped(spec, "c", F32) } else { spec };
    match spec.gated() {
        Some(gated) if rng.bool() => spec.with_gated(reduced(*gated, rng)),
        _ => spec.with_epilogue(reduced(*spec.epilogue(), rng)),
    }
}

/// In any scope that the kernel has.
pub fn outputs(mut spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let layout = spec.argument("c").unwrap().layout();
    let mut sources = vec![(Expr::ACC, layout), (*spec.epilogue(), layout)];
    sources.extend(spec.gated().into_iter().flat_map(|gated| [(*gated, layout), (Expr::UP, layout)]));
    sources.extend(spec.prologue().map(|prologue| (prologue, LayoutKind::RowMajor)));
    for name in ["first", "second"].into_iter().take(rng.usize(1..=2)) {
        let (x, layout) = pick(rng, &sources);
        spec = match rng.bool() {
            true => {
                spec.input(name, Role::Out, pick(rng, &[F16, Bf16, F32, I8])).layout(name, layout).with_output(name, x)
            }
            false => {
                let value = pick(rng, &[(x * x).row_sum(), x.row_max(), x.abs().row_sum().sqrt() + x.row_sum()]);
                spec.input(name, Role::OutPerRow, pick(rng, &FLOATS)).with_output(name, value)
            }
        };
    }
    spec
}

pub fn prologue(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let mut spec = spec.layout("a", LayoutKind::RowMajor);
    if !element(&spec, "a").is_float() {
        spec = retyped(spec, "a", pick(rng, &FLOATS)).with_quantise(element(&spec, "a")).with_dynamic(rng.bool());
        if rng.u8(..4) == 0 {
            return spec;
        }
    }
    let roles = [Role::PerDepth, Role::PerDepth, Role::PerElement, Role::PerRow, Role::PerGroup, Role::Scalar];
    let spec = spec.input("gamma", pick(rng, &roles), pick(rng, &FLOATS));
    let x = pick(rng, &[Expr::A * Expr::input("gamma"), Expr::A + Expr::input("gamma")]);
    spec.with_prologue(if rng.bool() { reduced(x, rng) } else { unary(x, rng) })
}

pub fn requantised(spec: KernelSpec, _: &mut Rng) -> KernelSpec {
    retyped(spec, "c", I8).input("scales", Role::RowScales, F32)
}

/// A feature from each group, or none, in an order in which later ones can build on earlier ones.
pub fn anything(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let is_950 = f32::from(spec.arch() == ArchKind::Ascend950);
    let groups: &[(f32, &[Feature])] = &[
        (0.6, &[batched, split_m, split_m, groups_along_k, independent]),
        (0.2, &[some_lists]),
        (0.2, &[fractal]),
        (
            0.7,
            &[bias, row_bias, epilogue, epilogue, integer_epilogue, integer_sums, w8a8, fixpipe_scales, w8a16, atomic],
        ),
        (0.1 * is_950, &[scaled_stores]),
        (0.5 * is_950, &[fp8, mx, mx, fp8_in_groups, quantised_to_floats]),
        (0.35, &[narrow_weights, narrow_weights, integer_weights, in_digits]),
        (0.3, &[gated, interleaved, two_weights]),
        (0.25, &[prologue]),
        (0.15, &[reductions]),
        (0.2, &[outputs]),
        (0.2, &[requantised]),
        (0.2 * is_950, &[narrow_result]),
        (0.8, &[tiles, tiles, wide_tiles]),
        (0.4 * is_950, &[deep_tiles]),
        (0.6, &[preload, preload, preload, small, auto]),
        (0.5, &[swizzle, aswt, own_swizzle]),
        (0.4, &[stages]),
        (0.3, &[depths]),
        (0.3, &[shuffle_k]),
        (0.5, &[resident, split_k, stream_k]),
        (0.15, &[widened]),
        (0.2, &[padding]),
        (0.1, &[bypass_l2]),
        (0.15, &[batch_invariant]),
    ];
    groups.iter().fold(
        spec,
        |spec, (odds, features)| if *odds > 0.0 && rng.f32() < *odds { pick(rng, features)(spec, rng) } else { spec },
    )
}

/// A length near the edges of fractals and tiles, or anywhere up to `most`.
fn length(rng: &mut Rng, tile: u32, most: usize) -> usize {
    let tile = tile as usize;
    let edge = pick(rng, &[1, 2, 15, 16, 17, 31, 32, 33, tile - 1, tile, tile + 1, 2 * tile, 2 * tile + 1]);
    match rng.u8(..24) {
        0 => 0,
        1..12 if edge <= most => edge,
        _ => rng.usize(1..=most),
    }
}

/// A problem that suits the kernel's family.
pub fn problem(spec: &KernelSpec, rng: &mut Rng) -> Problem {
    let (tile, family) = (spec.l1(), spec.design().unwrap().family);
    let is_small = spec.policy() == PolicyKind::Small;
    let count = if family == Family::Dense { 1 } else { pick(rng, &[1, 2, 3, 3, 5, 8]) };
    // The reference is slow in a debug build, so the area is bounded, and its sides take turns at being long.
    let area = 40_000 / count / spec.epilogue().nodes().len().min(4);
    // MX scales come in spans of 2048.
    let deepest = if spec.design().unwrap().method.is_mx { 4500 } else { 1100 };
    let sizes = |rng: &mut Rng| {
        let most_rows = pick(rng, &[area.isqrt(), area.isqrt(), 24, area / 40]).max(1);
        let m = length(rng, tile.m(), most_rows);
        // A row with no columns is skipped, which some outputs refuse.
        let has_outputs = spec.arguments()[3..].iter().any(|argument| argument.is_written());
        let n = length(rng, tile.n(), (area / most_rows).min(600)).max(has_outputs.into());
        let k = length(rng, tile.k(), if is_small { 128 } else { (5 * tile.k() as usize).min(deepest) });
        let k = if spec.has_prologue() { k.min(2 * area / m.max(1)) } else { k };
        let k = if spec.resolved().digits() { k.min(2 * area / m.max(1)) } else { k };
        // The second of two weights starts on a block, and on a byte of zero points.
        let blocks =
            spec.arguments().iter().filter(|each| each.has_blocks() && !each.is_written() && spec.has_two_weights());
        let half = blocks
            .filter(|each| each.role() != Role::Scales(Operand::A))
            .map(|each| each.block()[1].max(2) as usize)
            .product::<usize>();
        let is_paired =
            element(spec, "b").is_nibble() && (!spec.operand_element().is_float() || spec.resolved().digits());
        let is_paired = is_paired || (element(spec, "a").is_nibble() && spec.argument("a").unwrap().is_list());
        let unit =
            if spec.gated().is_some() { 2 * half } else { 1 } * if element(spec, "c").is_nibble() { 2 } else { 1 };
        [m, n.next_multiple_of(unit), k - k % (1 + usize::from(is_paired))]
    };
    let [m, n, k] = sizes(rng);
    let mut shares = |most: usize| -> (Vec<u64>, usize) {
        let shares: Vec<_> = (0..count).map(|_| pick(rng, &[0, 1, most, most / 2, most / 3 + 1]) as u64).collect();
        let spare = pick(rng, &[0, 0, 3]);
        let total = shares.iter().sum::<u64>() as usize + spare;
        (shares, total)
    };
    let mut problem = match family {
        Family::Dense => Problem::new(m, n, k),
        Family::Batched => Problem::new(m, n, k).with_batch(count),
        Family::Independent => Problem::independent(&(0..count).map(|_| sizes(rng)).collect::<Vec<_>>()),
        Family::Grouped(Split::M, _) => {
            let (groups, m) = shares(m);
            Problem::new(m, n, k).with_groups(&groups)
        }
        Family::Grouped(..) => {
            let (groups, k) = shares(k);
            Problem::new(m, n, k).with_groups(&groups)
        }
    };
    if matches!(family, Family::Grouped(_, ListKind::Sparse)) {
        let mut order: Vec<_> = (0..count).collect();
        rng.shuffle(&mut order);
        problem = problem.with_group_order(&order);
    }
    for argument in spec.arguments() {
        let can_share = match family {
            Family::Batched => !argument.is_written() && !matches!(argument.role(), Role::Scalar | Role::PerGroup),
            Family::Grouped(Split::M, _) => argument.role() == Role::PerDepth,
            Family::Grouped(Split::K, _) => argument.role() == Role::PerRow,
            _ => false,
        };
        if can_share && rng.u8(..3) == 0 {
            problem = problem.with_broadcast(argument.name());
        }
    }
    problem.with_gap(pick(rng, &[0, 0, 1, 3, 16]))
}
