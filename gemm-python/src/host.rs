//! A call on host data. It is copied to the simulator and back, so that work which was interrupted holds none of it.

use std::ops::Range;
use std::{ptr, slice};

use gemm_dsl::internal::{Extent, Shape};
use gemm_dsl::{Argument, Role};
use gemm_runtime::internal::{decode_entries, default_soc};
use gemm_runtime::{Arguments, Buffer, Geometry, GroupList, Module, Result, Stream, TensorList};
use pyo3::prelude::*;

use crate::call::{Data, Slot};
use crate::error::raised;
use crate::job;
use crate::kernel::Kernel;
use crate::process::Target;

/// An argument's tensors in the caller's memory.
struct Source {
    argument: Argument,
    tensors: Vec<(Range<u64>, Shape<'static>)>,
}

enum Uploaded {
    Scalar(f32),
    Matrix(Buffer, Geometry),
    Vector(Buffer),
    Groups(GroupList),
    List(TensorList),
}

pub fn run(py: Python<'_>, kernel: &Kernel, slots: &[Slot]) -> PyResult<()> {
    let module = kernel.module(py, Target::Simulator(default_soc(kernel.spec().arch())))?;
    let source = |(parameter, slot): (&crate::signature::Parameter, &Slot)| {
        let shapes = match &slot.data {
            Data::View(view) => vec![view.shape],
            Data::List(members) => members.get().extents.iter().copied().map(Shape::Matrices).collect(),
        };
        Source { argument: parameter.argument, tensors: slot.spans(parameter).zip(shapes).collect() }
    };
    let sources: Vec<_> = kernel.signature.parameters.iter().zip(slots).map(source).collect();

    let stream = module.device().stream().map_err(raised)?;
    let upload = |source: &Source| {
        source.upload(&stream).map_err(|error| error.context(format!("`{}`", source.argument.name())))
    };
    let uploaded = py.detach(|| sources.iter().map(upload).collect::<Result<Vec<_>>>()).map_err(raised)?;
    let results = job::run(py, "simulating", move || launch(&stream, &module, uploaded))?;

    let outputs = sources.iter().filter(|source| source.argument.is_written());
    let tensors = outputs.flat_map(|source| source.tensors.iter().map(|tensor| (&source.argument, tensor)));
    for ((argument, (span, shape)), bytes) in tensors.zip(results) {
        for row in rows(argument, shape, bytes.len()).into_iter().filter(|row| !row.is_empty()) {
            let row_bytes = &bytes[row.clone()];
            // SAFETY: the row lies in the span, which is that of a writable array that the slot keeps alive.
            unsafe { ptr::copy_nonoverlapping(row_bytes.as_ptr(), (span.start as *mut u8).add(row.start), row.len()) };
        }
    }
    Ok(())
}

impl Source {
    fn upload(&self, stream: &Stream) -> Result<Uploaded> {
        let (argument, element) = (&self.argument, self.argument.element());
        let bytes = |span: &Range<u64>| match span.is_empty() {
            true => &[][..],
            // SAFETY: the span lies in an array that the caller's slot keeps alive. Like numpy's own functions, this
            // leaves it to the program not to write there from another thread.
            false => unsafe { slice::from_raw_parts(span.start as *const u8, (span.end - span.start) as usize) },
        };
        let matrix = |(span, shape): &(Range<u64>, Shape)| {
            let Shape::Matrices(extent) = shape else { unreachable!("the argument is a matrix") };
            Ok((stream.upload_bytes(element, bytes(span))?, geometry(argument, extent)))
        };
        if argument.is_list() {
            let members = self.tensors.iter().map(matrix).collect::<Result<Vec<_>>>()?;
            return stream.tensor_list_as(argument.layout(), members).map(Uploaded::List);
        }
        Ok(match (&self.tensors[0], argument.role()) {
            ((_, Shape::Scalar(number)), _) => Uploaded::Scalar(*number),
            ((span, _), Role::Groups(_, kind)) => {
                Uploaded::Groups(stream.upload_groups_as(element, kind, &decode_entries(element, bytes(span)))?)
            }
            (tensor @ (_, Shape::Matrices(_)), _) => {
                matrix(tensor).map(|(buffer, geometry)| Uploaded::Matrix(buffer, geometry))?
            }
            ((span, _), _) => Uploaded::Vector(stream.upload_bytes(element, bytes(span))?),
        })
    }
}

fn geometry(argument: &Argument, extent: &Extent) -> Geometry {
    let Extent { count, rows, columns, leading, stride } = extent.map(|length| length as usize);
    let geometry = Geometry::new(rows, columns).count(count).leading(leading).stride(stride);
    if argument.layout().is_fractal() { geometry.packed() } else { geometry }
}

/// Returns the bytes of each tensor that was written.
fn launch(stream: &Stream, module: &Module, mut uploaded: Vec<Uploaded>) -> Result<Vec<Vec<u8>>> {
    let (signature, mut arguments) = (module.spec().arguments(), Arguments::new());
    for (argument, uploaded) in signature.iter().zip(&mut uploaded) {
        let name = argument.name();
        arguments = match (uploaded, argument.is_written()) {
            (Uploaded::Scalar(number), _) => arguments.scalar(name, *number),
            (Uploaded::Groups(list), _) => arguments.groups(name, list),
            (Uploaded::Matrix(buffer, geometry), false) => arguments.matrix(name, buffer, *geometry),
            (Uploaded::Matrix(buffer, geometry), true) => arguments.matrix_mut(name, buffer, *geometry),
            (Uploaded::Vector(buffer), false) => arguments.vector(name, buffer),
            (Uploaded::Vector(buffer), true) => arguments.vector_mut(name, buffer),
            (Uploaded::List(list), false) => arguments.list(name, list),
            (Uploaded::List(list), true) => arguments.list_mut(name, list),
        };
    }
    stream.launch(module, arguments)?;
    stream.synchronize()?;
    let written = signature.iter().zip(&uploaded).filter(|(argument, _)| argument.is_written());
    let buffers = written.flat_map(|(_, uploaded)| match uploaded {
        Uploaded::Matrix(buffer, _) | Uploaded::Vector(buffer) => slice::from_ref(buffer),
        Uploaded::List(list) => list.buffers(),
        Uploaded::Scalar(_) | Uploaded::Groups(_) => &[],
    });
    buffers.map(|buffer| stream.download_bytes(buffer)).collect()
}

/// The bytes of each stored row. Those between them may be another thread's.
fn rows(argument: &Argument, shape: &Shape, len: usize) -> Vec<Range<usize>> {
    let (Shape::Matrices(extent), 1..) = (shape, len) else { return std::iter::once(0..len).collect() };
    let bytes = |elements: u64| argument.element().format().bytes(elements) as usize;
    let (outer, inner) = argument.layout().stored(extent.rows, extent.columns);
    let starts =
        (0..extent.count).flat_map(|matrix| (0..outer).map(move |row| matrix * extent.stride + row * extent.leading));
    starts.map(|start| bytes(start)..bytes(start + inner)).collect()
}
