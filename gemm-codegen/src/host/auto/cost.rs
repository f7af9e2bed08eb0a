//! A rule of thumb for a launch's time, cheap enough to try on several tiles at launch. It only ranks choices.

use gemm_dsl::Widening;
use gemm_dsl::internal::{Encoding, Finish, MX_BLOCK, MX_SPAN, Pipeline};

use super::arithmetic::{Arithmetic, Count, Real, Truth};
use super::chips::{self, Figures};
use super::methods;
use super::rows::{READ_RATE, Rows};
use super::rule::Rule;
use super::work::Work;
use crate::design::{KernelDesign, Repack, Scheduler, Side};
use crate::host::Tiling;

/// Multiply-adds a cycle, on 16-bit operands.
const HALF_MACS: f32 = 4096.0;
/// Bytes a cycle.
const L0A_RATE: f32 = 256.0;
const SCALE_RATE: f32 = 32.0;
/// From L0C into both UBs.
const DIRECT_RATE: f32 = 256.0;
const VECTOR_RATE: f32 = 64.0;
/// The rows of tiles in one band of the default order.
const FIRST_WAVE: u32 = 3;
/// Cycles for each element and term, at one instruction a term and a second pass over some.
const PROLOGUE_TERM: f32 = 1.5 / 64.0;
const QUANTISING_TERMS: usize = 8;

/// A launch under one of the auto policy's kernels.
pub(super) struct Costs<'a, A: Arithmetic> {
    kernel: &'a KernelDesign,
    rule: &'a Rule,
    figures: &'static Figures,
    work: Work<A>,
    element: f32,
    /// Cycles for a multiply-add.
    product: f32,
    operands: [Rows<A>; 2],
    /// The bytes of MX scales for each element of an operand.
    scales: f32,
    /// What no choice of tile changes.
    fixed: Real<A>,
    block: f32,
    repacks: Truth<A>,
    resident: Option<Side>,
    band: f32,
    /// Of `c`.
    is_transposed: bool,
    result_bytes: u32,
    caution: Real<A>,
    /// The vector cores' arithmetic, for each element.
    epilogue: f32,
    /// Under a ring: their arithmetic for each weight, and how long the stored weights hold HBM.
    per_weight: f32,
    stored_weights: Real<A>,
}

/// How a choice cuts the work.
#[derive(Clone, Copy)]
struct Grid<A: Arithmetic> {
    down: Real<A>,
    across: Real<A>,
    /// The tiles, or their parts along k.
    items: Real<A>,
    rounds: Real<A>,
    /// The cores that have work.
    busy: Real<A>,
    /// Of the slowest core's mean item.
    rows: Real<A>,
    columns: Real<A>,
    depth: Real<A>,
    /// The k of each operand's stage.
    stages: [Real<A>; 2],
}

/// An item's loads. The first four are for each element of k.
struct Loading<A: Arithmetic> {
    warm: Real<A>,
    /// In a round that misses L2, and if no other core is at the same k.
    cold: Real<A>,
    alone: Real<A>,
    /// What sharing L2 allows.
    l2: Real<A>,
    /// Of the rounds.
    cold_share: Real<A>,
    /// The loads that no product overlaps.
    lead_in: Real<A>,
    /// How long the launch holds HBM.
    streaming: Real<A>,
}

