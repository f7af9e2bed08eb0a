//! Fits the rule's constants to the timing model's estimates of the likely choices for many layers.

use gemm_codegen::{Choice, Rule, Weighing};
use rayon::prelude::*;

/// A choice counts for 1 / e as much if it is this much slower than the best, as a logarithm.
const INTEREST: f64 = 0.25;
/// The rule is taken to pick between two choices at random if it puts them this close.
const DOUBT: f64 = 0.015;
/// The pull of each constant towards where it started, which settles those that no layer depends on.
const PULL: f64 = 2e-5;

/// One layer, with the model's cycles for some choices.
pub struct Example<'a> {
    pub weighing: Weighing<'a>,
    pub estimates: Vec<(Choice, f64)>,
}

impl Example<'_> {
    /// The time that the rule's pick loses, and its squared error on the good choices. Both are of logarithms.
    fn loss(&self, rule: &Rule) -> f64 {
        let pairs: Vec<_> = (self.estimates.iter())
            .map(|(choice, cycles)| (f64::from(self.weighing.cycles(choice, rule)).ln(), cycles.ln()))
            .collect();
        let least = |of: fn(&(f64, f64)) -> f64| pairs.iter().map(of).fold(f64::INFINITY, f64::min);
        let (favourite, best) = (least(|pair| pair.0), least(|pair| pair.1));
        let mean = |term: &dyn Fn(f64, f64) -> (f64, f64)| {
            let terms = pairs.iter().map(|&(ruled, modelled)| term(ruled, modelled));
            let (sum, weights) =
                terms.fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight));
            sum / weights
        };
        let lost = mean(&|ruled, modelled| (modelled - best, ((favourite - ruled) / DOUBT).exp()));
        let error = mean(&|ruled, modelled| ((ruled - modelled).powi(2), ((best - modelled) / INTEREST).exp()));
        // The square makes the worst layers count most.
        lost + 10.0 * lost * lost + error
    }
}

/// Moves one constant at a time by ever smaller factors, and rounds the result to three digits.
pub fn fit(examples: &[Example<'_>], start: Rule) -> Rule {
    let loss = |mut rule: Rule| {
        let mut origin = start;
        let pairs = rule.constants_mut().into_iter().zip(origin.constants_mut());
        let moves = pairs.filter(|(_, first)| **first > 0.0).map(|(now, first)| (*now / *first).ln());
        let pull = PULL * f64::from(moves.map(|change| change * change).sum::<f32>());
        let losses: Vec<_> = examples.par_iter().map(|example| example.loss(&rule)).collect();
        pull + losses.iter().sum::<f64>() / losses.len() as f64
    };
    let (mut best, mut least) = (start, loss(start));
    for factor in [1.5, 1.2, 1.2, 1.1, 1.1, 1.05, 1.05, 1.02, 1.02, 1.02] {
        for (index, factor) in
            (0..best.constants_mut().len()).flat_map(|index| [(index, factor), (index, 1.0 / factor)])
        {
            loop {
                let mut trial = best;
                *trial.constants_mut()[index] *= factor;
                let found = loss(trial);
                if found >= least {
                    break;
                }
                (best, least) = (trial, found);
            }
        }
    }
    for constant in best.constants_mut() {
        *constant = format!("{constant:.2e}").parse().expect("a number reads back");
    }
    best
}
