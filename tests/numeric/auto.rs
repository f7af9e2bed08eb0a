//! Kernels that are chosen at launch: by the auto policy, and from a tuning table.

use std::collections::BTreeMap;

use gemm_codegen::{Plan, Request, Source, generate, generate_table};
use gemm_dsl::ElementType::{Bf16, F16, F32, I8, I32, I64};
use gemm_dsl::{ArchKind, Expr, PolicyKind, Tile, TileOrder, TuningTable};
use gemm_runtime::check::{Case, Fill, with_planned_values};
use gemm_runtime::tune::{TuneOptions, tune};

use super::*;

const MX_SCALES: &str = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }
    ws = { type = 'e8m0', scales = 'b', block = [32, 1], layout = 'column-major' }";
const EXPERTS: &str = "groups = { type = 'i64', split = 'm', list = 'counts' }";

fn request(source: &Source, blocks: Option<u32>) -> Request {
    let cores = if source.spec().arch() == ArchKind::Ascend950 { 32 } else { 20 };
    Request { cores, blocks, tile: None, choice: None }
}

fn plan(source: &Source, problem: &Problem, blocks: Option<u32>) -> Result<Plan, gemm_codegen::ShapeError> {
    with_planned_values(source.spec(), problem, |values| source.plan(values, request(source, blocks))).unwrap()
}

fn linear() -> KernelSpec {
    gemm(Bf16, Bf16).layout("b", LayoutKind::ColumnMajor)
}

/// With `b` as a checkpoint stores it.
fn on_950([a, b, c]: [&str; 3], more: &str) -> KernelSpec {
    let matrices = format!("a = '{a}'\nb = {{ type = '{b}', layout = 'column-major' }}\nc = '{c}'");
    KernelSpec::from_toml(&format!("arch = 'ascend-950'\npolicy = 'auto'\n[args]\n{matrices}\n{more}")).unwrap()
}

#[test]
fn each_of_the_auto_kernels_is_chosen_and_is_right() {
    // Only i8 has the kernel with a second accumulator.
    for (spec, kernels) in [(linear(), 7), (gemm(I8, I32).layout("b", LayoutKind::ColumnMajor), 8)] {
        let spec = spec.with_policy(PolicyKind::Auto);
        let (rig, source) = (Rig::new(&spec), generate(&spec).unwrap());
        let mut rng = fastrand::Rng::with_seed(3);
        // The cheapest problem for each kernel, and for each way in which the plain one divides L1.
        let mut cheapest = BTreeMap::new();
        for _ in 0..20_000 {
            let [m, n, k] = [11, 11, 17].map(|bits| 1 + (rng.usize(..1 << bits) >> rng.u32(..bits)));
            let k = if rng.u8(..4) == 0 { k.next_multiple_of(4096) } else { k };
            let (problem, blocks) = (Problem::new(m, n, k), [None, Some(2), Some(3)][rng.usize(..3)]);
            let plan = plan(&source, &problem, blocks).unwrap();
            let chosen = *source.frozen(plan.choice()).settings();
            let feeds = [chosen.a_depth, chosen.b_depth, chosen.a_stages, chosen.b_stages].map(|each| each.is_some());
            let kind = (plan.unit(), feeds.map(|is_set| is_set && plan.unit() == 0));
            let entry = cheapest.entry(kind).or_insert((usize::MAX, problem.clone(), blocks));
            if m * n * k < entry.0 {
                *entry = (m * n * k, problem, blocks);
            }
        }
        assert_eq!(source.units().len(), kernels);
        assert!((0..kernels).all(|unit| cheapest.keys().any(|kind| kind.0 == unit)), "{cheapest:?}");
        assert!((0..4).all(|setting| cheapest.keys().any(|kind| kind.1[setting])), "{cheapest:?}");
        cheapest.values().for_each(|(_, problem, blocks)| rig.check(problem, *blocks));
    }
}

#[test]
fn each_of_the_auto_kernels_is_chosen_and_is_right_on_a_950() {
    let spec = on_950(["f8e4m3", "f8e4m3", "bf16"], MX_SCALES);
    let (rig, source, mut rng) = (Rig::new(&spec), generate(&spec).unwrap(), fastrand::Rng::with_seed(4));
    let mut cheapest = BTreeMap::new();
    for _ in 0..5_000 {
        let [m, n, k] = [11, 11, 15].map(|bits| 1 + (rng.usize(..1 << bits) >> rng.u32(..bits / 2)));
        let (problem, blocks) = (Problem::new(m, n, k), [None, Some(2), Some(3)][rng.usize(..3)]);
        let unit = plan(&source, &problem, blocks).unwrap().unit();
        let entry = cheapest.entry(unit).or_insert((usize::MAX, problem.clone(), blocks));
        if m * n * k < entry.0 {
            *entry = (m * n * k, problem, blocks);
        }
    }
    assert_eq!(cheapest.len(), source.units().len(), "{cheapest:?}");
    cheapest.values().for_each(|(_, problem, blocks)| rig.check(problem, *blocks));
}

