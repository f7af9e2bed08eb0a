//! The host's cost of one warm launch: `cargo bench -p gemm-stand-in`.
//!
//! The stand-in drops each launch, so this is the runtime's own work from making the views to calling the generated
//! launcher, plus the stand-in's bookkeeping. What real ACL adds is not in it.

#![allow(unsafe_code)]

use std::env;
use std::process::ExitCode;
use std::time::Instant;

use gemm_dsl::{Auto, In, Kernel, Out, Tile, TuningTable, f16};
use gemm_runtime::{Arguments, Device, Result};
use gemm_stand_in::{Control, Toolkit};

#[allow(dead_code)]
#[path = "../../../gemm-runtime/tests/runtime/kernels.rs"]
mod kernels;
use kernels::{Experts, Gemm, Scaled};

const TARGET_NS: f64 = 2000.0;
const SIZE: usize = 1024;
/// The worse the alignment, the more candidates the auto policy weighs.
const AUTO_SHAPES: [[usize; 3]; 4] = [[SIZE; 3], [24, 256, 7168], [300, 300, 3000], [257, 129, 4001]];

#[derive(Kernel)]
#[kernel(policy = Auto)]
struct Chosen<'a> {
    a: In<'a, f16>,
    b: In<'a, f16>,
    c: Out<'a, f16>,
}

fn main() -> Result<ExitCode> {
    if env::var_os("STAND_IN_PROGRAMS").is_none() {
        let toolkit = Toolkit::install("9.1.0", env!("CARGO_BIN_EXE_stand-in-bisheng"), env!("CARGO_TARGET_TMPDIR"));
        let passed = toolkit.command(env::current_exe().unwrap()).status().unwrap().success();
        return Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let (device, control) = (Device::ascend(0)?, Control::load());
    control.discard_launches(true);
    let stream = device.stream()?;
    let (x, w, mut y) = (stream.zeros(SIZE * SIZE)?, stream.zeros(64 * SIZE * SIZE)?, stream.zeros(SIZE * SIZE)?);
    let (scale, counts) = (stream.zeros(SIZE)?, stream.zeros(64)?);
    // SAFETY: the buffers outlive every launch.
    let [lent_x, lent_w, mut lent_y] =
        [&x, &w, &y].map(|own| unsafe { device.borrow_buffer(own.address() as _, SIZE * SIZE) }.unwrap());
    let [gemm, scaled, experts, chosen] =
        [Gemm::SPEC, Scaled::SPEC, Experts::SPEC, Chosen::SPEC].map(|spec| device.load(&spec).unwrap());
    let decode = Gemm::SPEC.with_l1(Tile::new(16, 128, 512));
    let mut table = TuningTable::new(Gemm::SPEC);
    for m in 1..=TuningTable::MAX_ENTRIES {
        table = table.with_entry([m, SIZE, SIZE], decode)?;
    }
    let tuned = device.load_table(&table)?;
    let square = (SIZE, SIZE);

    let mut times = vec![
        time("dense", || {
            stream.launch(&gemm, Gemm { a: x.view(square)?, b: w.view(square)?, c: y.view_mut(square)? })
        })?,
        time("dense, borrowed memory", || {
            stream.launch(&gemm, Gemm { a: lent_x.view(square)?, b: lent_w.view(square)?, c: lent_y.view_mut(square)? })
        })?,
        time("dense, bound by name", || {
            let operands = Arguments::new().matrix("a", &x, square).matrix("b", &w, square);
            stream.launch(&gemm, operands.matrix_mut("c", &mut y, square))
        })?,
        time("epilogue and workspace", || {
            let (a, b, c) = (x.view(square)?, w.view(square)?, y.view_mut(square)?);
            stream.launch(&scaled, Scaled { a, b, c, scale: scale.per_row(), shift: 1.0 })
        })?,
        time("64 groups on the device", || {
            let (a, b, c) = (x.view(square)?, w.matrices(64, SIZE, SIZE)?, y.view_mut(square)?);
            stream.launch(&experts, Experts { a, b, c, groups: counts.groups() })
        })?,
        time("table of 1,024 shapes", || {
            stream.launch(&tuned, Gemm { a: x.matrix(500, SIZE)?, b: w.view(square)?, c: y.matrix_mut(500, SIZE)? })
        })?,
    ];
    let mut auto =
        |m, n, k| stream.launch(&chosen, Chosen { a: x.matrix(m, k)?, b: w.matrix(k, n)?, c: y.matrix_mut(m, n)? });
    times.push(time("Auto policy, a recent shape", || auto(SIZE, SIZE, SIZE))?);
    for [m, n, k] in AUTO_SHAPES {
        // More heights than the policy remembers.
        let mut heights = (m - 19..=m).cycle();
        let new = median(|| auto(heights.next().unwrap(), n, k))?;
        times.push(report(&format!("choosing for {m}x{n}x{k}"), new - median(|| auto(m, n, k))?));
    }
    Ok(if times.iter().all(|&ns| ns < TARGET_NS) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn time(name: &str, launch: impl FnMut() -> Result<()>) -> Result<f64> {
    Ok(report(name, median(launch)?))
}

fn report(name: &str, ns: f64) -> f64 {
    println!("{name:<30}{ns:>6.0} ns (target: under {TARGET_NS})");
    ns
}

/// The median of 101 rounds of 1,000 launches.
fn median(mut launch: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut round = |_| {
        let start = Instant::now();
        (0..1000).try_for_each(|_| launch()).map(|()| start.elapsed())
    };
    let mut rounds = (0..101).map(&mut round).collect::<Result<Vec<_>>>()?;
    rounds.sort();
    Ok(rounds[50].as_secs_f64() * 1e6)
}
