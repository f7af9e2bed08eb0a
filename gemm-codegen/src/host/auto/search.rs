//! The choice that a launch makes: the likeliest of each kernel's short list.

use gemm_dsl::Widening;

use super::arithmetic::{Arithmetic, Count, Real, Truth};
use super::chips;
use super::flow::Flow;
use super::recipes::Recipes;
use super::tiles::Variant;
use super::work::{Given, Work, bytes};
use crate::design::{KernelDesign, Scheduler, Side};
use crate::host::Tiling;
use crate::source::Unit;

/// Widening all weights at once takes as much workspace as they then fill, and the policy asks for no more than this.
const MOST_WIDENED_BYTES: u64 = 2 << 30;

/// An auto kernel that faces one launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Search<'a, A: Arithmetic> {
    pub(super) units: &'a [Unit],
    pub(super) work: Work<A>,
    physical_cores: Count<A>,
}

pub(crate) struct Best<A: Arithmetic> {
    pub cycles: Real<A>,
    pub unit: Count<A>,
    pub tiling: Tiling<Count<A>>,
}

impl<'a, A: Arithmetic> Search<'a, A> {
    pub fn new(units: &'a [Unit], given: &Given<A>) -> Self {
        Self { units, work: Work::new(&units[0].design, given), physical_cores: given.physical_cores }
    }

    /// If no list has anything, it is the first kernel with its default tile.
    pub fn likeliest<F: Flow<A>>(&self, flow: &mut F) -> Best<A> {
        const NAMES: [&str; 9] = [
            "bestM",
            "bestN",
            "bestK",
            "bestStep",
            "bestDepthA",
            "bestDepthB",
            "bestStagesA",
            "bestStagesB",
            "bestSplits",
        ];
        let first = Tiling::of(&self.units[0].design.pipeline, 1).into_array();
        let (mut least, mut unit) = (flow.variable("bestCycles", f32::MAX), flow.variable("bestKernel", 0));
        let mut best = std::array::from_fn(|index| flow.variable(NAMES[index], first[index]));
        self.each_listed(flow, |flow, index, variant, recipes| {
            flow.when(variant.costs.least().is_below(least), |flow| {
                flow.each_offered(
                    ("weigh", Tiling::<()>::FIELDS),
                    |flow, offer| variant.short_list(flow, recipes, |flow, tiling| offer(flow, tiling.into_array())),
                    |flow, tiling| {
                        let cycles = variant.costs.cycles(&Tiling::from_array(tiling));
                        flow.when(cycles.is_below(least), |flow| {
                            flow.assign(&mut least, cycles);
                            flow.assign(&mut unit, (index as u32).into());
                            best.iter_mut().zip(tiling).for_each(|(best, value)| flow.assign(best, value));
                        });
                    },
                );
            });
        });
        Best { cycles: least, unit, tiling: Tiling::from_array(best) }
    }

    /// Visits the kernels that have a short list for this work.
    pub(super) fn each_listed<F: Flow<A>>(
        &self,
        flow: &mut F,
        mut visit: impl FnMut(&mut F, usize, &Variant<'_, A>, &Recipes<A>),
    ) {
        for (index, Unit { design: kernel, .. }) in self.units.iter().enumerate() {
            flow.when(self.could_pay(index), |flow| {
                let work = self.work.seen_by(kernel);
                let recipes = Recipes::of(kernel, &work);
                flow.when(recipes.has_any(), |flow| visit(flow, index, &Variant::new(kernel, work), &recipes));
            });
        }
    }

    /// Whether a kernel could be the best for this work.
    pub(super) fn could_pay(&self, index: usize) -> Truth<A> {
        let (kernel, work) = (&self.units[index].design, &self.work);
        let is_misaligned = work.is_misaligned(Side::A) | work.is_misaligned(Side::B);
        let has_cores = work.cores.is_at_most(self.physical_cores) | !kernel.is_mixed();
        (self.is_modest(kernel) & has_cores & (is_misaligned | kernel.spec.settings().padding.is_none())) | (index == 0)
    }

    fn is_modest(&self, kernel: &KernelDesign) -> Truth<A> {
        if kernel.method.widening != Widening::Once {
            return true.into();
        }
        let widened = (self.work.weights.wide() * self.work.n.wide()).saturating_mul(self.work.k.wide());
        // Windows of rows would fetch widened weights again and again, unless L2 holds them.
        let l2_bytes = chips::of(kernel.spec.arch()).rule.l2_bytes as u64;
        let most = if kernel.scheduler == Scheduler::Aswt { l2_bytes } else { MOST_WIDENED_BYTES };
        bytes(kernel.pipeline.element, widened).is_at_most(most)
    }
}
