//! The auto policy: a few kernels with run-time tiles, and the rule that picks one for each launch.
//!
//! A launch ranks a short list of tiles by [`Costs`]. The tuner starts from the long list.

use gemm_dsl::internal::{Settings, Value};
use gemm_dsl::{KernelSpec, PolicyKind, Tile, TileOrder};

use super::ShapeError;
use super::cost::{Costs, LINE, Work};
use super::plan::{Choice, Request};
use super::shapes::{self, Size};
use crate::blueprint::{Blueprint, Dealing, Side};
use crate::source::{Source, Unit};

const MAX_SPLITS: u32 = 64;
/// No tile is wider than this, so that its stages keep rows of a useful length.
const WIDEST: u32 = 512;
/// Rows longer than this many lines move no faster.
const MOST_LINES: u32 = 4;

/// The plain kernel comes first. A variant that the signature rules out is left out.
pub(crate) fn auto_variants(name: &str, spec: &KernelSpec) -> Vec<Blueprint> {
    let plain = spec.with_policy(PolicyKind::Preload).with_shuffle_k(true);
    let element = spec.arguments()[0].element().size() as u32;
    let variants = [
        ("", Some(plain)),
        ("_pieces", spec.settings().swizzle.is_none().then(|| plain.with_swizzle(TileOrder::ASWT))),
        ("_split", Some(plain.with_split_k(2))),
        ("_padded", Some(plain.with_padding(LINE / element))),
    ];
    let blueprint = |(suffix, variant): (_, Option<_>)| Blueprint::new(format!("{name}{suffix}"), variant?, true).ok();
    variants.into_iter().filter_map(blueprint).collect()
}

/// `cores` is the number of blocks to plan for. A mixed kernel cannot have more than the device's `physical_cores`.
pub(super) fn choose(units: &[Unit], size: &Size, values: &[Value<'_>], cores: u32, physical_cores: u32) -> Choice {
    let work = Work::new(&units[0].blueprint, size, values, cores);
    let mut best = (f32::INFINITY, Choice::fixed(&units[0].blueprint.pipeline, 1));
    for variant in variants(units, work, physical_cores) {
        variant.short_list(|choice| {
            let cycles = variant.costs.cycles(&choice);
            if cycles < best.0 {
                best = (cycles, choice);
            }
        });
    }
    best.1
}

/// One way for the auto policy to run a launch.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub choice: Choice,
    /// By a rule of thumb.
    pub cycles: f32,
    /// What the cube alone needs.
    pub least_cycles: f32,
}

#[doc(hidden)]
impl Source {
    /// Every sensible choice of an auto kernel, the likeliest first.
    pub fn candidates(&self, values: &[Value<'_>], request: Request) -> Result<Vec<Candidate>, ShapeError> {
        let kernel = &self.units()[0].blueprint;
        let work = Work::new(kernel, &shapes::check(kernel, values)?, values, request.checked_blocks()?);
        let mut list = Vec::new();
        for variant in variants(self.units(), work, request.cores) {
            let costs = &variant.costs;
            variant.long_list(|choice| {
                list.push(Candidate { choice, cycles: costs.cycles(&choice), least_cycles: costs.floor(&choice) });
            });
        }
        list.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        Ok(list)
    }

    /// The kernel that has `choice` compiled in.
    pub fn frozen(&self, choice: Choice) -> KernelSpec {
        let spec = self.units()[choice.unit].blueprint.spec;
        let [a_depth, b_depth] = choice.depths.map(|depth| (depth > choice.tile.k()).then_some(depth));
        let split_k = (choice.splits > 1).then_some(choice.splits);
        spec.with_settings(Settings { l1: Some(choice.tile), a_depth, b_depth, split_k, ..*spec.settings() })
    }
}

/// The kernels that could be the best for this work.
fn variants(units: &[Unit], work: Work, physical_cores: u32) -> impl Iterator<Item = Variant<'_>> {
    let could_pay = move |(index, unit): &(usize, &Unit)| {
        let kernel = &unit.blueprint;
        let pads = kernel.spec.settings().padding.is_some();
        *index == 0
            || ((!unit.is_mixed() || work.cores <= physical_cores)
                && (!pads || Side::BOTH.into_iter().any(|side| work.is_misaligned(side))))
    };
    units.iter().enumerate().filter(could_pay).map(move |(index, unit)| Variant {
        index,
        kernel: &unit.blueprint,
        costs: Costs::new(&unit.blueprint, work),
        work,
    })
}