#[test]
fn on_a_950_auto_fills_l0c_for_a_large_product_and_spreads_a_router() {
    for (element, scales) in [("bf16", ""), ("f8e4m3", ""), ("f8e4m3", MX_SCALES), ("f4e2m1", MX_SCALES)] {
        let source = generate(&on_950([element, element, "bf16"], scales)).unwrap();
        let large = plan(&source, &Problem::new(6144, 8192, 7168), None).unwrap();
        assert_eq!((large.tile().m(), large.tile().n(), large.blocks()), (256, 256, 32), "{element}");
        assert!(plan(&source, &Problem::new(8, 256, 7168), None).unwrap().blocks() >= 4, "{element}");
    }
}

#[test]
fn the_tuner_speeds_up_mxfp4_experts_and_its_winner_is_right() {
    let spec = on_950(["f4e2m1", "f4e2m1", "bf16"], &format!("{MX_SCALES}\n{EXPERTS}"));
    let (spec, problem) = (spec.with_policy(PolicyKind::Pingpong), Problem::new(9, 256, 4100).with_groups(&[4, 0, 5]));
    let tuned = tune(&Device::simulator_for(spec.arch()).unwrap(), &spec, &problem, TuneOptions::new()).unwrap();
    assert!(tuned.best().estimated_us() < 0.8 * tuned.given().estimated_us(), "{tuned:?}");
    Rig::new(tuned.best().spec()).check(&problem, None);
}

#[test]
fn auto_reads_the_weights_once_for_a_batch_just_past_a_tile_of_rows() {
    let source = generate(&linear().with_policy(PolicyKind::Auto)).unwrap();
    for [m, n, k] in [[144, 8192, 14336], [192, 8192, 14336], [160, 8192, 8192]] {
        let plan = plan(&source, &Problem::new(m, n, k), None).unwrap();
        assert_eq!((plan.tile().m() as usize, plan.blocks()), (m, 20));
    }
}

#[test]
fn auto_gives_a_decode_router_most_of_the_cores() {
    let source = generate(&linear().with_policy(PolicyKind::Auto)).unwrap();
    assert!(plan(&source, &Problem::new(8, 256, 7168), None).unwrap().blocks() >= 8);
}

#[test]
fn a_choice_does_not_depend_on_earlier_launches() {
    let spec = linear().with_policy(PolicyKind::Auto);
    let (used, mut rng) = (generate(&spec).unwrap(), fastrand::Rng::with_seed(5));
    for _ in 0..60 {
        let [m, n, k] = [[8, 700], [256, 3000], [538, 4096]].map(|sizes| sizes[rng.usize(..2)]);
        let (problem, blocks) = (Problem::new(m, n, k), [None, Some(3), Some(40)][rng.usize(..3)]);
        let choice = |source| plan(source, &problem, blocks).unwrap().choice();
        assert_eq!(choice(&used), choice(&generate(&spec).unwrap()), "{problem}, {blocks:?}");
    }
}

