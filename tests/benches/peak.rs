//! The share of cube peak that the auto policy reaches on one large product, by estimate for a 950PR_9589.
//!
//! `cargo bench -p gemm-tests --bench peak` prints the table of `docs/tuning.md`.

use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, SimulatorOptions};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LAYOUTS: [&str; 2] = ["column-major", "row-major"];

fn mx_scales(layout: &str) -> String {
    let of_a = "xs = { type = 'e8m0', scales = 'a', block = [1, 32] }";
    format!("{of_a}\nws = {{ type = 'e8m0', scales = 'b', block = [32, 1], layout = '{layout}' }}")
}

fn main() -> Result<()> {
    let device = Device::simulator_with(SimulatorOptions::new().soc("950PR_9589".parse()?))?;
    let problem = Problem::new(6144, 8192, 7168);
    let mut formats = vec![("bf16".to_owned(), "bf16", String::new())];
    for (name, element) in [("MXFP8", "f8e4m3"), ("MXFP4", "f4e2m1")] {
        formats.extend(LAYOUTS.map(|layout| (format!("{name}, scales of `b` {layout}"), element, mx_scales(layout))));
    }
    let in_blocks = "xs = { type = 'f32', scales = 'a', block = [1, 128] }
        ws = { type = 'f32', scales = 'b', block = [128, 128] }";
    formats.push(("FP8, f32 scales for each 128 of k".into(), "f8e4m3", in_blocks.into()));

    println!("| Format | `b` {} | `b` {} |\n|---|--:|--:|", LAYOUTS[0], LAYOUTS[1]);
    for (name, element, scales) in formats {
        print!("| {name} |");
        for layout in LAYOUTS {
            let matrices = format!("a = '{element}'\nb = {{ type = '{element}', layout = '{layout}' }}\nc = 'bf16'");
            let text = format!("arch = 'ascend-950'\npolicy = 'auto'\n[args]\n{matrices}\n{scales}");
            let found = profile(&device.load(&KernelSpec::from_toml(&text)?)?, &problem, ProfileOptions::new())?;
            print!(" {:.1}% ({:.0} us) |", 100.0 * found.peak_share(), found.estimated_us());
        }
        println!();
    }
    Ok(())
}