impl<'a, A: Arithmetic> Costs<'a, A> {
    pub fn new(kernel: &'a KernelDesign, work: Work<A>, rule: &'a Rule) -> Self {
        let figures = chips::of(kernel.spec.arch());
        let element = kernel.pipeline.element.format().bits as f32 / 8.0;
        let product = match kernel.pipeline.element.format().encoding {
            Encoding::I4 | Encoding::F4E2M1 => 0.25 / HALF_MACS,
            Encoding::I8 | Encoding::F8E4M3 | Encoding::F8E5M2 => 0.5 / HALF_MACS,
            Encoding::F16 | Encoding::Bf16 => 1.0 / HALF_MACS,
            Encoding::F32 => (if kernel.spec.is_hf32() { 2.0 } else { figures.f32_slowdown }) / HALF_MACS,
            Encoding::I32 | Encoding::I64 | Encoding::E8M0 => {
                unreachable!("the cube does not multiply these")
            }
        };
        let [(a, repacking_a), (b, repacking_b)] = Side::BOTH.map(|side| Rows::new(kernel, side, &work, rule));
        let weights = work.n.real() * work.k.real() * work.problems.real();
        let (per_weight, stored) = match kernel.method.widening {
            Widening::Never => (0.0, 0.0),
            _ => (methods::per_weight(kernel), methods::stored_bytes(kernel)),
        };
        // What does not stay in L2 goes to HBM and back.
        let moved = weights * stored + 2.0 * (weights * element - rule.l2_bytes).at_least(0.0);
        let widening = (weights * per_weight / (2 * work.cores).real()).at_least(moved / rule.hbm_rate);
        let widening = if kernel.method.widening == Widening::Once { widening } else { 0.0.into() };
        let (operands, repacking) = ([a, b], repacking_a + repacking_b + widening + pairing(kernel, &work, rule));
        let repacks = repacking.is_above(0.0);
        Self {
            kernel,
            rule,
            figures,
            work,
            element,
            product,
            operands,
            scales: if kernel.method.is_mx { 1.0 / MX_BLOCK as f32 } else { 0.0 },
            fixed: rule.launch
                + preparing(kernel, &work, rule)
                + repacks.select(repacking + rule.handover + rule.barrier, 0.0),
            block: if kernel.is_mixed() { rule.mixed_block } else { rule.block },
            repacks,
            resident: kernel.resident(),
            caution: match kernel.scheduler {
                Scheduler::Contiguous => rule.holding.into(),
                Scheduler::Aswt => rule.pieces.into(),
                Scheduler::StreamK | Scheduler::SplitK => rule.cutting.into(),
                _ => repacks.select(rule.padded, 1.0),
            },
            is_transposed: kernel.pipeline.swapped,
            result_bytes: kernel.c().element().size() as u32,
            band: kernel.band() as f32,
            epilogue: rule.term * kernel.spec.epilogue().nodes().len() as f32,
            per_weight: if kernel.has_ring() { per_weight } else { 0.0 },
            stored_weights: if kernel.has_ring() { weights * stored / rule.hbm_rate } else { 0.0.into() },
        }
    }

    /// Whether short rows of an operand would crowd into few channels.
    pub fn is_crowded(&self, side: Side) -> Truth<A> {
        self.operands[side.index()].is_crowded()
    }

    /// The cores that are worth starting: another would take longer than it saves.
    pub fn useful_cores(&self) -> Count<A> {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let (m, n, load) = (m.real(), n.real(), self.element * (2.0 / READ_RATE));
        let alone = (m * n * self.product).at_least((m + n) * load + n * self.per_weight) * k.real() * problems.real();
        (alone / self.block).sqrt().count().at_least(1).at_most(cores)
    }

    /// What no choice of tile can beat.
    pub fn least(&self) -> Real<A> {
        let cold_bytes = self.operands[0].cold_bytes + self.operands[1].cold_bytes;
        let cores = self.work.cores.real();
        let blocks: Real<A> = (self.repacks | self.shares_tiles()).select(cores, 1.0);
        self.fixed
            + blocks * self.block
            + (self.arithmetic() * self.caution / cores).at_least(cold_bytes / self.rule.hbm_rate)
    }

    /// What the cube alone needs, on the cores that would have work.
    pub fn floor(&self, tile: &Tiling<Count<A>>) -> Real<A> {
        let Work { m, n, problems, cores, .. } = self.work;
        let items = m.div_ceil(tile.m).real() * n.div_ceil(tile.n).real() * problems.real() * tile.splits.real();
        self.arithmetic() / if self.shares_tiles() { cores.real() } else { items.at_most(cores.real()) }
    }

    /// Whether every core gets work, however few the tiles are.
    fn shares_tiles(&self) -> bool {
        matches!(self.kernel.scheduler, Scheduler::Aswt | Scheduler::StreamK)
    }

    fn arithmetic(&self) -> Real<A> {
        let Work { m, n, k, problems, .. } = self.work;
        m.real() * n.real() * k.real() * problems.real() * self.product
    }

