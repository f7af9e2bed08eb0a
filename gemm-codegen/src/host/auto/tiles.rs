//! The tiles that are worth weighing for a launch. Every one fits the on-chip memories.

use gemm_dsl::Tile;

use super::cost::{Costs, LINE, Work};
use crate::design::{KernelDesign, Scheduler, Side};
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
}

impl<'a> Variant<'a> {
    pub fn new(index: usize, kernel: &'a KernelDesign, work: Work) -> Self {
        Self { index, kernel, costs: Costs::new(kernel, work), scheduler: kernel.scheduler, work }
    }

    /// About ten tiles over all kernels, as each takes over a tenth of a microsecond to weigh.
    pub fn short_list(&self, mut offer: impl FnMut(Choice)) {
        let mut last = None;
        let mut tiles = |tiles: &[[u32; 2]]| {
            for &tile in tiles.iter().filter(|&&tile| last.replace(tile) != Some(tile)) {
                let splits = if self.scheduler == Scheduler::SplitK { self.work.cores / self.count(tile) } else { 1 };
                self.choice(tile[0], tile[1], splits).into_iter().for_each(&mut offer);
            }
        };
        let Work { m, n, cores, .. } = self.work;
        let rows = self.rows_within(128);
        let full = [rows, (1 << self.widest(rows).ilog2()).min(aligned(n, self.kernel.pipeline.unit.n()))];
        let (count, is_flat) = (self.count(full), m <= 32);
        let pads = self.kernel.spec.settings().padding.is_some();
        match (self.scheduler, count > cores) {
            (Scheduler::SplitK, _) if count <= cores / 2 => tiles(&[[rows, full[1].min(256)]]),
            (Scheduler::Aswt, _) if count > cores || (is_flat && count > cores / 2) => tiles(&[full]),
            (Scheduler::Contiguous, _) if is_flat => tiles(&[self.narrowest_tile(WIDEST)]),
            // The taller a held `a`, the less of `b` is read for each product.
            (Scheduler::Contiguous, true) if self.kernel.resident() == Some(Side::A) => {
                tiles(&[self.shortest_tile(128), self.shortest_tile(80)])
            }
            (Scheduler::Contiguous, true) => tiles(&[self.shortest_tile(128)]),
            (Scheduler::SplitK | Scheduler::Aswt | Scheduler::Contiguous, _) => {}
            (_, true) if pads => tiles(&[self.shortest_tile(256), self.shortest_tile(128)]),
            (_, false) if pads => tiles(&[self.shortest_tile(128), self.shortest_tile(64)]),
            _ if is_flat => {
                tiles(&[full, self.shortest_tile(128), self.narrowest_tile(WIDEST), self.narrowest_tile(48)])
            }
            (_, true) => tiles(&[
                self.shortest_tile(256),
                self.shortest_tile(128),
                self.narrowest_tile(WIDEST),
                self.shortest_tile(192),
            ]),
            (_, false) => tiles(&[
                self.shortest_tile(256),
                self.shortest_tile(128),
                self.shortest_tile(64),
                self.narrowest_tile(WIDEST),
            ]),
        }
    }

    fn count(&self, [rows, columns]: [u32; 2]) -> u32 {
        let Work { m, n, problems, .. } = self.work;
        m.div_ceil(rows).saturating_mul(problems).saturating_mul(n.div_ceil(columns))
    }

