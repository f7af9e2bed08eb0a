//! Specs at and past every limit. Nothing panics, and whatever validates generates and runs clean.

use fastrand::Rng;
use gemm_codegen::generate;
use gemm_dsl::ElementType::{Bf16, E8M0, F4E2M1, F8E4M3, F16, F32, I8, I32, I64};
use gemm_dsl::{ArchKind, Direction, Expr, KernelSpec, LayoutKind, ListKind, Operand, Role, Split, Tile, TileOrder};
use gemm_runtime::check::Problem;

use crate::draw::{anything, matrices, pick};
use crate::draw_weights::with_blocks;
use crate::{Rig, Signature, gemm};

/// One change that no sensible user would make.
fn spoilt(spec: KernelSpec, rng: &mut Rng) -> KernelSpec {
    let mut number =
        || pick(rng, &[0, 1, 2, 6, 7, 16, 32, 64, 100, 2048, 4096, 8192, 65_536, 1 << 31, u32::MAX - 31, u32::MAX]);
    let (x, tile) = (number(), Tile::new(number(), number(), number()));
    let name = pick(rng, &["a", "b", "c", "x", "bias", "groups", "gate", ""]);
    let lists = [Role::InList, Role::OutList, Role::Groups(Split::K, ListKind::Sparse)];
    let inputs = [Role::Scalar, Role::PerRow, Role::PerColumn, Role::PerElement, Role::PerDepth, Role::PerGroup];
    let role = pick(
        rng,
        &[&[Role::In, Role::Out, Role::InOut, Role::RowScales, Role::OutPerRow][..], &lists, &inputs].concat(),
    );
    let retyped = spec.input(name, role, pick(rng, &[F16, Bf16, F32, I8, I32, I64, F8E4M3, F4E2M1]));
    let term = pick(rng, &[Expr::ACC, Expr::A, Expr::UP, Expr::TILE, Expr::input(name), Expr::constant(x as f32)]);
    let term = pick(rng, &[term, term.row_sum(), term.lt(Expr::ACC), term % 2.0, term.select(term, Expr::A)]);
    match rng.u8(..21) {
        0 => spec.with_l1(tile),
        1 => spec.with_l0(tile),
        2 => spec.with_stages(x),
        3 => spec.with_a_stages(x),
        4 => spec.with_b_stages(x),
        5 => spec.with_a_depth(x),
        6 => spec.with_b_depth(x),
        7 => spec.with_l0_stages(x),
        8 => spec.with_l0c_stages(x),
        9 => spec.with_split_k(x),
        10 => spec.with_padding(x),
        11 => spec.with_swizzle(TileOrder::identity(x, Direction::Auto).with_panel(tile.m())),
        12 => retyped,
        13 => spec.with_prologue(term),
        14 => retyped.with_output(name, term),
        15 => spec.with_quantise(pick(rng, &[I8, F16, I64, F8E4M3, F4E2M1])),
        16 => spec.with_swizzle(TileOrder::custom(term, Expr::ROWS)),
        17 => spec.with_epilogue(term),
        18 => spec.with_quantise_block(x),
        19 => {
            let role = pick(rng, &[Role::BlockScales, Role::Scales(Operand::A), Role::Scales(Operand::B)]);
            with_blocks(
                spec,
                pick(rng, &["xs", "bs", "ys"]),
                role,
                pick(rng, &[E8M0, F32]),
                pick(rng, &[[1, x], [x, 1]]),
            )
        }
        _ => retyped.layout(name, pick(rng, &[LayoutKind::ColumnMajor, LayoutKind::FractalNz])),
    }
}

