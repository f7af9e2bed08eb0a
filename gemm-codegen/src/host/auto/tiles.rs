//! The tiles that are worth weighing for a launch. Every one fits the on-chip memories.

use gemm_dsl::Tile;
use gemm_dsl::internal::{Feed, MX_SPAN};

use super::chips;
use super::cost::Costs;
use super::recipes::Recipe;
use super::work::{LINE, Work};
use crate::design::{KernelDesign, MOST_RUN_TIME_STAGES, Scheduler, Side};
use crate::host::plan::Choice;

const MAX_SPLITS: u32 = 64;
/// No tile is wider than this, so that its stages keep rows of a useful length.
const WIDEST: u32 = 512;
/// Rows longer than this many lines move no faster.
const MOST_LINES: u32 = 4;

/// One of the policy's kernels, facing one launch.
pub(super) struct Variant<'a> {
    index: usize,
    kernel: &'a KernelDesign,
    pub costs: Costs<'a>,
    scheduler: Scheduler,
    work: Work,
    useful_cores: u32,
}

impl<'a> Variant<'a> {
    pub fn new(index: usize, kernel: &'a KernelDesign, work: Work) -> Self {
        let costs = Costs::new(kernel, work, &chips::of(kernel.spec.arch()).rule);
        Self { index, kernel, useful_cores: costs.useful_cores(), costs, scheduler: kernel.scheduler, work }
    }

    pub fn short_list(&self, recipes: &[Recipe], mut offer: impl FnMut(Choice)) {
        let mut last = None;
        for tile in recipes.iter().map(|&recipe| self.tile(recipe)).filter(|&tile| last.replace(tile) != Some(tile)) {
            let splits = if self.scheduler == Scheduler::SplitK { self.work.cores / self.count(tile) } else { 1 };
            self.choices(tile, splits, &mut offer);
        }
    }

