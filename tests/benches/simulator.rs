//! The simulator's speed on the default kernel, as ratios taken in one run: `cargo bench --bench simulator`.
//! The yardstick is sgemm through numpy, which `PYTHON` (default `python3`) must be able to import.

use std::error::Error;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use gemm_codegen::Request;
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{ElementType, KernelSpec, LayoutKind};
use gemm_sim::{Compiler, Launch, Memory, Region, Soc, Source};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: u64 = 4096;
/// Its cube is ten times `SIDE`'s, and a little more.
const LARGE_SIDE: u64 = 8832;

const SGEMM: &str = "import numpy, timeit
a, b = (numpy.random.rand(4096, 4096).astype('f4') for _ in 'ab')
print(min(timeit.repeat(lambda: a @ b, number=1, repeat=4)))";

fn sgemm_seconds() -> Result<f64> {
    let python = env::var("PYTHON").unwrap_or("python3".into());
    // These would pin OpenBLAS to a slower kernel than the CPU's own.
    let output = Command::new(&python)
        .env_remove("OPENBLAS_CORETYPE")
        .env_remove("OPENBLAS_L2_SIZE")
        .args(["-c", SGEMM])
        .output()?;
    if !output.status.success() {
        return Err(format!("{python} cannot run numpy: {}", String::from_utf8_lossy(&output.stderr).trim()).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// The best time of `runs` launches with hazard checks on.
fn launch_seconds(input: ElementType, output: ElementType, side: u64, values: bool, runs: usize) -> Result<f64> {
    let spec = format!("[args]\na.type = '{0}'\nb.type = '{0}'\nc.type = '{1}'", input.name(), output.name());
    let source = gemm_codegen::generate(&KernelSpec::from_toml(&spec)?)?;
    let (unit, dir) = (&source.units()[0], tempfile::tempdir()?);
    let program = Compiler::find()?.compile(&Source::new(unit.text(), "kernel.cpp", unit.entry()), dir.path())?;

    let (memory, soc, mut rng) = (Memory::new()?, Soc::default(), fastrand::Rng::with_seed(0));
    let allocate = |element: ElementType| memory.allocate(side * side * element.size() as u64);
    let tensors = [(allocate(input)?, input), (allocate(input)?, input), (allocate(output)?, output)];
    // As halves, these bytes are normal numbers of either sign below 1.
    let row: Vec<u8> = (0..side as usize * input.size()).map(|_| rng.u8(..) & 0x9b | 0x20).collect();
    for (tensor, _) in &tensors[..2] {
        (0..side).try_for_each(|index| tensor.write(index * row.len() as u64, &row))?;
    }
    let arguments = tensors.each_ref().map(|(tensor, element)| Value {
        owner: None,
        address: tensor.address(),
        shape: Shape::Matrices(Extent::dense(*element, LayoutKind::RowMajor, 1, side, side)),
    });
    let mut plan =
        source.plan(&arguments, Request { cores: soc.cube_cores(), blocks: None, tile: None, choice: None })?;
    let (blocks, outputs) = (plan.blocks(), [Region::contiguous(tensors[2].0.address(), tensors[2].0.size())]);
    let launch = Launch::new(&program, &memory, soc, blocks, plan.bind(0, Launch::SYNC_ADDRESS))
        .values(values)
        .writable(&outputs);
    (0..runs).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        launch.run()?;
        Ok(best.min(start.elapsed().as_secs_f64()))
    })
}

fn peak_mib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

fn main() -> Result<()> {
    use ElementType::{F16, I8, I32};
    let sgemm = sgemm_seconds()?;
    println!("OpenBLAS sgemm, {SIDE}^3: {sgemm:.2} s ({:.0} GFLOP/s)", 2e-9 * (SIDE as f64).powi(3) / sgemm);
    let half = launch_seconds(F16, F16, SIDE, true, 4)?;
    println!("f16, every check: {half:.2} s, {:.2} times sgemm (target: at most 3)", half / sgemm);
    let int = launch_seconds(I8, I32, SIDE, true, 4)?;
    println!("i8, every check: {int:.2} s, {:.2} times f16 (target: at most 1)", int / half);
    println!("f16, hazards only: {:.2} s (target: under 1)", launch_seconds(F16, F16, SIDE, false, 4)?);
    let (large, work) = (launch_seconds(F16, F16, LARGE_SIDE, true, 1)?, (LARGE_SIDE as f64 / SIDE as f64).powi(3));
    println!("f16, {LARGE_SIDE}^3: {large:.2} s, {:.1} times the time for {work:.1} times the work", large / half);
    let tensors = (3 * 2 * LARGE_SIDE * LARGE_SIDE) as f64 / f64::from(1 << 20);
    println!(
        "peak memory beyond its {tensors:.0} MiB of tensors: {:.0} MiB (target: at most 256)",
        peak_mib()? - tensors
    );
    Ok(())
}
