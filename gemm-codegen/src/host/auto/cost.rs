//! A rule of thumb for a launch's time, cheap enough to try on several tiles at launch. It only ranks choices.

use gemm_dsl::internal::{Encoding, Finish, MX_BLOCK, MX_SPAN, Pipeline, Saturating};
use gemm_dsl::{Tile, Widening};

use super::chips::{self, Figures};
use super::methods;
use super::quick::{Limited, round_up};
use super::rows::{Load, READ_RATE, Rows};
use super::rule::Rule;
use super::work::Work;
use crate::design::{KernelDesign, Repack, Scheduler, Side};
use crate::host::plan::Choice;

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
pub(super) struct Costs<'a> {
    kernel: &'a KernelDesign,
    rule: &'a Rule,
    figures: &'static Figures,
    work: Work,
    element: f32,
    /// Cycles for a multiply-add.
    product: f32,
    operands: [Rows; 2],
    /// The bytes of MX scales for each element of an operand.
    scales: f32,
    /// What no choice of tile changes.
    fixed: f32,
    block: f32,
    repacks: bool,
    resident: Option<Side>,
    band: f32,
    /// Of `c`.
    is_transposed: bool,
    result_bytes: u64,
    caution: f32,
    /// The vector cores' arithmetic, for each element.
    epilogue: f32,
    /// Under a ring: their arithmetic for each weight, and how long the stored weights hold HBM.
    per_weight: f32,
    stored_weights: f32,
}

/// How a choice cuts the work.
#[derive(Clone, Copy)]
struct Grid {
    down: f32,
    across: f32,
    /// The tiles, or their parts along k.
    items: f32,
    rounds: f32,
    /// The cores that have work.
    busy: f32,
    /// Of the slowest core's mean item.
    rows: f32,
    columns: f32,
    depth: f32,
    /// The k of each operand's stage.
    stages: [f32; 2],
}

/// An item's loads. The first four are for each element of k.
struct Loading {
    warm: f32,
    /// In a round that misses L2, and if no other core is at the same k.
    cold: f32,
    alone: f32,
    /// What sharing L2 allows.
    l2: f32,
    /// Of the rounds.
    cold_share: f32,
    /// The loads that no product overlaps.
    lead_in: f32,
    /// How long the launch holds HBM.
    streaming: f32,
}

