//! The default, auto and tuned kernels on matmuls from real language models, by estimate.
//!
//! `cargo bench -p gemm-tests --bench tuning [-- WORD..]` prints the tables of `docs/tuning.md`, for the workloads whose
//! names have one of the words. The word `soc=NAME` picks another chip than the 910B4-1, and `mx=f8e4m3` or `mx=f4e2m1`
//! runs the bf16 workloads in that MX format. The shapes and the vendor's times in `workloads.csv` are figures from
//! msopmodeling 1.0.9 (Huawei, MulanPSL-2.0).

use std::time::Instant;

use gemm_dsl::{KernelSpec, PolicyKind};
use gemm_runtime::check::Problem;
use gemm_runtime::internal::parse_group_sizes;
use gemm_runtime::profile::{Bound, ProfileOptions, profile};
use gemm_runtime::tune::{TuneOptions, tune};
use gemm_runtime::{Device, SimulatorOptions};

/// Where the vendor's times were measured.
const VENDOR_SOC: &str = "910B4-1";
const MX_SCALES: &str = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }
    ws = { type = 'e8m0', scales = 'b', block = [32, 1], layout = 'column-major' }\n";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(serde::Deserialize)]
struct Workload {
    name: String,
    category: String,
    element: String,
    /// Of `b`.
    layout: String,
    inputs: String,
    m: usize,
    n: usize,
    k: usize,
    groups: String,
    vendor_us: f64,
}

impl Workload {
    fn spec(&self, architecture: &str) -> Result<KernelSpec> {
        let Self { element, layout, .. } = self;
        let column = |name: &str, element: &str| format!("{name} = {{ type = '{element}', per = 'column' }}\n");
        let (epilogue, mut inputs) = match self.inputs.as_str() {
            "" => ("acc", String::new()),
            "bias" => ("acc + bias", column("bias", "f32")),
            "channel_scale+bias" => ("acc * channel + bias", column("channel", "f32") + &column("bias", "f32")),
            "channel_scale+token_scale" => {
                ("acc * channel * token", column("channel", "f32") + "token = { type = 'f32', per = 'row' }\n")
            }
            other => return Err(format!("unknown inputs {other}").into()),
        };
        if !matches!(element.as_str(), "bf16" | "i8") {
            inputs += MX_SCALES;
        }
        if !self.groups.is_empty() {
            inputs += "groups = { type = 'i64', split = 'm', list = 'cumulative' }";
        }
        let matrices = format!("a = '{element}'\nb = {{ type = '{element}', layout = '{layout}' }}\nc = 'bf16'");
        Ok(KernelSpec::from_toml(&format!(
            "arch = '{architecture}'\nepilogue = '{epilogue}'\n[args]\n{matrices}\n{inputs}"
        ))?)
    }

    fn problem(&self) -> Result<Problem> {
        let problem = Problem::new(self.m, self.n, self.k);
        Ok(if self.groups.is_empty() { problem } else { problem.with_groups(&parse_group_sizes(&self.groups)?) })
    }
}

struct Outcome {
    workload: Workload,
    default: f64,
    default_idles_half: bool,
    auto: f64,
    tuned: f64,
    bound: Bound,
    seconds: f64,
}

fn measure(device: &Device, workload: Workload) -> Result<Outcome> {
    let (spec, problem) = (workload.spec(device.soc().architecture())?, workload.problem()?);
    let start = Instant::now();
    let tuned = tune(device, &spec, &problem, TuneOptions::new().progress(true))?;
    let seconds = start.elapsed().as_secs_f64();
    let estimate = |spec: KernelSpec| profile(&device.load(&spec)?, &problem, ProfileOptions::new());
    let (default, auto) = (estimate(spec)?, estimate(spec.with_policy(PolicyKind::Auto))?);
    let outcome = Outcome {
        workload,
        default: default.estimated_us(),
        default_idles_half: 2 * default.working_cores() <= device.cube_cores() as usize,
        auto: auto.estimated_us(),
        tuned: tuned.best().estimated_us(),
        bound: tuned.bound(),
        seconds,
    };
    let Outcome { workload: Workload { name, m, n, k, vendor_us, .. }, default, auto, tuned: best, bound, .. } =
        &outcome;
    let vendor = if device.soc().name() == VENDOR_SOC { format!(" {vendor_us:.1} |") } else { String::new() };
    println!(
        "| {name} | {m}x{n}x{k} | {default:.1} | {auto:.1} | {best:.1} | {:.1} |{vendor} {} |",
        bound.us(),
        technique(tuned.best().spec())
    );
    Ok(outcome)
}

