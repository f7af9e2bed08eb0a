//! A rule of thumb for a launch's time, cheap enough to try on several tiles at launch.
//!
//! It only ranks the auto policy's choices. Times are in cycles of a core, and the constants are round figures, set to
//! agree with the timing model on a 910B4-1.

use gemm_dsl::Split;
use gemm_dsl::internal::{Encoding, Family, Finish, Pipeline, Saturating, Shape, Value};

use crate::design::{KernelDesign, Scheduler, Side};
use crate::host::Sizes;
use crate::host::plan::Choice;

/// Multiply-adds a cycle, on 16-bit operands.
const HALF_MACS: f32 = 4096.0;
/// The least that a step costs beyond its arithmetic: an Mmad's gap, and for small tiles the scalar unit's work.
const STEP_GAP: f32 = 10.0;
const SHORTEST_STEP: f32 = 150.0;
/// Bytes a cycle.
const L0A_RATE: f32 = 256.0;
const L0B_RATE: f32 = 128.0;
const READ_RATE: f32 = 128.0;
const WRITE_RATE: f32 = 68.0;
const VECTOR_RATE: f32 = 64.0;
const REPACK_RATE: f32 = 20.0;
const HBM_RATE: f32 = 760.0;
/// GM is read in lines.
pub(super) const LINE: u32 = 512;
/// The least that a row takes, and what a line and a row take more when they come from HBM.
const ROW_CYCLES: f32 = 3.7;
const LINE_MISS_CYCLES: f32 = 3.0;
const ROW_MISS_CYCLES: f32 = 1.3;
/// Rows a large power of two apart crowd into few channels. This is the slowdown for each row's length in that period.
const CROWDING: f32 = 0.008;
const LONGEST_PERIOD: u64 = 32 << 10;
/// From a load's end to the first use of its data.
const LATENCY: f32 = 350.0;
/// All cores start on HBM at once, so the first misses cost this many times more.
const FIRST_MISSES: f32 = 2.0;
/// Finding a tile and starting on it.
const TILE_CYCLES: f32 = 400.0;
/// Starting one block, and starting the vector cores too and waiting for them.
const BLOCK_CYCLES: f32 = 230.0;
const MIXED_CYCLES: f32 = 8200.0;

/// What a launch has to do. Groups are taken to be equal, since the host may not know them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Work {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub problems: u32,
    pub cores: u32,
    /// Fewer for a problem so small that starting another core would take longer than it saves.
    pub useful_cores: u32,
    /// Whether a problem's m is only an average.
    pub uneven_rows: bool,
    /// The bytes from one stored row to the next, in `a`, `b` and `c`.
    pitches: [u64; 3],
}

impl Work {
    pub fn new(kernel: &KernelDesign, size: &Sizes<Saturating>, values: &[Value<'_>], cores: u32) -> Self {
        let narrow = |size: Saturating| size.0.clamp(1, i32::MAX as u64) as u32;
        let (mut m, mut k, mut problems) = (narrow(size.m), narrow(size.k), narrow(size.count));
        if kernel.stacks_rows() {
            problems = problems.min(m);
            m = m.div_ceil(problems);
        } else if matches!(kernel.family, Family::Grouped(Split::K, _)) {
            k = k.div_ceil(problems);
        }
        let pitch = |index: usize| match values[index].shape {
            Shape::Matrices(extent) | Shape::List(&[extent, ..]) => {
                extent.leading * kernel.spec.arguments()[index].element().size() as u64
            }
            _ => 0,
        };
        let uneven_rows = kernel.stacks_rows() && problems > 1;
        let n = narrow(size.n);
        // Multiplying, and loading each operand once.
        let cycles = (m as f32 * n as f32 * 1.5 / HALF_MACS + (m + n) as f32 / 25.0) * k as f32 * problems as f32;
        let useful_cores = ((cycles / BLOCK_CYCLES).sqrt() as u32).clamp(1, cores);
        Self { m, n, k, problems, cores, useful_cores, uneven_rows, pitches: [0, 1, 2].map(pitch) }
    }

    /// Whether an operand's rows straddle lines.
    pub fn is_misaligned(&self, side: Side) -> bool {
        !self.pitches[side.pick(0, 1)].is_multiple_of(LINE.into())
    }
}

/// A launch under one of the auto policy's kernels.
pub(super) struct Costs<'a> {
    kernel: &'a KernelDesign,
    work: Work,
    element: f32,
    macs: f32,
    operands: [Rows; 2],
    /// What no choice of tile changes.
    fixed: f32,
    scheduler: Scheduler,
    resident: Option<Side>,
    has_vector_epilogue: bool,
}

