//! A rule of thumb for a launch's time, cheap enough to try on a dozen tiles at every launch.
//!
//! It only ranks the auto policy's choices. Times are in cycles of a core, and the rates are round figures that suit
//! every A2 and A3 chip.

use gemm_dsl::Split;
use gemm_dsl::internal::{Family, Finish, Shape, Value};

use super::plan::Choice;
use super::shapes::Size;
use crate::blueprint::{Blueprint, Dealing, Side};

/// Multiply-adds a cycle, on 16-bit operands.
const HALF_MACS: f32 = 4096.0;
/// The least that a step costs beyond its arithmetic: an Mmad's gap, and for small tiles the scalar unit's work.
const STEP_GAP: f32 = 10.0;
const SHORTEST_STEP: f32 = 100.0;
/// Bytes a cycle.
const L0A_RATE: f32 = 256.0;
const L0B_RATE: f32 = 128.0;
const READ_RATE: f32 = 128.0;
const WRITE_RATE: f32 = 86.0;
const VECTOR_RATE: f32 = 64.0;
const HBM_RATE: f32 = 780.0;
/// GM is read in lines. A row costs a little more than its bytes, and a line more if it comes from HBM.
pub(super) const LINE: u32 = 512;
const SECTOR: f32 = 128.0;
const ROW_CYCLES: f32 = 1.35;
const MISS_CYCLES: f32 = 5.0;
/// Starting one block, starting the vector cores too, and a barrier among all cores.
const BLOCK_CYCLES: f32 = 230.0;
const MIXED_CYCLES: f32 = 5000.0;
const BARRIER_CYCLES: f32 = 1500.0;

/// What a launch has to do. Groups are taken to be equal, since the host may not know them.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub problems: u32,
    pub cores: u32,
    /// Whether a problem's m is only an average.
    pub uneven_rows: bool,
    /// The bytes from one stored row to the next, in `a`, `b` and `c`.
    pitches: [u64; 3],
}

impl Work {
    pub fn new(kernel: &Blueprint, size: &Size, values: &[Value<'_>], cores: u32) -> Self {
        let narrow = |size: u64| size.clamp(1, i32::MAX as u64) as u32;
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
        Self { m, n: narrow(size.n), k, problems, cores, uneven_rows, pitches: [0, 1, 2].map(pitch) }
    }

    /// Whether an operand's rows straddle lines.
    pub fn is_misaligned(&self, side: Side) -> bool {
        !self.pitches[side.pick(0, 1)].is_multiple_of(LINE.into())
    }
}

/// A launch under one of the auto policy's kernels.
pub(super) struct Costs<'a> {
    kernel: &'a Blueprint,
    work: Work,
    element: f32,
    macs: f32,
    operands: [Rows; 2],
    /// What no choice of tile changes.
    fixed: f32,
    hbm_bytes: f32,
}

/// How a matrix lies in GM.
#[derive(Clone, Copy)]
struct Rows {
    along_k: bool,
    fractal: bool,
    pitch: u64,
}

impl<'a> Costs<'a> {
    pub fn new(kernel: &'a Blueprint, work: Work) -> Self {
        let size = kernel.pipeline.element.size();
        let macs = match size {
            1 => 2.0 * HALF_MACS,
            2 => HALF_MACS,
            _ => HALF_MACS / if kernel.spec.is_hf32() { 2.0 } else { 4.0 },
        };
        let mut fixed = if kernel.is_mixed() { MIXED_CYCLES } else { 0.0 };
        let mut hbm_bytes = 0.0;
        let operands = Side::BOTH.map(|side| {
            let (layout, mut pitch) = (kernel.cube_layout(side), work.pitches[side.pick(0, 1)]);
            let bytes = side.pick(work.m, work.n) as f32 * work.k as f32 * work.problems as f32 * size as f32;
            if kernel.repack(side).is_some() && work.is_misaligned(side) {
                let per_byte = 1.0 / VECTOR_RATE + straddling(pitch, LINE as f32);
                fixed += BARRIER_CYCLES / 2.0 + (bytes * per_byte / (2 * work.cores) as f32).max(bytes / HBM_RATE);
                pitch = LINE.into();
            } else {
                hbm_bytes += bytes;
            }
            Rows { along_k: layout.is_transposed() == (side == Side::B), fractal: layout.is_fractal(), pitch }
        });
        Self { kernel, work, element: size as f32, macs, operands, fixed, hbm_bytes }
    }

    /// Whether k is the contiguous axis of `a` and of `b`, so that a deeper stage has longer rows.
    pub fn rows_along_k(&self) -> [bool; 2] {
        self.operands.map(|rows| rows.along_k && !rows.fractal)
    }

