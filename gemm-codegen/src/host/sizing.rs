//! How many cores a launch has work for, and how it lays out its workspace.
//!
//! The workspace holds, in this order, the repacked operands, the staged accumulators, and the parts of streamed tiles.

use gemm_dsl::Split;
use gemm_dsl::internal::Finish;

use super::formula::Formula;
use crate::abi::Parameter;
use crate::blueprint::{Blueprint, Dealing, Repack, Side};
use crate::handoff::{TILE_STAGES, WAVE_SLOTS};

/// GM moves fastest from multiples of this many bytes.
const ALIGNMENT: u32 = 512;
const ACCUMULATOR_BYTES: u32 = 4;
/// A wave is at least this many tiles high, so that `b` is not read again more often than a swizzle would read it.
const WAVE_TILE_ROWS: u32 = 4;
/// What the ASWT swizzle cuts tiles down to.
const PIECE: u32 = 32;

/// The formulas number their members: the parameters, then `blocks`, then the derived values.
#[derive(Clone, Debug)]
pub(crate) struct Sizing {
    /// At least the number of cores that would have work, and 0 if there is nothing to write. It reads only parameters.
    pub work: Formula,
    /// Further members of `Params`, in the order in which they can be computed.
    pub derived: Vec<(String, Formula)>,
    pub workspace: Formula,
}

impl Sizing {
    pub fn new(kernel: &Blueprint, parameters: &[Parameter]) -> Self {
        let names = parameters.iter().map(|parameter| parameter.name.clone()).chain(["blocks".into()]).collect();
        let mut layout = Layout { kernel, names, derived: Vec::new(), end: 0.into() };
        let work = layout.work();
        kernel.repacked_sides().for_each(|side| layout.place_packed(side));
        match kernel.finish {
            Finish::Tiles => layout.place("staging", layout.member("blocks") * TILE_STAGES * layout.tile_bytes()),
            Finish::Rows => layout.place_waves(),
            Finish::Fixpipe { .. } | Finish::Atomic => {}
        }
        if kernel.has_streamed_tail() {
            layout.place("tailParts", layout.member("blocks") * 2 * layout.tile_bytes());
        }
        Self { work, derived: layout.derived, workspace: layout.end }
    }
}

struct Layout<'a> {
    kernel: &'a Blueprint,
    names: Vec<String>,
    derived: Vec<(String, Formula)>,
    end: Formula,
}

