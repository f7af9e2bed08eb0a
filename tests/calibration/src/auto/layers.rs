//! Seeded random layers.

use std::fmt;

use fastrand::Rng;
use gemm_runtime::check::Problem;

use crate::kinds::{Kind, Kinds};

#[derive(Clone, Debug)]
pub struct Layer {
    /// An index into [`Kinds::all`].
    pub kind: usize,
    pub name: &'static str,
    pub problem: Problem,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, kind) = (&self.problem, self.name);
        write!(f, "{}x{}x{} {kind}", problem.m(), problem.n(), problem.k())?;
        problem.groups().map_or(Ok(()), |groups| write!(f, " of {}", groups.len()))
    }
}

/// Sizes are uniform in their logarithm. A layer is drawn again if estimating it takes more `effort`, which is its
/// multiply-adds with at least 64 rows to each weight.
pub fn draw(kinds: &'static Kinds, seed: u64, effort: f64) -> impl Iterator<Item = Layer> {
    let mut rng = Rng::with_seed(seed);
    kinds.turns.iter().cycle().map(move |&kind| {
        let is_quick = |problem: &Problem| {
            let rows = problem.m().max(64 * problem.groups().map_or(1, <[u64]>::len));
            rows as f64 * problem.n() as f64 * problem.k() as f64 <= effort
        };
        let problem = std::iter::repeat_with(|| problem(&kinds.all[kind], &mut rng)).find(is_quick);
        Layer { kind, name: kinds.all[kind].name, problem: problem.expect("the draws never end") }
    })
}

fn problem(kind: &Kind, rng: &mut Rng) -> Problem {
    let mut between = |least: f64, most: f64| (least * (most / least).powf(rng.f64())).round() as usize;
    let (m, sizes, experts) = (between(1.0, 8192.0), [(); 2].map(|()| between(256.0, 32768.0)), between(2.0, 64.0));
    let [n, k] =
        sizes.map(|size| size.next_multiple_of([32, 64, 128, 128, 256, 256, 256, 256, 512, 1024][rng.usize(..10)]));
    let problem = Problem::new(m, n, k);
    if !kind.is_grouped {
        return problem;
    }
    // Each row goes to a random expert, and some experts are three times as popular as others.
    let popular: Vec<_> = (0..experts).flat_map(|expert| vec![expert; rng.usize(1..=3)]).collect();
    let mut groups = vec![0; experts];
    (0..m).for_each(|_| groups[popular[rng.usize(..popular.len())]] += 1);
    problem.with_groups(&groups)
}