    fn tile(&self, recipe: Recipe) -> [u32; 2] {
        let (Work { m, n, problems, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit);
        let tallest = |most: u32| self.rows_within(most.min(self.most_lanes(Side::A)) & !(unit.m() - 1));
        let widest =
            |rows, most: u32| self.widest(rows).min(aligned(most.min(n + self.kernel.ones() as u32), unit.n()));
        match recipe {
            Recipe::Full(most_rows, most_columns) => {
                let rows = tallest(most_rows);
                [rows, widest(rows, most_columns.min(1 << self.widest(rows).ilog2()))]
            }
            Recipe::Narrowed(most_rows, most_columns) => {
                let rows = tallest(most_rows);
                [rows, self.filling(n, widest(rows, most_columns), unit.n(), m.div_ceil(rows).saturating_mul(problems))]
            }
            Recipe::Lowered(most_columns) => {
                let columns = widest(unit.m(), most_columns);
                let rows = tallest((self.accumulators() / columns).min(256));
                let lanes = n.div_ceil(columns).saturating_mul(problems);
                [if uneven_rows { rows } else { self.filling(m, rows, unit.m(), lanes) }, columns]
            }
        }
    }

    fn count(&self, [rows, columns]: [u32; 2]) -> u32 {
        let Work { m, n, problems, .. } = self.work;
        m.div_ceil(rows).saturating_mul(problems).saturating_mul(n.div_ceil(columns))
    }

    /// The least size that cuts `length` for each of `lanes` into no more rounds of tiles than `most` does.
    fn filling(&self, length: u32, most: u32, unit: u32, lanes: u32) -> u32 {
        let cores = self.useful_cores;
        let places = lanes.saturating_mul(length.div_ceil(most)).div_ceil(cores).saturating_mul(cores);
        aligned(length.div_ceil((places / lanes).max(1)), unit).min(most)
    }

    pub fn long_list(&self, mut offer: impl FnMut(Choice)) {
        let Work { m, n, problems, cores, .. } = self.work;
        let unit = self.kernel.pipeline.unit;
        // Any other size cuts the length into as many tiles as a smaller one does, and aligns them no better.
        let sizes = |length: u32, unit: u32, most: u32| {
            let useful =
                move |size: &u32| *size == evened(length, *size, unit) || (size.is_multiple_of(64) && *size < length);
            (unit..=most).step_by(unit as usize).filter(useful)
        };
        let all_rows = if self.work.uneven_rows { m.saturating_mul(problems).min(i32::MAX as u32) } else { m };
        for rows in sizes(all_rows, unit.m(), self.most_lanes(Side::A)) {
            for columns in sizes(n, unit.n(), self.widest(rows)) {
                let tiles = self.count([rows, columns]);
                if self.scheduler != Scheduler::SplitK {
                    self.choices([rows, columns], 1, &mut offer);
                    continue;
                }
                let mut splits = [1, 2, 3].map(|rounds| rounds * cores / tiles).to_vec();
                splits.dedup();
                splits.into_iter().for_each(|splits| self.choices([rows, columns], splits, &mut offer));
            }
        }
    }

    /// Groups vary about their average, so their tiles are not fitted to it.
    fn rows_within(&self, most: u32) -> u32 {
        let (Work { m, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit.m());
        if uneven_rows { (2 * m.min(most)).next_power_of_two().clamp(unit, most) } else { evened(m, most, unit) }
    }

    /// A shift is quicker than a division.
    fn elements_in(&self, bytes: u64) -> u64 {
        (8 * bytes) >> self.kernel.pipeline.element.format().bits.ilog2()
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

    fn widest(&self, rows: u32) -> u32 {
        (self.accumulators() / rows).min(self.most_lanes(Side::B)) & !(self.kernel.pipeline.unit.n() - 1)
    }

    /// The bytes of L1 that a tile leaves for its operands.
    fn l1_room(&self, rows: u32, columns: u32) -> u64 {
        let pipeline = &self.kernel.pipeline;
        let (fixed, per_lane) = pipeline.l1_beside_operands(MOST_RUN_TIME_STAGES);
        let scales = pipeline.mx_bytes(rows + columns, Feed { stages: MOST_RUN_TIME_STAGES, depth: MX_SPAN });
        pipeline.capacities.l1 - fixed - scales - per_lane * u64::from(if pipeline.swapped { rows } else { columns })
    }

    /// The ways to divide L1 for a tile. Rows shorter than a line let the cube start sooner, where they load as fast.
    #[inline]
    fn choices(&self, [rows, columns]: [u32; 2], splits: u32, offer: &mut impl FnMut(Choice)) {
        let Some(deep) = self.choice(rows, columns, splits) else { return };
        offer(deep);
        let depth = self.kernel.spec.arch().full_rate_depth(self.kernel.pipeline.element);
        let is_short = u64::from(depth) < self.elements_in(LINE.into());
        if is_short && depth < deep.tile.k().min(self.work.k) && self.kernel.resident().is_none() {
            // Two stages of whole lines fit, so these do.
            offer(self.fitted(Tile::new(rows, columns, depth), [depth; 2], [MOST_RUN_TIME_STAGES; 2], deep.splits));
        }
    }

    /// Fills L1 with rows of whole lines where it can. `None` if k is too short to split.
    fn choice(&self, rows: u32, columns: u32, splits: u32) -> Option<Choice> {
        if u64::from(columns) <= self.kernel.ones() {
            return None;
        }
        if let Some(side) = self.kernel.resident() {
            return self.holding(side, rows, columns);
        }
        let line = self.elements_in(LINE.into()) as u32;
        let all_lines = self.work.k >> line.ilog2();
        let splits = splits.min(MAX_SPLITS).min(all_lines).max(1);
        if splits == 1 && self.scheduler == Scheduler::SplitK {
            return None;
        }
        // What L1 holds, in lines for a lane.
        let (room, both) = (self.l1_room(rows, columns) as u32 / LINE, rows + columns);
        // A stage that holds much of k would leave nothing to overlap with.
        let useful =
            (all_lines / splits / 4).clamp(1, if self.kernel.method.is_mx { MX_SPAN / line } else { MOST_LINES });
        let crowded = Side::BOTH.map(|side| self.costs.is_crowded(side) && useful > 1);
        let (mut depths, mut stages) = ([line; 2], [2; 2]);
        match room / both {
            0..2 => (depths, stages) = ([line / 2; 2], [if 2 * room >= 3 * both { 3 } else { 2 }; 2]),
            6.. => (depths, stages) = ([line << (room / both / 3).min(useful).ilog2(); 2], [3; 2]),
            4.. if crowded != [false; 2] => depths = [2 * line; 2],
            _ => {
                let (lanes, mut spare) = ([rows, columns], room - 2 * both);
                // Crowding costs most at HBM, so it is the larger operand that needs longer rows.
                let larger_first = if self.work.m > self.work.n { [0, 1] } else { [1, 0] };
                if let Some(index) = larger_first.into_iter().find(|&index| crowded[index] && 2 * lanes[index] <= spare)
                {
                    (depths[index], spare) = (2 * line, spare - 2 * lanes[index]);
                }
                for index in if rows > columns { [0, 1] } else { [1, 0] } {
                    if depths[index] == line && lanes[index] <= spare {
                        (stages[index], spare) = (3, spare - lanes[index]);
                    }
                }
            }
        }
        Some(self.fitted(Tile::new(rows, columns, depths[0].min(depths[1])), depths, stages, splits))
    }

    /// All of k for the operand on `side`, and the deepest stages of the other that fit beside it.
    /// `None` if no two tiles would share it.
    fn holding(&self, side: Side, rows: u32, columns: u32) -> Option<Choice> {
        let (line, room) = (self.elements_in(LINE.into()) as u32, self.elements_in(self.l1_room(rows, columns)));
        if side.pick(columns >= self.work.n, rows >= self.work.m) {
            return None;
        }
        let (held, streamed) = side.pick((rows, columns), (columns, rows));
        let all_of_k = |depth: u32| aligned(self.work.k, depth);
        let fits = |&(depth, stages): &(u32, u32)| {
            u64::from(held) * u64::from(all_of_k(depth)) + u64::from(stages * streamed * depth) <= room
                && (depth <= line || 3 * depth <= self.work.k)
        };
        let feeds = [(4 * line, 3), (2 * line, 3), (line, 3), (line, 2), (line / 2, 3), (line / 2, 2)];
        let (depth, stages) = feeds.into_iter().find(fits)?;
        let depths = side.pick([all_of_k(depth), depth], [depth, all_of_k(depth)]);
        Some(self.fitted(Tile::new(rows, columns, depth), depths, side.pick([1, stages], [stages, 1]), 1))
    }

    fn fitted(&self, tile: Tile, depths: [u32; 2], stages: [u32; 2], splits: u32) -> Choice {
        let pipeline = &self.kernel.pipeline;
        let stage = self.elements_in(pipeline.capacities.l0 / 2) as u32;
        let step = tile.k().min(stage >> tile.m().max(tile.n()).next_power_of_two().ilog2());
        let step = if step > pipeline.capacities.max_mmad { 1 << pipeline.capacities.max_mmad.ilog2() } else { step };
        let choice = Choice { unit: self.index, tile, step, depths, stages, splits };
        debug_assert!(
            pipeline.retiled(tile).suits_run_time_tiles() && pipeline.retiled(tile).l0.k() == step,
            "{choice:?}"
        );
        choice
    }
}

/// The least multiple of `unit` that cuts `length` into as few tiles as `most` does.
fn evened(length: u32, most: u32, unit: u32) -> u32 {
    aligned(length.div_ceil(length.div_ceil(most)), unit)
}

/// `unit` is a power of two, which saves a division.
fn aligned(size: u32, unit: u32) -> u32 {
    (size + unit - 1) & !(unit - 1)
}