    /// What the cube alone needs, on the cores that would have work.
    pub fn floor(&self, choice: &Choice) -> f32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let busy = if self.kernel.dealing() == Dealing::Pieces { f32::MAX } else { self.items(choice) };
        m as f32 * n as f32 * k as f32 * problems as f32 / self.macs / busy.min(cores as f32)
    }

    fn items(&self, Choice { tile, splits, .. }: &Choice) -> f32 {
        let Work { m, n, problems, .. } = self.work;
        m.div_ceil(tile.m()) as f32 * n.div_ceil(tile.n()) as f32 * problems as f32 * *splits as f32
    }

    pub fn cycles(&self, choice: &Choice) -> f32 {
        let Work { m, n, k, problems, cores, .. } = self.work;
        let (tile, items, cores) = (choice.tile, self.items(choice), cores as f32);
        let (rows, columns) = (tile.m().min(m) as f32, tile.n().min(n) as f32);
        let depth = match choice.splits {
            1 => k as f32,
            splits => (k.div_ceil(tile.k()).div_ceil(splits) * tile.k()).min(k) as f32,
        };
        let rounds = round_up(items / cores);
        let mut busy = items.min(cores);

        let stages = choice.depths.map(|stage| (stage as f32).min(depth));
        let loads = [self.load(0, rows, tile.m(), stages[0]), self.load(1, columns, tile.n(), stages[1])];
        let misses = self.hbm_bytes * (MISS_CYCLES / LINE as f32) / items;
        let load = (loads[0] + loads[1]) * depth + misses;
        let multiply = self.multiply(rows.max(16.0), columns.max(16.0), choice.step as f32) * depth;
        let store = self.store(rows, columns, tile.n());
        // With the unit flag, the store hides behind the steps on either side of it.
        let hidden = if self.kernel.pipeline.unit_flag { 2.0 * multiply / depth * choice.step as f32 } else { 0.0 };
        let item = load.max(multiply + (store - hidden).max(0.0));

        // Tiles on the edge are smaller, and over many rounds every core gets some.
        let filled = m as f32 * n as f32 * problems as f32 * choice.splits as f32 / (rows * columns * items);
        let mut last = 1.0;
        if self.kernel.dealing() == Dealing::Pieces {
            let pieces =
                ((cores / (items - (rounds - 1.0) * cores)) as u32 as f32).min(rows * columns / 1024.0).max(1.0);
            last = (load / pieces.sqrt()).max(multiply / pieces) / load.max(multiply);
            busy = cores;
        }
        let main = item * (last + (rounds - 1.0) * (1.0 + filled) / 2.0);
        let first_load = loads[0] * stages[0] + loads[1] * stages[1];
        let last_multiply = multiply / depth * stages[0].min(stages[1]);
        let streaming = self.hbm_bytes / HBM_RATE + last_multiply;
        self.fixed
            + busy * BLOCK_CYCLES
            + (main + first_load).max(streaming)
            + store
            + self.finish(choice, rows * columns)
    }

    /// The cycles to bring `lanes` rows of `a` or columns of `b` into L1, for each element of k.
    fn load(&self, index: usize, lanes: f32, tile_lanes: u32, stage: f32) -> f32 {
        let Rows { along_k, fractal, pitch } = self.operands[index];
        if fractal {
            return lanes * self.element / READ_RATE;
        }
        let (burst, bursts) = if along_k { (stage, lanes / stage) } else { (lanes, 1.0) };
        let next_burst = if along_k { stage as u64 } else { tile_lanes.into() } * self.element as u64;
        let bytes = burst * self.element;
        // Rows a large power of two apart crowd into few channels.
        let crowding = ((pitch & pitch.wrapping_neg()) as f32 / bytes.max(LINE as f32)).min(64.0) / 160.0;
        let cycles = (bytes.max(SECTOR) / READ_RATE + ROW_CYCLES) * (1.0 + crowding);
        bursts * (cycles + bytes * straddling(pitch | next_burst, bytes))
    }

    /// The cycles of the slower of the cube and its loads from L1, for each element of k.
    fn multiply(&self, rows: f32, columns: f32, step: f32) -> f32 {
        let (left, right) = self.kernel.c().layout().stored(rows, columns);
        let feeding = (left / L0A_RATE + right / L0B_RATE) * self.element + SHORTEST_STEP / 2.0 / step;
        (rows * columns / self.macs + STEP_GAP / step).max(feeding).max(SHORTEST_STEP / step)
    }

    fn store(&self, rows: f32, columns: f32, tile_columns: u32) -> f32 {
        let (outer, inner) = self.kernel.c().layout().stored(rows, columns);
        if self.kernel.has_vector_epilogue() {
            return outer * (inner * 4.0 / WRITE_RATE + ROW_CYCLES);
        }
        let size = self.kernel.c().element().size() as u64;
        let bytes = inner * size as f32;
        let straddles = straddling(self.work.pitches[2] | (u64::from(tile_columns) * size), bytes);
        outer * (bytes.max(SECTOR) / WRITE_RATE + ROW_CYCLES + bytes * straddles)
    }

    /// What the vector cores still have to do when the cube has finished.
    fn finish(&self, choice: &Choice, tile_elements: f32) -> f32 {
        let Work { m, n, problems, cores, .. } = self.work;
        match self.kernel.finish {
            Finish::Tiles => BARRIER_CYCLES + tile_elements * 4.0 / VECTOR_RATE / 2.0,
            Finish::Rows => {
                let staged = (m as f32 * n as f32 * problems as f32).min(2.0 * cores as f32 * tile_elements);
                BARRIER_CYCLES
                    + choice.splits as f32 * (SHORTEST_STEP + staged * 4.0 / VECTOR_RATE / (2 * cores) as f32)
            }
            Finish::Fixpipe { .. } | Finish::Atomic => 0.0,
        }
    }
}

/// The further cycles for each byte of bursts that start at multiples of `starts`, as they straddle lines.
fn straddling(starts: u64, burst_bytes: f32) -> f32 {
    let alignment = 1u32 << (starts | u64::from(LINE)).trailing_zeros();
    let per_line = match alignment {
        _ if burst_bytes <= alignment as f32 => 0.0,
        LINE => 0.0,
        256 => 1.7,
        128 => 7.8,
        32.. => 12.0,
        _ => 19.0,
    };
    per_line / LINE as f32
}

/// `f32::ceil` is a library call on x86-64's baseline.
fn round_up(value: f32) -> f32 {
    let whole = value as u64 as f32;
    if whole < value { whole + 1.0 } else { whole }
}
