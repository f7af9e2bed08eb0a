//! The buffers of a function that has UB to itself while it runs.

use gemm_dsl::ElementType::F16;

use crate::ir::{Block, Buffer, Elementwise, Index, Kernel, Layout, Memory, Phase, RingId, Type, View};
use crate::lower::context::Context;

pub(super) struct StoreRoom<'a> {
    context: &'a Context<'a>,
    kernel: &'a mut Kernel,
    phase: Phase,
}

impl<'a> StoreRoom<'a> {
    pub fn new(context: &'a Context<'a>, kernel: &'a mut Kernel, phase: Phase) -> Self {
        Self { context, kernel, phase }
    }

    /// A buffer of so many `elements`, seen with this layout and extent.
    pub fn add(
        &mut self,
        name: &str,
        element: Type,
        elements: Index,
        ring: Option<RingId>,
        shape: (Layout, [Index; 2]),
    ) -> View {
        let buffer = Buffer::new(name, Memory::Unified, element, Some(element.bytes(elements)));
        self.kernel.add_view(Buffer { ring, phase: self.phase, ..buffer }, shape.0, shape.1)
    }

    /// Gives a constant the first of these values with which all of the phase's buffers fit, and works out their sizes.
    pub fn choose(&mut self, constant: &str, values: &[u64]) {
        let (kernel, phase, name) = (&mut *self.kernel, self.phase, Index::named(constant));
        let bytes = |buffer: &Buffer, value| {
            let bytes = buffer.bytes.and_then(|bytes| bytes.evaluate(&|other| (other == name).then_some(value)));
            bytes.expect("sizes depend on this constant alone")
        };
        let is_own = |buffer: &Buffer| buffer.memory == Memory::Unified && buffer.phase == phase;
        let is_beside = |buffer: &Buffer| buffer.phase == Phase::Handover && phase != Phase::Repack;
        let fits = |&value: &u64| {
            let own = kernel.buffers.iter().filter(|buffer| is_own(buffer) || is_beside(buffer));
            own.map(|buffer| kernel.stages_of(buffer) * bytes(buffer, value)).sum::<u64>()
                <= self.context.target.memory(Memory::Unified).bytes
        };
        let value = values.iter().copied().find(fits).expect("the least leaves room for every buffer");
        for buffer in kernel.buffers.iter_mut().filter(|buffer| is_own(buffer)) {
            buffer.bytes = Some(bytes(buffer, value).into());
        }
        kernel.constant(constant, value);
    }

    /// One for as many elements as another has.
    fn like(&mut self, other: View, element: Type) -> View {
        let buffer = &self.kernel[other.buffer().expect("it is in UB")];
        let elements = buffer.bytes.expect("it has its size") / buffer.element.element.size() as u64;
        let name = format!("{}_{}", buffer.name, element.element);
        self.add(&name, element, elements, None, (other.layout, other.extent))
    }
}

/// Converts exactly, by whatever steps the chip needs.
pub(super) fn convert(code: &mut Block, room: &mut StoreRoom<'_>, target: View, source: View) {
    let (chip, from) = (room.context.target, source.element.element);
    let mut value = source;
    for &element in chip.conversion_path(from, target.element.element) {
        let next = room.like(target, element.into());
        convert_once(code, room, next, value, None);
        value = next;
    }
    convert_once(code, room, target, value, None);
}

/// By one step of the chip's path. `spare` may be overwritten, and has room for the values as f16.
pub(super) fn convert_once(
    code: &mut Block,
    room: &mut StoreRoom<'_>,
    target: View,
    source: View,
    spare: Option<View>,
) {
    if room.context.target.has_type(source.element.element) {
        return code.map(target, Elementwise::Convert(source));
    }
    let spare = spare.map_or_else(|| room.like(target, F16.into()), |spare| spare.holding(F16));
    code.map(target, Elementwise::Decode { source, spare });
}
