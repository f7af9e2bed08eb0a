//! Seeded random layers.

use std::fmt;

use fastrand::Rng;
use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;

/// A signature that layers are drawn for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub name: &'static str,
    is_quantised: bool,
    is_grouped: bool,
    /// Of `b`.
    layout: &'static str,
}

pub const KINDS: [Kind; 7] = [
    Kind { name: "bf16", is_quantised: false, is_grouped: false, layout: "column-major" },
    Kind { name: "w8a8", is_quantised: true, is_grouped: false, layout: "column-major" },
    Kind { name: "bf16 experts", is_quantised: false, is_grouped: true, layout: "row-major" },
    Kind { name: "w8a8 experts, packed", is_quantised: true, is_grouped: true, layout: "fractal-nz" },
    Kind { name: "bf16, b row-major", is_quantised: false, is_grouped: false, layout: "row-major" },
    Kind { name: "w8a8, packed", is_quantised: true, is_grouped: false, layout: "fractal-nz" },
    Kind { name: "bf16 experts, b column-major", is_quantised: false, is_grouped: true, layout: "column-major" },
];
/// The kinds of successive layers. A linear layer as PyTorch stores it is the most common.
const TURNS: [usize; 10] = [0, 1, 2, 0, 3, 4, 0, 5, 1, 6];

impl Kind {
    pub fn auto(&self) -> KernelSpec {
        let scales = "channel = { type = 'f32', per = 'column' }\ntoken = { type = 'f32', per = 'row' }";
        let (element, epilogue, scales) =
            if self.is_quantised { ("i8", "acc * channel * token", scales) } else { ("bf16", "acc", "") };
        let groups = if self.is_grouped { "groups = { type = 'i64', split = 'm', list = 'counts' }" } else { "" };
        let matrices = format!("a = '{element}'\nb = {{ type = '{element}', layout = '{}' }}\nc = 'bf16'", self.layout);
        let text = format!("policy = 'auto'\nepilogue = '{epilogue}'\n[args]\n{matrices}\n{scales}\n{groups}");
        KernelSpec::from_toml(&text).expect("every kind is valid")
    }
}

#[derive(Clone, Debug)]
pub struct Layer {
    /// An index into [`KINDS`].
    pub kind: usize,
    pub problem: Problem,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, kind) = (&self.problem, KINDS[self.kind].name);
        write!(f, "{}x{}x{} {kind}", problem.m(), problem.n(), problem.k())?;
        problem.groups().map_or(Ok(()), |groups| write!(f, " of {}", groups.len()))
    }
}

/// Sizes are uniform in their logarithm. A layer is drawn again if estimating it takes more `effort`, which is its
/// multiply-adds with at least 64 rows to each weight.
pub fn draw(seed: u64, effort: f64) -> impl Iterator<Item = Layer> {
    let mut rng = Rng::with_seed(seed);
    TURNS.into_iter().cycle().map(move |kind| {
        let is_quick = |problem: &Problem| {
            let rows = problem.m().max(64 * problem.groups().map_or(1, <[u64]>::len));
            rows as f64 * problem.n() as f64 * problem.k() as f64 <= effort
        };
        let problem = std::iter::repeat_with(|| problem(&KINDS[kind], &mut rng)).find(is_quick);
        Layer { kind, problem: problem.expect("the draws never end") }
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
