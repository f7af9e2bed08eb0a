//! How near its bound the auto policy comes in each format, by estimate for a 950PR_9589.
//!
//! `cargo bench -p gemm-tests --bench peak` prints the table of `docs/tuning.md`.

use gemm_dsl::KernelSpec;
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, SimulatorOptions};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The cube bounds the first, and HBM the second.
const SHAPES: [&str; 2] = ["6144x8192x7168", "16x8192x7168"];
const COLUMNS: &str = "column-major";
const ROWS: &str = "row-major";

/// Those of `a` lie along k.
fn scales(element: &str, of_a: Option<[u32; 2]>, of_b: [u32; 2], layout: &str) -> String {
    let one = |side, block: [u32; 2]| format!("type = '{element}', scales = '{side}', block = {block:?}");
    let of_a = of_a.map_or(String::new(), |block| format!("xs = {{ {} }}", one("a", block)));
    format!("{of_a}\nws = {{ {}, layout = '{layout}' }}", one("b", of_b))
}

fn main() -> Result<()> {
    let device = Device::simulator_with(SimulatorOptions::new().soc("950PR_9589".parse()?))?;
    let mx = |layout| scales("e8m0", Some([1, 32]), [32, 1], layout);
    let in_epilogue = || scales("f32", Some([1, 0]), [0, 1], ROWS);
    let formats = [
        ("bf16", "bf16", "bf16", COLUMNS, String::new()),
        ("i8, scaled by token and channel", "i8", "i8", COLUMNS, in_epilogue()),
        ("FP8, scaled the same", "f8e4m3", "f8e4m3", COLUMNS, in_epilogue()),
        ("MXFP8", "f8e4m3", "f8e4m3", COLUMNS, mx(COLUMNS)),
        ("MXFP4", "f4e2m1", "f4e2m1", COLUMNS, mx(COLUMNS)),
        ("MXFP8, `b` and its scales row-major", "f8e4m3", "f8e4m3", ROWS, mx(ROWS)),
        ("MXFP4, the same", "f4e2m1", "f4e2m1", ROWS, mx(ROWS)),
        ("MXFP8 by MXFP4", "f8e4m3", "f4e2m1", COLUMNS, mx(COLUMNS)),
        ("FP8 in groups of 128", "f8e4m3", "f8e4m3", COLUMNS, scales("f32", Some([1, 128]), [128, 128], ROWS)),
        ("bf16 by `i4` in groups of 128", "bf16", "i4", COLUMNS, scales("bf16", None, [128, 1], ROWS)),
    ];

    println!("| Format | {} | {} |\n|---|--:|--:|", SHAPES[0], SHAPES[1]);
    for (name, a, b, layout, scales) in formats {
        let matrices = format!("a = '{a}'\nb = {{ type = '{b}', layout = '{layout}' }}\nc = 'bf16'");
        let text = format!("arch = 'ascend-950'\npolicy = 'auto'\n[args]\n{matrices}\n{scales}");
        let module = device.load(&KernelSpec::from_toml(&text)?)?;
        print!("| {name} |");
        for shape in SHAPES {
            let found = profile(&module, &shape.parse::<Problem>()?, ProfileOptions::new())?;
            let us = found.estimated_us();
            print!(" {:.1}% ({us:.1} us) |", 100.0 * found.bound().us() / us);
        }
        println!();
    }
    Ok(())
}
