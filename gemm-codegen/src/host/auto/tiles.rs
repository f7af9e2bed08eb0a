//! The tiles that are worth weighing for a launch. Every one fits the on-chip memories.

use gemm_dsl::Tile;
use gemm_dsl::internal::{Feed, MX_SPAN};

use super::arithmetic::{Arithmetic, Count, Numbers, Truth};
use super::chips;
use super::cost::Costs;
use super::flow::{Flow, Now};
use super::recipes::{Recipe, Recipes};
use super::work::{LINE, Work};
use crate::design::{KernelDesign, MOST_RUN_TIME_STAGES, Scheduler, Side};
use crate::host::Tiling;

const MAX_SPLITS: u32 = 64;
/// No tile is wider than this, so that its stages keep rows of a useful length.
const WIDEST: u32 = 512;
/// Rows longer than this many lines move no faster.
const MOST_LINES: u32 = 4;

/// For `a` and `b`, or for rows and columns.
type Pair<A> = [Count<A>; 2];

/// One of the policy's kernels, facing one launch.
pub(super) struct Variant<'a, A: Arithmetic> {
    kernel: &'a KernelDesign,
    pub costs: Costs<'a, A>,
    scheduler: Scheduler,
    work: Work<A>,
    useful_cores: Count<A>,
}

impl Variant<'_, Numbers> {
    pub fn long_list(&self, mut offer: impl FnMut(Tiling<Count<Numbers>>)) {
        let [m, n, problems, cores] =
            [self.work.m, self.work.n, self.work.problems, self.work.cores].map(|size| size.0);
        let unit = self.kernel.pipeline.unit;
        // Any other size cuts the length into as many tiles as a smaller one does, and aligns them no better.
        let sizes = |length: u32, unit: u32, most: u32| {
            let is_even = move |size: u32| size == evened::<Numbers>(length.into(), size.into(), unit).0;
            let useful = move |&size: &u32| is_even(size) || (size.is_multiple_of(64) && size < length);
            (unit..=most).step_by(unit as usize).filter(useful).map(Count::from)
        };
        let all_rows = if self.work.uneven_rows.0 { m.saturating_mul(problems).min(i32::MAX as u32) } else { m };
        for rows in sizes(all_rows, unit.m(), self.most_lanes(Side::A)) {
            for columns in sizes(n, unit.n(), self.widest(rows).0) {
                let mut cut = |splits: u32| {
                    self.choices(&mut Now, [rows, columns], splits.into(), &mut |_, tiling| offer(tiling));
                };
                if self.scheduler != Scheduler::SplitK {
                    cut(1);
                    continue;
                }
                let mut splits = [1, 2, 3].map(|rounds| rounds * cores / self.count([rows, columns]).0).to_vec();
                splits.dedup();
                splits.into_iter().for_each(cut);
            }
        }
    }
}

impl<'a, A: Arithmetic> Variant<'a, A> {
    pub fn new(kernel: &'a KernelDesign, work: Work<A>) -> Self {
        let costs = Costs::new(kernel, work, &chips::of(kernel.spec.arch()).rule);
        Self { kernel, useful_cores: costs.useful_cores(), costs, scheduler: kernel.scheduler, work }
    }

    pub fn short_list<F: Flow<A>>(
        &self,
        flow: &mut F,
        recipes: &Recipes<A>,
        mut offer: impl FnMut(&mut F, Tiling<Count<A>>),
    ) {
        let mut last = ["lastRows", "lastColumns"].map(|name| flow.variable(name, 0));
        flow.each_offered(
            ("divideL1", ["rows", "columns"]),
            |flow, offer| recipes.each(flow, |flow, recipe| offer(flow, self.tile(recipe))),
            |flow, tile| {
                flow.when(!(tile[0].equals(last[0]) & tile[1].equals(last[1])), |flow| {
                    last.iter_mut().zip(tile).for_each(|(last, side)| flow.assign(last, side));
                    let is_split = self.scheduler == Scheduler::SplitK;
                    let splits = if is_split { self.work.cores / self.count(tile) } else { 1.into() };
                    self.choices(flow, tile, splits, &mut offer);
                });
            },
        );
    }

