//! Fits the model's free parameters, once to every family of rows and once without each.
//!
//! Time is nearly linear in each parameter, so all fits share the slopes at the starting point. A fit solves the linear
//! problem, runs the model there, and solves again from the errors that it finds.

use gemm_sim::Fitted;
use rayon::prelude::*;

use crate::Result;
use crate::rebuild::Case;

const COUNT: usize = 7;
type Values = [f64; COUNT];

pub const NAMES: [&str; COUNT] =
    ["burst_cycles", "miss_ns", "run_ns", "pitch_conflict", "misaligned_cycles", "same_address_ns", "mixed_launch_us"];
/// Round figures from the sources' pipe times and stated overheads. Every fit starts here.
const START: Values = [3.0, 2.0, 2.0, 0.2, 19.0, 0.23, 3.0];
/// CATLASS states 1 to 5 us for a mixed launch. Unbounded, that parameter would absorb any error in a short kernel.
const MOST: Values = [NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT, 5.0];
const NO_LIMIT: f64 = f64::INFINITY;

/// Relative errors beyond this count linearly, so that no one row steers a fit.
const OUTLIER: f64 = 0.1;
/// The pull towards the start, which decides a parameter that the rows say nothing of.
const PULL: f64 = 0.005;
const PASSES: usize = 3;

pub fn parameters(values: Values) -> Fitted {
    let [burst_cycles, miss_ns, run_ns, pitch_conflict, misaligned_cycles, same_address_ns, mixed_launch_us] = values;
    Fitted { burst_cycles, miss_ns, run_ns, pitch_conflict, misaligned_cycles, same_address_ns, mixed_launch_us }
}

pub struct Fitter<'a> {
    cases: Vec<&'a Case>,
    errors: Vec<f64>,
    /// For each case, its error's slope in each parameter, in units of the starting value.
    slopes: Vec<Values>,
}

impl<'a> Fitter<'a> {
    pub fn new(cases: &'a [Case]) -> Result<Self> {
        const STEP: f64 = 0.25;
        let cases: Vec<_> =
            cases.iter().filter(|case| case.row.is_known() && !case.row.repeats_a_smaller_row()).collect();
        let measure = |case: &&Case| -> Result<_> {
            let (at_start, mut slopes) = (error(case, [1.0; COUNT])?, [0.0; COUNT]);
            for (index, slope) in slopes.iter_mut().enumerate() {
                let moved = std::array::from_fn(|other| if other == index { 1.0 - STEP } else { 1.0 });
                *slope = (at_start - error(case, moved)?) / STEP;
            }
            Ok((at_start, slopes))
        };
        let (errors, slopes) = cases.par_iter().map(measure).collect::<Result<_>>()?;
        Ok(Self { cases, errors, slopes })
    }

    /// The best parameters for the rows that are not of this family.
    pub fn fit(&self, left_out: &str) -> Result<Values> {
        let size = |family: &str| self.cases.iter().filter(|case| case.row.family == family).count() as f64;
        // A family's rows are not independent, so a large one counts for less than its size.
        let weight = |case: &&Case| if case.row.family == left_out { 0.0 } else { size(&case.row.family).powf(-0.5) };
        let weights: Vec<_> = self.cases.iter().map(weight).collect();
        let mut scales = solve([1.0; COUNT], self.errors.clone(), &self.slopes, &weights);
        for _ in 1..PASSES {
            let run = |(case, &weight): (&&Case, &f64)| if weight == 0.0 { Ok(0.0) } else { error(case, scales) };
            let errors = self.cases.par_iter().zip(&weights).map(run).collect::<Result<_>>()?;
            scales = solve(scales, errors, &self.slopes, &weights);
        }
        Ok(scaled(scales))
    }
}

fn scaled(scales: Values) -> Values {
    std::array::from_fn(|index| scales[index] * START[index])
}

fn error(case: &Case, scales: Values) -> Result<f64> {
    Ok(case.predict(parameters(scaled(scales)))? / case.row.total_us - 1.0)
}

/// Minimises the weighted Huber loss of the linear model, one parameter at a time, keeping each within its bounds.
fn solve(mut scales: Values, mut errors: Vec<f64>, slopes: &[Values], weights: &[f64]) -> Values {
    for index in (0..COUNT).cycle().take(1000 * COUNT) {
        let (mut gradient, mut curvature) = (PULL * (scales[index] - 1.0), PULL);
        for ((error, slopes), weight) in errors.iter().zip(slopes).zip(weights) {
            let weight = weight * (OUTLIER / error.abs()).min(1.0);
            gradient += weight * slopes[index] * error;
            curvature += weight * slopes[index] * slopes[index];
        }
        let step = (-gradient / curvature).clamp(-scales[index], MOST[index] / START[index] - scales[index]);
        scales[index] += step;
        errors.iter_mut().zip(slopes).for_each(|(error, slopes)| *error += step * slopes[index]);
    }
    scales
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fit_follows_its_rows_and_ignores_those_left_out() {
        let slope = |index| std::array::from_fn(|other| if other == index { 1.0 } else { 0.0 });
        let scales = solve([1.0; COUNT], vec![-0.5, 0.9, 3.0], &[slope(0), slope(1), slope(2)], &[1.0, 0.0, 1.0]);
        assert!((scales[0] - 1.5).abs() < 0.01, "{scales:?}");
        assert_eq!(scales[1..4], [1.0, 0.0, 1.0]);
    }
}