    /// The lowest tile of at most this width that takes no more rounds than the tallest.
    fn shortest_tile(&self, most_columns: u32) -> [u32; 2] {
        let (Work { m, n, problems, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit);
        let columns = aligned(most_columns.min(n), unit.n());
        let tallest = self.rows_within((self.accumulators() / columns).min(256) & !(unit.m() - 1));
        let lanes = n.div_ceil(columns).saturating_mul(problems);
        [if uneven_rows { tallest } else { self.filling(m, tallest, unit.m(), lanes) }, columns]
    }

    /// The narrowest tile of the usual height that takes no more rounds than one of this width.
    fn narrowest_tile(&self, most_columns: u32) -> [u32; 2] {
        let (Work { m, n, problems, .. }, unit) = (self.work, self.kernel.pipeline.unit.n());
        let rows = self.rows_within(128);
        let widest = self.widest(rows).min(aligned(most_columns, unit));
        [rows, self.filling(n, widest, unit, m.div_ceil(rows).saturating_mul(problems))]
    }

    /// The least size that cuts `length` for each of `lanes` into no more rounds of tiles than `most` does.
    fn filling(&self, length: u32, most: u32, unit: u32, lanes: u32) -> u32 {
        let cores = self.work.useful_cores;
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
                    self.choice(rows, columns, 1).into_iter().for_each(&mut offer);
                    continue;
                }
                let mut splits = [1, 2, 3].map(|rounds| rounds * cores / tiles).to_vec();
                splits.dedup();
                splits.into_iter().filter_map(|splits| self.choice(rows, columns, splits)).for_each(&mut offer);
            }
        }
    }

    /// Groups vary about their average, so their tiles are not fitted to it.
    fn rows_within(&self, most: u32) -> u32 {
        let (Work { m, uneven_rows, .. }, unit) = (self.work, self.kernel.pipeline.unit.m());
        if uneven_rows { (2 * m.min(most)).next_power_of_two().clamp(unit, most) } else { evened(m, most, unit) }
    }

    fn accumulators(&self) -> u32 {
        self.kernel.pipeline.capacities.l0c as u32 / self.kernel.pipeline.l0c_stages / 4
    }

    /// The bias table has a value for each lane of the operand that goes to L0B.
    fn most_lanes(&self, side: Side) -> u32 {
        let pipeline = &self.kernel.pipeline;
        let has_table = pipeline.table_bias && pipeline.swapped == (side == Side::A);
        if has_table { pipeline.capacities.bias_table as u32 / 4 } else { WIDEST }
    }

    fn widest(&self, rows: u32) -> u32 {
        (self.accumulators() / rows).min(self.most_lanes(Side::B)) & !(self.kernel.pipeline.unit.n() - 1)
    }

    /// The bytes of L1 that a tile leaves for its operands.
    fn l1_room(&self, rows: u32, columns: u32) -> u64 {
        let pipeline = &self.kernel.pipeline;
        let (fixed, per_lane) = pipeline.l1_beside_operands();
        pipeline.capacities.l1 - fixed - per_lane * u64::from(if pipeline.swapped { rows } else { columns })
    }

    /// Fills L1 with rows of whole lines where it can. `None` if k is too short to split.
    fn choice(&self, rows: u32, columns: u32, splits: u32) -> Option<Choice> {
        if let Some(side) = self.kernel.resident() {
            return self.holding(side, rows, columns);
        }
        let pipeline = &self.kernel.pipeline;
        let line = LINE >> pipeline.element.size().ilog2();
        let all_lines = self.work.k >> line.ilog2();
        let splits = splits.min(MAX_SPLITS).min(all_lines).max(1);
        if splits == 1 && self.scheduler == Scheduler::SplitK {
            return None;
        }
        // The lines that one stage of both operands can hold.
        let room = self.l1_room(rows, columns) as u32 / 2 / LINE;
        // A stage that holds much of k would leave nothing to overlap with.
        let useful = (all_lines / splits / 4).clamp(1, MOST_LINES);
        let lines = (room / (rows + columns)).min(useful);
        let depth = if lines == 0 { line / 2 } else { line << lines.ilog2() };
        let mut depths = [depth; 2];
        if lines == 1 && useful > 1 {
            let [a, b] = self.costs.rows_along_k();
            let deepens = |along_k: bool, lanes: u32| if along_k && rows + columns + lanes <= room { lanes } else { 0 };
            match (deepens(a, rows), deepens(b, columns)) {
                (0, 0) => {}
                (a, b) => depths[usize::from(b > a)] *= 2,
            }
        }
        Some(self.fitted(Tile::new(rows, columns, depth), depths, splits))
    }

    /// All of k for the operand on `side`, and the deepest two stages of the other that fit beside it.
    /// `None` if no two tiles would share it.
    fn holding(&self, side: Side, rows: u32, columns: u32) -> Option<Choice> {
        let pipeline = &self.kernel.pipeline;
        let shift = pipeline.element.size().ilog2();
        let (line, room) = (LINE >> shift, self.l1_room(rows, columns) >> shift);
        if side.pick(columns >= self.work.n, rows >= self.work.m) {
            return None;
        }
        let (held, streamed) = side.pick((rows, columns), (columns, rows));
        let all_of_k = |depth: u32| aligned(self.work.k, depth);
        let fits = |&depth: &u32| {
            u64::from(held) * u64::from(all_of_k(depth)) + u64::from(2 * streamed * depth) <= room
                && (depth <= line || 2 * depth <= self.work.k)
        };
        let depth = [4 * line, 2 * line, line, line / 2].into_iter().find(fits)?;
        Some(self.fitted(
            Tile::new(rows, columns, depth),
            side.pick([all_of_k(depth), depth], [depth, all_of_k(depth)]),
            1,
        ))
    }

    fn fitted(&self, tile: Tile, depths: [u32; 2], splits: u32) -> Choice {
        let pipeline = &self.kernel.pipeline;
        let stage = (pipeline.capacities.l0 as u32 / 2) >> pipeline.element.size().ilog2();
        let step = tile.k().min(stage >> tile.m().max(tile.n()).next_power_of_two().ilog2());
        let choice = Choice { unit: self.index, tile, step, depths, splits };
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