    #[inline(always)]
    fn grid(&self, tile: &Tiling<Count<A>>) -> Grid<A> {
        let (Work { m, n, k, problems, cores, uneven_rows, .. }, rule) = (self.work, self.rule);
        let cores = cores.real();
        let across = (n.real() / (tile.n - self.kernel.ones() as u32).real()).round_up();
        let down = m.real() / (tile.m - tile.m % self.kernel.method.planes).real();
        let down = uneven_rows.branch(|| (down + rule.ragged_end).at_least(1.0), || down.round_up());
        let items = down * across * problems.real() * tile.splits.real();
        let part = || (k.div_ceil(tile.k).div_ceil(tile.splits) * tile.k).at_most(k);
        let depth = tile.splits.equals(1).branch(|| k, part).real();
        let rounds = (items / cores).round_up();
        let busy = if self.shares_tiles() { cores } else { items.at_most(cores) };

        // Tiles on the edge are smaller, and over many rounds every core gets some.
        let evened = rule.edges * (1.0 - 1.0 / rounds);
        let side = |most: Real<A>, mean: Real<A>| most - (most - mean).at_least(0.0) * evened;
        let tallest = tile.m.at_most(uneven_rows.select(m.saturating_mul(2), m)).real();
        let (rows, columns) = (side(tallest, m.real() / down), side(tile.n.at_most(n).real(), n.real() / across));
        let stages = tile.depths.map(|stage| stage.real().at_most(depth));
        Grid { down, across, items, rounds, busy, rows, columns, depth, stages }
    }

    #[inline(always)]
    fn loading(&self, tile: &Tiling<Count<A>>, grid: &Grid<A>) -> Loading<A> {
        let (Work { m, n, problems, cores, .. }, rule) = (self.work, self.rule);
        let (Grid { down, across, rounds, busy, rows, columns, depth, stages, .. }, cores) = (*grid, cores.real());
        let [a, b] = &self.operands;
        let mut loads = [a.load(rule, rows, tile.m, stages[0]), b.load(rule, columns, tile.n, stages[1])];
        if self.kernel.pipeline.pushed {
            loads[1] = loads[1].spared();
        }
        let mut lead_in = (loads[0].warm + rule.first_misses * loads[0].cold) * stages[0]
            + (loads[1].warm + rule.first_misses * loads[1].cold) * stages[1];

        // An operand comes from HBM in the first round that uses it, for all the cores that then share it.
        let sharing = [across, down];
        let mut together = sharing;
        // Neighbouring cores start at least a stage apart along k.
        // The one in front fetches what lies beyond the others' starts.
        let lead = rule.lead * (stages[0].at_least(stages[1]) / depth).at_least(1.0 / busy);
        let mut strides = [Real::from(0.0); 2];
        if let Some(side) = self.resident {
            let (held, other) = (side.index(), 1 - side.index());
            // The cube waits whenever its run of tiles moves on to another stretch of the operand.
            let is_whole = (sharing[held].count() % rounds.count()).equals(0);
            let changes: Real<A> = is_whole.select(0.0, ((rounds - 1.0) / sharing[held]).round_up());
            lead_in =
                lead_in + changes * ((loads[held].warm + loads[held].cold * rule.held_misses) * depth + rule.latency);
            loads[held] = loads[held].spared();
            together[other] = (sharing[other] * problems.is_above(1).select(0.5, 1.0 / rounds)).at_least(1.0);
        } else {
            // From `a` and `b` to the banded operand and the other, or back.
            let by_band = |[x, y]: [Real<A>; 2]| m.is_above(n).branch(|| [x, y], || [y, x]);
            let [banded, other] = by_band(sharing);
            let (band, at_once) = (other.at_most(self.band), other.at_most((cores / banded).at_least(self.band)));
            let leaves_l2 = by_band([a.cold_bytes, b.cold_bytes])[1].is_above(rule.l2_bytes * problems.real());
            strides = by_band([band, 1.0.into()]);
            together = by_band([banded.at_most(cores / band), leaves_l2.select(other, at_once)]);
            let fetches = by_band([1.0.into(), leaves_l2.branch(|| other / at_once, || 1.0.into())]);
            loads.iter_mut().zip(fetches).for_each(|(load, fetches)| load.streaming = load.streaming * fetches);
        }
        if rule.turn > 0.0 {
            let turns = |index: usize, lanes: Real<A>| (together[index].at_most(busy) - 1.0) * lanes * stages[index];
            lead_in = lead_in + rule.turn * self.element * turns(0, rows).at_least(turns(1, columns));
        }
        if self.kernel.method.is_mx {
            let (span, scales) = (depth.at_most(MX_SPAN as f32), (rows + columns) * rule.lane_scales);
            lead_in = lead_in + scales * rule.first_misses;
            loads[0].warm = loads[0].warm + scales / span;
            loads[0].l2 = loads[0].l2 + (rows + columns) * READ_RATE / (span * rule.l2_rate);
            loads.iter_mut().for_each(|load| load.streaming = load.streaming * (1.0 + self.scales / self.element));
        }
        let cold_shares = [together[0] / sharing[0], together[1] / sharing[1]];
        let cold_share = cold_shares[0].at_least(cold_shares[1]);
        let misses = |index: usize| {
            let front = 1.0 - (together[index] - 1.0) * strides[index] * lead;
            let shared = || rule.shared * front.at_least(rule.follower / together[index]);
            loads[index].cold * sharing[index].is_above(1.0).branch(shared, || 1.0.into()) * cold_shares[index]
        };
        let warm = loads[0].warm + loads[1].warm;
        let l2 = (loads[0].l2 + loads[1].l2) * busy;
        let cold = warm + (misses(0) + misses(1)) / cold_share;
        let (alone, streaming) = (warm + loads[0].cold + loads[1].cold, loads[0].streaming + loads[1].streaming);
        Loading { warm, cold, cold_share, alone, l2, lead_in, streaming }
    }

