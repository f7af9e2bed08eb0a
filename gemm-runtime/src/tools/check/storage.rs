//! Where a problem's matrices lie in device memory, and the copies between that and logical tensors.

use std::borrow::Cow;

use gemm_dsl::internal::{Extent, Family, Shape, Value, Weights, decode_groups, pack_nibbles, unpack_nibbles};
use gemm_dsl::{Argument, Element, KernelSpec, LayoutKind, Role, f16, i4, pack_nz};

use super::frame::{Frame, Window};
use super::tensor::{byte_len, filled_bytes, transpose};
use super::{HostTensor, Problem};
use crate::{Error, Result};

/// One buffer of matrices: the part of a logical tensor that it holds, and how.
pub(super) struct Stored {
    argument: Argument,
    /// The first matrix. The others follow it in the tensor without a gap.
    pub window: Window,
    pub extent: Extent,
}

/// What fills memory that a kernel must neither use nor change: NaN, or an unlikely integer.
pub(super) fn poison(argument: &Argument) -> u8 {
    match argument.element() {
        element if !element.is_float() => 0xa5,
        element if element.is_nibble() => 0x0f,
        _ => 0xff,
    }
}

/// The buffers of a matrix argument: one, or one for each member of a list.
pub(super) fn buffers(frame: &Frame, argument: &Argument) -> Vec<Stored> {
    let (element, layout) = (argument.element(), argument.layout());
    // Rows start on a byte. A column of scales has no rows to part.
    let unit = element.format().elements_in(1).max(1);
    let is_column = argument.role() == Role::Scales(gemm_dsl::Operand::A) && argument.scales_the_product();
    let gap = if is_column { 0 } else { frame.problem.gap as u64 * unit };
    let stored = |window: Window, count: usize| {
        let mut extent = Extent::dense(element, layout, count as u64, window.rows as u64, window.columns as u64);
        if !layout.is_fractal() {
            extent.leading = extent.leading.next_multiple_of(unit) + gap;
            extent.stride = layout.stored(extent.rows, extent.columns).0 * extent.leading + gap;
        }
        extent.stride *= u64::from(!frame.is_shared(argument));
        Stored { argument: *argument, window, extent }
    };
    if argument.is_list() && frame.spec.weights() == Weights::Listed {
        let joined = frame.window(argument, &frame.whole());
        let columns = joined.columns / 2;
        return [0, columns].map(|start| stored(Window { start, columns, ..joined.clone() }, 1)).into();
    }
    if argument.is_list() {
        return frame.parts.iter().map(|part| stored(frame.window(argument, part), 1)).collect();
    }
    let count = if frame.is_stacked(argument) || frame.is_shared(argument) { frame.parts.len() } else { 1 };
    vec![stored(frame.window(argument, &frame.whole()), count)]
}

/// What a problem's tensors take, on the host or on the device, whichever is more. Saturates.
pub(super) fn total_bytes(frame: &Frame) -> usize {
    let sum = |sizes: Vec<usize>| sizes.into_iter().fold(0, usize::saturating_add);
    let of_argument = |argument: &Argument| {
        let logical =
            sum(frame.tensors(argument).iter().map(|(_, shape)| byte_len(argument.element(), shape)).collect());
        let stored = argument.is_matrix().then(|| sum(buffers(frame, argument).iter().map(Stored::byte_len).collect()));
        logical.max(stored.unwrap_or(0))
    };
    sum(frame.arguments().map(of_argument).collect())
}

impl Stored {
    /// Before nibbles are packed.
    pub fn byte_len(&self) -> usize {
        let element = self.argument.element();
        byte_len(element, &[self.extent.span(element, self.argument.layout()) as usize])
    }

    /// Whether the buffer has nothing but its matrices' elements.
    pub fn has_no_gaps(&self) -> bool {
        let Window { rows, columns, .. } = self.window;
        self.byte_len() == byte_len(self.argument.element(), &[self.starts(0, 1).count(), rows, columns])
    }

    /// Whether the buffer's bytes are those of a whole logical tensor of this length, in their order.
    pub fn is_whole(&self, tensor_bytes: usize) -> bool {
        self.argument.layout() == LayoutKind::RowMajor && self.has_no_gaps() && self.byte_len() == tensor_bytes
    }

