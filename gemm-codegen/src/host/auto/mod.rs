//! The auto policy: a few kernels with run-time tiles, and the rule that picks one for each launch.
//!
//! A launch ranks a short list of tiles by [`cost::Costs`]. The tuner starts from the long list.

mod chips;
mod cost;
mod memo;
mod methods;
mod quick;
mod recipes;
mod requests;
mod rows;
mod rule;
mod tiles;
mod work;

use std::ops::Range;

use gemm_dsl::internal::{Saturating, Settings, Value};
use gemm_dsl::{KernelSpec, Operand, PolicyKind, TileOrder, Widening};

use self::memo::Key;
pub(crate) use self::memo::Memo;
use self::recipes::Recipe;
pub use self::rule::Rule;
use self::tiles::Variant;
use self::work::{LINE, Work};
use super::plan::{Choice, Request};
use super::{ShapeError, Sizes, measure};
use crate::design::{KernelDesign, Scheduler, Side};
use crate::source::{Source, Unit};

/// Widening all weights at once takes as much workspace as they then fill, and the policy asks for no more than this.
const MOST_WIDENED_BYTES: u64 = 2 << 30;

/// The plain kernel comes first. A variant that the signature rules out is left out.
pub(crate) fn auto_variants(name: &str, spec: &KernelSpec) -> Vec<KernelDesign> {
    let method = spec.design().expect("it has been validated").method;
    let preload = spec.with_policy(PolicyKind::Preload);
    let figures = chips::of(spec.arch());
    let shuffled = preload.with_shuffle_k(figures.shuffles && !spec.resolved().batch_invariant());
    let is_direct = method.widening == Widening::Never && !method.leaves_parts();
    let plain = if method.group.is_some() || method.widening == Widening::Ring { preload } else { shuffled };
    // Holding an operand makes up for the smaller tile that a second accumulator leaves.
    let holding = |operand| preload.with_resident(operand).with_l0c_stages(2);
    let mut kernels = Vec::new();
    let mut add = |suffix: &str, variant: &KernelSpec, is_worth_having: bool| {
        kernels.extend(
            is_worth_having.then(|| KernelDesign::new(format!("{name}{suffix}"), *variant, true).ok()).flatten(),
        )
    };
    let (may_cut, is_once) = (spec.settings().swizzle.is_none(), method.widening == Widening::Once);
    add("", &plain, true);
    add("_pieces", &plain.with_swizzle(TileOrder::ASWT), may_cut && (is_direct || is_once));
    add("_holding_a", &holding(Operand::A), figures.holds && method.widening != Widening::Ring);
    add("_holding_b", &holding(Operand::B), figures.holds && is_direct);
    add("_split", &plain.with_split_k(2), true);
    add("_streamed", &plain.with_stream_k(true), is_direct || is_once);
    // Without the unit flag, only a second accumulator lets the cube go on during a store.
    add("_paired", &plain.with_l0c_stages(2), is_direct && (!figures.pads || !plain.resolved().unit_flag()));
    add(
        "_padded",
        &plain.with_padding(method.element.format().elements_in(LINE.into()) as u32),
        is_direct && figures.pads,
    );
    add("_ring", &preload.with_widen(Widening::Ring), method.leaves_parts());
    let once = shuffled.with_widen(Widening::Once);
    add("_once", &once, !is_direct && !is_once);
    add("_once_pieces", &once.with_swizzle(TileOrder::ASWT), may_cut && !is_direct && !is_once);
    kernels.retain(|kernel| kernel.resident().is_none() || kernel.scheduler == Scheduler::Contiguous);
    kernels
}

