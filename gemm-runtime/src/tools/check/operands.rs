//! A launch's arguments on the device, made from logical tensors for a spec that is known at run time.

use std::fmt;

use gemm_dsl::{Argument, KernelSpec, Role};

use super::frame::Frame;
use super::storage::{Stored, buffers};
use super::{HostTensor, Problem, Tensors};
use crate::{Arguments, Buffer, Error, Geometry, GroupList, LaunchOptions, Module, Result, Stream, TensorList};

/// Every argument of one launch, laid out as the kernel needs it.
pub struct Operands {
    frame: Frame,
    /// In the order of the spec's arguments.
    operands: Vec<Operand>,
}

enum Operand {
    Scalar(f32),
    Vector(Buffer),
    Matrices(Buffer, Geometry),
    List(TensorList),
    Groups(GroupList),
}

impl Operands {
    /// Lays the tensors out and copies them to the device. An output that is not among them starts as zeros.
    pub fn upload(stream: &Stream, spec: &KernelSpec, problem: &Problem, tensors: &Tensors) -> Result<Self> {
        let frame = Frame::new(spec, problem)?;
        frame.arguments().try_for_each(|argument| check_tensors(&frame, argument, tensors))?;
        let operands = spec.arguments().iter().map(|argument| upload(stream, &frame, argument, tensors));
        Ok(Self { operands: operands.collect::<Result<_>>()?, frame })
    }

    /// Launches a kernel with the same signature as the spec. This can be repeated.
    pub fn launch(&mut self, stream: &Stream, kernel: &Module, options: LaunchOptions) -> Result<()> {
        stream.launch_with(kernel, self.arguments(), options)
    }

    /// The operands, bound to their names.
    pub fn arguments(&mut self) -> Arguments<'_> {
        let named = self.frame.spec.arguments().iter().zip(&mut self.operands);
        named.fold(Arguments::new(), |bound, (argument, operand)| match (operand, argument.is_written()) {
            (Operand::Scalar(value), _) => bound.scalar(argument.name(), *value),
            (Operand::Groups(list), _) => bound.groups(argument.name(), list),
            (Operand::Vector(buffer), false) => bound.vector(argument.name(), buffer),
            (Operand::Vector(buffer), true) => bound.vector_mut(argument.name(), buffer),
            (Operand::Matrices(buffer, geometry), false) => bound.matrix(argument.name(), buffer, *geometry),
            (Operand::Matrices(buffer, geometry), true) => bound.matrix_mut(argument.name(), buffer, *geometry),
            (Operand::List(list), false) => bound.list(argument.name(), list),
            (Operand::List(list), true) => bound.list_mut(argument.name(), list),
        })
    }

    /// The buffer of the spec's argument at `index`, if that is a matrix and no list.
    pub(crate) fn matrices(&self, index: usize) -> Option<&Buffer> {
        if let Operand::Matrices(buffer, _) = &self.operands[index] { Some(buffer) } else { None }
    }

    /// Waits for the stream, and gives the outputs as logical tensors.
    pub fn download(&self, stream: &Stream) -> Result<Tensors> {
        stream.synchronize()?;
        let mut outputs = Tensors::new();
        let named = self.frame.spec.arguments().iter().zip(&self.operands);
        for (argument, operand) in named.filter(|(argument, _)| argument.is_written()) {
            for (name, shape) in self.frame.tensors(argument) {
                let tensor = match operand {
                    Operand::Vector(buffer) => {
                        HostTensor::from_bytes(argument.element(), &shape, stream.download_bytes(buffer)?)
                    }
                    _ => HostTensor::filled(argument.element(), &shape, 0),
                };
                outputs.insert(name, tensor?);
            }
            let held = match operand {
                Operand::Matrices(buffer, _) => std::slice::from_ref(buffer),
                Operand::List(list) => list.buffers(),
                _ => continue,
            };
            for (stored, buffer) in buffers(&self.frame, argument).iter().zip(held) {
                let tensor = outputs.get_mut(&stored.window.tensor).expect("a window lies in one of the tensors");
                match stored.unpacked(stream.download_bytes(buffer)?) {
                    bytes if stored.is_whole(tensor.bytes.len()) => tensor.bytes = bytes,
                    bytes => stored.gather(bytes, tensor)?,
                }
            }
        }
        Ok(outputs)
    }
}

impl fmt::Debug for Operands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operands({} on {})", self.frame.spec.name(), self.frame.problem)
    }
}

fn check_tensors(frame: &Frame, argument: &Argument, tensors: &Tensors) -> Result<()> {
    // Leading axes of length 1 change nothing, and checkpoints keep scales as [n, 1] as often as [n].
    let essential = |shape: &[usize]| -> Vec<usize> {
        let has_two_sides = argument.is_matrix() && !(argument.has_blocks() && argument.block().contains(&0));
        let kept = if has_two_sides { shape.len().saturating_sub(2) } else { shape.len() };
        let (squeezed, sides) = shape.split_at(kept);
        squeezed.iter().filter(|&&axis| axis != 1).chain(sides).copied().collect()
    };
    for (name, shape) in frame.tensors(argument) {
        let (element, problem) = (argument.element(), &frame.problem);
        let complaint = match tensors.get(&name) {
            None if argument.is_written() && argument.role() != Role::InOut => continue,
            None => format!("{name} is missing"),
            Some(given) if given.element() != element => {
                format!("{name} is {}, but the kernel takes {element}", given.element())
            }
            Some(given) if essential(given.shape()) != essential(&shape) => {
                format!("{name} has the shape {:?}, but {problem} needs {shape:?}", given.shape())
            }
            Some(_) => continue,
        };
        return Err(Error::input(complaint));
    }
    Ok(())
}

fn upload(stream: &Stream, frame: &Frame, argument: &Argument, tensors: &Tensors) -> Result<Operand> {
    let element = argument.element();
    let matrices = |stored: &Stored| {
        let buffer = match tensors.get(&stored.window.tensor) {
            Some(tensor) => stream.upload_bytes(element, &stored.lay_out(tensor)?),
            None if stored.has_no_gaps() => stream.zeros_as(element, stored.byte_len() / element.size()),
            None => stream.upload_bytes(element, &stored.blank()?),
        };
        Ok((buffer?, geometry(argument, stored)))
    };
    Ok(match argument.role() {
        Role::Scalar => Operand::Scalar(tensors[argument.name()].get(0) as f32),
        Role::Groups(_, kind) => Operand::Groups(stream.upload_groups_as(element, kind, &frame.group_entries())?),
        _ if argument.is_list() => {
            let members = buffers(frame, argument).iter().map(matrices).collect::<Result<Vec<_>>>()?;
            Operand::List(stream.tensor_list_as(argument.layout(), members)?)
        }
        _ if argument.is_matrix() => {
            let (buffer, geometry) = matrices(&buffers(frame, argument)[0])?;
            Operand::Matrices(buffer, geometry)
        }
        _ => Operand::Vector(match tensors.get(argument.name()) {
            Some(tensor) => stream.upload_bytes(element, tensor.bytes())?,
            None => stream.zeros_as(element, frame.tensors(argument)[0].1.iter().product())?,
        }),
    })
}

fn geometry(argument: &Argument, stored: &Stored) -> Geometry {
    let extent = stored.extent;
    let stack = Geometry::new(stored.window.rows, stored.window.columns).count(extent.count as usize);
    let stack = stack.stride(extent.stride as usize);
    if argument.layout().is_fractal() { stack.packed() } else { stack.leading(extent.leading as usize) }
}