#[test]
fn no_spec_panics_and_a_file_is_judged_as_its_builder() {
    let (mut rng, mut valid) = (Rng::with_seed(1), 0);
    for _ in 0..12_000 * crate::widening() {
        let arch = pick(&mut rng, &[ArchKind::AtlasA2, ArchKind::Ascend950]);
        let spec = anything(matrices(&mut rng).with_arch(arch), &mut rng);
        let spec = (0..rng.u8(1..4)).fold(spec, |spec, _| spoilt(spec, &mut rng));
        let outcome = std::panic::catch_unwind(|| (spec.l0(), spec.to_attributes(), spec.validate(), generate(&spec)));
        let Ok((_, _, verdict, source)) = outcome else { panic!("{spec:?}") };
        assert_eq!(source.err(), verdict.err());
        if verdict.is_ok() {
            assert_eq!(KernelSpec::from_toml(&spec.to_toml()), Ok(spec));
            valid += 1;
        }
    }
    assert!(valid > 50, "{valid}");
}

#[test]
fn the_most_lopsided_tiles_run() {
    let (half, single) = (gemm(F16, F16), |spec: KernelSpec| spec.with_stages(1));
    for (spec, problem) in [
        (half.with_l1(Tile::new(2048, 16, 16)), Problem::new(2100, 17, 20)),
        (single(half.with_l1(Tile::new(16, 2048, 32))), Problem::new(17, 2100, 40)),
        (single(half.with_l1(Tile::new(16, 16, 8192))), Problem::new(17, 17, 8300)),
        (single(gemm(F32, F32).with_l1(Tile::new(16, 16, 4096))), Problem::new(17, 17, 4200)),
        (single(gemm(I8, I32).with_l1(Tile::new(16, 32, 10_912))), Problem::new(17, 33, 11_000)),
        (half.with_l1(Tile::new(16, 16, 16)).with_stages(6).with_l0_stages(4), Problem::new(33, 33, 250)),
    ] {
        Rig::new(&spec).check(&problem, 2);
    }
}

/// `terms` terms that are all alive at once: a chain of `abs` from each input, added up from the last to the first.
fn greedy(inputs: &[Expr], terms: usize) -> Expr {
    let mut live = inputs.to_vec();
    while live.len() < terms {
        live.push(live[live.len() - inputs.len()].abs());
    }
    live.into_iter().rev().reduce(|sum, term| term + sum).unwrap()
}

#[test]
fn the_largest_epilogues_fit_the_vector_buffer() {
    let base = gemm(I8, I8).input("scales", Role::RowScales, F32);
    for role in [Role::PerElement, Role::PerRow, Role::PerColumn] {
        for count in [1, 12] {
            let names: Vec<_> = (0..count).map(|index| format!("x{index}")).collect();
            let inputs: Vec<_> = names.iter().map(|name| Expr::input(name)).collect();
            let spec = names.iter().fold(base, |spec, name| spec.input(name, role, F32));
            let gating = match role {
                Role::PerRow => greedy(&inputs, 30) * Expr::GATE * Expr::UP,
                _ => greedy(&[Expr::GATE, Expr::UP], 32),
            };
            let spec = spec.with_epilogue(greedy(&inputs, 31) * Expr::ACC.tanh()).with_gated(gating).with_split_k(2);
            assert_eq!(spec.epilogue().nodes().len(), 64);
            if count == 1 {
                generate(&spec).unwrap();
            } else {
                Rig::new(&spec).check(&Problem::new(5, 530, 40), 1);
            }
        }
    }
}

#[test]
fn an_argument_may_be_named_like_anything_in_the_generated_text() {
    let names = ["m", "int", "workspace", "GM_ADDR", "x", "x_gm", "x_value", "work1", "tile", "p", "ub", "X"];
    let roles = [Role::Scalar, Role::PerRow, Role::PerColumn, Role::PerElement].into_iter().cycle();
    let spec = names.into_iter().zip(roles).fold(gemm(F16, F32).with_name("main"), |spec, (name, role)| {
        spec.input(name, role, F32).with_epilogue(*spec.epilogue() + Expr::input(name))
    });
    Rig::new(&spec).check(&Problem::new(5, 7, 9), None);
}