/// `cores` is the number of blocks to plan for. A mixed kernel cannot have more than the device's `physical_cores`.
pub(super) fn choose(
    source: &Source,
    span: Range<usize>,
    size: &Sizes<Saturating>,
    values: &[Value<'_>],
    cores: u32,
    physical_cores: u32,
) -> Choice {
    let (first_unit, units) = (span.start, &source.units()[span]);
    let work = Work::new(&units[0].design, size, values, cores);
    source
        .choices
        .recall_or(Key { work, physical_cores, first_unit }, || Weighing { units, work, physical_cores }.likeliest())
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

/// An auto kernel that faces one launch.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Weighing<'a> {
    units: &'a [Unit],
    work: Work,
    physical_cores: u32,
}

#[doc(hidden)]
impl Weighing<'_> {
    fn likeliest(&self) -> Choice {
        let mut best = (f32::INFINITY, None);
        for (variant, recipes) in self.listed() {
            if variant.costs.least() < best.0 {
                variant.short_list(recipes, |choice| {
                    let cycles = variant.costs.cycles(&choice);
                    if cycles < best.0 {
                        best = (cycles, Some(choice));
                    }
                });
            }
        }
        best.1.unwrap_or_else(|| Choice::fixed(&self.units[0].design.pipeline, 1))
    }

    /// The choices that a launch weighs.
    pub fn short_list(&self) -> Vec<Choice> {
        let mut list = Vec::new();
        self.listed().for_each(|(variant, recipes)| variant.short_list(recipes, |choice| list.push(choice)));
        list
    }

    /// Every sensible choice, the likeliest first.
    pub fn long_list(&self) -> Vec<Candidate> {
        let mut list = Vec::new();
        for (index, kernel) in self.kernels() {
            let variant = Variant::new(index, kernel, self.work.seen_by(kernel));
            let costs = &variant.costs;
            variant.long_list(|choice| {
                list.push(Candidate { choice, cycles: costs.cycles(&choice), least_cycles: costs.floor(&choice) });
            });
        }
        list.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        list
    }

    /// What a choice takes by these constants.
    pub fn cycles(&self, choice: &Choice, rule: &Rule) -> f32 {
        cost::Costs::new(&self.units[choice.unit].design, self.work.seen_by(&self.units[choice.unit].design), rule)
            .cycles(choice)
    }

    /// Those that could be the best for this work.
    fn kernels(&self) -> impl Iterator<Item = (usize, &KernelDesign)> {
        let could_pay = |(index, kernel): &(usize, &KernelDesign)| {
            let pads = kernel.spec.settings().padding.is_some();
            let widened = u64::from(self.work.weights) * u64::from(self.work.n);
            // Windows of rows would fetch widened weights again and again, unless L2 holds them.
            let l2_bytes = chips::of(kernel.spec.arch()).rule.l2_bytes as u64;
            let most = if kernel.scheduler == Scheduler::Aswt { l2_bytes } else { MOST_WIDENED_BYTES };
            let is_modest = kernel.method.widening != Widening::Once
                || kernel.pipeline.element.format().bytes(widened.saturating_mul(self.work.k.into())) <= most;
            *index == 0
                || (is_modest
                    && (self.work.cores <= self.physical_cores || !kernel.is_mixed())
                    && (!pads || Side::BOTH.into_iter().any(|side| self.work.is_misaligned(side))))
        };
        self.units.iter().map(|unit| &unit.design).enumerate().filter(could_pay)
    }

    fn listed(&self) -> impl Iterator<Item = (Variant<'_>, &'static [Recipe])> {
        self.kernels().filter_map(|(index, kernel)| {
            let work = self.work.seen_by(kernel);
            let recipes = recipes::of(kernel, &work);
            (!recipes.is_empty()).then(|| (Variant::new(index, kernel, work), recipes))
        })
    }
}

#[doc(hidden)]
impl Source {
    /// Every sensible choice of an auto kernel, the likeliest first.
    pub fn candidates(&self, values: &[Value<'_>], request: Request) -> Result<Vec<Candidate>, ShapeError> {
        Ok(self.weighing(values, request)?.long_list())
    }

    pub fn weighing(&self, values: &[Value<'_>], request: Request) -> Result<Weighing<'_>, ShapeError> {
        let (kernel, cores) = (&self.units()[0].design, request.checked_cores()?.wanted.0 as u32);
        let work = Work::new(kernel, &measure::sizes(kernel, values)?, values, cores);
        Ok(Weighing { units: self.units(), work, physical_cores: request.cores })
    }

    /// The kernel that has `choice` compiled in.
    pub fn frozen(&self, choice: Choice) -> KernelSpec {
        let kernel = &self.units()[choice.unit].design;
        let spec = &kernel.spec;
        let [a_depth, b_depth] = Side::BOTH.map(|side| {
            let depth = choice.depths[side.pick(0, 1)];
            (depth > choice.tile.k() && kernel.resident() != Some(side)).then_some(depth)
        });
        let [a_stages, b_stages] = choice.stages.map(|stages| (stages > 2).then_some(stages));
        let split_k = (choice.splits > 1).then_some(choice.splits);
        spec.with_settings(Settings {
            l1: Some(choice.tile),
            a_depth,
            b_depth,
            a_stages,
            b_stages,
            split_k,
            ..*spec.settings()
        })
    }
}