/// The winner's tile, and the settings that it has beyond preloading and shuffling.
fn technique(spec: &KernelSpec) -> String {
    let attributes = spec.to_attributes().replace("#[kernel(", "").replace(")]\n", ", ");
    let keys = ["Aswt", "stages", "depth", "resident", "split_k", "stream_k", "bypass_l2", "padding"];
    let settings = attributes.split(", ").filter(|setting| keys.iter().any(|key| setting.contains(key)));
    let words = settings
        .map(|setting| setting.replace(" = true", "").replace("swizzle = AswtSwizzle", "ASWT").replace(" = ", " "));
    [spec.l1().to_string()].into_iter().chain(words).collect::<Vec<_>>().join(", ")
}

/// Prints the geometric mean, the median and the range of `figure` over the outcomes that have one.
fn summarise(outcomes: &[Outcome], title: &str, figure: impl Fn(&Outcome) -> Option<f64>) {
    let mut values: Vec<f64> = outcomes.iter().filter_map(figure).collect();
    values.sort_by(f64::total_cmp);
    let (Some(least), Some(most), count) = (values.first(), values.last(), values.len()) else { return };
    let mean = (values.iter().map(|value| value.ln()).sum::<f64>() / count as f64).exp();
    let median = (values[(count - 1) / 2] + values[count / 2]) / 2.0;
    println!("| {title} | {count} | {mean:.3} | {median:.3} | {least:.3} | {most:.3} |");
}

fn main() -> Result<()> {
    let given = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (settings, words): (Vec<String>, _) = given.partition(|word| word.contains('='));
    let setting = |key: &str| settings.iter().find_map(|each| each.strip_prefix(key));
    let device = Device::simulator_with(SimulatorOptions::new().soc(setting("soc=").unwrap_or(VENDOR_SOC).parse()?))?;
    let (vendor, rule) = if device.soc().name() == VENDOR_SOC { (" Vendor, measured |", "--:|") } else { ("", "") };
    println!("| Workload | Shape | Default | Auto | Tuned | Bound |{vendor} The tuned kernel |");
    println!("|---|---|--:|--:|--:|--:|{rule}---|");
    let mut outcomes = Vec::new();
    for workload in csv::Reader::from_reader(include_str!("workloads.csv").as_bytes()).deserialize::<Workload>() {
        let mut workload = workload?;
        match setting("mx=") {
            Some(element) if workload.element == "bf16" => workload.element = element.into(),
            Some(_) => continue,
            None => {}
        }
        if words.is_empty() || words.iter().any(|word| workload.name.contains(word)) {
            outcomes.push(measure(&device, workload)?);
        }
    }

    println!("\n| Figure | Workloads | Geometric mean | Median | Least | Most |\n|---|--:|--:|--:|--:|--:|");
    summarise(&outcomes, "Default time over tuned", |each| Some(each.default / each.tuned));
    summarise(&outcomes, "The same, where the default idles half the cores", |each| {
        each.default_idles_half.then_some(each.default / each.tuned)
    });
    summarise(&outcomes, "Auto time over tuned", |each| Some(each.auto / each.tuned));
    summarise(&outcomes, "Tuned time over the bound", |each| Some(each.tuned / each.bound.us()));
    summarise(&outcomes, "Tuned share of cube peak, float prefill with k of 1024 or more", |each| {
        let Workload { category, element, k, .. } = &each.workload;
        (category == "prefill" && element != "i8" && *k >= 1024).then_some(each.bound.cube_us() / each.tuned)
    });
    summarise(&outcomes, "Tuned TB/s with the launch, decode above 25 MB", |each| {
        let megabytes = each.bound.bytes() as f64 / 1e6;
        (each.workload.category == "decode" && megabytes > 25.0).then_some(megabytes / each.tuned)
    });
    summarise(&outcomes, "Seconds to tune", |each| Some(each.seconds));
    Ok(())
}