/// How a matrix lies in GM.
#[derive(Clone, Copy)]
struct Rows {
    along_k: bool,
    fractal: bool,
    pitch: u64,
    /// What comes from HBM. A repacked operand is in L2.
    cold_bytes: f32,
}

/// Bringing one operand's side of a tile into L1.
#[derive(Clone, Copy)]
struct Load {
    /// For each element of k, from L2, and what HBM adds to that.
    warm: f32,
    cold: f32,
    /// How long the whole operand holds HBM.
    streaming: f32,
}

impl<'a> Costs<'a> {
    pub fn new(kernel: &'a KernelDesign, work: Work) -> Self {
        let size = kernel.pipeline.element.size();
        let macs = match kernel.pipeline.element.format().encoding {
            Encoding::I8 => 2.0 * HALF_MACS,
            Encoding::F16 | Encoding::Bf16 => HALF_MACS,
            Encoding::F32 => HALF_MACS / if kernel.spec.is_hf32() { 2.0 } else { 4.0 },
            Encoding::I32 | Encoding::I64 => unreachable!("the cube does not multiply these"),
        };
        let mut fixed = if kernel.is_mixed() { MIXED_CYCLES } else { 0.0 };
        let operands = Side::BOTH.map(|side| {
            let (layout, mut pitch) = (kernel.cube_layout(side), work.pitches[side.pick(0, 1)]);
            let mut bytes = side.pick(work.m, work.n) as f32 * work.k as f32 * work.problems as f32 * size as f32;
            if kernel.repack(side).is_some() && work.is_misaligned(side) {
                let per_byte = 1.0 / REPACK_RATE + straddling(pitch, LINE as f32);
                fixed += (bytes * per_byte / (2 * work.cores) as f32).max(bytes / HBM_RATE);
                (pitch, bytes) = (LINE.into(), 0.0);
            }
            let along_k = layout.is_transposed() == (side == Side::B);
            Rows { along_k, fractal: layout.is_fractal(), pitch, cold_bytes: bytes }
        });
        let (scheduler, resident, has_vector_epilogue) =
            (kernel.scheduler, kernel.resident(), kernel.has_vector_epilogue());
        Self { kernel, work, element: size as f32, macs, operands, fixed, scheduler, resident, has_vector_epilogue }
    }

    /// Whether k is the contiguous axis of `a` and of `b`, so that a deeper stage has longer rows.
    pub fn rows_along_k(&self) -> [bool; 2] {
        self.operands.map(|rows| rows.along_k && !rows.fractal)
    }