impl<'a> Costs<'a> {
    pub fn new(kernel: &'a KernelDesign, work: Work, rule: &'a Rule) -> Self {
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
        let weights = work.n as f32 * work.k as f32 * work.problems as f32;
        let (per_weight, stored) = match kernel.method.widening {
            Widening::Never => (0.0, 0.0),
            _ => (methods::per_weight(kernel), methods::stored_bytes(kernel)),
        };
        // What does not stay in L2 goes to HBM and back.
        let moved = weights * stored + 2.0 * (weights * element - rule.l2_bytes).at_least(0.0);
        let widening = (weights * per_weight / (2 * work.cores) as f32).at_least(moved / rule.hbm_rate);
        let widening = if kernel.method.widening == Widening::Once { widening } else { 0.0 };
        let (operands, repacking) = ([a, b], repacking_a + repacking_b + widening + pairing(kernel, &work, rule));
        let repacks = repacking > 0.0;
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
                + if repacks { repacking + rule.handover + rule.barrier } else { 0.0 },
            block: if kernel.is_mixed() { rule.mixed_block } else { rule.block },
            repacks,
            resident: kernel.resident(),
            caution: match kernel.scheduler {
                Scheduler::Contiguous => rule.holding,
                Scheduler::Aswt => rule.pieces,
                Scheduler::StreamK | Scheduler::SplitK => rule.cutting,
                _ if repacks => rule.padded,
                _ => 1.0,
            },
            is_transposed: kernel.pipeline.swapped,
            result_bytes: kernel.c().element().size() as u64,
            band: kernel.band() as f32,
            epilogue: rule.term * kernel.spec.epilogue().nodes().len() as f32,
            per_weight: if kernel.has_ring() { per_weight } else { 0.0 },
            stored_weights: if kernel.has_ring() { weights * stored / rule.hbm_rate } else { 0.0 },
        }
    }

    /// Whether short rows of an operand would crowd into few channels.
    pub fn is_crowded(&self, side: Side) -> bool {
        self.operands[side.index()].is_crowded()
    }

    /// The cores that are worth starting: another would take longer than it saves.
    pub fn useful_cores(&self) -> u32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let (m, n, load) = (m as f32, n as f32, self.element * (2.0 / READ_RATE));
        let alone = (m * n * self.product).at_least((m + n) * load + n * self.per_weight) * k as f32 * problems as f32;
        ((alone / self.block).sqrt() as u32).clamp(1, cores)
    }

    /// What no choice of tile can beat.
    pub fn least(&self) -> f32 {
        let cold_bytes = self.operands[0].cold_bytes + self.operands[1].cold_bytes;
        let cores = self.work.cores as f32;
        let blocks = if self.repacks || self.shares_tiles() { cores } else { 1.0 };
        self.fixed
            + blocks * self.block
            + (self.arithmetic() * self.caution / cores).at_least(cold_bytes / self.rule.hbm_rate)
    }

    /// What the cube alone needs, on the cores that would have work.
    pub fn floor(&self, Choice { tile, splits, .. }: &Choice) -> f32 {
        let Work { m, n, problems, cores, .. } = self.work;
        let items = m.div_ceil(tile.m()) as f32 * n.div_ceil(tile.n()) as f32 * problems as f32 * *splits as f32;
        self.arithmetic() / if self.shares_tiles() { cores as f32 } else { items.at_most(cores as f32) }
    }

    /// Whether every core gets work, however few the tiles are.
    fn shares_tiles(&self) -> bool {
        matches!(self.kernel.scheduler, Scheduler::Aswt | Scheduler::StreamK)
    }

    fn arithmetic(&self) -> f32 {
        let Work { m, n, k, problems, .. } = self.work;
        m as f32 * n as f32 * k as f32 * problems as f32 * self.product
    }

    #[inline(always)]
    fn grid(&self, choice: &Choice) -> Grid {
        let (Work { m, n, k, problems, cores, uneven_rows, .. }, rule) = (self.work, self.rule);
        let (tile, cores) = (choice.tile, cores as f32);
        let across = round_up(n as f32 / (tile.n() - self.kernel.ones() as u32) as f32);
        let down = m as f32 / (tile.m() - tile.m() % self.kernel.method.planes) as f32;
        let down = if uneven_rows { (down + rule.ragged_end).at_least(1.0) } else { round_up(down) };
        let items = down * across * problems as f32 * choice.splits as f32;
        let depth = match choice.splits {
            1 => k as f32,
            splits => (k.div_ceil(tile.k()).div_ceil(splits) * tile.k()).at_most(k) as f32,
        };
        let rounds = round_up(items / cores);
        let busy = if self.shares_tiles() { cores } else { items.at_most(cores) };

        // Tiles on the edge are smaller, and over many rounds every core gets some.
        let evened = rule.edges * (1.0 - 1.0 / rounds);
        let side = |most: f32, mean: f32| most - (most - mean).at_least(0.0) * evened;
        let tallest = tile.m().at_most(if uneven_rows { m.saturating_mul(2) } else { m }) as f32;
        let (rows, columns) = (side(tallest, m as f32 / down), side(tile.n().at_most(n) as f32, n as f32 / across));
        let stages = choice.depths.map(|stage| (stage as f32).at_most(depth));
        Grid { down, across, items, rounds, busy, rows, columns, depth, stages }
    }

    #[inline(always)]
    fn loading(&self, tile: Tile, grid: &Grid) -> Loading {
        let (Work { m, n, problems, cores, .. }, rule) = (self.work, self.rule);
        let (Grid { down, across, rounds, busy, rows, columns, depth, stages, .. }, cores) = (*grid, cores as f32);
        let [a, b] = &self.operands;
        let mut loads = [a.load(rule, rows, tile.m(), stages[0]), b.load(rule, columns, tile.n(), stages[1])];
        if self.kernel.pipeline.pushed {
            loads[1] = Load { warm: 0.0, cold: 0.0, l2: 0.0, ..loads[1] };
        }
        let mut lead_in = (loads[0].warm + rule.first_misses * loads[0].cold) * stages[0]
            + (loads[1].warm + rule.first_misses * loads[1].cold) * stages[1];

        // An operand comes from HBM in the first round that uses it, for all the cores that then share it.
        let sharing = [across, down];
        let mut together = sharing;
        // Neighbouring cores start at least a stage apart along k.
        // The one in front fetches what lies beyond the others' starts.
        let (lead, mut strides) = (rule.lead * (stages[0].at_least(stages[1]) / depth).at_least(1.0 / busy), [0.0; 2]);
        if let Some(side) = self.resident {
            let (held, other) = (side.index(), 1 - side.index());
            // The cube waits whenever its run of tiles moves on to another stretch of the operand.
            let is_whole = (sharing[held] as u32).is_multiple_of(rounds as u32);
            let changes = if is_whole { 0.0 } else { round_up((rounds - 1.0) / sharing[held]) };
            lead_in += changes * ((loads[held].warm + loads[held].cold * rule.held_misses) * depth + rule.latency);
            loads[held] = Load { warm: 0.0, cold: 0.0, l2: 0.0, ..loads[held] };
            together[other] = (sharing[other] * if problems > 1 { 0.5 } else { 1.0 / rounds }).at_least(1.0);
        } else {
            let (banded, other) = if m > n { (0, 1) } else { (1, 0) };
            (strides[banded], strides[other]) = (self.band.at_most(sharing[other]), 1.0);
            together[banded] = sharing[banded].at_most(cores / self.band.at_most(sharing[other]));
            together[other] = sharing[other].at_most(self.band.at_least(cores / sharing[banded]));
            if self.operands[other].cold_bytes > rule.l2_bytes * problems as f32 {
                loads[other].streaming *= sharing[other] / together[other];
                together[other] = sharing[other];
            }
        }
        if rule.turn > 0.0 {
            let turns = |index: usize, lanes: f32| (together[index].at_most(busy) - 1.0) * lanes * stages[index];
            lead_in += rule.turn * self.element * turns(0, rows).at_least(turns(1, columns));
        }
        if self.kernel.method.is_mx {
            let (span, scales) = (depth.at_most(MX_SPAN as f32), (rows + columns) * rule.lane_scales);
            lead_in += scales * rule.first_misses;
            loads[0].warm += scales / span;
            loads[0].l2 += (rows + columns) * READ_RATE / (span * rule.l2_rate);
            loads.iter_mut().for_each(|load| load.streaming *= 1.0 + self.scales / self.element);
        }
        let cold_shares = [together[0] / sharing[0], together[1] / sharing[1]];
        let cold_share = cold_shares[0].at_least(cold_shares[1]);
        let misses = |index: usize| {
            let front = 1.0 - (together[index] - 1.0) * strides[index] * lead;
            let paid =
                if sharing[index] > 1.0 { rule.shared * front.at_least(rule.follower / together[index]) } else { 1.0 };
            loads[index].cold * paid * cold_shares[index]
        };
        let warm = loads[0].warm + loads[1].warm;
        let l2 = (loads[0].l2 + loads[1].l2) * busy;
        let cold = warm + (misses(0) + misses(1)) / cold_share;
        let (alone, streaming) = (warm + loads[0].cold + loads[1].cold, loads[0].streaming + loads[1].streaming);
        Loading { warm, cold, cold_share, alone, l2, lead_in, streaming }
    }

    pub fn cycles(&self, choice: &Choice) -> f32 {
        let (tile, cores, rule) = (choice.tile, self.work.cores as f32, self.rule);
        let grid @ Grid { items, rounds, busy, rows, columns, depth, stages, .. } = self.grid(choice);
        let Loading { warm, cold, cold_share, alone, l2, lead_in, streaming } = self.loading(tile, &grid);
        let per_k = self.multiply(rows.at_least(16.0), columns.at_least(16.0), choice.step as f32);
        let (store, vector) = (self.store(rows, columns, tile.n()), self.vector(rows, columns, tile.n()));
        let (beside, last_work) = self.beside_the_cube(&grid, store);
        let is_direct = self.kernel.direct_sums.is_some();
        // UB holds one tile's sums, so the next are sent only when those are finished.
        let sending = if is_direct && self.kernel.finish == Finish::Tiles { store } else { 0.0 };
        let vector = vector + beside;
        let cube = match self.kernel.pipeline {
            Pipeline { l0c_stages: 2.., .. } => (per_k * depth).at_least(store + rule.store_latency),
            // The store hides behind the steps on either side of it.
            Pipeline { unit_flag: true, .. } => (per_k * depth
                + (store - 2.0 * per_k * choice.step as f32).at_least(0.0))
            .at_least(store + rule.store_latency),
            _ => per_k * depth + store + rule.store_latency,
        };
        // The cube cannot run ahead of those that take each group's sums from it.
        let cube = if self.kernel.method.scales_on_chip() { cube.at_least(beside) } else { cube };
        // A stage is loaded again only when it has been multiplied.
        let (streamed_stage, turns) = match self.resident {
            Some(side) => (stages[1 - side.index()], choice.stages[1 - side.index()] as f32),
            None => (stages[0].at_least(stages[1]), (choice.stages[0] + choice.stages[1]) as f32 * 0.5),
        };
        let (waiting, turn) = (per_k * depth + rule.latency * depth / streamed_stage, 1.0 / turns);
        let item = |load_per_k: f32| {
            let load = load_per_k.at_least(l2) * depth;
            overlapped(load.at_least((load + waiting) * turn), cube.at_least(vector + sending), rule.interference)
                + rule.tile
        };
        let item = cold_share * item(cold) + (1.0 - cold_share) * item(warm);

        let (tail, elements) = (items - (rounds - 1.0) * cores, rows * columns);
        let mut finish = match self.kernel.finish {
            Finish::Tiles => vector - beside + if is_direct { rule.direct_handover } else { rule.handover },
            Finish::Rows => {
                self.reduction((items / choice.splits as f32).at_most(2.0 * cores) * elements, choice.splits as f32)
            }
            Finish::Fixpipe(_) | Finish::Atomic => rule.store_latency,
        };
        let last = match self.kernel.scheduler {
            Scheduler::Aswt => {
                let pieces = ((cores / tail) as u32 as f32).at_most(elements / 1024.0).at_least(1.0);
                (cold / pieces.sqrt()).at_least(per_k / pieces) / cold.at_least(per_k) * item
            }
            Scheduler::StreamK if tail < cores => {
                let steps = round_up(depth / tile.k() as f32);
                let reduction = self.reduction(tail * elements, cores / tail + 1.0);
                finish = finish.at_least(reduction - (rounds - 1.0) * item);
                let alone = alone.at_least(per_k) * depth;
                alone.at_least(item) * round_up(steps * tail / cores) / steps
                    + 1.5 * elements * (4.0 / self.figures.store_rate)
            }
            _ if self.work.uneven_rows && rounds > 1.0 => item * (tail / cores + rule.straggler),
            _ => item,
        };
        // The first stage was loaded ahead, and the last is multiplied after all loads.
        let last_stage = per_k * stages[0].at_most(stages[1]);
        let overlap = (item - cube).at_least(0.0) / item * (lead_in - last_stage);
        let running = lead_in - overlap + item * (rounds - 1.0) + last;
        let streaming = streaming + self.stored_weights + last_stage;
        let blocks = if self.repacks { cores } else { busy };
        self.fixed
            + blocks * self.block
            + overlapped(running * self.caution, streaming, rule.queueing)
            + store
            + finish
            + last_work
    }

    /// What widening through the ring or scaling groups takes for an item, and how much of that no other item overlaps.
    #[inline(always)]
    fn beside_the_cube(&self, &Grid { rows, columns, depth, stages, busy, .. }: &Grid, store: f32) -> (f32, f32) {
        let (kernel, rule) = (self.kernel, self.rule);
        if kernel.has_ring() {
            // A stage that goes straight into L1 may be shallower than a chunk.
            let piece = if kernel.pipeline.pushed { stages[1] } else { depth };
            let widening = methods::widening(kernel, self.per_weight, piece, columns) * (depth / piece);
            // Each is read as it is stored, and unless it goes straight into L1, written to L2 and read back.
            let stored = methods::stored_bytes(kernel);
            let (passes, handover) =
                if kernel.pipeline.pushed { (0.0, rule.direct_handover) } else { (2.0, rule.handover) };
            let l2 = busy * depth * ((passes * columns + rows) * self.element + columns * stored) / rule.l2_rate;
            return (widening.at_least(l2), widening * stages[1] / depth + handover);
        }
        if !kernel.scales_groups() {
            return (0.0, 0.0);
        }
        let groups = kernel.groups_in(Saturating(self.work.k.into())).0 as f32;
        if kernel.method.scales_on_chip() {
            let each = (0.5 * rows * rule.group_sum + rule.group_column) * columns + rule.group;
            return (groups * each.at_least(store), each + rule.direct_handover);
        }
        let scaling = groups * methods::scaling(kernel, rows, columns);
        (scaling.at_least(groups * store.at_least(0.5 * (store + rule.store_latency))), scaling + rule.handover)
    }

    /// The cycles of the slower of the cube and its loads from L1, for each element of k.
    fn multiply(&self, rows: f32, columns: f32, step: f32) -> f32 {
        let ((left, right), rule, steps) = (self.stored(rows, columns), self.rule, 1.0 / step);
        let overhead = rule.step_loads + rule.band_load * left * (1.0 / 16.0);
        let feeding = (left / L0A_RATE + right / self.figures.l0b_rate) * self.element
            + (left + right) * self.scales / SCALE_RATE
            + overhead * steps;
        (rows * columns * self.product + rule.step_gap * steps).at_least(feeding).at_least(rule.shortest_step * steps)
    }

    /// Fixpipe's time for a tile.
    fn store(&self, rows: f32, columns: f32, tile_columns: u32) -> f32 {
        let (size, starts) = match self.kernel.finish {
            _ if self.kernel.direct_sums.is_some() => return rows * columns * (4.0 / DIRECT_RATE),
            Finish::Tiles | Finish::Rows => (4, u64::from(4 * tile_columns)),
            Finish::Fixpipe(_) | Finish::Atomic => self.rows_of_c(tile_columns),
        };
        self.writing(rows, columns, size, self.figures.store_rate, |bytes| {
            self.figures.requests.of_store(starts, bytes)
        })
    }

    /// The time that its two vector cores take over a tile.
    fn vector(&self, rows: f32, columns: f32, tile_columns: u32) -> f32 {
        if self.kernel.finish != Finish::Tiles {
            return 0.0;
        }
        let reading = if self.kernel.direct_sums.is_some() { 0.0 } else { 4.0 / VECTOR_RATE };
        let working = rows * columns * self.epilogue.at_least(reading) * 0.5;
        let ((size, starts), requests) = (self.rows_of_c(tile_columns), self.figures.requests);
        // A vector core's requests take twice as long.
        working.at_least(
            self.writing(rows, columns, size, 2.0 * VECTOR_RATE, |bytes| (1.0, requests.splits(starts, bytes))),
        )
    }

    /// The bytes of an element of `c`, and what the starts of a tile's rows are multiples of.
    fn rows_of_c(&self, tile_columns: u32) -> (u64, u64) {
        (self.result_bytes, self.work.pitches[2] | (u64::from(tile_columns) * self.result_bytes))
    }

    fn stored(&self, rows: f32, columns: f32) -> (f32, f32) {
        if self.is_transposed { (columns, rows) } else { (rows, columns) }
    }

    /// `requests` gives those of an aligned row of so many bytes, and the further ones.
    fn writing(&self, rows: f32, columns: f32, size: u64, rate: f32, requests: impl Fn(f32) -> (f32, f32)) -> f32 {
        let (outer, inner) = self.stored(rows, columns);
        let bytes = inner * size as u8 as f32;
        let (aligned, splits) = requests(bytes);
        outer * (bytes / rate).at_least(aligned * self.rule.request + splits * self.rule.split_write)
    }

    /// All vector cores add up so many parts of so many elements.
    fn reduction(&self, elements: f32, parts: f32) -> f32 {
        let (rule, each) = (self.rule, elements / (2 * self.work.cores) as f32);
        rule.handover + rule.barrier + parts * (rule.part + each * (4.0 / VECTOR_RATE)) + each * self.epilogue
    }
}

