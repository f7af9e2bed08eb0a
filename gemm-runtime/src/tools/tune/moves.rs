//! The changes that the climb tries on the best kernel so far. A change may give invalid specs; they are dropped.

use gemm_dsl::internal::Settings;
use gemm_dsl::{Direction, KernelSpec, Operand, PolicyKind, Tile, TileOrder};

use super::TuneOptions;
use crate::Soc;
use crate::check::Problem;

/// What the kernel is tuned for.
pub(super) struct Context<'a> {
    pub problem: &'a Problem,
    pub soc: Soc,
}

type Change = fn(&KernelSpec, &Context<'_>) -> Vec<KernelSpec>;

/// Those that tend to gain most come first, as a large problem leaves effort for only a few.
pub(super) const ALL: [Change; 7] =
    [split_last_round, resident_operand, l1_stages, swizzles, l0c_stages, shuffle_k, bypass_l2];

/// Where the climb starts: a scanned kernel, with what the user chose and the auto policy cannot.
pub(super) fn seed(scanned: &KernelSpec, given: &KernelSpec, options: TuneOptions) -> KernelSpec {
    edited(scanned, |settings| {
        settings.atomic = given.settings().atomic;
        settings.shuffle_k = settings.shuffle_k.filter(|_| !options.batch_invariant);
    })
}

fn edited(spec: &KernelSpec, edit: impl FnOnce(&mut Settings)) -> KernelSpec {
    let mut settings = *spec.settings();
    edit(&mut settings);
    spec.with_settings(settings)
}

/// The elements of k in a row that moves at the full rate.
fn full_rate_depth(spec: &KernelSpec) -> u32 {
    spec.arch().full_rate_depth(spec.design().map_or(spec.operand_element(), |design| design.method.element))
}

/// The tiles of `c` that fill the accumulator, and so read least for what they multiply. They may be one square.
fn full_tiles(spec: &KernelSpec) -> [[u32; 2]; 2] {
    let sums = (spec.arch().capacities().l0c / size_of::<f32>() as u64) as u32;
    let short = 1 << (sums.ilog2() / 2);
    [[short, sums / short], [sums / short, short]]
}

/// The same tile of `c`, with two equal stages of this depth.
fn with_l1_k(spec: &KernelSpec, depth: u32) -> KernelSpec {
    let tile = Tile::new(spec.l1().m(), spec.l1().n(), depth);
    edited(spec, |settings| {
        *settings = Settings { l1: Some(tile), l0: None, policy: Some(PolicyKind::Preload), ..*settings };
        (settings.stages, settings.a_stages, settings.b_stages) = (None, None, None);
        (settings.a_depth, settings.b_depth, settings.resident) = (None, None, None);
    })
}

/// Another tile of `c`, not split along k, and in the default order.
fn with_block_tile(spec: &KernelSpec, [m, n]: [u32; 2], depth: u32) -> KernelSpec {
    edited(&with_l1_k(spec, depth), |settings| {
        (settings.swizzle, settings.split_k, settings.stream_k) = (None, None, None);
        (settings.l1, settings.l0c_stages) = (Some(Tile::new(m, n, depth)), None);
    })
}

fn tile_grid(spec: &KernelSpec, problem: &Problem) -> [usize; 2] {
    [problem.m().div_ceil(spec.l1().m() as usize), problem.n().div_ceil(spec.l1().n() as usize)]
}

/// Holding an operand pays if all of k fits, and a core has several tiles.
fn resident_operand(spec: &KernelSpec, Context { problem, soc }: &Context<'_>) -> Vec<KernelSpec> {
    let [down, across] = tile_grid(spec, problem);
    if down * across <= soc.cube_cores() as usize {
        return Vec::new();
    }
    let holding = |(operand, tile): (Operand, [u32; 2])| {
        let holds_k = |spec: &KernelSpec| {
            let feed =
                spec.design().map(|design| if operand == Operand::A { design.pipeline.a } else { design.pipeline.b });
            feed.is_ok_and(|feed| feed.depth as usize >= problem.k())
        };
        let depths = [spec.l1().k(), full_rate_depth(spec), full_rate_depth(spec) / 2];
        depths.map(|depth| with_block_tile(spec, tile, depth).with_resident(operand)).into_iter().find(holds_k)
    };
    let [wide, tall] = full_tiles(spec);
    let tiles = [[spec.l1().m(), spec.l1().n()], wide, tall];
    tiles.into_iter().flat_map(|tile| [(Operand::A, tile), (Operand::B, tile)]).filter_map(holding).collect()
}

/// Other ways to divide L1: more and shallower stages, or a deeper one for one operand.
fn l1_stages(spec: &KernelSpec, Context { problem, .. }: &Context<'_>) -> Vec<KernelSpec> {
    if let Some(operand) = spec.resolved().resident() {
        let other =
            |stages| if operand == Operand::A { spec.with_b_stages(stages) } else { spec.with_a_stages(stages) };
        return vec![other(3), other(4)];
    }
    let full = full_rate_depth(spec);
    let depths = [full, 2 * full, 4 * full, full / 2].into_iter().filter(|&depth| (depth as usize) < problem.k());
    let most_stages = |depth| (2..=4).rev().map(|stages| with_l1_k(spec, depth).with_stages(stages)).find(is_valid);
    let mut specs: Vec<_> = depths.filter_map(most_stages).take(3).collect();
    if specs.first().is_some_and(|spec| spec.settings().stages == Some(2)) {
        let plain = with_l1_k(spec, full);
        specs = vec![
            plain,
            plain.with_a_stages(3),
            plain.with_b_stages(3),
            plain.with_a_depth(2 * full),
            plain.with_b_depth(2 * full),
        ];
    }
    specs
}

/// Wider bands share more between the cores at work, and panels keep a large operand in L2.
fn swizzles(spec: &KernelSpec, Context { problem, soc }: &Context<'_>) -> Vec<KernelSpec> {
    let [down, across] = tile_grid(spec, problem);
    if down * across <= soc.cube_cores() as usize || down.min(across) == 1 || spec.swizzle().is_aswt() {
        return Vec::new();
    }
    let mut orders = vec![TileOrder::identity(5, Direction::Rows), TileOrder::identity(5, Direction::Columns)];
    let lane_bytes = spec.operand_element().format().bytes(problem.k() as u64);
    if (problem.m() + problem.n()) as u64 * lane_bytes > soc.l2_bytes() * 3 / 4 {
        let panel = |lanes: u32| (soc.l2_bytes() / 3 / (u64::from(lanes) * lane_bytes)).max(1) as u32;
        orders[0] = orders[0].with_panel(panel(spec.l1().n()));
        orders[1] = orders[1].with_panel(panel(spec.l1().m()));
    } else {
        orders.extend([TileOrder::identity(1, Direction::Rows), TileOrder::identity(1, Direction::Columns)]);
    }
    orders.into_iter().map(|order| spec.with_swizzle(order)).collect()
}

/// Shares the tiles of a last round that would leave cores idle.
fn split_last_round(spec: &KernelSpec, Context { problem, soc }: &Context<'_>) -> Vec<KernelSpec> {
    let [down, across] = tile_grid(spec, problem);
    if problem.groups().is_none() && (down * across * problem.batch()).is_multiple_of(soc.cube_cores() as usize) {
        return Vec::new();
    }
    let whole = edited(spec, |settings| settings.split_k = None);
    let mut specs = vec![whole.with_stream_k(true), whole.with_swizzle(TileOrder::ASWT)];
    // A tile that was shrunk to suit the core count can be full again.
    let full = full_rate_depth(spec);
    let [wide, tall] =
        full_tiles(spec).map(|tile| with_block_tile(spec, tile, full).with_stream_k(true).with_shuffle_k(true));
    let fits = |spec: &KernelSpec| spec.l1().m() as usize <= problem.m() && spec.l1().n() as usize <= problem.n();
    specs.extend([wide.with_a_depth(2 * full), tall.with_b_depth(2 * full)].into_iter().filter(fits));
    specs
}

/// A second accumulator lets the cube go on while the first is stored.
fn l0c_stages(spec: &KernelSpec, _: &Context<'_>) -> Vec<KernelSpec> {
    let doubled = edited(spec, |settings| (settings.l0c_stages, settings.unit_flag) = (Some(2), None));
    let l1 = spec.l1();
    let halved = |m, n| edited(&doubled, |settings| (settings.l1, settings.l0) = (Some(Tile::new(m, n, l1.k())), None));
    if is_valid(&doubled) { vec![doubled] } else { vec![halved(l1.m() / 2, l1.n()), halved(l1.m(), l1.n() / 2)] }
}

fn shuffle_k(spec: &KernelSpec, _: &Context<'_>) -> Vec<KernelSpec> {
    vec![edited(spec, |settings| settings.shuffle_k = (!spec.resolved().shuffle_k()).then_some(true))]
}

/// A weight that is read once need not push anything out of L2.
fn bypass_l2(spec: &KernelSpec, Context { problem, .. }: &Context<'_>) -> Vec<KernelSpec> {
    let rows = problem.groups().and_then(|sizes| sizes.iter().copied().min()).unwrap_or(problem.m() as u64);
    if rows <= spec.l1().m().into() { vec![spec.with_bypass_l2(true)] } else { Vec::new() }
}

fn is_valid(spec: &KernelSpec) -> bool {
    spec.validate().is_ok()
}