    fn tile(&self, recipe: Recipe) -> Pair<A> {
        let (Work { m, n, problems, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit);
        let tallest = |most: Count<A>| self.rows_within(most.at_most(self.most_lanes(Side::A)) & !(unit.m() - 1));
        let widest = |rows, most: Count<A>| {
            self.widest(rows).at_most(aligned(most.at_most(n + self.kernel.ones() as u32), unit.n()))
        };
        match recipe {
            Recipe::Full(most_rows, most_columns) => {
                let rows = tallest(most_rows.into());
                [rows, widest(rows, (1u32 << self.widest(rows).ilog2()).at_most(most_columns))]
            }
            Recipe::Narrowed(most_rows, most_columns) => {
                let rows = tallest(most_rows.into());
                let lanes = m.div_ceil(rows).saturating_mul(problems);
                [rows, self.filling(n, widest(rows, most_columns.into()), unit.n(), lanes)]
            }
            Recipe::Lowered(most_columns) => {
                let columns = widest(unit.m().into(), most_columns.into());
                let rows = tallest((self.accumulators() / columns).at_most(256));
                let lanes = n.div_ceil(columns).saturating_mul(problems);
                [uneven_rows.branch(|| rows, || self.filling(m, rows, unit.m(), lanes)), columns]
            }
        }
    }

    fn count(&self, [rows, columns]: Pair<A>) -> Count<A> {
        let Work { m, n, problems, .. } = self.work;
        m.div_ceil(rows).saturating_mul(problems).saturating_mul(n.div_ceil(columns))
    }

    /// The least size that cuts `length` for each of `lanes` into no more rounds of tiles than `most` does.
    fn filling(&self, length: Count<A>, most: Count<A>, unit: u32, lanes: Count<A>) -> Count<A> {
        let cores = self.useful_cores;
        let places = lanes.saturating_mul(length.div_ceil(most)).div_ceil(cores).saturating_mul(cores);
        aligned(length.div_ceil((places / lanes).at_least(1)), unit).at_most(most)
    }

    /// Groups vary about their average, so their tiles are not fitted to it.
    fn rows_within(&self, most: Count<A>) -> Count<A> {
        let (Work { m, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit.m());
        let roomy = || (m.at_most(most) * 2).next_power_of_two().at_least(unit).at_most(most);
        uneven_rows.branch(roomy, || evened(m, most, unit))
    }

    /// A shift is quicker than a division.
    fn elements_in(&self, bytes: u32) -> u32 {
        (8 * bytes) >> self.element_shift()
    }

    fn element_shift(&self) -> u32 {
        self.kernel.pipeline.element.format().bits.ilog2()
    }

    fn accumulators(&self) -> u32 {
        self.kernel.pipeline.capacities.l0c as u32 / self.kernel.pipeline.l0c_stages / 4
    }

    /// The bias table has a value for each lane of the operand that goes to L0B.
    fn most_lanes(&self, side: Side) -> u32 {
        let pipeline = &self.kernel.pipeline;
        let has_table = pipeline.table_bias && pipeline.swapped == (side == Side::A);
        let most = if has_table { WIDEST.min(pipeline.capacities.bias_table as u32 / 4) } else { WIDEST };
        side.pick(most.min(pipeline.tallest()).min(self.accumulators() / pipeline.unit.n()), most)
    }

    fn widest(&self, rows: Count<A>) -> Count<A> {
        (self.accumulators() / rows).at_most(self.most_lanes(Side::B)) & !(self.kernel.pipeline.unit.n() - 1)
    }

    /// The bytes of L1 that a tile leaves for its operands.
    fn l1_room(&self, [rows, columns]: Pair<A>) -> Count<A> {
        let pipeline = &self.kernel.pipeline;
        let (fixed, per_lane) = pipeline.l1_beside_operands(MOST_RUN_TIME_STAGES);
        let scales =
            (rows + columns) * pipeline.mx_bytes(1, Feed { stages: MOST_RUN_TIME_STAGES, depth: MX_SPAN }) as u32;
        (pipeline.capacities.l1 - fixed) as u32
            - scales
            - per_lane as u32 * if pipeline.swapped { rows } else { columns }
    }

    /// The ways to divide L1 for a tile. Rows shorter than a line let the cube start sooner, where they load as fast.
    #[inline]
    fn choices<F: Flow<A>>(
        &self,
        flow: &mut F,
        tile: Pair<A>,
        splits: Count<A>,
        offer: &mut impl FnMut(&mut F, Tiling<Count<A>>),
    ) {
        flow.when(tile[1].is_above(self.kernel.ones() as u32), |flow| {
            if let Some(side) = self.kernel.resident() {
                return self.holding(flow, side, tile, offer);
            }
            let line = self.elements_in(LINE);
            let all_lines = self.work.k >> line.ilog2();
            let splits = splits.at_most(MAX_SPLITS).at_most(all_lines).at_least(1);
            // k may be too short to split.
            flow.when(splits.is_above(1) | (self.scheduler != Scheduler::SplitK), |flow| {
                let [depths, stages] = self.filling_l1(tile, all_lines / splits);
                let deep = self.fitted(tile, depths[0].at_most(depths[1]), depths, stages, splits);
                offer(flow, deep);
                let depth = self.kernel.spec.arch().full_rate_depth(self.kernel.pipeline.element);
                flow.when(deep.k.at_most(self.work.k).is_above(depth) & (depth < line), |flow| {
                    // Two stages of whole lines fit, so these do.
                    let [depth, stages] = [depth, MOST_RUN_TIME_STAGES].map(Count::from);
                    offer(flow, self.fitted(tile, depth, [depth; 2], [stages; 2], splits));
                });
            });
        });
    }

    /// The depths and stages that fill L1, with rows of whole lines where they can. A part of k has `all_lines`.
    fn filling_l1(&self, tile: Pair<A>, all_lines: Count<A>) -> [Pair<A>; 2] {
        let line = self.elements_in(LINE);
        // What L1 holds, in lines for a lane.
        let (room, both) = (self.l1_room(tile) / LINE, tile[0] + tile[1]);
        // A stage that holds much of k would leave nothing to overlap with.
        let most = if self.kernel.method.is_mx { MX_SPAN / line } else { MOST_LINES };
        let (lines, useful) = (room / both, (all_lines / 4).at_least(1).at_most(most));
        let crowded = Side::BOTH.map(|side| self.costs.is_crowded(side) & useful.is_above(1));
        let alike = |depth: Count<A>, stages: Count<A>| [[depth; 2], [stages; 2]];
        let halves = || alike((line / 2).into(), (room * 2).is_at_least(both * 3).select(3, 2));
        let deep = || alike(line << (lines / 3).at_most(useful).ilog2(), 3.into());
        let middling = || {
            (lines.is_at_least(4) & (crowded[0] | crowded[1]))
                .branch(|| alike((2 * line).into(), 2.into()), || self.sharing_out(tile, room - both * 2, crowded))
        };
        lines.is_below(2).branch(halves, || lines.is_at_least(6).branch(deep, middling))
    }

    /// What is spare beyond two stages of one line makes one crowded operand's rows longer, and then adds stages.
    fn sharing_out(&self, lanes: Pair<A>, spare: Count<A>, crowded: [Truth<A>; 2]) -> [Pair<A>; 2] {
        let granted = |[a, b]: [Truth<A>; 2], a_is_first: Truth<A>, suffices: Truth<A>| {
            [a & (a_is_first | !b | suffices), b & (!a_is_first | !a | suffices)]
        };
        // Crowding costs most at HBM, so it is the larger operand that needs longer rows.
        let could_deepen = [0, 1].map(|index| crowded[index] & (lanes[index] * 2).is_at_most(spare));
        let deepens = granted(could_deepen, self.work.m.is_above(self.work.n), false.into());
        let spare = spare - deepens[0].select(lanes[0] * 2, deepens[1].select(lanes[1] * 2, 0));
        let could_add = [0, 1].map(|index| !deepens[index] & lanes[index].is_at_most(spare));
        let adds = granted(could_add, lanes[0].is_above(lanes[1]), (lanes[0] + lanes[1]).is_at_most(spare));
        let line = self.elements_in(LINE);
        [deepens.map(|deepens| deepens.select(2 * line, line)), adds.map(|adds| adds.select(3, 2))]
    }

    /// All of k for the operand on `side`, and the deepest stages of the other that fit beside it, if two tiles share it.
    fn holding<F: Flow<A>>(
        &self,
        flow: &mut F,
        side: Side,
        tile @ [rows, columns]: Pair<A>,
        offer: &mut impl FnMut(&mut F, Tiling<Count<A>>),
    ) {
        let Work { m, n, k, .. } = self.work;
        flow.when(side.pick(columns.is_below(n), rows.is_below(m)), |flow| {
            let (line, room) = (self.elements_in(LINE), (self.l1_room(tile) * 8) >> self.element_shift());
            let (held, streamed) = side.pick((rows, columns), (columns, rows));
            let fits = |[depth, stages]: [u32; 2]| {
                (held.wide() * aligned(k, depth).wide() + (streamed * (stages * depth)).wide()).is_at_most(room.wide())
                    & (k.is_at_least(3 * depth) | (depth <= line))
            };
            let feeds = [[4 * line, 3], [2 * line, 3], [line, 3], [line, 2], [line / 2, 3], [line / 2, 2]];
            let first_that_fits = |later, feed: [u32; 2]| fits(feed).branch(|| feed.map(Count::from), || later);
            let [depth, stages] = feeds.into_iter().rfold([0.into(); 2], first_that_fits);
            flow.when(stages.is_above(0), |flow| {
                let (all_of_k, one) = (k.div_ceil(depth) * depth, 1.into());
                let depths = side.pick([all_of_k, depth], [depth, all_of_k]);
                offer(flow, self.fitted(tile, depth, depths, side.pick([one, stages], [stages, one]), one));
            });
        });
    }

    fn fitted(
        &self,
        [m, n]: Pair<A>,
        k: Count<A>,
        depths: Pair<A>,
        stages: Pair<A>,
        splits: Count<A>,
    ) -> Tiling<Count<A>> {
        let pipeline = &self.kernel.pipeline;
        let (stage, deepest) = (self.elements_in(pipeline.capacities.l0 as u32 / 2), pipeline.capacities.max_mmad);
        let step = k.at_most(stage >> m.at_least(n).next_power_of_two().ilog2());
        let step = step.is_above(deepest).select(1 << deepest.ilog2(), step);
        if cfg!(debug_assertions)
            && let [Some(m), Some(n), Some(k), Some(step)] = [m, n, k, step].map(Count::known)
        {
            let retiled = pipeline.retiled(Tile::new(m, n, k));
            assert!(retiled.suits_run_time_tiles() && retiled.l0.k() == step, "{m}x{n}x{k} in steps of {step}");
        }
        Tiling { m, n, k, step, depths, stages, splits }
    }
}

/// The least multiple of `unit` that cuts `length` into as few tiles as `most` does.
fn evened<A: Arithmetic>(length: Count<A>, most: Count<A>, unit: u32) -> Count<A> {
    aligned(length.div_ceil(length.div_ceil(most)), unit)
}

/// `unit` is a power of two, which saves a division.
fn aligned<A: Arithmetic>(size: Count<A>, unit: u32) -> Count<A> {
    (size + (unit - 1)) & !(unit - 1)
}