/// How long vector cores take to copy MX scales that the cube cannot read in place.
fn pairing(kernel: &KernelDesign, work: &Work, rule: &Rule) -> f32 {
    if !kernel.method.is_mx {
        return 0.0;
    }
    let blocks = work.k.div_ceil(MX_BLOCK);
    let is_copied =
        |side: &Side| kernel.scales_repack(*side).is_some_and(|when| when == Repack::Always || blocks % 2 == 1);
    let lanes = |side: Side| side.pick(work.m as f32 * work.problems as f32, work.n as f32 * work.weights as f32);
    let bytes = Side::BOTH.into_iter().filter(is_copied).map(lanes).sum::<f32>() * blocks as f32;
    (bytes * rule.repack / (2 * work.cores) as f32).at_least(bytes / rule.hbm_rate)
}

/// How long the cube waits for a prologue: for its first wave, unless cores start all over the rows.
fn preparing(kernel: &KernelDesign, work: &Work, rule: &Rule) -> f32 {
    if !kernel.has_prologue {
        return 0.0;
    }
    let all_rows = work.m as f32 * work.problems as f32;
    let starts_anywhere = matches!(kernel.scheduler, Scheduler::StreamK | Scheduler::Contiguous);
    let rows = if starts_anywhere {
        all_rows
    } else {
        all_rows.at_most((FIRST_WAVE * chips::of(kernel.spec.arch()).full_tile[0]) as f32)
    };
    let terms = kernel.spec.formulas().next().map_or(0, |prologue| prologue.expression.nodes().len())
        + QUANTISING_TERMS * usize::from(kernel.scales_rows() || kernel.planes() > 1);
    rows * work.k as f32 / (2 * work.cores) as f32 * terms as f32 * PROLOGUE_TERM + rule.barrier
}

/// Two times that overlap, but not perfectly when they are alike.
fn overlapped(one: f32, other: f32, showing: f32) -> f32 {
    let (longer, shorter) = (one.at_least(other), one.at_most(other));
    let likeness = shorter / longer;
    longer + showing * shorter * likeness * likeness
}
