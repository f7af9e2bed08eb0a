//! `--layer`: the kernel and all inputs but `a` come from a checkpoint.

use std::path::{Path, PathBuf};

use gemm_dsl::ElementType::{Bf16, F16, F32};
use gemm_dsl::{Argument, Role};
use gemm_runtime::Result;
use gemm_runtime::check::HostTensor;
use gemm_runtime::checkpoint::Checkpoint;

use super::{Args, Outputs, Request};
use crate::bad_input;
use crate::files::{Location, Number};

#[derive(Clone)]
pub(super) struct LayerName {
    folder: PathBuf,
    prefix: String,
}

impl LayerName {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        match text.rsplit_once(':') {
            Some((folder, prefix)) if !folder.is_empty() && !prefix.is_empty() => {
                Ok(Self { folder: folder.into(), prefix: prefix.into() })
            }
            _ => Err("it must be a folder and a layer, such as Qwen3-8B:model.layers.0.mlp.down_proj"),
        }
    }

    /// The files that the checkpoint may consist of. A second run may replace the first one's output beside them.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let paths = self.folder.read_dir().into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()));
        paths.filter(|path| !is_own_output(path))
    }

    pub fn request(&self, args: &Args) -> Result<Request> {
        let checkpoint =
            Checkpoint::open(&self.folder).map_err(|error| error.context(format!("layer {}", self.prefix)))?;
        let checkpoint = checkpoint.with_arch(args.device.arch()?);
        let layer = checkpoint.layer(&self.prefix)?;
        let x = activation(args)?;
        let spec = layer.spec(x.element())?;
        let outputs = Outputs::plan(&spec, args)?;
        let is_grouped = layer.experts().is_some();
        let a = layer.activation(&x, args.groups.as_deref()).map_err(|error| match args.groups {
            None if is_grouped => error.noting("--groups gives each expert's rows, such as --groups 3,0,5"),
            _ => error,
        })?;
        layer.warnings().for_each(|warning| note!("warning: {warning}"));
        let mut inputs = layer.tensors(x.element())?;
        inputs.insert("a".into(), a);
        Ok(Request { table: spec.into(), outputs, inputs })
    }
}

fn is_own_output(path: &Path) -> bool {
    let Ok(location) = Location::parse(&path.to_string_lossy()) else { return false };
    location.tensor_count().is_ok_and(|count| count == 1)
        && location.labels().is_ok_and(|labels| labels.is_none_or(|labels| labels.name == "c"))
}

/// It keeps its float type, which the output then has too.
fn activation(args: &Args) -> Result<HostTensor> {
    let is_a = |name: &str| name.trim().eq_ignore_ascii_case("a");
    let file = match &args.inputs[..] {
        [only] if is_a(&only.name) => &only.value,
        [] => return Err(bad_input("a is missing: add --in a=FILE")),
        _ => return Err(bad_input("--layer takes one input, a; the others come from the checkpoint")),
    };
    if let Some(other) = args.transpose.iter().find(|name| !is_a(name) && !name.trim().eq_ignore_ascii_case("c")) {
        return Err(bad_input(format!("--transpose {other}: with --layer, only a and c come from your files")));
    }
    let array = Location::parse(file)?.read("a", false)?.remove(0);
    let element = [F16, Bf16].into_iter().find(|&element| Number::of(element) == array.number).unwrap_or(F32);
    let tensor = array.into_tensor(&Argument::new("a", Role::In, element), args.cast);
    let tensor = tensor.map_err(|why| bad_input(format!("a: {file} {why}")))?;
    if args.transpose.iter().any(|name| is_a(name)) { tensor.transposed() } else { Ok(tensor) }
}
