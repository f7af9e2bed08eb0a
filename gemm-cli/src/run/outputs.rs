//! From `--out` to files. No result is dropped, no input is overwritten, and no file changes until all are complete.

use std::path::Path;

use gemm_dsl::{Argument, KernelSpec, Role};
use gemm_runtime::Result;
use gemm_runtime::check::{HostTensor, Tensors};

use super::{Args, LayerName, argument, has_independent_members, is_transposed};
use crate::bad_input;
use crate::files::{Format, Labels, Location};
use crate::output::{Destination, commit};
use crate::sources::Sources;

pub(super) struct Outputs(Vec<OutputFile>);

struct OutputFile {
    path: String,
    format: Format,
    destination: Destination,
    /// What an in-place `c` keeps of its file.
    labels: Option<Labels>,
    /// Each with whether it is transposed.
    arguments: Vec<(Argument, bool)>,
}

impl Outputs {
    pub fn plan(spec: &KernelSpec, args: &Args) -> Result<Self> {
        let mut files: Vec<OutputFile> = Vec::new();
        let is_planned = |files: &[OutputFile], wanted: &Argument| {
            files.iter().flat_map(|file| &file.arguments).any(|(argument, _)| argument == wanted)
        };
        for output in &args.outputs {
            let (argument, path) = (argument(spec, "--out", &output.name)?, Path::new(&output.value));
            let refuse = |why: &str| Err(bad_input(format!("--out {}: {why}", argument.name())));
            let (format, own) = (Format::of(path)?, own_input(spec, args, argument, path)?);
            let destination = sources(args, own.as_ref().map(|(index, _)| *index))?.destination(path)?;
            let shared = files.iter().position(|file| file.destination.target == destination.target);
            if !argument.is_written() {
                return refuse("the kernel does not write this argument");
            } else if is_planned(&files, argument) {
                return refuse("it is given twice");
            } else if format == Format::Npy && argument.element().format().numpy.is_none() {
                return refuse(&format!(".npy has no {}; write a .safetensors file", argument.element()));
            } else if format == Format::Npy && (shared.is_some() || has_independent_members(spec, argument)) {
                return refuse("a .npy file holds one tensor; write a .safetensors file");
            }
            let planned = (*argument, is_transposed(spec, args, argument)?);
            match shared {
                Some(index) => files[index].arguments.push(planned),
                None => {
                    let labels = own.map(|(_, location)| location.labels()).transpose()?.flatten();
                    let path = output.value.clone();
                    files.push(OutputFile { path, format, destination, labels, arguments: vec![planned] })
                }
            }
        }
        match spec.arguments().iter().find(|argument| argument.is_written() && !is_planned(&files, argument)) {
            Some(missing) => Err(bad_input(format!("{0} has nowhere to go: add --out {0}=FILE", missing.name()))),
            None => Ok(Self(files)),
        }
    }

    /// Gives each tensor back with its name and file.
    pub fn write(&self, mut results: Tensors) -> Result<Vec<(String, HostTensor, &str)>> {
        let (mut staged, mut written) = (Vec::new(), Vec::new());
        for file in &self.0 {
            let mut tensors = Tensors::new();
            for (argument, is_transposed) in &file.arguments {
                for (name, tensor) in results.extract_if(.., |name, _| name.split('.').next() == Some(argument.name()))
                {
                    tensors.insert(name, if *is_transposed { tensor.transposed()? } else { tensor });
                }
            }
            let views: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.into())).collect();
            staged.push(file.destination.stage(|out| file.format.write(out, &views, file.labels.as_ref()))?);
            written.extend(tensors.into_iter().map(|(name, tensor)| (name, tensor, file.path.as_str())));
        }
        commit(staged)?;
        Ok(written)
    }
}

/// The place among `--in` of an in-place `c` that is all of the file `path`, and so may be written where it was read.
fn own_input(spec: &KernelSpec, args: &Args, output: &Argument, path: &Path) -> Result<Option<(usize, Location)>> {
    let is_own = |&index: &usize| argument(spec, "--in", &args.inputs[index].name).is_ok_and(|input| input == output);
    let own: Vec<_> = (0..args.inputs.len()).filter(is_own).collect();
    let (Role::InOut, &[index], Ok(target)) = (output.role(), &own[..], path.canonicalize()) else { return Ok(None) };
    let location = Location::parse(&args.inputs[index].value)?;
    let is_all = location.path.canonicalize().is_ok_and(|input| input == target) && location.tensor_count()? == 1;
    Ok(is_all.then_some((index, location)))
}

/// Every file that is read, but for the `--in` at `except`.
fn sources(args: &Args, except: Option<usize>) -> Result<Sources> {
    let mut paths: Vec<_> = args.spec.iter().cloned().chain(args.layer.iter().flat_map(LayerName::files)).collect();
    for (_, input) in args.inputs.iter().enumerate().filter(|&(index, _)| Some(index) != except) {
        paths.push(Location::parse(&input.value)?.path);
    }
    Ok(Sources::new(paths).with_kernel(&args.source))
}
