//! Fits the model's free parameters, once to every family of rows and once without each.
//!
//! A fit takes the slopes of each row's error, solves the linear problem, and runs the model there. The fit to every
//! family does that several times. The others start from its end, and use its last slopes.

use gemm_sim::Fitted;
use rayon::prelude::*;

use crate::Result;
use crate::case::{Case, Use};

const COUNT: usize = Fitted::PARAMETERS.len();
pub type Values = [f64; COUNT];

/// Errors are logarithms of ratios. Beyond this they count linearly, so that no one row steers a fit.
const OUTLIER: f64 = 0.1;
/// The pull towards the priors, which decides a parameter that the rows say nothing of.
const PULL: f64 = 0.01;
/// The change that a slope is taken over, and the most that one solution may move, in units of the prior.
const STEP: f64 = 0.15;
const REACH: f64 = 0.6;

pub struct Fitter<'a> {
    cases: Vec<&'a Case>,
    /// In units of the priors.
    scales: Values,
    errors: Vec<f64>,
    slopes: Vec<Values>,
}

impl<'a> Fitter<'a> {
    /// Fits to every family in so many rounds, from these values on.
    pub fn new(cases: &'a [Case], start: Values, rounds: u32) -> Result<Self> {
        let is_used = |case: &&Case| case.measured.usage != Use::Opaque && case.measured.suits_fits;
        let scales = std::array::from_fn(|index| start[index] / Fitted::PARAMETERS[index].prior);
        let mut fitter =
            Self { cases: cases.iter().filter(is_used).collect(), scales, errors: Vec::new(), slopes: Vec::new() };
        fitter.errors = fitter.errors_at(scales)?;
        for _ in 0..rounds {
            fitter.take_slopes()?;
            fitter.scales = solve(fitter.scales, fitter.errors.clone(), &fitter.slopes, &fitter.weights(None));
            fitter.errors = fitter.errors_at(fitter.scales)?;
        }
        Ok(fitter)
    }

    pub fn best(&self) -> Values {
        scaled(self.scales)
    }

    /// The best parameters for the rows that are not of this family.
    pub fn without(&self, family: &str) -> Values {
        scaled(solve(self.scales, self.errors.clone(), &self.slopes, &self.weights(Some(family))))
    }

    fn take_slopes(&mut self) -> Result<()> {
        self.slopes = vec![[0.0; COUNT]; self.cases.len()];
        for index in 0..COUNT {
            let mut moved = self.scales;
            moved[index] += STEP;
            let changed = self.errors_at(moved)?;
            for ((slopes, before), after) in self.slopes.iter_mut().zip(&self.errors).zip(changed) {
                slopes[index] = (after - before) / STEP;
            }
        }
        Ok(())
    }

    /// A row that gives only an order is judged against the mean of its rivals.
    fn errors_at(&self, scales: Values) -> Result<Vec<f64>> {
        let fitted = Fitted::from_values(scaled(scales));
        let error = |case: &&Case| Ok((case.predict(fitted)?.0 / case.measured.us).ln());
        let errors = self.cases.par_iter().with_max_len(1).map(error).collect::<Result<Vec<_>>>()?;
        let rows = || self.cases.iter().map(|case| &case.measured).zip(&errors);
        let level = |contest| {
            let rivals: Vec<f64> = rows().filter(|(row, _)| &row.contest == contest).map(|(_, &error)| error).collect();
            rivals.iter().sum::<f64>() / rivals.len() as f64
        };
        Ok(rows().map(|(row, error)| error - if row.usage == Use::Order { level(&row.contest) } else { 0.0 }).collect())
    }

    /// A family's rows are not independent, so a large one counts for less than its size.
    fn weights(&self, left_out: Option<&str>) -> Vec<f64> {
        let families = || self.cases.iter().map(|case| case.measured.family.as_str());
        let size = |family| families().filter(|&other| other == family).count() as f64;
        families().map(|family| if Some(family) == left_out { 0.0 } else { size(family).powf(-0.5) }).collect()
    }
}

fn scaled(scales: Values) -> Values {
    std::array::from_fn(|index| scales[index] * Fitted::PARAMETERS[index].prior)
}

/// Minimises the weighted Huber loss of the linear model, one parameter at a time, keeping each within its bounds.
fn solve(start: Values, mut errors: Vec<f64>, slopes: &[Values], weights: &[f64]) -> Values {
    let mut scales = start;
    for index in (0..COUNT).cycle().take(1000 * COUNT) {
        let (mut gradient, mut curvature) = (PULL * (scales[index] - 1.0), PULL);
        for ((error, slopes), weight) in errors.iter().zip(slopes).zip(weights) {
            let weight = weight * (OUTLIER / error.abs()).min(1.0);
            gradient += weight * slopes[index] * error;
            curvature += weight * slopes[index] * slopes[index];
        }
        let parameter = &Fitted::PARAMETERS[index];
        let wanted = (scales[index] - gradient / curvature).clamp(start[index] - REACH, start[index] + REACH);
        let step = wanted.clamp(parameter.least / parameter.prior, parameter.most / parameter.prior) - scales[index];
        scales[index] += step;
        errors.iter_mut().zip(slopes).for_each(|(error, slopes)| *error += step * slopes[index]);
    }
    scales
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fit_follows_its_rows_within_its_reach_and_ignores_those_left_out() {
        let slope = |index| std::array::from_fn(|other| if other == index { 1.0 } else { 0.0 });
        let scales = solve([1.0; COUNT], vec![-0.5, 0.9, -3.0], &[slope(0), slope(1), slope(2)], &[1.0, 0.0, 1.0]);
        assert!((scales[0] - 1.5).abs() < 0.01, "{scales:?}");
        assert_eq!(scales[1..4], [1.0, 1.0 + REACH, 1.0]);
    }
}
