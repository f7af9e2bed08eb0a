//! The simulator's speed on the default kernel, as ratios taken in one run: `cargo bench --bench simulator`.
//! The yardstick is sgemm through numpy, which `PYTHON` (default `python3`) must be able to import.

use std::error::Error;
use std::process::Command;
use std::time::Instant;
use std::{env, fmt, fs};

use gemm_codegen::Request;
use gemm_dsl::internal::{Extent, Shape, Value};
use gemm_dsl::{ElementType, KernelSpec, LayoutKind};
use gemm_sim::{Compiler, Launch, Memory, Region, Soc, Source};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: u64 = 4096;
/// Its cube is ten times `SIDE`'s, and a little more.
const LARGE_SIDE: u64 = 8832;

const SGEMM: &str = "import numpy, time
a, b = (numpy.random.rand(4096, 4096).astype('f4') for _ in 'ab')
def run():
    wall, cpu = time.perf_counter(), time.process_time()
    a @ b
    return time.perf_counter() - wall, time.process_time() - cpu
print(*min(run() for _ in range(4)))";

const HALVES: &str = "[args]\na = 'f16'\nb = 'f16'\nc = 'f16'";
const INTEGERS: &str = "[args]\na = 'i8'\nb = 'i8'\nc = 'i32'";
/// Its results pass through the workspace and the vector cores.
const MIXED: &str = "epilogue = '0.5 * acc'\n[args]\na = 'f16'\nb = 'f16'\nc = 'f16'";

/// On a busy machine only the CPU time means much.
#[derive(Clone, Copy)]
struct Seconds {
    wall: f64,
    cpu: f64,
}

impl Seconds {
    fn over(self, other: Self) -> String {
        format!("{:.2} (CPU {:.2})", self.wall / other.wall, self.cpu / other.cpu)
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s (CPU {:.2} s)", self.wall, self.cpu)
    }
}

/// User and system time of this process and its finished children, which Linux counts in hundredths of a second.
fn cpu_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    stat.split(' ').skip(13).take(4).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

fn sgemm() -> Result<Seconds> {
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
    let text = String::from_utf8(output.stdout)?;
    let (wall, cpu) = text.trim().split_once(' ').ok_or("numpy printed no times")?;
    Ok(Seconds { wall: wall.parse()?, cpu: cpu.parse()? })
}

/// The best time of `runs` launches with hazard checks on.
fn launch(spec: &str, side: u64, values: bool, runs: usize) -> Result<Seconds> {
    let spec = KernelSpec::from_toml(spec)?;
    let [input, output] = [0, 2].map(|at| spec.arguments()[at].element());
    let source = gemm_codegen::generate(&spec)?;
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
    let workspace = memory.allocate(plan.workspace_bytes())?;
    let outputs = [&tensors[2].0, &workspace].map(|output| Region::contiguous(output.address(), output.size()));
    let blocks = plan.blocks();
    let launch = Launch::new(&program, &memory, soc, blocks, plan.bind(workspace.address(), Launch::SYNC_ADDRESS))
        .values(values)
        .writable(&outputs);
    (0..runs).try_fold(Seconds { wall: f64::INFINITY, cpu: f64::INFINITY }, |best, _| {
        let (start, cpu) = (Instant::now(), cpu_seconds()?);
        launch.run()?;
        Ok(Seconds { wall: best.wall.min(start.elapsed().as_secs_f64()), cpu: best.cpu.min(cpu_seconds()? - cpu) })
    })
}

fn peak_mib() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

fn main() -> Result<()> {
    let sgemm = sgemm()?;
    println!("OpenBLAS sgemm, {SIDE}^3: {sgemm}, {:.0} GFLOP/s", 2e-9 * (SIDE as f64).powi(3) / sgemm.wall);
    let half = launch(HALVES, SIDE, true, 4)?;
    println!("f16, every check: {half}, {} times sgemm", half.over(sgemm));
    let int = launch(INTEGERS, SIDE, true, 4)?;
    println!("i8, every check: {int}, {} times f16", int.over(half));
    println!("f16, hazards only: {}", launch(HALVES, SIDE, false, 4)?);
    let mixed = launch(MIXED, SIDE, true, 2)?;
    println!("f16 with a vector epilogue: {mixed}, {} times sgemm", mixed.over(sgemm));
    let work = (LARGE_SIDE as f64 / SIDE as f64).powi(3);
    for (name, spec, small) in [("f16", HALVES, half), ("with the epilogue", MIXED, mixed)] {
        let large = launch(spec, LARGE_SIDE, true, 1)?;
        println!("{name}, {LARGE_SIDE}^3: {large}, {} times as long for {work:.1} times the work", large.over(small));
    }
    let tensors = (3 * 2 * LARGE_SIDE * LARGE_SIDE) as f64 / f64::from(1 << 20);
    println!("peak memory beyond its {tensors:.0} MiB of tensors: {:.0} MiB", peak_mib()? - tensors);
    Ok(())
}