    pub fn cycles(&self, tile: &Tiling<Count<A>>) -> Real<A> {
        let (cores, step, splits, rule) = (self.work.cores.real(), tile.step.real(), tile.splits.real(), self.rule);
        let grid @ Grid { items, rounds, busy, rows, columns, depth, stages, .. } = self.grid(tile);
        let Loading { warm, cold, cold_share, alone, l2, lead_in, streaming } = self.loading(tile, &grid);
        let per_k = self.multiply(rows.at_least(16.0), columns.at_least(16.0), step);
        let (store, vector) = (self.store(rows, columns, tile.n), self.vector(rows, columns, tile.n));
        let [beside, last_work] = self.beside_the_cube(&grid, store);
        let is_direct = self.kernel.direct_sums.is_some();
        // UB holds one tile's sums, so the next are sent only when those are finished.
        let sending = if is_direct && self.kernel.finish == Finish::Tiles { store } else { 0.0.into() };
        let vector = vector + beside;
        let cube = match self.kernel.pipeline {
            Pipeline { l0c_stages: 2.., .. } => (per_k * depth).at_least(store + rule.store_latency),
            // The store hides behind the steps on either side of it.
            Pipeline { unit_flag: true, .. } => {
                (per_k * depth + (store - 2.0 * per_k * step).at_least(0.0)).at_least(store + rule.store_latency)
            }
            _ => per_k * depth + store + rule.store_latency,
        };
        // The cube cannot run ahead of those that take each group's sums from it.
        let cube = if self.kernel.method.scales_on_chip() { cube.at_least(beside) } else { cube };
        // A stage is loaded again only when it has been multiplied.
        let (streamed_stage, turns) = match self.resident {
            Some(side) => (stages[1 - side.index()], tile.stages[1 - side.index()].real()),
            None => (stages[0].at_least(stages[1]), (tile.stages[0] + tile.stages[1]).real() * 0.5),
        };
        let (waiting, turn) = (per_k * depth + rule.latency * depth / streamed_stage, 1.0 / turns);
        let item = |load_per_k: Real<A>| {
            let load = load_per_k.at_least(l2) * depth;
            overlapped(load.at_least((load + waiting) * turn), cube.at_least(vector + sending), rule.interference)
                + rule.tile
        };
        let item = cold_share * item(cold) + (1.0 - cold_share) * item(warm);

        let (tail, elements) = (items - (rounds - 1.0) * cores, rows * columns);
        let finish = match self.kernel.finish {
            Finish::Tiles => vector - beside + if is_direct { rule.direct_handover } else { rule.handover },
            Finish::Rows => self.reduction((items / splits).at_most(2.0 * cores) * elements, splits),
            Finish::Fixpipe(_) | Finish::Atomic => rule.store_latency.into(),
        };
        let whole = || {
            let straggles = self.work.uneven_rows & rounds.is_above(1.0);
            [straggles.branch(|| item * (tail / cores + rule.straggler), || item), finish]
        };
        let streamed = || {
            let steps = (depth / tile.k.real()).round_up();
            let reduction = self.reduction(tail * elements, cores / tail + 1.0);
            let alone = alone.at_least(per_k) * depth;
            let last = alone.at_least(item) * (steps * tail / cores).round_up() / steps
                + 1.5 * elements * (4.0 / self.figures.store_rate);
            [last, finish.at_least(reduction - (rounds - 1.0) * item)]
        };
        let [last, finish] = match self.kernel.scheduler {
            Scheduler::Aswt => {
                let pieces = (cores / tail).count().real().at_most(elements / 1024.0).at_least(1.0);
                [(cold / pieces.sqrt()).at_least(per_k / pieces) / cold.at_least(per_k) * item, finish]
            }
            Scheduler::StreamK => tail.is_below(cores).branch(streamed, whole),
            _ => whole(),
        };
        // The first stage was loaded ahead, and the last is multiplied after all loads.
        let last_stage = per_k * stages[0].at_most(stages[1]);
        let overlap = (item - cube).at_least(0.0) / item * (lead_in - last_stage);
        let running = lead_in - overlap + item * (rounds - 1.0) + last;
        let streaming = streaming + self.stored_weights + last_stage;
        let blocks: Real<A> = self.repacks.select(cores, busy);
        self.fixed
            + blocks * self.block
            + overlapped(running * self.caution, streaming, rule.queueing)
            + store
            + finish
            + last_work
    }

