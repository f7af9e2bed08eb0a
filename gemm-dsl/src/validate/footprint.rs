//! What a cube pipeline takes of each on-chip memory. The validator and the generator's allocator both ask here.

use super::elements::accumulator;
use super::scales::MX_BLOCK;
use crate::arch::Capacities;
use crate::const_util::{max, min};
use crate::{ElementType, Tile};

/// MX scales are fetched for about this much of k at a time, since one stage of `a` has only a few in each row.
pub const MX_SPAN: u32 = 2048;
/// The most elements, and the most rows, of a tile whose groups vector cores scale in UB.
pub(super) const MOST_SCALED_ON_CHIP: u32 = 128 * 256;
const TALLEST_SCALED_ON_CHIP: u32 = 256;
pub(super) const WIDEST_IN_GROUPS: u32 = 1024;

/// How one operand passes through L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feed {
    pub stages: u32,
    /// How much of k one stage holds.
    pub depth: u32,
}

/// Every setting that sizes a buffer on the cube core, with defaults filled in.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    pub capacities: Capacities,
    /// What the cube multiplies.
    pub element: ElementType,
    pub l1: Tile,
    pub l0: Tile,
    /// What each dimension of a tile must be a multiple of.
    pub unit: Tile,
    /// What the m and n of each product are rounded up to.
    pub padded_to: [u32; 2],
    pub a: Feed,
    pub b: Feed,
    pub l0_stages: u32,
    pub l0c_stages: u32,
    pub unit_flag: bool,
    /// A column-major `c` is computed as its transpose, with `b` in L0A and `a` in L0B.
    pub swapped: bool,
    /// Whether vector cores write the stages of `b`.
    pub pushed: bool,
    /// Both operands' MX scales travel with the stages of `a`.
    pub is_mx: bool,
    /// See [`Method::scales_on_chip`](super::Method::scales_on_chip).
    pub scales_on_chip: bool,
    /// Either kind of bias travels with each stage of one operand.
    pub table_bias: bool,
    pub row_bias: bool,
    /// Whether L1 holds a tile's scales for Fixpipe.
    pub scales: bool,
}

/// The bytes of one stage of each buffer.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub l1_a: u64,
    pub l1_b: u64,
    pub l0_a: u64,
    pub l0_b: u64,
    pub l0c: u64,
}

/// A memory that a pipeline overflows.
pub(super) struct Overflow {
    pub buffer: &'static str,
    pub stages: u32,
    pub needed: u64,
    pub available: u64,
}

const fn bytes(rows: u32, columns: u32, element: ElementType) -> u64 {
    element.format().bytes(rows as u64 * columns as u64)
}

impl Pipeline {
    pub const fn footprint(&self) -> Footprint {
        let (l1, l0, element) = (self.l1, self.l0, self.element);
        // Each L0 tile has a whole region of L0C, also where the L1 tile ends inside it.
        let (rows, columns) = (covering(l1.m, l0.m), covering(l1.n, l0.n));
        Footprint {
            l1_a: bytes(l1.m, self.a.depth, element),
            l1_b: bytes(l1.n, self.b.depth, element),
            l0_a: bytes(l0.m, l0.k, element),
            l0_b: bytes(l0.n, l0.k, element),
            l0c: bytes(rows, columns, accumulator(element)),
        }
    }

    /// The same pipeline with another L1 tile, and the L0 tile that follows from it.
    pub const fn retiled(&self, l1: Tile) -> Self {
        let (a, b) = (Feed { depth: l1.k, ..self.a }, Feed { depth: l1.k, ..self.b });
        Self { l1, l0: self.l0_for(l1), a, b, ..*self }
    }

    /// Whether a kernel with run-time tiles can be launched with these.
    pub const fn suits_run_time_tiles(&self) -> bool {
        let table_bytes = bytes(self.right_lanes(), 1, accumulator(self.element));
        self.is_aligned(self.l1)
            && self.l0.m == self.l1.m
            && self.l0.n == self.l1.n
            && (!self.table_bias || table_bytes <= self.capacities.bias_table)
            && self.suits_scaling()
            && self.l1_overflow().is_none()
            && self.l0c_overflow().is_none()
    }

    pub(super) const fn is_aligned(&self, tile: Tile) -> bool {
        const fn whole(size: u32, unit: u32) -> bool {
            size > 0 && size.is_multiple_of(unit)
        }
        whole(tile.m, self.unit.m) && whole(tile.n, self.unit.n) && whole(tile.k, self.unit.k)
    }

    /// The largest L0 tile within `limit` that fits, with k a power of two unless all of `limit.k` fits.
    pub(super) const fn l0_for(&self, limit: Tile) -> Tile {
        let elements = self.element.format().elements_in(self.capacities.l0 / max(self.l0_stages, 1) as u64) as u32;
        let mut tile = limit;
        while tile.m > max(elements / self.unit.k, self.unit.m) {
            tile.m = halved(tile.m, self.unit.m);
        }
        while tile.n > max(elements / self.unit.k, self.unit.n) {
            tile.n = halved(tile.n, self.unit.n);
        }
        let deepest = min(elements / max(max(tile.m, tile.n), 1), self.capacities.max_mmad);
        if tile.k > deepest {
            tile.k = 1 << max(deepest, self.unit.k).ilog2();
        }
        tile
    }

