//! `ascend-gemm run`: a kernel on tensors from files. Whatever can be refused is refused before the launch.

mod inputs;
mod layer;
mod outputs;

use std::path::PathBuf;

use gemm_dsl::internal::Family;
use gemm_dsl::{Argument, KernelSpec, TuningTable};
use gemm_runtime::check::{Operands, Problem, Tensors};
use gemm_runtime::internal::printable;
use gemm_runtime::{LaunchOptions, Result};
use serde_json::json;

use self::layer::LayerName;
use self::outputs::Outputs;
use crate::bad_input;
use crate::options::{DeviceArgs, GroupSizes, SourceArgs, SpecArgs, group_sizes};

const EXAMPLES: &str = "\
Files are .safetensors or .npy, and hold the logical matrices: a is [m,k], b is [k,n] and c is [m,n].

Examples:
  ascend-gemm run gemm.toml --in a=x.npy --in b=w.npy --out c=y.npy
  ascend-gemm run linear.toml --in a=x.npy --in b=model.safetensors:fc.weight --transpose b --cast \\
      --in bias=model.safetensors:fc.bias --set alpha=0.5 --out c=y.safetensors
  ascend-gemm run experts.toml --in a=x.npy --in b=experts.npy --groups 3,0,5 --out c=y.npy
  ascend-gemm run --layer Qwen3-8B-AWQ:model.layers.0.mlp.down_proj --in a=x.npy --out c=y.npy";

/// Multiply tensors from files
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The kernel's spec or a tuning table, a TOML file
    #[arg(value_name = "SPEC", value_hint = clap::ValueHint::FilePath, required_unless_present = "layer")]
    spec: Option<PathBuf>,
    /// Run one linear layer of a checkpoint's folder, with no spec: a is its float input, and c its output
    #[arg(long, value_name = "DIR:PREFIX", value_parser = LayerName::parse, conflicts_with_all = ["spec", "scalars"])]
    layer: Option<LayerName>,
    /// Read an argument from a file. Repeat a name to give a tensor for each group or product, or the gate's and then
    /// the up projection's
    #[arg(long = "in", value_name = "NAME=FILE[:TENSOR]", value_parser = named)]
    inputs: Vec<Named>,
    /// Write an output to a file. Outputs can share a .safetensors file
    #[arg(long = "out", value_name = "NAME=FILE", value_parser = named)]
    outputs: Vec<Named>,
    /// Give a per-launch scalar its value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = named)]
    scalars: Vec<Named>,
    /// Swap the last two axes of this argument's file, as a PyTorch [n,k] weight needs
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    transpose: Vec<String>,
    /// Convert inputs of another element type
    #[arg(long)]
    cast: bool,
    /// The size of each group, such as 3,0,5, in place of a file with the group list
    #[arg(long, value_name = "SIZES", value_parser = group_sizes, allow_hyphen_values = true)]
    groups: Option<GroupSizes>,
    #[command(flatten)]
    device: DeviceArgs,
    /// The number of blocks [default: the cube cores that have work]
    #[arg(long, value_name = "N")]
    blocks: Option<u32>,
    #[command(flatten)]
    source: SourceArgs,
    /// Print what was written as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
struct Named {
    name: String,
    value: String,
}

fn named(text: &str) -> Result<Named, &'static str> {
    let (name, value) = text.split_once('=').ok_or("it must start with an argument's name and `=`")?;
    Ok(Named { name: name.trim().into(), value: value.into() })
}

/// The argument that a flag names. Case matters only between names that differ in nothing else.
fn argument<'a>(spec: &'a KernelSpec, flag: &str, name: &str) -> Result<&'a Argument> {
    let alike: Vec<_> = spec.arguments().iter().filter(|each| each.name().eq_ignore_ascii_case(name.trim())).collect();
    spec.argument(name).or(if let [only] = alike[..] { Some(only) } else { None }).ok_or_else(|| {
        let names: Vec<_> = spec.arguments().iter().map(Argument::name).collect();
        bad_input(format!("{flag}: the kernel has no argument {name:?}; it has {}", names.join(", ")))
    })
}

/// A launch, as the flags and files give it.
struct Request {
    table: TuningTable,
    outputs: Outputs,
    inputs: Tensors,
}

fn request(args: &Args) -> Result<Request> {
    if let Some(layer) = &args.layer {
        return layer.request(args);
    }
    let table = SpecArgs { spec: args.spec.clone().expect("clap asks for a spec or a layer") }.read_table()?;
    Ok(Request {
        outputs: Outputs::plan(table.fallback(), args)?,
        inputs: inputs::read(table.fallback(), args)?,
        table,
    })
}

pub(crate) fn run(args: Args) -> Result<()> {
    let Request { table, outputs, inputs } = request(&args)?;
    let problem = Problem::of(table.fallback(), &inputs, args.groups.as_deref())?;
    let spec = *table.spec_for(problem.shape());

    let device = args.device.open_for(&spec)?;
    let stream = device.stream()?;
    let mut operands = Operands::upload(&stream, &spec, &problem, &inputs)?;
    drop(inputs);
    let kernel = device.load_with(&spec, &args.source.load_options()?)?;
    operands.launch(&stream, &kernel, LaunchOptions::new().blocks(args.blocks))?;
    let written = outputs.write(operands.download(&stream)?)?;

    if args.json {
        let outputs = written.iter().map(|(name, tensor, path)| {
            json!({ "name": name, "type": tensor.element().name(), "shape": tensor.shape(), "file": path })
        });
        let report = json!({
            "kernel": spec.name(),
            "shape": [problem.m(), problem.n(), problem.k()],
            "device": device.name().to_string(),
            "soc": device.soc().to_string(),
            "outputs": outputs.collect::<Vec<_>>(),
        });
        say!("{report:#}");
    } else {
        say!("ran {} on {problem}, {device}", spec.name());
        for (name, tensor, path) in &written {
            say!("  {name}: {} {:?} in {}", tensor.element(), tensor.shape(), printable(path));
        }
    }
    Ok(())
}

fn is_transposed(spec: &KernelSpec, args: &Args, wanted: &Argument) -> Result<bool> {
    let mut is_named = false;
    for name in &args.transpose {
        let named = argument(spec, "--transpose", name)?;
        if !named.is_matrix() {
            return Err(bad_input(format!("--transpose: {} is not a matrix", named.name())));
        }
        is_named |= named == wanted;
    }
    Ok(is_named)
}

/// Whether each of the argument's tensors has a shape of its own, and so a name of its own.
fn has_independent_members(spec: &KernelSpec, argument: &Argument) -> bool {
    argument.is_list() && family(spec) == Family::Independent
}

fn family(spec: &KernelSpec) -> Family {
    spec.design().expect("it was validated when it was read").family
}