    /// What widening through the ring or scaling groups takes for an item, and how much of that no other item overlaps.
    #[inline(always)]
    fn beside_the_cube(
        &self,
        &Grid { rows, columns, depth, stages, busy, .. }: &Grid<A>,
        store: Real<A>,
    ) -> [Real<A>; 2] {
        let (kernel, rule) = (self.kernel, self.rule);
        if kernel.has_ring() {
            let widening = methods::widening(kernel, self.per_weight, depth, columns);
            // Each is read as it is stored, and unless it goes straight into L1, written to L2 and read back.
            let stored = methods::stored_bytes(kernel);
            let (passes, handover) =
                if kernel.pipeline.pushed { (0.0, rule.direct_handover) } else { (2.0, rule.handover) };
            let l2 = busy * depth * ((columns * passes + rows) * self.element + columns * stored) / rule.l2_rate;
            return [widening.at_least(l2), widening * stages[1] / depth + handover];
        }
        let groups = match kernel.method.group {
            None => return [0.0.into(); 2],
            Some(0) => 1.0.into(),
            Some(group) => self.work.k.div_ceil(group).real(),
        };
        if kernel.method.scales_on_chip() {
            let each = (0.5 * rows * rule.group_sum + rule.group_column) * columns + rule.group;
            return [groups * each.at_least(store), each + rule.direct_handover];
        }
        let scaling = groups * methods::scaling(kernel, rows, columns);
        [scaling.at_least(groups * store.at_least(0.5 * (store + rule.store_latency))), scaling + rule.handover]
    }

    /// The cycles of the slower of the cube and its loads from L1, for each element of k.
    fn multiply(&self, rows: Real<A>, columns: Real<A>, step: Real<A>) -> Real<A> {
        let ((left, right), rule, steps) = (self.stored(rows, columns), self.rule, 1.0 / step);
        let overhead = rule.step_loads + rule.band_load * left * (1.0 / 16.0);
        let feeding = (left / L0A_RATE + right / self.figures.l0b_rate) * self.element
            + (left + right) * self.scales / SCALE_RATE
            + overhead * steps;
        (rows * columns * self.product + rule.step_gap * steps).at_least(feeding).at_least(rule.shortest_step * steps)
    }

    /// Fixpipe's time for a tile.
    fn store(&self, rows: Real<A>, columns: Real<A>, tile_columns: Count<A>) -> Real<A> {
        let (size, starts) = match self.kernel.finish {
            _ if self.kernel.direct_sums.is_some() => return rows * columns * (4.0 / DIRECT_RATE),
            Finish::Tiles | Finish::Rows => (4, tile_columns * 4),
            Finish::Fixpipe(_) | Finish::Atomic => self.rows_of_c(tile_columns),
        };
        self.writing(rows, columns, size, self.figures.store_rate, |bytes| {
            self.figures.requests.of_store(starts, bytes)
        })
    }

