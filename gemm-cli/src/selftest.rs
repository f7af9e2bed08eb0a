//! `ascend-gemm selftest`: every kernel family on a device and on the simulator, with a report to attach to a bug.

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;

use gemm_dsl::ArchKind;
use gemm_runtime::check::{Case, Fill, Tensors};
use gemm_runtime::internal::{Sample, arch_of, catalogue, check_compiler, default_soc, diagnose, printable};
use gemm_runtime::{Device, DeviceName, Error, ErrorKind, LaunchOptions, Precompiler, Result, SimulatorOptions};

use crate::bad_input;
use crate::options::DeviceArgs;
use crate::output::Destination;

const EXAMPLES: &str = "\
Examples:
  ascend-gemm selftest --compile-only
  ascend-gemm selftest --compile-only --soc 950PR_9589
  ascend-gemm selftest --device npu:0
  ascend-gemm selftest --device npu:0 --only grouped_m --only w8a8";

const FILLS: [Fill; 2] = [Fill::WholeNumbers, Fill::Random];

/// Run every kernel family on a device and on the simulator, compare them, and write a report
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    device: DeviceArgs,
    /// Only build the kernels with bisheng, which needs CANN but no NPU. --soc says for which architecture
    #[arg(long, conflicts_with = "device")]
    compile_only: bool,
    /// Test just this kernel. It can be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "ascend-gemm-selftest.txt")]
    report: PathBuf,
}

enum Subject {
    Bisheng,
    Simulator(Device),
    Npu { npu: Device, simulator: Device },
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (arch, samples) = chosen(&args)?;
    let destination = Destination::new(&args.report)?;
    let subject = Subject::open(&args, arch)?;
    let (title, device) = match &subject {
        Subject::Bisheng => {
            (format!("bisheng alone, for {}; no kernel is run", arch.spelling()), DeviceName::Simulator)
        }
        Subject::Simulator(device) => (format!("{device} alone; no NPU is used"), device.name()),
        Subject::Npu { npu, .. } => (format!("{npu} and the simulator"), npu.name()),
    };
    let mut report = format!("ascend-gemm {} on {OS} {ARCH}: self-test of {title}\n", env!("CARGO_PKG_VERSION"));
    say!("{report}");
    diagnose(device).iter().for_each(|finding| report += &format!("\n{finding}"));
    report += "\n\n";

    let save = |text: String| destination.replace(|file| file.write_all(text.as_bytes()));
    let (mut passed, mut failures, mut details) = (0, Vec::new(), String::new());
    for sample @ Sample { spec, problem, blocks } in &samples {
        let name = sample.name();
        // If the process dies or is stopped, the report still says where.
        save(format!("{report}{:<8}{name} was begun, and did not end\n{details}", "?"))?;
        let outcome = subject.test(sample);
        let line = match &outcome {
            Ok(remark) => format!("{:<8}{name:<24}{remark}", "ok"),
            Err(error) => format!("{:<8}{name:<24}{}", "FAILED", error.to_string().lines().next().unwrap_or_default()),
        };
        say!("{line}");
        report += &format!("{line}\n");
        let Err(error) = outcome else {
            passed += 1;
            continue;
        };
        let blocks = blocks.map(|blocks| format!(", {blocks} blocks")).unwrap_or_default();
        details += &format!("\n== {name} on {problem}{blocks}\n{error}\n\n{}", spec.to_toml());
        failures.push(error.kind());
        if error.may_still_be_running() {
            details += "\nThe test stopped here, because this kernel may still occupy the device.\n";
            break;
        }
    }

    let summary = format!("{passed} of {} kernels passed", samples.len());
    save(format!("{report}\n{summary}\n{details}"))?;
    let summary = format!("{summary}; the report is in {}", printable(args.report.display()));
    match failures.first() {
        Some(_) if failures.contains(&ErrorKind::Kernel) => Err(Error::new(ErrorKind::Kernel, summary)),
        Some(_) => Err(Error::new(ErrorKind::Environment, summary)),
        None => {
            say!("\n{summary}");
            Ok(())
        }
    }
}

