//! `ascend-gemm simulate`: checks, runs and times any Ascend C kernel.

mod argument;
mod buffers;
mod report;

use std::path::{Path, PathBuf};

use gemm_runtime::internal::printable;
use gemm_runtime::internal::scratch::{Listed, to_its_end};
use gemm_runtime::{Error, ErrorKind, Result};
use gemm_sim::{Compiler, Estimate, EstimateOptions, KernelType, Launch, Memory, Program, Report, Soc, Source};
use serde_json::{Value, json};

use self::argument::{Argument, describe};
use self::buffers::{Buffer, input_paths};
use crate::bad_input;
use crate::options::{MAX_SOURCE_BYTES, SourceArgs, read_any_text};
use crate::output::{Destination, commit};
use crate::sources::Sources;
use crate::spinner::while_showing;

const HELP: &str = "\
Give one --arg for each parameter of the entry, in order:
  in=FILE               a tensor or a tiling struct that the kernel only reads
  inout=FILE            a tensor that it changes; the file is rewritten
  out=FILE:TYPE:SHAPE   a tensor that it writes, such as out=y.npy:f16:8x2048
  scratch=BYTES         a workspace that starts dirty, such as scratch=16M; with zeros=BYTES it starts at 0
  list=FILE,FILE        a list for ListTensorDesc; a member may be inout=FILE or out=FILE:TYPE:SHAPE too
  TYPE=VALUE            a number, such as u32=64 or f32=0.5; u64=0 is a null pointer too
FILE is .npy, .safetensors (FILE:TENSOR names one of several) or raw .bin.

Examples:
  ascend-gemm simulate add.cpp --entry add --blocks 8 --arg in=x.npy --arg in=y.npy --arg out=z.npy:f16:8x2048
  ascend-gemm simulate op.cpp --entry 'op<half>' -I include -D TILING_KEY_VAR=1 --arg inout=x.npy --arg in=tiling.bin --json";

/// Check any Ascend C kernel on the simulator, write its outputs and estimate its time
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The kernel's source. Host code in it is left out
    #[arg(value_name = "FILE.cpp", value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// The __global__ function, with its namespace and template arguments if it has any
    #[arg(long, value_name = "NAME")]
    entry: String,
    /// The number of blocks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=65535))]
    blocks: u32,
    /// Look here too for included files
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// The chip to simulate
    #[arg(long, value_name = "NAME", default_value_t)]
    soc: Soc,
    /// The next parameter's argument; see below
    #[arg(long = "arg", value_name = "ARG")]
    arguments: Vec<Argument>,
    /// The cores of a block, such as AIV_ONLY or MIX_AIC_1_2 [default: what the source names, or its calls need]
    #[arg(long, value_name = "TYPE", value_parser = kernel_type)]
    kernel_type: Option<KernelType>,
    /// Do not assume the barriers and scalar events that bisheng adds on vector cores unless --cce-auto-sync=off
    #[arg(long)]
    no_auto_sync: bool,
    /// Let the kernel store values that were never computed in its outputs, as it may in scratch
    #[arg(long)]
    allow_dirty_stores: bool,
    /// Take the kernel to be endless once its cores have issued this many instructions in all
    #[arg(long, value_name = "N", default_value_t = 1 << 25)]
    max_instructions: u64,
    /// Print the findings and the estimate as JSON
    #[arg(long)]
    json: bool,
    /// Write the estimated timeline as JSON that ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn kernel_type(text: &str) -> Result<KernelType, String> {
    use KernelType::{CubeOnly, Mix0To1, Mix1To0, Mix1To1, Mix1To2, VectorOnly};
    let (all, wanted) = ([CubeOnly, VectorOnly, Mix1To0, Mix0To1, Mix1To1, Mix1To2], text.to_ascii_uppercase());
    let found = all.into_iter().find(|each| each.to_string() == wanted.trim_start_matches("KERNEL_TYPE_"));
    found.ok_or_else(|| format!("the types are {}", all.map(|each| each.to_string()).join(", ")))
}

