//! What the rule of thumb takes an operand's loads from GM to cost.

use super::chips;
use super::quick::{Limited, round_up};
use super::requests::{LINES_A_BYTE, Requests, SECTOR, touched};
use super::rule::Rule;
use super::work::{LINE, Work};
use crate::design::{KernelDesign, Side};

/// Bytes a cycle.
pub(super) const READ_RATE: f32 = 128.0;
/// Rows further apart than this crowd no more.
const LONGEST_PERIOD: u64 = 32 << 10;
/// From here on, longer rows gain more than a third stage does.
const CROWDED_PERIOD: u64 = 4 << 10;

/// How a matrix lies in GM.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    requests: Requests,
    element: f32,
    along_k: bool,
    fractal: bool,
    pitch: u64,
    /// The pitch as a number, and the share by which rows of one line slow L2 and HBM.
    apart: f32,
    crowding: f32,
    /// What comes from HBM. A repacked operand is in L2.
    pub cold_bytes: f32,
}

/// Bringing one operand's side of a tile into L1, for each element of k.
#[derive(Clone, Copy)]
pub(super) struct Load {
    /// From L2, and what HBM adds to that.
    pub warm: f32,
    pub cold: f32,
    /// How long it holds L2.
    pub l2: f32,
    /// How long the whole operand holds HBM.
    pub streaming: f32,
}

impl Rows {
    /// Also returns the cycles that repacking the operand takes.
    #[inline]
    pub fn new(kernel: &KernelDesign, side: Side, work: &Work, rule: &Rule) -> (Self, f32) {
        let (layout, element) = (kernel.cube_layout(side), kernel.pipeline.element.format().bits as f32 / 8.0);
        let mut cold_bytes = side.pick(work.m, work.n) as f32 * work.k as f32 * work.problems as f32 * element;
        let (mut pitch, mut repacking) = (work.pitches[side.index()], 0.0);
        let requests = chips::of(kernel.spec.arch()).requests;
        if kernel.repack(side).is_some() && work.is_misaligned(side) {
            let per_byte = rule.repack + requests.splits(pitch, LINE as f32) * 2.0 * rule.split_read * LINES_A_BYTE;
            repacking = (cold_bytes * per_byte / (2 * work.cores) as f32).at_least(cold_bytes / rule.hbm_rate);
            (pitch, cold_bytes) = (pitch.next_multiple_of(LINE.into()), 0.0);
        }
        if side.pick(kernel.has_prologue, kernel.method.widening != gemm_dsl::Widening::Never) {
            cold_bytes = 0.0;
        }
        let along_k = layout.is_transposed() == (side == Side::B);
        let period = (1u32 << (pitch | LONGEST_PERIOD).trailing_zeros()) as f32;
        let (apart, crowding) = (pitch.at_most(1 << 30) as i32 as f32, period * rule.crowding * (LINES_A_BYTE / 32.0));
        (
            Self {
                requests,
                element,
                along_k,
                fractal: layout.is_fractal() && !kernel.has_ring(),
                pitch,
                apart,
                crowding,
                cold_bytes,
            },
            repacking,
        )
    }

    pub fn is_crowded(&self) -> bool {
        self.crowding > 0.0 && self.along_k && !self.fractal && self.pitch.is_multiple_of(CROWDED_PERIOD)
    }

    /// `lanes` is the rows of `a` or the columns of `b`.
    #[inline(always)]
    pub fn load(&self, rule: &Rule, lanes: f32, tile_lanes: u32, stage: f32) -> Load {
        let Self { requests, along_k, fractal, pitch, apart, crowding, cold_bytes, .. } = *self;
        let (bytes_per_k, is_cold) = (lanes * self.element, f32::from(cold_bytes > 0.0));
        let line_misses = bytes_per_k * LINES_A_BYTE * rule.line_miss;
        let (l2, streaming) = (bytes_per_k / rule.l2_rate, cold_bytes / rule.hbm_rate);
        if fractal {
            let warm = bytes_per_k * (rule.request * requests.a_byte()).at_least(1.0 / READ_RATE);
            return Load { warm, cold: is_cold * line_misses, l2, streaming };
        }
        let (burst, bursts) = if along_k { (stage, lanes / stage) } else { (lanes, 1.0) };
        let next_burst = if along_k { stage as u32 } else { tile_lanes }.wrapping_mul((2.0 * self.element) as u32) / 2;
        let bytes = burst * self.element;
        let (lines, apart) = (bytes * LINES_A_BYTE, f32::from(apart > bytes));
        let crowded = 1.0 + apart * crowding / lines.at_least(1.0);
        let starts = pitch | u64::from(next_burst);
        let splits = requests.splits(starts, bytes);
        let scattered = match rule.scattering > 0.0 {
            true => {
                apart
                    * rule.scattering
                    * (touched(starts, bytes, LINE) / lines.at_least(SECTOR as f32 * LINES_A_BYTE) - 1.0)
            }
            false => 0.0,
        };
        // Rows shorter than a line share its miss with their neighbours.
        let row_misses = lines.at_most(1.0) * (apart * rule.run_miss + splits * rule.split_miss);
        Load {
            warm: bursts
                * (bytes / READ_RATE)
                    .at_least(round_up(bytes * requests.a_byte()) * rule.request + splits * rule.split_read),
            cold: is_cold * (line_misses + bursts * row_misses),
            l2: l2 * crowded,
            streaming: streaming * (crowded + scattered),
        }
    }
}