    /// The buffer's bytes, with poison in the gaps.
    pub fn lay_out<'a>(&self, tensor: &'a HostTensor) -> Result<Cow<'a, [u8]>> {
        let bytes =
            if self.is_whole(tensor.bytes.len()) { tensor.bytes().into() } else { Cow::from(self.rearrange(tensor)?) };
        Ok(self.packed(bytes))
    }

    fn packed<'a>(&self, bytes: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        if self.argument.element().is_nibble() { pack_nibbles(&bytes).into() } else { bytes }
    }

    /// A byte for each element of the buffer.
    pub fn unpacked(&self, bytes: Vec<u8>) -> Vec<u8> {
        if self.argument.element().is_nibble() { unpack_nibbles(&bytes) } else { bytes }
    }

    fn rearrange(&self, tensor: &HostTensor) -> Result<Vec<u8>> {
        let (layout, size) = (self.argument.layout(), tensor.element().size());
        let Window { rows, columns, row_step, .. } = self.window;
        if layout.is_fractal() {
            let (outer, inner) = layout.stored(rows, columns);
            let count = self.starts(0, size).count();
            let mut plain = filled_bytes(byte_len(tensor.element(), &[count, rows, columns]), 0)?;
            for (logical, stored) in self.starts(rows * columns, size) {
                let (from, to) = ((&tensor.bytes[logical..], row_step), (&mut plain[stored..], inner));
                copy(layout.is_transposed(), size, (rows, columns), from, to);
            }
            return match tensor.element().format().bits {
                4 => packed::<i4>(&plain, outer, inner),
                8 => packed::<i8>(&plain, outer, inner),
                _ => packed::<f16>(&plain, outer, inner),
            };
        }
        let mut bytes = filled_bytes(self.byte_len(), poison(&self.argument))?;
        for (logical, stored) in self.starts(self.extent.stride as usize, size) {
            let (from, to) =
                ((&tensor.bytes[logical..], row_step), (&mut bytes[stored..], self.extent.leading as usize));
            copy(layout.is_transposed(), size, (rows, columns), from, to);
        }
        Ok(bytes)
    }

    /// The bytes of a buffer of zeros, with poison in the gaps.
    pub fn blank(&self) -> Result<Vec<u8>> {
        let mut bytes = filled_bytes(self.byte_len(), poison(&self.argument))?;
        self.fill_matrices(&mut bytes, 0);
        Ok(self.packed(bytes.into()).into_owned())
    }

    /// The inverse of [`lay_out`](Self::lay_out), which also makes sure that the gaps still hold poison.
    pub fn gather(&self, mut bytes: Vec<u8>, tensor: &mut HostTensor) -> Result<()> {
        let (layout, size, poison) = (self.argument.layout(), tensor.element().size(), poison(&self.argument));
        let (outer, inner) = layout.stored(self.window.rows, self.window.columns);
        let leading = self.extent.leading as usize;
        for (logical, stored) in self.starts(self.extent.stride as usize, size) {
            let (from, to) = ((&bytes[stored..], leading), (&mut tensor.bytes[logical..], self.window.row_step));
            copy(layout.is_transposed(), size, (outer, inner), from, to);
        }
        if leading == inner {
            return Ok(());
        }
        self.fill_matrices(&mut bytes, poison);
        match bytes.iter().position(|&byte| byte != poison) {
            Some(byte) => Err(Error::kernel(format!(
                "the kernel wrote to element {} of the buffer of {}, which lies in a gap between its rows",
                byte / size,
                self.window.tensor
            ))),
            None => Ok(()),
        }
    }

    fn fill_matrices(&self, bytes: &mut [u8], byte: u8) {
        let size = self.argument.element().size();
        let (outer, inner) = self.argument.layout().stored(self.window.rows, self.window.columns);
        for (_, start) in self.starts(self.extent.stride as usize, size) {
            for line in 0..outer {
                bytes[start + line * self.extent.leading as usize * size..][..inner * size].fill(byte);
            }
        }
    }

    /// The byte offset of each distinct matrix in the logical tensor, and in a buffer with this stride.
    fn starts(&self, stride: usize, size: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (start, each) = (self.window.start, self.window.rows * self.window.columns);
        let count = if self.extent.stride == 0 { self.extent.count.min(1) } else { self.extent.count };
        (0..if each == 0 { 0 } else { count as usize })
            .map(move |index| ((start + index * each) * size, index * stride * size))
    }
}

fn copy(transposed: bool, size: usize, shape: (usize, usize), from: (&[u8], usize), to: (&mut [u8], usize)) {
    if transposed {
        return transpose(size, shape, from, to);
    }
    let width = shape.1 * size;
    for row in 0..shape.0 {
        to.0[row * to.1 * size..][..width].copy_from_slice(&from.0[row * from.1 * size..][..width]);
    }
}