pub(crate) fn run(args: Args) -> Result<()> {
    let kernel = SourceArgs { source: Some(args.file.clone()), include: args.include.clone() };
    kernel.check_directories()?;
    let text = read_any_text(&args.file, MAX_SOURCE_BYTES)?;
    let inputs = args.arguments.iter().map(input_paths).collect::<Result<Vec<_>>>()?;
    let (sources, memory) = (Sources::new(inputs.iter().flatten()).with_kernel(&kernel), Memory::new()?);
    let parameters = (args.arguments.iter())
        .map(|argument| Buffer::new(argument, &memory, &sources).map_err(|error| about(argument, error)))
        .collect::<Result<Vec<_>>>()?;
    let buffers = Buffer::with_members(&parameters);
    let trace = args.trace.as_deref().map(|path| sources.destination(path)).transpose()?;
    refuse_shared_files(buffers.iter().filter_map(|buffer| Some(&buffer.output.as_ref()?.destination)).chain(&trace))?;

    let (directory, _listed) = Listed::new(tempfile::tempdir)
        .map_err(|error| Error::new(ErrorKind::Environment, format!("cannot make a temporary directory: {error}")))?;
    let program = while_showing("compiling", || compile(&args, &kernel, &text, directory.path()))?;
    match_parameters(&args, &program, &parameters)?;

    let mut summary = json!({
        "entry": args.entry,
        "kernel_type": program.kernel_type().to_string(),
        "soc": args.soc.name(),
        "blocks": args.blocks,
        "findings": [],
        "warnings": [],
        "outputs": [],
        "estimated_us": null,
    });
    let (checked, estimate) = match while_showing("simulating", || launch(&args, &program, &memory, &parameters)) {
        Ok(outcome) => outcome,
        Err(error) => {
            match error.fault() {
                Some(fault) if args.json => {
                    summary["findings"] = json!([report::fault_json(fault)]);
                    summary["printed"] = fault.printed().into();
                    say!("{summary:#}");
                }
                fault => fault.into_iter().for_each(|fault| report::say_printed(fault.printed())),
            }
            return Err(error);
        }
    };
    write_files(&args, &buffers, trace.as_ref().zip(estimate.as_ref()))?;
    conclude(&args, summary, &buffers, &checked, estimate.as_ref())
}

fn about(argument: &Argument, error: Error) -> Error {
    error.context(format!("--arg {}", argument.text))
}

fn refuse_shared_files<'a>(destinations: impl Iterator<Item = &'a Destination>) -> Result<()> {
    let mut seen = std::collections::BTreeSet::new();
    match destinations.into_iter().find(|destination| !seen.insert(&destination.target)) {
        Some(twice) => Err(bad_input(format!("{} is named twice; each output needs a file", twice.target.display()))),
        None => Ok(()),
    }
}

fn compile(args: &Args, kernel: &SourceArgs, text: &str, directory: &Path) -> Result<Program> {
    let name = args.file.to_string_lossy();
    let source = Source::new(text, &name, args.entry.trim()).soc(args.soc).infer_kernel_type().lenient();
    let source = args.kernel_type.into_iter().fold(source, Source::kernel_type);
    let source = kernel.own_directory().into_iter().fold(source, Source::own_dir);
    let source = kernel.directories().into_iter().fold(source, Source::include_dir);
    let defines = args.define.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
    let source = defines.fold(source, |source, (name, value)| source.define(name, value));
    Ok(to_its_end(|| Compiler::find()?.compile(&source, directory))?)
}

fn match_parameters(args: &Args, program: &Program, buffers: &[Buffer]) -> Result<()> {
    let (parameters, given) = (program.parameters(), args.arguments.len());
    if parameters.len() != given {
        let list: String =
            (1..).zip(parameters).map(|(number, each)| format!("\n  {number}. {}", describe(*each))).collect();
        let count = parameters.len();
        return Err(bad_input(format!(
            "{} needs one --arg for each of its {count} parameters, and has {given}{list}",
            args.entry
        )));
    }
    for (number, ((argument, buffer), &parameter)) in (1..).zip(args.arguments.iter().zip(buffers).zip(parameters)) {
        if !argument.form.suits(parameter) {
            return Err(about(
                argument,
                bad_input(format!("parameter {number} of {} is {}", args.entry, describe(parameter))),
            ));
        }
        buffer.check_size(parameter).map_err(|error| about(argument, error))?;
    }
    Ok(())
}

