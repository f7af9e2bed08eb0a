//! What an epilogue and a prologue cost, by estimate for a 910B3 with the auto policy and a cold L2.
//!
//! `cargo bench -p gemm-tests --bench fusion` prints the tables of `docs/epilogues.md` and `docs/prologues.md`.

use gemm_dsl::{KernelSpec, bf16};
use gemm_runtime::check::Problem;
use gemm_runtime::profile::{ProfileOptions, profile};
use gemm_runtime::{Device, Module, SimulatorOptions};
use gemm_sim::{Compiler, EstimateOptions, KernelType, Launch, Memory, Program, Soc, Source};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const BF16: &str = "a = 'bf16'\nb = { type = 'bf16', layout = 'column-major' }\nc = 'bf16'";
const I8_WEIGHTS: &str =
    "b = { type = 'i8', layout = 'column-major' }\nc = 'bf16'\nchannel = { type = 'f32', per = 'column' }";
const BIAS: &str = "bias = { type = 'f32', per = 'column' }";
const GAMMA: &str = "gamma = { type = 'bf16', per = 'depth' }";
const NORM: &str = "prologue = 'a * gamma * ((a * a).row_mean() + 1e-6).rsqrt()'";

fn load(device: &Device, settings: &str, arguments: &[&str]) -> Result<Module> {
    Ok(device
        .load(&KernelSpec::from_toml(&format!("policy = 'auto'\n{settings}\n[args]\n{}", arguments.join("\n")))?)?)
}

fn estimate(kernel: &Module, problem: &Problem) -> Result<f64> {
    Ok(profile(kernel, problem, ProfileOptions::new())?.estimated_us())
}

/// Microseconds for the norm and the quantisation as their own launch, whose result is checked on rows of 3 and -4.
fn separate_launch(program: &Program, soc: Soc, [m, _, k]: [usize; 3]) -> Result<f64> {
    let memory = Memory::new()?;
    let buffers = [2 * m * k, 2 * k, m * k, 4 * m].map(|bytes| memory.allocate(bytes as u64));
    let buffers = buffers.into_iter().collect::<std::result::Result<Vec<_>, _>>()?;
    let pair = [3.0, -4.0].map(|value| bf16::from_f32(value).to_le_bytes()).concat();
    buffers[0].write(0, &pair.repeat(m * k / 2))?;
    buffers[1].write(0, &bf16::ONE.to_le_bytes().repeat(k))?;
    let slots: Vec<_> = buffers.iter().map(|buffer| buffer.address()).chain([k as u64]).collect();
    let (_, estimate) = Launch::new(program, &memory, soc, m as u32, &slots).run_and_estimate(EstimateOptions::new())?;
    let (mut codes, mut scale) = (vec![0; m * k], [0; 4]);
    buffers[2].read(0, &mut codes)?;
    buffers[3].read(0, &mut scale)?;
    assert!(
        codes == [95, -127_i8 as u8].repeat(m * k / 2)
            && (f32::from_le_bytes(scale) - 4.0 / 127.0 / 12.5_f32.sqrt()).abs() < 1e-8
    );
    Ok(estimate?.total_us())
}

fn main() -> Result<()> {
    let soc: Soc = "910B3".parse()?;
    let (device, cube) = (Device::simulator_with(SimulatorOptions::new().soc(soc))?, Problem::new(4096, 4096, 4096));
    let bare = load(&device, "", &[BF16])?;
    let ready = load(
        &device,
        "epilogue = 'acc * channel * token'",
        &["a = 'i8'\ntoken = { type = 'f32', per = 'row' }", I8_WEIGHTS],
    )?;
    let fused = load(
        &device,
        &format!("{NORM}\nepilogue = 'acc * channel'"),
        &["a = { type = 'bf16', quantise = 'i8' }", I8_WEIGHTS, GAMMA],
    )?;
    let pre = "pre = { type = 'bf16', per = 'element', output = 'acc + bias' }";

    println!("| At {cube} | Microseconds | Without | Ratio |\n|---|--:|--:|--:|");
    for (name, kernel, without) in [
        ("bf16, bias and exact GELU", &load(&device, "epilogue = '(acc + bias).gelu_erf()'", &[BF16, BIAS])?, &bare),
        (
            "The same, keeping the pre-activation",
            &load(&device, "epilogue = '(acc + bias).gelu_erf()'", &[BF16, BIAS, pre])?,
            &bare,
        ),
        (
            "bf16, softmax",
            &load(&device, "epilogue = '{ let e = (acc - acc.row_max()).exp(); e / e.row_sum() }'", &[BF16])?,
            &bare,
        ),
        ("RMSNorm, then bf16", &load(&device, NORM, &[BF16, GAMMA])?, &bare),
        ("RMSNorm and quantisation, then W8A8", &fused, &ready),
    ] {
        let (with, without) = (estimate(kernel, &cube)?, estimate(without, &cube)?);
        println!("| {name} | {with:.1} | {without:.1} | {:.3} |", with / without);
    }

    let folder = tempfile::tempdir()?;
    let source = Source::new(include_str!("norm_quantise.cpp"), "norm_quantise.cpp", "norm_quantise");
    let program = Compiler::find()?.compile(&source.soc(soc).kernel_type(KernelType::VectorOnly), folder.path())?;
    println!("\n| Shape | One launch | The norm's own launch | W8A8 | Ratio |\n|---|--:|--:|--:|--:|");
    for [n, k] in [[1536, 576], [4096, 4096], [2112, 7168], [12288, 4096], [28672, 7168]] {
        let problem = Problem::new(8, n, k);
        let (one, first, second) = (
            estimate(&fused, &problem)?,
            separate_launch(&program, soc, problem.shape())?,
            estimate(&ready, &problem)?,
        );
        println!("| {problem} | {one:.1} | {first:.1} | {second:.1} | {:.3} |", one / (first + second));
    }
    Ok(())
}