#[test]
fn auto_has_a_tile_that_fits_for_any_size() {
    let mut rng = fastrand::Rng::with_seed(8);
    let biased =
        |spec: KernelSpec, role| spec.input("bias", role, F32).with_epilogue(Expr::ACC.add(Expr::input("bias")));
    for spec in [
        linear(),
        gemm(F32, F32).layout("a", LayoutKind::ColumnMajor),
        gemm(I8, I32).layout("a", LayoutKind::ColumnMajor),
        biased(gemm(F16, F16), Role::PerColumn),
        linear().input("bias", Role::PerColumn, Bf16).with_epilogue(Expr::ACC + Expr::input("bias")),
        gemm(I8, F16).input("scale", Role::PerColumn, I64).with_epilogue(Expr::ACC * Expr::input("scale")),
        biased(gemm(F16, F16).layout("c", LayoutKind::ColumnMajor), Role::PerRow),
        biased(on_950(["bf16"; 3], ""), Role::PerColumn),
        on_950(["f32"; 3], ""),
        on_950(["i8", "i8", "i32"], ""),
        on_950(["f8e4m3", "f8e5m2", "bf16"], MX_SCALES),
        on_950(["f4e2m1", "f4e2m1", "bf16"], MX_SCALES),
        on_950(["f8e4m3", "f4e2m1", "bf16"], MX_SCALES),
        on_950(["f8e4m3", "f8e4m3", "bf16"], "ws = { type = 'f32', scales = 'b', block = [128, 128] }"),
        on_950(["bf16", "i4", "bf16"], "ws = { type = 'bf16', scales = 'b', block = [128, 1] }"),
        on_950(["bf16", "bf16", "f8e4m3"], "cs = { type = 'e8m0', scales = 'c', block = [1, 32] }"),
    ] {
        let spec = spec.with_policy(PolicyKind::Auto);
        let source = generate(&spec).unwrap();
        // A kernel that always uses vector cores has no more blocks than the chip has cores.
        let most = if source.units()[0].is_mixed() { request(&source, None).cores } else { 65535 };
        for round in 0..300 {
            let [m, n, k] = [(); 3].map(|()| rng.usize(..1 << 28) >> rng.u32(..29));
            let (problem, blocks) = (Problem::new(m, n, k), [None, Some(1), Some(7), Some(most)][rng.usize(..4)]);
            let mut choices = vec![plan(&source, &problem, blocks).unwrap().choice()];
            if round % 30 == 0 {
                let list =
                    with_planned_values(&spec, &problem, |values| source.candidates(values, request(&source, blocks)));
                choices.extend(list.unwrap().unwrap().iter().map(|candidate| candidate.choice));
            }
            for fixed in choices.into_iter().map(|choice| source.frozen(choice)) {
                let design = fixed.design().unwrap_or_else(|error| panic!("{problem}: {error}"));
                let compiled = fixed.with_l1(Tile::new(64, 64, 128)).design().unwrap();
                assert_eq!(design.finish, compiled.finish, "{problem}: the bias table overflows");
            }
        }
    }
}

#[test]
fn a_table_runs_the_kernel_that_serves_each_shape() {
    let (low, split) = (linear().with_l1(Tile::new(16, 32, 64)), linear().with_split_k(3));
    let table = TuningTable::new(linear()).with_entry([8, 100, 800], low).unwrap();
    let table = table.with_entry([64, 100, 800], split).unwrap().with_entry([8, 90, 800], low).unwrap();
    let source = generate_table(&table).unwrap();
    let device = Device::open(DeviceName::from_env().unwrap(), SimulatorOptions::new().deny_warnings(true)).unwrap();
    let rig = Rig { stream: device.stream().unwrap(), kernel: device.load_table(&table).unwrap() };
    for (shape, unit) in [("5x100x800", 1), ("8x90x800", 1), ("40x100x800", 2), ("20x100x800", 0), ("8x100x801", 0)] {
        let problem = shape.parse().unwrap();
        assert_eq!(plan(&source, &problem, None).unwrap().unit(), unit, "{shape}");
        rig.check(&problem, None);
    }
}

/// The last row of the result, where every row of `a` is the same.
fn last_row(spec: &KernelSpec, m: usize) -> Vec<f64> {
    let (n, k) = (300, 1100);
    let inputs = Case::new(spec, &Problem::new(1, n, k), Fill::Random, 1).unwrap();
    let [a, b] = ["a", "b"].map(|name| numbers(&inputs.tensors()[name]));
    let outputs = Rig::new(spec).run(&Problem::new(m, n, k), &[("a", &[m, k], &a), ("b", &[k, n], &b)]);
    numbers(&outputs["c"])[(m - 1) * n..].to_vec()
}

#[test]
fn a_rows_bits_depend_on_the_batch_only_if_k_is_reordered() {
    let plain = gemm(F16, F32);
    let expected = last_row(&plain, 1);
    let preload = plain.with_policy(PolicyKind::Preload);
    for spec in [plain, preload.with_l1(Tile::new(32, 64, 128)).with_swizzle(TileOrder::ASWT).with_padding(256)] {
        assert_eq!(last_row(&spec, 200), expected);
    }
    let invariant = plain.with_policy(PolicyKind::Auto).with_batch_invariant(true);
    for m in [1, 40, 200, 1500] {
        assert_eq!(last_row(&invariant, m), expected, "{m} rows");
    }
    assert_ne!(last_row(&plain.with_policy(PolicyKind::Auto), 200), expected);
    assert_eq!(last_row(&plain.with_split_k(2), 200), last_row(&plain.with_split_k(2), 1));
    assert_ne!(last_row(&preload.with_shuffle_k(true), 200), last_row(&preload.with_shuffle_k(true), 1));
}