    pub(super) const fn l1_bytes(&self) -> u64 {
        let footprint = self.footprint();
        let (fixed, per_lane) =
            self.l1_beside_operands(if self.bias_is_with_a() { self.a.stages } else { self.b.stages });
        let a = footprint.l1_a.saturating_mul(self.a.stages as u64);
        let b = footprint.l1_b.saturating_mul(self.b.stages as u64);
        let scales = self.mx_bytes(self.l1.m.saturating_add(self.l1.n), self.a);
        a.saturating_add(b).saturating_add(scales).saturating_add(fixed + per_lane * self.right_lanes() as u64)
    }

    /// That is the operand that is bound for L0B, if the cube core loads it.
    pub const fn bias_is_with_a(&self) -> bool {
        self.swapped || self.pushed
    }

    /// What the MX scales of so many lanes take of L1.
    pub const fn mx_bytes(&self, lanes: u32, a: Feed) -> u64 {
        if !self.is_mx {
            return 0;
        }
        (lanes as u64 * (max(MX_SPAN, a.depth) / MX_BLOCK) as u64).saturating_mul(a.stages as u64)
    }

    /// The most rows of a tile.
    pub const fn tallest(&self) -> u32 {
        if self.scales_on_chip { TALLEST_SCALED_ON_CHIP } else { u32::MAX }
    }

    /// The same of its columns.
    pub const fn widest(&self) -> u32 {
        if self.scales_on_chip { WIDEST_IN_GROUPS } else { u32::MAX }
    }

    /// Whether UB has room for the sums of its groups.
    pub(super) const fn suits_scaling(&self) -> bool {
        let (l1, l0) = (self.l1, self.l0);
        let fits =
            l1.m <= self.tallest() && l1.n <= self.widest() && l1.m as u64 * l1.n as u64 <= MOST_SCALED_ON_CHIP as u64;
        !self.scales_on_chip || (fits && l0.m == l1.m && l0.n == l1.n)
    }

    /// The bytes of L1 for a bias and for scales: a fixed number, and more for each lane of the operand that is bound for
    /// L0B, which has so many stages.
    pub const fn l1_beside_operands(&self, stages: u32) -> (u64, u64) {
        let stages = min(stages, self.capacities.event_ids) as u64;
        let row = if self.row_bias { stages * bytes(self.unit.k, 1, self.element) } else { 0 };
        let scale = if self.scales { bytes(1, 1, ElementType::I64) } else { 0 };
        (if self.table_bias { stages * self.capacities.bias_table } else { 0 }, row + scale)
    }

    const fn right_lanes(&self) -> u32 {
        if self.swapped { self.l1.m } else { self.l1.n }
    }

    pub(super) const fn l1_overflow(&self) -> Option<Overflow> {
        overflow("the L1 tile", max(self.a.stages, self.b.stages), self.l1_bytes(), self.capacities.l1)
    }

    pub(super) const fn l0_overflow(&self) -> Option<Overflow> {
        let Footprint { l0_a, l0_b, .. } = self.footprint();
        let (buffer, stage) = match (l0_a > l0_b, self.swapped) {
            (true, false) => ("the L0 tile in L0A", l0_a),
            (true, true) => ("the L0 tile in L0B", l0_a),
            (false, false) => ("the L0 tile in L0B", l0_b),
            (false, true) => ("the L0 tile in L0A", l0_b),
        };
        overflow(buffer, self.l0_stages, stage.saturating_mul(self.l0_stages as u64), self.capacities.l0)
    }

    pub(super) const fn l0c_overflow(&self) -> Option<Overflow> {
        let needed = self.footprint().l0c.saturating_mul(self.l0c_stages as u64);
        overflow("the accumulator in L0C", self.l0c_stages, needed, self.capacities.l0c)
    }

    /// A tile no larger than `tile` that fits as the L1 tile, with the L0 tile derived from it.
    pub const fn shrunk(&self, mut tile: Tile) -> Tile {
        loop {
            let trial = self.retiled(tile);
            let too_wide = trial.l0c_overflow().is_some() || !trial.suits_scaling();
            if !too_wide && trial.l1_overflow().is_none() {
                return tile;
            }
            if !too_wide && tile.k > self.unit.k {
                tile.k = halved(tile.k, self.unit.k);
            } else if (tile.m >= tile.n || tile.m > self.tallest()) && tile.m > self.unit.m {
                tile.m = halved(tile.m, self.unit.m);
            } else if tile.n > self.unit.n {
                tile.n = halved(tile.n, self.unit.n);
            } else {
                return tile;
            }
        }
    }
}

const fn overflow(buffer: &'static str, stages: u32, needed: u64, available: u64) -> Option<Overflow> {
    if needed > available { Some(Overflow { buffer, stages, needed, available }) } else { None }
}

const fn halved(size: u32, unit: u32) -> u32 {
    (size / 2).div_ceil(unit) * unit
}

const fn covering(size: u32, part: u32) -> u32 {
    size.div_ceil(max(part, 1)).saturating_mul(part)
}
