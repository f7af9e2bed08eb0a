//! Fits the auto policy's rule to the timing model, and judges it on other layers. `docs/tuning.md` has the result.

mod fit;
mod kinds;
mod layers;

use std::fs;

use clap::Parser;
use gemm_codegen::{Choice, Request, Rule, Source, Weighing};
use gemm_runtime::check::{Problem, with_planned_values};
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::tune::{TuneOptions, tune};
use gemm_runtime::{Device, Module, SimulatorOptions, Soc};
use rayon::prelude::*;

use crate::fit::Example;
use crate::kinds::{ARCHITECTURES, Kind, Kinds};
use crate::layers::Layer;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../gemm-codegen/src/host/auto/chips");
/// The seed and most effort of the layers that the fit sees.
const FITTING: (u64, f64) = (1, 4e10);
/// How many of the long list are estimated besides the short one.
const LIKELIEST: usize = 4;
const JUDGING_EFFORT: f64 = 1e12;

/// Compare the auto policy with the tuner on seeded random layers, by estimate
#[derive(Parser)]
struct Args {
    /// Fit the rule's constants to the timing model instead, and write them into gemm-codegen
    #[arg(long)]
    fit: bool,
    /// Look for an m that takes longer than a larger one instead
    #[arg(long, conflicts_with = "fit")]
    sweep: bool,
    /// The layers to judge on. The fit's have the seed 1
    #[arg(long, default_value_t = 2026)]
    seed: u64,
    #[arg(long, default_value_t = 60)]
    layers: usize,
    /// The chip, whose architecture decides the rule and the kinds of layer
    #[arg(long, default_value = "910B4-1")]
    soc: Soc,
}

/// The auto kernels of one kind of layer.
struct Auto {
    source: Source,
    module: Module,
}

impl Auto {
    fn weighing(&self, problem: &Problem) -> Result<Weighing<'_>> {
        let request = Request { cores: self.module.device().cube_cores(), blocks: None, tile: None, choice: None };
        Ok(with_planned_values(self.source.spec(), problem, |values| self.source.weighing(values, request))??)
    }

    /// In microseconds.
    fn estimate(&self, problem: &Problem, choice: Option<Choice>) -> Result<f64> {
        let options = choice.map_or(ProfileOptions::new(), |choice| ProfileOptions::new().choice(choice));
        Ok(profile(&self.module, problem, options)?.estimated_us())
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let device = Device::simulator_with(SimulatorOptions::new().soc(args.soc))?;
    let kinds = ARCHITECTURES.iter().find(|kinds| kinds.architecture == args.soc.architecture());
    let kinds = kinds.ok_or("the architecture has no kinds of layer")?;
    let load = |kind: &Kind| -> Result<Auto> {
        let spec = kind.auto(kinds.architecture);
        Ok(Auto { source: gemm_codegen::generate(&spec)?, module: device.load(&spec)? })
    };
    let autos = kinds.all.par_iter().map(load).collect::<Result<Vec<_>>>()?;
    let layers = layers::draw(kinds, args.seed, JUDGING_EFFORT);
    match args {
        Args { fit: true, .. } => refit(kinds, &autos, args.soc),
        Args { sweep: true, .. } => {
            sweep(&autos, layers.filter(|layer| layer.problem.groups().is_none()).take(args.layers))
        }
        _ => judge(&device, &autos, layers.take(args.layers)),
    }
}

fn refit(kinds: &'static Kinds, autos: &[Auto], soc: Soc) -> Result<()> {
    let (seed, effort) = FITTING;
    let example = |Layer { kind, problem, .. }: Layer| {
        let weighing = autos[kind].weighing(&problem)?;
        let mut choices = weighing.short_list();
        let others =
            weighing.long_list().into_iter().map(|each| each.choice).filter(|choice| !choices.contains(choice));
        choices.extend(others.take(LIKELIEST).collect::<Vec<_>>());
        let cycles = |choice| Ok((choice, autos[kind].estimate(&problem, Some(choice))? * f64::from(soc.clock_mhz())));
        Ok(Example { weighing, estimates: choices.into_iter().map(cycles).collect::<Result<_>>()? })
    };
    let layers: Vec<_> = layers::draw(kinds, seed, effort).take(kinds.fitted_layers).collect();
    let examples = layers.into_par_iter().with_max_len(1).map(example).collect::<Result<Vec<_>>>()?;
    let rule = fit::fit(&examples, Rule::fitted(autos[0].source.spec().arch()));
    Ok(fs::write(format!("{RULES}/{}", kinds.file), format!("{rule:#?}\n"))?)
}

fn judge(device: &Device, autos: &[Auto], layers: impl Iterator<Item = Layer>) -> Result<()> {
    let mut ratios = Vec::new();
    for layer in layers {
        let auto = &autos[layer.kind];
        let tuned = tune(device, auto.source.spec(), &layer.problem, TuneOptions::new())?;
        let (chosen, best) = (tuned.given().estimated_us(), tuned.best().estimated_us());
        println!("{layer}: auto {chosen:.1} us, tuned {best:.1} us, {:.3}", chosen / best);
        ratios.push(chosen / best);
    }
    summarise("Auto's time over tuned", ratios, 1.1);
    Ok(())
}

/// Every m that ends a fractal or starts one, up to 512, and then steps of a sixteenth or so.
fn sweep(autos: &[Auto], layers: impl Iterator<Item = Layer>) -> Result<()> {
    let mut ratios = Vec::new();
    for Layer { kind, name, problem } in layers {
        let step = |m: &usize| Some(m + 16.max((m + 1).next_power_of_two() / 32));
        let ends =
            std::iter::successors(Some(0), step).take_while(|m| m * problem.n() * problem.k() < 1 << 36 && *m <= 8192);
        let rows: Vec<_> = ends.flat_map(|m| [m, m + 1]).skip(1).collect();
        let estimate = |&m: &usize| autos[kind].estimate(&Problem::new(m, problem.n(), problem.k()), None);
        let times = rows.par_iter().with_max_len(1).map(estimate).collect::<Result<Vec<_>>>()?;
        let over_larger = |index: usize| times[index] / times[index..].iter().copied().fold(f64::INFINITY, f64::min);
        let worst = (0..times.len()).max_by(|&a, &b| over_larger(a).total_cmp(&over_larger(b))).expect("m starts at 1");
        println!("{}x{}x{} {}: {:.3}", rows[worst], problem.n(), problem.k(), name, over_larger(worst));
        ratios.extend((0..times.len()).map(over_larger));
    }
    summarise("An m's time over the least of any larger m", ratios, 1.05);
    Ok(())
}

fn summarise(title: &str, mut ratios: Vec<f64>, limit: f64) {
    ratios.sort_by(f64::total_cmp);
    let Some(worst) = ratios.last() else { return };
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let over = ratios.iter().filter(|&&ratio| ratio > limit).count();
    println!("{title}: {mean:.3} in geometric mean, {worst:.3} at worst; {over} of {} are above {limit}", ratios.len());
}
