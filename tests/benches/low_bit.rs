//! How many times as fast as bf16 each low-bit kernel is, by estimate for a 910B3 with the auto policy and a cold L2.
//!
//! `cargo bench -p gemm-tests --bench low_bit` prints the table of `docs/low-bit.md`. Words after `--` pick rows.

use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, SimulatorOptions};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CHANNEL: &str = "bs = { type = 'f32', scales = 'b', block = [0, 1] }";
const TOKEN: &str = "xs = { type = 'f32', scales = 'a', block = [1, 0] }";
const GROUPS: &str = "bs = { type = 'bf16', scales = 'b', block = [128, 1] }";
const HALF_GROUPS: &str = "bs = { type = 'f16', scales = 'b', block = [128, 1] }";
const ZEROS: &str = "bz = { type = 'i4', zeros = 'b', block = [128, 1] }";
const EXPONENTS: &str = "bs = { type = 'e8m0', scales = 'b', block = [32, 1] }";
const PLAIN: &str = "column-major";
const DIGITS: &str = "digits = true";

/// A name, the settings, the types of `a` and `b` with the layout of `b`, and further arguments.
type Row = (&'static str, &'static str, [&'static str; 3], &'static [&'static str]);

const ROWS: [Row; 11] = [
    ("W4A4", "", ["i4", "i4", PLAIN], &[CHANNEL, TOKEN]),
    ("W4A8", "", ["i8", "i4", PLAIN], &[CHANNEL, TOKEN]),
    ("W8A8", "", ["i8", "i8", PLAIN], &[CHANNEL, TOKEN]),
    ("W8A16, digits", DIGITS, ["bf16", "i8", PLAIN], &[CHANNEL]),
    ("W4A16, groups of 128, digits", DIGITS, ["bf16", "i4", PLAIN], &[GROUPS]),
    ("W8A16", "", ["bf16", "i8", PLAIN], &[CHANNEL]),
    ("W4A16, groups of 128", "", ["bf16", "i4", PLAIN], &[GROUPS]),
    ("The same in f16, with zero points", "", ["f16", "i4", PLAIN], &[HALF_GROUPS, ZEROS]),
    ("MXFP4", "", ["bf16", "f4e2m1", PLAIN], &[EXPONENTS]),
    ("MXFP4 as `FractalNz`", "", ["bf16", "f4e2m1", "fractal-nz"], &[EXPONENTS]),
    ("Block FP8", "", ["bf16", "f8e4m3", PLAIN], &["bs = { type = 'f32', scales = 'b', block = [128, 128] }"]),
];

/// A dense layer, and then the experts that one device holds of DeepSeek-V3 (gate and up) and Qwen3-235B (down).
fn problems() -> Vec<Problem> {
    let dense = [1, 8, 32, 256, 4096].map(|m| Problem::new(m, 28672, 7168));
    let experts = [([4096, 7168], [3, 0, 5, 1, 2, 9, 4, 8]), ([4096, 1536], [7, 1, 0, 12, 3, 3, 2, 4])];
    dense.into_iter().chain(experts.map(|([n, k], rows)| Problem::new(32, n, k).with_groups(&rows))).collect()
}

fn estimate(device: &Device, (_, settings, [a, b, layout], more): Row, problem: &Problem) -> Result<f64> {
    let groups =
        if problem.groups().is_some() { "groups = { type = 'i64', split = 'm', list = 'counts' }" } else { "" };
    let (c, more) = (if a == "f16" { a } else { "bf16" }, more.join("\n"));
    let arguments = format!("a = '{a}'\nb = {{ type = '{b}', layout = '{layout}' }}\nc = '{c}'\n{more}\n{groups}");
    let kernel = device.load(&KernelSpec::from_toml(&format!("policy = 'auto'\n{settings}\n[args]\n{arguments}"))?)?;
    Ok(profile(&kernel, problem, ProfileOptions::new())?.estimated_us())
}

fn print_row(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "));
}

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (device, problems) = (Device::simulator_with(SimulatorOptions::new().soc("910B3".parse()?))?, problems());
    let times = |row| problems.iter().map(|problem| estimate(&device, row, problem)).collect::<Result<Vec<_>>>();
    let mut best = vec![f64::INFINITY; problems.len()];
    for layout in [PLAIN, "fractal-nz-transposed"] {
        best =
            best.iter().zip(times(("", "", ["bf16", "bf16", layout], &[]))?).map(|(old, new)| old.min(new)).collect();
    }
    let title = |problem: &Problem| match problem.groups() {
        Some(_) => format!("Experts of {}x{}", problem.n(), problem.k()),
        None => format!("m = {}", problem.m()),
    };
    print_row("Kernel", problems.iter().map(title));
    println!("|---|{}", "--:|".repeat(problems.len()));
    print_row("bf16, in microseconds", best.iter().map(|us| format!("{us:.0}")));
    for row in ROWS.into_iter().filter(|row| words.is_empty() || words.iter().any(|word| row.0.contains(word))) {
        print_row(row.0, times(row)?.iter().zip(&best).map(|(us, bf16)| format!("{:.2}", bf16 / us)));
    }
    Ok(())
}