impl Layout<'_> {
    fn member(&self, name: &str) -> Formula {
        let index = self.names.iter().position(|known| known == name).expect("a member is defined before its use");
        Formula::Member(name.into(), index)
    }

    fn define(&mut self, name: &str, value: Formula) -> Formula {
        self.names.push(name.into());
        self.derived.push((name.into(), value));
        self.member(name)
    }

    fn place(&mut self, name: &str, bytes: Formula) {
        self.end = self.define(name, self.end.clone()) + bytes.round_up(ALIGNMENT);
    }

    fn fixed_or_member(&self, fixed: u32, name: &str) -> Formula {
        if self.kernel.run_time_tiles { self.member(name) } else { fixed.into() }
    }

    fn tile(&self) -> [Formula; 3] {
        let l1 = self.kernel.pipeline.l1;
        [(l1.m(), "tileM"), (l1.n(), "tileN"), (l1.k(), "tileK")].map(|(size, name)| self.fixed_or_member(size, name))
    }

    fn tile_bytes(&self) -> Formula {
        let [m, n, _] = self.tile();
        m * n * ACCUMULATOR_BYTES
    }

    fn splits(&self) -> Formula {
        if self.kernel.dealing() == Dealing::Split {
            self.fixed_or_member(self.kernel.splits(), "splits")
        } else {
            1.into()
        }
    }

    /// The rows of all problems together, counted in whole multiples of `unit` for each problem. An upper bound.
    fn row_blocks(&self, unit: Formula) -> Formula {
        let m = self.member("m");
        if !self.kernel.has_groups() {
            m.divide_up(unit)
        } else if self.kernel.stacks_rows() {
            (m.clone() / unit + self.member("count")).min(m) * self.member("count").is_nonzero()
        } else {
            m.divide_up(unit) * self.member("count")
        }
    }

    fn work(&self) -> Formula {
        let [tile_m, tile_n, tile_k] = self.tile();
        let tiles = self.row_blocks(tile_m.clone()) * self.member("n").divide_up(tile_n.clone());
        let cube = match self.kernel.dealing() {
            Dealing::Stream => tiles.clone() * self.member("k").divide_up(tile_k).max(1),
            Dealing::Pieces => self.row_blocks(tile_m.min(PIECE)) * self.member("n").divide_up(tile_n.min(PIECE)),
            _ => tiles.clone() * self.splits(),
        };
        // Every vector core can take a share of the repacking.
        let repacking =
            self.kernel.repacked_sides().map(|side| self.repacks(side) * tiles.is_nonzero() * u32::from(u16::MAX));
        repacking.fold(cube, Formula::max)
    }

    /// The stored rows and columns of one matrix of an operand.
    fn stored_extent(&self, side: Side) -> (Formula, Formula) {
        let [rows, columns] = side.pick(["m", "k"], ["k", "n"]).map(|name| self.member(name));
        self.kernel.operand(side).layout().stored(rows, columns)
    }

    /// 1 if this launch repacks the operand.
    fn repacks(&self, side: Side) -> Formula {
        let (outer, inner) = self.stored_extent(side);
        let has_elements = outer.min(inner);
        if self.kernel.repack(side) == Some(Repack::Always) {
            return has_elements.is_nonzero();
        }
        has_elements.min(self.member(&format!("ld{}", side.lower())) % self.kernel.padding()).is_nonzero()
    }

    fn place_packed(&mut self, side: Side) {
        let upper = side.upper();
        let (outer, inner) = self.stored_extent(side);
        let repacks = self.define(&format!("repack{upper}"), self.repacks(side));
        let mut elements = self.define(&format!("packedLd{upper}"), inner.round_up(self.kernel.padding())) * outer;
        if self.kernel.is_strided(self.kernel.operand(side)) {
            // A batch that shares one matrix gets one copy. Groups are copied one by one, so each needs a place.
            let distinct = match self.kernel.split() {
                Some(Split::M) => 1.into(),
                _ => self.member(&format!("{}Stride", side.lower())).is_nonzero(),
            };
            self.define(&format!("packedStride{upper}"), elements.clone() * distinct.clone());
            elements = elements * self.define(&format!("packedCount{upper}"), (self.member("count") * distinct).max(1));
        }
        self.place(&format!("packed{upper}"), repacks * elements * self.kernel.pipeline.element.size() as u32);
    }

    /// A wave has about two tiles for each core, so the workspace grows with the cores and with n, but not with m.
    fn place_waves(&mut self) {
        let ([tile_m, tile_n, _], n) = (self.tile(), self.member("n"));
        let each_has_m = self.kernel.has_groups() && !self.kernel.stacks_rows();
        let all_rows =
            self.define("allRows", self.member("m") * if each_has_m { self.member("count") } else { 1.into() });
        let tile_rows = (self.member("blocks") * 2).divide_up(n.clone().divide_up(tile_n) * self.splits());
        let rows = (tile_rows.max(WAVE_TILE_ROWS) * tile_m.clone()).min(all_rows.clone().round_up(tile_m.clone()));
        let rows = self.define("waveRows", rows);
        let (outer, inner) = self.kernel.c().layout().stored(rows, n);
        let ld = self.define("waveLd", inner.round_up(ALIGNMENT / ACCUMULATOR_BYTES));
        let part = self.define("partSize", outer * ld);
        let wave = self.define("waveSize", part * self.splits());
        // Rows that do not fit one wave may take any number, since slices end on a tile's edge. Going by the lowest
        // wave lets a workspace serve fewer blocks too.
        let slots = (all_rows.divide_up(tile_m * WAVE_TILE_ROWS) / 2).is_nonzero() * (WAVE_SLOTS - 1) + 1;
        self.place("staging", wave * slots * ACCUMULATOR_BYTES);
    }
}