fn packed<T: Element>(plain: &[u8], rows: usize, columns: usize) -> Result<Vec<u8>> {
    let packed = pack_nz(&bytemuck::pod_collect_to_vec::<u8, T>(plain), rows, columns).map_err(Error::input)?;
    Ok(bytemuck::cast_slice(&packed).to_vec())
}

/// Lends the values of a launch that is only planned: no tensor exists, and the addresses are made up but disjoint.
#[doc(hidden)]
pub fn with_planned_values<R>(spec: &KernelSpec, problem: &Problem, visit: impl FnOnce(&[Value]) -> R) -> Result<R> {
    const ALIGNMENT: u64 = 1 << 21;
    const LIST_ENTRY_BYTES: usize = 32;
    let frame = Frame::new(spec, problem)?;
    let entries = frame.group_entries();
    let sizes = match frame.family {
        Family::Grouped(_, kind) => decode_groups(kind, &entries)?,
        _ => Vec::new(),
    };
    let stored = |argument: &Argument| if argument.is_matrix() { buffers(&frame, argument) } else { Vec::new() };
    let stored: Vec<_> = spec.arguments().iter().map(stored).collect();
    let extents: Vec<Vec<_>> = stored.iter().map(|buffers| buffers.iter().map(|each| each.extent).collect()).collect();

    let mut next = ALIGNMENT;
    let mut values = Vec::new();
    for ((argument, stored), extents) in spec.arguments().iter().zip(&stored).zip(&extents) {
        let size = argument.element().size();
        let (shape, bytes) = match argument.role() {
            Role::Scalar => (Shape::Scalar(1.0), 0),
            Role::Groups(..) => {
                (Shape::Groups { len: entries.len() as u64, sizes: Some(&sizes) }, entries.len() * size)
            }
            _ if argument.is_list() => (Shape::List(extents), extents.len() * LIST_ENTRY_BYTES),
            _ if argument.is_matrix() => (
                Shape::Matrices(extents[0]),
                stored[0].byte_len().div_ceil(1 + usize::from(argument.element().is_nibble())),
            ),
            _ => {
                let bytes = byte_len(argument.element(), &frame.tensors(argument)[0].1);
                (Shape::Vector((bytes / size) as u64), bytes)
            }
        };
        values.push(Value { owner: None, address: next, shape });
        let end =
            next.checked_add(bytes as u64).and_then(|end| end.checked_add(1)?.checked_next_multiple_of(ALIGNMENT));
        next = end.ok_or_else(|| Error::input(format!("the tensors of {problem} are too large to address")))?;
    }
    Ok(visit(&values))
}

/// The problem's group list as the kernel reads it; empty if the kernel takes none.
#[doc(hidden)]
pub fn group_entries(spec: &KernelSpec, problem: &Problem) -> Result<Vec<i64>> {
    Ok(Frame::new(spec, problem)?.group_entries())
}

/// The problem's multiply-adds, and the bytes of `a`, `b` and `c` that take part in them.
pub(crate) fn least_work(spec: &KernelSpec, problem: &Problem) -> Result<(f64, [f64; 3])> {
    let frame = Frame::new(spec, problem)?;
    let parts = || frame.parts.iter().filter(|part| part.m > 0 && part.n > 0 && part.k > 0);
    let bytes = |argument: &Argument| {
        let sides = parts().map(|part| frame.sides(argument, part));
        let each = sides
            .map(|(rows, columns)| rows as f64 * columns as f64 * f64::from(argument.element().format().bits) / 8.0);
        each.fold(0.0, |all, one| if frame.is_shared(argument) { one.max(all) } else { one + all })
    };
    let multiply_adds = parts().fold(0.0, |sum, part| sum + part.m as f64 * part.n as f64 * part.k as f64);
    let weights = spec.arguments().iter().filter(|argument| argument.is_weight()).map(bytes).sum();
    Ok((multiply_adds, [bytes(&spec.arguments()[0]), weights, bytes(&spec.arguments()[2])]))
}

/// How many tiles of these sides cover the problem's products. A product with k = 0 still writes its `c`.
pub(crate) fn tile_count(spec: &KernelSpec, problem: &Problem, [m, n, k]: [u32; 3]) -> Result<f64> {
    let along = |length: f64, side: u32| (length / f64::from(side)).ceil();
    let frame = Frame::new(spec, problem)?;
    let parts = frame.parts.iter();
    Ok(parts.map(|part| along(part.m as f64, m) * along(part.n as f64, n) * along(part.k.max(1) as f64, k)).sum())
}
