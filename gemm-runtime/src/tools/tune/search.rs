//! First a scan of tiles with the auto policy's kernels, then a climb through the settings that need compiling.
//!
//! Effort is counted in simulated instructions, not in seconds, so a search ends at the same place on every machine.

use gemm_codegen::Choice;
use gemm_dsl::internal::Settings;
use gemm_dsl::{KernelSpec, PolicyKind};

use super::Trial;
use super::judge::{Judge, is_mixed};
use super::moves::{self, Context};
use crate::Result;

/// The effort of the scan and of the climb, and what compiling a kernel and starting an estimate count as.
const SCAN_EFFORT: u64 = 40_000_000;
const CLIMB_EFFORT: u64 = 160_000_000;
const COMPILE_EFFORT: u64 = 3_000_000;
const START_EFFORT: u64 = 400_000;
/// Candidates are estimated this many at a time, and the best so far prunes the next ones.
const SCAN_BATCH: usize = 4;
/// A change must gain this share of the time, or the simpler kernel stays.
const LEAST_GAIN: f64 = 0.002;

pub(super) struct Outcome {
    /// Compiled kernels, the fastest first. There is at least one.
    pub ranked: Vec<Trial>,
    pub estimates: usize,
}

pub(super) fn search(judge: &Judge<'_>, given: &Trial) -> Result<Outcome> {
    judge.announce("scanning tiles");
    let scanned = scan(judge, given)?;
    let mut climb = Climb { judge, trials: Vec::new(), effort: CLIMB_EFFORT };
    climb.trials.push(match judge.model {
        Some(model) if model != given.spec => judge.trial(&model)?,
        _ => *given,
    });

    judge.announce("trying pipelines");
    let seed = |trial: &Trial| moves::seed(&trial.spec, &given.spec, judge.options);
    let seeds: Vec<_> = scanned.iter().map(seed).filter(|spec| judge.allows(spec)).take(2).collect();
    let plain = given.spec.scheduled_like(&Settings { atomic: given.spec.settings().atomic, ..Settings::NONE });
    let instructions = scanned.first().unwrap_or(given).instructions;
    climb.try_all(seeds, 0)?;
    climb.try_all(vec![plain], instructions)?;

    let context = Context { problem: judge.problem, soc: judge.simulator.soc() };
    // One gain can open the way for another.
    let mut settled = None;
    while settled.replace(climb.best()) != Some(climb.best()) {
        for change in moves::ALL {
            let best = climb.best();
            climb.try_all(change(&best.spec, &context), best.instructions)?;
        }
    }
    let (best, mut ranked) = (climb.best(), climb.trials);
    ranked.sort_by(|a, b| {
        (a.spec != best.spec).cmp(&(b.spec != best.spec)).then(a.estimated_us.total_cmp(&b.estimated_us))
    });
    Ok(Outcome { estimates: scanned.len() + ranked.len(), ranked })
}

/// The fastest first.
fn scan(judge: &Judge<'_>, given: &Trial) -> Result<Vec<Trial>> {
    let auto = given.spec.scheduled_like(&Settings { policy: Some(PolicyKind::Auto), ..Settings::NONE });
    let auto = judge.simulator.load(&auto)?;
    let allowed = |choice| judge.allows(&moves::seed(&auto.source().frozen(choice), &given.spec, judge.options));
    let mut candidates = judge.candidates(&auto)?.into_iter().filter(|candidate| allowed(candidate.choice));

    let (mut trials, mut effort) = (Vec::<Trial>::new(), 0);
    while effort < SCAN_EFFORT {
        let best_us = trials.iter().map(Trial::estimated_us).fold(f64::INFINITY, f64::min);
        let best_cycles = best_us * f64::from(judge.simulator.soc().clock_mhz());
        let affordable = ((SCAN_EFFORT - effort) / (given.instructions + START_EFFORT)).clamp(1, SCAN_BATCH as u64);
        let hopeful = candidates.by_ref().filter(|candidate| f64::from(candidate.least_cycles) < best_cycles);
        let can_follow = |choice: &Choice| judge.can_follow(&auto.source().frozen(*choice));
        let batch: Vec<Choice> =
            hopeful.map(|candidate| candidate.choice).filter(can_follow).take(affordable as usize).collect();
        if batch.is_empty() {
            break;
        }
        let estimated = judge.scan(&auto, &batch)?;
        effort += estimated.iter().map(|trial| trial.instructions + START_EFFORT).sum::<u64>();
        trials.extend(estimated);
    }
    trials.sort_by(|a, b| a.estimated_us.total_cmp(&b.estimated_us));
    Ok(trials)
}

/// The vector cores' half of a mixed kernel is compiled apart.
fn compile_effort(spec: &KernelSpec) -> u64 {
    COMPILE_EFFORT * (1 + u64::from(is_mixed(spec)))
}

struct Climb<'a> {
    judge: &'a Judge<'a>,
    /// In the order in which they were tried.
    trials: Vec<Trial>,
    /// What is left.
    effort: u64,
}

impl Climb<'_> {
    /// Tries as many of the new and valid `specs` as the effort allows, if each takes about `instructions`.
    fn try_all(&mut self, mut specs: Vec<KernelSpec>, instructions: u64) -> Result<()> {
        let mut known: Vec<_> = self.trials.iter().map(|trial| trial.spec).collect();
        specs.retain(|spec| {
            let is_new = !known.contains(spec);
            known.push(*spec);
            is_new && self.judge.allows(spec) && self.judge.can_follow(spec)
        });
        let mut planned = 0;
        specs.retain(|spec| {
            planned += instructions + compile_effort(spec);
            planned <= self.effort
        });
        for trial in self.judge.trials(&specs)? {
            self.effort = self.effort.saturating_sub(trial.instructions + compile_effort(&trial.spec));
            self.trials.push(trial);
        }
        Ok(())
    }

    fn best(&self) -> Trial {
        let better = |best: Trial, next: Trial| {
            if next.estimated_us < best.estimated_us * (1.0 - LEAST_GAIN) { next } else { best }
        };
        self.trials.iter().copied().reduce(better).expect("the climb starts with a trial")
    }
}
