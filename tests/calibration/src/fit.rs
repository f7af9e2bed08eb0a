//! Fits the model's free parameters, once to every family of rows and once without each.
//!
//! A fit takes the slopes of each row's error, solves the linear problem, and runs the model there. The fit to every
//! family does that several times. The others start from its end, and use its last slopes.

use gemm_sim::Calibration;
use rayon::prelude::*;

use crate::Result;
use crate::case::{Case, Use};

/// One for each free parameter.
type Values = Vec<f64>;

/// Errors are logarithms of ratios. Beyond this they count linearly, so that no one row steers a fit.
const OUTLIER: f64 = 0.1;
/// The pull towards the priors, which decides a parameter that the rows say nothing of.
const PULL: f64 = 0.01;
/// The change that a slope is taken over, and the most that one solution may move, in units of the prior.
const STEP: f64 = 0.15;
const REACH: f64 = 0.6;

pub struct Fitter<'a> {
    calibration: &'a Calibration,
    cases: Vec<&'a Case>,
    /// In units of the priors.
    scales: Values,
    errors: Vec<f64>,
    slopes: Vec<Values>,
}

impl<'a> Fitter<'a> {
    /// Fits to every family in so many rounds, from these values on.
    pub fn new(calibration: &'a Calibration, cases: &'a [Case], start: &[f64], rounds: u32) -> Result<Self> {
        let is_used = |case: &&Case| case.measured.usage != Use::Opaque && case.measured.suits_fits;
        let scales = start.iter().zip(calibration.free).map(|(value, parameter)| value / parameter.prior).collect();
        let cases = cases.iter().filter(is_used).collect();
        let mut fitter = Self { calibration, cases, scales, errors: Vec::new(), slopes: Vec::new() };
        fitter.errors = fitter.errors_at(&fitter.scales)?;
        for _ in 0..rounds {
            fitter.take_slopes()?;
            fitter.scales = fitter.solve(None);
            fitter.errors = fitter.errors_at(&fitter.scales)?;
        }
        Ok(fitter)
    }

    pub fn best(&self) -> Values {
        self.scaled(&self.scales)
    }

    /// The best parameters for the rows that are not of this family.
    pub fn without(&self, family: &str) -> Values {
        self.scaled(&self.solve(Some(family)))
    }

    fn solve(&self, left_out: Option<&str>) -> Values {
        solve(self.calibration, &self.scales, self.errors.clone(), &self.slopes, &self.weights(left_out))
    }

    fn scaled(&self, scales: &[f64]) -> Values {
        scales.iter().zip(self.calibration.free).map(|(scale, parameter)| scale * parameter.prior).collect()
    }

    fn take_slopes(&mut self) -> Result<()> {
        self.slopes = vec![vec![0.0; self.scales.len()]; self.cases.len()];
        for index in 0..self.scales.len() {
            let mut moved = self.scales.clone();
            moved[index] += STEP;
            let changed = self.errors_at(&moved)?;
            for ((slopes, before), after) in self.slopes.iter_mut().zip(&self.errors).zip(changed) {
                slopes[index] = (after - before) / STEP;
            }
        }
        Ok(())
    }

    /// A row that gives only an order is judged against the mean of its rivals.
    fn errors_at(&self, scales: &[f64]) -> Result<Vec<f64>> {
        let fitted = self.calibration.with(&self.scaled(scales));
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

/// Minimises the weighted Huber loss of the linear model, one parameter at a time, keeping each within its bounds.
fn solve(calibration: &Calibration, start: &[f64], mut errors: Vec<f64>, slopes: &[Values], weights: &[f64]) -> Values {
    let mut scales = start.to_vec();
    for index in (0..start.len()).cycle().take(1000 * start.len()) {
        let (mut gradient, mut curvature) = (PULL * (scales[index] - 1.0), PULL);
        for ((error, slopes), weight) in errors.iter().zip(slopes).zip(weights) {
            let weight = weight * (OUTLIER / error.abs()).min(1.0);
            gradient += weight * slopes[index] * error;
            curvature += weight * slopes[index] * slopes[index];
        }
        let parameter = &calibration.free[index];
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
        let slope = |index| (0..4).map(|other| f64::from(other == index)).collect();
        let (calibration, slopes) = (crate::suite::A2.calibration(), [slope(0), slope(1), slope(2)]);
        let scales = solve(calibration, &[1.0; 4], vec![-0.5, 0.9, -3.0], &slopes, &[1.0, 0.0, 1.0]);
        assert!((scales[0] - 1.5).abs() < 0.01, "{scales:?}");
        assert_eq!(scales[1..4], [1.0, 1.0 + REACH, 1.0]);
    }
}
