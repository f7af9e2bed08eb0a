//! Compiles and estimates candidates for one problem, on all of the host's cores.

use gemm_codegen::{Candidate, Choice};
use gemm_dsl::KernelSpec;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::order::{adds_like, in_order};
use super::{Trial, TuneOptions};
use crate::check::{Problem, with_planned_values};
use crate::profile::{ProfileOptions, check_hazards, mmad_steps, profile};
use crate::threads::map_on_all_cores;
use crate::tools::bench::plan;
use crate::{Device, Error, Module, Result, SimulatorOptions};

pub(super) struct Judge<'a> {
    pub simulator: Device,
    pub problem: &'a Problem,
    pub options: TuneOptions,
    /// The kernel whose bits a batch-invariant search keeps.
    pub model: Option<KernelSpec>,
    bar: ProgressBar,
}

impl<'a> Judge<'a> {
    pub fn new(device: &Device, spec: &KernelSpec, problem: &'a Problem, options: TuneOptions) -> Result<Self> {
        let model = options.batch_invariant.then(|| in_order(spec)).transpose()?;
        let simulator = Device::simulator_with(SimulatorOptions::new().soc(device.soc()).progress(false))?;
        let style = ProgressStyle::with_template("tuning {prefix}: {msg}, {pos} estimated, {elapsed}");
        let bar = if options.progress { ProgressBar::no_length() } else { ProgressBar::hidden() }
            .with_style(style.expect("the template is valid"))
            .with_prefix(problem.to_string())
            .with_message("the given kernel")
            .with_finish(ProgressFinish::AndClear);
        bar.tick();
        Ok(Self { simulator, problem, options, model, bar })
    }

    pub fn announce(&self, stage: &'static str) {
        self.bar.set_message(stage);
    }

    /// Whether a candidate is valid, and keeps what the options ask for.
    pub fn allows(&self, spec: &KernelSpec) -> bool {
        let too_many_blocks = self.options.blocks > Some(self.simulator.cube_cores());
        spec.validate().is_ok()
            && self.model.is_none_or(|model| adds_like(spec, &model))
            && !(too_many_blocks && is_mixed(spec))
    }

    /// Whether a candidate can be estimated. One with small tiles may not be, where the given kernel can.
    pub fn can_follow(&self, spec: &KernelSpec) -> bool {
        let plan = plan(&self.simulator, spec, self.problem, self.options.blocks);
        plan.and_then(|plan| mmad_steps(spec, self.problem, plan.tile())).is_ok()
    }

    pub fn trial(&self, spec: &KernelSpec) -> Result<Trial> {
        self.estimate(*spec, &self.simulator.load(spec)?, self.launch())
    }

    pub fn trials(&self, specs: &[KernelSpec]) -> Result<Vec<Trial>> {
        map_on_all_cores(specs, |spec| self.trial(spec)).into_iter().collect()
    }

    /// What an auto kernel could do with the problem, the likeliest first.
    pub fn candidates(&self, auto: &Module) -> Result<Vec<Candidate>> {
        let request = auto.request(self.options.blocks);
        with_planned_values(auto.spec(), self.problem, |values| auto.source().candidates(values, request))?
            .map_err(Error::input)
    }

    /// Estimates run-time tiles, which need no compiling. Each trial has the spec that would fix them.
    pub fn scan(&self, auto: &Module, choices: &[Choice]) -> Result<Vec<Trial>> {
        let one = |&choice: &Choice| self.estimate(auto.source().frozen(choice), auto, self.launch().choice(choice));
        map_on_all_cores(choices, one).into_iter().collect()
    }

    pub fn check_hazards(&self, spec: &KernelSpec) -> Result<()> {
        check_hazards(&self.simulator.load(spec)?, self.problem, self.launch())
    }

    fn launch(&self) -> ProfileOptions {
        ProfileOptions::new().blocks(self.options.blocks).warm(self.options.warm)
    }

    fn estimate(&self, spec: KernelSpec, kernel: &Module, launch: ProfileOptions) -> Result<Trial> {
        let profile = profile(kernel, self.problem, launch)?;
        self.bar.inc(1);
        gemm_sim::Watch::report(|| {
            format!("tuning {}: {}, {} estimated", self.problem, self.bar.message(), self.bar.position())
        });
        let instructions = profile.estimate().instructions();
        Ok(Trial { spec, estimated_us: profile.estimated_us(), instructions, measured: None })
    }
}

pub(super) fn is_mixed(spec: &KernelSpec) -> bool {
    gemm_codegen::generate(spec).is_ok_and(|source| source.units()[0].is_mixed())
}