struct Variant<'a> {
    index: usize,
    kernel: &'a Blueprint,
    costs: Costs<'a>,
    work: Work,
}

impl Variant<'_> {
    fn short_list(&self, mut offer: impl FnMut(Choice)) {
        let Work { m, n, problems, cores, .. } = self.work;
        let unit = self.kernel.pipeline.unit;
        let mut last_rows = 0;
        for most_rows in [256, 128, 64, 32] {
            let rows = self.rows_within(most_rows);
            if std::mem::replace(&mut last_rows, rows) == rows {
                continue;
            }
            let widest = self.widest(rows);
            let lanes = m.div_ceil(rows).saturating_mul(problems);
            let tiles = lanes.saturating_mul(n.div_ceil(widest));
            let whole_lines = (1 << widest.ilog2()).min(n.next_multiple_of(unit.n()));
            if self.kernel.dealing() == Dealing::Split {
                let splits = cores / lanes.saturating_mul(n.div_ceil(whole_lines));
                self.choice(rows, whole_lines, splits).into_iter().for_each(&mut offer);
            } else {
                // The narrowest tile that takes no more rounds.
                let across = (tiles.div_ceil(cores).saturating_mul(cores) / lanes).max(1);
                let filling = n.div_ceil(across).next_multiple_of(unit.n()).min(widest);
                self.choice(rows, whole_lines, 1).into_iter().for_each(&mut offer);
                if filling != whole_lines && self.kernel.dealing() != Dealing::Pieces {
                    self.choice(rows, filling, 1).into_iter().for_each(&mut offer);
                }
            }
            // Lower tiles only help to give every core one.
            if most_rows <= 128 && tiles >= cores {
                break;
            }
        }
    }

    fn long_list(&self, mut offer: impl FnMut(Choice)) {
        let Work { m, n, problems, cores, .. } = self.work;
        let unit = self.kernel.pipeline.unit;
        // Any other size cuts the length into as many tiles as a smaller one does, and aligns them no better.
        let sizes = |length: u32, unit: u32, most: u32| {
            let useful = move |size: &u32| *size == evened(length, *size, unit) || (size % 64 == 0 && *size < length);
            (unit..=most).step_by(unit as usize).filter(useful)
        };
        for rows in sizes(if self.work.uneven_rows { m.saturating_mul(problems) } else { m }, unit.m(), WIDEST) {
            for columns in sizes(n, unit.n(), self.widest(rows)) {
                let tiles = m.div_ceil(rows).saturating_mul(problems).saturating_mul(n.div_ceil(columns));
                if self.kernel.dealing() != Dealing::Split {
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

    fn widest(&self, rows: u32) -> u32 {
        let pipeline = &self.kernel.pipeline;
        let most = if pipeline.bias && !pipeline.swapped { pipeline.capacities.bias_table as u32 / 4 } else { WIDEST };
        (pipeline.capacities.l0c as u32 / 4 / rows).min(most) & !(pipeline.unit.n() - 1)
    }

    /// Fills L1 with rows of whole lines where it can. `None` if the tile does not fit, or k is too short to split.
    fn choice(&self, rows: u32, columns: u32, splits: u32) -> Option<Choice> {
        let pipeline = &self.kernel.pipeline;
        let line = LINE / pipeline.element.size() as u32;
        let splits = splits.min(MAX_SPLITS).min(self.work.k / line).max(1);
        if splits == 1 && self.kernel.dealing() == Dealing::Split {
            return None;
        }
        // The lines that one stage of both operands can hold.
        let room = (pipeline.capacities.l1 / 2 - pipeline.footprint().l1_bias) as u32 / LINE;
        // A stage that holds much of k would leave nothing to overlap with.
        let useful = (self.work.k / splits / line / 4).clamp(1, MOST_LINES);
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
        let tiled = pipeline.retiled(Tile::new(rows, columns, depth));
        tiled.suits_run_time_tiles().then_some(Choice { unit: self.index, depths, ..Choice::fixed(&tiled, splits) })
    }
}

/// The least multiple of `unit` that cuts `length` into as few tiles as `most` does.
fn evened(length: u32, most: u32, unit: u32) -> u32 {
    length.div_ceil(length.div_ceil(most)).next_multiple_of(unit)
}