/// The architecture to test, and its samples that `--only` leaves. Where nothing else decides, the first name does.
fn chosen(args: &Args) -> Result<(ArchKind, Vec<Sample>)> {
    let (mut samples, names) = (catalogue(), &args.only);
    let is_open = args.device.soc.is_none() && (args.compile_only || args.device.name()? == DeviceName::Simulator);
    let named = samples.iter().find(|sample| names.first().is_some_and(|name| name == sample.name()));
    let arch = match named {
        Some(sample) if is_open => sample.spec.arch(),
        _ if args.compile_only => arch_of(args.device.soc.unwrap_or_default()),
        _ => args.device.arch()?,
    };
    samples.retain(|sample| sample.spec.arch() == arch);
    let known: Vec<_> = samples.iter().map(Sample::name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let (arch, known) = (arch.spelling(), known.join(", "));
        return Err(bad_input(format!("there is no kernel {name:?} for {arch}; the kernels are {known}")));
    }
    samples.retain(|sample| names.is_empty() || names.iter().any(|name| name == sample.name()));
    Ok((arch, samples))
}

impl Subject {
    /// A missing compiler is one error here, not one for each kernel.
    fn open(args: &Args, arch: ArchKind) -> Result<Self> {
        if args.compile_only {
            return check_compiler(DeviceName::Npu(0), arch).map(|()| Self::Bisheng);
        }
        let device = args.device.open_or(default_soc(arch))?;
        check_compiler(device.name(), arch)?;
        if device.is_simulator() {
            return Ok(Self::Simulator(device));
        }
        Ok(Self::Npu { simulator: Device::simulator_with(SimulatorOptions::new().soc(device.soc()))?, npu: device })
    }

    fn test(&self, sample: &Sample) -> Result<String> {
        match self {
            Self::Bisheng => Precompiler::for_npu().to_bytes(&[sample.spec]).map(|_| "compiled".into()),
            Self::Simulator(simulator) => checked_outputs(simulator, sample).map(|_| "within tolerance".into()),
            Self::Npu { npu, simulator } => match (checked_outputs(npu, sample), checked_outputs(simulator, sample)) {
                (Ok(real), Ok(simulated)) => {
                    let [whole, random] = [0, 1].map(|fill| differences(&real[fill], &simulated[fill]));
                    Ok(format!("unlike the simulator: {whole} on whole numbers, {random} on random inputs"))
                }
                (Err(error), Ok(_)) => Err(error.context("only on the NPU")),
                (Err(error), Err(_)) => Err(error.context("on the NPU, and the simulator failed too")),
                (Ok(_), Err(error)) => Err(error.context("only on the simulator")),
            },
        }
    }
}

/// The outputs for each fill, once they have been held against the reference.
fn checked_outputs(device: &Device, Sample { spec, problem, blocks }: &Sample) -> Result<Vec<Tensors>> {
    // A fault ends its stream, so each kernel has its own.
    let (stream, kernel) = (device.stream()?, device.load(spec)?);
    let run = |fill| {
        let case = Case::new(spec, problem, fill, 0)?;
        let mut operands = case.upload(&stream)?;
        let blocks = blocks.map(|blocks| blocks.min(device.cube_cores()));
        operands.launch(&stream, &kernel, LaunchOptions::new().blocks(blocks))?;
        let outputs = operands.download(&stream)?;
        case.compare(&outputs).map(|_| outputs)
    };
    FILLS.into_iter().map(run).collect()
}

/// How many elements have other bits, out of how many.
fn differences(real: &Tensors, simulated: &Tensors) -> String {
    let pairs = || {
        real.values().zip(simulated.values()).flat_map(|(real, simulated)| {
            let size = real.element().size();
            real.bytes().chunks(size).zip(simulated.bytes().chunks(size))
        })
    };
    format!("{}/{}", pairs().filter(|(real, simulated)| real != simulated).count(), pairs().count())
}
