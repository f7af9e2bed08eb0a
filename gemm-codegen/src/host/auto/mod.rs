//! The auto policy: a few kernels with run-time tiles, and the rule that picks one for each launch.
//!
//! A launch ranks a short list of tiles by [`cost::Costs`]. The tuner starts from the long list.
//!
//! Whatever depends on a launch is written for any [`Arithmetic`] and [`Flow`], so that `export` can print the search.

mod arithmetic;
mod chips;
mod cost;
mod flow;
mod memo;
mod methods;
mod recipes;
mod requests;
mod rows;
mod rule;
mod search;
mod tiles;
mod work;

use std::ops::Range;

use gemm_dsl::internal::{Saturating, Settings, Shape, Value};
use gemm_dsl::{KernelSpec, Operand, PolicyKind, TileOrder, Widening};

use self::arithmetic::Numbers;
pub(crate) use self::arithmetic::{Arithmetic, Count, Quantity, Scalar, Truth};
use self::flow::Now;
pub(crate) use self::flow::{Flow, Offer};
use self::memo::Key;
pub(crate) use self::memo::{Memo, REMEMBERED_CHOICES};
pub use self::rule::Rule;
pub(crate) use self::search::Search;
use self::tiles::Variant;
pub(crate) use self::work::Given;
use self::work::LINE;
use super::plan::{Choice, Request};
use super::{ShapeError, Sizes, Tiling, measure};
use crate::design::{KernelDesign, Scheduler, Side};
use crate::source::Source;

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
    sizes: &Sizes<Saturating>,
    values: &[Value<'_>],
    cores: u32,
    physical_cores: u32,
) -> Choice {
    let given = given(sizes, values, cores, physical_cores);
    source.choices.recall_or(Key { given, first_unit: span.start }, || {
        let best = Search::new(&source.units()[span], &given).likeliest(&mut Now);
        choice(best.unit.0 as usize, best.tiling)
    })
}

fn given(sizes: &Sizes<Saturating>, values: &[Value<'_>], cores: u32, physical_cores: u32) -> Given<Numbers> {
    let leading = |index: usize| match values[index].shape {
        Shape::Matrices(extent) | Shape::List(&[extent, ..]) => extent.leading.into(),
        _ => 0.into(),
    };
    Given {
        sizes: [sizes.m, sizes.n, sizes.k, sizes.count].map(|size| size.0.into()),
        leading: [0, 1, 2].map(leading),
        cores: cores.into(),
        physical_cores: physical_cores.into(),
    }
}

fn choice(unit: usize, tiling: Tiling<Count<Numbers>>) -> Choice {
    Choice { unit, tiling: tiling.map(|size| size.0) }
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
pub struct Weighing<'a>(Search<'a, Numbers>);

#[doc(hidden)]
impl Weighing<'_> {
    /// The choices that a launch weighs.
    pub fn short_list(&self) -> Vec<Choice> {
        let mut list = Vec::new();
        self.0.each_listed(&mut Now, |now, index, variant, recipes| {
            variant.short_list(now, recipes, |_, tiling| list.push(choice(index, tiling)));
        });
        list
    }

    /// Every sensible choice, the likeliest first.
    pub fn long_list(&self) -> Vec<Candidate> {
        let mut list = Vec::new();
        for (index, unit) in self.0.units.iter().enumerate().filter(|&(index, _)| self.0.could_pay(index).0) {
            let variant = Variant::new(&unit.design, self.0.work.seen_by(&unit.design));
            variant.long_list(|tiling| {
                let (cycles, least_cycles) = (variant.costs.cycles(&tiling).0, variant.costs.floor(&tiling).0);
                list.push(Candidate { choice: choice(index, tiling), cycles, least_cycles });
            });
        }
        list.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        list
    }

    /// What a choice takes by these constants.
    pub fn cycles(&self, choice: &Choice, rule: &Rule) -> f32 {
        let kernel = &self.0.units[choice.unit].design;
        cost::Costs::new(kernel, self.0.work.seen_by(kernel), rule).cycles(&choice.tiling.map(Count::from)).0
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
        Ok(Weighing(Search::new(self.units(), &given(&measure::sizes(kernel, values)?, values, cores, request.cores))))
    }

    /// The kernel that has `choice` compiled in.
    pub fn frozen(&self, choice: Choice) -> KernelSpec {
        let kernel = &self.units()[choice.unit].design;
        let (spec, tiling) = (&kernel.spec, choice.tiling);
        let [a_depth, b_depth] = Side::BOTH.map(|side| {
            let depth = tiling.depths[side.pick(0, 1)];
            (depth > tiling.k && kernel.resident() != Some(side)).then_some(depth)
        });
        let [a_stages, b_stages] = tiling.stages.map(|stages| (stages > 2).then_some(stages));
        let split_k = (tiling.splits > 1).then_some(tiling.splits);
        spec.with_settings(Settings {
            l1: Some(choice.tile()),
            a_depth,
            b_depth,
            a_stages,
            b_stages,
            split_k,
            ..*spec.settings()
        })
    }
}
