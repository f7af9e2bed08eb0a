//! What the rule of thumb takes an operand's loads from GM to cost.

use super::arithmetic::{Arithmetic, Count, Real, Truth};
use super::chips;
use super::requests::{LINES_A_BYTE, Requests, SECTOR, touched};
use super::rule::Rule;
use super::work::{LINE, Work};
use crate::design::{KernelDesign, Side};

/// Bytes a cycle.
pub(super) const READ_RATE: f32 = 128.0;
/// Rows further apart than this crowd no more.
const LONGEST_PERIOD: u32 = 32 << 10;
/// From here on, longer rows gain more than a third stage does.
const CROWDED_PERIOD: u32 = 4 << 10;

/// How a matrix lies in GM.
#[derive(Clone, Copy)]
pub(super) struct Rows<A: Arithmetic> {
    requests: Requests,
    element: f32,
    along_k: bool,
    fractal: bool,
    /// The low bits of the pitch.
    starts: Count<A>,
    /// The pitch as a number, and the share by which rows of one line slow L2 and HBM.
    apart: Real<A>,
    crowding: Real<A>,
    /// What comes from HBM. A repacked operand is in L2.
    pub cold_bytes: Real<A>,
}

/// Bringing one operand's side of a tile into L1, for each element of k.
#[derive(Clone, Copy)]
pub(super) struct Load<A: Arithmetic> {
    /// From L2, and what HBM adds to that.
    pub warm: Real<A>,
    pub cold: Real<A>,
    /// How long it holds L2.
    pub l2: Real<A>,
    /// How long the whole operand holds HBM.
    pub streaming: Real<A>,
}

impl<A: Arithmetic> Load<A> {
    /// Of an operand that is in L1 already.
    pub fn spared(self) -> Self {
        let none = 0.0.into();
        Self { warm: none, cold: none, l2: none, ..self }
    }
}

impl<A: Arithmetic> Rows<A> {
    /// Also returns the cycles that repacking the operand takes.
    #[inline]
    pub fn new(kernel: &KernelDesign, side: Side, work: &Work<A>, rule: &Rule) -> (Self, Real<A>) {
        let (layout, element) = (kernel.cube_layout(side), kernel.pipeline.element.format().bits as f32 / 8.0);
        let bytes = side.pick(work.m, work.n).real() * work.k.real() * work.problems.real() * element;
        let (pitch, line) = (work.pitches[side.index()], u64::from(LINE));
        let requests = chips::of(kernel.spec.arch()).requests;
        let repacks = work.is_misaligned(side) & kernel.repack(side).is_some();
        let repacking = || {
            let splits = requests.splits(pitch.low_half(), (LINE as f32).into());
            let per_byte = rule.repack + splits * 2.0 * rule.split_read * LINES_A_BYTE;
            (bytes * per_byte / (2 * work.cores).real()).at_least(bytes / rule.hbm_rate)
        };
        let repacking = repacks.branch(repacking, || 0.0.into());
        let pitch = repacks.select(pitch.div_ceil(line) * line, pitch);
        let is_prepared = side.pick(kernel.has_prologue, kernel.method.widening != gemm_dsl::Widening::Never);
        let period = (pitch.low_half() | LONGEST_PERIOD).lowest_bit().real();
        let rows = Self {
            requests,
            element,
            along_k: layout.is_transposed() == (side == Side::B),
            fractal: layout.is_fractal() && !kernel.has_ring(),
            starts: pitch.low_half(),
            apart: pitch.at_most(1 << 30).low_half().real(),
            crowding: period * rule.crowding * (LINES_A_BYTE / 32.0),
            cold_bytes: (repacks | is_prepared).select(0.0, bytes),
        };
        (rows, repacking)
    }

    pub fn is_crowded(&self) -> Truth<A> {
        self.crowding.is_above(0.0) & (self.starts % CROWDED_PERIOD).equals(0) & (self.along_k && !self.fractal)
    }

    /// `lanes` is the rows of `a` or the columns of `b`.
    #[inline(always)]
    pub fn load(&self, rule: &Rule, lanes: Real<A>, tile_lanes: Count<A>, stage: Real<A>) -> Load<A> {
        let Self { requests, along_k, fractal, starts, apart, crowding, cold_bytes, .. } = *self;
        let (bytes_per_k, is_cold) = (lanes * self.element, cold_bytes.is_above(0.0).real());
        let line_misses = bytes_per_k * LINES_A_BYTE * rule.line_miss;
        let (l2, streaming) = (bytes_per_k / rule.l2_rate, cold_bytes / rule.hbm_rate);
        if fractal {
            let warm = bytes_per_k * (rule.request * requests.a_byte()).max(1.0 / READ_RATE);
            return Load { warm, cold: is_cold * line_misses, l2, streaming };
        }
        let (burst, bursts) = if along_k { (stage, lanes / stage) } else { (lanes, 1.0.into()) };
        let next_burst = if along_k { stage.count() } else { tile_lanes }.wrapping_mul((2.0 * self.element) as u32) / 2;
        let bytes = burst * self.element;
        let (lines, apart) = (bytes * LINES_A_BYTE, apart.is_above(bytes).real());
        let crowded = 1.0 + apart * crowding / lines.at_least(1.0);
        let starts = starts | next_burst;
        let splits = requests.splits(starts, bytes);
        let scattered = match rule.scattering > 0.0 {
            true => {
                apart
                    * rule.scattering
                    * (touched(starts, bytes, LINE) / lines.at_least(SECTOR as f32 * LINES_A_BYTE) - 1.0)
            }
            false => 0.0.into(),
        };
        // Rows shorter than a line share its miss with their neighbours.
        let row_misses = lines.at_most(1.0) * (apart * rule.run_miss + splits * rule.split_miss);
        Load {
            warm: bursts
                * (bytes / READ_RATE)
                    .at_least((bytes * requests.a_byte()).round_up() * rule.request + splits * rule.split_read),
            cold: is_cold * (line_misses + bursts * row_misses),
            l2: l2 * crowded,
            streaming: streaming * (crowded + scattered),
        }
    }
}