    /// The time that its two vector cores take over a tile.
    fn vector(&self, rows: Real<A>, columns: Real<A>, tile_columns: Count<A>) -> Real<A> {
        if self.kernel.finish != Finish::Tiles {
            return 0.0.into();
        }
        let reading = if self.kernel.direct_sums.is_some() { 0.0 } else { 4.0 / VECTOR_RATE };
        let working = rows * columns * self.epilogue.max(reading) * 0.5;
        let ((size, starts), requests) = (self.rows_of_c(tile_columns), self.figures.requests);
        // A vector core's requests take twice as long.
        working.at_least(
            self.writing(rows, columns, size, 2.0 * VECTOR_RATE, |bytes| [1.0.into(), requests.splits(starts, bytes)]),
        )
    }

    /// The bytes of an element of `c`, and what the starts of a tile's rows are multiples of.
    fn rows_of_c(&self, tile_columns: Count<A>) -> (u32, Count<A>) {
        (self.result_bytes, self.work.pitches[2].low_half() | (tile_columns * self.result_bytes))
    }

    fn stored(&self, rows: Real<A>, columns: Real<A>) -> (Real<A>, Real<A>) {
        if self.is_transposed { (columns, rows) } else { (rows, columns) }
    }

    /// `requests` gives those of an aligned row of so many bytes, and the further ones.
    fn writing(
        &self,
        rows: Real<A>,
        columns: Real<A>,
        size: u32,
        rate: f32,
        requests: impl Fn(Real<A>) -> [Real<A>; 2],
    ) -> Real<A> {
        let (outer, inner) = self.stored(rows, columns);
        let bytes = inner * size as f32;
        let [aligned, splits] = requests(bytes);
        outer * (bytes / rate).at_least(aligned * self.rule.request + splits * self.rule.split_write)
    }

    /// All vector cores add up so many parts of so many elements.
    fn reduction(&self, elements: Real<A>, parts: Real<A>) -> Real<A> {
        let (rule, each) = (self.rule, elements / (2 * self.work.cores).real());
        rule.handover + rule.barrier + parts * (rule.part + each * (4.0 / VECTOR_RATE)) + each * self.epilogue
    }
}

/// How long vector cores take to copy MX scales that the cube cannot read in place.
fn pairing<A: Arithmetic>(kernel: &KernelDesign, work: &Work<A>, rule: &Rule) -> Real<A> {
    if !kernel.method.is_mx {
        return 0.0.into();
    }
    let blocks = work.k.div_ceil(MX_BLOCK);
    let [of_a, of_b] = Side::BOTH.map(|side| -> Real<A> {
        let when = kernel.scales_repack(side);
        let is_copied = ((blocks % 2).equals(1) | (when == Some(Repack::Always))) & when.is_some();
        is_copied.select(side.pick(work.m.real() * work.problems.real(), work.n.real() * work.weights.real()), 0.0)
    });
    let bytes = (of_a + of_b) * blocks.real();
    (bytes * rule.repack / (2 * work.cores).real()).at_least(bytes / rule.hbm_rate)
}

/// How long the cube waits for a prologue: for its first wave, unless cores start all over the rows.
fn preparing<A: Arithmetic>(kernel: &KernelDesign, work: &Work<A>, rule: &Rule) -> Real<A> {
    if !kernel.has_prologue {
        return 0.0.into();
    }
    let all_rows = work.m.real() * work.problems.real();
    let starts_anywhere = matches!(kernel.scheduler, Scheduler::StreamK | Scheduler::Contiguous);
    let rows = if starts_anywhere {
        all_rows
    } else {
        all_rows.at_most((FIRST_WAVE * chips::of(kernel.spec.arch()).full_tile[0]) as f32)
    };
    let terms = kernel.spec.formulas().next().map_or(0, |prologue| prologue.expression.nodes().len())
        + QUANTISING_TERMS * usize::from(kernel.scales_rows() || kernel.planes() > 1);
    rows * work.k.real() / (2 * work.cores).real() * terms as f32 * PROLOGUE_TERM + rule.barrier
}

/// Two times that overlap, but not perfectly when they are alike.
fn overlapped<A: Arithmetic>(one: Real<A>, other: Real<A>, showing: f32) -> Real<A> {
    let (longer, shorter) = (one.at_least(other), one.at_most(other));
    let likeness = shorter / longer;
    longer + showing * shorter * likeness * likeness
}