    /// What no choice of tile can beat.
    pub fn least(&self) -> f32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let cube = m as f32 * n as f32 * k as f32 * problems as f32 / self.macs / cores as f32;
        self.fixed + cube.max((self.operands[0].cold_bytes + self.operands[1].cold_bytes) / HBM_RATE)
    }

    /// What the cube alone needs, on the cores that would have work.
    pub fn floor(&self, choice: &Choice) -> f32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let busy = if self.scheduler == Scheduler::Aswt { f32::MAX } else { self.items(choice) };
        m as f32 * n as f32 * k as f32 * problems as f32 / self.macs / busy.min(cores as f32)
    }

    fn items(&self, Choice { tile, splits, .. }: &Choice) -> f32 {
        let Work { m, n, problems, .. } = self.work;
        m.div_ceil(tile.m()) as f32 * n.div_ceil(tile.n()) as f32 * problems as f32 * *splits as f32
    }

    pub fn cycles(&self, choice: &Choice) -> f32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let (tile, cores) = (choice.tile, cores as f32);
        let [down, across] = [m.div_ceil(tile.m()) as f32, n.div_ceil(tile.n()) as f32];
        let items = down * across * problems as f32 * choice.splits as f32;
        let (rows, columns) = (tile.m().min(m) as f32, tile.n().min(n) as f32);
        let depth = match choice.splits {
            1 => k as f32,
            splits => (k.div_ceil(tile.k()).div_ceil(splits) * tile.k()).min(k) as f32,
        };
        let rounds = round_up(items / cores);
        let mut busy = items.min(cores);

        let stages = [(choice.depths[0] as f32).min(depth), (choice.depths[1] as f32).min(depth)];
        let loads = [self.load(0, rows, tile.m(), stages[0]), self.load(1, columns, tile.n(), stages[1])];
        // Tiles that share an operand start a stage apart. If k is long, the one in front fetches most of it from HBM.
        let lead = stages[0].max(stages[1]) / depth;
        let fetched = |sharing: f32| (1.0 / sharing).max(1.0 - sharing * lead / 2.0);
        let mut per_k =
            [loads[0].warm + loads[0].cold * fetched(across), loads[1].warm + loads[1].cold * fetched(down)];
        let mut first_load = (loads[0].warm + FIRST_MISSES * loads[0].cold) * stages[0]
            + (loads[1].warm + FIRST_MISSES * loads[1].cold) * stages[1];
        if let Some(side) = self.resident {
            // The cube waits whenever its run of tiles moves on to another stretch of the operand.
            let (held, sharing) = (side.pick(0, 1), side.pick(across, down));
            let changes =
                if (sharing as u32).is_multiple_of(rounds as u32) { 0.0 } else { round_up((rounds - 1.0) / sharing) };
            first_load += changes * (loads[held].warm + loads[held].cold / 2.0) * depth;
            per_k[held] = 0.0;
            // The cores keep in step along k, so in the first round all of them wait for HBM.
            let streamed = &loads[1 - held];
            per_k[1 - held] = per_k[1 - held].max(streamed.warm + streamed.cold / rounds);
        }
        let load = (per_k[0] + per_k[1]) * depth;
        let multiply_per_k = self.multiply(rows.max(16.0), columns.max(16.0), choice.step as f32);
        let multiply = multiply_per_k * depth;
        let store = self.store(rows, columns, tile.n());
        let exposed = match self.kernel.pipeline {
            Pipeline { l0c_stages: 2.., .. } => store - multiply,
            // The store hides behind the steps on either side of it.
            Pipeline { unit_flag: true, .. } => store - 2.0 * multiply_per_k * choice.step as f32,
            _ => store,
        };
        // With two stages, a load starts only when the multiply before the last has ended.
        let round_trip = (load + multiply + LATENCY / lead) / 2.0;
        let item = load.max(round_trip).max(multiply + exposed.max(0.0)) + TILE_CYCLES;

        // Tiles on the edge are smaller, and over many rounds every core gets some.
        let filled = m as f32 * n as f32 / (rows * columns * down * across);
        let mut last = 1.0;
        if self.scheduler == Scheduler::Aswt {
            let pieces =
                ((cores / (items - (rounds - 1.0) * cores)) as u32 as f32).min(rows * columns / 1024.0).max(1.0);
            last = (load / pieces.sqrt()).max(multiply / pieces) / load.max(multiply);
            busy = cores;
        }
        let main = item * (last + (rounds - 1.0) * (1.0 + filled) / 2.0);
        let streaming = loads[0].streaming + loads[1].streaming + multiply_per_k * stages[0].min(stages[1]);
        self.fixed
            + busy * BLOCK_CYCLES
            + (main + first_load).max(streaming)
            + store
            + self.finish(choice, rows * columns)
    }

    /// `lanes` is the rows of `a` or the columns of `b`.
    #[inline(always)]
    fn load(&self, index: usize, lanes: f32, tile_lanes: u32, stage: f32) -> Load {
        let Rows { along_k, fractal, pitch, cold_bytes } = self.operands[index];
        let (bytes_per_k, is_cold) = (lanes * self.element, f32::from(cold_bytes > 0.0));
        let line_misses = bytes_per_k * (LINE_MISS_CYCLES / LINE as f32);
        let streaming = cold_bytes * (1.0 / HBM_RATE);
        if fractal {
            return Load { warm: bytes_per_k / READ_RATE, cold: is_cold * line_misses, streaming };
        }
        let (burst, bursts) = if along_k { (stage, lanes / stage) } else { (lanes, 1.0) };
        let next_burst = if along_k { stage as u32 } else { tile_lanes } * self.element as u32;
        let bytes = burst * self.element;
        let period = (1u32 << (pitch | LONGEST_PERIOD).trailing_zeros()) as f32;
        let apart = f32::from(pitch.min(1 << 30) as i32 as f32 > bytes);
        let lines = bytes * (1.0 / LINE as f32);
        let crowded = 1.0 + apart * period * (CROWDING / LINE as f32) / lines.max(1.0);
        let row = (bytes / READ_RATE).max(ROW_CYCLES) * crowded;
        // Rows shorter than a line share its miss with their neighbours.
        let row_misses = apart * bursts * lines.min(1.0) * ROW_MISS_CYCLES;
        Load {
            warm: bursts * (row + bytes * straddling(pitch | u64::from(next_burst), bytes)),
            cold: is_cold * (line_misses + row_misses) * crowded,
            streaming: streaming * crowded,
        }
    }

    /// The cycles of the slower of the cube and its loads from L1, for each element of k.
    fn multiply(&self, rows: f32, columns: f32, step: f32) -> f32 {
        let (left, right) = self.kernel.c().layout().stored(rows, columns);
        let feeding = (left / L0A_RATE + right / L0B_RATE) * self.element + SHORTEST_STEP / 2.0 / step;
        (rows * columns / self.macs + STEP_GAP / step).max(feeding).max(SHORTEST_STEP / step)
    }

    fn store(&self, rows: f32, columns: f32, tile_columns: u32) -> f32 {
        let (outer, inner) = self.kernel.c().layout().stored(rows, columns);
        if self.has_vector_epilogue {
            return outer * (inner * (4.0 / WRITE_RATE)).max(ROW_CYCLES);
        }
        let size = self.kernel.c().element().size() as u64;
        let bytes = inner * size as f32;
        let straddles = straddling(self.work.pitches[2] | (u64::from(tile_columns) * size), bytes);
        outer * ((bytes * (1.0 / WRITE_RATE)).max(ROW_CYCLES) + bytes * straddles)
    }

    /// What the vector cores still have to do when the cube has finished.
    fn finish(&self, choice: &Choice, tile_elements: f32) -> f32 {
        let Work { m, n, problems, cores, .. } = self.work;
        match self.kernel.finish {
            Finish::Tiles => tile_elements * 4.0 / VECTOR_RATE / 2.0,
            Finish::Rows => {
                let staged = (m as f32 * n as f32 * problems as f32).min(2.0 * cores as f32 * tile_elements);
                choice.splits as f32 * (SHORTEST_STEP + staged * 4.0 / VECTOR_RATE / (2 * cores) as f32)
            }
            Finish::Fixpipe(_) | Finish::Atomic => 0.0,
        }
    }
}

/// The further cycles for each byte of bursts that start at multiples of `starts`, as they straddle lines.
fn straddling(starts: u64, burst_bytes: f32) -> f32 {
    let alignment = 1u32 << (starts | u64::from(LINE)).trailing_zeros();
    let per_line = match alignment {
        _ if burst_bytes <= alignment as f32 => 0.0,
        LINE => 0.0,
        256 => 2.3,
        128 => 10.5,
        32.. => 16.6,
        _ => 25.5,
    };
    per_line / LINE as f32
}

/// `f32::ceil` is a library call on x86-64's baseline.
fn round_up(value: f32) -> f32 {
    let whole = value as i64 as f32;
    if whole < value { whole + 1.0 } else { whole }
}
