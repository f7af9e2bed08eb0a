//! From `--out` to files. No result is dropped, no input is overwritten, and no file changes until all are complete.

use std::path::Path;

use gemm_dsl::{Argument, ElementType, KernelSpec, Role};
use gemm_runtime::Result;
use gemm_runtime::check::{HostTensor, Tensors};

use super::{Args, argument, has_unrelated_members, is_transposed};
use crate::bad_input;
use crate::files::{Format, Location};
use crate::output::{Destination, Staged};

pub(super) struct Outputs(Vec<OutputFile>);

struct OutputFile {
    path: String,
    format: Format,
    destination: Destination,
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
            let (format, destination) = (Format::of(path)?, Destination::new(path)?);
            let shared = files.iter().position(|file| file.destination.target == destination.target);
            if !argument.is_written() {
                return refuse("the kernel does not write this argument");
            } else if is_planned(&files, argument) {
                return refuse("it is given twice");
            } else if format == Format::Npy && argument.element() == ElementType::Bf16 {
                return refuse(".npy has no bf16; write a .safetensors file");
            } else if format == Format::Npy && (shared.is_some() || has_unrelated_members(spec, argument)) {
                return refuse("a .npy file holds one tensor; write a .safetensors file");
            } else if holds_other_input(spec, args, argument, &destination)? {
                return refuse(&format!("{} holds inputs, which would be lost; write another file", path.display()));
            }
            let planned = (*argument, is_transposed(spec, args, argument)?);
            match shared {
                Some(index) => files[index].arguments.push(planned),
                None => {
                    files.push(OutputFile { path: output.value.clone(), format, destination, arguments: vec![planned] })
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
            staged.push(file.destination.stage(|out| file.format.write(out, &tensors))?);
            written.extend(tensors.into_iter().map(|(name, tensor)| (name, tensor, file.path.as_str())));
        }
        staged.into_iter().try_for_each(Staged::commit)?;
        Ok(written)
    }
}

/// Only an in-place `c` that has a file to itself may be written where it was read.
fn holds_other_input(spec: &KernelSpec, args: &Args, output: &Argument, destination: &Destination) -> Result<bool> {
    for input in &args.inputs {
        let location = Location::parse(&input.value)?;
        if location.path.canonicalize().is_ok_and(|path| path == destination.target) {
            let is_in_place = output.role() == Role::InOut && argument(spec, "--in", &input.name)? == output;
            if !is_in_place || location.tensor_count()? > 1 {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