fn launch(
    args: &Args,
    program: &Program,
    memory: &Memory,
    parameters: &[Buffer],
) -> Result<(Report, Option<Estimate>)> {
    let slots: Vec<_> = parameters.iter().map(|buffer| buffer.slot).collect();
    let buffers = Buffer::with_members(parameters);
    let writable: Vec<_> =
        buffers.iter().filter(|buffer| buffer.is_writable).filter_map(|buffer| buffer.region()).collect();
    let launch = Launch::new(program, memory, args.soc, args.blocks, &slots).assume_auto_sync(!args.no_auto_sync);
    let launch = launch.instruction_limit(args.max_instructions);
    let scratch = buffers
        .iter()
        .filter(|buffer| buffer.is_scratch || args.allow_dirty_stores)
        .filter_map(|buffer| buffer.region());
    let launch =
        scratch.fold(launch.writable(&writable).lenient_padding(true).assume_sync_address(true), Launch::workspace);
    let outcome = launch.run_and_estimate(EstimateOptions::new().timeline(args.trace.is_some()));
    let (report, estimate) = outcome.map_err(|error| annotate(&buffers, error.into()))?;
    Ok((report, estimate.inspect_err(|error| note!("warning: there is no estimate: {error}")).ok()))
}

/// A finding knows nothing of the command line, and memory only by its address.
fn annotate(buffers: &[&Buffer], error: Error) -> Error {
    let message = error.to_string();
    if message.contains("instructions, its limit") {
        return error.noting("if the kernel only needs longer, raise --max-instructions");
    }
    let addresses = message.split("0x").filter_map(|rest| {
        u64::from_str_radix(rest.split(|letter: char| !letter.is_ascii_hexdigit()).next()?, 16).ok()
    });
    let is_named = |buffer: &&&Buffer| addresses.clone().any(|address| buffer.is_near(address));
    let note = |buffer: &Buffer| {
        let bytes = buffer.bytes();
        format!("GM at {:#x} is --arg {}: {bytes} bytes, and an allocator's padding", buffer.slot, buffer.text)
    };
    buffers.iter().filter(is_named).fold(error, |error, buffer| error.noting(note(buffer)))
}

fn write_files(args: &Args, buffers: &[&Buffer], trace: Option<(&Destination, &Estimate)>) -> Result<()> {
    let mut staged = buffers.iter().filter_map(|buffer| buffer.stage().transpose()).collect::<Result<Vec<_>>>()?;
    if let Some((destination, estimate)) = trace {
        staged.push(destination.stage(|out| estimate.write_trace(&format!("{} on {}", args.entry, args.soc), out))?);
        if estimate.timeline_is_cut() {
            note!("note: the timeline ends early, at its limit of {} spans", estimate.timeline().len());
        }
    }
    commit(staged)
}

fn conclude(
    args: &Args,
    mut summary: Value,
    buffers: &[&Buffer],
    checked: &Report,
    estimate: Option<&Estimate>,
) -> Result<()> {
    checked.warnings().iter().for_each(|warning| note!("warning: {warning}"));
    let mut outputs = Vec::new();
    for (buffer, output) in buffers.iter().filter_map(|buffer| Some((buffer, buffer.output.as_ref()?))) {
        let (file, unwritten) = (output.path.display().to_string(), buffer.first_unwritten()?);
        if let Some(element) = unwritten {
            note!("warning: the kernel left no value in element {element} of {file}; such elements have every bit set");
        }
        outputs.push(json!({"file": file, "type": output.number.to_string(), "shape": output.shape, "first_unwritten": unwritten}));
    }
    if args.json {
        summary["warnings"] = checked.warnings().iter().map(report::fault_json).collect();
        summary["outputs"] = outputs.into();
        summary["printed"] = checked.printed().into();
        summary["instructions"] = checked.instructions().into();
        estimate.into_iter().for_each(|estimate| report::add_estimate(&mut summary, estimate));
        say!("{summary:#}");
        return Ok(());
    }
    report::say_printed(checked.printed());
    let (blocks, kind) = (args.blocks, summary["kernel_type"].as_str().unwrap_or_default());
    let plural = if blocks == 1 { "" } else { "s" };
    say!(
        "{}: no finding in {} instructions on {blocks} block{plural} of {kind}, {}",
        args.entry,
        checked.instructions(),
        args.soc
    );
    for output in buffers.iter().filter_map(|buffer| buffer.output.as_ref()) {
        say!("wrote {}: {} {:?}", printable(output.path.display()), output.number, output.shape);
    }
    estimate.into_iter().for_each(report::say_estimate);
    Ok(())
}
